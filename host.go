package junban

import (
	"context"
	"log/slog"
)

// A run is the host of its attempts.

func (r *run) describe(a *attempt) Attempt {
	n, i := r.nodes.Load(), a.node
	return Attempt{Task: n.task(i), ID: n.id(i), Number: int(a.number), Redo: r.redo(n, i), Timeout: r.policy(n, i).Timeout, NoSync: r.NoSync}
}

func (r *run) logger() *slog.Logger { return r.Logger }

func (r *run) inputs(a *attempt) []Target {
	n := r.nodes.Load()
	requirements := n.edges.Of(a.node)
	inputs := make([]Target, len(requirements))
	for at, i := range requirements {
		inputs[at] = n.outputs.At(i)
	}
	return inputs
}

func (r *run) proceed(ctx context.Context, a *attempt, finished bool) (bool, error) {
	n := r.nodes.Load()
	if n.is(a.node, forced) {
		finished = finished && r.wasOwed(a)
	}
	proceed, err := !finished, error(nil)
	if r.prints != nil {
		proceed, err = r.prints.proceed(ctx, a, n, finished)
	}
	if proceed && err == nil && n.is(a.node, hasOutputs) {
		err = a.making.inputs.start(n, a.node, &a.making.local)
	}
	return proceed, err
}

func (r *run) await(a *attempt, why string, wait func() error) error {
	Log(a).InfoContext(engineLine(a), why, "event", "waiting")
	r.enter()
	resume := r.suspend(a.node, why)
	r.sched.Suspend(a.node)
	r.leave()
	defer func() {
		r.enter()
		r.sched.Wake(a.node)
		r.leave()
		<-resume
	}()
	return wait()
}
