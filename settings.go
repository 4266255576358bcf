package junban

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/share"
)

// settings is a Workflow that has been checked.
type settings struct {
	Workflow
	remote      bool                       // it is a worker's, which has no resources to give
	resources   []string                   // names, sorted: the scheduler knows a resource by its index
	shared      map[string]*share.Resource // those of the Pool
	defaults    graph.Policy
	defaultsErr error // it is the fault of each task that takes the default resources
	checker     TaskChecker
	perTask     bool // something has to be asked of every task
}

func (s *settings) configure(w *Workflow) (capacities []int, err error) {
	s.Workflow = *w
	switch {
	case w.Concurrency < 0 || w.MaxTasks < 0:
		return nil, errors.New("junban: Concurrency or MaxTasks is negative; use zero for the default")
	case w.Prune && (w.Force != nil || w.Fingerprints != ""):
		return nil, errors.New("junban: Prune would hide tasks from Force and Fingerprints; turn Prune off")
	}
	if w.Pool != nil {
		if err := s.takePool(); err != nil {
			return nil, err
		}
	}
	s.Concurrency = cmp.Or(s.Concurrency, runtime.GOMAXPROCS(0))
	s.checker, _ = w.Executor.(TaskChecker)
	if capacities, err = s.capacities(); err != nil {
		return nil, fmt.Errorf("junban: %w", err)
	}
	if err = s.resolve(&Policy{}, &s.defaults); err != nil {
		return nil, fmt.Errorf("junban: Defaults: %w", err)
	}
	s.defaults.Demands, s.defaultsErr = s.demands(w.Defaults.Resources)
	s.perTask = w.Force != nil || w.Accept != nil || w.Estimate != nil || s.checker != nil || len(w.Defaults.Resources) > 0
	return capacities, nil
}

// takePool gives a run the limits of its Pool as its own, so that it asks that for no more than it could use.
func (s *settings) takePool() error {
	switch {
	case s.Pool.workers <= 0:
		return errors.New("junban: the Pool has no workers; make it with NewPool, and a number that is not negative")
	case len(s.Resources) > 0:
		return errors.New("junban: a run with a Pool has no Resources of its own; give them to NewPool, or to the Pool's With")
	}
	s.Concurrency, s.Resources = min(cmp.Or(s.Concurrency, s.Pool.workers), s.Pool.workers), map[string]int{}
	s.shared = s.Pool.allResources()
	for name, resource := range s.shared {
		if capacity, ok := s.Pool.limits.Greatest(resource); ok { // a lower one may be lifted before the run ends
			s.Resources[name] = capacity
		}
	}
	return nil
}

func (s *settings) resolve(own *Policy, p *graph.Policy) (err error) {
	defaults := &s.Defaults
	p.Demands, p.Rules = s.defaults.Demands, graph.Rules{
		Retries:    cmp.Or(own.Retries, defaults.Retries),
		Backoff:    cmp.Or(own.Backoff, defaults.Backoff, time.Second),
		Timeout:    max(0, cmp.Or(own.Timeout, defaults.Timeout)),
		Poll:       cmp.Or(own.Poll, defaults.Poll, time.Second),
		MaxWait:    max(0, cmp.Or(own.MaxWait, defaults.MaxWait)),
		Priority:   cmp.Or(own.Priority, defaults.Priority),
		Version:    cmp.Or(own.Version, defaults.Version),
		OnChange:   graph.OnChange(cmp.Or(own.OnChange, defaults.OnChange)),
		Disposable: own.Disposable || defaults.Disposable,
	}
	if own.Recipe != nil {
		p.Recipe = own.Recipe.resolve()
	}
	switch {
	case p.Backoff < 0 || p.Poll < 0:
		err = errors.New("its Backoff or Poll is negative; use zero for the default")
	case p.OnChange > graph.Refuse:
		err = errors.New("its OnChange is none of Rebuild, Keep and Refuse")
	case own.Resources != nil && !s.remote:
		p.Demands, err = s.demands(own.Resources)
	}
	return err
}

func (s *settings) demands(amounts map[string]int) (demands []graph.Demand, err error) {
	for name, amount := range amounts {
		resource, known := slices.BinarySearch(s.resources, name)
		switch capacity := s.Resources[name]; {
		case !known:
			return nil, fmt.Errorf("it needs the unknown resource %q; give that a capacity in Workflow.Resources, or in the Pool", name)
		case amount < 0 || amount > capacity:
			return nil, fmt.Errorf("it needs %d of the resource %q, whose capacity is %d; ask for 0 to %[3]d, or raise the capacity", amount, name, capacity)
		case amount > 0:
			demands = append(demands, graph.Demand{Resource: resource, Amount: amount})
		}
	}
	slices.SortFunc(demands, func(a, b graph.Demand) int { return a.Resource - b.Resource })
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

func (r *Recipe) resolve() *graph.Recipe {
	resolved := &graph.Recipe{Name: r.Name, Reads: r.Reads, WaysOut: r.WaysOut, Fields: textFields(r.Fields), Condition: r.Condition, AllowFailure: r.AllowFailure}
	if late := r.LateFields; late != nil {
		resolved.LateFields = func() []identity.Field { return textFields(late()) }
	}
	if explain := r.Explain; explain != nil {
		resolved.Explain = func(kind uint8, subject string) string {
			return explain(Cause{Kind: CauseKind(kind), Subject: subject})
		}
	}
	return resolved
}

func textFields(texts map[string]string) []identity.Field {
	fields := make([]identity.Field, 0, len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		fields = append(fields, identity.TextField(name, texts[name]))
	}
	return fields
}
