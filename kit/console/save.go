package console

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/junban/junban/kit/flow"
)

// save writes d over the given revision of its file, or as a new file if revision is empty.
func (l *library) save(d *document, revision string) error {
	if err := l.permit(d); err != nil {
		return err
	}
	return l.exclusively(func() error {
		if err := l.expect(d.File, revision); err != nil {
			return err
		}
		name, err := l.resolve(d.File)
		if err != nil {
			return err
		}
		// An editor takes no lock, so look once more after the slow part.
		return replaceFile(l.root, name, []byte(d.Source), func() error { return l.expect(d.File, revision) })
	})
}

func (l *library) remove(file, revision string) error {
	return l.exclusively(func() error {
		if err := l.expect(file, revision); err != nil {
			return err
		}
		return l.root.Remove(file)
	})
}

// exclusively keeps out the saves of every console on the directory.
func (l *library) exclusively(change func() error) error {
	path, err := l.statePath("save.lock")
	if err != nil {
		return err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

func (l *library) expect(file, revision string) error {
	_, err := l.readRevision(file, revision)
	return err
}

// readRevision returns file's text if it has that revision. An empty revision stands for no file.
func (l *library) readRevision(file, revision string) ([]byte, error) {
	if err := checkName(file); err != nil {
		return nil, err
	}
	_, err := l.root.Lstat(file)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && revision == "":
		return nil, nil
	case absent:
		return nil, refuse(http.StatusConflict, "conflict", "%s has been deleted since you opened it", file)
	case err != nil:
		return nil, err
	case revision == "":
		return nil, refuse(http.StatusConflict, "exists", "%s exists; choose another name", file)
	}
	// A rename would pay no heed to the file's own permissions.
	if info, err := l.root.Stat(file); err == nil && info.Mode().Perm()&0o222 == 0 {
		return nil, refuse(http.StatusForbidden, "forbidden", "%s is read-only", file)
	}
	source, err := l.read(file)
	if err == nil && revisionOf(source) != revision {
		return nil, refuse(http.StatusConflict, "conflict", "%s has changed since you opened it; load it again, or save under another name", file)
	}
	return source, err
}

// resolve follows links, so that a save changes the file and leaves the link.
func (l *library) resolve(file string) (string, error) {
	target, err := filepath.EvalSymlinks(l.path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	dir, dirErr := filepath.EvalSymlinks(l.dir)
	if err := errors.Join(err, dirErr); err != nil {
		return "", err
	}
	return filepath.Rel(dir, target)
}

// replaceFile gives name the content data, all or nothing, and keeps its permissions. At the last moment it asks check.
func replaceFile(root *os.Root, name string, data []byte, check func() error) error {
	scratch := filepath.Join(filepath.Dir(name), ".junban-save-"+rand.Text())
	f, err := root.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(scratch) }() // it is gone if all went well
	if old, statErr := root.Stat(name); statErr == nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = f.Write(data)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	if err := root.Rename(scratch, name); err != nil {
		return err
	}
	if dir, err := root.Open(filepath.Dir(name)); err == nil {
		_ = dir.Sync() // not every system can, and the file is whole either way
		_ = dir.Close()
	}
	return nil
}

// permit refuses what may not be saved even as a draft, since a program with more rights might one day run it.
func (l *library) permit(d *document) error {
	if !isFlow([]byte(d.Source)) {
		return append(d.Problems, flow.Problem{File: d.File, Message: "this is not a flow: it has no jobs key"})
	}
	if d.graph != nil || d.parsed == nil {
		return nil
	}
	usesShell := d.parsed.OnSuccess != "" || d.parsed.OnFailure != ""
	for _, job := range d.parsed.Jobs {
		usesShell = usesShell || job.Sh != ""
		if job.Flow != "" && l.leaves(job.Flow) {
			return flow.Problems{{File: d.File, Job: job.Name, Message: fmt.Sprintf("cannot include %q: it is not a path within the flows' directory", job.Flow)}}
		}
	}
	if usesShell && !l.loader.AllowShell {
		return d.Problems
	}
	return nil
}

func (l *library) leaves(include string) bool {
	if !filepath.IsLocal(include) {
		return true
	}
	_, err := l.root.Stat(include)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}
