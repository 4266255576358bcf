package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/junban/junban/internal/stale"
)

type jsonResult struct {
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	State    State     `json:"state"`
	Cause    jsonCause `json:"cause"`
	Reason   string    `json:"reason"`
	Error    string    `json:"error,omitempty"`
	Allowed  bool      `json:"allowed,omitempty"`
	Attempts int       `json:"attempts"`
	Start    time.Time `json:"start,omitzero"`
	End      time.Time `json:"end,omitzero"`
	Requires []int32   `json:"requires,omitempty"`
	Needed   []int32   `json:"needed,omitempty"`
}

type jsonCause struct {
	Kind      string `json:"kind"`
	Subject   string `json:"subject,omitempty"`
	Unchecked string `json:"unchecked,omitempty"`
}

// WriteJSON writes the format that the root package documents.
func (r *Report) WriteJSON(w io.Writer) error {
	position := make([]int32, r.Len())
	for at, i := range r.Tasks() {
		position[i] = int32(at)
	}
	positions := func(tasks []int32) []int32 {
		list := make([]int32, len(tasks))
		for at, i := range tasks {
			list[at] = position[i]
		}
		return list
	}
	counts := map[State]int{}
	for state, n := range r.counts {
		if n > 0 {
			counts[State(state)] = n
		}
	}
	path, _ := r.CriticalPath()
	out := newJSONList(w, map[string]any{"version": 1, "seconds": r.elapsed.Seconds(), "counts": counts, "critical_path": positions(path)}, "tasks")
	for _, i := range r.Tasks() {
		result := r.Result(i)
		cause := jsonCause{stale.KindNames()[result.Cause.Kind], result.Cause.Subject, result.Cause.Unchecked}
		task := jsonResult{
			result.ID, result.Type, result.State, cause, result.Reason, "", result.Allowed, result.Attempts, result.Start, result.End,
			positions(r.Nodes.Edges.Of(i)), positions(r.needed(i)),
		}
		if result.Err != nil {
			task.Error = result.Err.Error()
		}
		out.add(&task)
	}
	return out.close()
}

type traceEvent struct {
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Phase    string  `json:"ph"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Args     any     `json:"args"`
}

// WriteTrace writes the run in the Chrome trace format, which Perfetto opens:
// a row for each worker, and a bar for each time that a task held one.
func (r *Report) WriteTrace(w io.Writer) error {
	type bar struct {
		interval
		node int32
	}
	var bars []bar
	var intervals []interval
	for _, i := range r.Tasks() {
		intervals = r.appendIntervals(intervals[:0], i)
		for _, s := range intervals {
			bars = append(bars, bar{s, i})
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })

	out := newJSONList(w, map[string]any{"displayTimeUnit": "ms"}, "traceEvents")
	out.add(&traceEvent{Name: "process_name", Phase: "M", Process: 1, Args: map[string]string{"name": "junban"}})
	// Workers are alike, so the run does not record which had a task: any rows
	// without overlap are true. They are kept by when they are free.
	type row struct {
		free   time.Duration
		worker int
	}
	var rows []row
	for _, b := range bars {
		worker, isNew := len(rows)+1, len(rows) == 0 || rows[0].free > b.start
		if !isNew {
			worker, rows = rows[0].worker, rows[1:]
		}
		at, _ := slices.BinarySearchFunc(rows, b.end, func(r row, end time.Duration) int { return cmp.Or(cmp.Compare(r.free, end), -1) })
		if rows = slices.Insert(rows, at, row{b.end, worker}); isNew {
			out.add(&traceEvent{Name: "thread_name", Phase: "M", Process: 1, Thread: worker, Args: map[string]string{"name": fmt.Sprint("worker ", worker)}})
		}
		result := r.Result(b.node)
		out.add(&traceEvent{
			Name: result.ID, Category: result.Type, Phase: "X", Process: 1, Thread: worker,
			Start: float64(b.start) / 1e3, Duration: float64(b.end-b.start) / 1e3,
			Args: map[string]any{"state": result.State, "reason": result.Reason, "attempts": result.Attempts},
		})
	}
	return out.close()
}

// A jsonList streams an object whose last member is a long list.
type jsonList struct {
	out     *bufio.Writer
	encoder *json.Encoder
	items   int
	err     error
}

func newJSONList(w io.Writer, head map[string]any, name string) *jsonList {
	l := &jsonList{out: bufio.NewWriter(w)}
	l.encoder = json.NewEncoder(l.out)
	var text []byte
	text, l.err = json.Marshal(head)
	fmt.Fprintf(l.out, "%s,%q:[\n", bytes.TrimSuffix(text, []byte("}")), name)
	return l
}

func (l *jsonList) add(item any) {
	if l.items++; l.items > 1 {
		fmt.Fprint(l.out, ",")
	}
	l.err = cmp.Or(l.err, l.encoder.Encode(item))
}

func (l *jsonList) close() error {
	fmt.Fprint(l.out, "]}\n")
	return cmp.Or(l.err, l.out.Flush())
}
