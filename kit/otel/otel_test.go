package otel_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/otel"
)

type sdk struct {
	junban.Workflow
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
}

func newSDK(t testing.TB) sdk {
	t.Chdir(t.TempDir())
	t.Setenv("TRACEPARENT", "")
	s := sdk{spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	var err error
	s.Tracer, err = otel.New(otel.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.metrics)),
	})
	require.NoError(t, err)
	return s
}

// outline describes each span by its parent, its links and how it ended.
func (s sdk) outline() (lines []string) {
	names := map[trace.SpanID]string{}
	for _, span := range s.spans.Ended() {
		names[span.SpanContext().SpanID()] = span.Name()
	}
	for _, span := range s.spans.Ended() {
		line := names[span.Parent().SpanID()] + " > " + span.Name()
		for _, link := range span.Links() {
			line += fmt.Sprintf(" %s %s", link.Attributes[0].Value.AsString(), names[link.SpanContext.SpanID()])
		}
		if span.Status().Code == codes.Error {
			line += " failed"
		}
		lines = append(lines, line)
	}
	return lines
}

func (s sdk) traceParent(name string) string {
	for _, span := range s.spans.Ended() {
		if span.Name() == name {
			return fmt.Sprintf("00-%s-%s-01", span.SpanContext().TraceID(), span.SpanContext().SpanID())
		}
	}
	return "no span"
}

func (s sdk) figures(t *testing.T) map[string]float64 {
	var collected metricdata.ResourceMetrics
	require.NoError(t, s.metrics.Collect(t.Context(), &collected))
	figures := map[string]float64{}
	key := func(name string, set attribute.Set) string {
		for _, kv := range set.ToSlice() {
			name += " " + kv.Value.AsString()
		}
		return name
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				if point.Value != 0 {
					figures[key(m.Name, point.Attributes)] = float64(point.Value)
				}
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				figures[key(m.Name, point.Attributes)] = float64(int(point.Sum / 60))
			}
		}
	}
	return figures
}

func step(name string, do func(context.Context) error, after ...junban.Task) *junban.Func {
	return &junban.Func{Name: name, Do: do, After: after}
}

func minute(context.Context) error {
	time.Sleep(time.Minute)
	return nil
}

func TestSpansAreLinkedAsTheGraphIsAndMetricsAddUp(t *testing.T) {
	s := newSDK(t)
	require.NoError(t, os.WriteFile("done", []byte("x"), 0o666))
	synctest.Test(t, func(t *testing.T) {
		errs := []error{errors.New("not yet\nits output"), nil}
		flaky := step("flaky", func(ctx context.Context) error {
			defer func() { errs = errs[1:] }()
			assert.InDelta(t, 1, s.figures(t)["junban.attempt.active flaky"], 0)
			return errors.Join(errs[0], minute(ctx))
		})
		saved := step("saved", func(context.Context) error { return os.WriteFile("saved", nil, 0o666) })
		saved.Target = junban.File("saved")
		last := step("last", func(ctx context.Context) error { return junban.Need(ctx, step("needed", minute)) },
			flaky, saved, &junban.Func{Name: "skipped", Target: junban.File("done")}, junban.External(junban.File("done")))
		broken := step("broken", func(context.Context) error { panic(junban.Permanent(errors.New("boom"))) }, last)
		s.Defaults.Retries = 1
		_, _ = s.Plan(t.Context(), broken)
		_, err := s.Run(t.Context(), step("blocked", minute, broken))
		require.ErrorContains(t, err, "boom")
	})
	assert.ElementsMatch(t, []string{
		" > junban run failed", "junban run > flaky failed", "junban run > flaky retries flaky", "junban run > saved", "junban run > needed",
		"junban run > last requires flaky requires saved needs needed", "junban run > broken requires last failed",
	}, s.outline())
	assert.Equal(t, map[string]float64{
		"junban.run.duration failed": 3, "junban.tasks succeeded": 4, "junban.tasks skipped": 2, "junban.tasks failed": 1, "junban.tasks blocked": 1,
		"junban.attempt.duration failed flaky": 1, "junban.attempt.duration succeeded flaky": 1, "junban.attempt.duration succeeded saved": 0,
		"junban.attempt.duration succeeded last": 1, "junban.attempt.duration succeeded needed": 1, "junban.attempt.duration failed broken": 0,
	}, s.figures(t))
	for _, span := range s.spans.Ended() {
		assert.NotContains(t, span.Status().Description, "its output")
	}
}

func TestANestedRunAndARemoteWorkerJoinTheTrace(t *testing.T) {
	s := newSDK(t)
	remote := s.Workflow
	remote.Executor = junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		elsewhere := junban.WithTraceContext(t.Context(), junban.TraceContextOf(ctx))
		return junban.LocalExecutor{Tracer: s.Tracer}.Execute(elsewhere, junban.Attempt{Task: a.Task, Number: a.Number})
	})
	_, err := s.Run(t.Context(), step("outer", func(ctx context.Context) error {
		_, err := remote.Run(ctx, step("sent", func(context.Context) error { return nil }))
		return err
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{"sent > sent", "junban run > sent", "outer > junban run", "junban run > outer", " > junban run"}, s.outline())
}

func TestTRACEPARENTComesInAndGoesOutToCommands(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("it needs a shell")
	}
	s := newSDK(t)
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	t.Setenv("TRACEPARENT", "00-"+traceID+"-00f067aa0ba902b7-01")
	t.Setenv("TRACESTATE", "vendor=1")
	require.NoError(t, os.WriteFile("f.yaml", []byte("name: f\njobs: [{name: a, sh: 'true'}, {name: b, sh: 'echo $TRACEPARENT $TRACESTATE > seen'}]\nedges: [[a, b]]"), 0o666))
	graph, err := flow.Loader{AllowShell: true}.Load("f.yaml")
	require.NoError(t, err)
	run, err := graph.Open(flow.RunOptions{})
	require.NoError(t, err)
	_, err = run.Execute(t.Context(), s.Workflow)
	require.NoError(t, err)

	seen, _ := os.ReadFile("seen")
	assert.Equal(t, s.traceParent("b")+" vendor=1", strings.TrimSpace(string(seen)))
	assert.Contains(t, string(seen), traceID)
	assert.Equal(t, []string{"junban run > a", "junban run > b requires a", " > junban run"}, s.outline())
}

func TestACanceledRunIsNoFailure(t *testing.T) {
	s := newSDK(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := s.Run(ctx, step("stopped", func(context.Context) error { cancel(); return nil }))
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, map[string]float64{"junban.run.duration canceled": 0, "junban.attempt.duration canceled stopped": 0, "junban.tasks canceled": 1}, s.figures(t))
}

func ExampleNew() {
	tracer, err := otel.New(otel.Config{}) // the global providers
	if err != nil {
		panic(err)
	}
	workflow := junban.Workflow{Tracer: tracer}
	report, err := workflow.Run(context.Background(), &junban.Func{Name: "work"})
	fmt.Println(report.Count(junban.Succeeded), err)
	// Output: 1 <nil>
}

type nothing struct {
	junban.Base
	N int
}

func (nothing) Run(context.Context) error { return nil }

func BenchmarkAttempt(b *testing.B) {
	tracer, err := otel.New(otel.Config{TracerProvider: sdktrace.NewTracerProvider(), MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))})
	require.NoError(b, err)
	tasks := make([]junban.Task, 10_000)
	for i := range tasks {
		tasks[i] = nothing{N: i}
	}
	for b.Loop() {
		_, err := junban.Workflow{Tracer: tracer}.Run(b.Context(), tasks...)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(tasks)), "ns/task")
}
