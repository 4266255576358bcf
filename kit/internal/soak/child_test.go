//go:build unix

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/junban/junban"
)

// orderVariable turns the test binary into a process that carries out the order in it.
const orderVariable = "JUNBAN_SOAK_ORDER"

// hangLimit is far above what any run takes, even on a loaded machine.
const hangLimit = 3 * time.Minute

// An order is one run of a project.
type order struct {
	project
	Force  []int
	Afresh bool // a flow starts a new run
	Fail   bool // a task fails once it has written
	Fault  fault

	Args         []string  // a command line to run, in place of the nodes
	ServeThrough time.Time // a server stops once it has dealt with this time

	progress  io.Writer
	messages  io.Writer
	inherited []*os.File
}

// A run reports its progress as a stream of these bytes.
const (
	started  = 's' // it is about to call the engine
	working  = 'w' // a task is at work
	returned = 'r' // the engine has returned
)

func (o *order) report(event byte) { _, _ = o.progress.Write([]byte{event}) }

func (o *order) run(ctx context.Context) error {
	defer o.report(returned)
	w := junban.Workflow{Concurrency: o.Workers, NoSync: o.NoSync}
	if o.NoRecords {
		w.Defaults.OnChange = junban.Keep
	}
	if len(o.Args) > 0 {
		return o.runCommand(ctx, w, o.Args)
	} else if o.Flow {
		return o.runFlow(ctx, w)
	}
	if len(o.Force) > 0 {
		w.Force = func(t junban.Task) bool {
			s, ok := t.(step)
			return ok && slices.Contains(o.Force, s.Index)
		}
	}
	o.report(started)
	_, err := w.Run(ctx, o.steps(o.where(o.isRoot))...)
	return err
}

// runHere saves the project, and carries out the order in this process.
func (o order) runHere() error {
	if err := o.save(); err != nil {
		return err
	}
	var messages bytes.Buffer
	o.progress, o.messages = io.Discard, &messages
	if err := o.run(context.Background()); err != nil {
		return fmt.Errorf("%w:\n%s", err, &messages)
	}
	return nil
}

func TestMain(m *testing.M) {
	encoded, isChild := os.LookupEnv(orderVariable)
	if !isChild {
		os.Exit(m.Run())
	}
	o := order{progress: os.Stdout, messages: os.Stderr}
	err := errors.Join(json.Unmarshal([]byte(encoded), &o), os.Unsetenv(orderVariable))
	if err == nil {
		err = o.Fault.impose()
	}
	if err == nil {
		err = o.run(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // unlike os.Exit, it neither writes coverage under a fault nor lingers under the race detector
}

// A moment is when to kill a process: a delay after it has reported so many events. Counting events keeps the
// kills spread over the work however fast or loaded the machine is.
type moment struct {
	events int // 0 means never
	delay  time.Duration
}

// An ending is what became of a process.
type ending struct {
	killed  bool  // by SIGKILL, after it had called the engine and before that returned
	fired   bool  // the kill was sent
	worked  bool  // a task had begun, or the engine had returned
	err     error // it failed, crashed or hung, other than by the kill
	orderly bool  // err is what the engine returned
}

// spawn carries out the order in a new process.
func (o order) spawn(kill moment) ending {
	self, selfErr := os.Executable()
	encoded, err := json.Marshal(o)
	if err = errors.Join(selfErr, err); err != nil {
		return ending{err: err}
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) } // for its stacks
	cmd.Env = append(os.Environ(), orderVariable+"="+string(encoded), "LC_ALL=C", "GORACE=halt_on_error=1")
	var messages bytes.Buffer
	watch := &killer{moment: kill, cmd: cmd}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = watch, &messages, o.inherited
	err = cmd.Run()

	end := ending{fired: watch.fired, worked: len(watch.seen) > 1}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && watch.fired && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		end.killed = !slices.Contains(watch.seen, returned)
	} else if err != nil {
		end.err = fmt.Errorf("%w:\n%s", err, &messages)
		end.orderly = cmd.ProcessState.ExitCode() == 1 && slices.Contains(watch.seen, returned) && !strings.Contains(messages.String(), "panic")
	}
	return end
}

// A killer reads a process's progress, and kills it at its moment.
type killer struct {
	moment
	cmd   *exec.Cmd
	seen  []byte
	fired bool
}

func (k *killer) Write(events []byte) (int, error) {
	if k.seen = append(k.seen, events...); !k.fired && k.events > 0 && len(k.seen) >= k.events {
		pause(k.delay)
		k.fired = k.cmd.Process.Kill() == nil
	}
	return len(events), nil
}

// pause spins through a short delay, which a sleep would round up past the steps that it aims between.
func pause(delay time.Duration) {
	if delay >= time.Millisecond {
		time.Sleep(delay)
		return
	}
	for start := time.Now(); time.Since(start) < delay; { //nolint:revive // the condition is the work
	}
}
