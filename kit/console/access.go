package console

import (
	"errors"
	"net/http"
	"strings"
)

// ErrUnauthenticated is what Config.Authorize returns, or wraps, for a user who has not signed in. It gives the
// status 401; any other error gives 403.
var ErrUnauthenticated = errors.New("not signed in")

func (c *Console) authorize(r *http.Request, action Action) error {
	switch err := c.config.Authorize(r, action); {
	case err == nil:
		return nil
	case errors.Is(err, ErrUnauthenticated):
		return refuse(http.StatusUnauthorized, "unauthorized", "sign in first")
	default:
		return refuse(http.StatusForbidden, "forbidden", "you may not %s flows here", action)
	}
}

// authorizeChange asks for Run as well, if a schedule would carry out what is written to file, or does now. next is
// nil for a file that is to be deleted. That this server starts no schedules is no excuse: another may.
func (c *Console) authorizeChange(r *http.Request, file string, next *document) error {
	if c.authorize(r, Run) == nil {
		return nil
	}
	refusal := func(why string, args ...any) error {
		return refuse(http.StatusForbidden, "scheduled", why+", so only those who may run flows may make this change", args...)
	}
	if next != nil && next.mayHaveSchedule() {
		return refusal("%s would start by its schedule", file)
	}
	if current, err := c.flows.open(file); err == nil && current.mayHaveSchedule() {
		return refusal("%s starts by its schedule", file)
	}
	// A scheduler holds a file that it cannot read to the schedule that it had, and calls its on_failure.
	if standing, err := c.runner.Standing(file); (next == nil || next.Flow == nil) && (err != nil || standing.Cron != "" || standing.Invalid) {
		return refusal("%s is still held to its schedule", file)
	}
	listings, err := c.flows.list()
	if err != nil {
		return err
	}
	for _, l := range includers(listings)[c.flows.identity(c.flows.path(file))] {
		if l.Schedule != "" {
			return refusal("%s is included by %s, which starts by its schedule", file, l.File)
		}
	}
	return nil
}

func (d *document) mayHaveSchedule() bool {
	return d.parsed != nil && d.parsed.Schedule != "" || d.Flow == nil && scheduleKey.MatchString(d.Source)
}

// refusalPages are for a person who opens the console in a browser, and may not see it.
var refusalPages = map[int][2]string{
	http.StatusUnauthorized: {"You are not signed in. Sign in, and open this page again.", "サインインしていません。サインインしてから、このページを開き直してください。"},
	http.StatusForbidden:    {"You may not view these flows. Ask an administrator for access.", "このフローを表示する権限がありません。管理者に問い合わせてください。"},
}

// sendRefusalPage reports whether it has answered.
func sendRefusalPage(w http.ResponseWriter, r *http.Request, status int) bool {
	words, ok := refusalPages[status]
	if !ok || r.Method != http.MethodGet || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return false
	}
	send(w, r, status, "text/html; charset=utf-8", []byte(`<!doctype html><meta name="viewport" content="width=device-width">`+
		`<meta name="color-scheme" content="light dark"><title>Junban</title><h1>Junban</h1><p lang="en">`+words[0]+`<p lang="ja">`+words[1]+"\n"))
	return true
}
