package junban_test

import (
	"context"
	"os"
	"path/filepath"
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
