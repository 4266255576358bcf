// Package otel reports runs to OpenTelemetry, as spans and metrics.
package otel

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/junban/junban"
)

const scope = "github.com/junban/junban/kit/otel"

// Config says where spans and metrics go. A nil provider means the global one.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

type tracer struct {
	spans trace.Tracer
	*instruments
}

// New returns a Tracer for a Workflow, and for a Temporal worker. One serves any number of runs.
func New(c Config) (junban.Tracer, error) {
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	instruments, err := newInstruments(c.MeterProvider.Meter(scope))
	if err != nil {
		return nil, err
	}
	return tracer{c.TracerProvider.Tracer(scope), instruments}, nil
}

// A run remembers each task's latest span, for later ones to link to.
type run struct{ spans sync.Map }

type runKey struct{}

func (t tracer) StartRun(ctx context.Context) (context.Context, func(*junban.Report, error)) {
	began := time.Now()
	ctx, span := t.start(ctx, "junban run")
	return context.WithValue(ctx, runKey{}, new(run)), func(report *junban.Report, err error) {
		for state := junban.Succeeded; state <= junban.Canceled; state++ {
			span.SetAttributes(attribute.Int("junban.tasks."+state.String(), report.Count(state)))
		}
		t.countRun(ctx, report, time.Since(began), finish(ctx, span, err))
	}
}

func (t tracer) StartAttempt(ctx context.Context, a junban.TracedAttempt) (context.Context, func([]string, error)) {
	name := taskName.String(a.Name)
	about := trace.WithAttributes(name, attribute.String("junban.task.id", a.ID), attribute.Int("junban.attempt", a.Number))
	r, _ := ctx.Value(runKey{}).(*run)
	if r == nil { // a remote worker, whose coordinator has the links and the metrics
		ctx, span := t.start(ctx, a.Name, about, trace.WithSpanKind(trace.SpanKindConsumer))
		return ctx, func(_ []string, err error) { finish(ctx, span, err) }
	}
	// The earlier attempt comes last, since the SDK drops the oldest links past its limit.
	ctx, span := t.start(ctx, a.Name, about, trace.WithLinks(append(r.links("requires", a.Requires...), r.links("retries", a.ID)...)...))
	if span.SpanContext().IsSampled() {
		r.spans.Store(a.ID, span.SpanContext())
	}
	ended := t.countAttempt(ctx, name)
	return ctx, func(needed []string, err error) {
		for _, link := range r.links("needs", needed...) {
			span.AddLink(link)
		}
		ended(finish(ctx, span, err))
	}
}

func (r *run) links(relation string, ids ...string) (links []trace.Link) {
	attributes := []attribute.KeyValue{attribute.String("junban.link", relation)}
	for _, id := range ids {
		if span, ran := r.spans.Load(id); ran {
			links = append(links, trace.Link{SpanContext: span.(trace.SpanContext), Attributes: attributes})
		}
	}
	return links
}

// start takes its parent from ctx, or else from the coordinator, or else from the program that started this one.
func (t tracer) start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	var w3c propagation.TraceContext
	if outer := junban.TraceContextOf(ctx); !trace.SpanContextFromContext(ctx).IsValid() {
		if outer.Parent == "" {
			outer = junban.TraceContext{Parent: os.Getenv("TRACEPARENT"), State: os.Getenv("TRACESTATE")}
		}
		ctx = w3c.Extract(ctx, propagation.MapCarrier{"traceparent": outer.Parent, "tracestate": outer.State})
	}
	ctx, span := t.spans.Start(ctx, name, options...)
	own := propagation.MapCarrier{}
	w3c.Inject(ctx, own)
	return junban.WithTraceContext(ctx, junban.TraceContext{Parent: own["traceparent"], State: own["tracestate"]}), span
}

// finish ends a span, and returns its outcome. Of an error it sends only the first
// line, since the rest is a command's output or a list of other failures.
func finish(ctx context.Context, span trace.Span, err error) attribute.KeyValue {
	defer span.End()
	result := outcome.String(junban.Succeeded.String())
	if err != nil {
		headline, _, _ := strings.Cut(err.Error(), "\n")
		span.SetStatus(codes.Error, strings.ToValidUTF8(headline, "\ufffd"))
		if result = outcome.String(junban.Failed.String()); ctx.Err() != nil && errors.Is(err, context.Canceled) {
			result = outcome.String(junban.Canceled.String())
		}
	}
	span.SetAttributes(result)
	return result
}
