package junban

import (
	"fmt"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/places"
	"github.com/junban/junban/internal/toposort"
)

// A DAG is tasks and all that they require, keyed by identity. It is for
// looking at a workflow; [Workflow.Run] builds its own. The zero value is empty.
type DAG struct {
	graph graph
	order []int32
}

// NewDAG returns the graph of roots. It refuses what [Workflow.Run] refuses.
func NewDAG(roots ...Task) (*DAG, error) {
	d := new(DAG)
	if err := d.Add(roots...); err != nil {
		return nil, err
	}
	return d, nil
}

// Add adds tasks and all that they require. On an error it adds nothing.
func (d *DAG) Add(tasks ...Task) error {
	if d.graph.maxTasks == 0 {
		d.graph.init(0)
	}
	added, err := d.graph.add(tasks)
	d.order = append(d.order, added.order...)
	return err
}

// Sorted returns the tasks, requirements first, in the same order every time.
func (d *DAG) Sorted() []Task {
	tasks := make([]Task, len(d.order))
	for at, i := range d.order {
		tasks[at] = d.graph.task(i)
	}
	return tasks
}

const defaultMaxTasks = 5_000_000

// nodes is what is known of the tasks, by number. It only grows, so a copy can
// be read with no lock while Need adds more.
type nodes struct {
	tasks    *identity.List
	edges    toposort.Edges
	outputs  column.Sparse[Target] // as Output returned them
	policies column.Sparse[*policy]
	traits   column.Sparse[traits]
}

type traits uint8

const (
	hasOutputs traits = 1 << iota
	isInput           // an External
	hasSensor
	selected // by Force
	forced   // selected, or downstream of a task that is
)

func (n *nodes) task(i int32) Task             { return n.tasks.Task(i).(Task) }
func (n *nodes) id(i int32) string             { return n.tasks.ID(i) }
func (n *nodes) is(i int32, t traits) bool     { return n.traits.At(i)&t != 0 }
func (n *nodes) makes(i int32) bool            { return n.traits.At(i)&(hasOutputs|isInput) == hasOutputs }
func (n *nodes) mark(i int32, t traits)        { n.traits.Set(i, n.traits.At(i)|t) }
func (n *nodes) outputsOf(i int32) []Target    { return Outputs(n.outputs.At(i)) }
func (n *nodes) fail(i int32, err error) error { return &TaskError{n.id(i), err} }

func (n *nodes) cycle(path []int32) error {
	ids := make([]string, len(path))
	for at, i := range path {
		ids[at] = n.id(i)
	}
	return &CycleError{ids}
}

// A graph discovers tasks.
type graph struct {
	nodes
	table    identity.Table
	places   places.Registry
	maxTasks int
	workflow *settings                   // nil in a DAG
	prune    func(from, to int32) []bool // says which of these tasks not to look behind

	// Which method of which task is being called, to name it after a panic.
	current int32
	calling string
	scratch []Target
}

func (g *graph) init(maxTasks int) {
	g.table = scheme.NewTable()
	g.tasks = &g.table.List
	if g.maxTasks = maxTasks; maxTasks == 0 {
		g.maxTasks = defaultMaxTasks
	}
}

func (g *graph) snapshot() *nodes {
	both := &struct {
		nodes
		list identity.List
	}{g.nodes, g.table.List}
	both.tasks = &both.list
	return &both.nodes
}

// A batch is the result of one add.
type batch struct {
	first int32   // the new tasks are numbered from here
	order []int32 // the new tasks, requirements first
	roots []int32
}

// add discovers tasks breadth first, which leaves each task's edges side by side.
func (g *graph) add(roots []Task) (added batch, err error) {
	first, complete := g.table.Len(), false
	g.places.Begin()
	defer func() {
		if value := recover(); value != nil {
			err = g.fail(g.current, newPanicError(g.calling, value))
		}
		g.table.Forget()
		if !complete {
			added = batch{}
			g.rollback(first)
		}
	}()
	added = batch{first: first, roots: make([]int32, len(roots))}
	for at, root := range roots {
		if added.roots[at], err = g.intern(root); err != nil {
			return added, err
		}
	}
	for from, to := first, g.table.Len(); from < to; from, to = to, g.table.Len() {
		if err := g.expand(from, to); err != nil {
			return added, err
		}
	}
	g.linkInputs(first)
	var cycle []int32
	if added.order, cycle = toposort.Sort(&g.edges, first); cycle != nil {
		return added, g.cycle(cycle)
	}
	if g.workflow != nil && g.workflow.Force != nil {
		g.spreadForce(added.order)
	}
	complete = true
	return added, nil
}

func (g *graph) intern(t Task) (int32, error) {
	i, err := g.table.Intern(t)
	if err != nil {
		return 0, identityError(err)
	} else if int(i) >= g.maxTasks {
		return 0, fmt.Errorf("more than %d tasks, the last being %s; look for a Requires that never ends, or raise MaxTasks", g.maxTasks, g.id(i))
	}
	return i, nil
}

// expand takes in one wave of tasks, and finds the next.
func (g *graph) expand(from, to int32) error {
	for g.current = from; g.current < to; g.current++ {
		if err := g.inspect(g.current); err != nil {
			return err
		}
	}
	var pruned []bool
	if g.prune != nil {
		pruned = g.prune(from, to)
	}
	g.calling = "Requires"
	for g.current = from; g.current < to; g.current++ {
		if pruned == nil || !pruned[g.current-from] {
			for _, requirement := range g.task(g.current).Requires() {
				i, err := g.intern(requirement)
				if err != nil {
					return fmt.Errorf("in the requirements of %s: %w", g.id(g.current), err)
				}
				g.edges.Targets = column.Append(g.edges.Targets, i)
			}
		}
		g.edges.Ends = column.Append(g.edges.Ends, int32(len(g.edges.Targets)))
	}
	return nil
}

// inspect asks a task everything but its requirements.
func (g *graph) inspect(i int32) error {
	t := g.task(i)
	if f, ok := t.(*Func); ok && f.Name == "" {
		return fmt.Errorf("%w: a *Func has no Name; give it one, which becomes its ID", ErrInvalidTask)
	}
	g.calling = "Output"
	if output := t.Output(); output != nil {
		g.outputs.Set(i, output)
		g.scratch = appendOutputs(g.scratch[:0], output)
		if len(g.scratch) > 0 {
			g.mark(i, hasOutputs)
		}
	}
	if isExternal(t) {
		if g.mark(i, isInput); !g.is(i, hasOutputs) {
			return fmt.Errorf("%w: External was given no target", ErrInvalidTask)
		}
	} else if g.is(i, hasOutputs) {
		for _, output := range g.scratch {
			if err := g.register(i, output); err != nil {
				return err
			}
		}
	}
	_, isSensor := t.(sensor)
	if _, ownPolicy := t.(hasPolicy); g.workflow != nil && (isSensor || ownPolicy || g.workflow.perTask) {
		return g.applySettings(i, t)
	}
	return nil
}

func (g *graph) invalid(i int32, err error) error {
	return fmt.Errorf("%w: %s: %w", ErrInvalidTask, g.id(i), err)
}

func (g *graph) rollback(first int32) {
	g.edges = toposort.Edges{Ends: g.edges.Ends[:first], Targets: g.edges.Targets[:g.edges.Start(first)]}
	g.table.Truncate(first)
	g.outputs.Truncate(first)
	g.policies.Truncate(first)
	g.traits.Truncate(first)
	g.places.Rollback()
}
