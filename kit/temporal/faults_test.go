//go:build e2e && unix

package temporal_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/junban/junban/kit/temporal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// waitingCoordinator returns once the coordinator has heard from the running task.
func (c cluster) waitingCoordinator(does string) *testserver.Process {
	c.Helper()
	coordinator := c.coordinator(does)
	c.awaitOutput(coordinator, "at the gate")
	return coordinator
}

// sharingCoordinators returns once the worker knows that both want the task.
func (c cluster) sharingCoordinators() []*testserver.Process {
	both := []*testserver.Process{c.waitingCoordinator("wait"), c.waitingCoordinator("wait")}
	for _, coordinator := range both {
		c.awaitOutput(coordinator, "another run has asked for the same task")
	}
	return both
}

func TestTwoCoordinators(t *testing.T) {
	server := newCluster(t)
	server.startRole("worker", "", 4)

	t.Run("ShareOneExecution", func(t *testing.T) {
		c := server.in(t)
		first, second := c.waitingCoordinator("wait"), c.waitingCoordinator("wait")
		c.openGate()
		assert.NoError(t, first.Wait(t))
		assert.NoError(t, second.Wait(t))
		assert.Equal(t, 1, c.count("started"))
	})

	for canceled, name := range []string{"First", "Second"} {
		t.Run("CancelOfThe"+name+"LeavesTheTaskRunning", func(t *testing.T) {
			c := server.in(t)
			both := c.sharingCoordinators()
			require.NoError(t, both[canceled].Signal(os.Interrupt))
			assert.Error(t, both[canceled].Wait(t))
			c.openGate()
			assert.NoError(t, both[1-canceled].Wait(t))
			assert.Equal(t, 1, c.count("started"))
		})
	}

	t.Run("CancelOfBothReachesTheTask", func(t *testing.T) {
		c := server.in(t)
		for _, coordinator := range c.sharingCoordinators() {
			require.NoError(t, coordinator.Signal(os.Interrupt))
		}
		c.awaitEvents("canceled", 1)
	})

	t.Run("CancelBeforeTheRunsHaveMet", func(t *testing.T) {
		c := server.in(t)
		first, second := c.waitingCoordinator("wait"), c.waitingCoordinator("wait")
		require.NoError(t, first.Signal(os.Interrupt))
		assert.Error(t, first.Wait(t))
		c.openGate()
		assert.NoError(t, second.Wait(t))
	})

	t.Run("ForceDoesNotTakeOlderWork", func(t *testing.T) {
		c := server.in(t)
		first := c.waitingCoordinator("wait")
		wait := c.start(forced, c.job("wait"))
		c.awaitOutput(c.log, "at the gate")
		c.openGate()
		wait()
		assert.NoError(t, first.Wait(t))
		assert.Equal(t, 2, c.count("started"))
	})
}

func TestWorkerKilled(t *testing.T) {
	c := newCluster(t)
	victim := c.worker()
	coordinator := c.waitingCoordinator("wait")
	survivor := c.worker()

	victim.Kill()
	killed := time.Now()
	c.awaitEvents(fmt.Sprint("started wait ", survivor.Pid), 1)
	t.Log("started elsewhere after", time.Since(killed))
	assert.Less(t, time.Since(killed), 10*time.Second)
	c.openGate()
	assert.NoError(t, coordinator.Wait(t), "with no retries set")
}

func TestWorkerKilledDuringNeed(t *testing.T) {
	c := newCluster(t)
	victim := c.worker()
	coordinator := c.waitingCoordinator("need-wait")
	victim.Kill()
	c.startRole("worker", "", 2) // both tasks start again, in either order
	c.awaitEvents("started need-wait", 2)
	c.openGate()
	assert.NoError(t, coordinator.Wait(t))
}

func TestCoordinatorKilled(t *testing.T) {
	server := newCluster(t)
	server.worker()
	for _, does := range []string{"wait", "need-wait"} {
		t.Run(does, func(t *testing.T) {
			c := server.in(t)
			c.waitingCoordinator(does).Kill()
			rerun := c.waitingCoordinator(does)
			c.openGate()
			assert.NoError(t, rerun.Wait(t))
			assert.Equal(t, 1, c.count("started "+does))
			assert.Equal(t, 1, c.count("started wait"))
		})
	}
}

func TestCancelReachesWorker(t *testing.T) {
	server := newCluster(t)
	server.worker()
	for _, does := range []string{"wait", "need-wait"} {
		t.Run(does, func(t *testing.T) {
			c := server.in(t)
			coordinator := c.waitingCoordinator(does)
			require.NoError(t, coordinator.Signal(os.Interrupt))
			assert.Error(t, coordinator.Wait(t))
			assert.Contains(t, coordinator.Output(), "context canceled")
			assert.NotContains(t, coordinator.Output(), "may still be running")
			assert.Equal(t, 1, c.count("canceled wait"), "the run returns only after the task has")
		})
	}
}

func TestFrozenWorkerGivesUpItsTask(t *testing.T) {
	c := newCluster(t)
	frozen := c.worker()
	coordinator := c.waitingCoordinator("wait")
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	c.worker()
	c.awaitEvents("started", 2)
	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	c.awaitEvents(fmt.Sprint("canceled wait ", frozen.Pid), 1)
	c.openGate()
	assert.NoError(t, coordinator.Wait(t))
	assert.Equal(t, 2, c.count("started"))
}

func TestStoppedWorkerHandsOverItsTask(t *testing.T) {
	c := newCluster(t)
	leaving := c.worker()
	coordinator := c.waitingCoordinator("wait")
	require.NoError(t, leaving.Signal(os.Interrupt))
	assert.NoError(t, leaving.Wait(t))
	assert.Equal(t, 1, c.count("canceled"))
	c.awaitOutput(coordinator, "the worker was shut down")
	c.worker()
	c.openGate()
	assert.NoError(t, coordinator.Wait(t))
}

func TestDrainLetsATaskFinish(t *testing.T) {
	c := newCluster(t)
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		assert.NoError(t, temporal.Worker{Client: c.client, Tasks: tasks(""), Drain: time.Hour}.Run(ctx))
	})
	coordinator := c.waitingCoordinator("wait")
	stop()
	time.Sleep(time.Second) // for a wrong cancel to land
	c.openGate()
	working.Wait()
	assert.NoError(t, coordinator.Wait(t))
	assert.Equal(t, 1, c.count("started"))
}

func TestTaskThatKillsWorkersFails(t *testing.T) {
	c := newCluster(t)
	for range 4 {
		c.worker()
	}
	executor := c.executor()
	executor.HeartbeatTimeout = 2 * time.Second
	_, err := c.run(junban.Workflow{Executor: executor}, c.job("crash"))
	assert.ErrorContains(t, err, "3 times over")
	assert.Equal(t, 3, c.count("started"))
}

// The execution that a killed coordinator left may have read inputs that have changed since.
func TestFingerprintsDoNotTakeOlderWork(t *testing.T) {
	c := newCluster(t)
	c.worker()
	c.waitingCoordinator("wait").Kill()
	wait := c.start(junban.Workflow{Fingerprints: t.TempDir()}, c.job("wait"))
	c.awaitOutput(c.log, "at the gate")
	c.openGate()
	wait()
	assert.Equal(t, 2, c.count("started"))
}
