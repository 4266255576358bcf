package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

func TestAFailedRunIsResumedAndThenRerun(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	first := decode[history.Run](f.call("POST /api/flows/n.yaml/runs", `{"params": {"REGION": "jp"}, "scheduled": "2027-01-02T03:00:00+09:00"}`), http.StatusCreated)
	f.call("POST /api/flows/n.yaml/runs", nil).refused(http.StatusConflict, "running")
	f.call("POST /api/runs/1/resume", nil).refused(http.StatusConflict, "running")
	f.call("DELETE /api/flows/n.yaml?revision="+f.get("n.yaml").Revision, nil).refused(http.StatusConflict, "running")
	f.verdicts <- errors.New("no luck")
	assert.True(t, f.awaitEnd(1).CanResume)
	assert.Equal(t, map[string]string{"one": "succeeded", "two": "failed", "three": "blocked"}, f.states(1))

	var causes []string
	for _, task := range decode[struct{ Tasks []history.Task }](f.call("POST /api/runs/1/resume?dryRun=true", nil), http.StatusOK).Tasks {
		causes = append(causes, fmt.Sprint(task.Name, " ", task.State, " ", task.Cause.Kind))
	}
	assert.ElementsMatch(t, []string{"one skipped finished", "two pending not-finished", "three pending not-finished"}, causes)
	f.call("POST /api/runs/1/resume?dryRun=yes", nil).refused(http.StatusBadRequest, "bad_request")

	second := decode[history.Run](f.call("POST /api/runs/1/resume", nil), http.StatusCreated)
	assert.Equal(t, []any{first.ID, first.Scheduled, map[string]string{"REGION": "jp"}}, []any{second.Resumes, second.Scheduled, second.Params})
	f.verdicts <- nil
	assert.Equal(t, history.Succeeded, f.awaitEnd(2).Status)
	assert.Equal(t, map[string]string{"one": "skipped", "two": "succeeded", "three": "succeeded"}, f.states(2))
	assert.Equal(t, second.ID, f.awaitEnd(1).ResumedBy)
	f.call("POST /api/runs/1/resume", nil).refused(http.StatusConflict, "not_resumable")
	f.call("POST /api/runs/2/resume", nil).refused(http.StatusConflict, "not_resumable")
	f.call("POST /api/runs/2/rerun", object{"job": "four"}).refused(http.StatusUnprocessableEntity, "invalid")

	assert.Equal(t, "one", decode[history.Run](f.call("POST /api/runs/2/rerun", object{"job": "one"}), http.StatusCreated).From)
	f.awaitEnd(3)
	assert.Equal(t, map[string]string{"one": "succeeded", "two": "skipped", "three": "succeeded"}, f.states(3))
	for _, job := range f.jobs {
		assert.Equal(t, "jp", job.Params["REGION"])
		assert.True(t, job.Scheduled.Equal(first.Scheduled))
	}

	type page struct {
		Runs []history.Run
		More bool
	}
	newest := decode[page](f.call("GET /api/runs?flow=n.yaml&limit=2", nil), http.StatusOK)
	assert.Equal(t, []any{int64(3), 2, true}, []any{newest.Runs[0].ID, len(newest.Runs), newest.More})
	oldest := decode[page](f.call("GET /api/runs?before=2&status=failed", nil), http.StatusOK)
	assert.Equal(t, []any{1, false}, []any{len(oldest.Runs), oldest.More})
	for query, want := range map[string]int{
		"param=REGION=jp": 3, "param=REGION=j": 0, "param=gIoN&param=J": 3, "param=REGION=jp&param=eu": 0, "param=%25": 0,
		"from=2027-01-01T18:00:00Z&to=2027-01-01T18:00:01Z": 3, "from=2027-01-01T17:00:00Z&to=2027-01-01T18:00:00Z": 0, "to=1999-01-01T00:00:00Z": 0,
	} {
		assert.Len(t, decode[page](f.call("GET /api/runs?"+query, nil), http.StatusOK).Runs, want, query)
	}

	require.NoError(t, os.RemoveAll(filepath.Join(f.dir, ".junban", "flows")))
	f.call("POST /api/runs/3/rerun", object{"job": "one"}).refused(http.StatusConflict, "not_resumable")
}

func TestAnotherServerCancelsARunAndClosingInterruptsOnesOwn(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	other := &fixture{Console: f.another(), t: t}
	f.start("n.yaml")
	decode[history.Run](other.call("POST /api/runs/1/cancel", nil), http.StatusAccepted)
	assert.Equal(t, history.Canceled, f.awaitEnd(1).Status)
	f.call("POST /api/runs/1/cancel", nil).refused(http.StatusConflict, "not_running")

	f.start("n.yaml")
	require.NoError(t, f.Close())
	run := decode[history.Run](other.call("GET /api/runs/2", nil), http.StatusOK)
	assert.Equal(t, []any{history.Interrupted, true}, []any{run.Status, run.CanResume})
	f.call("GET /api/flows", nil).refused(http.StatusServiceUnavailable, "closed")
}

func TestARunFromGoCodeCanBeSearchedAndItsLogRead(t *testing.T) {
	const lines = maxLinesPerPage + 5
	f := setUp(t)
	store, err := history.Open(f.dir)
	require.NoError(t, err)
	defer store.Close()
	var whole strings.Builder
	talk := &junban.Func{Name: "Talk", After: []junban.Task{probe{}}, Do: func(ctx context.Context) error {
		for n := 1; n <= lines; n++ {
			junban.Log(ctx).Info(fmt.Sprint("<b>", n))
			fmt.Fprintf(&whole, "Talk | <b>%d\n", n)
		}
		return errors.New("hoarse")
	}}
	_, err = store.Run(t.Context(), "etl", junban.Workflow{}, talk)
	require.Error(t, err)
	f.call("POST /api/runs/1/resume", nil).refused(http.StatusConflict, "not_resumable")

	found := decode[struct{ Tasks []history.Task }](f.call("GET /api/runs/1/tasks?state=failed&q=talk&order=duration", nil), http.StatusOK).Tasks
	require.Len(t, found, 1)
	attempts := decode[struct{ Attempts []history.Attempt }](f.call(fmt.Sprint("GET /api/runs/1/tasks/", found[0].Index), nil), http.StatusOK).Attempts
	assert.Equal(t, "hoarse", attempts[0].Error)

	for query, first := range map[string]int64{"": lines - 1, "after=0": 1, "after=7": 8, "before=7": 5} {
		page := decode[struct{ Lines []history.Line }](f.call(fmt.Sprintf("GET /api/runs/1/log?task=%d&limit=2&%s", found[0].Index, query), nil), http.StatusOK)
		assert.Equal(t, []int64{first, first + 1}, []int64{page.Lines[0].N, page.Lines[1].N}, query)
	}
	download := f.call("GET /api/runs/1/log.txt", nil)
	times := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z `)
	assert.Len(t, times.FindAllString(download.Body.String(), -1), lines+1)
	assert.Regexp(t, `^the run: failed: .*\n +Talk: hoarse\n$`, strings.TrimPrefix(times.ReplaceAllString(download.Body.String(), ""), whole.String()))
	assert.Regexp(t, `<b>10005\n\S+ Talk: failed: hoarse\n$`, f.call(fmt.Sprint("GET /api/runs/1/log.txt?task=", found[0].Index), nil).Body.String())
	matches := decode[struct{ Lines []history.Line }](f.call("GET /api/runs/1/log?after=0&q=%3CB%3E777", nil), http.StatusOK).Lines
	assert.Equal(t, []any{11, int64(777), int64(7779)}, []any{len(matches), matches[0].N, matches[10].N})
	assert.Equal(t, plainText, download.Header().Get("Content-Type"))

	for _, path := range []string{"2", "x", "2/graph", "2/tasks", "1/tasks/9", "2/log", "2/log.txt"} {
		f.call("GET /api/runs/"+path, nil).refused(http.StatusNotFound, "not_found")
	}
	for _, path := range []string{"runs?limit=0", "runs?status=lost", "runs/1/tasks?state=x", "runs/1/tasks?limit=5001", "runs/1/log?after=-1", "runs?%zz", "runs?from=today", "events?log=all"} {
		f.call("GET /api/"+path, nil).refused(http.StatusBadRequest, "bad_request")
	}
}

func TestAnOvertakenRunIsResumedOnlyByChoice(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	for range 2 {
		id := f.start("n.yaml").ID
		f.verdicts <- errors.New("no luck")
		f.awaitEnd(id)
	}
	assert.Equal(t, []string{"one"}, f.call("POST /api/runs/1/resume", nil).refused(http.StatusConflict, "overtaken").Jobs)
	f.call("POST /api/runs/1/rerun", object{"job": "three"}).refused(http.StatusConflict, "overtaken")
	for id, c := range []struct {
		choice object
		want   string
	}{{object{"redo": []string{"one"}}, "succeeded"}, {object{"trust": true}, "skipped"}} {
		resumed := decode[history.Run](f.call(fmt.Sprintf("POST /api/runs/%d/resume", id+1), c.choice), http.StatusCreated)
		f.verdicts <- nil
		assert.Equal(t, fmt.Sprint(id+1), f.awaitEnd(resumed.ID).Number())
		assert.Equal(t, map[string]string{"one": c.want, "two": "succeeded", "three": "succeeded"}, f.states(resumed.ID))
	}
}

func TestARunsTimeIsReadInTheFlowsZone(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("30 2 * * *", ""))
	for _, text := range []string{"2027-03-14", "2027-03-14T02:30", "2027-03-14T07:00:00.000Z"} {
		run := decode[history.Run](f.call("POST /api/flows/s.yaml/runs", object{"scheduled": text}), http.StatusCreated)
		assert.Equal(t, at(t, "2027-03-14 07:00:00Z"), f.awaitEnd(run.ID).Scheduled, text)
	}
}
