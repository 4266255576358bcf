package junbantest

import (
	"context"
	"io"
	"strings"

	"github.com/junban/junban"
)

// A StandIn takes the place of a task, of what that requires, and of its Policy and Ready.
type StandIn struct {
	task  junban.Task
	make  func(context.Context) error // nil for the task's own Run
	store string                      // set by Scratch, in place of both
}

// Value stands in for a task by returning v.
func Value[T any](task junban.Producer[T], v T) StandIn {
	return Do(task, func(ctx context.Context) error { return junban.Returns[T]{}.Return(ctx, v) })
}

// File stands in for a task, or a [junban.External], by writing its one file.
func File(task junban.Task, text string) StandIn {
	return Do(task, func(ctx context.Context) error {
		return junban.OutputOf[junban.FileTarget](ctx, task).Write(ctx, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
	})
}

// Do stands in for a task by calling run, which must make the task's outputs, or fail. A nil run does nothing.
func Do(task junban.Task, run func(context.Context) error) StandIn {
	if run == nil {
		run = func(context.Context) error { return nil }
	}
	return StandIn{task: task, make: run}
}

// Real runs the task itself. What it requires then needs stand-ins too.
func Real(task junban.Task) StandIn { return StandIn{task: task} }

// Scratch says that a bucket, a database or another store stands in for the real one, so that the
// test may write there. Its name is what comes before a slash in the names of its targets,
// such as "sql:test" or "s3://test-bucket".
func Scratch(name string) StandIn { return StandIn{store: strings.TrimSuffix(name, "/") + "/"} }
