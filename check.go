package junban

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/junban/junban/internal/claim"
)

// maxChecks bounds the calls of Exists and ExistAll that overlap in one batch.
const maxChecks = 32

// A check finds out which of many outputs exist. Those that a cancel keeps it
// from reaching count as missing, and so are never skipped.
type check struct {
	ctx     context.Context
	outputs []Target
	status  []claim.Status
	errs    []error
	local   claim.Checker
}

// A shelf is the plain local outputs in one directory.
type shelf struct {
	dir     string
	members []int32
}

func (c *check) run() {
	c.status, c.errs = make([]claim.Status, len(c.outputs)), make([]error, len(c.outputs))
	shelves, bulks, singles := c.sort()

	inParallel(c.ctx, len(shelves)+len(bulks), func(job int) {
		if job < len(bulks) {
			c.checkBulk(bulks[job])
		} else {
			c.list(&shelves[job-len(bulks)])
		}
	})
	for _, s := range shelves {
		for _, i := range s.members {
			if c.status[i] != claim.Finished {
				singles = append(singles, i)
			}
		}
	}
	inParallel(c.ctx, len(singles), func(job int) { c.checkOne(singles[job]) })

	// Claims are looked at after outputs, and these are the claims above.
	inParallel(c.ctx, len(shelves), func(job int) {
		for _, i := range shelves[job].members {
			if c.status[i] != claim.Finished {
				continue
			} else if !c.local.Enclosed(shelves[job].dir) {
				return
			}
			c.status[i] = claim.Unfinished
		}
	})
}

// sort groups the outputs by how they can be checked.
func (c *check) sort() (shelves []shelf, bulks [][]int32, singles []int32) {
	shelfOf, bulkOf := map[string]int{}, map[any]int{}
	for i, output := range c.outputs {
		if place, ok := plainLocal(output); ok {
			dir, _ := claim.Split(place.path)
			at, ok := shelfOf[dir]
			if !ok {
				at, shelfOf[dir] = len(shelves), len(shelves)
				shelves = append(shelves, shelf{dir: dir})
			}
			shelves[at].members = append(shelves[at].members, int32(i))
		} else if bulk, ok := output.(BulkChecker); ok {
			c.errs[i] = func() (err error) {
				defer catch("BulkKey", &err)
				key := bulk.BulkKey()
				at, ok := bulkOf[key]
				if !ok {
					at, bulkOf[key] = len(bulks), len(bulks)
					bulks = append(bulks, nil)
				}
				bulks[at] = append(bulks[at], int32(i))
				return nil
			}()
		} else {
			singles = append(singles, int32(i))
		}
	}
	return shelves, bulks, singles
}

func (c *check) list(s *shelf) {
	queries := make([]claim.Query, len(s.members))
	for at, i := range s.members {
		place, _ := plainLocal(c.outputs[i])
		_, name := claim.Split(place.path)
		queries[at] = claim.Query{Name: name, IsDir: place.isDir}
	}
	claim.List(s.dir, queries)
	for at, i := range s.members {
		if queries[at].Finished {
			c.status[i] = claim.Finished
		}
	}
}

func (c *check) checkOne(i int32) {
	if place, ok := plainLocal(c.outputs[i]); ok {
		c.status[i], c.errs[i] = c.local.Alone(place.path, place.isDir)
		return
	}
	c.errs[i] = errGoexit // unless Exists returns
	defer catch("Exists", &c.errs[i])
	var exists bool
	if exists, c.errs[i] = c.outputs[i].Exists(c.ctx); exists && c.errs[i] == nil {
		c.status[i] = claim.Finished
	}
}

func (c *check) checkBulk(members []int32) {
	targets := make([]Target, len(members))
	for at, i := range members {
		targets[at] = c.outputs[i]
	}
	var exist []bool
	err := errGoexit
	defer func() {
		for at, i := range members {
			if c.errs[i] = err; err == nil && exist[at] {
				c.status[i] = claim.Finished
			}
		}
	}()
	defer catch("ExistAll", &err)
	if exist, err = targets[0].(BulkChecker).ExistAll(c.ctx, targets); err == nil && len(exist) != len(targets) {
		err = fmt.Errorf("ExistAll of a %T gave %d answers for %d targets", targets[0], len(exist), len(targets))
	}
}

// inParallel does n jobs beside the pool, and stops early when ctx is done.
func inParallel(ctx context.Context, n int, do func(job int)) {
	if n == 0 {
		return
	}
	var group errgroup.Group
	var next atomic.Int64
	var work func() error
	work = func() error {
		returned := false
		defer func() {
			if !returned { // a job called runtime.Goexit
				group.Go(work)
			}
		}()
		for job := int(next.Add(1)) - 1; job < n && ctx.Err() == nil; job = int(next.Add(1)) - 1 {
			do(job)
		}
		returned = true
		return nil
	}
	for range min(n, maxChecks, openFileShare()) {
		group.Go(work)
	}
	_ = group.Wait() // jobs keep their own errors
}

// openFileShare is how many files one kind of side work may have open.
func openFileShare() int { return max(1, claim.OpenFileLimit()/16) }

// A finding is why a task is due, or that it is not.
type finding struct {
	verdict verdict
	output  int32 // which of its outputs the verdict is about
}

type verdict uint8

const (
	noOutputs verdict = iota
	complete
	missing
	unfinished
	uncheckable // the error is in the task's detail
	redone      // by Force
	stale
)

// A survey is the findings for a range of tasks.
type survey struct {
	first    int32
	findings []finding // nil if no task has outputs
	errs     map[int32]error
}

func (s *survey) of(i int32) finding {
	if int(i-s.first) < len(s.findings) {
		return s.findings[i-s.first]
	}
	return finding{}
}

func (s *survey) fail(i int32, err error) {
	if s.errs == nil {
		s.errs = map[int32]error{}
	}
	s.errs[i] = err
	s.findings[i-s.first].verdict = uncheckable
}

// extend checks the outputs of the tasks that follow those surveyed, up to end.
func (s *survey) extend(ctx context.Context, n *nodes, end int32, sweep bool) {
	from := s.first + int32(len(s.findings))
	s.findings = append(s.findings, make([]finding, end-from)...)
	c := check{ctx: ctx, outputs: make([]Target, 0, end-from), local: claim.Checker{Above: localClaims(ctx), Sweep: sweep}}
	ends := make([]int32, end-from)
	for i := from; i < end; i++ {
		if n.is(i, forced) && !n.is(i, isInput) {
			s.findings[i-s.first].verdict = redone
		} else {
			c.outputs = appendOutputs(c.outputs, n.outputs.At(i))
		}
		ends[i-from] = int32(len(c.outputs))
	}
	c.run()
	for i, start := from, int32(0); i < end; i, start = i+1, ends[i-from] {
		f := &s.findings[i-s.first]
		for at := start; at < ends[i-from] && f.verdict != uncheckable; at++ {
			switch status := c.status[at]; {
			case c.errs[at] != nil:
				s.fail(i, fmt.Errorf("checking %s: %w", nameOf(c.outputs[at]), c.errs[at]))
			case status == claim.Finished && f.verdict == noOutputs:
				f.verdict = complete
			case status == claim.Missing && f.verdict <= complete:
				*f = finding{missing, at - start}
			case status == claim.Unfinished && f.verdict <= missing:
				*f = finding{unfinished, at - start}
			}
		}
	}
}

// nameOf is String for a message, which a broken target must not take down.
func nameOf(t Target) string { return fmt.Sprint(t) }
