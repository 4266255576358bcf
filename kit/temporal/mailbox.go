package temporal

import (
	"context"
	"sync"
)

// A mailbox is a task queue that one worker alone listens on. It is how
// coordinators reach an attempt, since nothing can be sent to a running activity.
type mailbox struct {
	queue    string
	attempts sync.Map // token to *attempt
	waiting  sync.Map // question ID to chan answer
}

// admit lets runs speak of a, until forget is called.
func (m *mailbox) admit(a *attempt) (forget func()) {
	m.attempts.Store(a.token, a)
	return func() { m.attempts.CompareAndDelete(a.token, a) }
}

// noteInterest reports whether any run wants the attempt.
func (m *mailbox) noteInterest(_ context.Context, i interest) (bool, error) {
	a, running := m.attempts.Load(i.Attempt)
	return running && a.(*attempt).audience.note(i), nil
}

// expect returns where the question's answer will come, until forget is called.
func (m *mailbox) expect(id string) (reply <-chan answer, forget func()) {
	replies := make(chan answer, 1)
	m.waiting.Store(id, replies)
	return replies, func() { m.waiting.Delete(id) }
}

// deliver passes on the first answer. Every run that shares the task sends one.
func (m *mailbox) deliver(_ context.Context, a answer) error {
	if replies, ok := m.waiting.LoadAndDelete(a.ID); ok {
		replies.(chan answer) <- a
	}
	return nil
}
