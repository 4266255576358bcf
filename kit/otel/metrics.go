package otel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/junban/junban"
)

const (
	taskName  = attribute.Key("junban.task.name")
	taskState = attribute.Key("junban.task.state")
	outcome   = attribute.Key("junban.outcome")
)

type instruments struct {
	runTime, attemptTime metric.Float64Histogram
	active               metric.Int64UpDownCounter
	tasks                metric.Int64Counter
}

func newInstruments(meter metric.Meter) (*instruments, error) {
	// The SDK's own buckets are for milliseconds, and end before a night's work does.
	seconds, buckets := metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4*3600, 12*3600)
	var m instruments
	var errs [4]error
	m.runTime, errs[0] = meter.Float64Histogram("junban.run.duration", seconds, buckets, metric.WithDescription("How long runs took."))
	m.attemptTime, errs[1] = meter.Float64Histogram("junban.attempt.duration", seconds, buckets, metric.WithDescription("How long attempts took."))
	m.active, errs[2] = meter.Int64UpDownCounter("junban.attempt.active", metric.WithUnit("{attempt}"), metric.WithDescription("Attempts under way."))
	m.tasks, errs[3] = meter.Int64Counter("junban.tasks", metric.WithUnit("{task}"), metric.WithDescription("The tasks of runs that have ended."))
	return &m, errors.Join(errs[:]...)
}

func (m *instruments) countRun(ctx context.Context, report *junban.Report, took time.Duration, result attribute.KeyValue) {
	m.runTime.Record(ctx, took.Seconds(), metric.WithAttributes(result))
	for state := junban.Succeeded; state <= junban.Canceled; state++ {
		m.tasks.Add(ctx, int64(report.Count(state)), metric.WithAttributes(taskState.String(state.String())))
	}
}

func (m *instruments) countAttempt(ctx context.Context, name attribute.KeyValue) (ended func(result attribute.KeyValue)) {
	began, named := time.Now(), metric.WithAttributes(name)
	m.active.Add(ctx, 1, named)
	return func(result attribute.KeyValue) {
		m.active.Add(ctx, -1, named)
		m.attemptTime.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(name, result))
	}
}
