package localfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// Begin deletes what the last attempt wrote, and moves an earlier output aside.
func (c *claim) Begin(ctx context.Context) (note string, err error) {
	if c.begun {
		if _, err := c.setAside(c.path()); err != nil {
			return "", err
		}
	}
	if err := c.deleteDebris(); err != nil {
		return "", err
	}
	if err := c.moveEarlier(ctx); err != nil {
		return "", err
	}
	if c.guardsEarlier() {
		if err := flushNames(c.entry().dir); err != nil {
			return "", err
		}
	}
	if err := c.setState(stateBegun); err != nil {
		return "", err
	}
	c.addNote()
	return "", nil
}

// earlier returns the role under which an earlier output waits, or "".
func (c *claim) earlier() string {
	for _, role := range []string{roleOld, roleOurs, roleOther} {
		if present(c.entry().sibling(role)) {
			return role
		}
	}
	return ""
}

// guardsEarlier reports whether an earlier output waits that may hold bytes which cannot be made again. A claim's state and
// a rename reach the disk in either order, and a power cut must not leave those bytes at the path under a claim that says begun.
func (c *claim) guardsEarlier() bool {
	if !c.debris || c.noSync() {
		return false
	}
	role := c.earlier()
	return role != "" && (role != roleOurs || c.isDir)
}

func (c *claim) moveEarlier(ctx context.Context) error {
	otherFields := c.holder != nil && c.holder.OtherFields
	if _, err := lstat(c.path()); err != nil {
		if c.debris && c.isDir && otherFields && c.earlier() == roleOurs {
			return rename(c.entry().sibling(roleOurs), c.entry().sibling(roleOther))
		}
		return ignoreMissing(err)
	} else if err := replaceable(c.path(), c.isDir); err != nil {
		return err
	}
	// A kill during a commit leaves one of these, as does deleting a claim by hand.
	if err := c.disposeOfEarlier(); err != nil {
		return err
	}
	role, err := c.currentRole(ctx, otherFields)
	if err == nil {
		err = c.Owe(ctx)
	}
	if err != nil {
		return err
	}
	c.debris = true
	if err = rename(c.path(), c.entry().sibling(role)); errors.Is(err, syscall.EBUSY) {
		return fmt.Errorf("%s is a mount point, which cannot be replaced; make the output a directory inside it: %w", c.path(), err)
	}
	return err
}

// currentRole returns the role for what is at the path now.
func (o *Output) currentRole(ctx context.Context, otherFields bool) (string, error) {
	isDir := o.isDir && !isLink(o.path())
	if isDir && isEmptyDir(o.path()) {
		return roleOurs, nil
	}
	store, key := o.Records()
	_ = store.Refresh() // Load gives the error, or a later one: the ledger may have been rewritten meanwhile
	encoded, err := store.Load(ctx, key)
	if err != nil {
		return "", err
	}
	var made record.Record
	if made.Decode(encoded) != nil || !made.Digest.Known() || made.Is(record.Found) {
		return roleOld, nil
	}
	if look, err := o.Look(ctx, output.Reading{}); err != nil || look.Stamp == 0 || look.Stamp != made.Stamp {
		if digest, _, err := o.Digest(ctx, output.Reading{}); err != nil || digest != made.Digest {
			return roleOld, err
		}
	}
	if isDir && otherFields {
		return roleOther, nil
	}
	return roleOurs, nil
}

// WouldKeep says what replacing it would keep, or returns "".
func (o *Output) WouldKeep(ctx context.Context, otherFields bool) string {
	c := claim{Output: o.real()}
	role := c.earlier()
	if role == "" && present(c.path()) && claimState(c.entry().sibling(roleClaim)) != stateBegun {
		role, _ = c.currentRole(ctx, otherFields) // the run will report it
	}
	return keptWords(role, o.spelt, "would be", c.entry().next(roleKept))
}

func keptWords(role, path, verb, kept string) string {
	switch role {
	case roleOld:
		return fmt.Sprintf("the earlier %s, which is not as Junban made it, %s kept as %s", path, verb, kept)
	case roleOther:
		return fmt.Sprintf("what %s held for other field values, and now lacks, %s kept in %s", path, verb, kept)
	}
	return ""
}

// replaceable refuses to take for an earlier output what cannot have been one.
func replaceable(path string, isDir bool) error {
	m, err := stat(path)
	if err != nil {
		return nil // a link that leads nowhere
	} else if err := checkKind(path, m, isDir); err != nil {
		return err
	} else if m.kind&fs.ModeDevice != 0 {
		return fmt.Errorf("%s is a device; an output must be a file or directory that its task can replace", path)
	}
	for up, last := ".", (fileID{}); isDir; up = filepath.Join(up, "..") {
		above, err := stat(up)
		if err != nil || above.id == last {
			break
		} else if last = above.id; above.id == m.id {
			return fmt.Errorf("%s is or holds the working directory; give the output a directory of its own", path)
		}
	}
	return nil
}

// Abort sets aside what the attempt wrote, and brings back an earlier output.
func (c *claim) Abort(context.Context) (note string, err error) {
	if !c.hasState {
		return "", nil
	}
	if c.begun {
		aside, err := c.setAside(c.path())
		if err != nil {
			return "", err
		} else if aside != "" {
			note = "what the failed attempt wrote was set aside as " + aside
		}
	}
	// On a full disk this may fail, and the earlier output should still come back.
	err = c.setState(stateInvalidated)
	if role := c.earlier(); role != "" && !present(c.path()) {
		if c.guardsEarlier() {
			err = errors.Join(err, syncFile(c.file))
		}
		err = errors.Join(err, rename(c.entry().sibling(role), c.path()))
	}
	if !c.lost() { // otherwise the note is all that is left of the claim
		err = errors.Join(err, c.removeNotes())
	}
	return note, err
}

func (c *claim) setAside(path string) (string, error) {
	if !present(path) {
		return "", nil
	}
	c.debris = true
	aside := c.entry().next(roleFailed)
	return aside, rename(path, aside)
}

// deleteDebris goes down from the highest number, so that a kill leaves no gap.
func (c *claim) deleteDebris() error {
	if !c.debris {
		return nil
	}
	for _, role := range []string{roleFailed, roleScratch} {
		for n := c.entry().count(role); n > 0; n-- {
			// What we may never delete, such as root's files, must not fail every attempt.
			if err := removeAll(c.entry().numbered(role, n)); err != nil && !errors.Is(err, fs.ErrPermission) {
				return err
			}
		}
	}
	return nil
}

func (c *claim) Flush(context.Context) error { return flushTree(c.path()) }

// Commit is ordered so that a kill at any point leaves the new output as the good one.
func (c *claim) Commit(context.Context) error {
	if c.debris {
		if err := c.setState(stateInvalidated); err != nil {
			return err
		} else if err := c.disposeOfEarlier(); err != nil {
			return err
		} else if err := c.deleteDebris(); err != nil {
			return err
		}
	}
	return c.remove()
}

func (c *claim) disposeOfEarlier() error {
	role := c.earlier()
	earlier := c.entry().sibling(role)
	if role == "" {
		return nil
	} else if role == roleOurs && (!c.isDir || !holdsKept(earlier)) || role == roleOther && allReplaced(earlier, c.path()) {
		_, err := c.setAside(earlier)
		return err
	}
	kept := c.entry().next(roleKept)
	if err := rename(earlier, kept); err != nil {
		return err
	}
	switch role {
	case roleOther:
		deleteReplaced(kept, c.path())
	case roleOurs:
		role = roleOld
	}
	if c.holder != nil {
		c.holder.Kept = append(c.holder.Kept, keptWords(role, c.spelt, "is", kept))
	}
	return nil
}

// holdsKept reports whether a nested run has kept something inside a directory.
func holdsKept(dir string) (found bool) {
	_ = filepath.WalkDir(followParents(dir), func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && isKept(entry.Name()); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// allReplaced reports whether deleteReplaced would leave nothing.
func allReplaced(earlier, current string) bool {
	entries, err := os.ReadDir(earlier)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		old, replacement := earlier+"/"+entry.Name(), current+"/"+entry.Name()
		m, err := lstat(replacement)
		switch {
		case err != nil || isKept(entry.Name()):
			return true
		case entry.IsDir() && m.isDir():
			return !allReplaced(old, replacement)
		}
		return entry.IsDir() && !isEmptyDir(old)
	})
}

// deleteReplaced deletes from an earlier directory each entry that the new one
// has too. What cannot be deleted stays.
func deleteReplaced(earlier, current string) {
	entries, _ := os.ReadDir(earlier)
	for _, entry := range entries {
		old, replacement := earlier+"/"+entry.Name(), current+"/"+entry.Name()
		if m, err := lstat(replacement); err != nil || isKept(entry.Name()) {
			continue
		} else if entry.IsDir() && m.isDir() {
			deleteReplaced(old, replacement)
		} else {
			os.Remove(old)
		}
	}
	os.Remove(earlier)
}
