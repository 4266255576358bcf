package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/accepting"
	"github.com/junban/junban/kit/internal/flowstate"
)

// Accept takes the outputs of the jobs at these paths as finished, and as made from what this run would make them from.
// It runs nothing, starts no run, and closes r. A job that includes a flow means those of its jobs that have outputs.
func (r *Run) Accept(ctx context.Context, jobs [][]string, w junban.Workflow) (accepted []*Node, err error) {
	if r.unlock == nil {
		return nil, errClosed
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	chosen, tasks := map[*step]bool{}, map[string]bool{}
	var roots []junban.Task
	for _, path := range jobs {
		steps, err := stepsAt(r.allSteps(), path)
		if err != nil {
			return nil, err
		} else if steps = slices.DeleteFunc(steps, func(s *step) bool { return !s.declaresOutputs() }); len(steps) == 0 {
			return nil, fmt.Errorf("job %q declares no outputs, so there is nothing to accept", JobName(path))
		}
		for _, s := range steps {
			if !chosen[s] {
				chosen[s], roots, accepted = true, append(roots, s.standIn(chosen)), append(accepted, s.Node)
			}
			if id, err := junban.ID(s.inner); err == nil {
				tasks[id] = true
			}
		}
	}
	r.workflow.Defaults = w.Defaults
	w = accepting.Workflow(w, func(t junban.Task) bool {
		if in, ok := t.(standIn); ok {
			return chosen[in.step]
		}
		id, _ := junban.ID(t)
		return tasks[id]
	}, func(t junban.Task) bool {
		_, isJob := t.(standIn)
		return isJob
	})
	if report, err := w.Run(ctx, roots...); err != nil {
		return nil, firstFailure(report, err)
	}
	for s := range chosen {
		if s.inner == nil {
			_ = s.setStatus(flowstate.Finished)
		} else if !s.entry().Done() { // the job itself has yet to finish, but is forced no more
			_ = s.setStatus(flowstate.Begun)
		}
	}
	if r.Starts > 1 {
		err = r.state.StoreJobs()
	}
	return accepted, errors.Join(err, r.finishMigration(func(s *step) bool { return chosen[s] }))
}

func firstFailure(report *junban.Report, err error) error {
	for result := range report.All() {
		if in, ok := result.Task.(standIn); ok && result.State == junban.Failed {
			return fmt.Errorf("job %q: %w", in.Name, result.Err)
		}
	}
	return err
}

// standIn is a job as the records downstream see it, less its work.
type standIn struct {
	Flow, Name string         // as the job's, by which a Go task's record knows it
	step       *step          `junban:"-"`
	chosen     map[*step]bool `junban:"-"`
}

func (s *step) standIn(chosen map[*step]bool) standIn {
	return standIn{s.run.Graph.Flow.Name, s.Name, s, chosen}
}

func (in standIn) Requires() (tasks []junban.Task) {
	if in.Output() != nil && !in.chosen[in.step] {
		return nil
	}
	for _, parent := range in.step.after {
		tasks = append(tasks, parent.standIn(in.chosen))
	}
	return tasks
}

func (in standIn) Output() junban.Target {
	if len(in.step.resolved.Outputs) == 0 {
		return nil
	}
	return in.step.task.Output()
}

func (in standIn) Policy() junban.Policy {
	own := job{step: in.step}.Policy()
	own.Recipe.Condition, own.Recipe.AllowFailure, own.Recipe.LateFields = nil, false, in.step.capturedFields(true)
	return junban.Policy{Version: own.Version, Recipe: own.Recipe, OnChange: junban.Keep}
}

func (in standIn) Run(ctx context.Context) error {
	if in.step.inner != nil {
		return junban.Group{}.Need(ctx, in.step.inner)
	}
	var parts []junban.Task
	if in.step.resolved.isLate() {
		for _, item := range in.step.items {
			parts = append(parts, item.standIn(in.chosen))
		}
	}
	return junban.Need(ctx, parts...)
}
