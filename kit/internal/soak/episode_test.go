//go:build unix

package soak

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"
)

// A trial is one graph on its way through the campaign.
type trial struct {
	project
	random *rand.Rand
}

// An episode is one change, its kills and its recovery.
type episode struct {
	*trial
	name   string
	force  []int
	afresh bool
	lose   []place
	edit   func() // it is called before each round, so that edits also come between kills

	kills, amongRivals int
}

func (t *trial) pick(nodes []int) int { return nodes[t.random.IntN(len(nodes))] }

func (t *trial) nextEpisode(played int) *episode {
	e := &episode{trial: t, name: "a first run", edit: func() {}}
	forcible := t.where(func(i int) bool { return t.isForcible(i) && len(t.places(i)) > 0 })
	feeding := slices.DeleteFunc(slices.Clone(forcible), t.isRoot)
	switch choice := t.random.IntN(5); {
	case played == 0:
	case played == episodesPerGraph-1 && t.Fingerprints && len(feeding) > 0:
		// Outputs with no record are adopted, but not those behind a rebuilt input, even after a kill. This comes
		// last, since an adopted task's record lacks what it asked of Need.
		rebuilt := t.pick(feeding)
		t.Nodes[rebuilt].Salt++
		e.name, e.lose = "a run with no records", append(t.places(rebuilt), place{"fingerprints", true})
	case choice < 2 && len(forcible) > 0:
		e.name, e.force, e.afresh = "a forced run", []int{t.pick(forcible)}, t.random.IntN(2) == 0
	case choice < 4 && (t.Fingerprints || t.Flow):
		e.name, e.edit = "a run after edits", t.editor()
	default:
		e.name, e.afresh = "a run after outputs were deleted", true
		for _, i := range t.where(func(i int) bool { return t.isKnown(i) && !t.Nodes[i].Undeclared }) {
			e.lose = append(e.lose, slices.DeleteFunc(t.places(i), func(place) bool { return t.random.IntN(2) == 0 })...)
		}
	}
	return e
}

// editor returns a function that changes one source, Version or command. It goes back and forth between two values,
// so a record from before a killed run may match again when the outputs no longer do.
func (t *trial) editor() func() {
	var values []*int
	for i := range t.Nodes {
		n := &t.Nodes[i]
		if n.Source != 0 {
			values = append(values, &n.Source)
		}
		if t.Flow && n.isCommand() || !t.Flow && t.isKnown(i) {
			values = append(values, &n.Version)
		}
	}
	t.random.Shuffle(len(values), func(a, b int) { values[a], values[b] = values[b], values[a] })
	values = values[:min(len(values), 2)]
	return func() {
		if len(values) > 0 {
			*values[t.random.IntN(len(values))] ^= 2
		}
	}
}

func (e *episode) play() error {
	for _, output := range e.lose {
		if err := os.RemoveAll(e.path(output.name)); err != nil {
			return err
		}
	}
	before, err := e.outputs()
	if err != nil {
		return err
	}
	for _, i := range e.force {
		e.Nodes[i].Salt++
	}
	forceBegan := false
	for round := range 1 + e.random.IntN(4) {
		if round == 0 || e.random.IntN(2) == 0 {
			e.edit()
		}
		o := order{project: e.project, Afresh: e.afresh}
		if round == 0 { // later runs are not told again
			o.Force = e.force
		}
		worked, err := e.killSome(o)
		if err != nil {
			return err
		}
		forceBegan = forceBegan || worked && round == 0
		// Until a flow's new run has begun there is only the old one to resume, which looks for nothing that was deleted.
		e.afresh = e.afresh && !worked && len(e.lose) > 0
	}
	if end := (order{project: e.project, Afresh: e.afresh}).spawn(moment{}); end.err != nil {
		return fmt.Errorf("the recovery failed: %w", end.err)
	}
	after, err := e.outputs()
	if err != nil {
		return err
	}
	// A forced run that was killed before its first task may have had no effect, but never a part of one.
	if len(e.force) > 0 && !forceBegan && maps.Equal(after, before) {
		e.Nodes[e.force[0]].Salt--
	}
	clean, err := e.cleanRun()
	if err != nil {
		return err
	}
	return errors.Join(after.compare(clean), e.checkHistory())
}

// killSome starts one or more processes at once, and kills the first and most of the others. It does not wait for
// their orphans. It reports whether the first got as far as a task.
func (e *episode) killSome(o order) (worked bool, err error) {
	if err := e.save(); err != nil {
		return false, err
	}
	orders := slices.Repeat([]order{o}, max(1, e.random.IntN(4)))
	kills := make([]moment, len(orders))
	for i := range kills {
		if i == 0 || e.random.IntN(4) > 0 {
			kills[i] = e.randomMoment()
		}
	}
	// The engine makes no promise for a run that is killed while it marks its debts, if another is paying them.
	// So a forced run has one rival, which is forced too, or else it lives until its first task.
	contested := len(o.Force) > 0 && !e.Flow && len(orders) > 1
	if contested {
		if orders = orders[:2]; e.random.IntN(2) == 0 {
			orders[1].Force = nil
			kills[0].events++
		}
	}
	endings := make([]ending, len(orders))
	var group sync.WaitGroup
	for i := range orders {
		group.Go(func() { endings[i] = orders[i].spawn(kills[i]) })
	}
	group.Wait()
	for _, end := range endings {
		if end.killed {
			e.kills++
			e.amongRivals += min(len(orders)-1, 1)
		}
		// A task whose input is being forced by another run fails, and stays owed.
		if end.err != nil && (!contested || !end.orderly) {
			err = errors.Join(err, fmt.Errorf("a run failed by itself: %w", end.err))
		}
	}
	return endings[0].worked, err
}

// randomMoment leans to the early events, since most runs have only a part of the graph to do.
func (t *trial) randomMoment() moment {
	const eventsPerNode = 4
	delays := []time.Duration{200 * time.Microsecond, time.Millisecond, 15 * time.Millisecond}
	return moment{
		events: 1 + t.random.IntN(1+t.random.IntN(eventsPerNode*len(t.Nodes))),
		delay:  time.Duration(t.random.Int64N(int64(delays[t.random.IntN(len(delays))]))),
	}
}
