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

	// Claims are looked at after outputs, and these are the claims above. A cancel
	// must not cut this short, or what has been found so far would count as finished.
	inParallel(context.WithoutCancel(c.ctx), len(shelves), func(job int) {
		for _, i := range shelves[job].members {
			if c.status[i] != claim.Finished {
				continue
			} else if !c.local.Enclosed(shelves[job].dir) {
				return
			}
			c.status[i] = claim.Enclosed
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
	if exists, c.errs[i] = finishedTarget(c.ctx, c.outputs[i]); exists && c.errs[i] == nil {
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

// tryAll is inParallel for jobs that can fail, and returns each one's error.
func tryAll(ctx context.Context, n int, method string, do func(job int) error) []error {
	errs := make([]error, n)
	inParallel(ctx, n, func(job int) {
		errs[job] = errGoexit // unless do returns
		defer catch(method, &errs[job])
		errs[job] = do(job)
	})
	return errs
}

// openFileShare is how many files one kind of side work may have open.
func openFileShare() int { return max(1, claim.OpenFileLimit()/16) }

// stillFinished checks again outputs that were finished at the start of the run.
// It spares the look at every directory above them, which is most of the cost.
func stillFinished(ctx context.Context, outputs []Target) (bool, error) {
	c := check{ctx: ctx, outputs: outputs, status: make([]claim.Status, len(outputs)), errs: make([]error, len(outputs))}
	for i := range outputs {
		if c.checkOne(int32(i)); c.status[i] != claim.Finished {
			return false, c.errs[i]
		}
	}
	return true, nil
}
