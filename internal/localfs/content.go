package localfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

const (
	bufferSize = 64 << 10

	largeFile  = 64 << 10 // from here, a digest that a ledger remembers is cheaper than reading
	slowToRead = 1 << 20  // from here, waiting out a tick is cheaper than reading again next time

	// HugeFile is the size past which size and modification time stand for the content.
	HugeFile = 1 << 30
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Sum hashes a stream.
func Sum(ctx context.Context, r io.Reader) (record.Digest, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := r.Read(buffer[:])
		if hash.Write(buffer[:n]); errors.Is(err, io.EOF) {
			return record.Digest(hash.Sum(buffer[:0])), nil
		} else if err != nil {
			return record.Digest{}, err
		}
	}
	return record.Digest{}, ctx.Err()
}

// Probe looks at the output, and then at its claim.
func (o *Output) Probe(ctx context.Context) output.Probe {
	m, err := stat(o.path())
	claimed, _ := new(checker).claimed(o.real().entry(), output.HolderOf(ctx))
	claimed = claimed || isNoted(o.dir.likelyNotes(o.abs()), output.HolderOf(ctx))
	return output.Probe{Look: output.Look{Edit: m.edit(), Absent: err != nil}, Inode: m.id.inode, Unfinished: claimed}
}

// Look reads the metadata of the file, or of all that is in the directory.
func (o *Output) Look(ctx context.Context, r output.Reading) (output.Look, error) {
	_, look, err := o.sumUp(ctx, r, false)
	return look, err
}

// Digest hashes the file, or the names and contents of all that is in the directory.
// A link counts as what it leads to, unless that is nothing, or has been counted.
func (o *Output) Digest(ctx context.Context, r output.Reading) (record.Digest, output.Look, error) {
	return o.sumUp(ctx, r, true)
}

func (o *Output) sumUp(ctx context.Context, r output.Reading, read bool) (record.Digest, output.Look, error) {
	w := walk{ctx: ctx, root: o, Reading: r, read: read}
	began := time.Now()
	m, err := stat(o.path())
	if err != nil {
		return record.Absent, output.Look{Absent: true}, ignoreMissing(err)
	}
	digest, err := w.visit("", m, began)
	look := output.Look{Stamp: record.Stamp(w.stamp | 1), Edit: w.edit, Entries: w.entries, EmptyFile: m.isRegular() && m.size == 0}
	look.NoFile = m.isDir() && !w.sawFile
	look.OwnLink = o.isDir && o.target == nil && isLink(o.path())
	if w.unsettled {
		look.Stamp = 0
	}
	if ledger, ok := r.Cache.(*Ledger); ok && len(w.learnt) > 0 {
		_ = ledger.Save(ctx, w.learnt, false) // it only saves reading
	}
	return digest, look, err
}

// A walk sums up one output.
type walk struct {
	output.Reading
	ctx  context.Context
	root *Output
	read bool

	stamp, edit uint64
	entries     int32
	unsettled   bool
	sawFile     bool
	counted     map[fileID]bool // directories
	learnt      []output.Change
}

// visit takes a path below the root, which is "" or starts with a slash, and a time from before its stat.
func (w *walk) visit(below string, m meta, now time.Time) (record.Digest, error) {
	if m.isDir() {
		return w.directory(below, m)
	}
	digest, settled, err := record.Digest{}, m.settled(now), error(nil)
	if w.read {
		digest, settled, err = w.file(below, m, now)
	}
	if m.isRegular() {
		w.stamp, w.edit, w.unsettled = mix(w.stamp, uint64(m.stamp())), mix(w.edit, m.edit()), w.unsettled || !settled
	}
	return digest, err
}

func (w *walk) directory(below string, m meta) (record.Digest, error) {
	if w.counted == nil {
		w.counted = map[fileID]bool{}
	}
	w.counted[m.id] = true
	entries, err := os.ReadDir(w.root.path() + below)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) { // the task cannot read it either
		return record.Absent, nil
	} else if err != nil {
		return record.Digest{}, err
	}
	w.entries += int32(len(entries))
	hash, now := sha256.New(), time.Now()
	for _, entry := range entries {
		if err := w.ctx.Err(); err != nil {
			return record.Digest{}, err
		}
		inner := below + "/" + entry.Name()
		excepted, aboveOne := false, false
		if w.Except != nil {
			excepted, aboveOne = w.Except[w.root.abs()+inner]
		}
		if isOwn(entry.Name()) || excepted {
			continue
		}
		w.sawFile = w.sawFile || !entry.IsDir()
		stamp, edit := w.stamp, w.edit
		digest, err := w.entry(inner, now)
		if err != nil {
			return digest, err
		}
		if aboveOne && entry.IsDir() && w.stamp == stamp && w.edit == edit { // it is there only to hold outputs
			continue
		}
		w.addText(inner) // the whole path, since moving a directory leaves the times of its files alone
		fmt.Fprintf(hash, "%q %x\n", entry.Name(), digest)
	}
	return record.Digest(hash.Sum(nil)), nil
}

func (w *walk) entry(below string, now time.Time) (record.Digest, error) {
	path := w.root.path() + below
	m, err := stat(path)
	if err == nil && !w.counted[m.id] {
		digest, err := w.visit(below, m, now)
		if m.isDir() { // so that an empty directory is not an empty file
			digest[0] ^= 1
		}
		return digest, err
	}
	link, _ := os.Readlink(path)
	w.addText(link)
	return record.Sum("link " + link), nil
}

func (w *walk) addText(text string) {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	w.stamp, w.edit = mix(w.stamp, hash.Sum64()), mix(w.edit, hash.Sum64())
}

// file also reports whether any later edit will change the stamp.
func (w *walk) file(below string, m meta, now time.Time) (_ record.Digest, settled bool, _ error) {
	byMeta := func() record.Digest { return record.Sum(fmt.Sprint("file ", m.size, m.modified)) }
	switch {
	case !m.isRegular(): // reading a pipe would use it up
		return record.Sum("special"), true, nil
	case m.size > HugeFile:
		return byMeta(), true, nil
	}
	known := &w.root.dir.fs.digests
	if m.size >= largeFile {
		if digest, ok := known.Load(m.stamp()); ok {
			return digest.(record.Digest), true, nil
		}
	}
	if wait := m.untilSettled(now); wait > 0 && wait <= fineTick && m.size >= slowToRead {
		time.Sleep(wait)
		now = time.Now()
	}
	file, err := openToRead(w.root.path() + below)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) { // a task may only need it to be there
		return byMeta(), false, nil
	} else if err != nil {
		return record.Digest{}, false, err
	}
	defer file.Close()
	digest, err := Sum(w.ctx, file)
	if settled = m.settled(now); settled {
		after, _ := fstat(file)
		settled = after == m
	}
	if settled && err == nil && m.size >= largeFile {
		if known.Store(m.stamp(), digest); w.Cache != nil {
			w.learnt = append(w.learnt, digestChange(record.Relative(w.Cache.Home(), w.root.abs()+below), m.stamp(), digest))
		}
	}
	return digest, settled, err
}
