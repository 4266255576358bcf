//go:build unix

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// A fault is what a child process does to itself before it runs. Its commands inherit it.
type fault struct {
	FileSize, OpenFiles *syscall.Rlimit
	FailSync            bool
	Traced              bool
	Unprivileged        bool
}

const nobody = 65534

func (f fault) impose() (err error) {
	if f.FileSize != nil {
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, f.FileSize)
	}
	if f.OpenFiles != nil {
		err = errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_NOFILE, f.OpenFiles))
	}
	if f.FailSync {
		err = errors.Join(err, failSyncs())
	}
	if f.Traced {
		err = errors.Join(err, submitToTracing())
	}
	if f.Unprivileged && os.Geteuid() == 0 {
		err = errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	}
	return err
}

// gentleWriters leaves out the one that deletes its earlier output, which these tests expect to outlive a failure.
const gentleWriters = int(remadeDir)

// everyWriter is a graph with a node for each of those, all downstream of the first.
func everyWriter(isFlow bool) project {
	p := randomProject(rand.New(rand.NewPCG(1, 1)), gentleWriters, isFlow)
	p.Width, p.Workers = 3000, 3
	for i := range p.Nodes {
		n := &p.Nodes[i]
		n.Writer, n.Undeclared, n.Requires, n.Needs = writer(i), false, append(n.Requires, n.Needs...), nil
		if i > 0 && len(n.Requires) == 0 {
			n.Requires = []int{0}
		}
	}
	return p
}

// A victim is a project that is about to meet a fault.
type victim struct {
	*testing.T
	order
	before, clean tree
}

// A setting is a project either before its first run, or with good outputs that are all due to be replaced.
type setting struct {
	project
	rebuild rebuild
}

// A rebuild is why outputs are due to be replaced.
type rebuild string

const (
	firstRun rebuild = "first run"
	forced   rebuild = "forced"
	edited   rebuild = "edited"
)

func eachSetting(t *testing.T, test func(*testing.T, setting)) {
	tasks, flow := everyWriter(false), everyWriter(true)
	for _, s := range []setting{{tasks, firstRun}, {tasks, forced}, {tasks, edited}, {flow, firstRun}, {flow, forced}} {
		t.Run(s.kind()+"/"+string(s.rebuild), func(t *testing.T) { test(t, s) })
	}
}

func (p setting) in(t *testing.T, dir string) *victim {
	p.Dir, p.Nodes = dir, slices.Clone(p.Nodes)
	v := &victim{T: t, order: order{project: p.project}}
	if p.rebuild != firstRun {
		require.NoError(t, v.runHere())
		if p.rebuild == edited {
			v.Nodes[0].Version++
		} else {
			v.Nodes[0].Salt++
			v.Force = []int{0}
		}
	}
	require.NoError(t, v.save())
	var err error
	v.before, err = v.outputs()
	require.NoError(t, err)
	v.clean, err = v.cleanRun()
	require.NoError(t, err)
	return v
}

// suffer runs under a fault, checks that nothing is lost or wrongly finished, and returns how the run failed.
func (v *victim) suffer(f fault) error {
	o := v.order
	o.Fault = f
	end := o.spawn(moment{})
	require.True(v, end.err == nil || end.orderly, "it must fail, not crash: %v", end.err)
	after, err := v.outputs()
	require.NoError(v, err)
	for i := range v.Nodes {
		for at, target := range junban.Outputs(step{Index: i, order: &o}.Output()) {
			output := v.places(i)[at]
			got, old := after.of(output), v.before.of(output)
			finished, err := target.Exists(v.Context())
			require.NoError(v, err)
			require.True(v, finished || end.err != nil, "the run succeeded without %s", output.name)
			if (finished || len(old) > 0) && (end.err == nil || len(old) == 0 || !maps.Equal(got, old)) {
				require.NoError(v, got.compare(v.clean.of(output)), "%s is neither the old output nor the new, after %v", output.name, end.err)
			}
		}
	}
	return end.err
}

// recovers runs again with no fault and no Force. A forced run that failed may have had no effect, and is then
// repeated, but it must not have had a part of one.
func (v *victim) recovers() {
	outputsAfter := func(o order) tree {
		require.NoError(v, o.runHere())
		files, err := v.outputs()
		require.NoError(v, err)
		return files
	}
	after := outputsAfter(order{project: v.project})
	if len(v.Force) > 0 && maps.Equal(after, v.before) {
		after = outputsAfter(v.order)
	}
	require.NoError(v, after.compare(v.clean))
	require.NoError(v, v.checkHistory())
}

func TestAFileSizeLimit(t *testing.T) {
	t.Parallel()
	eachSetting(t, func(t *testing.T, p setting) {
		// These stop a claim, a claim's last byte, a record or the flow's state, and an output's first and last piece.
		for _, limit := range []syscall.Rlimit{{}, {Cur: 20, Max: 20}, {Cur: 100, Max: 100}, {Cur: 2000, Max: 2000}, {Cur: 8000, Max: 8000}} {
			v := p.in(t, t.TempDir())
			err := v.suffer(fault{FileSize: &limit})
			require.Error(t, err, limit)
			assert.Regexp(t, "(?i)file too large|file ?size limit exceeded", err.Error())
			v.recovers()
		}
	})
}

func TestAReadOnlyDirectory(t *testing.T) {
	t.Parallel()
	eachSetting(t, func(t *testing.T, p setting) {
		for _, name := range []string{"out", "out/more", flowState} {
			if name == flowState && !p.Flow {
				continue
			}
			v := p.in(t, t.TempDir())
			require.NoError(t, os.MkdirAll(v.path(name), 0o777))
			v.handOver()
			restore := v.freeze(name)
			err := v.suffer(fault{Unprivileged: true})
			require.ErrorContains(t, err, "permission denied", name)
			assert.ErrorContains(t, err, v.path(name))
			restore()
			v.recovers()

			// Finished work needs no writing.
			v.Force = nil
			v.handOver()
			v.freeze("out")
			assert.NoError(t, v.suffer(fault{Unprivileged: true}))
		}
	})
}

// handOver gives the project to the user that an unprivileged child of root becomes.
func (v *victim) handOver() {
	if os.Geteuid() != 0 {
		return
	}
	require.NoError(v, os.Chmod(filepath.Dir(v.Dir), 0o755))
	require.NoError(v, filepath.WalkDir(v.Dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	}))
}

// freeze makes a directory and all in it read-only, until restore is called or the test ends.
func (v *victim) freeze(name string) (restore func()) {
	chmod := func(mode fs.FileMode) {
		require.NoError(v, filepath.WalkDir(v.path(name), func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chmod(path, mode))
		}))
	}
	restore = func() { chmod(0o755) }
	v.Cleanup(restore)
	chmod(0o555)
	return restore
}

func TestALowLimitOnOpenFiles(t *testing.T) {
	t.Parallel()
	for _, files := range []uint64{32, 64} {
		for _, p := range []setting{{project{}, forced}, {project{}, edited}, {project{Flow: true}, forced}} {
			limit := syscall.Rlimit{Cur: files}
			if p.Flow {
				limit.Cur += 12 // its history, locks and journal stay open throughout
			}
			limit.Max = limit.Cur
			t.Run(fmt.Sprint(p.kind(), "/", p.rebuild, "/", limit.Cur), func(t *testing.T) {
				p.Nodes, p.Workers = []node{{}}, 70
				for i := range p.Workers {
					p.Nodes = append(p.Nodes, node{Writer: writer(i % gentleWriters), Requires: []int{0}})
				}
				v := p.in(t, t.TempDir())

				// More workers than the limit can serve may fail, but must say why.
				v.Slow = true
				if err := v.suffer(fault{OpenFiles: &limit}); err != nil {
					assert.Regexp(t, "(?i)too many open files", err.Error())
				}

				// The engine's own checks and flushes must fit beside a worker, however many outputs there are.
				v.Workers, v.Slow = 1, false
				require.NoError(t, v.save())
				require.NoError(t, v.suffer(fault{OpenFiles: &limit}))
				v.recovers()
			})
		}
	}
}

func TestATaskWithMoreOutputsThanOpenFiles(t *testing.T) {
	t.Parallel()
	for _, rebuild := range []rebuild{firstRun, forced} {
		p := project{Nodes: []node{{}, {Requires: []int{0}, Extra: 40}}}
		v := setting{p, rebuild}.in(t, t.TempDir())
		assert.ErrorContains(t, v.suffer(fault{OpenFiles: &syscall.Rlimit{Cur: 32, Max: 32}}), "too many open files")
		v.recovers()
	}
}
