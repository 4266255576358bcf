package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// featured is a task that uses whatever the measurement under way has switched on.
type featured struct{ N int }

var features struct {
	output func(i int) junban.Target
	policy func(i int) junban.Policy
	run    func(ctx context.Context, i int) error
	need   bool // requirements are found while running
}

func newFeatured(i int) junban.Task { return featured{i} }

func (t featured) Requires() []junban.Task {
	if features.need {
		return nil
	}
	return requirements(t.N, newFeatured)
}

func (t featured) Output() junban.Target {
	if features.output == nil {
		return nil
	}
	return features.output(t.N)
}

func (t featured) Policy() junban.Policy {
	if features.policy == nil {
		return junban.Policy{}
	}
	return features.policy(t.N)
}

func (t featured) Run(ctx context.Context) error {
	if features.need {
		return junban.Need(ctx, requirements(t.N, newFeatured)...)
	} else if features.run != nil {
		return features.run(ctx, t.N)
	}
	return nil
}

// mark is a target in memory, so that the engine is timed and not the disk.
type mark int

var marks []atomic.Bool

func (m mark) Exists(context.Context) (bool, error) { return marks[m].Load(), nil }
func (m mark) String() string                       { return "mark " + strconv.Itoa(int(m)) }

func useMarks(set func(i int) bool) {
	marks = make([]atomic.Bool, graph.size)
	for i := range marks {
		marks[i].Store(set(i))
	}
	features.output = func(i int) junban.Target { return mark(i) }
	features.run = func(_ context.Context, i int) error { marks[i].Store(true); return nil }
}

// A feature prepares a workflow, and returns the work to time.
type feature struct {
	name    string
	prepare func(w *junban.Workflow, dir string) func()
}

func runAll(w *junban.Workflow) func() {
	return func() { expect(*w, junban.Succeeded, graph.size, featured{}) }
}

func onReport(use func(*junban.Report)) func(*junban.Workflow, string) func() {
	return func(w *junban.Workflow, _ string) func() {
		report := expect(*w, junban.Succeeded, graph.size, featured{})
		return func() { use(report) }
	}
}

var errFirstAttempt = errors.New("the first attempt fails")

var wideFeatures = []feature{
	{"Run", func(w *junban.Workflow, _ string) func() { return runAll(w) }},
	{"Plan", func(w *junban.Workflow, _ string) func() {
		useMarks(func(i int) bool { return i%2 == 1 })
		return func() { must(w.Plan(context.Background(), featured{})) }
	}},
	{"Prune", func(w *junban.Workflow, _ string) func() {
		useMarks(func(int) bool { return false })
		w.Prune = true
		return runAll(w)
	}},
	{"Force", func(w *junban.Workflow, _ string) func() {
		useMarks(func(int) bool { return true })
		w.Force = func(junban.Task) bool { return true }
		return runAll(w)
	}},
	{"Fingerprints, cold", func(w *junban.Workflow, dir string) func() {
		useMarks(func(int) bool { return false })
		w.Fingerprints = dir
		return runAll(w)
	}},
	{"Fingerprints, fresh", func(w *junban.Workflow, dir string) func() {
		useMarks(func(int) bool { return false })
		w.Fingerprints, w.NoSync = dir, true
		runAll(w)()
		return func() { expect(*w, junban.Skipped, graph.size, featured{}) }
	}},
	{"files, fresh", func(w *junban.Workflow, dir string) func() {
		features.output = func(i int) junban.Target { return junban.File(dir, outputPath(i)) }
		features.run = func(_ context.Context, i int) error {
			return os.WriteFile(features.output(i).String(), []byte("x"), 0o666)
		}
		w.NoSync = true
		runAll(w)()
		return func() { expect(*w, junban.Skipped, graph.size, featured{}) }
	}},
	{"Need", func(w *junban.Workflow, _ string) func() {
		features.need = true
		return runAll(w)
	}},
	{"Need, its floor", func(*junban.Workflow, string) func() { return waitingGoroutines }},
	{"retries", func(w *junban.Workflow, _ string) func() {
		w.Defaults = junban.Policy{Retries: 1, Backoff: 1}
		tried := make([]bool, graph.size)
		features.run = func(_ context.Context, i int) error {
			if tried[i] = !tried[i]; tried[i] {
				return errFirstAttempt
			}
			return nil
		}
		return runAll(w)
	}},
	{"resources", func(w *junban.Workflow, _ string) func() {
		w.Resources = map[string]int{"a": 1, "b": 3, "c": 2}
		demands := []map[string]int{{"a": 1}, {"b": 3}, {"b": 1, "c": 1}, {"a": 1, "c": 2}, {"b": 1}}
		features.policy = func(i int) junban.Policy { return junban.Policy{Resources: demands[i%5], Priority: i % 3} }
		return runAll(w)
	}},
	{"Observer", func(w *junban.Workflow, _ string) func() {
		w.Observer = junban.ObserverFunc(func(junban.Event) {})
		return runAll(w)
	}},
	{"Logger", func(w *junban.Workflow, _ string) func() {
		w.Logger = slog.New(slog.NewTextHandler(io.Discard, nil))
		return runAll(w)
	}},
	{"Report.All", onReport(func(r *junban.Report) {
		for range r.All() { // making the results is the work
		}
	})},
	{"Report.String", onReport(func(r *junban.Report) { _ = r.String() })},
	{"WriteDOT", func(*junban.Workflow, string) func() {
		return func() { check(must(junban.NewDAG(featured{})).WriteDOT(io.Discard)) }
	}},
	{"outputs of one task", func(w *junban.Workflow, dir string) func() {
		var files junban.Targets
		for i := range graph.size / 10 {
			files = append(files, junban.File(dir, strconv.Itoa(i)))
		}
		graph.size = 1
		features.output = func(int) junban.Target { return files }
		features.run = func(context.Context, int) (err error) {
			for _, file := range files {
				err = errors.Join(err, os.WriteFile(file.String(), []byte("x"), 0o666))
			}
			return err
		}
		return runAll(w)
	}},
}

func wideChild(args []string) time.Duration {
	f := wideFeatures[slices.IndexFunc(wideFeatures, func(f feature) bool { return f.name == args[0] })]
	graph.shape, graph.size = shapes[args[1]], number(args[2])
	work := f.prepare(&junban.Workflow{Concurrency: number(args[3])}, must(os.MkdirTemp(args[4], "")))
	runtime.GC()
	return timed(work)
}

var only = flag.String("only", "", "in the suites wide and operating, only the rows whose names have this `text`")

// wideSuite shows, for each feature, the shape and width on which it scales worst.
func wideSuite() {
	sizes := []int{1000, 10_000, 100_000}
	fmt.Println("Each feature on the worst of 3 shapes and of 2 and 256 workers: ms at 1,000, 10,000 and 100,000 tasks")
	dir := must(os.MkdirTemp("", "junban-bench"))
	defer func() { check(os.RemoveAll(dir)) }() // only now: ext4 without a journal is slow to reuse fresh inodes
	for _, f := range wideFeatures {
		if !strings.Contains(f.name, *only) {
			continue
		}
		var worst float64
		var line string
		for _, shape := range []string{"chain", "fan-in", "ragged"} {
			for _, width := range []int{2, 256} {
				run := func(n int) contender { return inChild("wide", f.name, shape, n, width, dir) }
				s := race(1, run(sizes[0]), run(sizes[1]), run(sizes[2]))
				if s[2].time < time.Second/2 { // what is slower is steady enough, and slow to repeat
					s = race(*rounds, run(sizes[0]), run(sizes[1]), run(sizes[2]))
				}
				if growth := math.Sqrt(ratio(s[2], s[0])); growth > worst {
					ms := func(i int) float64 { return s[i].time.Seconds() * 1000 }
					worst, line = growth, fmt.Sprintf("%8.2f %8.1f %8.0f  %4.1fx for each 10x (%s, %d workers)", ms(0), ms(1), ms(2), growth, shape, width)
				}
			}
		}
		fmt.Printf("%-20s %s\n", f.name, line)
	}
}
