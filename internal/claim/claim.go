// Package claim keeps unfinished local outputs from being taken for finished.
//
// A claim is a hidden file beside an output. The lock on it says that a process
// is working there now. Its size says that work is owed: an empty claim means
// nothing, and one that is not empty is removed only by a success.
package claim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrHeld means that another holder has the lock.
var ErrHeld = errors.New("another run is making it")

// A record is a claim's content. Whatever cannot be read as begun counts as
// owed, which at worst keeps a useless file until the next success.
const (
	recordPrefix = "junban claim "
	version      = '1'
	recordOwed   = recordPrefix + string(version) + " owed \n" // what is at the path is an earlier good output
	recordBegun  = recordPrefix + string(version) + " begun\n" // what is at the path is an attempt's
)

// A Claim is the locked claim on one output.
type Claim struct {
	output
	file       *os.File
	info       fs.FileInfo
	unfinished bool // it had a record when it was acquired
	recorded   bool
	begun      bool
	debris     bool // hidden siblings may exist
	removed    bool
}

// Acquire locks the claim on path, making its directory if need be. It does not wait.
func Acquire(path string) (*Claim, error) {
	c := &Claim{output: outputAt(path)}
	name := c.sibling(roleClaim)
	for {
		var err error
		c.file, err = inDir(c.dir, func() (*os.File, error) { return openClaim(name) })
		foreign := errors.Is(err, fs.ErrPermission) && present(name)
		if foreign {
			c.file, err = os.Open(name)
		}
		if err != nil {
			return nil, err
		}
		if err := lock(c.file); err != nil {
			c.file.Close()
			return nil, err
		}
		// A lock on a claim that its last holder has just unlinked locks nothing.
		if c.info, err = c.file.Stat(); err == nil {
			var current fs.FileInfo
			if current, err = os.Lstat(name); err == nil && os.SameFile(c.info, current) {
				if !foreign {
					break
				}
				// Another user's dead claim cannot be written, but it can be replaced by a copy.
				err = Write(name, true, func(file *os.File) error { _, err := io.Copy(file, c.file); return err })
			}
		}
		c.file.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := c.read(); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// inDir calls create, and once more after making dir if that was missing.
func inDir[T any](dir string, create func() (T, error)) (T, error) {
	result, err := create()
	if dir != "" && errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(dir, 0o777); err == nil {
			return create()
		}
	}
	return result, err
}

func (c *Claim) read() error {
	if c.info.Size() == 0 {
		return nil
	}
	c.unfinished, c.recorded, c.debris = true, true, true
	record := make([]byte, len(recordBegun))
	n, err := c.file.ReadAt(record, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	c.begun = string(record[:n]) == recordBegun
	if rest, ok := bytes.CutPrefix(record[:n], []byte(recordPrefix)); ok && len(rest) > 1 && rest[0] != 0 &&
		(rest[0] != version || rest[1] != ' ' && rest[1] != 0) {
		return fmt.Errorf("%s was written by a newer Junban; upgrade this program", c.file.Name())
	}
	return nil
}

func (c *Claim) record(record string) error {
	// The size is metadata, which a journal keeps in order with the creation of
	// the output. The bytes alone could be lost in a power cut that the output survives.
	if !c.recorded {
		if err := c.file.Truncate(int64(len(record))); err != nil {
			return err
		}
		c.recorded = true
	}
	c.begun = record == recordBegun
	_, err := c.file.WriteAt([]byte(record), 0)
	return err
}

// Unfinished reports whether work was owed when the claim was acquired.
func (c *Claim) Unfinished() bool { return c.unfinished }

// Owe makes the output unfinished, and leaves it where it is.
func (c *Claim) Owe() error {
	if c.recorded {
		return nil
	}
	return c.record(recordOwed)
}

// Begin records that work begins, and clears the path. If a killed attempt had
// left something there, it returns where that went.
func (c *Claim) Begin(isDir bool) (aside string, err error) {
	switch _, err = os.Lstat(c.path()); {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case c.begun || present(c.sibling(roleOld)):
		aside, err = c.setAside(c.path())
	default:
		if err = replaceable(c.path(), isDir); err == nil {
			err = c.Owe()
		}
		if err == nil {
			c.debris = true
			err = rename(c.path(), c.sibling(roleOld))
		}
	}
	if err != nil {
		return "", err
	}
	return aside, c.record(recordBegun)
}

// replaceable refuses to take for an earlier output what cannot have been one.
func replaceable(path string, isDir bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // a link that leads nowhere
	} else if _, err := checkKind(path, info, isDir); err != nil {
		return err
	} else if info.Mode()&fs.ModeDevice != 0 {
		return fmt.Errorf("%s is a device; an output must be a file or directory that its task can replace", path)
	}
	for up, last := ".", fs.FileInfo(nil); isDir; up = filepath.Join(up, "..") {
		above, err := os.Stat(up)
		if err != nil || last != nil && os.SameFile(above, last) {
			break
		} else if last = above; os.SameFile(above, info) {
			return fmt.Errorf("%s is or holds the working directory; give the output a directory of its own", path)
		}
	}
	return nil
}

// Abort sets aside what the attempt wrote, returning where, and brings back an
// earlier good output. The output stays owed.
func (c *Claim) Abort() (aside string, err error) {
	if !c.recorded {
		return "", nil
	}
	if c.begun {
		if aside, err = c.setAside(c.path()); err != nil {
			return "", err
		}
		// On a full disk this may fail, and the old output should still come back.
		err = c.record(recordOwed)
	}
	if old := c.sibling(roleOld); present(old) && !present(c.path()) {
		err = errors.Join(err, rename(old, c.path()))
	}
	return aside, err
}

func (c *Claim) setAside(path string) (string, error) {
	if !present(path) {
		return "", nil
	}
	c.debris = true
	aside := c.numbered(roleFailed, c.count(roleFailed)+1)
	return aside, rename(path, aside)
}

// Flush writes the output to disk.
func (c *Claim) Flush() error { return flushTree(c.path()) }

// Commit deletes all that was set aside, and then the claim.
func (c *Claim) Commit() error {
	if c.debris {
		if err := c.sweep(); err != nil {
			return err
		}
	}
	err := os.Remove(c.file.Name())
	c.removed = err == nil
	return err
}

// sweep is ordered so that a kill at any point leaves the new output as the
// good one, and the numbered siblings without a gap.
func (c *Claim) sweep() error {
	if err := c.record(recordOwed); err != nil {
		return err
	}
	if _, err := c.setAside(c.sibling(roleOld)); err != nil {
		return err
	}
	for _, role := range []string{roleFailed, roleScratch} {
		for n := c.count(role); n > 0; n-- {
			// What we may never delete, such as root's files, must not fail every attempt.
			if err := removeAll(c.numbered(role, n)); err != nil && !errors.Is(err, fs.ErrPermission) {
				return err
			}
		}
	}
	return nil
}

// Release unlocks the claim, and removes it if it records nothing.
func (c *Claim) Release() {
	if !c.recorded {
		os.Remove(c.file.Name()) // an empty claim that stays does no harm
	} else if !c.removed {
		unlock(c.file) // closing would not do while a child process has a copy
	}
	c.file.Close()
}
