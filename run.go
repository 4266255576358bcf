package junban

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/sched"
)

// A run is one call of Run or Plan: the driver of one scheduler.
type run struct {
	settings
	ctx     context.Context // the caller's, unless FailFast may cancel it
	scope   scope
	abort   context.CancelCauseFunc
	began   time.Time
	prints  *fingerprints // nil without Fingerprints
	flushes flushLimit
	done    chan struct{}

	growing sync.Mutex // held to add to the graph, and taken before mu
	graph   graph
	nodes   atomic.Pointer[nodes]

	mu       sync.Mutex // guards the rest; never held while user code runs
	sched    sched.Scheduler
	order    []int32 // requirements first
	records  []record
	findings column.Sparse[finding]
	details  column.Sparse[*detail]
	timers   map[int32]*time.Timer
	feed     *feed         // nil without an Observer
	reported int           // how much of sched.Settled has been taken note of
	clock    time.Duration // since began, as last read
	busy     int           // goroutines and timers that will still take mu
	ended    bool
	bug      error
}

// A record is what every task has of its past. Times count from run.began.
type record struct {
	start, end time.Duration
	attempts   int32
	rebuilt    int32 // one more than an input whose outputs are new in this run
}

// A detail is the rest, which only a task with an eventful life has.
type detail struct {
	story
	failures   int
	askedUntil time.Duration // when MaxWait is up
	resume     chan struct{} // closed when its attempt has a worker again
	stretches  []stretch     // when it held a worker, if that is not simply from start to end
	needed     []int32
	warned     bool // under Fingerprints: that an input is being rebuilt
}

// A story is the part of a detail that goes into a Result.
type story struct {
	err      error
	stale    string // why
	note     string
	waiting  string // why it has given its worker back
	retrying bool   // it waits out a backoff
}

type stretch struct{ start, end time.Duration }

// maxSuspended bounds the attempts that wait, each a goroutine with open claims.
const maxSuspended = 8192

var errFailFast = errors.New("another task failed, and FailFast is set")

func execute(ctx context.Context, w *Workflow, plan bool, roots []Task) (*Report, error) {
	r := &run{ctx: ctx, began: time.Now(), done: make(chan struct{})}
	capacities, err := r.configure(w, plan)
	if err != nil {
		return &Report{}, err
	}
	if w.FailFast {
		r.ctx, r.abort = context.WithCancelCause(ctx)
		defer r.abort(nil)
	}
	r.scope = scope{r.ctx, r}
	r.sched.Init(r.Concurrency, min(maxSuspended, 4*openFileShare()), capacities)
	r.graph.init(w.MaxTasks)
	r.graph.workflow = &r.settings
	if w.Fingerprints != "" {
		r.graph.places.AddLocal(theStore, w.Fingerprints+string(os.PathSeparator), ".records")
	}
	added, found, err := r.discover(roots)
	if err == nil {
		err = r.prepare()
	}
	if err != nil {
		return &Report{}, err
	}
	if r.feed != nil {
		go r.feed.deliver(r)
	}
	r.register(added)
	r.survey(added, &found)

	r.enter()
	r.start(added, &found)
	r.leave()
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() { // leave sees the cancel
			r.enter()
			r.leave()
		})()
	}
	<-r.done
	return r.conclude(ctx)
}

// prepare sets up what only some runs need.
func (r *run) prepare() error {
	if r.Fingerprints != "" {
		r.prints = newFingerprints(r)
		if !r.plan {
			if err := os.MkdirAll(r.Fingerprints, 0o777); err != nil {
				return fmt.Errorf("junban: Fingerprints must name a directory that can be written: %w", err)
			}
		}
	}
	if r.Observer != nil {
		r.feed = newFeed(r)
	}
	return nil
}

// discover adds tasks to the graph. Under Prune it has to check them as it goes.
func (r *run) discover(tasks []Task) (added batch, found survey, err error) {
	g := &r.graph
	found.first = g.table.Len()
	if r.Prune {
		g.prune = func(from, to int32) []bool {
			found.extend(r.ctx, &g.nodes, to, !r.plan)
			pruned := make([]bool, to-from)
			for i := range pruned {
				pruned[i] = found.of(from+int32(i)).verdict == complete
			}
			return pruned
		}
	}
	added, err = g.add(tasks)
	return added, found, err
}

// register tells the scheduler and the observer of new tasks, which then wait for start.
func (r *run) register(added batch) {
	if len(added.order) == 0 && added.first > 0 {
		return
	}
	n := r.graph.snapshot()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes.Store(n)
	r.sched.Add(n.edges)
	if added.first == 0 {
		r.order = added.order
	} else {
		r.order = append(r.order, added.order...)
	}
	r.records = column.Extend(r.records, int(n.edges.Len()))
	r.feed.add(r, notice{kind: TaskAdded, nodes: added.order})
}

// survey checks the outputs of new tasks, and marks those that Force makes due.
func (r *run) survey(added batch, found *survey) {
	n := r.nodes.Load()
	if found.findings == nil && int(added.first) < len(n.traits) && len(added.order) > 0 {
		found.extend(r.ctx, n, added.first+int32(len(added.order)), !r.plan)
	}
	if r.Force != nil && !r.plan {
		r.oweForced(n, added, found)
	}
}

// start hands new tasks over to the scheduler.
func (r *run) start(added batch, found *survey) {
	n := r.nodes.Load()
	for at, f := range found.findings {
		r.findings.Set(found.first+int32(at), f)
	}
	for i, err := range found.errs {
		r.detail(i).err = err
	}
	if len(n.policies) > 0 || r.defaults.Priority != 0 {
		r.sched.Rank(added.order, func(i int32) sched.Rank {
			if r.mode(n, i) == sched.Skip {
				return sched.Rank{Priority: math.MinInt}
			}
			p := r.policy(n, i)
			if p.demands != nil {
				r.sched.Demand(i, p.demands)
			}
			return sched.Rank{Priority: p.Priority, Remaining: p.estimate}
		})
	}
	for _, i := range added.order {
		r.sched.Start(i, r.mode(n, i))
	}
}

func (r *run) mode(n *nodes, i int32) sched.Mode {
	switch verdict := r.findings.At(i).verdict; {
	case n.is(i, isInput) && verdict == complete && len(n.edges.Of(i)) > 0:
		return sched.Run // the task that makes it may not make it again
	case verdict == complete && (r.prints == nil || n.is(i, isInput)):
		return sched.Skip
	case verdict == complete || verdict == uncheckable || n.is(i, hasSensor):
		return sched.Ask
	}
	return sched.Run
}

func (r *run) policy(n *nodes, i int32) *policy {
	if p := n.policies.At(i); p != nil {
		return p
	}
	return &r.defaults
}

func (r *run) detail(i int32) *detail {
	d := r.details.At(i)
	if d == nil {
		d = new(detail)
		r.details.Set(i, d)
	}
	return d
}

// conclude makes the report and the error of a run that has ended.
func (r *run) conclude(caller context.Context) (*Report, error) {
	report := newReport(r)
	err := report.err(caller)
	if r.feed != nil {
		err = errors.Join(err, r.feed.close(r, err))
	}
	if r.Logger != nil {
		r.Logger.LogAttrs(engineLine(caller), slog.LevelInfo, "run ended", slog.String("event", "ended"), slog.String("summary", report.headline()))
	}
	return report, err
}
