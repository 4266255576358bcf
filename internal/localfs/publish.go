package localfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/junban/junban/internal/parallel"
)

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

// scratch makes the first free scratch sibling of an output. Being a sibling,
// it is on the output's file system, and a rename can publish it.
func scratch[T any](o entry, create func(path string) (T, error)) (T, error) {
	for n := 1; ; n++ {
		result, err := inDir(o.dir, func() (T, error) { return create(o.numbered(roleScratch, n)) })
		if !errors.Is(err, fs.ErrExist) {
			return result, err
		}
	}
}

// Write publishes a file if fill returns nil.
func Write(path string, flush bool, fill func(*os.File) error) error {
	o := entryAt(path)
	file, err := scratch(o, createNew)
	if err != nil {
		return err
	}
	published := false
	defer func() {
		if !published {
			file.Close()
			os.Remove(file.Name())
		}
	}()
	if err := fill(file); err != nil {
		return err
	}
	if flush {
		if err := syncFile(file); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	err = rename(file.Name(), o.path())
	published = err == nil
	return err
}

// ErrNotMade means that Stage's fill returned nil and made nothing.
var ErrNotMade = errors.New("nothing was made at the scratch path")

// Stage lends fill a scratch path with the output's own name, since tools go by
// extensions, and publishes it if fill returns nil.
func Stage(path string, isDir, flush bool, fill func(path string) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil && isDir && isLink(entryAt(path).path()) {
		path = target
	}
	o := entryAt(path)
	room, err := scratch(o, func(path string) (string, error) { return path, os.Mkdir(path, 0o777) })
	if err != nil {
		return err
	}
	defer removeAll(room) //nolint:errcheck // what stays is swept with the next debris
	staged := room + string(filepath.Separator) + o.name
	if isDir {
		if err := os.Mkdir(staged, 0o777); err != nil {
			return err
		}
	}
	if err := fill(staged); err != nil {
		return err
	}
	if made, err := isPresent(staged, isDir); err != nil {
		return err
	} else if !made {
		return ErrNotMade
	}
	if flush {
		if err := flushTree(staged); err != nil {
			return err
		}
	}
	if !isDir {
		return rename(staged, o.path())
	}
	return replaceDir(staged, o.path(), entryAt(staged).sibling(roleOld))
}

// replaceDir takes two steps, as no rename replaces a directory that has content.
func replaceDir(staged, path, old string) error {
	exists, err := present(path), replaceable(path, true)
	if err == nil && exists {
		err = moveDir(path, old)
	}
	if err != nil {
		return err
	}
	if err = moveDir(staged, path); err != nil && exists {
		err = errors.Join(err, moveDir(old, path))
	}
	return err
}

// moveDir moves even a read-only directory to another parent, which writes its "..".
func moveDir(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil || info.Mode()&0o200 != 0 {
		return rename(from, to)
	}
	if err = os.Chmod(from, info.Mode()|0o200); err != nil {
		return err
	}
	if err = rename(from, to); err != nil {
		to = from
	}
	return errors.Join(err, os.Chmod(to, info.Mode()))
}

// syncFile is a variable so that a test can make the disk fail.
var syncFile = (*os.File).Sync

// parallelFlushes lets the file system join the commits of a directory's files.
const parallelFlushes = 8

func flushTree(root string) error {
	info, err := lstat(root)
	if err != nil {
		return err
	} else if !info.isDir() {
		return flushFile(root, info.kind)
	}
	var group errgroup.Group
	group.SetLimit(min(parallelFlushes, parallel.FileShare()))
	err = filepath.WalkDir(followParents(root), func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			group.Go(func() error { return flushFile(path, entry.Type()) })
		}
		return err
	})
	return errors.Join(err, group.Wait())
}

// flushFile leaves directories and links to the journal, which commits them
// no later than the removal of the claim.
func flushFile(path string, mode fs.FileMode) error {
	if !mode.IsRegular() {
		return nil
	}
	file, err := openToFlush(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syncFile(file); err != nil {
		return fmt.Errorf("flushing to disk: %w", err)
	}
	return nil
}

// flushNames makes the renames in a directory durable, where it can be opened and the system flushes directories.
func flushNames(dir string) error {
	file, err := os.Open(cmp.Or(dir, "."))
	if err != nil {
		return nil
	}
	defer file.Close()
	if err := syncFile(file); errors.Is(err, syscall.EIO) {
		return fmt.Errorf("flushing to disk: %w", err)
	}
	return nil
}

// removeAll also removes read-only directories, which tools such as go leave.
func removeAll(root string) error {
	if err := os.RemoveAll(root); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(followParents(root), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the second removal reports what is left
		}
		return nil
	})
	return os.RemoveAll(root)
}
