package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// main is run, for a program that has the process to itself.
func (p *program) main(args []string) int {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		<-signals
		stop()
		if !p.mustWindDown.Load() {
			os.Exit(exitInterrupted)
		}
		for s := range signals {
			if s == os.Interrupt { // timeout(1) and others send one TERM twice
				os.Exit(exitInterrupted)
			}
		}
	}()
	return p.run(ctx, args)
}
