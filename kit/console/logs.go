package console

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/junban/junban/kit/history"
)

const linesPerPage, maxLinesPerPage = 1000, 10_000

func (c *Console) getLog(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	q := queryOf(r)
	filter := history.LogFilter{Task: q.task("task"), Contains: q.Get("q"), After: q.cursor("after"), Before: q.cursor("before"),
		Limit: q.limit(linesPerPage, maxLinesPerPage), Tail: q.Get("after") == ""}
	if q.err != nil {
		return q.err
	}
	lines, more, err := store.Log(r.Context(), id, filter)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"lines": lines, "more": more})
}

func (c *Console) downloadLog(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	q := queryOf(r)
	filter := history.LogFilter{Task: q.task("task")}
	if q.err != nil {
		return q.err
	}
	run, err := store.Get(r.Context(), id)
	if err != nil {
		return err
	}
	ending := endingLine(run.End, "the run", string(run.Status), run.Error)
	if filter.Task != nil && *filter.Task != history.NoTask {
		if ending, err = endingOfTask(r.Context(), store, run, *filter.Task); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", plainText)
	attachAs(w, fmt.Sprintf("run-%s.log", run.Number()))
	out := bufio.NewWriter(w)
	for line, err := range store.Lines(r.Context(), id, filter) {
		if err != nil {
			panic(http.ErrAbortHandler) // the client must not take a part for the whole
		}
		if line.Name != "" {
			line.Text = line.Name + " | " + line.Text
		}
		if _, err := out.WriteString(line.Time.Format(history.TimeLayout) + " " + line.Text + "\n"); err != nil {
			return nil //nolint:nilerr // the client has gone
		}
	}
	_, _ = out.WriteString(ending)
	_ = out.Flush()
	return nil
}

// endingOfTask tells of its parts too. A job that failed before it could start has no end, and takes the run's.
func endingOfTask(ctx context.Context, store *history.Store, run history.Run, index int) (string, error) {
	if _, _, err := store.Task(ctx, run.ID, index); err != nil {
		return "", err
	}
	failed, err := store.Failures(ctx, run.ID, index)
	var ending strings.Builder
	for _, task := range failed {
		ending.WriteString(endingLine(cmp.Or(task.End, run.End), task.Name, task.State.String(), task.Error))
	}
	return ending.String(), err
}

// endingLine tells a failure, which is in no line of the log. It is empty if there was none.
func endingLine(end time.Time, name, state, failure string) string {
	if failure == "" || end.IsZero() {
		return ""
	}
	if state != string(history.Canceled) || !strings.HasSuffix(failure, context.Canceled.Error()) {
		state += ": " + strings.ReplaceAll(failure, "\n", "\n    ")
	}
	return fmt.Sprintf("%s %s: %s\n", end.Format(history.TimeLayout), name, state)
}
