package temporal

import (
	"context"
	"sync"
)

// A mailbox is a task queue that one worker alone listens on. It is how the
// result of a Need gets back, since nothing can be sent to a running activity.
type mailbox struct {
	queue   string
	listen  func() (stop func(), err error)
	waiting sync.Map // question ID to chan answer

	mu   sync.Mutex
	stop func()
}

// open starts listening at the first Need, to spare the server an idle poll.
func (m *mailbox) open() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stop == nil {
		m.stop, err = m.listen()
	}
	return err
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stop != nil {
		m.stop()
	}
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
