package console

import (
	"context"
	"sync"
	"time"

	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/tick"
	"github.com/junban/junban/kit/runner"
)

const (
	historyPoll = 20 * time.Millisecond
	filesPoll   = 200 * time.Millisecond
)

// A poller tells event streams when to look again. Other processes write the history and the files, so it polls:
// once for all streams, and only while there are any.
type poller struct {
	runner *runner.Runner
	flows  *flowDir

	mu        sync.Mutex
	listeners map[*listener]bool
	stop      func() // ends the polling, and waits for that
}

// A listener's channels each hold one signal, so a slow stream holds up nobody.
type listener struct{ runs, flows chan struct{} }

// listen signals every change that is made after it returns.
func (p *poller) listen() (l *listener, leave func()) {
	l = &listener{make(chan struct{}, 1), make(chan struct{}, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.listeners) == 0 {
		stamp, _ := p.flows.stamp()
		ctx, cancel := context.WithCancel(context.Background())
		var polling sync.WaitGroup
		polling.Go(func() { p.pollHistory(ctx) })
		polling.Go(func() { p.pollFiles(ctx, stamp) })
		p.listeners, p.stop = map[*listener]bool{}, func() { cancel(); polling.Wait() }
	}
	p.listeners[l] = true
	return l, func() { p.leave(l) }
}

func (p *poller) leave(l *listener) {
	p.mu.Lock()
	delete(p.listeners, l)
	last, stop := len(p.listeners) == 0, p.stop
	p.mu.Unlock()
	if last {
		stop()
	}
}

// pollHistory takes an error for a change, and leaves it to the streams to report.
func (p *poller) pollHistory(ctx context.Context) {
	var last *history.Store
	var seen int64
	tick.Every(ctx, historyPoll, func() {
		var revision int64
		store, err := p.runner.History()
		if err == nil {
			revision, err = store.Revision(ctx)
		}
		if err != nil || store != last || revision != seen {
			last, seen = store, revision
			p.signal(func(l *listener) chan struct{} { return l.runs })
		}
	})
}

func (p *poller) pollFiles(ctx context.Context, seen string) {
	tick.Every(ctx, filesPoll, func() {
		// A process that dies writes nothing. Reading the runs notices, and that is a change.
		_, _ = p.runner.Runs(ctx, history.Filter{Status: history.Running, Limit: 1})
		if stamp, _ := p.flows.stamp(); stamp != seen {
			seen = stamp
			p.signal(func(l *listener) chan struct{} { return l.flows })
		}
	})
}

func (p *poller) signal(channel func(*listener) chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.listeners {
		select {
		case channel(l) <- struct{}{}:
		default:
		}
	}
}
