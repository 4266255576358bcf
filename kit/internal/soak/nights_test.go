//go:build unix

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
)

// The episodes of a calendar. The first runs all its times, and the others act on edits.
const (
	catchingUp          = "a server that is catching up"
	firstBackfill       = "a first backfill"
	editedBackfill      = "a backfill after edits"
	editedFanOut        = "a fan-out after edits"
	episodesPerCalendar = 3
)

// deathsAllowed is how often a scheduled run may be cut off before it is left to a person.
const deathsAllowed = 3

func (c *calendar) play(played int) (result outcome, err error) {
	result.name = choose(c.random.IntN(3) > 0, catchingUp, firstBackfill)
	if played > 0 {
		result.name = choose(c.random.IntN(4) > 0, editedFanOut, editedBackfill)
	}
	times, span := c.times, day(c.times[0])+".."+day(c.times[len(c.times)-1])
	backfill := []string{"run", "--quiet", "--trust", "--at", span, c.path(flowFile)}
	o := order{project: c.project, Args: backfill}
	switch result.name {
	case catchingUp:
		o.Args, o.ServeThrough = []string{"serve", c.Dir}, times[len(times)-1]
		if err := errors.Join(c.save(), c.followFromBefore()); err != nil {
			return result, err
		}
	case editedBackfill:
		o.Args = slices.Insert(slices.Clone(backfill), 1, "--redo", "total")
	case editedFanOut:
		times = times[c.random.IntN(len(times)):][:1]
		o.Args = []string{"run", "--quiet", "--trust", "--resume", "--at", day(times[0]), c.path(flowFile)}
	}

	for round := range 2 + c.random.IntN(2+len(times)*2) {
		if played > 0 && (round == 0 || c.random.IntN(2) == 0) {
			c.edit()
		}
		if err := errors.Join(c.save(), c.plantSome(times[0])); err != nil {
			return result, err
		}
		orders := slices.Repeat([]order{o}, 1+c.random.IntN(3)/2)
		const eventsPerTime = 14
		for _, end := range result.kill(orders, randomMoments(c.random, len(orders), eventsPerTime*len(times))) {
			if end.err != nil {
				return result, fmt.Errorf("a run failed by itself: %w", end.err)
			}
		}
	}
	if end := o.spawn(moment{}); end.err != nil {
		return result, fmt.Errorf("the recovery failed: %w", end.err)
	}
	began := c.takeLog("began")
	if played == 0 {
		err = checkOrder(began, len(times))
	}
	if result.name == catchingUp {
		err = errors.Join(err, c.finishWhatWasLeft(result.ended, backfill))
	}
	return result, errors.Join(err, c.checkOutputs(times), c.checkHooks(times, played == 0, result.ended), c.checkSettled(span, backfill))
}

// checkOrder reads the date and run of each job that began. Times go oldest first, and each has one run.
func checkOrder(began []string, times int) error {
	if runs := slices.Compact(slices.Clone(began)); !slices.IsSorted(runs) || len(runs) > times {
		return fmt.Errorf("the times did not have one run each, oldest first: %q", runs)
	}
	return nil
}

// finishWhatWasLeft backfills the times whose server died too often, as a person would.
func (c *calendar) finishWhatWasLeft(deaths int, backfill []string) error {
	succeeded, _ := os.ReadFile(c.path("succeeded"))
	left := slices.DeleteFunc(slices.Clone(c.times), func(at time.Time) bool { return strings.Contains(string(succeeded), day(at)) })
	if len(left) > deaths/deathsAllowed {
		return fmt.Errorf("after %d kills, the server never finished %v", deaths, left)
	} else if deaths < deathsAllowed {
		return nil
	}
	defer c.takeLog("began")
	return c.command(backfill...)
}

func (c *calendar) checkHooks(times []time.Time, mustSucceed bool, deaths int) (err error) {
	succeeded, told := c.takeLog("succeeded"), c.takeLog("told")
	for _, at := range times {
		if mustSucceed && !slices.Contains(succeeded, day(at)) {
			err = errors.Join(err, fmt.Errorf("on_success never ran for %s", day(at)))
		}
	}
	if mustSucceed && len(succeeded) > len(times)+deaths {
		err = errors.Join(err, fmt.Errorf("on_success ran too often for %d kills: %q", deaths, succeeded))
	}
	if len(told) > deaths || slices.ContainsFunc(told, func(line string) bool { return !strings.HasPrefix(line, "interrupted ") }) {
		err = errors.Join(err, fmt.Errorf("after %d kills, on_failure was told: %q", deaths, told))
	}
	return err
}

// checkSettled makes sure that every time counts as succeeded, and that a backfill finds nothing to do.
func (c *calendar) checkSettled(span string, backfill []string) error {
	err := errors.Join(c.command("status", "--at", span, c.path(flowFile)), c.command(backfill...))
	if again := c.takeLog("began"); len(again) > 0 {
		err = errors.Join(err, fmt.Errorf("a second backfill ran jobs: %q", again))
	}
	return err
}

func (c *calendar) command(args ...string) error {
	var messages strings.Builder
	app := cli.App{Stdout: &messages, Stderr: &messages, Workflow: junban.Workflow{NoSync: true}}
	if status := app.Run(context.Background(), args...); status != 0 {
		return fmt.Errorf("junban %s: exit status %d:\n%s", args[0], status, &messages)
	}
	return nil
}

// stopWhenCaughtUp ends a server once its cursor has passed a time, with nothing queued.
func (o *order) stopWhenCaughtUp(stop func()) {
	defer stop()
	for ; ; time.Sleep(10 * time.Millisecond) {
		var cursor struct {
			Through time.Time
			Queue   []any
		}
		text, _ := os.ReadFile(o.path(flowState, "schedule.json"))
		if json.Unmarshal(text, &cursor) == nil && !cursor.Through.Before(o.ServeThrough) && len(cursor.Queue) == 0 {
			return
		}
	}
}
