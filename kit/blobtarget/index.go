package blobtarget

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
)

const (
	indexFormat = 1
	// An index is written again once one state in this many has been missing from it.
	staleShare = 50
	// It holds the states of other runs too, up to this many times as many as were asked for.
	indexSlack = 8
)

// An index is a copy of many states in one object, so that a run need not fetch each. It is only a
// cache: a copy counts if a listing has just shown its version, and no error of its own fails a run.
type index struct {
	bucket   *Bucket
	dir, key string
	asked    []string // the keys of the states

	mu      sync.Mutex
	stored  indexFile
	changed int
}

type indexFile struct {
	Format int                   `json:"format"`
	States map[string]indexEntry `json:"states"` // by key, from the index's directory
}

type indexEntry struct {
	Version string `json:"version"`
	Text    string `json:"text"`
}

// openIndex returns the index for the listed states. It lies in the directory that they share, and its
// name has the order of their number, so that a small run neither reads nor replaces a large one's.
func (b *Bucket) openIndex(ctx context.Context, states map[string]*entry, atEnd func(func(context.Context))) *index {
	x := &index{bucket: b, asked: slices.Sorted(maps.Keys(states))}
	shared := commonPrefix(x.asked)
	x.dir = shared[:strings.LastIndexByte(shared, '/')+1]
	x.key = fmt.Sprint(x.dir, roleInfix, roleIndex, bits.Len(uint(len(states)))/2)
	if x.load(ctx) != nil || x.stored.Format != indexFormat || x.stored.States == nil {
		x.stored = indexFile{indexFormat, map[string]indexEntry{}}
	}
	if atEnd != nil {
		for _, key := range x.asked {
			b.indexes.Store(key, x)
		}
		atEnd(x.close)
	}
	return x
}

func (x *index) load(ctx context.Context) error {
	r, _, err := x.bucket.open(ctx, x.key)
	if err != nil {
		return err
	}
	defer r.Close()
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if _, err := text.ReadFrom(unzipped); err != nil { // to the end, where the checksum is
		return err
	}
	return json.Unmarshal(text.Bytes(), &x.stored)
}

// get returns a state's text, or nil. The index may be nil.
func (x *index) get(key, version string) []byte {
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.stored.States[key[len(x.dir):]]; e.Version == version && version != "" {
		return []byte(e.Text)
	}
	return nil
}

// noteState tells the open index for a state, if there is one, of a version that has been read or written.
func (b *Bucket) noteState(key string, text []byte, version string) {
	open, ok := b.indexes.Load(key)
	if !ok {
		return
	}
	x := open.(*index)
	x.mu.Lock()
	defer x.mu.Unlock()
	if name := key[len(x.dir):]; x.stored.States[name].Version != version {
		x.stored.States[name] = indexEntry{version, string(text)}
		x.changed++
	}
}

func (x *index) close(ctx context.Context) {
	for _, key := range x.asked {
		x.bucket.indexes.CompareAndDelete(key, x)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.changed < max(minKeysToList, len(x.asked)/staleShare) {
		return
	}
	for name := range x.stored.States {
		if _, asked := slices.BinarySearch(x.asked, x.dir+name); !asked && len(x.stored.States) > indexSlack*len(x.asked) {
			delete(x.stored.States, name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	if json.NewEncoder(w).Encode(x.stored) == nil && w.Close() == nil {
		if body, err := readBody(&zipped); err == nil {
			_, _ = x.bucket.send(ctx, x.key, body, label{}, condition{})
		}
	}
}
