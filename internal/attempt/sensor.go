package attempt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
)

// A Sensor is a task with a further condition.
type Sensor interface {
	Ready(ctx context.Context) (bool, error)
}

func (a *Attempt) askCondition(n *graph.Nodes) (Answer, error) {
	switch run, subject, err := n.Policy(a.Node).Recipe.Condition(a); {
	case err != nil:
		return Answer{}, err
	case !run:
		if a.Decider.Exclude(n, a.Node, subject); subject != "" {
			a.log(slog.LevelInfo, "task skipped: "+a.Decider.Cause(n, a.Node).Words(n.Policy(a.Node).Recipe, false), "skipped")
		}
		return Answer{Next: Skip}, nil
	case n.Is(a.Node, graph.Sensor):
		return a.effects().askSensor(n)
	}
	return Answer{Next: Admit}, nil
}

func (a *Attempt) askSensor(n *graph.Nodes) (_ Answer, err error) {
	defer a.catch("Ready", &err)
	ctx, p := context.Context(a), n.Policy(a.Node)
	var deadline time.Time
	if p.MaxWait > 0 {
		first, _ := a.deadlines.LoadOrStore(a.Node, time.Now().Add(p.MaxWait))
		deadline = first.(time.Time)
		// The last question comes at the deadline, and needs time for its answer.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), p.Poll))
		defer cancel()
	}
	ready, err := n.Tasks.Task(a.Node).(Sensor).Ready(ctx)
	switch {
	case ready && err == nil:
		return Answer{Next: Admit}, nil
	case p.MaxWait > 0 && !time.Now().Before(deadline) && (err == nil || errors.Is(err, context.DeadlineExceeded)):
		return Answer{}, fault.Permanent(fmt.Errorf("it was not ready within its MaxWait of %v: %w", p.MaxWait, context.DeadlineExceeded))
	case err != nil:
		return Answer{}, fmt.Errorf("asking Ready: %w", err)
	case p.MaxWait > 0:
		return Answer{NotReady, &More{Wait: min(p.Poll, time.Until(deadline))}}, nil
	}
	return Answer{NotReady, &More{Wait: p.Poll}}, nil
}
