package junban

import (
	"context"
	"fmt"

	"github.com/junban/junban/internal/claim"
)

// A Task is one step of a workflow. Its type and the values of its fields are
// its identity: see [ID]. It may also have these methods:
//
//	Policy() Policy                          retries, timeout, priority, resources
//	Ready(ctx context.Context) (bool, error) a further condition, asked once its requirements are done
type Task interface {
	// Run makes the task's outputs.
	Run(ctx context.Context) error
	// Requires lists the tasks that must be done first.
	Requires() []Task
	// Output names what Run makes. A task whose outputs all exist is skipped; a
	// task with none runs once in every run.
	Output() Target
}

type hasPolicy interface{ Policy() Policy }

type sensor interface {
	Ready(ctx context.Context) (bool, error)
}

// Base gives a task that embeds it no requirements and no output.
type Base struct{}

// Requires returns nil.
func (Base) Requires() []Task { return nil }

// Output returns nil.
func (Base) Output() Target { return nil }

// Func makes a task without a type of its own. The task is the pointer, and its
// ID is Name, so build it once and share it.
type Func struct {
	Name   string
	After  []Task                          `junban:"-"`
	Target Target                          `junban:"-"`
	Do     func(ctx context.Context) error `junban:"-"` // nil: it only groups After
}

// Run calls Do.
func (f *Func) Run(ctx context.Context) error {
	if f.Do == nil {
		return nil
	}
	return f.Do(ctx)
}

// Requires returns After.
func (f *Func) Requires() []Task { return f.After }

// Output returns Target.
func (f *Func) Output() Target { return f.Target }

// External returns a task for an input that is made elsewhere. It is skipped
// when t exists, and fails with [ErrMissingInput] when it does not. If a task in
// the same graph makes t after all, or a [Dir] around it, it waits for that task.
func External(t Target) Task {
	e := external{target: []Target{t}}
	if t != nil {
		e.name = t.String()
	}
	return e
}

type external struct {
	Base
	name   string
	target []Target `junban:"-"` // a slice, so that it is not compared: the name says which it is
}

func (e external) Output() Target { return e.target[0] }

func (e external) Run(ctx context.Context) error {
	for _, t := range Outputs(e.Output()) {
		if exists, err := finishedTarget(ctx, t); err != nil {
			return err
		} else if !exists {
			return missingInput(t)
		}
	}
	return nil
}

func missingInput(t Target) error {
	if l, ok := t.(local); ok {
		if why := claim.Explain(l.place().path); why != "" {
			return fmt.Errorf("%w: %s is unfinished: %s", ErrMissingInput, t, why)
		}
	}
	return fmt.Errorf("%w: %s does not exist; put it there and run again", ErrMissingInput, t)
}

// doesNothing reports whether a task is the engine's own and has no work for an Executor.
func doesNothing(t Task) bool {
	f, isFunc := t.(*Func)
	return isFunc && f.Do == nil || isExternal(t)
}

func isExternal(t Task) bool {
	_, ok := t.(external)
	return ok
}

// Completed reports whether t has outputs and all of them exist.
func Completed(ctx context.Context, t Task) (bool, error) {
	if _, err := ID(t); err != nil {
		return false, err
	}
	outputs := Outputs(t.Output())
	if len(outputs) == 0 {
		return false, nil
	}
	return Targets(outputs).Exists(ctx)
}

// Ready reports whether every requirement of t that has outputs is completed,
// and t's own Ready method, if it has one, agrees.
func Ready(ctx context.Context, t Task) (bool, error) {
	if _, err := ID(t); err != nil {
		return false, err
	}
	for _, requirement := range t.Requires() {
		if _, err := ID(requirement); err != nil {
			return false, err
		}
		if exist, err := (Targets{requirement.Output()}).Exists(ctx); !exist || err != nil {
			return false, err
		}
	}
	if s, ok := t.(sensor); ok {
		return s.Ready(ctx)
	}
	return true, nil
}
