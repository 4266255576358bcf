package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/junban/junban/kit/internal/flowstate"
)

const (
	stateDir      = "console" // where the first release kept schedules
	cursorFile    = "schedule.json"
	cursorVersion = 2
)

// A cursor is how far a schedule has been dealt with, and its settings as they were last read.
type cursor struct {
	Version   int           `json:"version"`
	File      string        `json:"file,omitempty"`
	Schedule  string        `json:"schedule"`
	Timezone  string        `json:"timezone"`
	Paused    bool          `json:"paused,omitempty"`
	Catchup   time.Duration `json:"catchup,omitempty"`
	LateAfter time.Duration `json:"lateAfter,omitempty"`

	Through time.Time `json:"through"`         // each time up to here is over, or in Queue
	Queue   []queued  `json:"queue,omitempty"` // oldest first; only the first is ever started
	Broken  time.Time `json:"broken,omitzero"` // since when it cannot run
	Told    bool      `json:"told,omitempty"`  // of that
}

// queued is a time that has come, and whose run has not ended.
type queued struct {
	At      time.Time `json:"at"`
	Started time.Time `json:"started,omitzero"`
	Late    bool      `json:"late,omitempty"`   // and told of
	NoRoom  bool      `json:"noRoom,omitempty"` // on the disk when its turn came, and told of
	Fault   string    `json:"fault,omitempty"`  // why it did not start
	Tried   time.Time `json:"tried,omitzero"`   // when that was, or when it first found the flow locked
}

// readCursor returns the zero cursor if there is none.
func readCursor(state flowstate.Flow) (c cursor, err error) {
	if err = flowstate.ReadJSON(state.Path(cursorFile), cursorVersion, &c); errors.Is(err, fs.ErrNotExist) {
		return cursor{}, nil
	} else if err != nil {
		return cursor{}, err
	}
	return c, nil
}

func hasCursor(state flowstate.Flow) bool {
	_, err := os.Lstat(state.Path(cursorFile))
	return err == nil
}

func isFollowed(path, state string) bool {
	dir, err := flowstate.Locate(filepath.Dir(path), state)
	return err == nil && hasCursor(dir.Flow(filepath.Base(path)))
}

// Followed returns the files whose schedules have been followed here, but for those that are listed. A [Source] gives
// them too, so that the scheduler learns what has become of them.
func (r *Runner) Followed(listed map[string]bool) (files []string, err error) {
	dir, err := r.locate()
	if err != nil {
		return nil, err
	}
	flows, err := dir.Flows()
	for _, state := range flows {
		if listed[state.File] {
			continue
		}
		if c, _ := readCursor(state); c.File != "" && !listed[c.File] { // a pass reports one that cannot be read
			files = append(files, c.File)
		}
	}
	return files, err
}

// migrateCursors gives each flow its own from the one file that the first release had for all.
func (s *Scheduler) migrateCursors(dir flowstate.Dir) error {
	path := dir.Path(stateDir, "schedules.json")
	var old struct{ Flows map[string]cursor }
	switch err := flowstate.ReadJSON(path, 1, &old); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, flowstate.ErrDamaged):
		s.runner.log.Warn("the record of schedules is damaged, so they start again from now", "file", path)
		old.Flows = nil
	case err != nil:
		return err
	}
	for file, c := range old.Flows {
		if state := dir.Flow(file); filepath.IsLocal(file) && !hasCursor(state) {
			c.Version, c.File = cursorVersion, file
			if err := state.WriteJSON(cursorFile, c); err != nil {
				return err
			}
		}
	}
	return os.Remove(path)
}
