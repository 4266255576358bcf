//go:build e2e

package blobtarget_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/require"
)

// pipeline passes the text of "in" on to the object "mid", from there to the prefix "parts", and from there to "out".
func pipeline(bucket *blobtarget.Bucket) junban.Task {
	same := func(text string) string { return text }
	mid, parts, out := derive(bucket.Object("mid"), junban.External(bucket.Object("in")), same), bucket.Prefix("parts"), bucket.Object("out")
	staging := &junban.Func{Name: "parts", Target: parts, After: []junban.Task{mid}, Do: func(ctx context.Context) error {
		text, err := junban.LoadJSON[string](ctx, bucket.Object("mid"))
		if err != nil {
			return err
		}
		return parts.Stage(ctx, func(scratch blobtarget.Prefix) error { return write(ctx, scratch.Part(text), text) })
	}}
	return &junban.Func{Name: "out", Target: out, After: []junban.Task{staging}, Do: func(ctx context.Context) error {
		found, err := parts.Parts(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, part := range found {
			names = append(names, strings.TrimPrefix(part.Key(), parts.Key()))
		}
		return write(ctx, out, strings.Join(names, " "))
	}}
}

func (f fixture) setInput(text string) { f.put("in", `"`+text+`"`) }

// settles requires one plain run to bring the pipeline up to date with an input.
func (f fixture) settles(text, when string) {
	f.Helper()
	f.setInput(text)
	report, err := junban.Run(f.Context(), pipeline(f.rival()))
	require.NoError(f, err, when)
	require.Equal(f, []string{`"` + text + `"`, text, text}, []string{f.get("mid"), f.get("parts/" + text), f.get("out")}, "%s: %s", when, report)
}

// killsAfter reports whether a run wanted more changes than it was allowed.
// To the store, a process that is killed is one whose requests stop.
func (p *proxy) killsAfter(t *testing.T, allowed int64, w junban.Workflow, task junban.Task) bool {
	var changes atomic.Int64
	p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isChange(r) && changes.Add(1) > allowed {
			w.WriteHeader(http.StatusForbidden)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	defer p.meddler.Store(nil)
	_, err := w.Run(t.Context(), task)
	return err != nil
}

// The user's part has a name that the task writes too, or one of its own.
func partAddedAfterAnyKillSurvives(t *testing.T, p *proxy, open func(*testing.T) fixture) {
	for _, name := range []string{"latest", "mine"} {
		for allowed, killed := int64(0), true; killed; allowed++ {
			f := open(t)
			task := staged{Day: "1", Bucket: f.bucket}
			killed = p.killsAfter(t, allowed, junban.Workflow{}, task)
			f.put("out/"+name, "precious")
			report, err := junban.Run(t.Context(), task)
			key := "out/" + name
			if err == nil {
				key = ".out.junban-kept1/" + name
				require.Contains(t, report.String(), "is kept in")
				require.ElementsMatch(t, []string{key, "out/1", "out/latest", "out/_SUCCESS"}, f.keys(), allowed)
			} else {
				require.ErrorContains(t, err, fmt.Sprintf("it holds %q, which Junban did not make", name), allowed)
			}
			require.Equal(t, "precious", f.get(key), allowed)
		}
	}
}

// After the kill the input is put back, so new bytes beside the old record would pass for current.
func killAfterEachChange(t *testing.T, p *proxy, open func(*testing.T) fixture) {
	for name, w := range map[string]junban.Workflow{"new": {}, "changed": {}, "forced": forced} {
		for allowed, killed := int64(0), true; killed; allowed++ {
			f, when := open(t), fmt.Sprintf("%s, killed after %d changes", name, allowed)
			want := []string{"in", "mid", "out", "parts/_SUCCESS", "parts/a"}
			if name != "new" {
				f.settles("a", when)
				f.put("out", "by hand")
			}
			f.setInput("b")
			killed = p.killsAfter(t, allowed, w, pipeline(f.bucket))

			text := "a"
			if name != "new" { // the edit stays unless there is a cause to replace it
				f.setInput("a")
				f.run(junban.Workflow{}, pipeline(f.rival()))
				require.Equal(t, []string{`"a"`, "a"}, []string{f.get("mid"), f.get("parts/a")}, when)
				require.Contains(t, []string{"a", "by hand"}, f.get("out"), when)
				text, want[4] = "c", "parts/c"
			}
			f.settles(text, when)
			keys := slices.DeleteFunc(f.keys(), func(key string) bool {
				return strings.HasPrefix(key, ".out.junban-kept") && f.get(key) == "by hand"
			})
			require.ElementsMatch(t, want, keys, when)
			if name != "new" {
				require.Equal(t, "by hand", f.get(".out.junban-kept1"), when)
			}
		}
	}
}

// Runs overlap, with their requests held back at random, while the input changes under them.
// Whichever input comes last, the records must show whether the outputs were made from it.
func rivalsLeaveTrueRecords(t *testing.T, p *proxy, open func(*testing.T) fixture) {
	workflows := []junban.Workflow{{}, {}, {Defaults: junban.Policy{Retries: 2, Backoff: 1}}, forced}
	for seed := range uint64(6) {
		f, random := open(t), rand.New(rand.NewPCG(seed, 1))
		if seed%2 == 0 {
			f.settles("0", "at first")
		}
		var requests atomic.Uint64
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if delay := rand.New(rand.NewPCG(seed, requests.Add(1))).IntN(480); delay < 60 {
				time.Sleep(time.Duration(delay) * time.Millisecond)
			}
			server.ServeHTTP(w, r)
		})
		var rivals sync.WaitGroup
		for i := range 3 {
			f.setInput(fmt.Sprint(i + 1))
			w := workflows[random.IntN(len(workflows))]
			rivals.Go(func() { _, _ = w.Run(t.Context(), pipeline(f.rival())) }) // any may lose
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		}
		rivals.Wait()
		p.meddler.Store(nil)
		f.settles(fmt.Sprint(random.IntN(4)), fmt.Sprint("seed ", seed))
	}
}

// A rival's copy lands, and the rival gives up, just after the winner's last look for rivals.
func latePartIsNoStranger(t *testing.T, p *proxy, f fixture) {
	var looks atomic.Int64
	p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isChange(r) && strings.HasSuffix(r.URL.Path, "/_junban-attempt") && looks.Add(1) == 2 {
			f.put("parts/late", "rows")
			f.put("parts/_junban-scratch/RIVAL/_junban-publishing", "")
		}
		server.ServeHTTP(w, r)
	})
	f.setInput("a")
	f.fails(junban.Workflow{}, pipeline(f.bucket), "another process is publishing")
	f.settles("a", "afterwards")
}
