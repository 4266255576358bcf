//go:build !race

package soak

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

var cutsFlag = flag.Int("cuts", 10, "how many random power cuts each run gets, beside one at each step")

// An outage is a run of two tasks, of which the second reads the first, with the power cut at each step.
type outage struct {
	writer    writer
	rebuild   rebuild
	isFlow    bool
	overMine  bool // the user has put a file of their own in place of the first output, or into it
	fails     bool // the first task does, once it has written
	noRecords bool // the earlier outputs have none

	noSync    bool
	isIgnored func(path string) bool // its flushes do nothing
}

func outages() map[string]outage {
	all := map[string]outage{}
	for name, w := range map[string]writer{
		"file": plainFile, "Write": atomicFile, "directory": plainDir, "Stage": stagedDir,
		"several": severalOutputs, "command": commandFile, "remade directory": remadeDir,
	} {
		for _, why := range []rebuild{firstRun, edited, forced} {
			all[name+"/"+string(why)] = outage{writer: w, rebuild: why}
		}
		if w == plainFile || w == plainDir {
			all[name+"/over the user's"] = outage{writer: w, rebuild: edited, overMine: true}
			all[name+"/failing over the user's"] = outage{writer: w, rebuild: edited, overMine: true, fails: true}
			all[name+"/forced with no records"] = outage{writer: w, rebuild: forced, noRecords: true}
		}
	}
	for _, why := range []rebuild{firstRun, edited, forced} {
		all["flow/"+string(why)] = outage{writer: commandFile, rebuild: why, isFlow: true}
	}
	return all
}

func TestAPowerCutAtAnyStepIsRecoveredFrom(t *testing.T) {
	for name, o := range outages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			more := *cutsFlag
			if o.overMine { // few cuts can lose the file
				more = max(more, 200)
			}
			assert.NoError(t, o.firstWrongResult(t, more))
		})
	}
}

func TestAPowerCutGivesWrongResultsWithoutEachFlush(t *testing.T) {
	isLedger := func(path string) bool { return filepath.Base(path) == ledger }
	isOutput := func(path string) bool { return !strings.Contains(path, ".junban") }
	for name, o := range map[string]outage{
		"NoSync":      {rebuild: firstRun, noSync: true},
		"file":        {rebuild: firstRun, isIgnored: isOutput},
		"directory":   {rebuild: edited, writer: plainDir, isIgnored: isOutput},
		"the records": {rebuild: firstRun, isIgnored: isLedger},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.ErrorIs(t, o.firstWrongResult(t, 1000), errWrongBytes)
		})
	}
}

var errLost = errors.New("lost: the user's file")

func TestAPowerCutLosesAUsersFileWithoutTheFlushesAroundItsMove(t *testing.T) {
	away := outage{rebuild: edited, overMine: true, isIgnored: func(path string) bool { return filepath.Base(path) == "out" }}
	back := outage{rebuild: edited, overMine: true, fails: true, isIgnored: func(path string) bool { return strings.HasSuffix(path, "-claim") }}
	assert.ErrorIs(t, away.firstWrongResult(t, 1000), errLost)
	assert.ErrorIs(t, back.firstWrongResult(t, 1000), errLost)
}

// A blackout is an outage whose run has been traced.
type blackout struct {
	*victim
	outage
	mine string
}

func (o outage) firstWrongResult(t *testing.T, more int) error {
	root, err := os.MkdirTemp("", "junban-power-") // the claims' second names are in the highest directory below /tmp
	require.NoError(t, err)
	defer os.RemoveAll(root)
	b := o.prepare(t, root)
	d := newDisk(root)
	defer d.close()
	traced := b.order
	traced.NoSync, traced.Fail = o.noSync, o.fails
	end, err := traced.trace(d, func(path string) bool { return o.isIgnored != nil && o.isIgnored(path) })
	if errors.Is(err, errNoTracing) {
		t.Skip(err, end.err)
	}
	require.NoError(t, err)
	require.Equal(t, o.fails, end.err != nil, end.err)

	// An edit while the power is off, or the undoing of one, shows whether the records are those of the outputs.
	same, other := b.project, b.project
	other.Nodes = slices.Clone(other.Nodes)
	other.Nodes[0].Version ^= 1
	otherClean, err := other.cleanRun()
	require.NoError(t, err)

	tried := 0
	defer func() { t.Logf("%d steps, %d cuts", len(d.snapshots), tried) }()
	for c := range d.cuts(rand.New(rand.NewPCG(*seedFlag, 0)), more) {
		tried++
		require.NoError(t, c.restore(root))
		err := errors.Join(b.checkFinished(), b.recover(same, b.clean, len(b.Force) > 0 && !c.isFinal))
		if err == nil {
			require.NoError(t, c.restore(root))
			if err = b.recover(other, otherClean, o.noRecords && !c.isFinal); err != nil {
				err = fmt.Errorf("after an edit: %w", err)
			}
		}
		if err != nil {
			return fmt.Errorf("%w\nfrom %s:\n%s", err, c.about, c.outline())
		}
	}
	return nil
}

func (o outage) prepare(t *testing.T, root string) *blackout {
	p := project{Nodes: []node{{Writer: o.writer}, {Requires: []int{0}}}, Width: 20, Workers: 1, Flow: o.isFlow, NoSync: true}
	b := &blackout{victim: setting{p, o.rebuild}.in(t, root), outage: o}
	if o.noRecords {
		require.NoError(t, os.Remove(b.path("out", ledger)))
	}
	if first := b.places(0)[0]; o.overMine {
		if b.mine = mine + "own\n"; first.isDir {
			first.name += "/" + mine
		}
		require.NoError(t, os.WriteFile(b.path(first.name), []byte(b.mine), 0o666))
	}
	var err error
	b.before, err = b.outputs()
	require.NoError(t, err)
	return b
}

// checkFinished makes sure that what exists before any recovery is whole: the old output or the new.
func (b *blackout) checkFinished() error {
	files, err := b.outputs()
	for i := range b.Nodes {
		for at, target := range junban.Outputs(step{Index: i, order: &b.order}.Output()) {
			output := b.places(i)[at]
			got := files.of(output)
			finished, existsErr := target.Exists(b.Context())
			if err = errors.Join(err, existsErr); finished && !maps.Equal(got, b.before.of(output)) {
				err = errors.Join(err, got.compare(b.clean.of(output)))
			}
		}
	}
	return err
}

// recover makes a plain run. A forced run that was cut short may have had no effect, but never a part of one.
func (b *blackout) recover(p project, clean tree, mayBeAsBefore bool) error {
	if err := (order{project: p}).runHere(); err != nil {
		return fmt.Errorf("the recovery failed: %w", err)
	}
	files, err := p.outputs()
	if err != nil {
		return err
	}
	isMine := b.mine != "" && slices.Contains(slices.Collect(maps.Values(files)), b.mine)
	if b.mine != "" && !isMine {
		return errLost
	}
	// Where the disk cannot say whose bytes they are, they are kept.
	maps.DeleteFunc(files, func(name, _ string) bool { return keptName.MatchString(name) })
	p.dropEmptyClaims(files)
	if mayBeAsBefore && maps.Equal(files, b.before) {
		return nil
	}
	// The user's file stays, as a changed input of the second task, if nothing was ever out of date.
	if first := p.places(0)[0]; isMine && p.Nodes[0].Version == 0 && maps.Equal(files.of(first), b.before.of(first)) {
		return nil
	}
	return errors.Join(files.compare(clean), p.checkHistory())
}
