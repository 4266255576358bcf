package flowstate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrNoRun means that there is no such run.
var ErrNoRun = errors.New("no run to resume")

const infoVersion = 2

// Info is what run.json holds. Package flow documents the fields.
type Info struct {
	ID        string            `json:"id"`
	Started   time.Time         `json:"started"`
	Scheduled time.Time         `json:"scheduled"`
	TimeGiven bool              `json:"timeGiven"`
	Params    map[string]string `json:"params,omitempty"`
	Starts    int               `json:"starts"`
	Finished  bool              `json:"finished"`
}

type storedInfo struct {
	Version int `json:"version"`
	Info
}

// Flow is the state of one flow file.
type Flow struct {
	Dir  Dir
	File string // its name in the directory
}

// Flow returns the state of the flow in the named file.
func (d Dir) Flow(file string) Flow { return Flow{d, file} }

// Path returns the path of something in the flow's state.
func (f Flow) Path(elem ...string) string { return f.Dir.Path(f.within(elem)...) }

func (f Flow) makeDir(elem ...string) error { return f.Dir.Make(f.within(elem)...) }

func (f Flow) within(elem []string) []string { return append([]string{"flows", f.File}, elem...) }

// LogDir returns where a run's logs are.
func (f Flow) LogDir(id string) string { return f.Path("runs", id, "logs") }

// NewestLog returns the log of a run that was written last, or nothing.
func (f Flow) NewestLog(id string) (path string) {
	entries, _ := os.ReadDir(f.LogDir(id))
	var newest time.Time
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), ".log") && !info.ModTime().Before(newest) {
			path, newest = f.Path("runs", id, "logs", entry.Name()), info.ModTime()
		}
	}
	return path
}

// WriteJSON replaces a file of the flow's state, all or nothing.
func (f Flow) WriteJSON(name string, value any) error {
	if err := f.makeDir(filepath.Dir(name)); err != nil {
		return err
	}
	return WriteJSON(f.Path(name), value)
}

// CheckRoom returns an error unless the disk has room for what a run stores as it starts.
func (f Flow) CheckRoom() error {
	const enough = 256 << 10
	if err := f.makeDir(); err != nil {
		return err
	}
	defer os.Remove(f.Path("room"))
	return os.WriteFile(f.Path("room"), make([]byte, enough), FileMode)
}

// IsID reports whether id could be a run's.
func IsID(id string) bool {
	n, err := strconv.Atoi(id)
	return err == nil && n > 0 && strconv.Itoa(n) == id
}

// numbers lists the runs' directories, newest first.
func (f Flow) numbers() ([]int, error) {
	entries, err := os.ReadDir(f.Path("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		if IsID(entry.Name()) {
			n, _ := strconv.Atoi(entry.Name())
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, nil
}

// NextID returns the ID that a new run gets.
func (f Flow) NextID() (string, error) {
	numbers, err := f.numbers()
	return strconv.Itoa(append(numbers, 0)[0] + 1), err
}

// Info reads one run, or returns ErrNoRun.
func (f Flow) Info(id string) (Info, error) {
	missing := fmt.Errorf("%w: the flow has no run %q", ErrNoRun, id)
	if !IsID(id) {
		return Info{}, missing
	}
	var stored storedInfo
	path := f.Path("runs", id, "run.json")
	switch err := ReadJSON(path, infoVersion, &stored); {
	case errors.Is(err, fs.ErrNotExist):
		return Info{}, missing
	case errors.Is(err, ErrDamaged), err == nil && stored.ID != id:
		return Info{}, fmt.Errorf("%s is damaged, so that run cannot be resumed; delete it, or start a new run", path)
	case err != nil:
		return Info{}, err
	}
	if stored.Version < 2 { // it did not say, but a run that is given no time takes that of its start
		stored.TimeGiven = !stored.Scheduled.Equal(stored.Started.Truncate(time.Second))
	}
	return stored.Info, nil
}

// Each calls visit with the runs, newest first, until it returns false.
func (f Flow) Each(visit func(Info) bool) error {
	numbers, err := f.numbers()
	for _, n := range numbers {
		switch info, err := f.Info(strconv.Itoa(n)); {
		case errors.Is(err, ErrNoRun): // a process that died before it stored its run had started no job
		case err != nil:
			return err
		case !visit(info):
			return nil
		}
	}
	return err
}
