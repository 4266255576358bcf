package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A tokenAuth lets through the requests that have the token, or what it was swapped for.
//
// A cookie goes to every port of its host, so any other local server that the user visits gets it. A browser's cookie
// therefore opens only the page's own files. The API also wants the key, which the page keeps in storage that belongs to
// one port. Other clients have nowhere to keep a key, and their cookie only reads.
type tokenAuth struct {
	next       http.Handler
	hosts      []string
	cookieName string

	token, key, browserCookie, readerCookie string
}

func newTokenAuth(next http.Handler, token string, port int, hosts []string) *tokenAuth {
	derive := func(purpose string) string {
		secret := hmac.New(sha256.New, []byte(token))
		secret.Write([]byte("junban console " + purpose))
		return hex.EncodeToString(secret.Sum(nil))
	}
	return &tokenAuth{
		next: next, hosts: hosts, cookieName: "junban-" + strconv.Itoa(port), // so that two consoles can be open at once
		token: token, key: derive("key"), browserCookie: derive("browser"), readerCookie: derive("reader"),
	}
}

func (a *tokenAuth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	isPage := r.Method == http.MethodGet && r.URL.Path == "/"
	switch {
	case !a.knowsHost(r):
		refuse(http.StatusForbidden, "forbidden", "this server does not answer to the name %q", r.Host).send(w, r)
	case isPage && sameSecret(r.URL.Query().Get("token"), a.token):
		a.swap(w, r)
	case a.admits(r):
		a.next.ServeHTTP(w, r)
	default:
		w.Header().Set("WWW-Authenticate", `Bearer realm="junban"`)
		if isPage {
			send(w, r, http.StatusUnauthorized, plainText, []byte("Open the URL that the server printed when it started, with its token: /?token=TOKEN\n"+
				"サーバーが起動時に表示した、トークン付きの URL を開いてください。\n"))
			return
		}
		refuse(http.StatusUnauthorized, "unauthorized", "send the server's token as Authorization: Bearer TOKEN").send(w, r)
	}
}

// knowsHost keeps out a site that points its own name at this machine. Any port will do, for the sake of tunnels.
func (a *tokenAuth) knowsHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if ip := net.ParseIP(host); ip.IsLoopback() || ip != nil && local != nil && ip.Equal(local.IP) {
		return true
	}
	return slices.ContainsFunc(a.hosts, func(known string) bool { return strings.EqualFold((&url.URL{Host: known}).Hostname(), host) })
}

// swap gives a browser its key in the fragment, which is sent to no server.
func (a *tokenAuth) swap(w http.ResponseWriter, r *http.Request) {
	value, location := a.readerCookie, "./"
	if isBrowser(r) {
		value, location = a.browserCookie, "./#key="+a.key
	}
	http.SetCookie(w, &http.Cookie{Name: a.cookieName, Value: value, Path: "/", HttpOnly: true, Secure: r.Header.Get("X-Forwarded-Proto") == "https", SameSite: http.SameSiteLaxMode})
	redirect(w, location)
}

// isBrowser goes by what browsers send as they open a page. Over plain HTTP to another machine they send only the second.
func isBrowser(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Dest") != "" || r.Header.Get("Upgrade-Insecure-Requests") != ""
}

func (a *tokenAuth) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return sameSecret(strings.TrimSpace(token), a.token)
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if a.hasCookie(r, a.browserCookie) {
		_, isFile := pageFile(r)
		return reads && isFile || sameSecret(r.URL.Query().Get("key"), a.key) // an EventSource or a link can set no header
	}
	return reads && a.hasCookie(r, a.readerCookie)
}

func (a *tokenAuth) hasCookie(r *http.Request, value string) bool {
	return slices.ContainsFunc(r.CookiesNamed(a.cookieName), func(c *http.Cookie) bool { return sameSecret(c.Value, value) })
}

func sameSecret(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
