package junban_test

import (
	"context"
	"crypto/sha256"
	"errors"
	stdflag "flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// A recipe is one task of a random pipeline. What it makes follows from the recipe and its inputs.
type recipe struct {
	form            int // group, file, directory, or many files
	requires, needs []int
	source          bool
	version, salt   int
	disposable      bool
	coarse          bool // many inputs give the same bytes
}

const (
	formGroup = iota
	formFile
	formDir
	formMany
)

type pipeline struct {
	dir     string
	recipes []recipe
	failing int // a task that fails half way, or -1
}

type stage struct {
	N, Salt int
	Of      *pipeline `junban:"-"`
}

func (p *pipeline) stages(numbers []int) (tasks []junban.Task) {
	for _, n := range numbers {
		tasks = append(tasks, stage{n, p.recipes[n].salt, p})
	}
	return tasks
}

func (p *pipeline) source(n int) string { return filepath.Join(p.dir, "src", fmt.Sprint(n)) }

func (p *pipeline) files(n int) (paths []string) {
	base := filepath.Join(p.dir, "out", fmt.Sprint(n%3), fmt.Sprint(n))
	for part := range []int{0, 1, 2, 18}[p.recipes[n].form] {
		paths = append(paths, base+map[bool]string{true: "/", false: "."}[p.recipes[n].form == formDir]+fmt.Sprint(part))
	}
	return paths
}

func (s stage) recipe() recipe { return s.Of.recipes[s.N] }

func (s stage) Policy() junban.Policy {
	return junban.Policy{Version: fmt.Sprint(s.recipe().version), Disposable: s.recipe().disposable}
}

func (s stage) Requires() []junban.Task {
	tasks := s.Of.stages(s.recipe().requires)
	if s.recipe().source {
		tasks = append(tasks, source(s.Of.source(s.N)))
	}
	return tasks
}

func (s stage) Output() junban.Target {
	var targets junban.Targets
	for _, path := range s.Of.files(s.N) {
		if targets = append(targets, junban.File(path)); s.recipe().form == formDir {
			return junban.Dir(filepath.Dir(path))
		}
	}
	return targets
}

// read lists, once each, all that a task is made from. Tasks without outputs are told apart only by their Versions.
func (p *pipeline) read(n int, seen map[int]bool) (texts []string, err error) {
	r, paths := p.recipes[n], []string(nil)
	if texts = append(texts, fmt.Sprint("version ", r.version, r.form == formGroup)); r.source {
		paths = append(paths, p.source(n))
	}
	for _, earlier := range slices.Concat(r.requires, r.needs) {
		if seen[earlier] {
			continue
		}
		if seen[earlier], paths = true, append(paths, p.files(earlier)...); p.recipes[earlier].form == formGroup {
			more, failed := p.read(earlier, seen)
			texts, err = append(texts, more...), errors.Join(err, failed)
		}
	}
	for _, path := range paths {
		text, failed := os.ReadFile(path)
		texts, err = append(texts, string(text)), errors.Join(err, failed)
	}
	return texts, err
}

func (s stage) Run(ctx context.Context) error {
	if err := junban.Need(ctx, s.Of.stages(s.recipe().needs)...); err != nil || s.recipe().form == formGroup {
		return err
	}
	texts, err := s.Of.read(s.N, map[int]bool{})
	slices.Sort(texts)
	texts = slices.Compact(texts)
	sum := sha256.Sum256(fmt.Append(nil, s.Salt, texts))
	text := fmt.Sprintf("%x", sum)
	if s.recipe().coarse {
		text = fmt.Sprint(sum[0] % 2)
	}
	for _, path := range s.Of.files(s.N) {
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), appendTo(path, fmt.Sprint(s.N, " ", text))); s.N == s.Of.failing {
			return errBoom
		}
	}
	return err
}

var modelSeeds = stdflag.Int("seeds", 60, "how many random histories the model test tries")

type history struct {
	*testing.T
	pipeline
	random  *rand.Rand
	sources []string
}

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func (h *history) rewire(n int) {
	r := &h.recipes[n]
	r.requires, r.source = nil, n == 0 || h.chance(40)
	for range h.random.IntN(min(n, 3) + 1) {
		r.requires = append(r.requires, h.random.IntN(n))
	}
}

// roots lists the tasks that nothing requires. Those that are needed are among them, so that the run can see each.
func (h *history) roots() (numbers []int) {
	for n := range h.recipes {
		if !slices.ContainsFunc(h.recipes, func(r recipe) bool { return slices.Contains(r.requires, n) }) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (h *history) change() {
	n := h.random.IntN(len(h.recipes))
	r := &h.recipes[n]
	switch h.random.IntN(7) {
	case 0, 1:
		h.sources[n] = fmt.Sprint(h.random.IntN(3))
		testkit.Write(h.T, h.source(n), h.sources[n])
	case 2:
		r.version = h.random.IntN(3)
	case 3:
		// With a new ID, a needed task without outputs is one that the run cannot see, and says so.
		if salt := h.random.IntN(3); r.form != formGroup {
			r.salt = salt
		}
	case 4:
		h.rewire(n)
	default:
		for at, target := range junban.Outputs(stage{n, r.salt, &h.pipeline}.Output()) {
			if at == 0 || h.chance(50) {
				require.NoError(h, os.RemoveAll(target.String()))
			}
		}
	}
}

// disturb makes up to three runs at once, of parts of the pipeline. They may be forced, fail or be canceled.
func (h *history) disturb() {
	var runs sync.WaitGroup
	for range h.random.IntN(4) {
		p, forced := h.pipeline, h.random.IntN(3*len(h.recipes))
		p.failing = h.random.IntN(3 * len(h.recipes))
		w := junban.Workflow{NoSync: true, Concurrency: 1 + h.random.IntN(3)}
		if h.chance(25) {
			w.Executor = wrapper
		} else if h.chance(30) { // a remote task keeps its worker while it waits for a claim
			w.Executor, w.Concurrency = remote, len(h.recipes)
		}
		if h.chance(15) {
			w.Defaults.OnChange = junban.Keep
		}
		w.Force = func(t junban.Task) bool { s, ok := t.(stage); return ok && s.N == forced }
		ctx, cancel := context.WithCancel(h.Context())
		events := h.random.IntN(20 * len(h.recipes))
		w.Observer = junban.ObserverFunc(func(junban.Event) {
			if events--; events == 0 {
				cancel()
			}
		})
		roots := p.stages(h.random.Perm(len(h.recipes))[:1+h.random.IntN(2)])
		runs.Go(func() {
			defer cancel()
			if _, err := w.Run(ctx, roots...); err != nil && strings.Contains(err.Error(), "bug") {
				h.Error(err)
			}
		})
	}
	runs.Wait()
}

func (h *history) check() {
	w := junban.Workflow{NoSync: true}
	mustRun(h.T, w, h.stages(h.roots())...)
	for result := range mustRun(h.T, w, h.stages(h.roots())...).All() {
		if len(junban.Outputs(result.Task.Output())) > 0 {
			require.Equal(h, skipped, result.State, "%s: %s", result.ID, result.Reason)
		}
	}
	clean := pipeline{h.TempDir(), h.recipes, -1}
	for n, text := range h.sources {
		testkit.Write(h.T, clean.source(n), text)
	}
	mustRun(h.T, w, clean.stages(h.roots())...)
	want, got := testkit.Tree(h.T, clean.dir), testkit.Tree(h.T, h.dir)
	for n, r := range h.recipes {
		for _, path := range h.files(n) {
			name, _ := filepath.Rel(h.dir, path)
			if _, there := got[filepath.ToSlash(name)]; !there && r.disposable {
				delete(want, filepath.ToSlash(name))
				delete(want, filepath.ToSlash(filepath.Dir(name))+"/")
				delete(got, filepath.ToSlash(filepath.Dir(name))+"/")
			}
		}
	}
	require.Equal(h, want, got)
}

func TestAnyHistoryAndOneFullRunEqualACleanBuild(t *testing.T) {
	for seed := range uint64(testkit.Many(*modelSeeds)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := &history{T: t, pipeline: pipeline{dir: t.TempDir(), failing: -1}, random: rand.New(rand.NewPCG(seed, 11))}
			for n := range 2 + h.random.IntN(10) {
				r := recipe{form: []int{formGroup, formFile, formFile, formFile, formDir, formMany}[h.random.IntN(6)], disposable: h.chance(20), coarse: h.chance(20)}
				if n > 0 && h.chance(25) {
					r.needs = []int{h.random.IntN(n)}
				}
				h.recipes, h.sources = append(h.recipes, r), append(h.sources, "0")
				h.rewire(n)
				testkit.Write(t, h.source(n), "0")
			}
			for range 3 {
				for range 1 + h.random.IntN(4) {
					h.change()
					h.disturb()
				}
				h.check()
			}
		})
	}
}
