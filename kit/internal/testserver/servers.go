package testserver

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Temporal starts Temporal's development server, and returns its address.
// Each setting is KEY=VALUE in the server's dynamic configuration.
func Temporal(t testing.TB, settings ...string) string {
	t.Helper()
	port := freePorts(t, 1)[0]
	temporal := func(args ...string) *exec.Cmd {
		cmd := exec.Command("temporal", append(args, "--disable-config-file", "--disable-config-env")...)
		cmd.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
		return cmd
	}
	args := []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port}
	// At its default, this limit holds the server to 20 tasks a second.
	for _, setting := range append(settings, "history.transferProcessorMaxPollRPS=1000") {
		args = append(args, "--dynamic-config-value", setting)
	}
	server := Start(t, temporal(args...))
	address := "127.0.0.1:" + port
	server.awaitReady(t, "Temporal", func() bool {
		return strings.Contains(server.Output(), port) && temporal("operator", "namespace", "describe", "--address", address).Run() == nil
	})
	return address
}

// An S3Server is SeaweedFS's S3 gateway.
type S3Server struct {
	// Endpoint is its HTTP address.
	Endpoint string

	master string
}

// S3 starts SeaweedFS. It sets the environment so that the AWS SDK, here and in
// child processes, uses the server's keys and looks nowhere else.
func S3(t testing.TB) S3Server {
	t.Helper()
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	dir := shortTempDir(t)
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.electionTimeout=1s",
		"-master.volumeSizeLimitMB=256", "-volume.max=200", "-volume.minFreeSpace=100MiB", "-s3", "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(dir, "filer"), "-s3.localSocket=" + filepath.Join(dir, "s3"),
	}
	ports := freePorts(t, 8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
		// No flag moves these sockets.
		t.Cleanup(func() { os.Remove("/tmp/seaweedfs-" + service + "-grpc-" + ports[2*i+1] + ".sock") })
	}
	cmd := exec.Command("weed", args...)
	cmd.Dir = dir
	server := Start(t, cmd)
	s3 := S3Server{Endpoint: "http://127.0.0.1:" + ports[0], master: "127.0.0.1:" + ports[2] + "." + ports[3]}
	server.awaitReady(t, "SeaweedFS", func() bool {
		response, err := http.Get(s3.Endpoint + "/status")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s3
}

// CreateBucket makes an empty bucket.
func (s S3Server) CreateBucket(t testing.TB, name string) {
	t.Helper()
	shell := exec.Command("weed", "shell", "-master", s.master)
	shell.Stdin = strings.NewReader("s3.bucket.create -name " + name + "\n")
	require.NoError(t, Start(t, shell).Wait(t))
}

// URL returns a bucket's URL for gocloud.dev.
func (s S3Server) URL(bucket string) string {
	return "s3://" + bucket + "?endpoint=" + s.Endpoint + "&region=us-east-1&use_path_style=true&response_checksum_validation=when_required"
}

// Postgres starts PostgreSQL, and returns the URL of its database "postgres".
func Postgres(t testing.TB) string {
	t.Helper()
	dir, port := shortTempDir(t), freePorts(t, 1)[0]
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, append([]string{"-D", dir}, args...)...)
		cmd.Dir = dir
		require.NoError(t, dropRoot(cmd, dir)) // PostgreSQL refuses to be root
		return cmd
	}
	require.NoError(t, Start(t, command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")).Wait(t))
	server := Start(t, command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"))
	t.Cleanup(func() { // a kill would leave its shared memory behind
		if server.Signal(os.Interrupt) == nil {
			_ = server.Wait(t)
		}
	})
	server.awaitReady(t, "PostgreSQL", func() bool { return strings.Contains(server.Output(), "ready to accept connections") })
	return "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"
}

// shortTempDir is short enough to hold a socket, and within another user's reach.
func shortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "junban")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Azurite starts Azure's blob emulator with one account, and returns the
// account's URL. The key is in base64.
func Azurite(t testing.TB, account, key string) string {
	t.Helper()
	port := freePorts(t, 1)[0]
	cmd := exec.Command("azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port,
		"--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS="+account+":"+key)
	server := Start(t, cmd)
	server.awaitReady(t, "Azurite", func() bool { return strings.Contains(server.Output(), "listens on") })
	return "http://127.0.0.1:" + port + "/" + account
}
