package blobtarget_test

import (
	"cmp"
	"context"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f fixture) planned(w junban.Workflow, task junban.Task) string {
	plan, err := w.Plan(f.Context(), task)
	require.NoError(f, err)
	result, _ := plan.Result(task)
	return result.Reason
}

func objectsOfOthersAreKept(f fixture) {
	task := writer(f.bucket, "made", pass, pass)
	f.put("out", "found")
	assert.Regexp(f, `would be kept as .*/\.out\.junban-kept1`, f.planned(forced, task))
	assert.Regexp(f, `is kept as .*/\.out\.junban-kept1`, f.run(forced, task).String())
	f.run(forced, task)
	f.put("out", "edited")
	assert.Zero(f, f.run(junban.Workflow{}, task).Count(junban.Succeeded))

	for range 2 { // nor is it kept twice, or what a failed attempt wrote
		f.fails(forced, writer(f.bucket, "half", pass, fail), errTest.Error())
	}
	f.run(junban.Workflow{}, task)
	assert.ElementsMatch(f, []string{"out", ".out.junban-kept1", ".out.junban-kept2"}, f.keys())
	assert.Equal(f, []string{"made", "found", "edited"}, []string{f.get("out"), f.get(".out.junban-kept1"), f.get(".out.junban-kept2")})
}

func objectThatComesDuringTheAttemptIsKept(f fixture) {
	f.run(junban.Workflow{}, writer(f.bucket, "made", func(context.Context) error { f.put("out", "by hand"); return nil }, pass))
	assert.Equal(f, []string{"made", "by hand"}, []string{f.get("out"), f.get(".out.junban-kept1")})
}

func acceptedObjectIsKept(f fixture) {
	f.fails(junban.Workflow{}, writer(f.bucket, "half", pass, fail), errTest.Error())
	f.put("out", "mended")
	task := writer(f.bucket, "made", pass, pass)
	assert.Contains(f, f.planned(accepting, task), "accepted")
	f.run(accepting, task)
	assert.True(f, f.exists(f.bucket.Object("out")))
	f.run(forced, task)
	assert.Equal(f, "mended", f.get(".out.junban-kept1"))
}

// byTool is a task that hands keys to an outside tool.
func (f fixture) byTool(target junban.Target, content string, outcome error, keys ...string) junban.Task {
	return &junban.Func{Name: "tool", Target: target, Do: func(context.Context) error {
		for _, key := range keys {
			f.put(key, content)
		}
		return outcome
	}}
}

func whatATasksToolWroteIsItsOwn(f fixture) {
	for target, keys := range map[junban.Target][]string{f.bucket.Object("a"): {"a"}, f.bucket.Prefix("b"): {"b/part", "b/_SUCCESS"}} {
		f.run(junban.Workflow{}, f.byTool(target, "first", nil, keys...))
		f.fails(forced, f.byTool(target, "half", errTest, keys[0]), errTest.Error())
		assert.False(f, f.exists(target))
		f.run(junban.Workflow{}, f.byTool(target, "second", nil, keys...))
		f.run(forced, f.byTool(target, "third", nil, keys...))
	}
	assert.ElementsMatch(f, []string{"a", "b/part", "b/_SUCCESS"}, f.keys())
}

// A staged task makes the prefix "out" with one part for its day, and "latest".
type staged struct {
	junban.Base
	Day    string
	Bucket *blobtarget.Bucket `junban:"-"`
}

func (t staged) Output() junban.Target { return t.Bucket.Prefix("out") }

func (t staged) Run(ctx context.Context) error {
	return t.Bucket.Prefix("out").Stage(ctx, func(scratch blobtarget.Prefix) error {
		return cmp.Or(write(ctx, scratch.Part(t.Day), t.Day), write(ctx, scratch.Part("latest"), t.Day))
	})
}

func prefixWithPartsOfOthersIsRefused(f fixture) {
	task := staged{Day: "1", Bucket: f.bucket}
	f.put("out/notes", "mine")
	assert.Contains(f, f.planned(junban.Workflow{}, task), "its task refused")
	f.fails(junban.Workflow{}, task, `it holds "notes", which Junban did not make`)
	assert.ErrorContains(f, f.stage(succeed, "1"), `it holds "notes"`)
	assert.Equal(f, []string{"out/notes"}, f.keys())

	require.NoError(f, f.raw.Delete(f.Context(), "out/notes"))
	f.run(junban.Workflow{}, task)
	f.put("out/1", "edited")
	f.fails(junban.Workflow{}, task, `it holds "1"`)
	require.NoError(f, f.raw.Delete(f.Context(), "out/1"))
	f.run(junban.Workflow{}, task)

	meanwhile := &junban.Func{Name: "slow", Target: task.Output(), Do: func(ctx context.Context) error {
		f.put("out/notes", "mine")
		return task.Run(ctx)
	}}
	f.fails(forced, meanwhile, `it holds "notes"`)
	f.fails(junban.Workflow{}, task, `it holds "notes"`)
}

func partsForOtherFieldsAreKept(f fixture) {
	f.run(junban.Workflow{}, staged{Day: "1", Bucket: f.bucket})
	next := staged{Day: "2", Bucket: f.bucket}
	assert.Contains(f, f.planned(junban.Workflow{}, next), "for other field values")
	assert.Regexp(f, `is kept in .*/\.out\.junban-kept1/`, f.run(junban.Workflow{}, next).String())
	f.run(forced, next)
	assert.ElementsMatch(f, []string{"out/2", "out/latest", "out/_SUCCESS", ".out.junban-kept1/1"}, f.keys())
}

func TestStatesAreNoPartsOfAPrefix(t *testing.T) {
	f := inMemory(t)
	part := f.bucket.Object("out", "part")
	f.run(junban.Workflow{}, f.byTool(part, "rows", nil, part.Key()))
	f.put("out/_SUCCESS", "")
	parts, err := f.bucket.Prefix("out").Parts(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []blobtarget.Object{part}, parts)
}

func TestAPartAddedAfterAKillInStageIsNotDeleted(t *testing.T) {
	export := func(f fixture, midway func()) junban.Task {
		prefix := f.bucket.Prefix("out")
		return &junban.Func{Name: "export", Target: prefix, Do: func(ctx context.Context) error {
			return prefix.Stage(ctx, func(scratch blobtarget.Prefix) error {
				defer midway()
				return write(ctx, scratch.Part("part"), "new")
			})
		}}
	}
	live, killed := inMemory(t), inMemory(t)
	live.run(junban.Workflow{}, export(live, func() { // the copy is what a kill at this moment leaves
		for _, key := range append(live.keys(), ".out.junban-prefix") {
			killed.put(key, live.get(key))
		}
	}))
	killed.put("out/mine", "precious")
	task := export(killed, func() {})
	for range 2 {
		killed.fails(junban.Workflow{}, task, `it holds "mine"`)
	}
	assert.Equal(t, "precious", killed.get("out/mine"))
	require.NoError(t, killed.raw.Delete(t.Context(), "out/mine"))
	killed.rebuilds(junban.Workflow{}, task, 1)
	assert.Equal(t, []string{"out/_SUCCESS", "out/part"}, killed.keys())
}

func TestAPartAddedAfterAKillIsKeptThoughItsTaskWritesInPlace(t *testing.T) {
	live, killed := inMemory(t), inMemory(t)
	live.run(junban.Workflow{}, &junban.Func{Name: "tool", Target: live.bucket.Prefix("out"), Do: func(context.Context) error {
		killed.put(".out.junban-prefix", live.get(".out.junban-prefix"))
		live.put("out/_SUCCESS", "")
		return nil
	}})
	killed.put("out/part", "precious")
	out := killed.bucket.Prefix("out")
	assert.Regexp(t, `cut short.* would be kept in .*/\.out\.junban-kept1/`, killed.planned(junban.Workflow{}, killed.byTool(out, "", nil)))
	killed.fails(junban.Workflow{}, killed.byTool(out, "half", errTest, "out/part"), errTest.Error())
	killed.run(junban.Workflow{}, killed.byTool(out, "rows", nil, "out/part", "out/_SUCCESS"))
	assert.Equal(t, []string{".out.junban-kept1/part", "out/_SUCCESS", "out/part"}, killed.keys())
	assert.Equal(t, "precious", killed.get(".out.junban-kept1/part"))
}
