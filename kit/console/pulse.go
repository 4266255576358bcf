package console

import (
	"context"
	"sync"
	"time"

	"github.com/junban/junban/kit/history"
)

const (
	historyPoll = 20 * time.Millisecond
	filesPoll   = 200 * time.Millisecond
)

// A pulse tells event streams when to look again. Other processes write the history and the files, so it polls:
// once for all streams, and only while there are any.
type pulse struct {
	history *history.Store
	library *library

	mu        sync.Mutex
	listeners map[*listener]bool
	stop      func() // ends the polling, and waits for that
}

// A listener's channels each hold one signal, so a slow stream holds up nobody.
type listener struct{ runs, flows chan struct{} }

// listen signals every change that is made after it returns.
func (p *pulse) listen() (l *listener, leave func()) {
	l = &listener{make(chan struct{}, 1), make(chan struct{}, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.listeners) == 0 {
		stamp, _ := p.library.stamp()
		ctx, cancel := context.WithCancel(context.Background())
		var polling sync.WaitGroup
		polling.Go(func() { p.pollHistory(ctx) })
		polling.Go(func() { p.pollFiles(ctx, stamp) })
		p.listeners, p.stop = map[*listener]bool{}, func() { cancel(); polling.Wait() }
	}
	p.listeners[l] = true
	return l, func() { p.leave(l) }
}

func (p *pulse) leave(l *listener) {
	p.mu.Lock()
	delete(p.listeners, l)
	last, stop := len(p.listeners) == 0, p.stop
	p.mu.Unlock()
	if last {
		stop()
	}
}

// pollHistory takes an error for a change, and leaves it to the streams to report.
func (p *pulse) pollHistory(ctx context.Context) {
	seen := int64(-1)
	every(ctx, historyPoll, func() {
		if revision, err := p.history.Revision(ctx); err != nil || revision != seen {
			seen = revision
			p.signal(func(l *listener) chan struct{} { return l.runs })
		}
	})
}

func (p *pulse) pollFiles(ctx context.Context, seen string) {
	every(ctx, filesPoll, func() {
		// A process that dies writes nothing. Reading the runs notices, and that is a change.
		_, _ = p.history.Runs(ctx, history.Filter{Status: history.Running, Limit: 1})
		if stamp, _ := p.library.stamp(); stamp != seen {
			seen = stamp
			p.signal(func(l *listener) chan struct{} { return l.flows })
		}
	})
}

func (p *pulse) signal(channel func(*listener) chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.listeners {
		select {
		case channel(l) <- struct{}{}:
		default:
		}
	}
}

// every calls do at each multiple of interval by the clock, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(time.Now().Truncate(interval).Add(interval))):
			do()
		}
	}
}
