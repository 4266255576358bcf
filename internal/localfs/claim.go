package localfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/proc"
)

// A claim starts with its state, and goes on with proc's notes of commands.
// Whatever cannot be read as begun counts as invalidated, which deletes nothing.
const (
	claimPrefix      = "junban claim "
	claimVersion     = '1'
	stateInvalidated = claimPrefix + string(claimVersion) + " owed \n" // what is at the path is an earlier output
	stateBegun       = claimPrefix + string(claimVersion) + " begun\n" // what is at the path is an attempt's
)

// A claim is the locked claim on one output.
type claim struct {
	*Output
	holder *output.Holder
	file   *os.File
	id     fileID
	notes  []string // its other names, while an attempt runs or after one was killed

	unfinished bool // it had a state when it was taken
	hasState   bool
	begun      bool
	debris     bool // hidden siblings may exist
	removed    bool
}

// Claimable is true.
func (*Output) Claimable() bool { return true }

// Claim locks the claim, making its directory if need be.
func (o *Output) Claim(ctx context.Context) (output.Claim, error) {
	if err := o.Vet(); err != nil {
		return nil, err
	}
	holder := output.HolderOf(ctx)
	c, err := o.acquire(holder)
	if errors.Is(err, syscall.EMFILE) {
		err = fmt.Errorf("%w; each output of a running task keeps a file open, so raise the limit (ulimit -n), or declare one directory in place of many files", err)
	}
	if err != nil {
		return nil, err
	} else if o.target == nil {
		return c, nil
	}
	target, err := o.target.acquire(holder)
	if err != nil {
		c.Release()
		return nil, err
	}
	return &linkedClaim{claim: target, link: c}, nil
}

func (o *Output) acquire(holder *output.Holder) (*claim, error) {
	c := &claim{Output: o, holder: holder}
	for locked := false; !locked; {
		var err error
		if locked, err = c.tryLock(); err != nil {
			return nil, err
		}
	}
	if holder != nil {
		holder.Add(c.id)
		if holder.Add(claimedPath(o.abs())); holder.Lock == nil {
			holder.Lock = c.file
		}
	}
	return c, nil
}

// tryLock reports false if the claim changed under it.
func (c *claim) tryLock() (locked bool, err error) {
	if c.notedAsBusy() {
		return false, output.ErrClaimed
	}
	path := c.entry().sibling(roleClaim)
	file, m, err := lockToWrite(c.entry(), path, exclusive)
	if errors.Is(err, errForeign) {
		err = cmp.Or(copyForeignClaim(c.entry(), path), errReplaced)
	}
	if errors.Is(err, errReplaced) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	c.file, c.id = file, m.id
	if err := c.readState(m.size); err != nil {
		release(file)
		return false, err
	}
	if err := c.takeOverNotes(); err != nil {
		c.Release()
		return false, err
	}
	return true, nil
}

// copyForeignClaim replaces another user's dead claim, which cannot be written.
func copyForeignClaim(e entry, path string) error {
	r, err := lockToReplace(e, path, exclusive)
	if err != nil {
		return err
	}
	defer r.release()
	content, err := readAbandoned(r.old)
	if err != nil {
		return err
	}
	return r.publish(content)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (c *claim) readState(size int64) (err error) {
	var content []byte
	if size > 0 {
		content, err = readAbandoned(c.file)
	}
	c.unfinished, c.hasState, c.debris, c.begun = size > 0, size > 0, size > 0, bytes.HasPrefix(content, []byte(stateBegun))
	return err
}

// readAbandoned reads a claim that has just been opened. Its lock is free, though its commands may not be over.
func readAbandoned(file *os.File) ([]byte, error) {
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	if rest, ok := bytes.CutPrefix(content, []byte(claimPrefix)); ok && len(rest) > 1 && rest[0] != 0 &&
		(rest[0] != claimVersion || rest[1] != ' ' && rest[1] != 0) {
		return nil, fmt.Errorf("%s was written by a newer Junban; upgrade this program", file.Name())
	}
	if len(content) > proc.NotesOffset && proc.Outlives(content[proc.NotesOffset:]) {
		return nil, output.ErrClaimed
	}
	return content, nil
}

func claimState(path string) string {
	file, err := openToRead(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	state := make([]byte, len(stateBegun))
	n, _ := io.ReadFull(file, state)
	return string(state[:n])
}

func (c *claim) setState(state string) error {
	// The size is metadata, which a journal keeps in order with the creation of
	// the output. The bytes alone could be lost in a power cut that the output survives.
	if !c.hasState && !c.noSync() {
		if err := c.file.Truncate(int64(len(state))); err != nil {
			return err
		}
		c.hasState = true
	}
	c.begun = state == stateBegun
	n, err := c.file.WriteAt([]byte(state), 0)
	c.hasState = c.hasState || n > 0
	return err
}

func (c *claim) noSync() bool { return c.holder != nil && c.holder.NoSync }

func (c *claim) Unfinished() bool { return c.unfinished }

func (c *claim) Owe(context.Context) error {
	if c.hasState {
		return nil
	}
	return c.setState(stateInvalidated)
}

// lost reports whether the task has removed the claim, with its directory.
func (c *claim) lost() bool {
	m, err := lstat(c.entry().sibling(roleClaim))
	return err != nil || m.id != c.id
}

func (c *claim) remove() error {
	lost := c.lost()
	err := c.removeNotes()
	if err == nil && !lost {
		err = unlink(c.file.Name())
	}
	c.removed = err == nil
	return err
}

func (c *claim) Release() {
	if !c.hasState {
		_ = unlink(c.file.Name()) // an empty claim that stays does no harm
	} else if !c.removed {
		unlock(c.file) // closing would not do while a child process has a copy
	}
	if c.file.Close(); c.dir.fs.alone {
		c.dir.fs.Close()
	}
}
