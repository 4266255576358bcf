package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A scenario is a flow at some size, and what an operator does with it in turn. A step is
// the arguments of the junban command, or a path of the console's API, in which <last> is the nth day.
type scenario struct {
	name  string
	size  int
	flow  func(n int) string
	steps []string
}

var scenarios = []scenario{
	{"items of a captured list, with outputs", 500, func(n int) string {
		return fmt.Sprintf(`jobs:
- {name: list, sh: seq %d, capture: ITEMS}
- {name: make, after: [list], for_each: {I: "${ITEMS}"}, sh: 'echo "$I" > "out/$I"', outputs: ["out/${I}"], resources: {db: 1}}
- {name: use, after: [make], for_each: {I: "${ITEMS}"}, sh: 'cp "out/$I" "copy/$I"', inputs: ["out/${I}"], outputs: ["copy/${I}"]}
resources: {db: 2}
`, n)
	}, []string{"run", "run", "run --resume", "plan --resume", "accept f.yaml make", "api/runs/1/graph", "api/flows/f.yaml/grid"}},
	{"jobs in a chain, each with an if and a capture above it", 500, func(n int) string {
		return "jobs:\n- {name: t0, sh: echo x, capture: X}\n" + repeat(n, func(i int) string {
			return fmt.Sprintf("- {name: t%d, after: [t%d], if: 'test $X = x', sh: /bin/true, allow_failure: true}\n", i+1, i)
		})
	}, []string{"check", "graph", "run", "run --resume", "plan"}},
	{"jobs that wait", 200, func(n int) string {
		return "jobs:\n" + each(n, "- {name: t<n>, wait: {sh: 'test -e <n> || { touch <n>; exit 1; }', every: 100ms}}\n")
	}, []string{"run"}},
	{"files that one job reads", 2000, func(n int) string {
		return fmt.Sprintf("jobs:\n- {name: fetch, sh: 'mkdir in; cd in; seq %d | xargs touch', outputs: [in/]}\n", n) +
			"- {name: sum, after: [fetch], sh: ls in > sum, inputs: ['in/*'], outputs: [sum]}\n"
	}, []string{"run", "run"}},
	{"lines of a log, with a secret", 200_000, func(n int) string {
		return fmt.Sprintf("secrets: [BENCH_SECRET]\njobs:\n- {name: t, sh: seq -f 'this is line %%.0f of a job that prints a lot' %d}\n", n)
	}, []string{"run -q", "logs", "api/runs/1/log?q=NOWHERE", "api/runs/1/log.txt"}},
	{"days of a backfill", 100, func(int) string {
		return "schedule: '0 3 * * *'\njobs:\n- {name: a, sh: 'date > \"out/$JUNBAN_DATE\"', outputs: ['out/${JUNBAN_DATE}']}\n- {name: b, after: [a], sh: /bin/true}\n"
	}, []string{
		"run -q --at 2020-01-01..<last>", "run -q --at 2020-01-01..<last>", "status --at 2020-01-01..<last>", "runs", "run -q",
		"api/flows/f.yaml/grid?limit=100&before=<last>T00:00:00Z", "api/runs?status=failed", "api/schedules", "metrics", "prune --older-than 1s",
	}},
}

// operatingSuite times what flows can do, through the command and the console's API. A step that is given twice finds its work done.
func operatingSuite() {
	const token = "a-token-for-the-benchmark"
	check(os.Setenv("JUNBAN_TOKEN", token))
	check(os.Setenv("BENCH_SECRET", "line 12345 "))
	parent := must(os.MkdirTemp("", "junban-bench"))
	defer func() { check(os.RemoveAll(parent)) }()
	fmt.Println("Flows in use, once each: seconds at a usual size, and at ten times that")
	for _, s := range scenarios {
		if !strings.Contains(s.name, *only) {
			continue
		}
		usual, large := s.play(parent, s.size, token), s.play(parent, 10*s.size, token)
		fmt.Printf("%d and %d %s\n", s.size, 10*s.size, s.name)
		for at, step := range s.steps {
			fmt.Printf("  %-58s %7.3f %7.3f %5.1fx\n", step, usual[at].Seconds(), large[at].Seconds(), float64(large[at])/float64(usual[at]))
		}
	}
}

func (s scenario) play(parent string, n int, token string) (times []time.Duration) {
	dir := must(os.MkdirTemp(parent, strconv.Itoa(n)))
	check(os.WriteFile(filepath.Join(dir, "f.yaml"), []byte("name: f\nconcurrency: 2\n"+s.flow(n)), 0o666))
	var console string
	for _, step := range s.steps {
		step = strings.ReplaceAll(step, "<last>", time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
		if !strings.HasPrefix(step, "api/") && step != "metrics" {
			if !strings.Contains(step, "f.yaml") {
				step += " f.yaml"
			}
			result, _ := process(dir, strings.Fields("junban "+step)...)
			times = append(times, result.time)
			continue
		}
		if console == "" {
			var stop func()
			console, stop = serve(dir)
			defer stop()
		}
		times = append(times, timed(func() { get(console+step, token) }))
	}
	return times
}

// serve starts a console on a free port of the loopback address, and returns its URL.
func serve(dir string) (url string, stop func()) {
	cmd := exec.Command("junban", "serve", "--addr", "127.0.0.1:0", "--no-schedules", dir)
	printed := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	for address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`); url == ""; url = address.FindString(printed.Text()) {
		if !printed.Scan() {
			log.Fatal("junban serve printed no address")
		}
	}
	return url, func() {
		check(cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
	}
}

func get(url, token string) {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	check(err)
	defer reply.Body.Close()
	if must(io.Copy(io.Discard, reply.Body)); reply.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", url, reply.Status)
	}
}
