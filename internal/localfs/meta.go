package localfs

import (
	"io/fs"
	"math/bits"
	"time"

	"github.com/junban/junban/internal/record"
)

// A fileID tells one file from every other that exists at the same time.
type fileID struct{ device, inode uint64 }

// meta is what the system says of a file. Times are in nanoseconds since 1970.
type meta struct {
	id       fileID
	kind     fs.FileMode
	links    uint32
	foreign  bool // it is another user's
	size     int64
	modified int64
	changed  int64 // unlike modified, it cannot be set back
}

func (m meta) isDir() bool     { return m.kind&fs.ModeDir != 0 }
func (m meta) isLink() bool    { return m.kind&fs.ModeSymlink != 0 }
func (m meta) isRegular() bool { return m.kind == 0 }

// edit leaves the device out, since its number may change at a restart.
func (m meta) edit() uint64 { return mix(mix(mix(1, m.id.inode), uint64(m.size)), uint64(m.modified)) }

func (m meta) stamp() record.Stamp { return record.Stamp(mix(m.edit(), uint64(m.changed)) | 1) }

// trustedStamp is the Stamp of a regular file's Look, given a time from before its stat.
func (m meta) trustedStamp(now time.Time) record.Stamp {
	if !m.isRegular() || m.changed == 0 || !m.settled(now) {
		return 0
	}
	return record.Stamp(mix(0, uint64(m.stamp())) | 1)
}

// mix is stored, so it must stay as it is.
func mix(hash, value uint64) uint64 {
	hash = (bits.RotateLeft64(hash, 23) ^ value) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

// File clocks tick coarsely, so a second edit within one tick leaves the times as they were.
const fineTick, coarseTick = 20 * time.Millisecond, 2 * time.Second

// untilSettled returns how long it is until any edit is sure to change the stamp.
func (m meta) untilSettled(now time.Time) time.Duration {
	tick := fineTick
	if m.changed%int64(10*time.Millisecond) == 0 {
		tick = coarseTick
	}
	return time.Duration(m.changed-now.UnixNano()) + tick
}

func (m meta) settled(now time.Time) bool { return m.untilSettled(now) <= 0 }
