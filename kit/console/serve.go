package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	minTokenLength = 16
	shutdownWait   = 200 * time.Millisecond // for the last answers to leave
)

// Serve runs a console at addr, behind a token, until ctx ends. It then cancels its runs, waits for them and returns nil.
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
		config.Authorize = func(*http.Request, Action) error { return nil } // the gate has seen the token
	}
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
	server := &http.Server{
		Handler:           newGate(c, config.Token, bound.Port, append([]string{"localhost", host}, config.Hosts...)),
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

// A gate lets through the requests that have the token, or the cookie that it was swapped for.
type gate struct {
	next   http.Handler
	token  string
	cookie http.Cookie
	hosts  []string
}

func newGate(next http.Handler, token string, port int, hosts []string) *gate {
	session := hmac.New(sha256.New, []byte(token))
	session.Write([]byte("junban console session"))
	// Cookies do not tell ports apart, so the name does: two consoles can be open at once.
	cookie := http.Cookie{Name: "junban-" + strconv.Itoa(port), Value: hex.EncodeToString(session.Sum(nil)),
		Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	return &gate{next, token, cookie, hosts}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	isPage := r.Method == http.MethodGet && r.URL.Path == "/"
	switch {
	case !g.knowsHost(r):
		refuse(http.StatusForbidden, "forbidden", "this server does not answer to the name %q", r.Host).send(w, r)
	case isPage && sameSecret(r.URL.Query().Get("token"), g.token):
		http.SetCookie(w, &g.cookie)
		redirect(w, "./")
	case g.admits(r):
		g.next.ServeHTTP(w, r)
	default:
		w.Header().Set("WWW-Authenticate", `Bearer realm="junban"`)
		if isPage {
			send(w, r, http.StatusUnauthorized, plainText, []byte("Open the URL that the server printed when it started, with its token.\n"+
				"サーバーが起動時に表示した、トークン付きの URL を開いてください。\n"))
			return
		}
		refuse(http.StatusUnauthorized, "unauthorized", "send the token that the server printed, as Authorization: Bearer TOKEN").send(w, r)
	}
}

// knowsHost keeps out a site that points its own name at this machine. Any port will do, for the sake of tunnels.
func (g *gate) knowsHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if ip := net.ParseIP(host); ip.IsLoopback() || ip != nil && local != nil && ip.Equal(local.IP) {
		return true
	}
	return slices.ContainsFunc(g.hosts, func(known string) bool { return strings.EqualFold((&url.URL{Host: known}).Hostname(), host) })
}

func (g *gate) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return sameSecret(strings.TrimSpace(token), g.token)
	}
	return slices.ContainsFunc(r.CookiesNamed(g.cookie.Name), func(c *http.Cookie) bool { return sameSecret(c.Value, g.cookie.Value) })
}

func sameSecret(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
