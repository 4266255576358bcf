package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/junban/junban/kit/flow"
)

const exitBrokenPipe = 128 + 13 // as a shell reports SIGPIPE

// process is what signals, streams and the display know of one another.
type process struct {
	ownsProcess  bool
	mustWindDown atomic.Bool  // set before tasks can start; until then an interrupt has nothing to wait for
	suspensions  atomic.Int64 // counts each Ctrl-Z, and each return from one

	hurried <-chan struct{} // closed by an interrupt, or by hurry
	hurry   func()
}

// main is run, for a program that has the process to itself.
func (p *program) main(args []string) int {
	p.ownsProcess = true
	ctx := p.handleInterrupts()
	p.handleSuspends()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // not Ignore, which commands would inherit
	return reapingOrphans(func() int { return p.run(ctx, args) })
}

func (p *process) handleInterrupts() context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		if <-signals == os.Interrupt {
			stop(nil)
		} else { // a shutdown, timeout(1) or a lost terminal, which nobody may be watching
			stop(flow.ErrInterrupted)
		}
		if !p.mustWindDown.Load() {
			os.Exit(exitInterrupted)
		}
		for s := range signals {
			if s == os.Interrupt { // timeout(1) and others send one TERM twice
				os.Exit(exitInterrupted)
			}
		}
	}()
	return ctx
}

// readerGone ends the program quietly, as `| head` expects, unless that would leave tasks half done.
func (p *process) readerGone() {
	if p.ownsProcess && !p.mustWindDown.Load() {
		os.Exit(exitBrokenPipe)
	}
}
