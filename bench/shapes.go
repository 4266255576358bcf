package main

import (
	"context"
	"sync"
	"time"

	"github.com/junban/junban"
)

// A shape appends the requirements of task i, of n. Task 0 is the root.
type shape func(to []int, i, n int) []int

var shapeNames = []string{"chain", "fan-in", "tree", "layered"}

var shapes = map[string]shape{
	"chain":  func(to []int, i, n int) []int { return span(to, i+1, min(i+2, n)) },
	"tree":   func(to []int, i, n int) []int { return span(to, 2*i+1, min(2*i+3, n)) },
	"fan-in": func(to []int, i, n int) []int { return span(to, i*n+1, n) },
	"layered": func(to []int, i, n int) []int {
		width := min(1000, n/10)
		if i == 0 {
			return span(to, 1, width+1)
		}
		below := (i-1)/width*width + width + 1
		for _, step := range [4]int{0, 1, 7 * i, 31*i + 17} {
			if r := below + (i-1+step)%width; r < n {
				to = append(to, r)
			}
		}
		return to
	},
	// ragged has up to six requirements a task, from near and far.
	"ragged": func(to []int, i, n int) []int {
		to = span(to, 3*i+1, min(3*i+4, n))
		for k, h := 0, uint64(i)*0x9e3779b97f4a7c15; k < i%4 && i+1 < n; k, h = k+1, h*0x9e3779b97f4a7c15+1 {
			to = append(to, i+1+int(h>>33)%(n-i-1))
		}
		return to
	},
}

func span(to []int, from, end int) []int {
	for i := from; i < end; i++ {
		to = append(to, i)
	}
	return to
}

// The graph of this process.
var graph struct {
	shape shape
	size  int
}

func requirements(i int, task func(int) junban.Task) []junban.Task {
	buffer := buffers.Get().(*[]int)
	defer buffers.Put(buffer)
	*buffer = graph.shape((*buffer)[:0], i, graph.size)
	tasks := make([]junban.Task, len(*buffer))
	for at, r := range *buffer {
		tasks[at] = task(r)
	}
	return tasks
}

var buffers = sync.Pool{New: func() any { return new([]int) }}

type noOp struct{ junban.Base }

func (noOp) Run(context.Context) error { return nil }

type plain struct {
	noOp
	N int
}

func newPlain(i int) junban.Task        { return plain{N: i} }
func (t plain) Requires() []junban.Task { return requirements(t.N, newPlain) }

type realistic struct {
	noOp
	Hour   time.Time
	Region string
	DB     *database `junban:"-"`
}

type database struct{ _ int }

var (
	db      = new(database)
	regions = [...]string{"europe-west1", "us-central1", "asia-northeast1"}
)

const firstHour = 1_800_000_000

func newRealistic(i int) junban.Task {
	return realistic{Hour: time.Unix(firstHour+3600*int64(i), 0).UTC(), Region: regions[i%len(regions)], DB: db}
}

func (t realistic) Requires() []junban.Task {
	return requirements(int(t.Hour.Unix()-firstHour)/3600, newRealistic)
}

type withSlice struct {
	noOp
	N       int
	Columns []string
}

func newWithSlice(i int) junban.Task        { return withSlice{N: i, Columns: regions[:]} }
func (t withSlice) Requires() []junban.Task { return requirements(t.N, newWithSlice) }

type withMap struct {
	noOp
	N       int
	Options map[string]int
}

var options = map[string]int{"limit": 100, "shards": 4, "level": 9}

func newWithMap(i int) junban.Task        { return withMap{N: i, Options: options} }
func (t withMap) Requires() []junban.Task { return requirements(t.N, newWithMap) }

var taskKinds = map[string]func(int) junban.Task{"plain": newPlain, "realistic": newRealistic, "slice": newWithSlice, "map": newWithMap}
