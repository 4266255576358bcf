package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/junban/junban"
)

// need is junban.Need on a worker. The tasks go to the coordinator in
// heartbeats, since it alone schedules.
func (a *attempt) need(ctx context.Context, tasks ...junban.Task) error {
	batches, err := a.shift.batch(tasks)
	if err != nil {
		return junban.Permanent(err)
	}
	if len(batches) == 0 {
		return nil
	}
	err = a.seat.lendWhile(ctx, func() error {
		var failures []error
		for _, batch := range batches {
			failures = append(failures, a.ask(ctx, batch))
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return errors.Join(failures...)
	})
	for _, task := range tasks {
		if err == nil && isExternal(task) {
			err = task.Run(ctx) // the coordinator has seen it, but perhaps on a disk of its own
		}
	}
	return err
}

// batch encodes the tasks in groups that each fit in a heartbeat.
func (s *shift) batch(tasks []junban.Task) ([][]neededTask, error) {
	var batches [][]neededTask
	room := 0
	for _, task := range tasks {
		encoded, err := s.encodeNeeded(task)
		if err != nil {
			return nil, err
		}
		for _, needed := range encoded {
			if needed.size() > room {
				batches, room = append(batches, nil), maxQuestionBytes
			}
			batches[len(batches)-1] = append(batches[len(batches)-1], needed)
			room -= needed.size()
		}
	}
	return batches, nil
}

func (s *shift) encodeNeeded(task junban.Task) ([]neededTask, error) {
	if isExternal(task) {
		return encodeExternal(task)
	}
	data, err := encodeTask(s.Tasks, task)
	return []neededTask{{Task: data}}, err
}

func (a *attempt) ask(ctx context.Context, tasks []neededTask) error {
	q := question{ID: rand.Text(), Tasks: tasks}
	reply, forget := a.shift.mailbox.expect(q.ID)
	defer forget()

	a.mu.Lock()
	a.questions = append(a.questions, q)
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.questions = slices.DeleteFunc(a.questions, func(other question) bool { return other.ID == q.ID })
	}()
	select {
	case a.urgent <- struct{}{}:
	default:
	}

	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-reply:
		return answer.Failure.err()
	}
}

// openQuestions returns the oldest questions that fit in a heartbeat, and at least one.
func (a *attempt) openQuestions() []question {
	a.mu.Lock()
	defer a.mu.Unlock()
	size := 0
	for i, q := range a.questions {
		for _, task := range q.Tasks {
			size += task.size()
		}
		if i > 0 && size > maxQuestionBytes {
			return slices.Clone(a.questions[:i])
		}
	}
	return slices.Clone(a.questions)
}
