//go:build unix

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A trial is one graph on its way through the campaign.
type trial struct {
	project
	random *rand.Rand
	belongings
}

// An episode is one change, its kills and its recovery.
type episode struct {
	*trial
	outcome
	force     []int
	afresh    bool
	lose      []string // outputs and ledgers
	overwrite string   // an output that the user replaces with a file of their own
	edit      func()   // it is called before each round, so that edits also come between kills
}

// An outcome is what an episode came to.
type outcome struct {
	name                                   string
	kills, amongRivals, disposed, rewrites int
	ended                                  int // kills, with those that came too late to count
}

// kill starts the processes at once. It does not wait for their orphans.
func (r *outcome) kill(orders []order, moments []moment) []ending {
	endings := make([]ending, len(orders))
	var group sync.WaitGroup
	for i := range orders {
		group.Go(func() { endings[i] = orders[i].spawn(moments[i]) })
	}
	group.Wait()
	for _, end := range endings {
		if end.fired {
			r.ended++
		}
		if end.killed {
			r.kills++
			r.amongRivals += min(len(orders)-1, 1)
		}
	}
	return endings
}

func (t *trial) play(played int) (outcome, error) {
	e := t.nextEpisode(played)
	err := e.play()
	if err != nil {
		err = fmt.Errorf("%w\nforced: %v; %+v", err, e.force, t.Nodes)
	}
	return e.outcome, err
}

func (t *trial) pick(nodes []int) int { return nodes[t.random.IntN(len(nodes))] }

func (t *trial) nextEpisode(played int) *episode {
	e := &episode{trial: t, outcome: outcome{name: "a first run"}, edit: func() {}}
	// A Salt is hidden, so a disposable output that is made again must not have a new one.
	forcible := t.where(func(i int) bool { return t.isKnown(i) && len(t.places(i)) > 0 && !t.Nodes[i].Disposable })
	// A record that is made for a found output lacks what its task asked of Need, so later edits could be missed.
	mayLoseLedger := !t.Flow && (played == episodesPerGraph-1 || len(t.where(t.isNeeded)) == 0)
	switch choice := t.random.IntN(10); {
	case played == 0:
	case choice < 3 && mayLoseLedger:
		e.loseLedger(slices.DeleteFunc(forcible, func(i int) bool { return !t.isOnlyRequired(i) }))
	case choice < 5 && len(forcible) > 0:
		e.name, e.force, e.afresh = "a forced run", []int{t.pick(forcible)}, t.random.IntN(2) == 0
	case choice < 8:
		e.name, e.edit = "a run after edits", t.editor()
		if !t.Flow && len(forcible) > 0 && choice == 7 {
			if i := t.pick(forcible); t.Nodes[i].Writer != remadeDir && !t.places(i)[0].isDir {
				e.overwrite = t.places(i)[0].name
				t.Nodes[i].Version += 4 // which the editor cannot undo
			}
		}
	default:
		e.name, e.afresh = "a run after outputs were deleted", true
		e.loseOutputs(func(i int) bool { return !t.Nodes[i].Undeclared })
	}
	if played > 0 {
		e.loseOutputs(func(i int) bool { return t.Nodes[i].Disposable })
	}
	return e
}

func (e *episode) loseOutputs(among func(i int) bool) {
	for _, i := range e.where(among) {
		for _, output := range e.places(i) {
			if e.random.IntN(2) == 0 {
				e.lose = append(e.lose, output.name)
			}
		}
	}
}

// loseLedger leaves outputs with no record. They are taken as they are, but not
// behind an input that is replaced, even after a kill.
func (e *episode) loseLedger(replaceable []int) {
	if e.random.IntN(3) == 0 { // each task with an output there has another elsewhere
		e.name, e.lose, e.edit = "a run after edits, with a ledger lost", []string{"out/more/" + ledger}, e.editor()
		return
	}
	e.name, e.lose = "a run with a ledger lost", []string{"out/" + ledger}
	withOwnLedger := slices.DeleteFunc(slices.Clone(replaceable), func(i int) bool { return e.Nodes[i].Writer != remadeDir })
	// To make a missing output again is not to replace it, so a change would stop there.
	if len(withOwnLedger) > 0 && !e.anyDisposable() {
		e.Nodes[e.pick(withOwnLedger)].Version += 4
	} else if len(replaceable) > 0 {
		e.force = []int{e.pick(replaceable)}
	}
}

// editor returns a function that changes one source, Version, field or command. It goes back and forth between two values,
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
		if !t.Flow && t.isKnown(i) {
			values = append(values, &n.Field)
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
	for _, name := range e.lose {
		if err := e.remove(name); err != nil {
			return err
		}
	}
	if e.overwrite != "" {
		if err := e.plant(e.overwrite); err != nil {
			return err
		}
	}
	header := e.ledgerHeader()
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
		if !e.Flow && e.random.IntN(3) == 0 {
			if err := e.plantSome(); err != nil {
				return err
			}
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
	if header != "" && header != e.ledgerHeader() {
		e.rewrites++
	}
	lossErr := e.account(after)
	// A forced run that was killed before its first task may have had no effect, but never a part of one.
	if len(e.force) > 0 && !forceBegan {
		if first := e.places(e.force[0])[0]; after.of(first).isPartOf(before) {
			e.Nodes[e.force[0]].Salt--
		}
	}
	clean, err := e.cleanRun()
	if err != nil {
		return err
	}
	e.disposed = e.dropDisposed(clean, after)
	e.dropEmptyClaims(after)
	return errors.Join(lossErr, after.compare(clean), e.checkHistory(), e.checkIdle())
}

var inputReplaced = regexp.MustCompile(`is being redone by another run|(lstat|open) \S+: no such file or directory`)

// killSome starts one or more processes at once, and kills the first and most of the others.
// It reports whether the first got as far as a task.
func (e *episode) killSome(o order) (worked bool, err error) {
	if err := e.save(); err != nil {
		return false, err
	}
	orders := slices.Repeat([]order{o}, max(1, e.random.IntN(4)))
	const eventsPerNode = 4
	kills := randomMoments(e.random, len(orders), eventsPerNode*len(e.Nodes))
	contested := len(o.Force) > 0 && !e.Flow && len(orders) > 1
	for i := 1; contested && i < len(orders); i++ {
		if e.random.IntN(2) == 0 {
			orders[i].Force = nil
		}
	}
	// A task fails, and stays unfinished, if another run replaces its input under it. That run was
	// forced, or could not take as unchanged an output that it had needed and found missing or half made:
	// a disposable one, or one that only the other run had come upon, through another task.
	needsDisposable := len(e.where(e.isNeeded)) > 0 && e.anyDisposable()
	mayDisturb := contested || len(orders) > 1 && (needsDisposable || len(e.where(e.isFoundTwice)) > 0)
	endings := e.kill(orders, kills)
	for _, end := range endings {
		if end.err != nil && (!mayDisturb || !end.orderly || !inputReplaced.MatchString(end.err.Error())) {
			err = errors.Join(err, fmt.Errorf("a run failed by itself: %w", end.err))
		}
	}
	return endings[0].worked, err
}

// randomMoments spares a few processes, but never the first. It leans to the early events, since most runs have only a
// part of the graph to do.
func randomMoments(random *rand.Rand, processes, events int) []moment {
	delays := []time.Duration{200 * time.Microsecond, time.Millisecond, 15 * time.Millisecond}
	moments := make([]moment, processes)
	for i := range moments {
		if i == 0 || random.IntN(4) > 0 {
			moments[i].events = 1 + random.IntN(1+random.IntN(events))
			moments[i].delay = time.Duration(random.Int64N(int64(delays[random.IntN(len(delays))])))
		}
	}
	return moments
}
