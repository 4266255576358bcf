package blobtarget_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	forced    = junban.Workflow{Force: func(junban.Task) bool { return true }}
	accepting = junban.Workflow{Accept: func(junban.Task) bool { return true }}
)

// rival is the same store as another process sees it.
func (f fixture) rival() *blobtarget.Bucket { return blobtarget.New(f.raw, "test://rival") }

func pass(context.Context) error { return nil }
func fail(context.Context) error { return errTest }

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

func olderAttemptCannotFinishWhatWasForced(f fixture) {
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

func largeLateWriterKeepsOff(f fixture) {
	large := strings.Repeat("x", 17<<20) // several requests in each store
	object := f.bucket.Object("out")
	late := func(rival string) junban.Task {
		return &junban.Func{Name: "late", Target: object, Do: func(ctx context.Context) error {
			return object.Write(ctx, func(w io.Writer) error {
				_, err := io.WriteString(w, large)
				f.run(junban.Workflow{}, writer(f.rival(), rival, pass, pass))
				return err
			})
		}}
	}
	for i, w := range []junban.Workflow{{}, forced} {
		rival := fmt.Sprint(large, i)
		f.fails(w, late(rival), "another process made it")
		assert.True(f, f.get("out") == rival)
	}
	_ = f.raw.Delete(f.Context(), "out")
	f.run(junban.Workflow{}, late(large)) // the same bytes are no conflict
	f.run(forced, writer(f.bucket, "small", pass, pass))
	assert.Equal(f, []string{"out"}, f.keys(), "it knows a large object for its own")
}

// The rival replaces the object between its write and its commit, and then fails.
func replacedWriterCannotFinish(f fixture) {
	f.fails(junban.Workflow{}, writer(f.bucket, "mine", pass, f.running(junban.Workflow{}, writer(f.rival(), "half", pass, fail))), "another process is writing")
	assert.False(f, f.exists(f.bucket.Object("out")))
	f.fails(junban.Workflow{}, writer(f.bucket, "mine", pass, f.running(junban.Workflow{}, writer(f.rival(), "theirs", pass, pass))), "another process made it")
	assert.True(f, f.exists(f.bucket.Object("out")))
	assert.Equal(f, "theirs", f.get("out"))
}

func lateToolLeavesItUnfinished(f fixture) {
	f.fails(junban.Workflow{}, &junban.Func{Name: "late", Target: f.bucket.Object("out"), Do: func(context.Context) error {
		f.run(junban.Workflow{}, writer(f.rival(), "first", pass, pass))
		f.put("out", "late")
		return nil
	}}, "another process is writing")
	assert.False(f, f.exists(f.bucket.Object("out")))
}

// In each round the rivals start at one moment, with no object or with an unfinished one.
func racingWritersAgree(f fixture) {
	for round := range 4 {
		if _ = f.raw.Delete(f.Context(), "out"); round%2 == 1 {
			f.fails(junban.Workflow{}, writer(f.bucket, "half", pass, fail), errTest.Error())
		}
		var rivals sync.WaitGroup
		winners := make(chan string, 3)
		for i := range cap(winners) {
			rivals.Go(func() {
				content := fmt.Sprint(round, i)
				if report, _ := junban.Run(f.Context(), writer(f.rival(), content, pass, pass)); report.Count(junban.Succeeded) == 1 {
					winners <- content
				}
			})
		}
		rivals.Wait()
		require.LessOrEqual(f, len(winners), 1)
		if require.Equal(f, len(winners) == 1, f.exists(f.bucket.Object("out"))); len(winners) == 1 {
			require.Equal(f, <-winners, f.get("out"))
		}
	}
}

func taskMayWriteTwiceAndEmptyItsDirectory(f fixture) {
	again := func(ctx context.Context) error {
		return cmp.Or(write(ctx, f.bucket.Object("out"), "second"), f.raw.Delete(ctx, "out"), f.raw.Delete(ctx, ".out.junban-made"),
			write(ctx, f.bucket.Object("out"), "third"))
	}
	f.run(junban.Workflow{}, writer(f.bucket, "first", pass, again))
	assert.True(f, f.exists(f.bucket.Object("out")))
	assert.Equal(f, "third", f.get("out"))
	assert.Equal(f, []string{"out"}, f.keys())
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
	for round := range 5 {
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
