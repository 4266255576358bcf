package blobtarget_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// putBack writes what an object held before, no sooner than a local clock can show that.
func (f fixture) putBack(key, content string) {
	time.Sleep(20 * time.Millisecond)
	f.put(key, content)
}

// externals returns a task with no output that stands for n objects and the last input.
func (f fixture) externals(n int, last junban.Target) junban.Task {
	group := &junban.Func{Name: "group", After: []junban.Task{junban.External(last)}}
	for _, key := range numbered("other/%d", n, 1) {
		f.put(key, "")
		group.After = append(group.After, junban.External(f.bucket.Object(key)))
	}
	return group
}

// The task reads its input as another program would, unseen by Junban. Each edit is undone at once.
func editUndoneWithinAnAttemptIsSeen(f fixture) {
	f.put("in/_SUCCESS", "")
	part := f.bucket.Object("in/part")
	for name, input := range map[string]junban.Task{
		"object": junban.External(part), "prefix": junban.External(f.bucket.Prefix("in")), "member": f.externals(20, part),
		"passed": &junban.Func{Name: "needs", Do: func(ctx context.Context) error { return junban.Need(ctx, junban.External(part)) }},
	} {
		for _, how := range []string{"required", "needed"} {
			f.put("in/part", `"a"`)
			out, edits, runs := f.bucket.Object(name+"-"+how), 2, 0
			task := &junban.Func{Name: out.Key(), Target: out, Do: func(ctx context.Context) error {
				if how == "needed" {
					if err := junban.Need(ctx, input); err != nil {
						return err
					}
				}
				if runs++; runs <= edits {
					defer f.putBack("in/part", `"a"`)
					f.put("in/part", `"b"`)
				}
				return write(ctx, out, f.get("in/part"))
			}}
			if how == "required" {
				task.After = []junban.Task{input}
			}
			for range edits + 2 {
				f.run(junban.Workflow{}, task)
			}
			assert.Equal(f, `"a"`, f.get(out.Key()), out)
			assert.Equal(f, edits+1, runs, out)
		}
	}
}

func partThatCameAndWentIsSeen(f fixture) {
	f.put("in/part", "rows")
	f.put("in/_SUCCESS", "")
	in, out, first := f.bucket.Prefix("in"), f.bucket.Object("out"), true
	task := &junban.Func{Name: "count", Target: out, After: []junban.Task{junban.External(in)}, Do: func(ctx context.Context) error {
		if first {
			first = false
			f.put("in/stray", "rows")
			defer func() { assert.NoError(f, f.raw.Delete(ctx, "in/stray")) }()
		}
		parts, err := in.Parts(ctx)
		if err != nil {
			return err
		}
		return junban.SaveJSON(ctx, out, len(parts))
	}}
	for _, runs := range []int{1, 1, 0} {
		f.rebuilds(junban.Workflow{}, task, runs)
	}
	assert.Equal(f, "1\n", f.get("out"))
}

func rewritingAnInputIsNoChangeForEver(f fixture) {
	f.put("in", `"a"`)
	task := derive(f.bucket.Object("out"), junban.External(f.bucket.Object("in")), func(text string) string {
		f.putBack("in", `"a"`)
		return text
	})
	f.rebuilds(junban.Workflow{}, task, 1)

	do := task.Do // what it reads still counts
	task.Do = func(ctx context.Context) error { f.put("in", `"b"`); return do(ctx) }
	f.rebuilds(junban.Workflow{}, task, 1)
	task.Do = do
	for _, runs := range []int{1, 0} {
		f.rebuilds(junban.Workflow{}, task, runs)
	}
	assert.Equal(f, `"a"`, f.get("out"))
}

// A countedObject counts the requests for its revision.
type countedObject struct {
	blobtarget.Object
	asked *atomic.Int64
}

func (o countedObject) Revision(ctx context.Context) (string, error) {
	o.asked.Add(1)
	return o.Object.Revision(ctx)
}

func TestManyReadersOfManyObjectsSeeAnUndoneEditInFewRequests(t *testing.T) {
	const readers = 40
	f, asked := inMemory(t), new(atomic.Int64)
	f.put("in", "a")
	group := f.externals(999, countedObject{f.bucket.Object("in"), asked})
	var tasks []junban.Task
	var started atomic.Int64
	for _, key := range numbered("out/%d", readers, 1) {
		out := f.bucket.Object(key)
		tasks = append(tasks, &junban.Func{Name: key, Target: out, After: []junban.Task{group}, Do: func(ctx context.Context) error {
			if started.Add(1) == readers {
				defer f.putBack("in", "a")
				f.put("in", "b")
			}
			return write(ctx, out, f.get("in"))
		}})
	}
	contents := func() (all string) {
		for _, key := range numbered("out/%d", readers, 1) {
			all += f.get(key)
		}
		return all
	}
	f.run(junban.Workflow{Concurrency: 1}, tasks...)
	require.Contains(t, contents(), "b")
	assert.Less(t, asked.Load(), int64(readers))
	f.run(junban.Workflow{}, tasks...)
	assert.Equal(t, strings.Repeat("a", readers), contents())
	assert.Equal(t, 1, f.run(junban.Workflow{}, tasks...).Count(junban.Succeeded), "only the group")
}
