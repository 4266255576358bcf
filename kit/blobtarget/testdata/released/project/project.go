// Package project is a workflow that both the first release and this one can run.
// It works in the current directory.
package project

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
)

// Tasks returns tasks by name. Each copies the local file "source" to its output, and then calls done.
func Tasks(bucket *blobtarget.Bucket, done func(name string) error) map[string]junban.Task {
	tasks := map[string]junban.Task{"source": junban.External(junban.File("source"))}
	copyTo := func(ctx context.Context, file junban.FileTarget) error {
		content, err := os.ReadFile("source")
		return errors.Join(err, file.Write(ctx, func(w io.Writer) error { _, err := w.Write(content); return err }))
	}
	add := func(name string, target junban.Target, after string) {
		tasks[name] = &junban.Func{Name: name, Target: target, After: []junban.Task{tasks[after]}, Do: func(ctx context.Context) error {
			if prefix, ok := target.(blobtarget.Prefix); ok {
				err := prefix.Stage(ctx, func(scratch blobtarget.Prefix) error { return copyTo(ctx, scratch.Part("part")) })
				return errors.Join(err, done(name))
			}
			return errors.Join(copyTo(ctx, target.(junban.FileTarget)), done(name))
		}}
	}
	add("object", bucket.Object("object"), "source")
	add("prefix", bucket.Prefix("prefix"), "object")
	add("local", junban.File("local"), "prefix")
	add("failed-object", bucket.Object("failed-object"), "source")
	add("failed-prefix", bucket.Prefix("failed-prefix"), "source")
	return tasks
}
