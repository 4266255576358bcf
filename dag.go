package junban

import (
	"cmp"
	"io"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/report"
)

// A DAG is tasks and all that they require, keyed by identity. It is for
// looking at a workflow; [Workflow.Run] builds its own. The zero value is empty.
type DAG struct {
	// MaxTasks is as in [Workflow]. Set it before the first Add.
	MaxTasks int

	builder *builder
	order   []int32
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
	if d.builder == nil {
		d.builder = new(builder)
		d.builder.graph.Init(scheme, cmp.Or(d.MaxTasks, defaultMaxTasks), nil)
	}
	added, err := d.builder.add(tasks)
	d.order = append(d.order, added.Order...)
	return err
}

// Sorted returns the tasks, requirements first, in the same order every time.
func (d *DAG) Sorted() []Task {
	tasks := make([]Task, len(d.order))
	for at, i := range d.order {
		tasks[at] = taskAt(d.nodes(), i)
	}
	return tasks
}

// WriteDOT writes the graph for Graphviz. Arrows lead from a requirement to
// the task that requires it.
func (d *DAG) WriteDOT(w io.Writer) error { return report.WriteDOT(w, d.nodes(), d.order) }

// WriteMermaid writes the graph as a Mermaid flowchart.
func (d *DAG) WriteMermaid(w io.Writer) error { return report.WriteMermaid(w, d.nodes(), d.order) }

func (d *DAG) nodes() *graph.Nodes {
	if d.builder == nil {
		return nil
	}
	return &d.builder.graph.Nodes
}
