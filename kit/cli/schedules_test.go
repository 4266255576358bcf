package cli_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

type databaseKey struct{}

func TestServeCatchesUpScheduledTasksAndTellsOfTheirFailures(t *testing.T) {
	dir := t.TempDir()
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	ran, events := make(chan time.Time, 10), make(chan flow.Event, 100)
	nights := 0
	nightly := runner.Tasks{
		Name: "nightly", Cron: "0 3 * * *", Catchup: 72 * time.Hour,
		Roots: func(at time.Time) ([]junban.Task, error) {
			nights++
			return []junban.Task{&junban.Func{Name: "load", Do: func(ctx context.Context) error {
				if ran <- at; nights == 1 {
					return errors.New(ctx.Value(databaseKey{}).(string) + " is down")
				}
				return nil
			}}}, nil
		},
		OnFailure: func(_ context.Context, e flow.Event) error {
			events <- e
			panic("a bug")
		},
	}
	lastServed := time.Now().AddDate(0, 0, -6)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(lastServed).Truncate(24 * time.Hour)) // hours before a time comes
		r, before := runner.New(runner.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}), nightly
		before.Timezone = tokyo.String()
		require.NoError(t, r.Scheduler(func() ([]runner.Scheduled, error) { return []runner.Scheduled{before}, nil }).Start())
		time.Sleep(time.Minute)
		require.NoError(t, r.Close())
	})

	ctx, stop := context.WithCancel(context.WithValue(t.Context(), databaseKey{}, "the database"))
	defer stop()
	served := make(chan int, 1)
	go func() {
		served <- cli.App{Schedules: []runner.Tasks{nightly}, Location: tokyo, Stdout: io.Discard, Stderr: io.Discard}.Run(ctx, "serve", dir)
	}()
	first, second := <-ran, <-ran
	assert.Equal(t, "03:00 JST", first.Format("15:04 MST"))
	assert.Equal(t, 24*time.Hour, second.Sub(first))
	reasons := map[flow.EventKind]string{}
	for e := (flow.Event{}); !e.Time.Equal(first); reasons[e.Kind] += e.Reason + "\n" {
		e = <-events
	}
	stop()
	assert.Equal(t, 0, <-served)
	assert.Contains(t, reasons, flow.EventMissed)
	assert.Contains(t, reasons[flow.EventFailed], "load: the database is down")
}

func TestAPanicInRootsIsAnError(t *testing.T) {
	r := runner.New(runner.Config{Dir: t.TempDir()})
	defer r.Close()
	_, err := runner.Tasks{Name: "a", Roots: func(time.Time) ([]junban.Task, error) { panic("a bug") }}.Open(t.Context(), r, runner.Request{})
	assert.EqualError(t, err, "panic in Roots: a bug")
}

func TestServeDoesNotTakeAFixedZoneForAnother(t *testing.T) {
	schedules := []runner.Tasks{{Name: "a", Cron: "@daily", Roots: func(time.Time) ([]junban.Task, error) { return nil, nil }}}
	for _, name := range []string{"", "CET", "JST"} {
		var said bytes.Buffer
		app := cli.App{Schedules: schedules, Location: time.FixedZone(name, 3600), Stderr: &said}
		assert.Equal(t, 2, app.Run(t.Context(), "serve", t.TempDir()))
		assert.Contains(t, said.String(), "it needs a Timezone")
	}
}

func TestServeRefusesABadScheduleOfTheProgram(t *testing.T) {
	roots := func(time.Time) ([]junban.Task, error) { return nil, nil }
	for want, schedules := range map[string][]runner.Tasks{
		`"a": it needs a Name of its own`: {{Name: "a", Cron: "@daily", Roots: roots}, {Name: "a", Cron: "@daily", Roots: roots}},
		"needs both Cron and Roots":       {{Name: "a", Cron: "@daily"}},
		"61":                              {{Name: "a", Cron: "61 * * * *", Roots: roots}},
		"Mars":                            {{Name: "a", Cron: "@daily", Timezone: "Mars/Olympus", Roots: roots}},
	} {
		var said bytes.Buffer
		assert.Equal(t, 2, cli.App{Schedules: schedules, Stderr: &said}.Run(t.Context(), "serve", t.TempDir()))
		assert.Contains(t, said.String(), want)
	}
}
