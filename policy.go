package junban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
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
	// Version stands for the task's code: a new one makes its outputs out of date.
	Version string
	// OnChange says what to do when the task's outputs are out of date.
	OnChange OnChange
	// Disposable says that the outputs may be deleted. They are then made again only
	// for a root, or for a task that has to run. In [Workflow.Defaults] it covers
	// each [External] too.
	Disposable bool
	// Recipe is for a task that stands for work written as data. It has no default.
	Recipe *Recipe
}

// OnChange says what to do with a task whose outputs exist, but were made from
// other inputs, another Version or other field values.
//
// Zero means Rebuild, except that it means Refuse for a task whose work may not be
// safe to repeat: its outputs are all empty files, or one is [Unrepeatable].
type OnChange uint8

// The answers to a change.
const (
	Rebuild OnChange = iota + 1 // run the task again
	Keep                        // skip it whenever its outputs exist, as Luigi does
	Refuse                      // fail with ErrStale, naming what changed and the ways out
)

// A Recipe is for a task that stands for work which is written as data, as a
// flow's job does. It says what the outputs are made from, where the task's fields
// and requirements cannot, and how to speak of that. Give it in the task's [Policy].
type Recipe struct {
	// Name takes the place of the task's ID in causes and reasons.
	Name string
	// Fields take the place of the task's own in its record. Only hashes are stored.
	Fields map[string]string
	// LateFields, if set, gives further Fields. It is asked again once the requirements
	// have finished, so it may give what they computed, and from many goroutines.
	LateFields func() map[string]string
	// Reads, if set, lists the absolute paths of further inputs, files or directories.
	// It is asked again once the requirements have finished, so it may look for what
	// they made. It may be called from many goroutines, and its error is the task's.
	Reads func() ([]string, error)
	// Explain, if set, words a cause. For an empty answer the engine's words are used.
	Explain func(Cause) string
	// WaysOut takes the place of the advice that ends an [ErrStale].
	WaysOut string

	// Condition, if set, is asked once the requirements have finished, in a plan too.
	// It comes first, then the task's Ready method, and only then are the outputs
	// judged. If it says no, the task is Skipped as [Excluded], with that subject.
	// It holds no resources, and may be asked again.
	Condition func(ctx context.Context) (run bool, subject string, err error)
	// AllowFailure lets the run, and the tasks that wait for this one, go on as if
	// it had been skipped when its last attempt fails. See [Result.Allowed].
	AllowFailure bool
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
