package junban

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/junban/junban/internal/sched"
)

// A Policy says how a task is run. A task gives its own with a method
// Policy() Policy; [Workflow.Defaults] fills the fields that it leaves zero.
type Policy struct {
	// Retries is the number of further attempts after a failure that is not
	// [Permanent]. -1 opts out of the default.
	Retries int
	// Backoff is the wait before the first retry, 1s by default. It doubles, with
	// up to 20% added, to at most 5m. The task holds no worker meanwhile.
	Backoff time.Duration
	// Timeout cancels one attempt's context; the attempt then fails with
	// context.DeadlineExceeded. -1 opts out of the default.
	Timeout time.Duration
	// Poll is how often the task's Ready method is asked, 1s by default.
	Poll time.Duration
	// MaxWait is how long Ready may say no, before the task fails with
	// context.DeadlineExceeded. Zero means no limit; -1 opts out of the default.
	MaxWait time.Duration
	// Priority orders ready tasks, higher first. Requirements inherit it.
	Priority int
	// Resources are amounts of [Workflow.Resources] that the task holds while it
	// runs, all or none. An empty map that is not nil opts out of the default.
	Resources map[string]int
	// Version, when it changes, makes the outputs stale under [Workflow.Fingerprints].
	Version string
}

const maxBackoff = 5 * time.Minute

// A policy is a task's Policy with the defaults filled in.
type policy struct {
	Policy
	demands  []sched.Demand
	estimate time.Duration
}

func (s *settings) resolve(own Policy) (policy, error) {
	defaults := &s.Defaults
	p := policy{Policy: Policy{
		Retries:   cmp.Or(own.Retries, defaults.Retries),
		Backoff:   cmp.Or(own.Backoff, defaults.Backoff, time.Second),
		Timeout:   max(0, cmp.Or(own.Timeout, defaults.Timeout)),
		Poll:      cmp.Or(own.Poll, defaults.Poll, time.Second),
		MaxWait:   max(0, cmp.Or(own.MaxWait, defaults.MaxWait)),
		Priority:  cmp.Or(own.Priority, defaults.Priority),
		Version:   cmp.Or(own.Version, defaults.Version),
		Resources: nil, // kept as demands
	}}
	if p.Backoff < 0 || p.Poll < 0 {
		return p, errors.New("its Backoff or Poll is negative; use zero for the default")
	}
	if own.Resources == nil {
		p.demands = s.defaults.demands
		return p, nil
	}
	var err error
	p.demands, err = s.demands(own.Resources)
	return p, err
}

func (s *settings) demands(amounts map[string]int) (demands []sched.Demand, err error) {
	for name, amount := range amounts {
		resource, known := slices.BinarySearch(s.resources, name)
		switch capacity := s.Resources[name]; {
		case !known:
			return nil, fmt.Errorf("it needs the unknown resource %q; give that a capacity in Workflow.Resources", name)
		case amount < 0 || amount > capacity:
			return nil, fmt.Errorf("it needs %d of the resource %q, whose capacity is %d; ask for 0 to %[3]d, or raise the capacity", amount, name, capacity)
		case amount > 0:
			demands = append(demands, sched.Demand{Resource: resource, Amount: amount})
		}
	}
	slices.SortFunc(demands, func(a, b sched.Demand) int { return a.Resource - b.Resource })
	return demands, nil
}

func (s *settings) capacities() (capacities []int, err error) {
	if len(s.Resources) == 0 {
		return nil, nil
	}
	s.resources = slices.Sorted(maps.Keys(s.Resources))
	for _, name := range s.resources {
		if s.Resources[name] < 0 {
			return nil, fmt.Errorf("the capacity of the resource %q is negative", name)
		}
		capacities = append(capacities, s.Resources[name])
	}
	return capacities, nil
}

// applySettings asks a task, and the workflow's callbacks, how it is to be run.
func (g *graph) applySettings(i int32, t Task) error {
	s := g.workflow
	if _, ok := t.(sensor); ok {
		g.mark(i, hasSensor)
	}
	if g.calling = "Force"; s.Force != nil && s.Force(t) {
		g.mark(i, selected)
	}
	if g.calling = "CheckTask"; s.checker != nil && !doesNothing(t) {
		if err := s.checker.CheckTask(t); err != nil {
			return g.invalid(i, err)
		}
	}
	own, ok := t.(hasPolicy)
	if !ok && s.Estimate == nil && s.defaultsErr == nil && s.defaults.demands == nil {
		return nil
	}
	p, err := s.defaults, s.defaultsErr
	if ok {
		g.calling = "Policy"
		given := own.Policy()
		if p, err = s.resolve(given); given.Resources == nil {
			err = cmp.Or(err, s.defaultsErr)
		}
	} else if doesNothing(t) {
		p.demands, err = nil, nil
	}
	if err != nil {
		return g.invalid(i, err)
	}
	if g.calling = "Estimate"; s.Estimate != nil {
		p.estimate = max(0, s.Estimate(t))
	}
	g.policies.Set(i, &p)
	return nil
}

// backoff returns the wait after a number of failures.
func (p *policy) backoff(failures int) time.Duration {
	// A first wait that is longer than the limit is the user's choice.
	limit, wait := max(maxBackoff, p.Backoff), p.Backoff
	for ; failures > 1 && wait < limit; failures-- {
		wait *= 2
	}
	return wait + min(limit-wait, rand.N(wait/5+1))
}
