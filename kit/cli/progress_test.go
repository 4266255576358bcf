package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/junban/junban"
)

func TestTheBarShowsWhatRunsAndTheTimeLeft(t *testing.T) {
	start := time.Unix(0, 0)
	past := map[string]time.Duration{"長い名前のジョブ": time.Minute}
	p := newProgress(func(id string) string { return id }, 2, func(task junban.Task) time.Duration { return past[task.(*junban.Func).Name] })
	names := []string{"a", "長い名前のジョブ", "c", "d"}
	for i, requires := range [][]int{nil, {0}, {1}, nil} {
		p.Observe(junban.Event{Kind: junban.TaskAdded, Index: i, Requires: requires, Result: junban.Result{Task: &junban.Func{Name: names[i]}}})
	}
	change := func(i int, state junban.State, at time.Duration) {
		p.Observe(junban.Event{Kind: junban.TaskChanged, Index: i, Time: start.Add(at), Result: junban.Result{ID: names[i], State: state, Start: start, End: start.Add(at)}})
	}
	change(0, junban.Succeeded, 10*time.Second)
	change(3, junban.Failed, 10*time.Second)
	change(1, junban.Running, 10*time.Second)

	// 40 s remain of the job that has a past, and c is taken to be like a.
	now := start.Add(30 * time.Second)
	s := p.snapshot(now)
	assert.Equal(t, "[===============               ] 2/4, 1 failed  30s, about 50s left", s.gauge(80, 30*time.Second, false))
	assert.Equal(t, "2/4, 1 failed", s.gauge(14, 30*time.Second, false))
	assert.Equal(t, "    20s  長い名...\n", s.rows(20, 10, now, false))
	assert.Contains(t, s.gauge(80, 0, true), "\x1b[31m")
}
