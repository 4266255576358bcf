package testserver

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Nginx starts nginx with TLS, under a certificate that nobody trusts, and returns its port. location is the text of
// its location blocks.
func Nginx(t testing.TB, location string) (port string) {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)

	dir, port := t.TempDir(), freePorts(t, 1)[0]
	for name, text := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"nginx.conf": fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
			http {
				access_log off;
				client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
				server { listen 127.0.0.1:%s ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem; %s }
			}`, port, location),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	Start(t, exec.Command("nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")).awaitReady(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return port
}
