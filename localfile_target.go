package junban

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/junban/junban/internal/claim"
)

// LocalFileTarget is a file. Its task may write it by any means: until the task
// has succeeded, a claim beside the file keeps it from counting as existing.
// A directory at Path is an error.
type LocalFileTarget struct{ Path string }

// LocalDirTarget is a directory that its task owns whole: each attempt starts
// with nothing at Path, and no other task may have an output inside it.
type LocalDirTarget struct{ Path string }

// File returns the file target at the joined path.
func File(elem ...string) LocalFileTarget { return LocalFileTarget{filepath.Join(elem...)} }

// Dir returns the directory target at the joined path.
func Dir(elem ...string) LocalDirTarget { return LocalDirTarget{filepath.Join(elem...)} }

func (t LocalFileTarget) String() string { return t.Path }
func (t LocalDirTarget) String() string  { return t.Path }

// Exists reports whether the file is there and finished.
func (t LocalFileTarget) Exists(ctx context.Context) (bool, error) { return t.place().exists(ctx) }

// Exists reports whether the directory is there and finished.
func (t LocalDirTarget) Exists(ctx context.Context) (bool, error) { return t.place().exists(ctx) }

// Claim implements [Claimer]. The engine calls it; tasks need not.
func (t LocalFileTarget) Claim(ctx context.Context) (Claim, error) { return t.place().claim(ctx) }

// Claim implements [Claimer]. The engine calls it; tasks need not.
func (t LocalDirTarget) Claim(ctx context.Context) (Claim, error) { return t.place().claim(ctx) }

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
	file, err := claim.Open(t.Path, localClaims(ctx))
	if err != nil {
		return nil, err
	}
	return file, nil
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// Write publishes what fill writes, all or nothing. The writer is buffered.
func (t LocalFileTarget) Write(ctx context.Context, fill func(io.Writer) error) error {
	if err := t.place().vet(); err != nil {
		return err
	}
	return claim.Write(t.Path, mustFlush(ctx, t.Path), func(file *os.File) error {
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

func (t LocalFileTarget) place() localPlace { return localPlace{t.Path, false} }
func (t LocalDirTarget) place() localPlace  { return localPlace{t.Path, true} }

// plainLocal picks out the targets that the engine may check without their
// Exists. A type that embeds one may have an Exists of its own.
func plainLocal(t Target) (localPlace, bool) {
	switch t := t.(type) {
	case LocalFileTarget:
		return t.place(), true
	case LocalDirTarget:
		return t.place(), true
	}
	return localPlace{}, false
}

// vet refuses a place that a task cannot replace.
func (p localPlace) vet() error {
	if p.path == "" {
		return errors.New("an output's path is empty; give it one")
	}
	if _, name := claim.Split(p.path); name == "" || p.isDir && holdsWorkingDir(p.path) {
		return fmt.Errorf("the output %s is or holds the working directory, which a new attempt would replace; use a directory of its own", p.path)
	}
	return nil
}

func holdsWorkingDir(path string) bool {
	if filepath.IsLocal(path) {
		return filepath.Clean(path) == "."
	}
	wd, err := os.Getwd()
	if err != nil {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(wd, path)
	}
	rel, err := filepath.Rel(path, wd)
	return err == nil && filepath.IsLocal(rel)
}

func (p localPlace) status(ctx context.Context) (claim.Status, error) {
	own := localClaims(ctx)
	checker := claim.Checker{Own: own, Above: own}
	return checker.Check(p.path, p.isDir)
}

func (p localPlace) exists(ctx context.Context) (bool, error) {
	status, err := p.status(ctx)
	return status == claim.Finished, err
}

func (p localPlace) stage(ctx context.Context, fill func(path string) error) error {
	if err := p.vet(); err != nil {
		return err
	}
	err := claim.Stage(p.path, p.isDir, mustFlush(ctx, p.path), func(path string) error {
		if err := fill(path); err != nil {
			return err
		}
		return ctx.Err()
	})
	if errors.Is(err, claim.ErrNotMade) {
		return fmt.Errorf("%w: %s: %w; write to the path that Stage passes", ErrMissingOutput, p.path, err)
	}
	return err
}

// claimSetKey leads to the set that a new claim joins. It goes by the context,
// since a user's target may wrap a local one's Claim in a type of its own.
type claimSetKey struct{}

func (p localPlace) claim(ctx context.Context) (Claim, error) {
	if err := p.vet(); err != nil {
		return nil, err
	}
	c, err := claim.Acquire(p.path)
	if errors.Is(err, claim.ErrHeld) {
		return nil, ErrClaimed
	} else if errors.Is(err, syscall.EMFILE) {
		return nil, fmt.Errorf("%w; each output of a running task keeps a file open, so raise the limit (ulimit -n), or make many files as one junban.Dir", err)
	} else if err != nil {
		return nil, err
	}
	if set, ok := ctx.Value(claimSetKey{}).(*claim.Set); ok {
		set.Add(c)
	}
	return localClaim{c, p.isDir}, nil
}

type localClaim struct {
	*claim.Claim
	isDir bool
}

func (c localClaim) Owe(context.Context) error    { return c.Claim.Owe() }
func (c localClaim) Flush(context.Context) error  { return c.Claim.Flush() }
func (c localClaim) Commit(context.Context) error { return c.Claim.Commit() }

func (c localClaim) Begin(context.Context) (string, error) {
	aside, err := c.Claim.Begin(c.isDir)
	return asideNote("a killed", aside), err
}

func (c localClaim) Abort(context.Context) (string, error) {
	aside, err := c.Claim.Abort()
	return asideNote("the failed", aside), err
}

func asideNote(which, path string) string {
	if path == "" {
		return ""
	}
	return "what " + which + " attempt wrote was set aside as " + path
}
