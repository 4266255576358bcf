// Package accepting makes a run that records outputs as they are, and makes none.
package accepting

import (
	"context"
	"fmt"
	"time"

	"github.com/junban/junban"
)

// Workflow returns w changed to accept the chosen tasks, and to take those before them as they are. Of tasks
// without outputs it runs only those that a record needs the value of, and those that harmless allows.
func Workflow(w junban.Workflow, chosen, harmless func(junban.Task) bool) junban.Workflow {
	w.Observer, w.Logger, w.Tracer, w.Force, w.Prune, w.Accept = nil, nil, nil, nil, false, chosen
	w.Defaults.OnChange, w.Defaults.Retries = junban.Keep, 0
	w.Defaults.MaxWait = time.Second // a sensor on the way is asked, but not waited for
	w.Executor = junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		if output := a.Task.Output(); len(junban.Outputs(output)) > 0 {
			return junban.Outcome{}, junban.Permanent(fmt.Errorf("%s has to be made first: it is missing, unfinished or out of date", output))
		} else if junban.ValueInMemory(a.Task) || harmless(a.Task) {
			return junban.LocalExecutor{}.Execute(ctx, a)
		}
		return junban.Outcome{}, nil
	})
	return w
}
