package graph

import (
	"fmt"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/value"
)

// A Graph discovers tasks.
type Graph struct {
	Nodes
	Table identity.Table
	// Current is the task whose methods are being called, to name it after a panic.
	Current int32

	places     places
	maxTasks   int
	lastPolicy *Policy
}

// Init prepares an empty graph.
func (g *Graph) Init(scheme *identity.Scheme, maxTasks int, defaults *Policy) {
	g.Table = scheme.NewTable()
	g.Tasks, g.maxTasks, g.Defaults = &g.Table.List, maxTasks, defaults
}

// Snapshot returns the nodes as they are now.
func (g *Graph) Snapshot() *Nodes {
	both := &struct {
		Nodes
		list identity.List
	}{g.Nodes, g.Table.List}
	both.Tasks = &both.list
	return &both.Nodes
}

// A Source answers for tasks of type T.
type Source[T any] interface {
	// Inspect asks a task everything but its requirements, and tells the graph.
	Inspect(i int32) error
	Requires(i int32) []T
	// Prune says which tasks of a wave not to look behind, or returns nil.
	Prune(from, to int32) []bool
	// Refusal words an error of the identity package, or a *CycleError.
	Refusal(error) error
}

// StandIns is the Executor of package junbantest. Nothing that it stands in for is
// asked for its requirements, its Policy or whether it is ready, and no task is retried.
type StandIns interface{ IsStoodIn(Candidate) bool }

// A Candidate is a task, in a type that keeps other packages from being StandIns.
type Candidate struct{ Task any }

// A Batch is the result of one Add.
type Batch struct {
	First int32   // the new tasks are numbered from here
	Order []int32 // the new tasks, requirements first
	Roots []int32
}

// End returns the number after that of the last new task.
func (b Batch) End() int32 { return b.First + int32(len(b.Order)) }

// A CycleError lists tasks that each require the next, with the first again at the end.
type CycleError struct{ Path []int32 }

func (*CycleError) Error() string { return "cycle" }

// Add discovers tasks breadth first, which leaves each task's edges side by side.
// After an error or a panic the caller must call Rollback.
func Add[T any](g *Graph, source Source[T], roots []T) (added Batch, err error) {
	g.places.begin()
	defer g.Table.Forget()
	added = Batch{First: g.Table.Len(), Roots: make([]int32, len(roots))}
	g.Table.Reserve(len(roots))
	for at, root := range roots {
		if added.Roots[at], err = intern(g, source, root); err != nil {
			return added, err
		}
	}
	for from, to := added.First, g.Table.Len(); from < to; from, to = to, g.Table.Len() {
		if err := expand(g, source, from, to); err != nil {
			return added, err
		}
	}
	g.linkExternals(added.First)
	var cycle []int32
	if added.Order, cycle = tarjan(&g.Edges, added.First); cycle != nil {
		return added, source.Refusal(&CycleError{cycle})
	}
	if len(g.traits) > 0 {
		g.spreadForce(added.Order)
		g.findDerived(added.First)
	}
	return added, nil
}

func intern[T any](g *Graph, source Source[T], task T) (int32, error) {
	i, err := g.Table.Intern(task)
	if err != nil {
		return 0, source.Refusal(err)
	} else if int(i) >= g.maxTasks {
		return 0, fmt.Errorf("more than %d tasks, the last being %s; look for a Requires that never ends, or raise MaxTasks", g.maxTasks, g.ID(i))
	}
	return i, nil
}

// expand takes in one wave of tasks, and finds the next.
func expand[T any](g *Graph, source Source[T], from, to int32) error {
	for g.Current = from; g.Current < to; g.Current++ {
		if err := source.Inspect(g.Current); err != nil {
			return err
		}
	}
	pruned := source.Prune(from, to)
	for g.Current = from; g.Current < to; g.Current++ {
		if pruned == nil || !pruned[g.Current-from] {
			for _, requirement := range source.Requires(g.Current) {
				i, err := intern(g, source, requirement)
				if err != nil {
					return fmt.Errorf("in the requirements of %s: %w", g.ID(g.Current), err)
				}
				g.Edges.Targets = column.Append(g.Edges.Targets, i)
			}
		}
		g.Edges.Ends = column.Append(g.Edges.Ends, int32(len(g.Edges.Targets)))
	}
	return nil
}

// Mark gives a task traits.
func (g *Graph) Mark(i int32, t Traits) { g.traits.Set(i, g.traits.At(i)|t) }

// SetPolicy gives a task a copy of a policy. Most tasks have that of the one before, and share it.
func (g *Graph) SetPolicy(i int32, p *Policy) {
	if g.Policy(i).equal(p) {
		return
	} else if g.lastPolicy == nil || !g.lastPolicy.equal(p) {
		g.lastPolicy = new(*p)
	}
	g.policies.Set(i, g.lastPolicy)
}

// SetValue makes a task one that computes a value.
func (g *Graph) SetValue(i int32, cell *value.Cell) { g.values.Set(i, cell) }

// SetTarget keeps what a task's Output returned.
func (g *Graph) SetTarget(i int32, target any) {
	if wave := int(g.Table.Len()); cap(g.targets) < wave { // most of its wave will have one too
		rest := wave - int(i)
		g.targets, g.spans, g.traits = column.Reserve(g.targets, wave), column.Reserve(g.spans, wave), column.Reserve(g.traits, wave)
		if g.outputs = column.Reserve(g.outputs, len(g.outputs)+rest); !g.Is(i, External) {
			g.places.owners.reserve(rest)
		}
	}
	g.targets.Set(i, target)
}

// AddOutput gives the task that is being inspected an output, unless that overlaps another task's.
func (g *Graph) AddOutput(i int32, o output.Output) error {
	s := g.spans.At(i)
	if g.outputs = column.Append(g.outputs, o); s.end == 0 {
		s.start = int32(len(g.outputs)) - 1
	}
	g.spans.Set(i, span{s.start, int32(len(g.outputs))})
	if g.Mark(i, HasOutputs); g.Is(i, External) {
		return nil
	}
	switch c := g.places.add(i, o.Place()); {
	case c == nil:
		return nil
	case c.other == reserved:
		return fmt.Errorf("%w: %s makes %s, which holds the Fingerprints directory; keep that outside every output", fault.ErrOutputConflict, g.ID(i), o)
	default:
		return fmt.Errorf("%w: %s makes %s, which %s an output of %s; give each task a place of its own, "+
			"with every field that tells them apart in its name", fault.ErrOutputConflict, g.ID(i), o, c.relation, g.ID(c.other))
	}
}

// Reserve keeps outputs from holding the Fingerprints directory.
func (g *Graph) Reserve(dir string) { g.places.add(reserved, output.Place{Dir: dir, Name: "\x00"}) }

// Maker returns the task that makes a place, or a directory around it.
func (g *Graph) Maker(place output.Place) (int32, bool) {
	i, ok := g.places.maker(place)
	return i, ok && i != reserved
}

func (g *Graph) spreadForce(order []int32) {
	for _, i := range order {
		due := g.Is(i, Selected)
		for _, requirement := range g.Edges.Of(i) {
			due = due || g.Is(requirement, Forced)
		}
		if due {
			g.Mark(i, Forced)
		}
	}
}

// Rollback forgets the tasks from first on.
func (g *Graph) Rollback(first int32) {
	g.Edges = Edges{Ends: g.Edges.Ends[:first], Targets: g.Edges.Targets[:g.Edges.Start(first)]}
	g.Table.Truncate(first)
	g.targets.Truncate(first)
	g.spans.Truncate(first)
	g.policies.Truncate(first)
	g.traits.Truncate(first)
	g.values.Truncate(first)
	g.derived.Truncate(first)
	g.places.rollback()
}
