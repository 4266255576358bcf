package junbantest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/junbantest"
)

var errReal = errors.New("the real one ran")

// Rate would wait for a source, hold a resource, and require a file that is not there.
type Rate struct {
	junban.Returns[int]
	Saved bool
}

func (r Rate) Output() junban.Target {
	if r.Saved {
		return junban.File("rates", "rate.json")
	}
	return nil
}
func (Rate) Requires() []junban.Task             { return []junban.Task{junban.External(junban.File("feed"))} }
func (Rate) Policy() junban.Policy               { return junban.Policy{Resources: map[string]int{"api": 1}} }
func (Rate) Ready(context.Context) (bool, error) { return false, nil }
func (Rate) Run(context.Context) error           { return errReal }

type Heading struct{ junban.Base }

func (Heading) Output() junban.Target { return junban.File("parts", "heading") }
func (h Heading) Run(ctx context.Context) error {
	return os.WriteFile(junban.FileOf(ctx, h).Path, []byte("Real"), 0o666)
}

type Bill struct{ Path string }

var customer = junban.File("in", "customer")

func (b Bill) Output() junban.Target { return junban.File(b.Path) }
func (Bill) Requires() []junban.Task {
	return []junban.Task{Heading{}, junban.External(customer), Rate{Saved: true}}
}

func (Bill) Policy() junban.Policy {
	return junban.Policy{Retries: 5, Resources: map[string]int{"db": 2}}
}

func (b Bill) Run(ctx context.Context) error {
	heading, err1 := os.ReadFile(junban.FileOf(ctx, Heading{}).Path)
	name, err2 := os.ReadFile(customer.Path)
	saved, err3 := junban.Get(ctx, Rate{Saved: true})
	needed, err4 := junban.Get(ctx, Rate{})
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	return os.WriteFile(junban.FileOf(ctx, b).Path, fmt.Appendf(nil, "%s %s %d", heading, name, saved*needed), 0o666)
}

func inputs(more ...junbantest.StandIn) []junbantest.StandIn {
	return append(more, junbantest.File(junban.External(customer), "Ann"), junbantest.Value(Rate{Saved: true}, 6))
}

func TestATaskRunsOnStandInsInADirectoryOfItsOwn(t *testing.T) {
	home, _ := os.Getwd()
	for want, heading := range map[string]junbantest.StandIn{"Bill Ann 42": junbantest.File(Heading{}, "Bill"), "Real Ann 42": junbantest.Real(Heading{})} {
		junbantest.Run(t.Context(), t, Bill{"bill"}, inputs(heading, junbantest.Value(Rate{}, 7))...)
		assert.Equal(t, want, junbantest.Read(t, Bill{"bill"}))
	}
	assert.NoFileExists(t, filepath.Join(home, "bill"))
}

func TestWhatHasNoStandInIsNamedAndNotRun(t *testing.T) {
	report, err := junbantest.Try(t.Context(), t, Bill{"bill"}, inputs(junbantest.Real(Heading{}))...)
	require.ErrorContains(t, err, "Rate(Saved=false): the test has no stand-in")
	require.NotErrorIs(t, err, errReal)
	result, _ := report.Result(Bill{"bill"})
	assert.Equal(t, 1, result.Attempts)
}

func TestAStandInCanFail(t *testing.T) {
	down := errors.New("down")
	_, err := junbantest.Try(t.Context(), t, Bill{"bill"}, inputs(junbantest.Do(Heading{}, func(context.Context) error { return down }))...)
	assert.ErrorIs(t, err, down)
}

func TestRealDataIsOutOfReach(t *testing.T) {
	elsewhere := filepath.Join(t.TempDir(), "bill")
	require.NoError(t, os.WriteFile(elsewhere, []byte("real"), 0o666))
	t.Run("another test", func(t *testing.T) {
		_, err := junbantest.Try(t.Context(), t, Bill{elsewhere}, inputs()...)
		require.ErrorContains(t, err, "outside the test's directory")
	})
	assert.Equal(t, "real", junbantest.Read(t, Bill{elsewhere}))
}

// A stored target is in no directory.
type stored struct {
	name string
	made *bool
}

func (s stored) String() string                       { return s.name }
func (s stored) Exists(context.Context) (bool, error) { return *s.made, nil }

func TestARealStoreIsOutOfReach(t *testing.T) {
	for name, allowed := range map[string]bool{
		"mem://lake/a": true, "sql:test/a": true, "sql:test": true, "s3://lake/a": false, "sql:warehouse/a": false, "sql:test-not/a": false, "plain": false,
	} {
		output := stored{name, new(bool)}
		write := func(context.Context) error { *output.made = true; return nil }
		maker := &junban.Func{Name: "maker", Target: output, Do: write}
		reader := &junban.Func{Name: "reader", After: []junban.Task{maker}, Do: func(context.Context) error { return nil }}
		for task, standIns := range map[junban.Task][]junbantest.StandIn{maker: nil, reader: {junbantest.Do(maker, write)}} {
			*output.made = false
			_, err := junbantest.Try(t.Context(), t, task, append(standIns, junbantest.Scratch("sql:test"))...)
			if assert.Equal(t, allowed, *output.made, name); allowed {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "junbantest.Scratch")
			}
		}
	}
}

func TestAnExternalIsNotWrittenInARealStore(t *testing.T) {
	input, stopped := junban.External(stored{"s3://lake/in", new(bool)}), errors.New("stopped")
	standIn := junbantest.Do(input, func(context.Context) error { t.Error("it was written"); return nil })
	r := &recorder{TB: t, fatal: stopped}
	assert.PanicsWithValue(t, stopped, func() { _, _ = junbantest.Try(t.Context(), r, Heading{}, standIn) })
	assert.Contains(t, r.said, "s3://lake/in may be in a real store")
}

type recorder struct {
	testing.TB
	said  string
	fatal error // what Fatal panics with
}

func (r *recorder) Fatal(args ...any) { r.said += fmt.Sprint(args...); panic(r.fatal) }

func (r *recorder) Errorf(format string, args ...any) { r.said += fmt.Sprintf(format, args...) }

func TestWouldRunSaysHowAPlanDiffers(t *testing.T) {
	t.Chdir(t.TempDir())
	complaint := func(root junban.Task, want ...junban.Task) string {
		plan, _ := junban.Workflow{}.Plan(t.Context(), root)
		r := &recorder{TB: t}
		junbantest.WouldRun(r, plan, want...)
		return r.said
	}
	assert.Empty(t, complaint(Heading{}, Heading{}))
	assert.Contains(t, complaint(Heading{}), "Heading() would run: "+Heading{}.Output().String()+" is missing")
	assert.Contains(t, complaint(Heading{}, Heading{}, Rate{}), "Rate(Saved=false) is not in the plan")
	assert.Contains(t, complaint(junban.External(customer)), "would fail")
	assert.Contains(t, complaint(Rate{}), "the plan is empty")
	_, err := junban.Run(t.Context(), Heading{})
	require.NoError(t, err)
	assert.Empty(t, complaint(Heading{}))
	assert.Contains(t, complaint(Heading{}, Heading{}), "would not run: its outputs exist")
}

// Flaky fails in Ready or in Run.
type Flaky struct {
	junban.Base
	InReady, InRun func() error `junban:"-"`
}

func (Flaky) Policy() junban.Policy                 { return junban.Policy{Retries: 3, Backoff: 1} }
func (f Flaky) Ready(context.Context) (bool, error) { return true, f.InReady() }
func (f Flaky) Run(context.Context) error           { return f.InRun() }

func TestATaskHasOneAttemptAndItsErrorIsAsItGaveIt(t *testing.T) {
	for _, given := range []error{errReal, junban.Permanent(errReal)} {
		calls := 0
		fail, pass := func() error { calls++; return given }, func() error { return nil }
		for _, task := range []Flaky{{InReady: fail, InRun: pass}, {InReady: pass, InRun: fail}} {
			_, err := junbantest.Try(t.Context(), t, task)
			require.ErrorIs(t, err, errReal)
			assert.Equal(t, junban.IsPermanent(given), junban.IsPermanent(err))
		}
		assert.Equal(t, 2, calls)
	}
}
