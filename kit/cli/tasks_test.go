package cli_test

import (
	"bytes"
	"context"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
)

func command(t *testing.T, prototype junban.Task, args ...string) (status int, said string) {
	var out, errs bytes.Buffer
	status = cli.App{Tasks: []junban.Task{prototype}, Workflow: junban.Workflow{NoSync: true}, Stdout: &out, Stderr: &errs}.Run(t.Context(), args...)
	return status, out.String() + errs.String()
}

// Mail has no outputs, and fails without the file "address".
type Mail struct{ junban.Base }

func (Mail) Run(context.Context) error {
	_, err := os.Stat("address")
	return err
}

func TestATaskWithoutOutputsIsNotCurrentOnceItHasFailed(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, want := range []int{1, 0} {
		ran, _ := command(t, Mail{}, "run", "Mail")
		status, said := command(t, Mail{}, "status", "Mail")
		assert.Equal(t, []int{want, want}, []int{ran, status})
		assert.Contains(t, said, []string{"current", "failed"}[want])
		require.NoError(t, os.WriteFile("address", nil, 0o666))
	}
}

// Balance requires that of the day before.
type Balance struct {
	Day   junban.Date
	Asked *atomic.Int32 `junban:"-"`
}

func (b Balance) Output() junban.Target { return junban.File(b.Day.String()) }

func (b Balance) Requires() []junban.Task {
	if b.Asked.Add(1); b.Day == junban.NewDate(2027, 1, 1) {
		return []junban.Task{junban.External(junban.File("opening"))}
	}
	return []junban.Task{Balance{b.Day.AddDays(-1), b.Asked}}
}

func (b Balance) Run(ctx context.Context) error {
	return os.WriteFile(junban.FileOf(ctx, b).Path, []byte("0"), 0o666)
}

func TestStatusWalksAChainOfDaysOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	balance := Balance{Asked: new(atomic.Int32)}
	require.NoError(t, os.WriteFile("opening", []byte("1"), 0o666))
	status, said := command(t, balance, "run", "Balance", "--day", "2027-01-31")
	require.Zero(t, status, said)
	require.NoError(t, os.WriteFile("opening", []byte("22"), 0o666))
	balance.Asked.Store(0)
	_, said = command(t, balance, "status", "Balance", "--day", "2027-01-01..2027-01-31")
	assert.Regexp(t, `2027-01-31 +out of date +upstream, .*2027-01-01.: its input opening changed`, said)
	assert.LessOrEqual(t, int(balance.Asked.Load()), 3*31)
}

// Closed is never ready.
type Closed struct{ junban.Base }

func (Closed) Ready(context.Context) (bool, error) { return false, nil }
func (Closed) Run(context.Context) error           { return nil }

type Gated struct{}

func (Gated) Requires() []junban.Task   { return []junban.Task{Closed{}} }
func (Gated) Run(context.Context) error { return nil }
func (Gated) Output() junban.Target     { return junban.File("gated") }

func TestAcceptDoesNotWaitForASensor(t *testing.T) {
	t.Chdir(t.TempDir())
	status, said := command(t, Gated{}, "accept", "Gated")
	assert.Equal(t, 1, status)
	assert.Contains(t, said, "ready")

	status, said = command(t, Closed{}, "accept", "Closed")
	assert.Equal(t, 2, status)
	assert.Contains(t, said, "has no outputs")
}
