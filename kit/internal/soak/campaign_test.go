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
	killsFlag  = flag.Int("kills", 60, "the least number of kills in the campaign")
	seedFlag   = flag.Uint64("seed", 1, "fixes the campaign's graphs, changes and moments; the system's timing still varies")
	claimsFlag = flag.Bool("claims", true, "false gives the campaign targets that have no claims, so that it must fail")
)

func TestCampaign(t *testing.T) {
	c := campaign{seed: *seedFlag, noClaims: !*claimsFlag}
	c.run(t, func() bool { return c.kills >= *killsFlag })
	for _, err := range c.wrong {
		t.Error(err)
	}
	for _, kind := range slices.Sorted(maps.Keys(c.killsIn)) {
		t.Logf("%5d kills in %s", c.killsIn[kind], kind)
	}
	t.Logf("seed %d: %d graphs, %d recoveries, %d kills among several processes", c.seed, c.graphs.Load(), c.recoveries, c.amongRivals)
	fmt.Printf("%d kills, %d wrong\n", c.kills, len(c.wrong))
}

func TestKillsGiveWrongResultsWithoutClaims(t *testing.T) {
	c := campaign{seed: *seedFlag, noClaims: true}
	c.run(t, func() bool { return c.kills >= 500 || errors.Is(errors.Join(c.wrong...), errWrongBytes) })
	assert.ErrorIs(t, errors.Join(c.wrong...), errWrongBytes)
}

const (
	lanes            = 3 // graphs at once; their writers mostly sleep
	episodesPerGraph = 4
)

// A campaign puts random graphs through episodes. In each, something changes, the runs that act on the change are
// killed, and a plain run recovers.
type campaign struct {
	seed     uint64
	noClaims bool
	graphs   atomic.Uint64

	mu                             sync.Mutex
	kills, amongRivals, recoveries int
	killsIn                        map[string]int
	wrong                          []error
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
	size := 3 + random.IntN(10)
	if random.IntN(8) == 0 {
		size += 20 // enough for the engine to check outputs by listing their directory
	}
	// Every three graphs have one of each kind. A flow chooses its own targets, so it cannot go without claims.
	p := randomProject(random, size, number%3 == 0 && !c.noClaims)
	p.Dir, p.Slow, p.NoClaims, p.Fingerprints, p.NoSync = dir, true, c.noClaims, number%3 == 2, random.IntN(2) == 0
	tr := trial{project: p, random: random}
	for played := range episodesPerGraph {
		e := tr.nextEpisode(played)
		err := e.play()
		c.mu.Lock()
		c.kills, c.amongRivals, c.recoveries = c.kills+e.kills, c.amongRivals+e.amongRivals, c.recoveries+1
		c.killsIn[p.kind()+": "+e.name] += e.kills
		if err != nil {
			c.wrong = append(c.wrong, fmt.Errorf("seed %d, graph %d (%s), %s %v:\n%w\n%+v", c.seed, number, p.kind(), e.name, e.force, err, tr.Nodes))
		}
		c.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (p project) kind() string {
	switch {
	case p.Flow:
		return "flows"
	case p.Fingerprints:
		return "fingerprints"
	}
	return "tasks"
}
