package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrRunning means that another run of the flow is going on, in this process or another.
	ErrRunning = errors.New("the flow is already running")
	// ErrNoRun means that there is no such run to resume.
	ErrNoRun = errors.New("no run to resume")
)

// RunInfo is what is stored about a run.
type RunInfo struct {
	ID        string            `json:"id"`      // "1", "2" and so on, for each flow file
	Started   time.Time         `json:"started"` // when it was last started or resumed
	Scheduled time.Time         `json:"scheduled"`
	Params    map[string]string `json:"params,omitempty"` // those set over the flow's own
	Starts    int               `json:"starts"`           // 1, and one more for each resume
	Finished  bool              `json:"finished"`         // every job and on_success succeeded
}

type storedRun struct {
	Version int `json:"version"`
	RunInfo
}

// stateDir is where one flow file's runs are kept:
//
//	lock                 held by the run in progress
//	outputs              a journal of the definitions that the jobs' outputs were made by
//	commands/N           held by a command in progress, and by all that it starts
//	runs/ID/run.json     a RunInfo
//	runs/ID/journal      the jobs that have finished
//	runs/ID/logs/        what each attempt printed
type stateDir string

func flowsDir(dir string) string { return filepath.Join(dir, ".junban", "flows") }

func stateOf(file string) stateDir {
	return stateDir(filepath.Join(flowsDir(filepath.Dir(file)), filepath.Base(file)))
}

func (s stateDir) path(elem ...string) string {
	return filepath.Join(string(s), filepath.Join(elem...))
}

// lock admits one run of a flow at a time: two would run the same commands on the same files.
func (s stateDir) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(s), 0o777); err != nil {
		return nil, fmt.Errorf("cannot keep the flow's state beside it: %w", err)
	}
	// Writable, since NFS grants an exclusive lock on no other.
	lock := flock.New(s.path("lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrRunning
	}
	ignore := s.path("..", "..", ".gitignore")
	if _, err := os.Stat(ignore); err != nil {
		_ = os.WriteFile(ignore, []byte("*\n"), 0o666) // only a courtesy
	}
	return lock, nil
}

// lockFlow also locks the flow that file is a link to, if that is beside it: the two run the same commands there.
// Each name keeps its own runs, since the link may be turned to another file.
func lockFlow(file string) (unlock func() error, err error) {
	own, err := stateOf(file).lock()
	if err != nil {
		return nil, err
	}
	target, _ := filepath.EvalSymlinks(file)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(file))
	if filepath.Dir(target) != dir || strings.EqualFold(filepath.Base(target), filepath.Base(file)) {
		return own.Close, nil
	}
	linked, err := stateOf(target).lock()
	if err != nil {
		return nil, errors.Join(err, own.Close())
	}
	return func() error { return errors.Join(linked.Close(), own.Close()) }, nil
}

// runNumbers lists the runs' directories, newest first.
func (s stateDir) runNumbers() ([]int, error) {
	entries, err := os.ReadDir(s.path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		if n, ok := runNumber(entry.Name()); ok {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, nil
}

func runNumber(id string) (int, bool) {
	n, err := strconv.Atoi(id)
	return n, err == nil && n > 0 && strconv.Itoa(n) == id
}

// readRun takes a run's ID or Latest.
func (s stateDir) readRun(id string) (RunInfo, error) {
	if id == Latest {
		return s.latestRun()
	}
	missing := fmt.Errorf("%w: the flow has no run %q", ErrNoRun, id)
	if _, ok := runNumber(id); !ok {
		return RunInfo{}, missing
	}
	path := s.path("runs", id, "run.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return RunInfo{}, missing
	} else if err != nil {
		return RunInfo{}, err
	}
	var stored storedRun
	err = json.Unmarshal(data, &stored)
	if stored.Version > stateVersion {
		return RunInfo{}, tooNew(path, stored.Version)
	}
	if err != nil || stored.ID != id {
		return RunInfo{}, fmt.Errorf("%s is damaged, so that run cannot be resumed; start a new one", path)
	}
	return stored.RunInfo, nil
}

func (s stateDir) latestRun() (RunInfo, error) {
	numbers, err := s.runNumbers()
	if err != nil {
		return RunInfo{}, err
	}
	for _, n := range numbers {
		// A process that died before it stored its run had started no job.
		if info, err := s.readRun(strconv.Itoa(n)); !errors.Is(err, ErrNoRun) {
			return info, err
		}
	}
	return RunInfo{}, fmt.Errorf("%w: the flow has not run yet", ErrNoRun)
}

func (s stateDir) nextRunID() (string, error) {
	numbers, err := s.runNumbers()
	return strconv.Itoa(append(numbers, 0)[0] + 1), err
}

func (s stateDir) writeRun(info RunInfo) error {
	data, err := json.Marshal(storedRun{stateVersion, info})
	if err != nil {
		return err
	}
	return replaceFile(s.path("runs", info.ID, "run.json"), append(data, '\n'))
}

// Prune removes the state and logs of the runs of the flows in dir that last started before the given time, and
// returns how many. It leaves each flow its keep newest runs, at least one, and passes over a flow that is running.
func Prune(dir string, before time.Time, keep int) (removed int, err error) {
	entries, err := os.ReadDir(flowsDir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			n, pruneErr := stateOf(filepath.Join(dir, entry.Name())).prune(before, max(keep, 1))
			removed, err = removed+n, errors.Join(err, pruneErr)
		}
	}
	return removed, err
}

func (s stateDir) prune(before time.Time, keep int) (removed int, err error) {
	lock, err := s.lock()
	if errors.Is(err, ErrRunning) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer lock.Close()
	numbers, err := s.runNumbers()
	for _, n := range numbers {
		id := strconv.Itoa(n)
		info, readErr := s.readRun(id)
		switch {
		case readErr != nil && !errors.Is(readErr, ErrNoRun):
			err = errors.Join(err, readErr)
		case keep > 0:
			if readErr == nil {
				keep--
			}
		case info.Started.Before(before):
			// run.json goes first, so that a run that is half removed cannot be resumed.
			if removeErr := errors.Join(os.RemoveAll(s.path("runs", id, "run.json")), os.RemoveAll(s.path("runs", id))); removeErr != nil {
				return removed, removeErr
			}
			removed++
		}
	}
	return removed, err
}
