package blobtarget

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/junban/junban"
)

const (
	// commitTimeout keeps a silent store from hanging a run: no cancel reaches a commit.
	commitTimeout = time.Minute
	cleanUpGrace  = 10 * time.Second
)

var (
	errForced    = errors.New("another run has forced it since this attempt began, perhaps on new inputs; run again")
	errOvertaken = errors.New("another process made it meanwhile, so this attempt's work was dropped; run again")
	errContested = errors.New("another process is writing other bytes to it at the same time; run again")
)

// A claim makes an output's state unfinished before an attempt, and finished after a success.
// It locks out this process only, since a bucket has no lock that dies with its holder:
// two processes may both do the work, and conditional writes let only one finish it.
type claim struct {
	place
	target junban.Target
	kind   kind

	mu      sync.Mutex // a task may use its output from many goroutines
	state   state      // as last seen
	seen    *entry     // the object or marker, likewise
	mine    state      // the Tag, ForceID and Writer that this attempt works under
	resumed bool       // an earlier holder left it unfinished
	begun   bool
	before  string // the stamp at Begin, which is not this attempt's work
	assumed bool   // that there was nothing then is known only from the scan
	written bool
	record  []byte // what Commit is to store
	kept    string // the sentence on what was kept
}

// A kind is what differs between the claims of objects and of prefixes. Each method
// does the requests that its step needs, and returns the change to make to the state.
type kind interface {
	// beginLocked sees to what is there and Junban did not make. The change may be nil.
	beginLocked(context.Context, *claim) (func(*state), error)
	// madeLocked notes what the attempt has left as Junban's own. After a failure the change may be nil.
	madeLocked(ctx context.Context, c *claim, failed bool) (func(*state), error)
}

// claim takes the claim in this process, and then calls start.
func (p place) claim(ctx context.Context, target junban.Target, k kind, start func(*claim, context.Context) error) (junban.Claim, error) {
	c := &claim{place: p, target: target, kind: k}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := p.bucket.claims.LoadOrStore(p.stateKey, c); held {
		return nil, junban.ErrClaimed
	} else if err := start(c, ctx); err != nil {
		c.Release()
		return nil, describe("claim", target, err)
	}
	c.mine, c.resumed = c.state, c.state.Unfinished && !c.assumed
	return c, nil
}

// ownClaim returns the running task's claim on the target at p, or nil.
func (p place) ownClaim(ctx context.Context, target junban.Claimer) *claim {
	if c, claimed := p.bucket.claims.Load(p.stateKey); claimed && junban.Holds(ctx, target) {
		return c.(*claim)
	}
	return nil
}

func (c *claim) lookLocked(ctx context.Context) error {
	seen, s, err := c.look(ctx)
	if err == nil {
		c.seen, c.state = seen, s
	}
	return err
}

// startAfreshLocked is lookLocked for an object that had no state and was missing a moment ago.
// The write that begins the attempt then also shows that no other has, which saves the look.
func (c *claim) startAfreshLocked(ctx context.Context) error {
	err := c.updateLocked(ctx, func(s *state) error {
		if s.version != "" || s.Unfinished {
			return errNoChange
		}
		markUnfinished(s)
		c.mine = *s
		return nil
	})
	if c.assumed = c.state.Tag == c.mine.Tag; c.assumed || err != nil {
		return err
	}
	return c.lookLocked(ctx)
}

func (c *claim) updateLocked(ctx context.Context, change func(*state) error) (err error) {
	c.state, err = c.update(ctx, c.state, change)
	return err
}

func markUnfinished(s *state) {
	if !s.Unfinished || s.Tag == "" {
		s.Unfinished, s.Tag = true, rand.Text()
	}
}

// checkLocked says why this attempt may no longer work under s, if another process has been at it.
func (c *claim) checkLocked(s *state) error {
	switch {
	case s.version == "": // it has been deleted, perhaps with its directory
		s.Unfinished, s.Tag, s.ForceID, s.Writer = true, c.mine.Tag, c.mine.ForceID, c.mine.Writer
	case !s.Unfinished:
		return errOvertaken
	case s.Tag != c.mine.Tag || s.ForceID != c.mine.ForceID:
		return errForced
	}
	return nil
}

// takeOverLocked makes sure that what is there is unfinished, and stays so while this attempt replaces it.
// It adds to the parts that are known as Junban's.
func (c *claim) takeOverLocked(ctx context.Context, parts manifest) error {
	writer := rand.Text()
	err := c.updateLocked(ctx, func(s *state) error {
		err := c.checkLocked(s)
		s.Writer, s.Parts = writer, s.Parts.with(parts)
		return err
	})
	if err == nil {
		c.mine.Writer = writer
	}
	return err
}

func (c *claim) noteKeptLocked(sentence string) {
	if sentence != "" {
		c.kept = strings.TrimPrefix(c.kept+"; "+sentence, "; ")
	}
}

// made is Exists for the claim's holder.
func (c *claim) made(ctx context.Context) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written || !c.begun {
		return c.seen != nil, nil
	}
	now, err := c.bucket.stat(ctx, c.key)
	if err == nil {
		c.seen = now
	}
	return now != nil && now.stamp() != c.before, err
}

func (c *claim) currentRecord() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.begun {
		return c.record
	}
	return c.state.Record
}

// changeRecord holds an attempt's record back until Commit.
func (c *claim) changeRecord(ctx context.Context, change func(*state) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.begun {
		return c.updateLocked(ctx, change)
	}
	if s := (state{Record: c.record}); change(&s) == nil {
		c.record = s.Record
	}
	return nil
}

func (c *claim) Unfinished() bool { return c.mine.Unfinished }

func (c *claim) Owe(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return describe("mark", c.target, c.forceLocked(ctx))
}

func (c *claim) forceLocked(ctx context.Context) error {
	err := c.updateLocked(ctx, func(s *state) error {
		markUnfinished(s)
		s.ForceID = rand.Text()
		return nil
	})
	c.mine = c.state
	return err
}

func (c *claim) Begin(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change, err := c.kind.beginLocked(ctx, c)
	if err != nil {
		return "", describe("replace", c.target, err)
	}
	attempt, _ := junban.CurrentAttempt(ctx)
	err = c.updateLocked(ctx, func(s *state) error {
		justFinished := !s.Unfinished && s.version != "" && (c.mine.Unfinished || s.Tag != c.mine.Tag)
		if justFinished && !attempt.Redo || s.Unfinished && s.Tag != "" && change == nil {
			return errNoChange
		}
		if markUnfinished(s); change != nil {
			change(s)
		}
		return nil
	})
	if err != nil {
		return "", describe("mark", c.target, err)
	}
	c.mine, c.begun, c.before, c.record = c.state, true, c.seen.stamp(), c.state.Record
	return "", nil
}

// Flush has nothing to do: a store makes a write durable before it answers.
func (c *claim) Flush(context.Context) error { return nil }

func (c *claim) Commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.commitLocked(ctx)
	if errors.Is(err, errOvertaken) {
		err = c.concedeLocked(ctx)
	}
	if s3, ok := c.bucket.service.(s3Service); ok && c.resumed && err == nil {
		_, isPrefix := c.target.(Prefix)
		s3.abortUploads(ctx, c.bucket.store, c.key, isPrefix)
	}
	if c.kept != "" && err == nil {
		junban.NoteKept(ctx, c.kept)
	}
	return describe("commit", c.target, err)
}

func (c *claim) commitLocked(ctx context.Context) (err error) {
	made, flagged := func(*state) {}, false // what is only accepted is not Junban's
	if c.begun {
		if made, err = c.kind.madeLocked(ctx, c, false); err != nil {
			return err
		}
	}
	err = c.updateLocked(ctx, func(s *state) error {
		if err := c.checkLocked(s); err != nil {
			return err
		} else if s.Writer != c.mine.Writer {
			return errContested
		}
		flagged, *s = s.Flagged, state{Tag: s.Tag, Record: s.Record}
		if made(s); c.begun {
			s.Record = c.record
		}
		return nil
	})
	if flagged && err == nil {
		_ = c.bucket.remove(ctx, c.key+flagSuffix) // beside a state, it means nothing
	}
	return err
}

// concedeLocked is the end of an attempt whose output another has finished. That is a success if it has this one's bytes.
func (c *claim) concedeLocked(ctx context.Context) error {
	own := c.seen.checksum()
	if !c.begun || c.state.fits(c.seen) {
		return nil
	} else if err := c.lookLocked(ctx); err != nil {
		return err
	}
	// No condition holds back an outside tool.
	if !c.state.fits(c.seen) && c.seen.checksum() == own {
		return errors.Join(errContested, c.forceLocked(ctx))
	}
	return errOvertaken
}

// Abort leaves the output unfinished.
func (c *claim) Abort(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cleanUpGrace)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.begun {
		return c.kept, nil
	}
	change, err := c.kind.madeLocked(ctx, c, true)
	if change != nil && err == nil {
		err = c.updateLocked(ctx, func(s *state) error {
			if c.checkLocked(s) != nil || s.Writer != c.mine.Writer {
				return errNoChange
			}
			change(s)
			return nil
		})
	}
	return c.kept, describe("mark", c.target, err)
}

func (c *claim) Release() { c.bucket.claims.CompareAndDelete(c.stateKey, c) }
