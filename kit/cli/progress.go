package cli

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/timeleft"
)

// progress is an Observer that keeps what the bar shows.
type progress struct {
	name     func(taskID string) string
	workers  int
	estimate func(junban.Task) time.Duration // may be nil

	mu        sync.Mutex
	tasks     []trackedTask // by Event.Index
	order     []int         // requirements first
	running   map[int]runningTask
	counts    [junban.Canceled + 1]int
	succeeded time.Duration // in all
}

type trackedTask struct {
	state    junban.State
	expected time.Duration
	requires []int
	isGoJob  bool
	named    bool // by a job, which counts for it
}

type runningTask struct {
	name  string
	since time.Time
}

// snapshot is a run at one moment.
type snapshot struct {
	done, total, failed int
	left                time.Duration // 0 when there is nothing to judge by
	running             []runningTask // longest first
}

func newProgress(name func(string) string, workers int, estimate func(junban.Task) time.Duration) *progress {
	return &progress{name: name, workers: workers, estimate: estimate, running: map[int]runningTask{}}
}

func (p *progress) Observe(e junban.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Kind {
	case junban.TaskAdded:
		p.tasks = append(p.tasks, make([]trackedTask, max(0, e.Index+1-len(p.tasks)))...)
		p.tasks[e.Index] = trackedTask{state: e.State, requires: slices.Clone(e.Requires)}
		if p.estimate != nil {
			p.tasks[e.Index].expected = p.estimate(e.Task)
		}
		p.order = append(p.order, e.Index)
		p.counts[e.State]++
		if n, isJob := flow.NodeOf(e.Task); isJob {
			p.tasks[e.Index].isGoJob = n.Job.Task != "" && !flow.FansOut(e.Task)
		}
	case junban.TaskNeeded:
		if !p.tasks[e.Index].isGoJob || len(e.Requires) != 1 {
			break
		}
		if t := &p.tasks[e.Requires[0]]; !t.named {
			t.named = true
			p.counts[t.state]--
		}
	case junban.TaskChanged:
		t := &p.tasks[e.Index]
		if e.State == junban.Succeeded && !t.named {
			p.succeeded += e.End.Sub(e.Start)
		}
		if !t.named {
			p.counts[t.state]--
			p.counts[e.State]++
		}
		if t.state = e.State; e.State == junban.Running {
			p.running[e.Index] = runningTask{p.name(e.ID), e.Time}
		} else {
			delete(p.running, e.Index)
		}
	}
}

func (p *progress) snapshot(now time.Time) snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	total := 0
	for _, count := range p.counts {
		total += count
	}
	return snapshot{
		done: total - p.counts[junban.Pending] - p.counts[junban.Running], total: total, failed: p.counts[junban.Failed],
		left: p.timeLeft(now),
		running: slices.SortedFunc(maps.Values(p.running), func(a, b runningTask) int {
			return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.name, b.name))
		}),
	}
}

// timeLeft takes a task with no past to need as long as this run's have on average.
func (p *progress) timeLeft(now time.Time) time.Duration {
	usual := p.succeeded / time.Duration(max(p.counts[junban.Succeeded], 1))
	estimate := timeleft.New(len(p.tasks))
	for _, i := range p.order {
		t := &p.tasks[i]
		var left time.Duration
		switch t.state {
		case junban.Pending:
			left = cmp.Or(t.expected, usual)
		case junban.Running:
			left = cmp.Or(t.expected, usual) - now.Sub(p.running[i].since)
		}
		estimate.Add(i, t.requires, left)
	}
	return estimate.With(p.workers)
}
