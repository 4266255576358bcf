package localfs

import "sync"

// Discovery is one goroutine's work. Meanwhile another reads the ledgers and the
// listings of the directories that have many outputs. The scan uses what is still true.
type readAhead struct {
	queue   []*directory // guarded by the FS's lock
	running bool
	done    sync.WaitGroup
}

const (
	aheadFrom  = 128             // outputs in a directory
	aheadLimit = 128 * aheadFrom // entries, past which the rest of its outputs are not likely to repay the listing
)

func (f *FS) readAheadLocked(d *directory) {
	if f.ahead.queue = append(f.ahead.queue, d); f.ahead.running {
		return
	}
	f.ahead.running = true
	f.ahead.done.Go(func() {
		for d := f.nextAhead(); d != nil; d = f.nextAhead() {
			_ = d.ledger.Refresh() // the scan will have the error too
			if dir, err := d.open(); err == nil {
				d.ahead.Store(readListing(dir, aheadLimit))
				dir.Close()
			}
		}
	})
}

func (f *FS) nextAhead() (d *directory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ahead.running = len(f.ahead.queue) > 0; f.ahead.running {
		d, f.ahead.queue = f.ahead.queue[0], f.ahead.queue[1:]
	}
	return d
}

// ReadAhead starts reading ahead, until stop is called.
func (f *FS) ReadAhead() (stop func()) {
	f.eager = true
	return func() {
		f.mu.Lock()
		f.eager, f.ahead.queue = false, nil
		f.mu.Unlock()
		f.ahead.done.Wait()
	}
}
