package sqltarget_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	rebuilding = junban.Workflow{Defaults: junban.Policy{OnChange: junban.Rebuild}}
	keeping    = junban.Workflow{Defaults: junban.Policy{OnChange: junban.Keep}}
)

// An input is a file that a load is made from.
type input struct {
	fixture
	path string
}

func (f fixture) input(content string) input {
	in := input{f, filepath.Join(f.TempDir(), "input")}
	in.set(content)
	return in
}

func (in input) set(content string) {
	require.NoError(in, os.WriteFile(in.path, []byte(content), 0o666))
}

// load calls first, and then loads.
func (in input) load(d *sqltarget.Database, first func()) *junban.Func {
	task := load(d, carryOn)
	do := task.Do
	task.After = []junban.Task{junban.External(junban.File(in.path))}
	task.Do = func(ctx context.Context) error { first(); return do(ctx) }
	return task
}

func nothing() {}

// The loser finds the marker, and must not record its own inputs for the winner's rows.
func rivalsRecordOnlyWhatWasLoaded(f fixture) {
	in := f.input("mine")
	_, err := junban.Run(f.Context(), in.load(f.d, func() {
		in.set("theirs")
		f.run(junban.Workflow{}, in.load(f.source.open(f), nothing))
		in.set("mine")
	}))
	require.ErrorIs(f, err, junban.ErrStale)
	_, err = junban.Run(f.Context(), in.load(f.d, nothing))
	require.ErrorIs(f, err, junban.ErrStale)
	in.set("theirs")
	f.run(junban.Workflow{}, in.load(f.d, nothing))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func retryReloadsAfterARivalsOtherInputs(f fixture) {
	in, raced := f.input("mine"), false
	workflow := junban.Workflow{Fingerprints: f.TempDir(), Defaults: junban.Policy{Retries: 1, Backoff: 1}}
	task := in.load(f.d, func() {
		if !raced {
			raced = true
			in.set("theirs")
			f.run(workflow, in.load(f.source.open(f), nothing))
			in.set("mine")
		}
	})
	f.run(workflow, task)
	assert.Equal(f, 2*rowsPerLoad, f.rows())
	assert.Zero(f, f.run(workflow, task).Count(junban.Succeeded))
}

// withReceipt gives a load a file as a second output.
func (f fixture) withReceipt(task *junban.Func) (receipt string) {
	receipt, do := filepath.Join(f.TempDir(), "receipt"), task.Do
	task.Target = junban.Targets{junban.File(receipt), task.Target}
	task.Do = func(ctx context.Context) error {
		return errors.Join(do(ctx), os.WriteFile(receipt, []byte("done"), 0o666))
	}
	return receipt
}

func missingReceiptHidesNoChange(f fixture) {
	in := f.input("one")
	task := in.load(f.d, nothing)
	receipt := f.withReceipt(task)
	f.run(junban.Workflow{}, task)
	require.NoError(f, os.Remove(receipt))
	f.run(junban.Workflow{}, task)

	in.set("two")
	require.NoError(f, os.Remove(receipt))
	_, err := junban.Workflow{}.Plan(f.Context(), task)
	require.ErrorIs(f, err, junban.ErrStale)
	f.run(keeping, task)
	_, err = junban.Run(f.Context(), task)
	require.ErrorIs(f, err, junban.ErrStale, "the load is still of the old input")
	assert.Equal(f, rowsPerLoad, f.rows())

	require.NoError(f, os.Remove(receipt))
	f.run(rebuilding, task)
	assert.Zero(f, f.run(junban.Workflow{}, task).Count(junban.Succeeded))
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

func acceptTakesADueLoadAsItIs(f fixture) {
	accepting := junban.Workflow{Accept: force}
	f.failForce()
	f.run(accepting, load(f.d, carryOn))
	require.Equal(f, rowsPerLoad, f.rows(), "what was never loaded is loaded")
	f.failForce()
	plan, err := accepting.Plan(f.Context(), load(f.d, carryOn))
	require.NoError(f, err)
	assert.Equal(f, 1, plan.Count(junban.Skipped))
	f.run(accepting, load(f.d, carryOn))
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func remoteWorkerRecordsItsLoad(f fixture) {
	in, worker := f.input("one"), f.source.open(f)
	lost := errors.New("the answer was lost")
	remote := junban.Workflow{Executor: junban.ExecutorFunc(func(_ context.Context, a junban.Attempt) (junban.Outcome, error) {
		outcome, err := junban.LocalExecutor{}.Execute(f.Context(), junban.Attempt{Task: in.load(worker, nothing), Redo: a.Redo})
		return outcome, errors.Join(err, lost)
	})}
	_, err := remote.Run(f.Context(), in.load(f.d, nothing))
	require.ErrorIs(f, err, lost)
	in.set("two")
	_, err = remote.Run(f.Context(), in.load(f.d, nothing))
	require.ErrorIs(f, err, junban.ErrStale)

	lost, remote.Defaults = nil, junban.Policy{OnChange: junban.Rebuild, Version: "2"}
	for range 2 {
		f.run(remote, in.load(f.d, nothing))
	}
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

func damagedRecordIsNamed(f fixture) {
	f.run(junban.Workflow{}, load(f.d, carryOn))
	f.exec("UPDATE junban_markers SET load_id = load_id || '!'")
	_, err := junban.Run(f.Context(), load(f.d, carryOn))
	require.ErrorContains(f, err, "junban_markers is damaged")
	f.exec("UPDATE junban_markers SET load_id = 'mended', format = 1")
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}
