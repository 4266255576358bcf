package console

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/yamledit"
)

// save writes d over the given revision of its file, or as a new file if revision is empty.
func (l *flowDir) save(d *document, revision string) error {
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
		mode, err := l.modeFor(name)
		if err != nil {
			return err
		}
		text := []byte(d.Source)
		if old, _ := l.readInRoot(name); !utf8.Valid(old) { // UTF-16, which read has made UTF-8
			if text, err = yamledit.EncodeLike(old, bytes.TrimPrefix(text, byteOrderMark)); err != nil {
				return err
			}
		}
		l.noteWhole(d)
		return flowstate.Replace(l.path(name), text, mode)
	})
}

// modeFor keeps a file's permissions. A new one can be read by those who can read the directory.
func (l *flowDir) modeFor(name string) (fs.FileMode, error) {
	if old, err := l.stat(name); err == nil {
		return old.Mode().Perm(), nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	dir, err := l.stat(".")
	if err != nil {
		return 0, err
	}
	return dir.Mode().Perm() & 0o644, nil
}

func (l *flowDir) remove(file, revision string) error {
	return l.exclusively(func() error {
		if err := l.expect(file, revision); err != nil {
			return err
		}
		return os.Remove(l.path(file))
	})
}

// exclusively keeps out the saves of every console on the directory.
func (l *flowDir) exclusively(change func() error) error {
	state, err := flowstate.Locate(l.dir, l.loader.State)
	if err != nil {
		return err
	}
	if err := state.Make("console"); err != nil {
		return err
	}
	lock := flowstate.NewLock(state.Path("console", "save.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

func (l *flowDir) expect(file, revision string) error {
	_, err := l.readRevision(file, revision)
	return err
}

// readRevision returns file's text if it has that revision. An empty revision stands for no file.
func (l *flowDir) readRevision(file, revision string) ([]byte, error) {
	if err := checkName(file); err != nil {
		return nil, err
	}
	_, err := os.Lstat(l.path(file))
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
	if info, err := l.stat(file); err == nil && info.Mode().Perm()&0o222 == 0 {
		return nil, refuse(http.StatusForbidden, "forbidden", "%s is read-only", file)
	}
	source, err := l.read(file)
	if err == nil && revisionOf(source) != revision {
		return nil, refuse(http.StatusConflict, "conflict", "%s has changed since you opened it; load it again, or save under another name", file)
	}
	return source, err
}

// resolve follows links, so that a save changes the file and leaves the link.
func (l *flowDir) resolve(file string) (string, error) {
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

// permit refuses what may not be saved even as a draft, since a program with more rights might one day run it.
func (l *flowDir) permit(d *document) error {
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
			return flow.Problems{{File: d.File, Job: job.Name, Message: fmt.Sprintf("cannot include %s: it is not a path within the flows' directory", echo.Quote(job.Flow))}}
		}
	}
	if usesShell && !l.loader.AllowShell {
		return d.Problems
	}
	return nil
}

func (l *flowDir) leaves(include string) bool {
	if !filepath.IsLocal(include) {
		return true
	}
	_, err := l.stat(include)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}
