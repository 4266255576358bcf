//go:build e2e && unix

package sqltarget_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"syscall"
	"testing"

	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/require"
)

func TestPostgres(t *testing.T) {
	address := testserver.Postgres(t)
	admin := source{"pgx", address}.open(t).DB()
	unreachable := source{"pgx", strings.Replace(address, "postgres@", "stranger@", 1)}
	for _, isolation := range []string{"read%20committed", "serializable"} {
		t.Run(strings.ReplaceAll(isolation, "%20", " "), func(t *testing.T) {
			testDatabase(t, func(t testing.TB) source {
				schema := "s" + strings.ToLower(rand.Text())
				_, err := admin.Exec("CREATE SCHEMA " + schema)
				require.NoError(t, err)
				return source{"pgx", address + "&search_path=" + schema + "&default_transaction_isolation=" + isolation}
			}, unreachable)
		})
	}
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
