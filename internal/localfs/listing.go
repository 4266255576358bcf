package localfs

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/output"
)

const (
	// Reading an entry costs about a tenth of the two calls that check one output.
	entriesPerOutput = 8
	minListed        = 16
)

// afterListing lets a test act at the worst moment.
var afterListing = func() {}

var indexes = sync.Pool{New: func() any { return new(column.Index) }}

// list finds finished files among the members, which are in one directory, faster
// than looking at each and at its claim. It gives up on a directory that is much
// larger than the question.
//
// A listing is not a snapshot: it can miss a claim that is made while it runs,
// and still see the half-written output. So unless the directory has not changed,
// claims are taken from a second listing, which sees each that was there throughout.
func list(outputs []output.Output, members []int32, found []output.Check) {
	if len(members) < minListed {
		return
	}
	dir, err := openToRead(cmp.Or(outputs[members[0]].(*Output).dir.spelt, "."))
	if err != nil {
		return
	}
	defer dir.Close()
	index := indexes.Get().(*column.Index)
	defer indexes.Put(index)
	index.Reset(len(members))
	began, unstamped := time.Now(), 0
	for _, i := range members {
		if o := outputs[i].(*Output); o.isDir || len(o.name) > longName {
			continue
		} else if !found[i].WantStamp {
			unstamped++
			index.Set(maphash.String(seed, o.name), i, func(int32) bool { return false })
		} else if m, err := lstatIn(dir, o.name); err == nil && m.isRegular() {
			found[i].Status, found[i].Stamp = output.Finished, m.trustedStamp(began)
		}
	}
	l := listing{dir: dir, limit: entriesPerOutput * len(members)}
	before, _ := fstat(dir)
	complete := l.read(func(name []byte, regular bool) {
		if unstamped > 0 && regular {
			index.Find(maphash.Bytes(seed, name), func(i int32) bool {
				if outputs[i].(*Output).name == string(name) {
					found[i].Status = output.Finished
				}
				return false // an External may be the same file
			})
		}
	})
	afterListing()
	if after, _ := fstat(dir); complete && unstamped > 0 && (after != before || !before.settled(began)) {
		complete = l.read(func([]byte, bool) {})
	}
	if slices.Sort(l.claimed); !complete || l.claimed != nil {
		for _, i := range members {
			if _, claimed := slices.BinarySearch(l.claimed, Fold(outputs[i].(*Output).name)); claimed || !complete {
				found[i].Status = output.Missing // to be looked at alone
			}
		}
	}
}

type listing struct {
	dir     *os.File
	limit   int
	claimed []string
}

// read visits each entry, and notes those that have claims.
func (l *listing) read(visit func(name []byte, regular bool)) (complete bool) {
	_, err := l.dir.Seek(0, io.SeekStart)
	return err == nil && readNames(l.dir, l.limit, func(name []byte, regular bool) {
		if visit(name, regular); name[0] == '.' {
			if claimed, ok := bytes.CutSuffix(name[1:], []byte(marker+roleClaim)); ok {
				l.claimed = append(l.claimed, Fold(string(claimed)))
			}
		}
	})
}
