package history

import (
	"context"
	"database/sql"
	"time"
)

const (
	writePause  = 20 * time.Millisecond  // between writes, so that changes gather into batches
	busyPause   = 100 * time.Millisecond // in its place, while tasks come and go faster than anyone could watch
	busyTasks   = 10                     // in one batch
	retryPause  = time.Second            // after a write has failed
	cancelPoll  = 100 * time.Millisecond // how often a run looks for Store.Cancel
	etaInterval = time.Second            // how often the ETA is worked out, and how far it must move to be written
)

// A writer moves a Recorder's changes to the database, from a goroutine of its own.
type writer struct {
	*Recorder
	unwritten    *batch // kept until it is committed
	busy         bool   // the last batch had many tasks
	eta, etaTime time.Time
}

// A batch is what one transaction writes.
type batch struct {
	tasks    []Task
	attempts []taskAttempt
	groups   []Group
	log      logBatch
	counts   Counts
	allowed  int
	more     bool // it left some tasks for the next
}

func (w *writer) run() error {
	poll := time.NewTicker(cancelPoll)
	defer poll.Stop()
	for {
		select {
		case <-w.closing:
			return w.end()
		case <-poll.C:
			w.obeyCancel()
			if w.updateETA() {
				w.signal()
			}
		case <-w.wake:
			w.updateETA()
			select {
			case <-time.After(w.writeNext()):
			case <-w.crowded:
			case <-w.closing:
			}
		}
	}
}

// writeNext writes a batch, and returns how long to wait before the next.
func (w *writer) writeNext() time.Duration {
	more, err := w.flush()
	w.setStalled(err != nil)
	switch {
	case err != nil:
		w.signal()
		return retryPause
	case more:
		w.signal()
		return 0
	case w.busy:
		return busyPause
	default:
		return writePause
	}
}

func (w *writer) flush() (more bool, err error) {
	retry := w.unwritten != nil
	if !retry {
		w.unwritten = w.take()
	}
	b := w.unwritten
	if err := w.store.writeText(w.id, b.log); err != nil {
		return false, err
	}
	if err := w.store.write(context.Background(), func(tx *sql.Tx, revision int64) error { return w.insert(tx, revision, b) }); err != nil {
		return false, err
	}
	w.unwritten, w.busy = nil, len(b.tasks) >= busyTasks
	return b.more || retry, nil
}

func (w *writer) take() *batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := &w.model
	b := &batch{tasks: m.takeTasks(), attempts: m.attempts, groups: m.takeGroups(), log: w.logs.take(), counts: m.tally.counts()}
	b.allowed, b.more = m.allowed, m.hasUntaken()
	m.attempts = nil
	w.room.Broadcast()
	return b
}

func (w *writer) insert(tx *sql.Tx, revision int64, b *batch) error {
	if err := insertTasks(tx, w.id, revision, b.tasks); err != nil {
		return err
	}
	if err := insertAttempts(tx, w.id, b.attempts); err != nil {
		return err
	}
	if err := insertGroups(tx, w.id, b.groups); err != nil {
		return err
	}
	if err := w.store.insertLog(tx, w.id, b.log); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE runs SET revision = ?, updated = ?, eta = ?, counts = ?, detail = ? WHERE id = ?`,
		revision, micros(time.Now()), micros(w.eta), jsonColumn{b.counts}, jsonColumn{RunDetail{Only: w.only, Allowed: b.allowed}}, w.id)
	return err
}

// end gives the run its status last, so that whoever sees it ended sees all of it.
func (w *writer) end() (err error) {
	ended := time.Now()
	for more := true; more; {
		if more, err = w.flush(); err != nil {
			return err
		}
	}
	w.mu.Lock()
	status, why := w.statusLocked()
	detail := RunDetail{Only: w.only, Allowed: w.model.allowed, FailedHooks: failedHooks(w.outcome)}
	w.mu.Unlock()
	why = w.model.shorten(why)
	for i, hook := range detail.FailedHooks {
		detail.FailedHooks[i].Error = w.model.shorten(hook.Error)
	}
	return w.store.write(context.Background(), func(tx *sql.Tx, revision int64) error {
		_, err := tx.Exec(`UPDATE runs SET revision = ?, status = ?, error = ?, ended = ?, eta = NULL, detail = ? WHERE id = ?`,
			revision, status, why, micros(ended), jsonColumn{detail}, w.id)
		return err
	})
}

func (w *writer) obeyCancel() {
	w.mu.Lock()
	cancel := w.cancel
	w.mu.Unlock()
	var asked bool
	// After an error the next poll asks again.
	if cancel != nil && w.store.reader.QueryRow(`SELECT canceling FROM runs WHERE id = ?`, w.id).Scan(&asked) == nil && asked {
		cancel()
	}
}

// updateETA reports whether the ETA has moved.
func (w *writer) updateETA() bool {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.model.past.known() || len(w.model.entries) == 0 || now.Sub(w.etaTime) < etaInterval {
		return false
	}
	w.etaTime = now
	eta := now.Add(w.model.timeLeft(now, w.workers))
	if eta.Sub(w.eta).Abs() < etaInterval {
		return false
	}
	w.eta = eta
	return true
}
