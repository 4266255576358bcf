package localfs

import (
	"io/fs"
	"math/bits"
	"sync"
)

// subdirs answers from one listing for a directory's many children, such as the partitions of a table.
type subdirs struct {
	mu    sync.Mutex
	asked uint
	plain map[string]bool // by folded name
}

// isPlain is true if it knows the child to be a directory, not a link, with no claim. It lists the parent once enough has
// been asked to repay that.
func (s *subdirs) isPlain(parent, name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked++; s.plain == nil && s.asked >= minListed && bits.OnesCount(s.asked) == 1 {
		s.plain = plainDirsIn(parent, 2*entriesPerOutput*int(s.asked))
	}
	return s.plain[Fold(name)]
}

// plainDirsIn returns nil if it cannot read all within the limit.
func plainDirsIn(parent string, limit int) map[string]bool {
	dir, err := openToRead(parent)
	if err != nil {
		return nil
	}
	defer dir.Close()
	var dirs, others []string
	if !readNames(dir, limit, func(name []byte, kind fs.FileMode) {
		if claimed, ok := claimedBy(name); ok {
			others = append(others, claimed)
		} else if kind == fs.ModeDir {
			dirs = append(dirs, Fold(string(name)))
		} else if !kind.IsRegular() { // a link may differ from a directory only in case
			others = append(others, Fold(string(name)))
		}
	}) {
		return nil
	}
	plain := make(map[string]bool, len(dirs))
	for _, name := range dirs {
		plain[name] = true
	}
	for _, name := range others {
		delete(plain, name)
	}
	return plain
}
