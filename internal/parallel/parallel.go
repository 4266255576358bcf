// Package parallel does checks and other side work, beside the pool.
package parallel

import (
	"context"
	"errors"
	"runtime"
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
	if n > 0 {
		spread(ctx, n, min(maxWaits, FileShare()), do)
	}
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

// Ranges does n small pieces of the engine's own work, a range at a time.
func Ranges(n int, do func(from, to int)) {
	const size = 1024
	if n <= size {
		do(0, n)
		return
	}
	spread(context.Background(), (n+size-1)/size, runtime.GOMAXPROCS(0), func(job int) { do(job*size, min(n, (job+1)*size)) })
}

func spread(ctx context.Context, n, width int, do func(job int)) {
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
	for range min(n, width) {
		group.Go(work)
	}
	group.Wait()
}
