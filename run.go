package junban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/fingerprint"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
	"github.com/junban/junban/internal/report"
	"github.com/junban/junban/internal/stale"
)

// A host is the run that an attempt belongs to, or a worker that stands in for it.
type host interface {
	attempt.Host
	describe(*attempt.Attempt) Attempt
	find(Task) (int32, bool)
	need(context.Context, *attempt.Attempt, *Group, []Task) error
}

// An engine joins the parts that a run and a remote worker both have.
type engine struct {
	settings
	builder
	decider stale.Decider
	runner  attempt.Runner

	builderMu sync.RWMutex // held to use the builder, and taken before the pool's lock
	nodes     atomic.Pointer[graph.Nodes]
}

func (e *engine) init(ctx context.Context, h host, w *Workflow, dryRun bool) (capacities []int, err error) {
	if capacities, err = e.configure(w); err != nil {
		return nil, err
	}
	e.workflow, e.fs.ReadOnly = &e.settings, dryRun
	e.standIns, _ = w.Executor.(graph.StandIns)
	e.graph.Init(scheme, cmp.Or(w.MaxTasks, defaultMaxTasks), &e.defaults)
	e.decider.DryRun, e.decider.NoSync, e.decider.Prune, e.decider.World = dryRun, w.NoSync, w.Prune, e
	e.runner.Context, e.runner.Host, e.runner.Decider, e.runner.Logger = ctx, h, &e.decider, w.Logger
	if w.Fingerprints != "" {
		e.ledger, e.decider.Fingerprints = e.fs.Ledger(w.Fingerprints), fingerprint.Open(w.Fingerprints, e.Find)
		e.graph.Reserve(e.ledger.Home())
	}
	return capacities, nil
}

func (e *engine) Nodes() *graph.Nodes { return e.nodes.Load() }

func (e *engine) find(t Task) (int32, bool) {
	e.builderMu.RLock()
	defer e.builderMu.RUnlock()
	return e.graph.Table.FindSame(t)
}

func (e *engine) Maker(place output.Place) (int32, bool) {
	e.builderMu.Lock()
	defer e.builderMu.Unlock()
	return e.graph.Maker(place)
}

func (e *engine) Find(kind record.Kind, path string) output.Output { return e.fs.Find(kind, path) }

func (*engine) Panic(method string, value any) error { return newPanicError(method, value) }

// A run is one call of Run or Plan. Its tasks go one way: the graph discovers
// them, the decider skips what it can, and the pool has the runner attempt the rest.
type run struct {
	engine
	pool
}

func execute(ctx context.Context, w *Workflow, dryRun bool, roots []Task) (*Report, error) {
	r, caller := new(run), ctx
	if w.FailFast {
		ctx, r.failFast = context.WithCancelCause(ctx)
		defer r.failFast(nil)
	}
	capacities, err := r.engine.init(ctx, r, w, dryRun)
	if err != nil {
		return &Report{}, err
	}
	defer r.fs.Close()
	defer r.endHooks.run(caller)
	r.pool.init(&r.runner, r.Concurrency, capacities)
	if w.Pool != nil && !dryRun {
		r.member, r.sched.Released = newMembership(&r.settings), r.releaseLocked
	}
	if w.Tracer != nil {
		r.runner.Trace = r.traceAttempt
	}
	if w.Executor != nil {
		r.runner.Execute = r.delegate
	}
	if wrap := w.WrapError; wrap != nil {
		r.runner.WrapError = func(task any, err error) error { return wrap(task.(Task), err) }
	}
	if w.Prune {
		r.prune = r.pruneFinished
	}
	stop := r.fs.ReadAhead()
	added, err := r.add(roots)
	stop()
	if err == nil && w.Fingerprints != "" && !dryRun {
		if err = os.MkdirAll(w.Fingerprints, 0o777); err != nil {
			err = fmt.Errorf("junban: Fingerprints must name a directory that can be written: %w", err)
		}
	}
	if err != nil {
		return &Report{}, err
	}
	var notifier *notifier
	if w.Observer != nil {
		notifier = startNotifier(r)
		r.events = &notifier.queue
	}
	r.expose(added, w.Prune)
	r.decide(added, w.Prune)
	r.drain(added)
	return r.conclude(caller, notifier)
}

// pruneFinished scans each wave of tasks as it is found, so that the graph need not look behind the finished ones.
func (r *run) pruneFinished(from, to int32) []bool {
	r.decider.Add(&r.graph.Nodes, from, to)
	r.decider.Scan(r.runner.Context, &r.graph.Nodes, from, to)
	pruned := make([]bool, to-from)
	for i := range pruned {
		pruned[i] = r.decider.Finished(from + int32(i))
	}
	return pruned
}

// expose makes new tasks known to the decider and the pool. They then wait to be started.
func (r *run) expose(added graph.Batch, scanned bool) {
	if len(added.Order) == 0 && added.First > 0 {
		return
	}
	n := r.graph.Snapshot()
	if !scanned {
		r.decider.Add(n, added.First, added.End())
	}
	r.nodes.Store(n)
	r.register(n, added)
}

// decide scans the outputs of new tasks, skips those that are up to date, and invalidates the forced ones.
func (r *run) decide(added graph.Batch, scanned bool) {
	if len(added.Order) == 0 {
		return
	}
	n := r.Nodes()
	if !scanned {
		r.decider.Scan(r.runner.Context, n, added.First, added.End())
	}
	r.decider.Resolve(r.runner.Context, n, added)
	if r.Force != nil && !r.decider.DryRun {
		r.runner.InvalidateForced(n, added)
	}
}

func (r *run) conclude(caller context.Context, notifier *notifier) (*Report, error) {
	closeErr := r.decider.Close(caller)
	result := newReport(report.New(&r.log, r.Nodes()), &r.graph.Table)
	err := result.inner.Err(caller)
	if closeErr != nil {
		err = errors.Join(err, closeErr)
	}
	if notifier != nil {
		err = errors.Join(err, notifier.close(err))
	}
	if r.Logger != nil {
		r.Logger.LogAttrs(attempt.EngineLine(caller), slog.LevelInfo, "run ended", slog.String("event", "ended"), slog.String("summary", result.inner.Headline()))
	}
	return result, err
}

func (r *run) describe(a *attempt.Attempt) Attempt {
	n, i := r.Nodes(), a.Node
	return Attempt{Task: taskAt(n, i), ID: n.ID(i), Number: int(a.Number), Redo: r.decider.Redo(n, i), Timeout: n.Policy(i).Timeout, NoSync: r.NoSync}
}

func (r *run) delegate(a *attempt.Attempt, redo bool) (attempt.Outcome, error) {
	spec := r.describe(a)
	spec.within, spec.Redo = a, redo
	outcome, err := r.Executor.Execute(a, spec)
	return attempt.Outcome(outcome), err
}

func (r *run) need(ctx context.Context, a *attempt.Attempt, g *Group, tasks []Task) error {
	if err := ctx.Err(); err != nil {
		return err
	} else if !r.retain(a) {
		return errAttemptOver
	}
	defer r.release()
	j := r.groupSettingsOf(a.Node)
	if g != nil {
		demands, err := r.demands(g.Resources)
		if err != nil {
			return Permanent(fmt.Errorf("its Group: %w", err))
		}
		if g.Prune && r.Force != nil {
			a.Log().WarnContext(ctx, "Prune is off, since it would hide what this run forces; all that the tasks require is checked")
		}
		j = &groupSettings{leader: a.Node, demands: demands, onChange: graph.OnChange(g.OnChange), prune: g.Prune && r.Force == nil, logger: g.Logger}
	}
	prune := r.Workflow.Prune || j != nil && j.prune
	added, err := r.grow(tasks, j, prune)
	if err != nil {
		return Permanent(err)
	}
	if g != nil {
		r.decider.Follow(ctx, r.Nodes(), a.Node, added)
	} else {
		j = nil
	}
	r.decide(added, prune)
	if err = r.waitFor(ctx, a, added, j); errors.Is(err, errAttemptOver) {
		return err
	}
	return cmp.Or(err, a.Needed(added.Roots, err))
}

func (r *run) grow(tasks []Task, j *groupSettings, prune bool) (graph.Batch, error) {
	r.builderMu.Lock()
	defer r.builderMu.Unlock()
	if r.group, r.prune = j, nil; prune {
		r.prune = r.pruneFinished
	}
	added, err := r.add(tasks)
	if err == nil {
		r.expose(added, prune)
	}
	return added, err
}

func (r *run) traceAttempt(a *attempt.Attempt) (context.Context, func(error)) {
	n := r.Nodes()
	traced := TracedAttempt{r.describe(a), tracedName(taskAt(n, a.Node)), idsOf(n, n.Edges.Of(a.Node))}
	if recipe := n.Policy(a.Node).Recipe; recipe != nil && recipe.Name != "" {
		traced.Name = recipe.Name
	}
	ctx, end := r.Tracer.StartAttempt(a.Context, traced)
	return ctx, func(err error) { end(idsOf(r.Nodes(), a.NeededTasks()), err) }
}

func tracedName(t Task) string {
	if f, ok := t.(*Func); ok {
		return f.Name
	}
	return TypeName(t)
}

func idsOf(n *graph.Nodes, tasks []int32) (ids []string) {
	for _, i := range tasks {
		ids = append(ids, n.ID(i))
	}
	return ids
}
