//go:build e2e && unix

package sqltarget_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/require"
)

func TestPostgres(t *testing.T) {
	address := testserver.Postgres(t)
	admin := source{"pgx", address}.open(t).DB()
	newDatabase := func(address string) func(testing.TB) source {
		return func(t testing.TB) source {
			name := "d" + strings.ToLower(rand.Text())
			_, err := admin.Exec("CREATE DATABASE " + name)
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)") })
			return source{"pgx", strings.Replace(address, "/postgres?", "/"+name+"?", 1)}
		}
	}
	// Making a database for each test is slow, so these share one, and name a schema each.
	newSchema := func(address string) func(testing.TB) source {
		return func(t testing.TB) source {
			name := "s" + strings.ToLower(rand.Text())
			_, err := admin.Exec("CREATE SCHEMA " + name)
			require.NoError(t, err)
			return source{"pgx", address + "&search_path=" + name}
		}
	}
	unreachable := source{"pgx", strings.Replace(address, "postgres@", "stranger@", 1)}
	for _, isolation := range []string{"read%20committed", "serializable"} {
		t.Run(strings.ReplaceAll(isolation, "%20", " "), func(t *testing.T) {
			testDatabase(t, newSchema(address+"&default_transaction_isolation="+isolation), unreachable)
		})
	}
	t.Run("Roles", func(t *testing.T) { testRoles(t, newDatabase(address)) })
	t.Run("Upgrade", func(t *testing.T) {
		testUpgrade(t, func(t *testing.T) upgrade { return newUpgrade(t).movedTo(newDatabase(address)(t)) })
	})
	t.Run("PgBouncer", func(t *testing.T) { testPooler(t, newDatabase(testserver.PgBouncer(t, address))(t)) })
}

// movedTo copies the first release's rows into its table in PostgreSQL. It wrote both with one statement.
func (u upgrade) movedTo(to source) upgrade {
	f := fixture{T: u.T, d: to.open(u)}
	f.exec(fmt.Sprintf(releasedTable, "public"))
	rows, err := u.d.DB().Query("SELECT name, format, owed, load_id FROM junban_markers")
	require.NoError(u, err)
	defer rows.Close()
	for rows.Next() {
		var name, loadID string
		var format int
		var due bool
		require.NoError(u, rows.Scan(&name, &format, &due, &loadID))
		_, err := f.d.DB().Exec("INSERT INTO junban_markers VALUES ($1, $2, $3, $4, now())", name, format, due, loadID)
		require.NoError(u, err)
	}
	require.NoError(u, rows.Err())
	return upgrade{u.T, f.d}
}

func testPooler(t *testing.T, pooled source) {
	f := fixture{T: t, source: source{"pgx", pooled.address + "&default_query_exec_mode=exec"}}
	f.d = f.source.open(t)
	for _, test := range []func(fixture){rivalsLoadOnce, killedForceStaysDue, differentLoadsDoNotFailEachOther, rivalsRecordOnlyWhatWasLoaded} {
		f.exec("DROP TABLE IF EXISTS sales, junban_markers; CREATE TABLE sales (n INTEGER)")
		test(f)
	}

	var err error
	for tries := 0; err == nil && tries < 10; tries++ { // until two clients meet in one session
		_, err = junban.Run(t.Context(), load(pooled.open(t), carryOn))
	}
	require.ErrorContains(t, err, "default_query_exec_mode=exec")
}

func TestCancelEndsALoadOnAFrozenServer(t *testing.T) {
	d := source{"pgx", testserver.Postgres(t)}.open(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := d.Marker("a").Load(ctx, func(tx *sql.Tx) error {
		var backend int
		require.NoError(t, tx.QueryRow("SELECT pg_backend_pid()").Scan(&backend))
		require.NoError(t, syscall.Kill(backend, syscall.SIGSTOP))
		t.Cleanup(func() { _ = syscall.Kill(backend, syscall.SIGCONT) })
		cancel()
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
}

func BenchmarkPostgresChecks(b *testing.B) {
	benchmarkChecks(b, source{"pgx", testserver.Postgres(b)}.open(b))
}
