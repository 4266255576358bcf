package claim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// A Status says whether an output can be used.
type Status uint8

// The statuses.
const (
	Missing Status = iota
	Unfinished
	Finished
	Enclosed // for callers that keep apart what is unfinished only by a directory above
)

// A Checker looks at outputs. It remembers what it learns of directories, so
// use one for one batch.
//
// It always looks at an output before its claim. If the output was then half
// written, the claim is still there at the second look, or the work has
// succeeded since. The other order could miss a claim made in between.
type Checker struct {
	Own   *Set // claims on outputs to look past
	Above *Set // claims on the directories above them to look past
	Sweep bool // remove the empty claims of processes that died

	enclosed sync.Map // directory to bool
}

// Check returns the status of a file or directory.
func (c *Checker) Check(path string, isDir bool) (Status, error) {
	status, err := c.Alone(path, isDir)
	if dir, _ := Split(path); status == Finished && c.Enclosed(dir) {
		return Unfinished, nil
	}
	return status, err
}

// Alone is Check without regard to the directories above. Ask Enclosed afterwards.
func (c *Checker) Alone(path string, isDir bool) (Status, error) {
	o := outputAt(path)
	if path == "" {
		return Missing, errors.New("the path is empty")
	}
	info, lookErr := os.Lstat(o.path())
	link := lookErr == nil && info.Mode()&fs.ModeSymlink != 0
	if link {
		info, lookErr = os.Stat(o.path())
	}
	if lookErr != nil && !errors.Is(lookErr, fs.ErrNotExist) {
		return Missing, lookErr
	}
	owed, err := c.owed(o, c.Own)
	switch {
	case err != nil:
		return Missing, err
	case owed || link && lookErr == nil && c.leadsInside(o.path()):
		return Unfinished, nil
	case lookErr != nil:
		return Missing, nil
	}
	return checkKind(path, info, isDir)
}

// Present is Check for an output whose claim the caller holds.
func Present(path string, isDir bool) (bool, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	status, err := checkKind(path, info, isDir)
	return status == Finished, err
}

func checkKind(path string, info fs.FileInfo, isDir bool) (Status, error) {
	switch {
	case info.IsDir() == isDir:
		return Finished, nil
	case isDir:
		return Missing, fmt.Errorf("%s is a file, not a directory; use junban.File, or move it away", path)
	}
	return Missing, fmt.Errorf("%s is a directory, not a file; use junban.Dir, or move it away", path)
}

func (c *Checker) owed(o output, own *Set) (bool, error) {
	info, err := os.Lstat(o.sibling(roleClaim))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG):
		return false, nil
	case err != nil:
		return false, err
	case info.Size() > 0:
		return !own.has(o.name, info), nil
	case c.Sweep:
		if claim, err := Acquire(o.path()); err == nil {
			claim.Release()
		}
	}
	return false, nil
}

// Enclosed reports whether a directory is, or lies in, an unfinished output.
func (c *Checker) Enclosed(dir string) bool {
	abs, err := filepath.Abs(dir)
	return err == nil && c.inside(abs)
}

func (c *Checker) inside(dir string) bool {
	parent := filepath.Dir(dir)
	if parent == dir {
		return false
	}
	if known, ok := c.enclosed.Load(dir); ok {
		return known.(bool)
	}
	// A directory that we may not look at cannot be one that we have claimed.
	owed, _ := c.owed(outputAt(dir), c.Above)
	if !owed {
		_, err := os.Readlink(dir)
		owed = err == nil && c.leadsInside(dir) || c.inside(parent)
	}
	c.enclosed.Store(dir, owed)
	return owed
}

func (c *Checker) leadsInside(link string) bool {
	resolved, err := filepath.EvalSymlinks(link)
	return err == nil && c.Enclosed(resolved)
}

// Explain says why something that is there is unfinished, or returns "".
func Explain(path string) string {
	at, err := filepath.Abs(path)
	for last := ""; err == nil && at != last; at, last = filepath.Dir(at), at {
		if owed, _ := new(Checker).owed(outputAt(at), nil); owed {
			return fmt.Sprintf("the task that makes %s has not finished; run that, or delete %s to accept what is there", at, outputAt(at).sibling(roleClaim))
		}
	}
	return ""
}

type unfinishedError struct{ why string }

func (e unfinishedError) Error() string {
	return "it is unfinished: " + cmp.Or(e.why, "run the task that makes it")
}
func (unfinishedError) Is(target error) bool { return target == fs.ErrNotExist }

// Open opens a finished file.
func Open(path string, own *Set) (*os.File, error) {
	for {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		checker := Checker{Own: own, Above: own}
		status, err := checker.Check(path, false)
		if status == Finished && stillAt(file, path) {
			return file, nil
		}
		file.Close()
		if err != nil {
			return nil, err
		} else if status == Unfinished {
			return nil, &fs.PathError{Op: "open", Path: path, Err: unfinishedError{Explain(path)}}
		}
		// What we opened was an attempt's, and has been set aside since.
	}
}

func stillAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return true // reading will say why
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(opened, current)
}

// A Sighting is an output as it was at one moment.
type Sighting struct {
	info       fs.FileInfo // nil if nothing was there
	Unfinished bool
}

// Sight looks at an output, but not at the directories above it.
func Sight(path string, own *Set) Sighting {
	info, _ := os.Lstat(path)
	owed, _ := new(Checker).owed(outputAt(path), own)
	return Sighting{info, owed}
}

// Replaced reports whether another file has taken the place of an earlier one.
func (s Sighting) Replaced(earlier Sighting) bool {
	return s.info != nil && earlier.info != nil && !os.SameFile(s.info, earlier.info)
}
