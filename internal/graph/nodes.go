// Package graph discovers tasks, sorts them, and refuses cycles and outputs that overlap.
//
// nodes.go is what later steps read of a task. Add, in graph.go, fills that in.
package graph

import (
	"context"
	"slices"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/value"
)

// Nodes is what is known of the tasks, by number. It only grows, so a copy can
// be read with no lock while Need adds more.
type Nodes struct {
	Tasks    *identity.List
	Edges    Edges
	Defaults *Policy

	targets  column.Sparse[any] // as Output returned them
	spans    column.Sparse[span]
	outputs  []output.Output
	policies column.Sparse[*Policy]
	traits   column.Sparse[Traits]
	values   column.Sparse[*value.Cell]
	derived  column.Sparse[map[string]bool]
}

type span struct{ start, end int32 }

// Traits say what sort of task a node is.
type Traits uint8

// The traits.
const (
	HasOutputs Traits = 1 << iota
	External
	Sensor
	Selected // by Force
	Forced   // selected, or downstream of a task that is
	Accepted
	NoOp   // a Func with no Do
	Marker // its outputs have no content, and stand for what they were made from
)

// A Policy is a task's settings, with the defaults filled in.
type Policy struct {
	Rules
	Demands []Demand
}

func (p *Policy) equal(other *Policy) bool {
	return p.Rules == other.Rules && slices.Equal(p.Demands, other.Demands)
}

// Rules are the part of a Policy that can be compared.
type Rules struct {
	Retries, Priority                         int
	Backoff, Timeout, Poll, MaxWait, Estimate time.Duration
	Version                                   string
	OnChange                                  OnChange
	Disposable                                bool
	Leader                                    int32 // one more than the task whose Group it is in
	Recipe                                    *Recipe
}

// A Recipe is that of the root package, which documents it.
type Recipe struct {
	Name, WaysOut string
	Fields        []identity.Field
	Reads         func() ([]string, error)
	Explain       func(kind uint8, subject string) string
	LateFields    func() []identity.Field
	Condition     func(context.Context) (run bool, subject string, err error)
	AllowFailure  bool
}

// Conditional reports whether a task's recipe has a Condition.
func (p *Policy) Conditional() bool { return p.Recipe != nil && p.Recipe.Condition != nil }

// MayFail reports whether a task's recipe has AllowFailure.
func (p *Policy) MayFail() bool { return p.Recipe != nil && p.Recipe.AllowFailure }

// A Demand is an amount of one resource.
type Demand struct{ Resource, Amount int }

// OnChange is numbered as in the root package.
type OnChange uint8

// What to do with a task that is out of date.
const (
	Unset OnChange = iota
	Rebuild
	Keep
	Refuse
)

// Len returns the number of tasks.
func (n *Nodes) Len() int32 { return n.Edges.Len() }

// ID spells a task's ID.
func (n *Nodes) ID(i int32) string { return n.Tasks.ID(i) }

// Name returns what causes call a task.
func (n *Nodes) Name(i int32) string {
	if r := n.Policy(i).Recipe; r != nil && r.Name != "" {
		return r.Name
	}
	return n.ID(i)
}

// Is reports whether a task has any of the traits.
func (n *Nodes) Is(i int32, t Traits) bool { return n.traits.At(i)&t != 0 }

// Makes reports whether a task has outputs, and is not an External.
func (n *Nodes) Makes(i int32) bool { return n.traits.At(i)&(HasOutputs|External) == HasOutputs }

// StandsForInputs reports whether a task is, to its dependents, what it was made from.
func (n *Nodes) StandsForInputs(i int32) bool { return !n.Is(i, HasOutputs) || n.Is(i, Marker) }

// Target returns what a task's Output returned.
func (n *Nodes) Target(i int32) any { return n.targets.At(i) }

// Value returns where a task's value is kept, or nil if it computes none.
func (n *Nodes) Value(i int32) *value.Cell { return n.values.At(i) }

// Outputs returns a task's single outputs.
func (n *Nodes) Outputs(i int32) []output.Output {
	s := n.spans.At(i)
	return n.outputs[s.start:s.end:s.end]
}

// OutputsOfRange returns the outputs of the tasks from one number up to another, in order.
func (n *Nodes) OutputsOfRange(from, to int32) []output.Output {
	for from < to && !n.Is(from, HasOutputs) {
		from++
	}
	for from < to && !n.Is(to-1, HasOutputs) {
		to--
	}
	if from == to {
		return nil
	}
	return slices.Clip(n.outputs[n.spans[from].start:n.spans[to-1].end])
}

// AnyOutputs reports whether any task has outputs.
func (n *Nodes) AnyOutputs() bool { return len(n.outputs) > 0 }

// AnyTraits reports whether any task has traits.
func (n *Nodes) AnyTraits() bool { return len(n.traits) > 0 }

// AnyPolicies reports whether any task has a policy of its own.
func (n *Nodes) AnyPolicies() bool { return len(n.policies) > 0 }

// Policy returns a task's policy.
func (n *Nodes) Policy(i int32) *Policy {
	if p := n.policies.At(i); p != nil {
		return p
	}
	return n.Defaults
}

// Derived returns the outputs that lie in an External directory and are made
// from it, as in output.Reading. They are no part of its content.
func (n *Nodes) Derived(i int32) map[string]bool { return n.derived.At(i) }
