package sched

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/graph"
)

// A driver makes random legal calls, with no goroutine or clock.
type driver struct {
	*testing.T
	*rand.Rand
	s          Scheduler
	edges      graph.Edges
	capacities []int
	unstarted  []int32
	outside    []*Wait // from Suspend
	waits      []*Wait
}

func (d *driver) grow(n int) (added []int32) {
	for range n {
		i := d.edges.Len()
		for range d.IntN(min(int(i), 3) + 1) {
			d.edges.Targets = append(d.edges.Targets, d.Int32N(i))
		}
		d.edges.Ends, added = append(d.edges.Ends, int32(len(d.edges.Targets))), append(added, i)
	}
	d.s.Add(d.edges)
	if d.IntN(2) == 0 {
		d.s.Rank(added, func(int32) Rank { return Rank{d.IntN(3) - 1, time.Duration(d.IntN(3))} })
	}
	for _, i := range added {
		var demands []graph.Demand
		for resource, capacity := range d.capacities {
			if d.IntN(3) == 0 {
				demands = append(demands, graph.Demand{Resource: resource, Amount: 1 + d.IntN(capacity)})
			}
		}
		d.s.Demand(i, demands)
	}
	d.unstarted = append(d.unstarted, added...)
	return added
}

func (d *driver) step() {
	i := d.Int32N(d.edges.Len())
	switch n := d.s.nodes[i]; {
	case len(d.s.Settled)+d.s.dormant == len(d.s.nodes):
		d.s.SkipDormant()
	case len(d.unstarted) > 0 && d.IntN(2) == 0:
		d.s.Start(d.unstarted[0], []Mode{Run, Run, Ask, Ask, Check, Skip}[d.IntN(6)])
		d.unstarted = d.unstarted[1:]
	case d.IntN(1000) == 0:
		d.s.Cancel()
	case len(d.waits) > 0 && d.IntN(50) == 0:
		d.s.EndWait(d.waits[d.IntN(len(d.waits))])
	case len(d.outside) > 0 && d.IntN(10) == 0:
		d.s.EndWait(d.outside[0])
		d.outside = d.outside[1:]
	case n.phase == asleep:
		d.s.Wake(i)
	case n.phase == away || d.s.Active(i) && n.phase != running && d.IntN(20) == 0:
		d.finish(i)
	case d.s.Active(i) && d.IntN(4) == 0:
		d.need(i)
	case d.s.Active(i) && d.IntN(20) == 0:
		d.outside = append(d.outside, d.s.Suspend(i))
	case n.phase == running:
		d.act(i)
	}
}

func (d *driver) act(i int32) {
	switch choice := d.IntN(8); {
	case choice == 0:
		d.s.Sleep(i)
	case d.s.nodes[i].mode != Run && choice == 3:
		d.s.MakeDormant(i)
	case d.s.nodes[i].mode != Run && choice == 4:
		if d.s.Await(i, []int32{d.Int32N(d.edges.Len())}, d.IntN(2) == 0) {
			d.waits = append(d.waits, d.s.needs.by.At(i)...)
		}
	case d.s.nodes[i].mode != Run && choice > 2:
		d.s.Admit(i)
	case choice == 1:
		d.s.Leave(i)
	case choice == 2:
		d.outside = append(d.outside, d.s.Suspend(i))
	default:
		d.finish(i)
	}
}

func (d *driver) finish(i int32) {
	if d.IntN(12) == 0 {
		d.s.Finish(i, Failed)
	} else {
		d.s.Finish(i, Succeeded)
	}
}

func (d *driver) need(parent int32) {
	nodes := []int32{d.Int32N(d.edges.Len())}
	if d.edges.Len() < 60 {
		nodes = append(nodes, d.grow(d.IntN(3))...)
	}
	closesLoop := slices.ContainsFunc(nodes, func(i int32) bool { return d.reaches(i, parent, map[int32]bool{}) })
	wait, cycle := d.s.Need(parent, nodes)
	require.Equal(d, closesLoop, cycle != nil)
	if wait != nil {
		d.waits = append(d.waits, wait)
	}
}

func (d *driver) reaches(from, to int32, seen map[int32]bool) bool {
	if seen[from] || d.s.nodes[from].phase == settled {
		return false
	}
	seen[from] = true
	next := slices.DeleteFunc(slices.Clone(d.edges.Of(from)), func(i int32) bool { return d.s.nodes[i].flags&released != 0 })
	for _, w := range d.waits {
		if w.parent == from && w.unmet > 0 {
			next = append(next, w.nodes...)
		}
	}
	return from == to || slices.ContainsFunc(next, func(i int32) bool { return d.reaches(i, to, seen) })
}

func (d *driver) dispatch() {
	for step, ok := d.s.Next(); ok; step, ok = d.s.Next() {
		require.True(d, step.Resume || !d.s.canceled, "new work after a cancel")
		for _, requirement := range d.edges.Of(step.Node) {
			n := d.s.nodes[requirement]
			require.True(d, n.phase == settled && n.cause == 0 || n.flags&released != 0, "%+v", n)
		}
		for _, w := range d.waits {
			require.False(d, w.parent == step.Node && w.unmet > 0, "resumed too early")
		}
	}
}

// check counts everything again from the nodes' phases.
func (d *driver) check() {
	s, free := &d.s, slices.Clone(d.capacities)
	phases, suspensions := map[phase]int{}, 0
	for i, n := range s.nodes {
		if phases[n.phase]++; n.flags&suspended != 0 {
			suspensions++
		}
		for _, demand := range s.resources.demands.At(int32(i)) {
			if s.Attempting(int32(i)) {
				free[demand.Resource] -= demand.Amount
			}
		}
		if n.outcome == Blocked && (n.cause <= 0 || s.nodes[n.cause-1].outcome != Failed) {
			d.Fatalf("node %d is blocked by no failure", i)
		}
	}
	if !slices.Equal(free, s.resources.free) || slices.Min(free) < 0 || phases[running] != s.running || s.running > s.workers ||
		phases[settled] != len(s.Settled) || suspensions != s.suspended || phases[away]+phases[asleep]+len(d.unstarted)+len(d.outside) != s.expected || s.Stuck() {
		d.Fatalf("the books are wrong: %v, free %v, in %+v", phases, free, s)
	}
	for i, n := range s.nodes {
		if n.phase == queued && s.running < s.workers && !d.heldUp(int32(i)) {
			d.Fatalf("node %d is ready, and a worker is idle", i)
		}
	}
}

// heldUp reports whether a resource is short, or promised to an earlier node.
func (d *driver) heldUp(i int32) bool {
	r := &d.s.resources
	return slices.ContainsFunc(r.demands.At(i), func(demand graph.Demand) bool {
		head := r.head(demand.Resource)
		return r.free[demand.Resource] < demand.Amount || head != nil && head.node != i
	})
}

func TestInvariantsHoldAfterEveryStepOfRandomRuns(t *testing.T) {
	for seed := range uint64(500) {
		d := &driver{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), capacities: []int{1, 3, 2}}
		d.s.Init([]int{1, 2, 64}[seed%3], 1000, d.capacities)
		d.grow(1 + d.IntN(30))
		for steps := 0; !d.s.Done(); steps++ {
			require.Less(t, steps, 1_000_000, "seed %d does not end", seed)
			d.step()
			d.dispatch()
			d.check()
		}
	}
}

func TestAGraphThatCannotMoveIsStuck(t *testing.T) {
	var s Scheduler
	s.Init(1, 1, nil)
	s.Add(graph.Edges{Ends: []int32{1, 2}, Targets: []int32{1, 0}})
	s.Start(0, Run)
	require.False(t, s.Stuck())
	s.Start(1, Run)
	require.True(t, s.Stuck())
}
