//go:build e2e

package sqltarget_test

import (
	"crypto/rand"
	"strings"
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

func BenchmarkPostgresChecks(b *testing.B) {
	benchmarkChecks(b, source{"pgx", testserver.Postgres(b)}.open(b))
}
