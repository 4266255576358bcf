package localfs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// An Output is a local file or directory.
type Output struct {
	dir         *directory
	spelt, name string
	target      *Output // the directory that it is a link to, which is rebuilt in its place
	movedFrom   *Output // the link to it, if that has its record from when the directory was there
	isDir       bool
}

var _ output.Output = (*Output)(nil)

func (o *Output) String() string { return o.spelt }

func (o *Output) entry() entry { return entry{o.dir.spelt, o.name} }

func (o *Output) path() string {
	if len(o.spelt) == len(o.dir.spelt)+len(o.name) && strings.HasSuffix(o.spelt, o.name) {
		return o.spelt
	}
	return o.entry().path()
}

func (o *Output) abs() string { return o.dir.abs() + o.name }

// real returns where the bytes are.
func (o *Output) real() *Output {
	if o.target != nil {
		return o.target
	}
	return o
}

// Place says where it is.
func (o *Output) Place() output.Place {
	p := output.Place{Kind: record.File, Dir: o.dir.abs(), DirNumber: o.dir.number, Name: o.name, Spelt: o.dir.spelt}
	if o.isDir {
		p.Kind = record.Dir
	}
	if o.target != nil {
		p.Linked = o.target.abs()
	}
	return p
}

// Records returns the ledger of its directory.
func (o *Output) Records() (output.Store, string) {
	if o = o.real(); o.movedFrom != nil {
		o = o.movedFrom
	}
	return o.dir.ledger, Fold(o.name)
}

// Vet refuses a place that a task cannot replace.
func (o *Output) Vet() error {
	switch {
	case o.spelt == "":
		return errors.New("an output's path is empty; give it one")
	case o.name == "" || o.isDir && (o.holds(o.dir.fs.cwd) || o.real().holds(o.dir.fs.cwd)):
		return fmt.Errorf("the output %s is or holds the working directory, which a new attempt would replace; use a directory of its own", o.spelt)
	case isOwn(o.name):
		return fmt.Errorf("the output %s has a name that Junban uses for its own files; give it another", o.spelt)
	}
	return nil
}

func (o *Output) holds(dir string) bool { return strings.HasPrefix(Fold(dir), Fold(o.abs()+"/")) }

// A claimedPath is a Holder's key for an absolute path.
type claimedPath string

// HeldBy goes by the claim's file, so that the spelling does not matter.
func (o *Output) HeldBy(h *output.Holder) bool {
	if h == nil {
		return false
	}
	m, err := lstat(o.entry().sibling(roleClaim))
	return err == nil && h.Has(m.id) || h.Has(claimedPath(o.abs()))
}

// MustFlush reports whether a write to it is one that the engine will not flush itself.
func (o *Output) MustFlush(ctx context.Context) bool {
	h := output.HolderOf(ctx)
	if h == nil || h.NoSync {
		return h == nil
	}
	for dir := o.abs() + "/"; dir != ""; dir, _ = parentOf(dir) {
		if h.Has(claimedPath(dir[:len(dir)-1])) {
			return false
		}
	}
	return true
}

// At returns the output at a path for a caller that has only a context. Outside
// the engine's own calls it belongs to no run.
func At(ctx context.Context, path string, isDir bool) *Output {
	f, inRun := ctx.Value(fsKey{}).(*FS)
	if !inRun {
		f = &FS{alone: true}
	}
	return f.Output(path, isDir)
}

// Find returns the output that a record names by its absolute path.
func (f *FS) Find(kind record.Kind, path string) output.Output {
	f.Ledger("") // for the working directory
	return f.Output(filepath.FromSlash(strings.TrimPrefix(path, f.cwd)), kind == record.Dir)
}
