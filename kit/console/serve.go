package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	minTokenLength = 16
	shutdownWait   = 200 * time.Millisecond // for the last answers to leave
)

// Serve runs a console at addr, behind a token, until ctx ends. It then interrupts its runs, waits for them and returns nil.
//
// addr is HOST:PORT. No host means 127.0.0.1, and port 0, or no addr, a free port. Once it listens, Serve calls ready
// with the URL to open, which holds the token.
func Serve(ctx context.Context, config Config, addr string, ready func(url string)) error {
	config.Token = cmp.Or(config.Token, rand.Text())
	if len(config.Token) < minTokenLength {
		return fmt.Errorf("the token must have at least %d characters", minTokenLength)
	}
	host, port, err := net.SplitHostPort(cmp.Or(addr, ":0"))
	if err != nil {
		return fmt.Errorf("%w; write HOST:PORT, such as 127.0.0.1:8080", err)
	}
	host = cmp.Or(host, "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	defer listener.Close()
	if config.Authorize == nil {
		config.Authorize = func(*http.Request, Action) error { return nil } // the token has been checked
	}
	config.Context = cmp.Or(config.Context, ctx)
	c, err := New(config)
	if err != nil {
		return err
	}

	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() {
		c.log.Warn("the console can be reached from other machines, over plain HTTP; put TLS or an SSH tunnel in front of it", "addr", bound)
	}
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	guarded := newTokenAuth(c, config.Token, bound.Port, append([]string{"localhost", host}, config.Hosts...))
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != healthPath || r.Method != http.MethodGet && r.Method != http.MethodHead {
				guarded.ServeHTTP(w, r)
				return
			}
			protect(w.Header())
			_ = c.getHealth(w, r) // a probe has no token
		}),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(c.log.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready("http://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)) + "/?token=" + url.QueryEscape(config.Token))

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	err = errors.Join(err, c.Close())
	grace, cancel := context.WithTimeout(context.Background(), shutdownWait)
	defer cancel()
	_ = server.Shutdown(grace) // it would wait long for a connection that a browser opened ahead of need
	return errors.Join(err, server.Close())
}
