package localfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/junban/junban/internal/output"
)

// A checker looks at outputs. It remembers what it learns of directories, so
// use one for one batch.
//
// It always looks at an output before its claim. If the output was then half
// written, the claim is still there at the second look, or the work has
// succeeded since. The other order could miss a claim made in between.
type checker struct {
	own   *output.Holder // whose claims on outputs to look past
	above *output.Holder // whose claims on the directories above them
	sweep bool           // remove what processes that died have left, and that means nothing

	parents sync.Map // absolute directory to *parent
}

// Exists reports whether it is there, and finished or being made by the caller.
func (o *Output) Exists(ctx context.Context) (bool, error) {
	status, err := o.Check(ctx)
	return status >= output.Empty, err
}

// Check is Status with a look at every directory above.
func (o *Output) Check(ctx context.Context) (output.Status, error) {
	holder := output.HolderOf(ctx)
	c := checker{own: holder, above: holder}
	status, _, err := c.alone(o)
	return c.inContext(o, status), err
}

// Status spares the look at the claims and links of every directory above, which is most of the cost.
func (o *Output) Status(ctx context.Context) (output.Status, error) {
	holder := output.HolderOf(ctx)
	status, _, err := (&checker{own: holder, above: holder}).alone(o)
	if status >= output.Empty && isNoted(notesOf(o.real().abs()), holder) {
		status = output.Unfinished
	}
	return status, err
}

// alone is a check without regard to the directories above.
func (c *checker) alone(o *Output) (_ output.Status, m meta, _ error) {
	if o.spelt == "" {
		return output.Missing, m, errors.New("the path is empty")
	}
	m, lookErr := lstat(o.path())
	link := lookErr == nil && m.isLink()
	if link {
		m, lookErr = stat(o.path())
	}
	if ignoreMissing(lookErr) != nil {
		return output.Missing, m, lookErr
	}
	empty := lookErr == nil && o.isDir && m.isDir() && holdsNoFile(o.path())
	claimed, err := c.claimed(o.entry(), c.own)
	if !claimed && err == nil && o.target != nil {
		claimed, err = c.claimed(o.target.entry(), c.own)
	}
	switch {
	case err != nil:
		return output.Missing, m, err
	case claimed || link && lookErr == nil && c.leadsInside(o.path()):
		return output.Unfinished, m, nil
	case lookErr != nil:
		return output.Missing, m, nil
	case empty:
		return output.Empty, m, nil
	}
	if err := checkKind(o.spelt, m, o.isDir); err != nil {
		return output.Missing, m, err
	}
	return output.Finished, m, nil
}

// inContext completes what alone has found, by the claims and notes above.
func (c *checker) inContext(o *Output, status output.Status) output.Status {
	if status < output.Empty {
		return status
	}
	return c.ancestry(o.dir.abs()).apply(o, status, c.own)
}

func isEmptyDir(path string) bool {
	return allEntries(path, func(fs.DirEntry) bool { return false })
}

// holdsNoFile is true of what mkdir -p makes.
func holdsNoFile(path string) bool {
	return allEntries(path, func(e fs.DirEntry) bool {
		return isOwn(e.Name()) || e.IsDir() && holdsNoFile(path+"/"+e.Name())
	})
}

func allEntries(path string, are func(fs.DirEntry) bool) bool {
	dir, err := openToRead(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	for {
		entries, _ := dir.ReadDir(1)
		if len(entries) == 0 || !are(entries[0]) {
			return len(entries) == 0
		}
	}
}

// Present does not look at claims.
func (o *Output) Present(context.Context) (bool, error) {
	if o.target != nil && !isLink(o.path()) {
		return false, fmt.Errorf("it was a link to %s, and its task has removed that; write into the directory, which starts empty", o.target)
	}
	return isPresent(o.path(), o.isDir)
}

func isPresent(path string, isDir bool) (bool, error) {
	m, err := stat(path)
	if err != nil {
		return false, ignoreMissing(err)
	}
	err = checkKind(path, m, isDir)
	return err == nil, err
}

func checkKind(path string, m meta, isDir bool) error {
	switch {
	case m.isDir() == isDir:
		return nil
	case isDir:
		return fmt.Errorf("%s is a file, not a directory; declare it as a file (in a flow, no slash at the end), or move it away", path)
	}
	return fmt.Errorf("%s is a directory, not a file; declare it as a directory (in a flow, a slash at the end), or move it away", path)
}

func (c *checker) claimed(e entry, own *output.Holder) (bool, error) {
	m, err := lstat(e.sibling(roleClaim))
	if err == nil && own.Has(m.id) {
		return false, nil
	} else if err == nil && m.size == 0 && m.isRegular() {
		m, err = statOpened(e.sibling(roleClaim))
	}
	switch {
	case isGone(err) || errors.Is(err, syscall.ENAMETOOLONG):
		return false, nil
	case err != nil:
		return false, err
	case m.size > 0:
		return true, nil
	case c.sweep:
		if claim, err := (&FS{alone: true}).output(e.path(), false).acquire(nil); err == nil {
			claim.Release()
			return claim.hasState, nil // it may have taken over a note
		}
	}
	return false, nil
}

// An ancestry is what bears on the outputs in a directory from above.
type ancestry struct {
	enclosed bool     // the directory is, or lies in, an unfinished output
	notes    []string // the directories that hold notes just now
}

func (a ancestry) apply(o *Output, status output.Status, own *output.Holder) output.Status {
	switch {
	case a.enclosed:
		return output.Enclosed
	case len(a.notes) > 0 && a.noted(o.abs(), own):
		return output.Unfinished
	}
	return status
}

func (a ancestry) noted(abs string, own *output.Holder) bool {
	for _, above := range a.notes {
		if isOthersNote(notePath(above, abs), own) {
			return true
		}
	}
	return false
}

// A parent is what bears on the directories in one.
type parent struct {
	ancestry
	subdirs
}

func (c *checker) ancestry(dir string) ancestry {
	above, name := parentOf(dir)
	if above == "" {
		return ancestry{}
	}
	p, path := c.parent(above), dir[:len(dir)-1]
	a := p.ancestry
	if a.enclosed = a.enclosed || a.noted(path, c.above); !a.enclosed && !p.allPlain(above) {
		// A directory that we may not look at cannot be one that we have claimed.
		claimed, _ := c.claimed(entry{above, name}, c.above)
		a.enclosed = claimed || isLink(path) && c.leadsInside(path)
	}
	return a
}

func (c *checker) parent(dir string) *parent {
	if known, ok := c.parents.Load(dir); ok {
		return known.(*parent)
	}
	p := &parent{ancestry: c.ancestry(dir)}
	if present(dir+notesName) && (!c.sweep || os.Remove(dir+notesName) != nil) {
		p.notes = append(slices.Clip(p.notes), dir)
	}
	known, _ := c.parents.LoadOrStore(dir, p)
	return known.(*parent)
}

func (c *checker) leadsInside(link string) bool {
	resolved, err := filepath.EvalSymlinks(link)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	return err == nil && c.ancestry(withSlash(resolved)).enclosed
}

// Explain names the claim that makes it unfinished.
func (o *Output) Explain() string {
	for dir := o.real().abs() + "/"; dir != ""; dir, _ = parentOf(dir) {
		at := dir[:len(dir)-1]
		claims := notesOf(at)
		if claimed, _ := new(checker).claimed(entryAt(at), nil); claimed {
			claims = append(claims, entryAt(at).sibling(roleClaim))
		}
		if len(claims) > 0 {
			return fmt.Sprintf("the task that makes %s has not finished; run that, or delete %s to accept what is there", at, strings.Join(claims, " and "))
		}
	}
	return ""
}

type unfinishedError struct{ why string }

func (e unfinishedError) Error() string {
	return "it is unfinished: " + cmp.Or(e.why, "run the task that makes it")
}
func (unfinishedError) Is(target error) bool { return target == fs.ErrNotExist }

// Open opens a file that Exists.
func (o *Output) Open(ctx context.Context) (*os.File, error) {
	for {
		file, err := openToRead(o.spelt)
		if err != nil {
			return nil, err
		}
		status, err := o.Check(ctx)
		if status == output.Finished && stillAt(file, o.spelt) {
			return file, nil
		}
		file.Close()
		if err != nil {
			return nil, err
		} else if status == output.Unfinished || status == output.Enclosed {
			return nil, &fs.PathError{Op: "open", Path: o.spelt, Err: unfinishedError{o.Explain()}}
		}
		// What we opened was an attempt's, and has been set aside since.
	}
}

func stillAt(file *os.File, path string) bool {
	opened, err := fstat(file)
	if err != nil {
		return true // reading will say why
	}
	current, err := stat(path)
	return err == nil && opened.id == current.id
}
