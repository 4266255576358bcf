package junban

import (
	"context"
	"fmt"
	"reflect"
	"strconv"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/identity"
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
	// Output names what Run makes. A task whose outputs all exist is skipped,
	// unless they are out of date; a task with none runs once in every run.
	Output() Target
}

type hasPolicy interface{ Policy() Policy }

// ID returns a task's identity as text, the same in every process:
//
//	etl.Clean(Day=2027-01-02, Region="eu")
//
// A task is its type and the values of its fields, exported or not; T{} and
// &T{} are one task. Numbers, strings, and arrays, slices, maps and structs of
// them count by value, a time.Time by instant and offset, and a field that
// holds a Task by that task's identity. A long value ends in a hash.
//
// Any other pointer, func, channel or interface field is [ErrInvalidTask]
// unless it has the tag `junban:"-"`, which leaves it out of the ID. A left-out
// field must be == in all values of one task; funcs, maps and slices are not compared.
func ID(t Task) (string, error) {
	id, err := scheme.ID(t)
	return id, refusal(nil, err)
}

// TypeName returns the name of a task's type as its ID spells it, such as "etl.Clean".
func TypeName(t Task) string {
	if t == nil {
		return "nil"
	}
	return scheme.Kind(reflect.TypeOf(t)).Name
}

var scheme = &identity.Scheme{
	Task: reflect.TypeFor[Task](),
	Literals: map[reflect.Type]func(any) string{
		reflect.TypeFor[Date](): func(d any) string { return d.(Date).String() },
	},
	Builtins: map[reflect.Type]identity.Builtin{
		reflect.TypeFor[Func](): {Name: "Func", Unique: true, ID: func(f any) string { return f.(*Func).Name }},
		reflect.TypeFor[external](): {Name: "External", ID: func(e any) string {
			return "External(" + strconv.Quote(e.(*external).name) + ")"
		}},
	},
	Methods: identity.Methods{Base: reflect.TypeFor[Base](), Policy: reflect.TypeFor[hasPolicy](), Ready: reflect.TypeFor[attempt.Sensor]()},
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
	e := external{target: t}
	if t != nil {
		e.name = t.String()
	}
	return e
}

type external struct {
	Base
	name   string
	target Target `junban:"-"`
}

func (e external) Output() Target { return e.target }

func (e external) Run(ctx context.Context) error {
	for _, t := range Outputs(e.Output()) {
		if exists, err := finishedTarget(ctx, t); err != nil {
			return err
		} else if !exists {
			return missingInput(ctx, t)
		}
	}
	return nil
}

func missingInput(ctx context.Context, t Target) error {
	if o := localOutput(ctx, t); o != nil {
		if why := o.Explain(); why != "" {
			return fmt.Errorf("%w: %s is unfinished: %s", ErrMissingInput, t, why)
		}
	}
	return fmt.Errorf("%w: %s does not exist; put it there and run again", ErrMissingInput, t)
}

// Completed reports whether t has outputs and all of them exist. To learn
// whether they are up to date, use [Workflow.Plan].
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
	if s, ok := t.(attempt.Sensor); ok {
		return s.Ready(ctx)
	}
	return true, nil
}
