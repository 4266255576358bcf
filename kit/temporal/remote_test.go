//go:build e2e

package temporal_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/temporal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	plain    = junban.Workflow{Concurrency: 1}
	forced   = junban.Workflow{Force: func(junban.Task) bool { return true }}
	retrying = junban.Workflow{Defaults: junban.Policy{Retries: 2, Backoff: time.Millisecond}}
)

// TestRemote has one worker, which runs one task at a time.
func TestRemote(t *testing.T) {
	server := newCluster(t)
	server.worker()
	for name, test := range map[string]func(cluster){
		"HandlesComeFromTheWorker":  handlesComeFromTheWorker,
		"OtherHandleIsRefused":      otherHandleIsRefused,
		"WorkerChecksTargetAgain":   workerChecksTargetAgain,
		"AnyText":                   anyTextTravels,
		"ValuesAndTraces":           valuesAndTracesTravel,
		"Force":                     forceWorks,
		"OnlyPolicyRetries":         onlyPolicyRetries,
		"Permanent":                 permanentIsNotRetried,
		"Panic":                     panicFailsTheTaskAlone,
		"Timeout":                   timeoutWorks,
		"Log":                       logsArriveOnceInOrder,
		"LogFlood":                  droppedLogsAreCounted,
		"NeedThreeDeep":             needThreeDeep,
		"NeedFailure":               needReturnsFailure,
		"NeedCycle":                 needReturnsCycle,
		"NeedMoreThanOnePayload":    needMoreThanOnePayload,
		"NeedExternal":              needTakesLocalExternals,
		"OtherInputsAreRefused":     otherInputsAreRefused,
		"Goexit":                    goexitFailsTheTaskAlone,
		"Route":                     routesToQueues,
		"OutputOnlyTheWorkerCanSee": outputOnlyTheWorkerCanSee,
		"NoWorker":                  noWorkerIsReported,
		"BusyWorkerIsAWorker":       busyWorkerIsAWorker,
	} {
		t.Run(name, func(t *testing.T) { test(server.in(t)) })
	}
}

func handlesComeFromTheWorker(c cluster) {
	job := c.job("nothing")
	job.Secret = "coordinator-secret"
	result, err := c.run(plain, job)
	require.NoError(c, err)
	assert.Contains(c, result.Reason, "on worker ")
	content, err := os.ReadFile(job.Output().String())
	require.NoError(c, err)
	assert.Equal(c, "worker-secret", string(content))
}

func valuesAndTracesTravel(c cluster) {
	ctx, task := junban.WithTraceContext(c.Context(), junban.TraceContext{Parent: "run", State: "a=1"}), Trail{Dir: c.dir, N: 1}
	report, err := junban.Workflow{Executor: c.executor()}.Run(ctx, task)
	require.NoError(c, err)
	lines, err := junban.Value(ctx, report, task)
	require.NoError(c, err)
	const line = "handle run/temporal_test.Trail a=1"
	assert.Equal(c, []string{line, line}, lines)
}

func anyTextTravels(c cluster) {
	c.startRole("worker", "順番", 1)
	executor := c.executor()
	executor.Queue = "順番"
	for _, text := range []string{"東京", "a\n\x00\x7f ", strings.Repeat("long", 5000)} {
		result, err := c.run(junban.Workflow{Executor: executor}, 挨拶{Text: text})
		require.NoError(c, err)
		assert.Contains(c, result.Reason, "on worker ")
	}
}

func otherHandleIsRefused(c cluster) {
	job := c.job("write-by-handle")
	job.Secret = "another-shard"
	_, err := c.run(plain, job)
	assert.ErrorContains(c, err, "give both the same handles")
	assert.Zero(c, c.count("started"))
}

func otherInputsAreRefused(c cluster) {
	job := c.job("read-by-handle")
	job.Secret = "another-shard"
	require.NoError(c, os.WriteFile(filepath.Join(c.dir, job.Secret), nil, 0o666))
	_, err := c.run(plain, job)
	assert.ErrorContains(c, err, "the run expects the inputs")
	assert.Zero(c, c.count("started"))
}

func goexitFailsTheTaskAlone(c cluster) {
	_, err := c.run(plain, c.job("exit-goroutine"))
	assert.ErrorContains(c, err, "Goexit")
	assert.Equal(c, 1, c.count("started"))
}

func needTakesLocalExternals(c cluster) {
	_, err := c.run(plain, c.job("need-own-source"))
	assert.ErrorIs(c, err, junban.ErrMissingInput)
	_, err = c.run(plain, c.job("need-receipt"))
	assert.ErrorContains(c, err, "list it in Requires")
	_, err = c.run(plain, c.job("need-files"))
	assert.ErrorIs(c, err, junban.ErrMissingInput)

	require.NoError(c, os.WriteFile(filepath.Join(c.dir, "input"), nil, 0o666))
	_, err = c.run(plain, c.job("need-files"))
	assert.NoError(c, err)
}

func workerChecksTargetAgain(c cluster) {
	remote := c.executor()
	madeMeanwhile := junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		assert.NoError(c, os.WriteFile(a.Task.Output().String(), nil, 0o666))
		return remote.Execute(ctx, a)
	})
	result, err := c.run(junban.Workflow{Executor: madeMeanwhile}, c.job("nothing"))
	require.NoError(c, err)
	assert.Equal(c, junban.Skipped, result.State)
	assert.Zero(c, c.count("started"))
}

func forceWorks(c cluster) {
	for _, workflow := range []junban.Workflow{plain, plain, forced} {
		_, err := c.run(workflow, c.job("nothing"))
		require.NoError(c, err)
	}
	assert.Equal(c, 2, c.count("started"))
}

func onlyPolicyRetries(c cluster) {
	_, err := c.run(retrying, c.job("fail"))
	assert.ErrorContains(c, err, "attempt 3 went wrong")
	assert.Equal(c, 3, c.count("started"))
}

func permanentIsNotRetried(c cluster) {
	_, err := c.run(retrying, c.job("give-up"))
	assert.ErrorContains(c, err, "hopeless")
	assert.Equal(c, 1, c.count("started"))
}

func panicFailsTheTaskAlone(c cluster) {
	_, err := c.run(plain, c.job("panic"))
	assert.ErrorContains(c, err, "boom")
	assert.Equal(c, 1, c.count("started"))
}

func timeoutWorks(c cluster) {
	result, err := c.run(junban.Workflow{Defaults: junban.Policy{Timeout: 200 * time.Millisecond}}, c.job("wait"))
	assert.ErrorIs(c, err, context.DeadlineExceeded)
	assert.Equal(c, junban.Failed, result.State)
	assert.Equal(c, 1, c.count("canceled"))
}

func logsArriveOnceInOrder(c cluster) {
	const lines = 500 // more than Temporal keeps of a failure that it may retry
	_, err := c.run(plain, Job{Dir: c.dir, Does: "log-and-fail", N: lines})
	var exec *junban.ExecError
	require.ErrorAs(c, err, &exec)
	assert.Contains(c, exec.Tail, "last words")

	n := 0
	for line := range strings.Lines(c.log.Output()) {
		if strings.Contains(line, "msg=line") {
			require.Equal(c, 1, strings.Count(line, " task="), line)
			require.Contains(c, line, fmt.Sprintf("attempt=1 n=%d\n", n))
			n++
		}
	}
	assert.Equal(c, lines, n)
	assert.Contains(c, c.log.Output(), `msg="last words"`)
	assert.Equal(c, 1, strings.Count(c.log.Output(), "task started"))
}

func droppedLogsAreCounted(c cluster) {
	_, err := c.run(plain, Job{Dir: c.dir, Does: "log-and-fail", N: 30_000})
	assert.ErrorContains(c, err, "last words")
	assert.Contains(c, c.log.Output(), "log records did not reach this run")
	assert.Contains(c, c.log.Output(), "n=29999")
}

func needThreeDeep(c cluster) {
	_, err := c.run(plain, Job{Dir: c.dir, Does: "descend", N: 3})
	require.NoError(c, err)
	assert.Equal(c, 4, c.count("started"), "no task starts twice")
}

func needReturnsFailure(c cluster) {
	result, _ := c.run(plain, c.job("need-give-up"))
	assert.ErrorContains(c, result.Err, "hopeless")
}

func needReturnsCycle(c cluster) {
	result, _ := c.run(plain, c.job("need-itself"))
	var cycle *junban.CycleError
	assert.ErrorAs(c, result.Err, &cycle)
}

func needMoreThanOnePayload(c cluster) {
	job := Job{Dir: c.dir, Does: "fan-out", N: 10_000}
	for _, needed := range job.finished()[:job.N-1] {
		require.NoError(c, os.WriteFile(needed.Output().String(), nil, 0o666))
	}
	_, err := c.run(plain, job)
	require.NoError(c, err)
	assert.Equal(c, 1, c.count("started finished"))
}

func routesToQueues(c cluster) {
	gpu := c.startRole("worker", "gpu", 1)
	executor := c.executor()
	executor.Route = func(t junban.Task) string {
		job, ok := t.(Job)
		if !ok {
			return temporal.Local
		}
		return map[string]string{"train": "gpu"}[job.Does]
	}
	ranHere := false
	last := &junban.Func{Name: "last", After: []junban.Task{c.job("train"), c.job("clean")}, Do: func(context.Context) error {
		ranHere = true
		return nil
	}}
	_, err := c.run(junban.Workflow{Executor: executor}, last)
	require.NoError(c, err)
	assert.True(c, ranHere)
	assert.Equal(c, 1, c.count(fmt.Sprint("started train ", gpu.Pid)))
	assert.Equal(c, 1, c.count("started clean"))
	assert.Zero(c, c.count(fmt.Sprint("started clean ", gpu.Pid)))
}

func outputOnlyTheWorkerCanSee(c cluster) {
	_, err := c.run(plain, c.job("write-here"))
	require.ErrorIs(c, err, junban.ErrMissingOutput)
	assert.ErrorContains(c, err, "see")
}

func noWorkerIsReported(c cluster) {
	executor := c.executor()
	executor.Queue, executor.WorkerWait = "deserted", 4*time.Second
	c.startRole("worker", "deserted", 1).Kill()
	_, err := c.run(junban.Workflow{Executor: executor}, c.job("nothing"))
	require.ErrorIs(c, err, temporal.ErrNoWorker)
	assert.ErrorContains(c, err, `"deserted"`)
	assert.Contains(c, c.log.Output(), "WARN msg=\"no worker is listening")

	c.startRole("worker", "deserted", 1)
	_, err = c.run(junban.Workflow{Executor: executor}, c.job("later"))
	require.NoError(c, err)
	assert.Zero(c, c.count("started nothing"), "the task that was given up does not linger in the queue")
}

func busyWorkerIsAWorker(c cluster) {
	executor := c.executor()
	executor.WorkerWait = time.Millisecond
	report, err := junban.Workflow{Executor: executor, Concurrency: 2}.Run(c.Context(), Nap{N: 1, For: 5 * time.Second}, Nap{N: 2, For: 5 * time.Second})
	require.NoError(c, err)
	assert.Equal(c, 2, report.Count(junban.Succeeded))
}

func TestServerWithoutStandaloneActivities(t *testing.T) {
	c := newCluster(t, "activity.enableStandalone=false")
	_, err := c.run(retrying, c.job("nothing"))
	assert.ErrorContains(t, err, "activity.enableStandalone")
}
