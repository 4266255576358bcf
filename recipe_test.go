package junban_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func TestARecipeSaysWhatOutputsAreMadeFrom(t *testing.T) {
	dir := t.TempDir()
	run := func(name, command, upstreamWrites string, onChange junban.OnChange) junban.Result {
		before := newJob("before", func(context.Context) error {
			return os.WriteFile(filepath.Join(dir, upstreamWrites), []byte("text"), 0o666)
		})
		task := writer(filepath.Join(dir, "out"), "made", before).with(junban.Policy{OnChange: onChange, Recipe: &junban.Recipe{
			Fields: map[string]string{"command": command}, WaysOut: "ask someone",
			Reads: func() ([]string, error) { return filepath.Glob(filepath.Join(dir, "*.in")) },
			Explain: func(c junban.Cause) string {
				return map[junban.CauseKind]string{junban.FieldChanged: "its " + c.Subject + " was edited"}[c.Kind]
			},
		}})
		task.Name = name
		report, _ := junban.Run(t.Context(), task)
		return resultOf(t, report, task)
	}
	require.Equal(t, succeeded, run("a", "one", "1.in", 0).State)
	assert.Equal(t, junban.UpToDate, run("renamed", "one", "1.in", 0).Cause.Kind)
	assert.Equal(t, "its command was edited", run("a", "two", "1.in", 0).Reason)
	assert.Equal(t, junban.InputAdded, run("a", "two", "2.in", 0).Cause.Kind)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "1.in"), []byte("other"), 0o666))
	assert.Equal(t, junban.InputChanged, run("a", "two", "2.in", 0).Cause.Kind)
	assert.EqualError(t, run("a", "three", "2.in", junban.Refuse).Err, "out of date: its command was edited, and ask someone")
}

func TestLateFieldsAreAskedOnceTheRequirementsHaveRun(t *testing.T) {
	dir := t.TempDir()
	run := func(computes string) junban.Result {
		var computed atomic.Value
		before := newJob("before", func(context.Context) error { computed.Store(computes); return nil })
		task := writer(filepath.Join(dir, "out"), "made", before).with(junban.Policy{Recipe: &junban.Recipe{
			LateFields: func() map[string]string { return map[string]string{"value": fmt.Sprint(computed.Load())} },
		}})
		return resultOf(t, mustRun(t, junban.Workflow{}, task), task)
	}
	require.Equal(t, succeeded, run("one").State)
	assert.Equal(t, junban.UpToDate, run("one").Cause.Kind)
	assert.Equal(t, junban.Cause{Kind: junban.FieldChanged, Subject: "value"}, run("two").Cause)
}

func TestAConditionComesBeforeReadyAndTheOutputs(t *testing.T) {
	for _, output := range []junban.Target{nil, junban.File(t.TempDir(), "out")} {
		holds, asked := true, 0
		task := sensing{newJob("j", func(ctx context.Context) error {
			if file, ok := output.(junban.FileTarget); ok {
				return junban.SaveJSON(ctx, file, 1)
			}
			return nil
		}).making(output).with(junban.Policy{Recipe: &junban.Recipe{
			Condition: func(context.Context) (bool, string, error) { return holds, "the moon", nil },
		}}), func(context.Context) (bool, error) { asked++; return true, nil }}
		mustRun(t, junban.Workflow{}, task)
		mustRun(t, junban.Workflow{}, task)
		holds = false
		result := resultOf(t, mustRun(t, junban.Workflow{}, task), task)
		assert.Equal(t, junban.Skipped, result.State)
		assert.Equal(t, junban.Cause{Kind: junban.Excluded, Subject: "the moon"}, result.Cause)
		assert.Equal(t, 2, asked)
	}
}

func TestAnAllowedFailureStopsNothingButWhatNeedsAMemberOfItsGroup(t *testing.T) {
	member := newJob("member", fail)
	blocked := newJob("blocked", nil, member)
	leader := newJob("leader", func(ctx context.Context) error { return junban.Group{}.Need(ctx, blocked) }).
		making(junban.File(t.TempDir(), "never")).with(junban.Policy{Recipe: &junban.Recipe{AllowFailure: true}})
	after := writer(filepath.Join(t.TempDir(), "out"), "made", leader)
	report := mustRun(t, junban.Workflow{FailFast: true}, after)
	assert.Equal(t, []junban.State{junban.Failed, junban.Blocked, junban.Failed, succeeded}, states(t, report, member, blocked, leader, after))
	assert.True(t, resultOf(t, report, leader).Allowed)
	assert.ErrorIs(t, resultOf(t, report, leader).Err, errBoom)
	assert.Equal(t, junban.UpToDate, resultOf(t, mustRun(t, junban.Workflow{}, after), after).Cause.Kind)

	_, err := junban.Run(t.Context(), after, newJob("other", fail))
	assert.ErrorContains(t, err, "other")
	assert.NotContains(t, err.Error(), "leader")
}

func TestWrapErrorReachesTheLogAndTheReport(t *testing.T) {
	var log strings.Builder
	task := newJob("j", fail)
	report, err := junban.Workflow{
		Logger: slog.New(slog.NewTextHandler(&log, nil)), WrapError: func(_ junban.Task, err error) error { return fmt.Errorf("alas: %w", err) },
	}.Run(t.Context(), task)
	require.ErrorIs(t, err, errBoom)
	assert.EqualError(t, resultOf(t, report, task).Err, "alas: boom")
	assert.Contains(t, log.String(), "alas: boom")
}
