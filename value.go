package junban

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/value"
)

// Returns is embedded, in place of [Base], in a task that computes a T.
//
// If the task has no output, it runs in every run, and its value is kept in memory. If its
// output is a [FileTarget], the value is saved there as JSON, and it is skipped like any task.
// A value that is saved, or that is an input of a task with outputs, must survive JSON unchanged.
type Returns[T any] struct{ Base }

// A Producer is any task that embeds Returns[T].
type Producer[T any] interface {
	Task
	anyProducer
	produces(T)
}

func (Returns[T]) produces(T)              {} //nolint:unused // it lets T be inferred
func (Returns[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

type anyProducer interface{ valueType() reflect.Type }

// Return gives the running task its value. Without it, the task fails with [ErrMissingOutput].
func (Returns[T]) Return(ctx context.Context, v T) error {
	a := attempt.Of(ctx)
	if a == nil {
		return errors.New("Return was called outside a task; pass it the context that Run was given, or use package junbantest")
	}
	n := a.Host.Nodes()
	cell, task := n.Value(a.Node), taskAt(n, a.Node)
	if cell == nil { // it only calls a producer's Run, so nothing can ask for its value
		return nil
	} else if _, ok := task.(Producer[T]); !ok {
		return Permanent(fmt.Errorf("Return was given a %s, and the task returns a %s", reflect.TypeFor[T](), task.(anyProducer).valueType()))
	}
	open, err := cell.Set(a.Number, &v, func() error { return saveValue(ctx, n.Target(a.Node).(FileTarget), &v) })
	if !open {
		return errors.New("Return was called outside its task's Run; wait for the task's goroutines there")
	}
	return err
}

func saveValue(ctx context.Context, file FileTarget, v any) error {
	text, err := value.Encode(v)
	if err != nil {
		return Permanent(fmt.Errorf("its value cannot be saved: %w", err))
	}
	return file.Write(ctx, func(w io.Writer) error {
		_, err := w.Write(append(text, '\n'))
		return err
	})
}

// Get is [Need] for one task, and returns its value. For one of the running task's
// requirements it does not wait. All who get a value share it, so none may change it.
func Get[T any](ctx context.Context, t Producer[T]) (zero T, _ error) {
	a := attempt.Of(ctx)
	if a == nil {
		return zero, errors.New("junban.Get was called outside a task; pass it the context that Run was given, or use junban.Value after the run")
	}
	h := a.Host.(host)
	i, known := h.find(t)
	if !known || !a.HasInput(i) {
		if err := h.need(ctx, a, nil, []Task{t}); err != nil {
			return zero, err
		}
		i, _ = h.find(t)
	}
	return valueOf[T](ctx, h.Nodes(), i)
}

// Value returns the value of a task that succeeded or was skipped in a run.
func Value[T any](ctx context.Context, r *Report, t Producer[T]) (zero T, _ error) {
	i, ok := r.find(t)
	if !ok {
		return zero, fmt.Errorf("junban.Value: the run had no such %s", TypeName(t))
	}
	switch result := r.result(i); {
	case result.Err != nil:
		return zero, &TaskError{result.ID, result.Err}
	case result.State != Succeeded && result.State != Skipped || result.Cause.Kind == Unverified:
		return zero, fmt.Errorf("%s has no value, being %s: %s", result.ID, result.State, result.Reason)
	}
	return valueOf[T](ctx, r.inner.Nodes, i)
}

func valueOf[T any](ctx context.Context, n *graph.Nodes, i int32) (zero T, err error) {
	cell := n.Value(i)
	v := cell.Held()
	if v == nil && cell.Saved {
		v, err = cell.Load(func() (any, int, error) {
			v := new(T)
			size, err := loadValue(ctx, n.Target(i).(FileTarget), v)
			return v, size, err
		})
	} else if v == nil {
		err = Permanent(errors.New("it is kept in memory, and the task did not run in this process; to have it saved, give the task a file as its Output"))
	}
	if err != nil {
		return zero, fmt.Errorf("getting the value of %s: %w", n.ID(i), err)
	}
	return *v.(*T), nil
}

func loadValue(ctx context.Context, file FileTarget, into any) (size int, err error) {
	text, err := readAll(ctx, file)
	if err != nil {
		return 0, err
	} else if err := value.Decode(text, into); err != nil {
		return 0, Permanent(fmt.Errorf("%s does not hold a whole %s: %w; if that type has changed, raise the task's Version", file, reflect.TypeOf(into).Elem(), err))
	}
	return len(text), nil
}

// ValueInMemory reports whether t is a [Producer] with no output. An [Executor] that
// runs tasks in another process must refuse it, since its value would stay there.
func ValueInMemory(t Task) bool {
	_, ok := t.(anyProducer)
	return ok && t.Output() == nil
}
