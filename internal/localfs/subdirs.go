package localfs

import (
	"io/fs"
	"math/bits"
	"sync"
)

// subdirs answers from one listing for a directory's many children, such as the partitions of a table.
type subdirs struct {
	mu            sync.Mutex
	asked         uint
	listed, plain bool
}

// allPlain is true if it knows that the parent holds no link and no claim. It lists that once enough has been asked to repay it.
func (s *subdirs) allPlain(parent string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked++; s.listed || s.asked < minListed || bits.OnesCount(s.asked) != 1 {
		return s.plain
	}
	dir, err := openToRead(parent)
	if err != nil {
		return false
	}
	defer dir.Close()
	plain := true
	s.listed = readNames(dir, 4*entriesPerOutput*int(s.asked), func(name []byte, kind fs.FileMode) {
		_, isClaim := claimedBy(name)
		plain = plain && !isClaim && (kind == fs.ModeDir || kind.IsRegular())
	})
	s.plain = s.listed && plain
	return s.plain
}
