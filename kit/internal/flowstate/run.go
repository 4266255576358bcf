package flowstate

import (
	"errors"
	"io/fs"
	"os"
	"sync"
)

const lastVersion = 1

// last names the run that started last, which after a resume need not be the newest.
type last struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
}

// Run is the state of one run. Nothing is written before Begin, for which the flow's lock must be held.
type Run struct {
	Flow     Flow
	Jobs     *Journal // by job, for this run
	Commands *CommandLocks

	mu   sync.Mutex
	info *Info // as it was stored; nil before Begin
}

// ReadRun reads a run's journal, which is empty for a new one. If another run has started since this one last did,
// its finished jobs become Suspect.
func (f Flow) ReadRun(id string) (r *Run, err error) {
	r = &Run{Flow: f, Commands: &CommandLocks{dir: f.Path("commands")}}
	if r.Jobs, err = readJournal(f.Path("runs", id, "journal")); err != nil {
		return nil, err
	}
	if len(r.Jobs.entries) == 0 {
		return r, nil
	}
	lastID, err := f.startedLast()
	for name, entry := range r.Jobs.entries {
		if lastID != id && entry.Status == Finished {
			r.Jobs.entries[name] = Entry{Suspect, entry.Record}
		}
	}
	return r, err
}

// OldOutputs reads the journal, by output, that the first release kept over all runs.
func (f Flow) OldOutputs() (*Journal, error) { return readJournal(f.Path("outputs")) }

// LastJobs returns the journal of the run that started last. A damaged one is empty, so that it stops no new run.
func (f Flow) LastJobs() *Journal {
	if id, _ := f.startedLast(); IsID(id) {
		if j, err := readJournal(f.Path("runs", id, "journal")); err == nil {
			return j
		}
	}
	return new(Journal)
}

// StoreJobs stores the journal of an earlier run, without starting it again.
func (r *Run) StoreJobs() error { return r.Jobs.store() }

func (f Flow) startedLast() (id string, err error) {
	var stored last
	if err := ReadJSON(f.Path("last"), lastVersion, &stored); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
		return stored.Run, err
	}
	// The first release kept no such file.
	var latest Info
	if f.Each(func(info Info) bool {
		if info.Started.After(latest.Started) {
			latest = info
		}
		return true
	}) != nil {
		return "", nil // the run that cannot be read may be the one
	}
	return latest.ID, nil
}

// Begin stores the run and its journal as they stand, so that a kill cannot make work that is due look finished.
func (r *Run) Begin(info Info) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.info = &info
	return r.storeLocked()
}

func (r *Run) storeLocked() error {
	if err := errors.Join(r.Flow.makeDir("runs", r.info.ID, "logs"), os.MkdirAll(r.Commands.dir, DirMode)); err != nil {
		return err
	}
	if err := r.Jobs.store(); err != nil {
		return err
	}
	if err := WriteJSON(r.infoPath(), storedInfo{infoVersion, *r.info}); err != nil {
		return err
	}
	return WriteJSON(r.Flow.Path("last"), last{lastVersion, r.info.ID})
}

func (r *Run) infoPath() string { return r.Flow.Path("runs", r.info.ID, "run.json") }

// Restore stores the run again if a job has deleted its state, as `git clean -fdx` does.
func (r *Run) Restore() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.restoreLocked()
}

func (r *Run) restoreLocked() error {
	if r.info == nil || !isGone(r.infoPath()) && !isGone(r.Jobs.path) || isGone(r.Flow.Dir.Real) {
		return nil
	}
	return r.storeLocked()
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Finish stores that the run has succeeded.
func (r *Run) Finish() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.restoreLocked(); err != nil {
		return err
	}
	r.info.Finished = true
	return WriteJSON(r.infoPath(), storedInfo{infoVersion, *r.info})
}

// Close closes the journal.
func (r *Run) Close() error { return errors.Join(r.Restore(), r.Jobs.close()) }
