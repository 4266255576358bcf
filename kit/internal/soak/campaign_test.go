//go:build unix

package soak

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	killsFlag     = flag.Int("kills", 60, "the least number of kills in the campaign")
	seedFlag      = flag.Uint64("seed", 1, "fixes the campaign's graphs, changes and moments; the system's timing still varies")
	claimsFlag    = flag.Bool("claims", true, "false gives the campaign targets that have no claims, so that it must fail")
	calendarsFlag = flag.Bool("calendars", false, "true leaves out all but the fan-outs, backfills and servers")
	recordsFlag   = flag.Bool("records", true, "false sets OnChange to Keep, so that the campaign must fail")
)

func TestCampaign(t *testing.T) {
	c := campaign{seed: *seedFlag, noClaims: !*claimsFlag, noRecords: !*recordsFlag, onlyCalendars: *calendarsFlag}
	c.run(t, func() bool { return c.kills >= *killsFlag })
	for _, err := range c.wrong {
		t.Error(err)
	}
	for _, kind := range slices.Sorted(maps.Keys(c.killsIn)) {
		t.Logf("%5d kills in %s", c.killsIn[kind], kind)
	}
	t.Logf("seed %d: %d graphs, %d recoveries, %d kills among several processes", c.seed, c.graphs.Load(), c.recoveries, c.amongRivals)
	t.Logf("%d files of the user's, %d outputs kept, %d left disposed of, %d episodes in which a ledger was rewritten", c.planted, c.kept, c.disposed, c.rewrites)
	fmt.Printf("%d kills, %d wrong\n", c.kills, len(c.wrong))
}

func TestKillsGiveWrongResultsWithoutClaims(t *testing.T) {
	(&campaign{seed: *seedFlag, noClaims: true}).mustFail(t)
}

func TestEditsGiveWrongResultsWithoutRecords(t *testing.T) {
	(&campaign{seed: *seedFlag, noRecords: true}).mustFail(t)
}

func TestEditsToAFanOutGiveWrongResultsWithoutRecords(t *testing.T) {
	(&campaign{seed: *seedFlag, noRecords: true, onlyCalendars: true}).mustFail(t)
}

func (c *campaign) mustFail(t *testing.T) {
	c.run(t, func() bool { return c.kills >= 500 || errors.Is(errors.Join(c.wrong...), errWrongBytes) })
	assert.ErrorIs(t, errors.Join(c.wrong...), errWrongBytes)
}

const (
	lanes            = 5 // graphs at once; their writers mostly sleep
	episodesPerGraph = 6
)

// A campaign puts random graphs through episodes. In each, something changes, the runs that act on the change are
// killed, and a plain run recovers.
type campaign struct {
	seed                uint64
	noClaims, noRecords bool
	onlyCalendars       bool
	graphs              atomic.Uint64

	mu                                sync.Mutex
	kills, amongRivals, recoveries    int
	planted, kept, disposed, rewrites int
	killsIn                           map[string]int
	wrong                             []error
}

func (c *campaign) run(t *testing.T, enough func() bool) {
	c.killsIn = map[string]int{}
	over := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return enough() || c.kills == 0 && len(c.wrong) > 10 // no process gets as far as its work
	}
	var group sync.WaitGroup
	for range lanes {
		group.Go(func() {
			for !over() {
				c.try(t.TempDir(), c.graphs.Add(1))
			}
		})
	}
	group.Wait()
	require.Positive(t, c.kills, errors.Join(c.wrong...))
}

// try gives a graph up at its first wrong result, which would only be counted again.
func (c *campaign) try(dir string, number uint64) {
	defer os.RemoveAll(dir)
	random := rand.New(rand.NewPCG(c.seed, number))
	var (
		kind, episodes = "calendars", episodesPerCalendar
		play           func(played int) (outcome, error)
		own            *belongings
	)
	// A flow chooses its own targets, so it cannot go without claims. Without records, calendars are tried by themselves.
	if c.onlyCalendars || number%4 == 2 && !c.noClaims && !c.noRecords {
		subject := randomCalendar(random, project{Dir: dir, NoRecords: c.noRecords, NoSync: random.IntN(2) == 0})
		play, own = subject.play, &subject.belongings
	} else {
		subject := c.randomTrial(random, dir, number)
		kind, episodes, play, own = subject.kind(), episodesPerGraph, subject.play, &subject.belongings
	}
	defer c.countFiles(own)
	for played := range episodes {
		result, err := play(played)
		if err != nil {
			err = fmt.Errorf("seed %d, graph %d (%s), %s:\n%w", c.seed, number, kind, result.name, err)
		}
		if c.count(kind, result, err); err != nil {
			return
		}
	}
}

func (c *campaign) randomTrial(random *rand.Rand, dir string, number uint64) *trial {
	size := 3 + random.IntN(10)
	if random.IntN(8) == 0 {
		size += 20 // enough for the engine to check outputs by listing their directory
	}
	p := randomProject(random, size, number%4 == 0 && !c.noClaims && !c.noRecords)
	p.Dir, p.Slow, p.NoClaims, p.NoRecords, p.NoSync = dir, true, c.noClaims, c.noRecords, random.IntN(2) == 0
	if !p.Flow {
		p.LongRecords = random.IntN(2) == 0
		disposes := random.IntN(3) > 0
		for i := range p.Nodes {
			p.Nodes[i].Disposable = disposes && random.IntN(3) == 0
		}
	}
	return &trial{p, random, newBelongings(dir)}
}

func (c *campaign) count(kind string, result outcome, wrong error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kills, c.amongRivals, c.recoveries = c.kills+result.kills, c.amongRivals+result.amongRivals, c.recoveries+1
	c.disposed, c.rewrites = c.disposed+result.disposed, c.rewrites+result.rewrites
	c.killsIn[kind+": "+result.name] += result.kills
	if wrong != nil {
		c.wrong = append(c.wrong, wrong)
	}
}

func (c *campaign) countFiles(own *belongings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.planted += own.planted
	for name := range own.kept {
		if keptName.FindString(name) == name {
			c.kept++
		}
	}
}

func (p project) kind() string {
	if p.Flow {
		return "flows"
	}
	return "tasks"
}
