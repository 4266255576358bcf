package console

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/junban/junban/kit/runner"
)

const healthPath = "/healthz"

// Health returns nil if the console can read its flows and, with Config.Schedules, is keeping up with their schedules.
func (c *Console) Health() error {
	if c.ctx.Err() != nil {
		return errClosed
	}
	if c.config.Schedules {
		return c.scheduler.Health()
	}
	_, err := c.flows.files()
	return err
}

// getHealth names no cause, since Serve shows it to anyone.
func (c *Console) getHealth(w http.ResponseWriter, r *http.Request) error {
	if c.Health() != nil {
		send(w, r, http.StatusServiceUnavailable, plainText, []byte("not healthy; the server's log says why\n"))
	} else {
		send(w, r, http.StatusOK, plainText, []byte("ok\n"))
	}
	return nil
}

func (c *Console) metricsEndpoint() endpoint {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c.Metrics(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) error {
		handler.ServeHTTP(w, r)
		return nil
	}
}

// Metrics returns the flows' metrics, for a registry of your own. They are read from the state at each scrape, so they
// outlast a restart, and count the runs of other processes.
func (c *Console) Metrics() prometheus.Collector { return flowMetrics{c} }

type flowMetrics struct{ *Console }

// A flowSample is what the gauges of one flow are made from.
type flowSample struct {
	schedule
	over, success runner.Time
}

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("junban_flow_"+name, help, []string{"flow"}, nil)
}

func oneIf(holds bool) (float64, bool) {
	if holds {
		return 1, true
	}
	return 0, true
}

var gauges = map[*prometheus.Desc]func(flowSample) (value float64, known bool){
	gauge("last_success_timestamp_seconds", "When the run ended for the latest time that succeeded; 0 if none has."): func(s flowSample) (float64, bool) {
		return float64(max(s.success.Ended.Unix(), s.success.Started.Unix(), 0)), true // the first release kept no end
	},
	gauge("last_duration_seconds", "How long that run took, from its last start or resume."): func(s flowSample) (float64, bool) {
		return s.success.Ended.Sub(s.success.Started).Seconds(), !s.success.Ended.IsZero()
	},
	gauge("last_delay_seconds", "How long after its time that run ended."): func(s flowSample) (float64, bool) {
		return s.success.Ended.Sub(s.success.At).Seconds(), !s.success.Ended.IsZero()
	},
	gauge("lateness_seconds", "The age of the oldest scheduled time that is queued or running; 0 if none is."): func(s flowSample) (float64, bool) {
		if len(s.Unfinished) == 0 {
			return 0, true
		}
		return time.Since(s.Unfinished[0]).Seconds(), true
	},
	gauge("unfinished_times", "How many scheduled times are queued or running."): func(s flowSample) (float64, bool) {
		return float64(len(s.Unfinished)), true
	},
	gauge("next_time_timestamp_seconds", "The next scheduled time."): func(s flowSample) (float64, bool) {
		return float64(s.Next.Unix()), !s.Next.IsZero()
	},
	gauge("failing", "1 if the latest time that is over failed, or was missed or interrupted."): func(s flowSample) (float64, bool) {
		return oneIf(s.over.State == runner.Failed || s.over.State == runner.Missed || s.over.State == runner.Interrupted)
	},
	gauge("running", "1 while the flow runs, in any process."): func(s flowSample) (float64, bool) { return oneIf(s.standing.Running) },
	gauge("paused", "1 while its schedule is paused."):         func(s flowSample) (float64, bool) { return oneIf(s.Paused != "") },
	gauge("invalid", "1 if it has a schedule and cannot run, or its state cannot be read."): func(s flowSample) (float64, bool) {
		return oneIf(s.standing.Invalid || s.Schedule != "" && len(s.Problems) > 0)
	},
}

func (flowMetrics) Describe(out chan<- *prometheus.Desc) {
	for desc := range gauges {
		out <- desc
	}
}

func (m flowMetrics) Collect(out chan<- prometheus.Metric) {
	listings, err := m.everyListing()
	if err != nil {
		out <- prometheus.NewInvalidMetric(gauge("invalid", ""), m.explain(err))
	}
	for _, l := range listings {
		m.collect(out, l.File, l)
	}
	for _, item := range m.config.Scheduled {
		s := item.Schedule()
		m.collect(out, cmp.Or(s.File, s.Name), &listing{File: s.Key(), Schedule: s.Cron, Timezone: s.Timezone, paused: s.Paused})
	}
}

func (m flowMetrics) collect(out chan<- prometheus.Metric, label string, l *listing) {
	var sample flowSample
	var scheduleErr, timesErr error
	sample.schedule, scheduleErr = m.scheduleOf(l)
	sample.over, sample.success, timesErr = m.runner.Latest(l.File)
	sample.standing.Invalid = sample.standing.Invalid || scheduleErr != nil || timesErr != nil
	for desc, read := range gauges {
		if value, known := read(sample); known {
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, label); err == nil { // a name may not be UTF-8
				out <- metric
			}
		}
	}
}
