package junban

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/value"
)

const defaultMaxTasks = 5_000_000

func taskAt(n *graph.Nodes, i int32) Task { return n.Tasks.Task(i).(Task) }

// A builder fills the graph: it calls the methods of each new task, and checks what they return.
type builder struct {
	graph    graph.Graph
	fs       localfs.FS
	workflow *settings                   // nil in a DAG
	ledger   *localfs.Ledger             // of the Fingerprints directory
	prune    func(from, to int32) []bool // says which of these tasks not to look behind
	group    *groupSettings              // the group of the tasks that are being added, if any
	standIns graph.StandIns

	endHooks endHooks

	calling string // the method that is being called, to name it after a panic
	scratch []Target
	// Scratch space for applySettings. As locals they would grow the stack of every task that waits in Need.
	given    Policy
	resolved graph.Policy
}

func (b *builder) add(tasks []Task) (added graph.Batch, err error) {
	first, complete := b.graph.Table.Len(), false
	defer func() {
		if value := recover(); value != nil {
			err = &TaskError{b.graph.ID(b.graph.Current), newPanicError(b.calling, value)}
		}
		if !complete {
			added = graph.Batch{}
			b.graph.Rollback(first)
		}
	}()
	added, err = graph.Add[Task](&b.graph, b, tasks)
	complete = err == nil
	return added, err
}

func (b *builder) Requires(i int32) []Task {
	if t := taskAt(&b.graph.Nodes, i); !b.isStoodIn(t) {
		return t.Requires()
	}
	return nil
}

func (b *builder) isStoodIn(t Task) bool {
	return b.standIns != nil && b.standIns.IsStoodIn(graph.Candidate{Task: t})
}

func (b *builder) Refusal(err error) error { return refusal(&b.graph.Nodes, err) }

func (b *builder) Prune(from, to int32) (pruned []bool) {
	if b.prune != nil {
		pruned = b.prune(from, to)
	}
	b.calling = "Requires"
	return pruned
}

func (b *builder) Inspect(i int32) error {
	t, isExternal := taskAt(&b.graph.Nodes, i), false
	switch t := t.(type) {
	case external:
		isExternal = true
		b.graph.Mark(i, graph.External)
	case *Func:
		if t.Name == "" {
			return fmt.Errorf("%w: a *Func has no Name; give it one, which becomes its ID", ErrInvalidTask)
		} else if t.Do == nil {
			b.graph.Mark(i, graph.NoOp)
		}
	}
	b.calling = "Output"
	target := t.Output()
	if _, ok := t.(anyProducer); ok {
		if err := b.addValue(i, target); err != nil {
			return err
		}
	}
	if target != nil {
		if err := b.addOutputs(i, target, isExternal); err != nil {
			return err
		}
	}
	if isExternal && !b.graph.Is(i, graph.HasOutputs) {
		return fmt.Errorf("%w: External was given no target", ErrInvalidTask)
	}
	_, isSensor := t.(attempt.Sensor)
	if _, ownPolicy := t.(hasPolicy); b.workflow != nil && (isSensor || ownPolicy || b.workflow.perTask) {
		if err := b.applySettings(i, t); err != nil {
			return err
		}
	}
	if b.group != nil {
		b.applyGroup(i)
	}
	return nil
}

func (b *builder) addOutputs(i int32, target Target, isExternal bool) error {
	b.graph.SetTarget(i, target)
	b.scratch = appendOutputs(b.scratch[:0], target)
	allMarkers := len(b.scratch) > 0 && !isExternal
	for _, single := range b.scratch {
		o, onDisk := b.adapt(single, isExternal)
		if onDisk != nil && !isExternal {
			if err := onDisk.Vet(); err != nil {
				return b.invalid(i, err)
			}
		}
		if err := b.graph.AddOutput(i, o); err != nil {
			return err
		}
		allMarkers = allMarkers && onDisk == nil && isMarker(single)
	}
	if allMarkers {
		b.graph.Mark(i, graph.Marker)
	}
	return nil
}

// applySettings asks a task, and the workflow's callbacks, how it is to be run.
func (b *builder) applySettings(i int32, t Task) error {
	s, doesNothing := b.workflow, b.graph.Is(i, graph.External|graph.NoOp)
	if _, ok := t.(attempt.Sensor); ok && !b.isStoodIn(t) {
		b.graph.Mark(i, graph.Sensor)
	}
	if b.calling = "Force"; s.Force != nil && s.Force(t) {
		b.graph.Mark(i, graph.Selected)
	}
	if b.calling = "Accept"; s.Accept != nil && s.Accept(t) {
		b.graph.Mark(i, graph.Accepted)
	}
	if b.calling = "CheckTask"; s.checker != nil && !doesNothing {
		if err := s.checker.CheckTask(t); err != nil {
			return b.invalid(i, err)
		}
	}
	own, ok := t.(hasPolicy)
	if ok = ok && !b.isStoodIn(t); !ok && s.Estimate == nil && s.defaultsErr == nil && s.defaults.Demands == nil {
		return nil
	} else if b.calling = "Policy"; ok {
		if b.given = own.Policy(); b.standIns != nil {
			b.given.Retries = min(b.given.Retries, 0)
		}
	}
	if err := b.resolvePolicy(ok, doesNothing); err != nil {
		return b.invalid(i, err)
	}
	if b.calling = "Estimate"; s.Estimate != nil {
		b.resolved.Estimate = max(0, s.Estimate(t))
	}
	b.graph.SetPolicy(i, &b.resolved)
	return nil
}

func (b *builder) resolvePolicy(own, doesNothing bool) (err error) {
	s := b.workflow
	if own {
		if err = s.resolve(&b.given, &b.resolved); b.given.Resources == nil {
			err = cmp.Or(err, s.defaultsErr)
		}
	} else if b.resolved, err = s.defaults, s.defaultsErr; doesNothing {
		b.resolved.Demands, err = nil, nil
	}
	return err
}

func (b *builder) invalid(i int32, err error) error {
	return fmt.Errorf("%w: %s: %w", ErrInvalidTask, b.graph.ID(i), err)
}

func (b *builder) addValue(i int32, target Target) error {
	if _, isFile := target.(FileTarget); target != nil && !isFile {
		return b.invalid(i, fmt.Errorf("it embeds Returns, and its output, a %T, has no place for the value; give it one file or none", target))
	}
	b.graph.SetValue(i, &value.Cell{Saved: target != nil})
	return nil
}

// groupSettings is a Group that has been checked, as the builder gives it to new tasks.
type groupSettings struct {
	leader   int32
	demands  []graph.Demand
	onChange graph.OnChange
	prune    bool
	logger   *slog.Logger
}

func (b *builder) applyGroup(i int32) {
	p := *b.graph.Policy(i)
	p.OnChange = cmp.Or(p.OnChange, b.group.onChange)
	if p.Leader = b.group.leader + 1; b.group.prune {
		p.OnChange = graph.Keep
	}
	if !b.graph.Is(i, graph.External|graph.NoOp) {
		own := p.Demands
		p.Demands = slices.Clone(own)
		for _, d := range b.group.demands {
			if at := slices.IndexFunc(own, func(o graph.Demand) bool { return o.Resource == d.Resource }); at >= 0 {
				p.Demands[at].Amount = max(own[at].Amount, d.Amount)
			} else {
				p.Demands = append(p.Demands, d)
			}
		}
		slices.SortFunc(p.Demands, func(a, b graph.Demand) int { return a.Resource - b.Resource })
	}
	b.graph.SetPolicy(i, &p)
}
