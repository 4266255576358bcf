package junbantest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/junban/junban"
)

// WouldRun fails the test unless a plan, from [junban.Workflow.Plan], would run exactly
// these tasks and fail none. Its message gives the reason for each that differs.
func WouldRun(t testing.TB, plan *junban.Report, tasks ...junban.Task) {
	t.Helper()
	var wrong []string
	if plan.Len() == 0 {
		wrong = append(wrong, "the plan is empty; look at the error from Plan")
	}
	wanted := map[string]bool{}
	for _, task := range tasks {
		if result, ok := plan.Result(task); ok {
			wanted[result.ID] = true
		} else {
			id, _ := junban.ID(task)
			wrong = append(wrong, id+" is not in the plan")
		}
	}
	for result := range plan.All() {
		switch {
		case result.State == junban.Pending && !wanted[result.ID]:
			wrong = append(wrong, fmt.Sprintf("%s would run: %s", result.ID, result.Reason))
		case result.State == junban.Failed:
			wrong = append(wrong, fmt.Sprintf("%s would fail: %v", result.ID, result.Err))
		case result.State != junban.Pending && wanted[result.ID]:
			wrong = append(wrong, fmt.Sprintf("%s would not run: %s", result.ID, result.Reason))
		}
	}
	if wrong != nil {
		t.Errorf("the plan is not as expected:\n%s", strings.Join(wrong, "\n"))
	}
}
