package console

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

// BenchmarkLive times a task's end, in a run with a store of its own, to its event at a client over TCP.
func BenchmarkLive(b *testing.B) {
	f := setUp(b)
	base, token, _ := serve(b, f.config)
	ctx, hangUp := context.WithCancel(b.Context())
	defer hangUp()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/events?run=1", nil)
	require.NoError(b, err)
	r.Header.Set("Authorization", "Bearer "+token)
	const tasks = 2000
	steps := []junban.Task{}
	for n := range tasks {
		steps = append(steps, &junban.Func{Name: fmt.Sprint(n), After: slices.Clone(steps[max(0, n-1):]), Do: probe{Wait: true, on: f}.Run})
	}
	f.runFromGo(steps...)
	response, err := http.DefaultClient.Do(r)
	require.NoError(b, err)
	defer response.Body.Close()
	w := newWatcher(b)
	w.reader, w.hangUp = bufio.NewReader(response.Body), hangUp
	w.until(func() bool { return w.run.Tasks == tasks })

	var delays []time.Duration
	for b.Loop() {
		time.Sleep(time.Duration(len(delays)*7%40) * time.Millisecond) // out of step with the polling
		ended := time.Now()
		f.verdicts <- nil
		w.until(func() bool { return w.tasks[fmt.Sprint(len(delays))].State == junban.Succeeded })
		delays = append(delays, time.Since(ended))
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
}

// BenchmarkAPI times the handler on a flow in which each job follows two others, and on a run of it.
func BenchmarkAPI(b *testing.B) {
	for _, size := range []int{2122, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f := setUp(b)
			var jobs, edges strings.Builder
			for n := range size {
				fmt.Fprintf(&jobs, "  - name: job%d\n    task: probe\n    position: {x: %d, y: %d}\n", n, n/50*200, n%50*80)
				if n >= 51 {
					fmt.Fprintf(&edges, "  - [job%d, job%d]\n  - [job%d, job%[2]d]\n", n-50, n, n-51)
				}
			}
			f.write("f.yaml", "name: f\njobs:\n"+jobs.String()+"edges:\n"+edges.String())
			require.Equal(b, history.Succeeded, f.awaitEnd(f.start("f.yaml").ID).Status)
			time.Sleep(2 * time.Second) // until the file's time can be trusted
			f.listing()
			for _, path := range []string{"flows", "flows/f.yaml", "runs/1/graph", "runs/1/tasks?q=job99&order=duration"} {
				b.Run("GET "+strings.ReplaceAll(path, "/", " "), func(b *testing.B) {
					for b.Loop() {
						require.Equal(b, http.StatusOK, f.call("GET /api/"+path, nil).Code)
					}
				})
			}
			b.Run("PUT", func(b *testing.B) {
				d := f.get("f.yaml")
				for b.Loop() {
					d.Flow.Jobs[0].Position.X++
					body := object{"flow": d.Flow, "revision": revisionOf([]byte(f.text("f.yaml")))}
					require.Equal(b, http.StatusOK, f.call("PUT /api/flows/f.yaml", body).Code)
				}
			})
		})
	}
}
