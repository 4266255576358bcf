package blobtarget

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/junban/junban"
)

const stateFormat = 1

// The roles of the objects that Junban keeps beside an output NAME, as .NAME.junban-ROLE.
// Hadoop, Spark and Athena pass over names that begin with a dot.
const (
	roleInfix  = ".junban-"
	roleMade   = "made"   // an object's state
	rolePrefix = "prefix" // a prefix's, outside it so as to outlive a tool that empties it
	roleKept   = "kept"
	roleIndex  = "index"
)

// flagSuffix names the object by which the first release marked its neighbour as unfinished.
const flagSuffix = ".junban-owed"

func sibling(key, role string) string {
	dir, name := path.Split(key)
	return dir + "." + name + roleInfix + role
}

// roleOf returns the role in one element of a key, or "" if that is not Junban's.
func roleOf(name string) string {
	if at := strings.LastIndex(name, roleInfix); at >= 0 && name[0] == '.' {
		return name[at+len(roleInfix):]
	}
	return ""
}

// A state is an output's claim and its record in one small object, so that one
// conditional write finishes the output and says what it was made from.
type state struct {
	Format int `json:"format"`

	Unfinished bool `json:"owed,omitempty"`
	// Tag is new each time that the output stops being finished. The attempts from then on put it on what they write.
	Tag string `json:"tag,omitempty"`
	// ForceID is new each time that a run forces the output. Only an attempt that began
	// afterwards may finish it, since an earlier one may have read old inputs.
	ForceID string `json:"debt,omitempty"`
	// Writer is new each time that an attempt sets about replacing what another may
	// have written. From then on that other cannot finish the output.
	Writer  string `json:"writer,omitempty"`
	Begun   bool   `json:"begun,omitempty"`   // an attempt may be writing under the prefix
	Flagged bool   `json:"flagged,omitempty"` // the first release's flag has yet to be deleted

	// Made is the checksum of the object or marker that may be replaced: Junban made it, or has kept a copy.
	Made   string   `json:"made,omitempty"`
	Parts  manifest `json:"parts,omitempty"` // likewise for a prefix's parts
	Record []byte   `json:"record,omitempty"`

	version string // of the object that holds it; "" if there is none
}

// encode gives an odd length exactly if the output is unfinished, so that a listing shows that.
func (s state) encode() []byte {
	s.Format = stateFormat
	text, _ := json.Marshal(s) // it holds nothing that can fail
	if unfinishedBySize(int64(len(text))) != s.Unfinished {
		text = append(text, '\n')
	}
	return text
}

func unfinishedBySize(size int64) bool { return size%2 == 1 }

// A place is where an output and its state are. The key of a prefix is that of its marker.
type place struct {
	bucket        *Bucket
	key, stateKey string
}

func (p place) decode(text []byte, version string) (s state, err error) {
	err = json.Unmarshal(text, &s)
	switch s.version = version; {
	case s.Format > stateFormat:
		return s, junban.Permanent(fmt.Errorf("a newer version of Junban wrote %s: upgrade this program", p.bucket.nameOf(p.stateKey)))
	case err != nil || s.Format < 1:
		return s, junban.Permanent(fmt.Errorf("%s is damaged; delete it, which takes the output beside it as it is", p.bucket.nameOf(p.stateKey)))
	}
	return s, nil
}

// flagged is the state of an output that has none stored.
func flagged(flag *entry) state { return state{Unfinished: flag != nil, Flagged: flag != nil} }

func (p place) readState(ctx context.Context) (state, error) {
	s, err := p.readStored(ctx)
	if s.version != "" || err != nil {
		return s, err
	}
	flag, err := p.bucket.stat(ctx, p.key+flagSuffix)
	return flagged(flag), err
}

// readStored is readState with no look for the first release's flag.
func (p place) readStored(ctx context.Context) (state, error) {
	text, version, err := p.bucket.read(ctx, p.stateKey)
	if version == "" || err != nil {
		return state{}, err
	}
	p.bucket.noteState(p.stateKey, text, version)
	return p.decode(text, version)
}

// fits reports whether a state may have been written with the object as it is in e.
func (s state) fits(e *entry) bool { return s.Unfinished || s.Made == "" || s.Made == e.checksum() }

// given returns the state that holds with the object in e. S3's condition cannot tell an object from
// a later one with the same bytes, so a write that was long on its way may replace a finished one.
// It then names as replaced the bytes that were finished, and the output is unfinished again.
func (s state) given(e *entry) state {
	if !s.fits(e) && e != nil && e.replaced == s.Made {
		s.Unfinished, s.Tag = true, ""
	}
	return s
}

// look returns an object and its state, as they were at one moment. The state is read second: it is
// unfinished before a write, so if it is not now, whatever was seen a moment ago has been committed.
func (p place) look(ctx context.Context) (e *entry, s state, err error) {
	for last := ""; ; last = s.version {
		if e, err = p.bucket.stat(ctx, p.key); err == nil {
			s, err = p.readState(ctx)
		}
		if err != nil || s.fits(e) || s.version == last {
			return e, s.given(e), err
		}
	}
}

// maxConflicts bounds the tries at a state. Each that fails is another process's success.
const maxConflicts = 50

// errNoChange tells update that the state is as it should be.
var errNoChange = errors.New("no change")

// update stores a change to s, the state as last seen. If another process has been
// quicker, change is called again on what that one left. It returns the latest state.
func (p place) update(ctx context.Context, s state, change func(*state) error) (state, error) {
	for range maxConflicts {
		next := s
		if err := change(&next); errors.Is(err, errNoChange) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		text := next.encode()
		written, err := p.bucket.put(ctx, p.stateKey, text, still(s.version))
		if err == nil {
			next.version = written.version
			p.bucket.noteState(p.stateKey, text, next.version)
			return next, nil
		} else if !errors.Is(err, errConflict) {
			return s, err
		}
		now, err := p.readState(ctx)
		if err != nil {
			return s, err
		} else if s = now; s.version != "" && bytes.Equal(s.encode(), text) { // the request was repeated after its answer was lost
			return s, nil
		}
	}
	return s, fmt.Errorf("%s keeps changing, or the store does not honour conditional writes", p.bucket.nameOf(p.stateKey))
}

// record is Record. c is the running task's claim, or nil.
func (p place) record(ctx context.Context, c *claim) ([]byte, error) {
	if c != nil {
		return c.currentRecord(), nil
	}
	s, err := p.readStored(ctx)
	return s.Record, err
}

// swapRecord is SwapRecord, likewise.
func (p place) swapRecord(ctx context.Context, c *claim, old, record []byte) (swapped bool, err error) {
	swap := func(s *state) error {
		if swapped = bytes.Equal(s.Record, old); !swapped {
			return errNoChange
		}
		s.Record = record
		return nil
	}
	if c != nil {
		err = c.changeRecord(ctx, swap)
	} else if s, readErr := p.readState(ctx); readErr != nil {
		return false, readErr
	} else {
		_, err = p.update(ctx, s, swap)
	}
	if p.bucket.denied(err) {
		err = fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return swapped && err == nil, err
}
