package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
)

type Known struct {
	junban.Base
	Text   string
	hidden int
	Secret string `junban:"-"`
}

func (Known) Run(context.Context) error { return nil }

type Stranger struct{ junban.Base }

func (Stranger) Run(context.Context) error { return nil }

type Remembered struct{ junban.Returns[int] }

func (r Remembered) Run(ctx context.Context) error { return r.Return(ctx, 1) }

type Reader struct{ junban.Base }

func (Reader) Requires() []junban.Task   { return []junban.Task{Remembered{}} }
func (Reader) Run(context.Context) error { return nil }

func known(t *testing.T) *registry.Registry {
	tasks, err := registry.New(Known{})
	require.NoError(t, err)
	return tasks
}

// unusedClient panics at any call.
type unusedClient struct{ client.Client }

func TestTaskThatCannotTravelIsRefusedBeforeAnythingRuns(t *testing.T) {
	workflow := junban.Workflow{Executor: &Executor{Client: unusedClient{}, Tasks: known(t)}}
	for want, task := range map[string]junban.Task{
		"Stranger": Stranger{},
		"the value of temporal.Remembered is kept in memory": Remembered{},
		"Reader(): the value of temporal.Remembered":         Reader{},
		"hidden":            Known{hidden: 1},
		"store the data in": Known{Text: strings.Repeat("x", maxTaskBytes)},
		"closure":           &junban.Func{Name: "closure", Do: func(context.Context) error { return nil }},
	} {
		report, err := workflow.Run(t.Context(), Known{Text: "fine"}, task)
		assert.ErrorIs(t, err, junban.ErrInvalidTask)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, report.Len())
	}
}

func TestMissingSettingsAreNamed(t *testing.T) {
	_, err := junban.Workflow{Executor: &Executor{}}.Run(t.Context(), Known{})
	assert.ErrorContains(t, err, "Client and Tasks")
	assert.ErrorContains(t, Worker{}.Run(t.Context()), "Client and Tasks")
}

// recordingClient keeps what it is asked to send, and refuses.
type recordingClient struct {
	client.Client
	sent []byte
}

func (c *recordingClient) ExecuteActivity(_ context.Context, options client.StartActivityOptions, _ any, args ...any) (client.ActivityHandle, error) {
	c.sent, _ = json.Marshal([]any{options, args})
	return nil, errors.New("refused")
}

func TestLeftOutFieldsNeverTravel(t *testing.T) {
	c := new(recordingClient)
	_, err := junban.Workflow{Executor: &Executor{Client: c, Tasks: known(t)}}.Run(t.Context(), Known{Text: "public", Secret: "hunter2"})
	require.ErrorContains(t, err, "refused")
	assert.Contains(t, string(c.sent), "public")
	assert.NotContains(t, string(c.sent), "hunter2")
}

func TestOtherWireVersionIsRefused(t *testing.T) {
	_, err := (&shift{Worker: Worker{Tasks: known(t)}}).rebuild(request{Version: wireVersion + 1})
	assert.ErrorContains(t, err, "same Junban")
}

func TestErrorsKeepTheirMeaning(t *testing.T) {
	sent := junban.Permanent(fmt.Errorf("outer: %w: %w: %w", junban.ErrStale, junban.ErrMissingOutput, &junban.CycleError{Path: []string{"a", "a"}}))
	data, err := json.Marshal(newFailure(sent))
	require.NoError(t, err)
	var arrived *failure
	require.NoError(t, json.Unmarshal(data, &arrived))

	got := arrived.err()
	assert.EqualError(t, got, sent.Error())
	assert.True(t, junban.IsPermanent(got))
	assert.ErrorIs(t, got, junban.ErrMissingOutput)
	assert.ErrorIs(t, got, junban.ErrStale)
	assert.NotErrorIs(t, got, context.DeadlineExceeded)
	var cycle *junban.CycleError
	require.ErrorAs(t, got, &cycle)
	assert.Equal(t, []string{"a", "a"}, cycle.Path)
}

func TestLogsAreReplayedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var window logWindow
		var out bytes.Buffer
		remote := slog.New(window.handler(slog.LevelInfo)).With("task", "T", "attempt", 1)
		replay := logReplay{logger: slog.New(slog.NewTextHandler(&out, nil))}

		remote.Warn("one", "took", time.Second, "task", "mine", "big", int64(1)<<60)
		replay.replay(t.Context(), window.recent(time.Minute))
		replay.replay(t.Context(), window.recent(time.Minute))
		remote.Info("missed")
		time.Sleep(2 * time.Minute)
		remote.Info("three")
		replay.replay(t.Context(), window.recent(time.Minute))

		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		require.Len(t, lines, 3)
		assert.Contains(t, lines[0], "level=WARN msg=one took=1s task=mine big=1152921504606846976")
		assert.Contains(t, lines[1], "1 log records did not reach")
		assert.Contains(t, lines[2], "msg=three")
	})
}

func FuzzLogRecord(f *testing.F) {
	f.Add("a \"line\"\n", "msg", "順番")
	f.Add(`{"time":1}`, "task", "")
	f.Fuzz(func(t *testing.T, message, key, value string) {
		_, _ = parseRecord([]byte(message)) // must not panic
		if all := message + " " + key + " " + value; !utf8.ValidString(all) || len(all) > maxTextBytes {
			return
		}
		var window logWindow
		slog.New(window.handler(slog.LevelInfo)).With("task", "T", "attempt", 1).Info(message, key, value)
		record, err := parseRecord(window.recent(time.Hour).Records[0])
		require.NoError(t, err)
		assert.Equal(t, message, record.Message)
		require.Equal(t, 1, record.NumAttrs())
		for attr := range record.Attrs {
			assert.Equal(t, key+"="+value, attr.String())
		}
	})
}

func TestActivityIDsFitAndDiffer(t *testing.T) {
	long := strings.Repeat("順", 1000)
	ids := map[string]bool{}
	for _, id := range []string{
		activityID("q", long, long+"a"+long, places{}, places{}), activityID("q", long, long+"b"+long, places{}, places{}),
		activityID("r", long, long+"a"+long, places{}, places{}), activityID("q", long, long+"a"+long, places{}, places{Digest: "d"}),
	} {
		assert.Regexp(t, `^[!-~]{1,255}$`, id)
		ids[id] = true
	}
	assert.Len(t, ids, 4)
}

func TestAbsenceCountsOnlyUnansweredPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p presence
		unanswered := func() error {
			time.Sleep(pingTimeout)
			return sdk.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_CLOSE, nil)
		}
		assert.Zero(t, p.absence(func() error { return errors.New("the server is down") }))
		assert.Equal(t, pingTimeout, p.absence(unanswered))
		assert.Equal(t, pingTimeout, p.absence(nil), "a fresh result is shared")
		time.Sleep(10 * time.Second)
		assert.Equal(t, 10*time.Second+2*pingTimeout, p.absence(unanswered))
		time.Sleep(time.Hour)
		assert.Equal(t, pingTimeout, p.absence(unanswered), "a later run waits afresh")
		time.Sleep(10 * time.Second)
		assert.Zero(t, p.absence(func() error { return nil }))
	})
}

// A refusedHandle is refused a number of times, and then has its result.
type refusedHandle struct {
	client.ActivityHandle
	refusals int
}

func (h *refusedHandle) Get(context.Context, any) error {
	if h.refusals--; h.refusals >= 0 {
		return serviceerror.NewResourceExhausted(enums.RESOURCE_EXHAUSTED_CAUSE_CONCURRENT_LIMIT, "too many polls")
	}
	return nil
}

func TestRefusedPollIsRepeatedWhileTheServerIsHeardFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for refusals, fails := range []bool{false, false, true} {
			x := execution{executor: new(Executor), handle: &refusedHandle{refusals: refusals}}
			x.heard.Store(true)
			_, err := x.poll(t.Context())
			assert.Equal(t, fails, err != nil)
		}
	})
}

// A silentHandle is on a server that is down.
type silentHandle struct{ client.ActivityHandle }

func (silentHandle) Describe(context.Context, client.DescribeActivityOptions) (*client.ActivityExecutionDescription, error) {
	return nil, serviceerror.NewUnavailable("connection refused")
}

func TestServerThatIsDownIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		x := execution{executor: new(Executor), handle: silentHandle{}, logs: logReplay{logger: slog.New(slog.NewTextHandler(&log, nil))}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, x.watch(ctx))
		assert.Equal(t, 1, strings.Count(log.String(), "Temporal does not answer"))
	})
}

func TestNeedLendsItsSeatAndWaitsToGetItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := newSlots(1)
		parent, child := &seat{slots: slots}, &seat{slots: slots}
		require.NotNil(t, slots.TryReserveSlot(nil))
		require.NoError(t, parent.take(t.Context()))
		require.Nil(t, slots.TryReserveSlot(nil))

		start := time.Now()
		require.NoError(t, parent.lendWhile(t.Context(), func() error {
			require.NotNil(t, slots.TryReserveSlot(nil))
			time.AfterFunc(time.Minute, child.leave)
			return child.take(t.Context())
		}))
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Equal(t, -1, slots.fetches)
	})
}

func TestRunThatFallsSilentLeavesTheAudience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := audience{lease: time.Minute}
		a.note(interest{Run: "killed", Wants: true})
		assert.True(t, a.note(interest{Run: "canceled"}))
		time.Sleep(2 * time.Minute)
		assert.False(t, a.note(interest{Run: "canceled"}))
	})
}
