// Package localfs keeps local outputs safe: it claims, checks, sums up, records
// and publishes files and directories.
//
// A claim is a hidden file beside an output. The lock on it says that a process
// is working there now, and its size that the output is unfinished: an empty claim
// means nothing, and any other is removed only by a success. A ledger is one
// hidden file in each directory, with the records of the outputs there.
//
// Start with output.go. Then status.go checks an output, claim.go and replace.go take it
// through an attempt, and ledger.go keeps its record.
package localfs

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/record"
)

// An FS is the file system as one run sees it. Close it when the run ends.
type FS struct {
	// ReadOnly keeps checks from tidying up, and ledgers from being written.
	ReadOnly bool
	alone    bool // it serves one call from outside a run, and nothing will close it

	mu       sync.Mutex
	cwd      string
	dirs     map[string]*directory // by spelling
	eager    bool
	ahead    readAhead
	spare    []Output
	noteDirs map[string]bool // those that it has put notes in

	digests sync.Map // record.Stamp to record.Digest, for the large files that any ledger knows
}

// A directory holds outputs.
type directory struct {
	fs      *FS
	number  int32
	spelt   string
	ledger  *Ledger
	outputs int // guarded by the FS's lock
	ahead   atomic.Pointer[listing]

	findAbove sync.Once
	above     []string // see noteDirs
}

func (d *directory) abs() string { return d.ledger.home }

type fsKey struct{}

// With returns a context from which a user's target can reach the run's FS.
func (f *FS) With(ctx context.Context) context.Context { return context.WithValue(ctx, fsKey{}, f) }

// Output returns the file or directory at a path.
func (f *FS) Output(path string, isDir bool) *Output {
	o := f.output(path, isDir)
	if isDir {
		o.target = f.linkedDir(o)
	}
	return o
}

func (f *FS) output(path string, isDir bool) *Output {
	spelt, name := split(path)
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spare) == 0 {
		f.spare = make([]Output, min(max(1, 8*len(f.dirs)), 255)) // with its header, 256 would take a larger class of memory
	}
	o := &f.spare[0]
	*o, f.spare = Output{dir: f.directoryLocked(spelt), spelt: path, name: name, isDir: isDir}, f.spare[1:]
	if o.dir.outputs++; o.dir.outputs == aheadFrom && f.eager {
		f.readAheadLocked(o.dir)
	}
	return o
}

func (f *FS) directoryLocked(spelt string) *directory {
	d := f.dirs[spelt]
	if d != nil {
		return d
	} else if f.dirs == nil {
		f.dirs = map[string]*directory{}
		cwd, _ := workingDir() // without one, using a relative path will report that
		f.cwd = withSlash(cwd)
	}
	abs := absolute(f.cwd, spelt)
	shortest := strings.TrimPrefix(abs, f.cwd) // all spellings share its ledger
	if shortest != spelt {
		d = f.dirs[shortest]
	}
	if d == nil {
		d = f.addLocked(shortest, &Ledger{fs: f, home: abs, file: entry{spelt, ledgerName}})
	}
	if shortest != spelt {
		d = f.addLocked(spelt, d.ledger)
	}
	return d
}

func (f *FS) addLocked(spelt string, ledger *Ledger) *directory {
	d := &directory{fs: f, number: int32(len(f.dirs) + 1), spelt: spelt, ledger: ledger}
	f.dirs[spelt] = d
	return d
}

// Ledger returns the ledger of a directory, which need not exist.
func (f *FS) Ledger(dir string) *Ledger {
	if dir != "" {
		dir += string(filepath.Separator)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.directoryLocked(dir).ledger
}

func absolute(cwd, dir string) string {
	switch {
	case filepath.IsAbs(dir):
	case filepath.Separator == '/':
		dir = cwd + dir
	default: // each Windows drive has a working directory of its own
		dir, _ = filepath.Abs(dir)
	}
	if clean := followParents(dir); len(clean)+1 != len(dir) || filepath.Separator != '/' || !strings.HasSuffix(dir, "/") {
		return withSlash(clean)
	}
	return dir // as it is, so that deep paths are not copied
}

func withSlash(dir string) string { return strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/" }

// linkedDir returns the directory that o is a link to, unless the link is itself the output.
func (f *FS) linkedDir(o *Output) *Output {
	const maxLinks = 40
	end := o
	for hops := 0; isLink(end.entry().path()); hops++ {
		to, err := os.Readlink(end.entry().path())
		if err != nil || hops == maxLinks {
			return nil
		} else if !filepath.IsAbs(to) {
			to = end.dir.spelt + to
		}
		end = f.output(followParents(to), true)
	}
	if end == o || o.stored().Is(record.OwnLink) || claimState(o.entry().sibling(roleClaim)) == stateBegun {
		return nil // no link, or one that the task makes
	}
	if end.stored().Generation == "" && o.stored().Generation != "" {
		end.movedFrom = o
	}
	if m, err := lstat(end.entry().path()); err == nil && m.isDir() {
		return end
	} else if err != nil && (end.stored().Generation != "" || present(end.entry().sibling(roleClaim))) {
		return end // it leads nowhere just now, but to what has been this output
	}
	return nil
}

// stored returns an output's record, or a blank one.
func (o *Output) stored() (r record.Record) {
	store, key := o.Records()
	if encoded, _ := store.Load(context.Background(), key); encoded == "" || r.Decode(encoded) != nil {
		return record.Record{} // the decision reports damage
	}
	return r
}

// Close removes the directories of notes that no attempt is using.
func (f *FS) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for dir := range f.noteDirs {
		os.Remove(dir)
	}
}
