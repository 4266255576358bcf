package soak

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unique"
)

// A disk models what a power cut can leave of a directory, from a snapshot before each call that changes it.
//
//   - Changes to names, and sizes set by ftruncate, reach it in order. Any number of the latest may be lost, back to
//     the last change to a file or directory that has been flushed.
//   - Each file has, by itself, any content that it has had since it was flushed, which may be newer than the names.
//     What was appended and lost is either absent, or reads as zeros.
type disk struct {
	root      string
	snapshots []snapshot
	pinned    map[inode]*os.File // so that no number is used twice

	changed, flushed, sized map[inode]int // the first two are indexes of snapshots
	committed               int
}

type inode uint64

// An image is all that is in a directory.
type image struct {
	names    map[string]inode
	contents map[inode]string // of regular files
}

// A snapshot is an image, with what was sure to be on the disk just then.
type snapshot struct {
	image
	flushed, sized map[inode]int
	committed      int
}

func newDisk(root string) *disk {
	return &disk{root: root, pinned: map[inode]*os.File{}, changed: map[inode]int{}, flushed: map[inode]int{}, sized: map[inode]int{}}
}

func (d *disk) close() {
	for _, file := range d.pinned {
		file.Close()
	}
}

func inodeOf(info fs.FileInfo) inode { return inode(info.Sys().(*syscall.Stat_t).Ino) }

func (d *disk) read() (image, error) {
	m := image{map[string]inode{}, map[inode]string{}}
	return m, filepath.WalkDir(d.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err != nil {
			return errors.Join(err, file.Close())
		}
		id := inodeOf(info)
		if m.names[strings.TrimPrefix(path, d.root)] = id; d.pinned[id] == nil {
			d.pinned[id] = file
		} else {
			defer file.Close()
		}
		if !entry.IsDir() {
			content := make([]byte, info.Size())
			n, _ := file.ReadAt(content, 0) // a short read differs from the next
			m.contents[id] = unique.Make(string(content[:n])).Value()
		}
		return nil
	})
}

func (m image) equal(other image) bool {
	return maps.Equal(m.names, other.names) && maps.Equal(m.contents, other.contents)
}

// observe takes a snapshot. Another thread's call may be under way, so it reads until nothing moves.
func (d *disk) observe() error {
	var last snapshot
	if len(d.snapshots) > 0 {
		last = d.snapshots[len(d.snapshots)-1]
	}
	now := last.image
	for settled := false; !settled; {
		again, err := d.read()
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || len(again.names) == 0) {
			return err
		}
		settled, now = err == nil && again.equal(now), again
	}
	if now.equal(last.image) && maps.Equal(d.flushed, last.flushed) && maps.Equal(d.sized, last.sized) {
		return nil
	}
	for _, pair := range [][2]image{{now, last.image}, {last.image, now}} {
		for name, id := range pair[0].names {
			if renamed := pair[1].names[name] != id; renamed || pair[0].contents[id] != pair[1].contents[id] {
				if d.changed[id] = len(d.snapshots); renamed && name != "" {
					d.changed[pair[0].names[strings.TrimSuffix(filepath.Dir(name), "/")]] = len(d.snapshots)
				}
			}
		}
	}
	d.snapshots = append(d.snapshots, snapshot{now, maps.Clone(d.flushed), maps.Clone(d.sized), d.committed})
	return nil
}

func (d *disk) flush(id inode) {
	d.flushed[id], d.committed = d.changed[id], max(d.committed, d.changed[id])
}

// versions lists what a file may hold after a cut at one snapshot that has left the names of an earlier one, oldest first.
func (d *disk) versions(id inode, names, cut int) (versions []string) {
	size, before := len(d.snapshots[names].contents[id]), 0
	for at := d.snapshots[cut].flushed[id]; at <= cut; at++ {
		content := d.snapshots[at].contents[id]
		if len(content) < before { // it was truncated or removed, which is in order with the names
			if at > names {
				break
			}
			versions = nil
		}
		before, versions = len(content), append(versions, content[:min(len(content), size)])
	}
	return slices.Compact(versions)
}

// A cut is one thing that a power cut can leave.
type cut struct {
	image
	about   string
	isFinal bool // the run had ended
}

// cutAt has choose pick each thing that is left to chance. 0 loses the most data, and the fewest names.
func (d *disk) cutAt(at int, choose func(n int) int) cut {
	names := at - choose(1+at-d.snapshots[at].committed)
	base := d.snapshots[names]
	m := image{base.names, map[inode]string{}}
	for _, id := range base.files() {
		versions, size := d.versions(id, names, at), len(base.contents[id])
		content, length := versions[choose(len(versions))], []int{min(size, base.sized[id]), size}[choose(2)]
		m.contents[id] = content + strings.Repeat("\x00", max(0, length-len(content)))
	}
	last := len(d.snapshots) - 1
	return cut{m, fmt.Sprintf("a cut at step %d of %d, with the names of step %d", at, last, names), at == last}
}

// cuts yields distinct images: that of each step with all unflushed data lost, and then up to so many at random.
func (d *disk) cuts(random *rand.Rand, more int) iter.Seq[cut] {
	return func(yield func(cut) bool) {
		seen := map[[sha256.Size]byte]bool{}
		isNew := func(c cut) bool {
			sum := c.sum()
			defer func() { seen[sum] = true }()
			return !seen[sum]
		}
		for at := range slices.Backward(d.snapshots) {
			if c := d.cutAt(at, func(int) int { return 0 }); isNew(c) && !yield(c) {
				return
			}
		}
		const exhausted = 1000 // draws in a row that bring nothing new
		for repeats := 0; more > 0 && repeats < exhausted; repeats++ {
			if c := d.cutAt(random.IntN(len(d.snapshots)), random.IntN); isNew(c) {
				if more, repeats = more-1, 0; !yield(c) {
					return
				}
			}
		}
	}
}

// files lists the regular files in the order of their names.
func (m image) files() (ids []inode) {
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		if _, isFile := m.contents[m.names[name]]; isFile {
			ids = append(ids, m.names[name])
		}
	}
	return ids
}

func (m image) sum() [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintln(hash, m.names)
	for _, id := range m.files() {
		fmt.Fprintln(hash, len(m.contents[id]), m.contents[id])
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// restore makes root hold the image, hard links included.
func (m image) restore(root string) error {
	err := os.RemoveAll(root)
	made := map[inode]string{}
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		id := m.names[name]
		if content, isFile := m.contents[id]; !isFile {
			err = errors.Join(err, os.Mkdir(root+name, 0o700))
		} else if first := made[id]; first != "" {
			err = errors.Join(err, os.Link(first, root+name))
		} else {
			made[id], err = root+name, errors.Join(err, os.WriteFile(root+name, []byte(content), 0o600))
		}
	}
	return err
}

// outline is short enough for a message.
func (m image) outline() string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		if content, isFile := m.contents[m.names[name]]; isFile {
			fmt.Fprintf(&lines, "  %s, %d bytes: %.24q\n", name, len(content), content)
		}
	}
	return lines.String()
}
