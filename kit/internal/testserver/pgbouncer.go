package testserver

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// PgBouncer starts a pooler in transaction mode before the database at a URL,
// and returns the URL that leads through it.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	u, err := url.Parse(database)
	require.NoError(t, err)
	dir, port := shortTempDir(t), freePorts(t, 1)[0]
	config := fmt.Sprintf(`[databases]
* = host=%s port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, u.Hostname(), u.Port(), u.User.Username(), port)
	// From 1.21 on it can keep prepared statements, which the versions in use often do not.
	if version, _ := exec.Command("pgbouncer", "--version").Output(); string(version) >= "PgBouncer 1.21" {
		config += "max_prepared_statements = 0\n"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(config), 0o644))
	cmd := exec.Command("pgbouncer", "pgbouncer.ini")
	cmd.Dir = dir
	require.NoError(t, dropRoot(cmd, dir)) // it refuses to be root
	server := Start(t, cmd)
	server.awaitReady(t, "PgBouncer", func() bool { return strings.Contains(server.Output(), "process up") })
	u.Host = "127.0.0.1:" + port
	return u.String()
}
