// Package parallel does checks and other side work, beside the pool.
package parallel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// ErrGoexit is the error of a call that never returned.
var ErrGoexit = errors.New("runtime.Goexit was called, perhaps by t.FailNow; return an error instead")

// maxWaits bounds the calls that overlap while they wait for a store or a disk.
const maxWaits = 32

// FileShare is how many files one kind of side work may have open.
func FileShare() int { return max(1, openFileLimit()/16) }

// Do does n jobs that may wait, and stops early when ctx is done.
func Do(ctx context.Context, n int, do func(job int)) {
	if n == 0 {
		return
	}
	var group sync.WaitGroup
	var next atomic.Int64
	var work func()
	work = func() {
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
	}
	for range min(n, maxWaits, FileShare()) {
		group.Go(work)
	}
	group.Wait()
}

// Try is Do for jobs that can fail. One that a cancel keeps from starting has that as its error.
func Try(ctx context.Context, n int, do func(job int) error) []error {
	errs := make([]error, n)
	Do(context.WithoutCancel(ctx), n, func(job int) {
		if errs[job] = ctx.Err(); errs[job] == nil {
			errs[job] = ErrGoexit // unless do returns
			errs[job] = do(job)
		}
	})
	return errs
}
