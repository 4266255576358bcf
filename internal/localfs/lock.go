package localfs

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Claims and ledgers are locked in a way that every file system allows. NFS gives an exclusive lock only on a file
// that is open for writing, so one that is open for reading gets a shared lock.
type lockMode uint8

const (
	exclusive lockMode = 0
	shared    lockMode = 1
	waiting   lockMode = 2 // without this, a lock that is held is output.ErrClaimed
)

var (
	errReplaced = errors.New("it was replaced or removed")
	errForeign  = errors.New("it is another user's")
)

// isGone is also true of a file that another NFS host removed while we had it open.
func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) }

// lockCurrent closes the file if it fails. A lock on a file that has lost its name locks nothing, so that is errReplaced.
func lockCurrent(file *os.File, mode lockMode) (locked meta, err error) {
	var current meta
	if err = lock(file, mode); err == nil {
		locked, err = fstat(file)
	}
	if err == nil {
		current, err = lstat(file.Name())
	}
	if isGone(err) || err == nil && current.id != locked.id {
		err = errReplaced
	}
	if err != nil {
		release(file)
	}
	return locked, err
}

// release unlocks first, since closing would not do while a child process has a copy.
func release(file *os.File) {
	unlock(file)
	file.Close()
}

// openOwn is openToLock, but tells a file that we may not write from a directory that we may not.
func openOwn(path string) (*os.File, error) {
	file, err := openToLock(path)
	if !errors.Is(err, fs.ErrPermission) {
		return file, err
	} else if present(path) {
		return nil, errForeign
	}
	file, createErr := createNew(path)
	if createErr == nil {
		file.Close()
	} else if !errors.Is(createErr, fs.ErrExist) {
		return nil, err
	}
	return nil, errReplaced // it was another user's a moment ago
}

// lockToWrite locks the claim or ledger at path, which belongs to e, and makes it and its directory if need be.
func lockToWrite(e entry, path string, mode lockMode) (*os.File, meta, error) {
	file, err := inDir(e.dir, func() (*os.File, error) { return openOwn(path) })
	if err != nil {
		return nil, meta{}, err
	}
	m, err := lockCurrent(file, mode)
	if err == nil && !replacesOpenFiles {
		err = giveWay(e, file, m, mode)
	}
	return file, m, err
}

// giveWay closes a file that has just been locked, if someone is replacing it.
func giveWay(e entry, file *os.File, locked meta, mode lockMode) error {
	for n := 1; ; n++ {
		next, err := openToRead(e.numbered(roleNext, n))
		if err != nil {
			break
		}
		defer release(next)
		if lock(next, shared) != nil {
			release(file)
			if err := lock(next, mode|shared); err != nil {
				return err
			}
			return errReplaced
		}
	}
	if current, err := lstat(file.Name()); err != nil || current.id != locked.id { // they have just finished
		release(file)
		return errReplaced
	}
	return nil
}

// A replacement is the sole right to replace a claim or a ledger, which need not be writable. A shared lock on the
// old file keeps writers out, and an exclusive one on the next keeps out others who would replace it.
type replacement struct {
	old, next *os.File
	passed    []*os.File // next files that other users' killed processes left
	published bool
}

func lockToReplace(e entry, path string, mode lockMode) (_ *replacement, err error) {
	r := new(replacement)
	defer func() {
		if err != nil {
			r.release()
		}
	}()
	for n := 1; r.next == nil; n++ {
		next, err := openOwn(e.numbered(roleNext, n))
		if errors.Is(err, errForeign) {
			if next, err = lockToRead(e.numbered(roleNext, n), mode); err == nil {
				r.passed = append(r.passed, next)
			}
		} else if err == nil {
			if _, err = lockCurrent(next, mode); err == nil {
				r.next = next
			}
		}
		if err != nil {
			return nil, err
		}
	}
	r.old, err = lockToRead(path, mode)
	return r, err
}

func lockToRead(path string, mode lockMode) (*os.File, error) {
	file, err := openToRead(path)
	if err == nil {
		_, err = lockCurrent(file, mode|shared)
	}
	if isGone(err) {
		return nil, errReplaced
	} else if err != nil {
		return nil, err
	}
	return file, nil
}

func (r *replacement) publish(data []byte) error {
	if _, err := r.next.WriteAt(data, 0); err != nil {
		return err
	} else if err := errors.Join(r.next.Truncate(int64(len(data))), syncFile(r.next)); err != nil {
		return err
	}
	path := r.old.Name()
	if !replacesOpenFiles { // from here on, giveWay keeps writers out
		release(r.old)
		r.old = nil
	}
	err := rename(r.next.Name(), path)
	r.published = err == nil
	return err
}

func (r *replacement) release() {
	if r.next != nil && !r.published {
		_ = unlink(r.next.Name()) // one that stays is used again
	}
	for _, file := range append(r.passed, r.old, r.next) {
		if file != nil {
			release(file)
		}
	}
}

// statOpened is stat with no cached size or times: NFS asks its server when a file is opened.
func statOpened(path string) (meta, error) {
	file, m, err := openBriefly(path, true)
	if err == nil {
		file.Close()
	}
	return m, err
}
