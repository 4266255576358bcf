package localfs

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io/fs"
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
	d := outputs[members[0]].(*Output).dir
	dir, err := d.open()
	if err != nil {
		return
	}
	defer dir.Close()
	l, limit := d.ahead.Swap(nil), entriesPerOutput*len(members)
	if l == nil || !l.stillTrue(dir) {
		l = readListing(dir, limit)
	}
	if l != nil {
		l.match(dir, outputs, members, found)
		afterListing()
		l = l.confirm(d, limit)
	}
	if l != nil && l.claimed == nil {
		return
	}
	for _, i := range members {
		if l == nil || l.claims(outputs[i].(*Output).name) {
			found[i].Status = output.Missing // to be looked at alone
		}
	}
}

func (d *directory) open() (*os.File, error) { return openToRead(cmp.Or(d.spelt, ".")) }

// A listing is what a directory held.
type listing struct {
	files   []byte   // the names of the regular ones, each ended by a zero
	claimed []string // the names that have claims, sorted
	dir     meta     // before it was read
	settled bool     // any later change shows in that
}

// readListing returns nil if it cannot read all within the limit.
func readListing(dir *os.File, limit int) *listing {
	began := time.Now()
	m, err := fstat(dir)
	l := &listing{dir: m, settled: m.settled(began), files: make([]byte, 0, min(int(m.size)/2, 8*limit))}
	if err != nil || !readNames(dir, limit, l.add) {
		return nil
	}
	slices.Sort(l.claimed)
	return l
}

func (l *listing) add(name []byte, kind fs.FileMode) {
	if kind.IsRegular() {
		l.files = append(append(l.files, name...), 0)
	}
	if claimed, ok := claimedBy(name); ok {
		l.claimed = append(l.claimed, claimed)
	}
}

// claimedBy returns the folded name of the output that a directory entry is the claim of.
func claimedBy(name []byte) (string, bool) {
	if name[0] != '.' {
		return "", false
	}
	claimed, ok := bytes.CutSuffix(name[1:], []byte(marker+roleClaim))
	return Fold(string(claimed)), ok
}

// confirm returns l, or a new listing if the directory has changed. It opens that again, as an open one may answer from a cache.
func (l *listing) confirm(d *directory, limit int) *listing {
	dir, err := d.open()
	if err != nil {
		return nil
	}
	defer dir.Close()
	if l.stillTrue(dir) {
		return l
	}
	return readListing(dir, limit)
}

func (l *listing) stillTrue(dir *os.File) bool {
	now, err := fstat(dir)
	return err == nil && l.settled && now == l.dir
}

func (l *listing) claims(name string) bool {
	_, claimed := slices.BinarySearch(l.claimed, Fold(name))
	return claimed
}

func (l *listing) match(dir *os.File, outputs []output.Output, members []int32, found []output.Check) {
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
	for rest := l.files; unstamped > 0 && len(rest) > 0; {
		var name []byte
		name, rest, _ = bytes.Cut(rest, []byte{0})
		index.Find(maphash.Bytes(seed, name), func(i int32) bool {
			if outputs[i].(*Output).name == string(name) {
				found[i].Status = output.Finished
			}
			return false // an External may be the same file
		})
	}
}
