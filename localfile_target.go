package junban

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/junban/junban/internal/localfs"
)

// LocalFileTarget is a file. Its task may write it by any means: until the task
// has succeeded, a claim beside the file keeps it from counting as existing.
// A directory at Path is an error.
type LocalFileTarget struct{ Path string }

// LocalDirTarget is a directory that its task owns whole: each attempt starts
// with nothing at Path, and no other task may have an output inside it. If Path is
// a link to a directory, the link stays, and each attempt starts with that directory empty.
type LocalDirTarget struct{ Path string }

// File returns the file target at the joined path.
func File(elem ...string) LocalFileTarget { return LocalFileTarget{localfs.Join(elem...)} }

// Dir returns the directory target at the joined path.
func Dir(elem ...string) LocalDirTarget { return LocalDirTarget{localfs.Join(elem...)} }

func (t LocalFileTarget) String() string { return t.Path }
func (t LocalDirTarget) String() string  { return t.Path }

// Exists reports whether the file is there and finished.
func (t LocalFileTarget) Exists(ctx context.Context) (bool, error) {
	return t.place().at(ctx).Exists(ctx)
}

// Exists reports whether the directory is there and finished.
func (t LocalDirTarget) Exists(ctx context.Context) (bool, error) {
	return t.place().at(ctx).Exists(ctx)
}

// Claim implements [Claimer]. The engine calls it; tasks need not.
func (t LocalFileTarget) Claim(ctx context.Context) (Claim, error) {
	return t.place().at(ctx).Claim(ctx)
}

// Claim implements [Claimer]. The engine calls it; tasks need not.
func (t LocalDirTarget) Claim(ctx context.Context) (Claim, error) {
	return t.place().at(ctx).Claim(ctx)
}

// Stage lends fill a scratch path with the file's own name, for an outside tool
// to write, and publishes that file if fill returns nil.
func (t LocalFileTarget) Stage(ctx context.Context, fill func(path string) error) error {
	return t.place().stage(ctx, fill)
}

// Stage lends fill an empty scratch directory, for an outside tool to fill, and
// publishes it if fill returns nil.
func (t LocalDirTarget) Stage(ctx context.Context, fill func(path string) error) error {
	return t.place().stage(ctx, fill)
}

// Open opens the file if it is finished, or if the calling task is making it.
func (t LocalFileTarget) Open(ctx context.Context) (io.ReadCloser, error) {
	file, err := t.place().at(ctx).Open(ctx)
	if err != nil {
		return nil, err
	}
	return file, nil
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// Write publishes what fill writes, all or nothing. The writer is buffered.
func (t LocalFileTarget) Write(ctx context.Context, fill func(io.Writer) error) error {
	o := t.place().at(ctx)
	if err := o.Vet(); err != nil {
		return err
	}
	return localfs.Write(t.Path, o.MustFlush(ctx), func(file *os.File) error {
		buffer := writeBuffers.Get().(*bufio.Writer)
		buffer.Reset(file)
		w := &lentWriter{buffer}
		if err := fill(w); err != nil {
			return err
		}
		w.to = closedWriter{}
		defer writeBuffers.Put(buffer)
		return errors.Join(buffer.Flush(), ctx.Err())
	})
}

// A lentWriter keeps a writer that outlives fill away from the pooled buffer,
// which by then belongs to another file.
type lentWriter struct{ to io.Writer }

func (w *lentWriter) Write(p []byte) (int, error) { return w.to.Write(p) }

type closedWriter struct{}

func (closedWriter) Write([]byte) (int, error) { return 0, os.ErrClosed }

// A localPlace is what files and directories have in common.
type localPlace struct {
	path  string
	isDir bool
}

// local is also satisfied by a user's type that embeds a local target.
type local interface{ place() localPlace }

// LocalPath returns the path of the file or directory that a target is or embeds.
// ok is false for any other target.
func LocalPath(t Target) (path string, isDir, ok bool) {
	if l, ok := t.(local); ok {
		return l.place().path, l.place().isDir, true
	}
	return "", false, false
}

func (t LocalFileTarget) place() localPlace { return localPlace{t.Path, false} }
func (t LocalDirTarget) place() localPlace  { return localPlace{t.Path, true} }

func (p localPlace) at(ctx context.Context) *localfs.Output { return localfs.At(ctx, p.path, p.isDir) }

func (p localPlace) stage(ctx context.Context, fill func(path string) error) error {
	o := p.at(ctx)
	if err := o.Vet(); err != nil {
		return err
	}
	err := localfs.Stage(p.path, p.isDir, o.MustFlush(ctx), func(path string) error {
		if err := fill(path); err != nil {
			return err
		}
		return ctx.Err()
	})
	if errors.Is(err, localfs.ErrNotMade) {
		return fmt.Errorf("%w: %s: %w; write to the path that Stage passes", ErrMissingOutput, p.path, err)
	}
	return err
}
