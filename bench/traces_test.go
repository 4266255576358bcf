//go:build traces

package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

var tracesDir = flag.String("traces", "", "a directory of {tasks: [{id, seconds, parents}]} files")

// A replay is a recorded workflow, whose tasks sleep as long as they once ran.
type replay struct {
	tasks   []junban.Task
	lengths map[junban.Task]time.Duration
	paths   map[junban.Task]time.Duration
}

func loadReplay(t *testing.T, path string) *replay {
	var trace struct {
		Tasks []struct {
			ID      string
			Seconds float64
			Parents []string
		}
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile(path)), &trace))
	r, byID := &replay{lengths: map[junban.Task]time.Duration{}, paths: map[junban.Task]time.Duration{}}, map[string]*junban.Func{}
	for _, task := range trace.Tasks {
		length := time.Duration(task.Seconds * float64(time.Second))
		f := &junban.Func{Name: task.ID, Do: func(context.Context) error { time.Sleep(length); return nil }}
		byID[task.ID], r.lengths[f], r.tasks = f, length, append(r.tasks, f)
	}
	for _, task := range trace.Tasks {
		for _, parent := range task.Parents {
			byID[task.ID].After = append(byID[task.ID].After, byID[parent])
		}
	}
	return r
}

// bound is the larger of the critical path and the work per worker.
func (r *replay) bound(workers int) time.Duration {
	var work, longest time.Duration
	for _, task := range must(junban.NewDAG(r.tasks...)).Sorted() {
		var before time.Duration
		for _, requirement := range task.Requires() {
			before = max(before, r.paths[requirement])
		}
		r.paths[task] = before + r.lengths[task]
		work, longest = work+r.lengths[task], max(longest, r.paths[task])
	}
	return max(longest, work/time.Duration(workers))
}

// TestTraces is a benchmark, and a test only because virtual time needs one.
func TestTraces(t *testing.T) {
	files := must(filepath.Glob(filepath.Join(*tracesDir, "*.json")))
	require.NotEmpty(t, files, "give -traces a directory of traces")
	for _, estimated := range []bool{false, true} {
		var logs []float64
		for _, file := range files {
			r := loadReplay(t, file)
			for _, width := range []int{4, 16, 64} {
				synctest.Test(t, func(*testing.T) {
					w := junban.Workflow{Concurrency: width}
					if estimated {
						w.Estimate = func(task junban.Task) time.Duration { return r.lengths[task] }
					}
					makespan := timed(func() { expect(w, junban.Succeeded, len(r.tasks), r.tasks...) })
					logs = append(logs, math.Log(float64(makespan)/float64(r.bound(width))))
				})
			}
		}
		var sum float64
		for _, l := range logs {
			sum += l
		}
		fmt.Printf("%d traces on 4, 16 and 64 workers, Estimate %t: makespan over the bound %.4f\n", len(files), estimated, math.Exp(sum/float64(len(logs))))
	}
}
