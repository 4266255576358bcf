//go:build e2e

package console_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/console"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
)

// A site is a real console on loopback, over a directory of flows.
type site struct {
	t   testing.TB
	dir string
	url string
	// gate lets one gateTask finish for each value sent.
	gate chan error
}

// A gateTask runs until the test lets it go.
type gateTask struct {
	junban.Base
	Name string
	Gate chan error `junban:"-"`
}

func (g gateTask) Run(ctx context.Context) error {
	junban.Log(ctx).Info("at the gate")
	select {
	case err := <-g.Gate:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A segmentTask has a field of each kind that a form treats differently.
type segmentTask struct {
	junban.Base
	Table   string
	Limit   int
	Day     junban.Date
	Columns []string
	DryRun  bool
}

func (s segmentTask) Run(ctx context.Context) error {
	junban.Log(ctx).Info("segment of " + s.Table + " on " + s.Day.String())
	return nil
}

func browserSite(t testing.TB, files map[string]string) (*site, console.Config) {
	s := &site{t: t, dir: t.TempDir(), gate: make(chan error)}
	for name, text := range files {
		s.write(name, text)
	}
	types, err := registry.New(gateTask{Gate: s.gate}, segmentTask{}, browserFileTask{})
	require.NoError(t, err)
	return s, console.Config{Dir: s.dir, Registry: types, Logger: slog.New(slog.DiscardHandler)}
}

// browserServe serves files as junban serve does, and opens the address that it prints.
func browserServe(t testing.TB, files map[string]string) (*site, *tab) {
	s, config := browserSite(t, files)
	config.Shell = true
	s.serve(config)
	return s, browserOpen(t, s.url)
}

// serve runs a console as junban serve does, until stop is called or the test ends.
func (s *site) serve(config console.Config) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() { ended <- console.Serve(ctx, config, "127.0.0.1:0", func(url string) { ready <- url }) }()
	select {
	case s.url = <-ready:
	case err := <-ended:
		s.t.Fatal("the console did not start:", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(s.t, <-ended)
	})
	s.t.Cleanup(stop)
	return stop
}

// mount serves the console under a prefix, as a product would, behind a handler of the test's own.
func (s *site) mount(config console.Config, front func(http.Handler) http.Handler) *httptest.Server {
	const prefix = "/customers/42/workflows"
	handler, err := console.New(config)
	require.NoError(s.t, err)
	mux := http.NewServeMux()
	mux.Handle(prefix+"/", http.StripPrefix(prefix, front(handler)))
	server := httptest.NewServer(mux)
	s.t.Cleanup(func() {
		require.NoError(s.t, handler.Close())
		server.Close()
	})
	s.url = server.URL + prefix + "/"
	return server
}

func (s *site) history() *history.Store {
	store, err := history.Open(s.dir)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, store.Close()) })
	return store
}

// runInGo runs and records a workflow apart from the console, as another program would. It is over when the test is.
func (s *site) runInGo(name string, workflow junban.Workflow, roots ...junban.Task) {
	store := s.history()
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = store.Run(ctx, name, workflow, roots...) // The page shows how it ends.
	}()
	s.t.Cleanup(func() {
		stop()
		<-done
	})
}

func (s *site) write(name, text string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *site) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s.t, err)
	return string(data)
}

type browserDocument struct {
	Name string
	Jobs []struct {
		Name, Sh, Task, Flow string
		With                 map[string]any
		Position             *spot
	}
	Edges [][2]string
}

func (s *site) document(name string) (saved browserDocument) {
	s.t.Helper()
	require.NoError(s.t, yaml.Unmarshal([]byte(s.read(name)), &saved))
	return saved
}
