package localfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A Ledger holds the records of one directory. Processes append to it under a
// lock, and read it with none. It keeps no file open.
type Ledger struct {
	fs   *FS
	home string
	file entry

	mu      sync.RWMutex
	loaded  bool
	err     error // from the last read
	header  string
	end     int64 // of the frames that have been read
	seen    meta  // the file, when it was last read
	records table
	sampled bool
}

// Home returns its directory.
func (l *Ledger) Home() string { return l.home }

// Load reads the file if this run has not yet.
func (l *Ledger) Load(_ context.Context, key string) (string, error) {
	l.mu.RLock()
	for !l.loaded {
		l.mu.RUnlock()
		_ = l.Refresh() // its error is kept
		l.mu.RLock()
	}
	defer l.mu.RUnlock()
	return l.records.get(key), l.err
}

// Refresh reads what has been appended.
func (l *Ledger) Refresh() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loaded && l.err == nil {
		if now, err := statOpened(l.file.path()); now == l.seen && ignoreMissing(err) == nil {
			return nil
		}
	}
	if l.loaded, l.err = true, l.readLocked(); isGone(l.err) { // another NFS host has just rewritten it
		l.err = l.readLocked()
	}
	return l.err
}

func (l *Ledger) forgetLocked() { l.header, l.end, l.records = "", 0, table{} }

var user = os.Geteuid()

// chooseFileLocked turns to a ledger of this user's own where the directory's is
// another user's, and cannot be read or replaced.
func (l *Ledger) chooseFileLocked() (turned bool) {
	if l.file.name != ledgerName {
		return false
	}
	m, err := lstat(l.file.path())
	if err == nil && !m.foreign {
		return false
	}
	own := entry{l.file.dir, ledgerName + strconv.Itoa(user)}
	if turned = present(own.path()) || err == nil && (isSticky(l.home) || isUnreadable(l.file.path())); turned {
		l.file = own
		l.forgetLocked()
	}
	return turned
}

func isUnreadable(path string) bool {
	file, err := openToRead(path)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}

func (l *Ledger) readLocked() error {
	file, m, err := openBriefly(l.file.path(), false)
	if err != nil || m.foreign {
		if err == nil {
			file.Close()
		}
		if l.chooseFileLocked() || !errors.Is(err, fs.ErrNotExist) {
			file, m, err = openBriefly(l.file.path(), true)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		l.seen = meta{}
		l.forgetLocked()
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err = l.readUpToLocked(file, m); errors.Is(err, errDamaged) {
		return l.readAgainLocked(err)
	}
	return err
}

// readAgainLocked waits for a writer, which may have been replacing a frame that a kill had cut short.
// The file is whole even if it has lost its name by then, and the name may be a link.
func (l *Ledger) readAgainLocked(damage error) error {
	file, err := openToRead(l.file.path())
	if err != nil {
		return damage
	}
	defer release(file)
	if lock(file, shared|waiting) != nil {
		return damage
	}
	m, err := fstat(file)
	if err != nil {
		return err
	}
	return l.readUpToLocked(file, m)
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (l *Ledger) readUpToLocked(file io.ReaderAt, m meta) error {
	if l.seen = m; l.header != "" {
		header := make([]byte, headerSize)
		if _, err := file.ReadAt(header, 0); err != nil || string(header) != l.header || l.seen.size < l.end {
			l.forgetLocked()
		}
	}
	if l.seen.size == l.end {
		return nil
	}
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(l.seen.size-l.end))
	data := (*buffer)[:l.seen.size-l.end]
	n, err := file.ReadAt(data, l.end)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch err = l.parseLocked(data[:n]); {
	case errors.Is(err, errDamaged):
		return fmt.Errorf("%s is %w at byte %d; delete it, which takes the outputs beside it as they are, and force those that may be out of date", l.file.path(), err, l.end)
	case err != nil:
		return fmt.Errorf("%s: %w", l.file.path(), err)
	}
	return nil
}

func (l *Ledger) parseLocked(data []byte) error {
	text := string(data)
	if l.header == "" {
		if whole, err := checkHeader(data); !whole {
			return err
		}
		l.header, l.end, data, text = text[:headerSize], int64(headerSize), data[headerSize:], text[headerSize:]
	}
	l.records.addText(text)
	n, err := readFrames(data, l.end, func(start, keySize, valueSize int) {
		if stamp, digest, ok := parseDigest(l.records.add(start, keySize, valueSize)); ok {
			l.fs.digests.Store(stamp, digest)
		}
	})
	l.end += int64(n)
	return err
}

// Save appends the changes.
func (l *Ledger) Save(_ context.Context, changes []output.Change, durable bool) error {
	if l.fs.ReadOnly {
		return nil
	}
	l.mu.Lock()
	file, bloated, err := l.saveLocked(changes)
	l.mu.Unlock()
	if file == nil {
		return err
	}
	if durable {
		err = syncFile(file)
	}
	if err = errors.Join(err, file.Close()); err == nil && bloated {
		l.mu.Lock()
		defer l.mu.Unlock()
		_ = l.rewriteLocked(nil) // the changes are saved, and the next doubling tries again
	}
	return err
}

// saveLocked returns the file if it has appended to it. It replaces a ledger that is
// another user's, or that a copy of the tree shares by a hard link.
func (l *Ledger) saveLocked(changes []output.Change) (_ *os.File, bloated bool, _ error) {
	for {
		if l.header == "" {
			l.chooseFileLocked()
		}
		file, m, err := lockToWrite(l.file, l.file.path(), exclusive|waiting)
		switch {
		case err == nil && m.links <= 1:
			bloated, err := l.appendLocked(file, m, changes)
			if unlock(file); err != nil {
				return nil, false, errors.Join(err, file.Close())
			}
			return file, bloated, nil
		case err == nil:
			release(file)
			err = l.rewriteLocked(changes)
		case errors.Is(err, errForeign) && l.chooseFileLocked():
			continue
		case errors.Is(err, errForeign):
			err = l.rewriteLocked(changes)
		}
		if !errors.Is(err, errReplaced) {
			return nil, false, err
		}
	}
}

// framesLocked reads up to date the file, which is locked, and returns what must be added to it.
func (l *Ledger) framesLocked(file *os.File, m meta, changes []output.Change) (data []byte, _ error) {
	if l.loaded, l.err = true, l.readUpToLocked(file, m); l.err != nil {
		return nil, l.err
	}
	if l.header == "" {
		data = newHeader()
	}
	for _, c := range changes {
		if !c.Guarded || l.records.get(c.Key) == c.Was {
			data = appendFrame(data, c.Key, c.Record)
		}
	}
	return data, nil
}

func (l *Ledger) appendLocked(file *os.File, m meta, changes []output.Change) (bloated bool, _ error) {
	data, err := l.framesLocked(file, m, changes)
	start := l.end
	if err == nil && l.seen.size > start { // a kill cut the last frame short
		err = file.Truncate(start)
	}
	if err != nil {
		return false, err
	} else if _, err := file.WriteAt(data, start); err != nil {
		return false, err
	}
	if l.seen, err = fstat(file); err != nil { // under the lock, so that Refresh need not read this back
		return false, err
	}
	err = l.parseLocked(data)
	return err == nil && start > 0 && l.mayBeBloatedLocked(start), err
}

// smallLedger is the size below which a ledger is not worth a rewrite.
const smallLedger = 8 << 10

// mayBeBloatedLocked is true each time that the file doubles, and once in a run if
// a sample shows that most of its outputs have been deleted.
func (l *Ledger) mayBeBloatedLocked(before int64) bool {
	if l.end < smallLedger || l.sampled {
		return l.end >= smallLedger && bits.Len64(uint64(before)) != bits.Len64(uint64(l.end))
	}
	l.sampled = true
	const sample = 16
	tried, gone := 0, 0
	for key, value := range l.records.all {
		if !l.describesAnything(key, value) {
			gone++
		}
		if tried++; tried == sample {
			break
		}
	}
	return 2*gone > tried || l.mayBeBloatedLocked(before)
}

func (l *Ledger) describesAnything(key, value string) bool {
	if stamp, _, ok := parseDigest(key, value); ok {
		m, err := stat(record.Absolute(l.home, key[len(digestKey):]))
		return err == nil && m.stamp() == stamp
	} else if strings.HasPrefix(key, namedKey) || record.FlagsOf(value).Is(record.Disposable) {
		return true
	}
	// During an attempt only the claim is there, and the output may be back by the time that is gone.
	e := entry{l.file.dir, key}
	_, err := lstat(e.path())
	return !errors.Is(err, fs.ErrNotExist) || present(e.sibling(roleClaim)) || present(e.path())
}

// rewriteLocked replaces the file by one with the changes, and only what still counts. With no changes, it does so
// only if that is much smaller.
func (l *Ledger) rewriteLocked(changes []output.Change) error {
	r, err := lockToReplace(l.file, l.file.path(), waiting)
	if err != nil {
		return err
	}
	defer r.release()
	m, err := fstat(r.old)
	if err != nil {
		return err
	}
	data, err := l.framesLocked(r.old, m, changes)
	if err != nil {
		return err
	}
	err = l.parseLocked(data)
	compact := newHeader()
	for key, value := range l.records.all {
		if l.describesAnything(key, value) {
			compact = appendFrame(compact, key, value)
		}
	}
	if len(data) == 0 && int64(len(compact)) > l.end*3/4 {
		return nil
	}
	l.forgetLocked()
	l.loaded = false // whatever happens, it is read afresh
	if err != nil {
		return err
	}
	return r.publish(compact)
}
