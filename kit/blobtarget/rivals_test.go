package blobtarget_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var forced = junban.Workflow{Force: func(junban.Task) bool { return true }}

// rival is the same store as another process sees it.
func (f fixture) rival() *blobtarget.Bucket { return blobtarget.New(f.raw, "test://rival") }

func pass(context.Context) error { return nil }

// writer is a task that writes content to "out", between two other steps.
func writer(bucket *blobtarget.Bucket, content string, before, after func(context.Context) error) junban.Task {
	object := bucket.Object("out")
	return &junban.Func{Name: "writer", Target: object, Do: func(ctx context.Context) error {
		return cmp.Or(before(ctx), write(ctx, object, content), after(ctx))
	}}
}

// running returns a step that runs the task, as if in another process.
func (f fixture) running(w junban.Workflow, task junban.Task) func(context.Context) error {
	return func(context.Context) error {
		_, _ = w.Run(f.Context(), task) // the test looks at what it leaves
		return nil
	}
}

func lateWriterKeepsOffFinishedWork(f fixture) {
	first := f.running(junban.Workflow{}, writer(f.rival(), "first", pass, pass))
	_, err := junban.Run(f.Context(), writer(f.bucket, "late", first, pass))
	assert.ErrorContains(f, err, "another process made it")
	assert.Equal(f, "first", f.get("out"))

	_, err = forced.Run(f.Context(), writer(f.bucket, "first", first, pass))
	assert.NoError(f, err, "the same bytes are no conflict")
	assert.Equal(f, []string{"out"}, f.keys())
}

func olderAttemptCannotPayForcedDebt(f fixture) {
	fail := func(context.Context) error { return errTest }
	force := f.running(forced, &junban.Func{Name: "forced", Target: f.rival().Object("out"), Do: fail})
	for _, task := range []junban.Task{writer(f.bucket, "old", force, pass), writer(f.bucket, "old", pass, force)} {
		_, err := junban.Run(f.Context(), task)
		assert.ErrorContains(f, err, "another run has forced it")
		assert.False(f, f.exists(f.bucket.Object("out")))
	}
	_, err := junban.Run(f.Context(), writer(f.bucket, "new", pass, pass))
	require.NoError(f, err)
	assert.Equal(f, []string{"out"}, f.keys())
}

func TestFlagOfAnyContentMeansUnfinished(t *testing.T) {
	f := inMemory(t)
	const flag = "junban-owed 1 DEBT\n"
	for size := range len(flag) + 1 {
		f.put("out.junban-owed", flag[:size])
		report, err := junban.Run(t.Context(), writer(f.bucket, "content", pass, pass))
		require.NoError(t, err)
		assert.Equal(t, 1, report.Count(junban.Succeeded))
	}
	f.put("out.junban-owed", "junban-owed 2 DEBT\n")
	_, err := junban.Run(t.Context(), writer(f.bucket, "content", pass, pass))
	assert.ErrorContains(t, err, "newer version")
}

func overwrittenPartVoidsTheMarker(f fixture) {
	require.NoError(f, f.stage(succeed, "1", "2"))
	f.put("out/2", "x")
	assert.False(f, f.exists(f.bucket.Prefix("out")))
}

func stageAfterAKilledPublisher(f fixture) {
	f.put("out/_junban-scratch/KILLED/_junban-publishing", "")
	large := strings.Repeat("x", 17<<20) // its copy has another checksum in S3
	require.NoError(f, f.bucket.Prefix("out").Stage(f.Context(), func(scratch blobtarget.Prefix) error {
		return write(f.Context(), scratch.Part("1"), large)
	}))
	assert.True(f, f.exists(f.bucket.Prefix("out")))
	assert.ElementsMatch(f, []string{"out/1", "out/_SUCCESS"}, f.keys())
}

// The rivals' parts have the same names and sizes, and they publish at one moment.
func rivalStagesNeverMix(f fixture) {
	for round := range 10 {
		out := f.bucket.Prefix(fmt.Sprint(round))
		var filled, rivals sync.WaitGroup
		filled.Add(2)
		for _, content := range []string{"a", "b"} {
			rivals.Go(func() {
				_ = out.Stage(f.Context(), func(scratch blobtarget.Prefix) error { // either may fail
					for _, name := range numbered("%d", 20, 1) {
						assert.NoError(f, write(f.Context(), scratch.Part(name), content))
					}
					filled.Done()
					filled.Wait()
					return nil
				})
			})
		}
		rivals.Wait()
		if !f.exists(out) {
			continue
		}
		parts, err := out.Parts(f.Context())
		require.NoError(f, err)
		require.Len(f, parts, 20)
		for _, part := range parts {
			require.Equal(f, f.get(parts[0].Key()), f.get(part.Key()))
		}
	}
}
