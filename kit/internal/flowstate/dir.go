// Package flowstate stores what Junban remembers of flows: where their state is, their locks, their runs, and each
// run's journal. It knows nothing of flow documents or tasks.
//
// The flows of one directory share a [Dir], which is .junban beside them unless the user has named another place:
//
//	history/, console/         those of packages history and runner
//	making/                    the outputs of each run in progress: an [Announcement]
//	flows/FILE/lock            held by the run in progress
//	flows/FILE/alive, cancel   held by it too; and a request that it stop
//	flows/FILE/active.json     what it is: an [Active]
//	flows/FILE/times/DAY.json  what came of each [Time]
//	flows/FILE/hook.json       the last on_failure that loaded
//	flows/FILE/schedule.json   how far its schedule has got, and paused beside it: those of package runner
//	flows/FILE/items/KEY.json  the [ItemOutputs] of a job with for_each
//	flows/FILE/last            the run that started last
//	flows/FILE/outputs         what the first release knew of outputs, until they all have records
//	flows/FILE/commands/N      held by a command in progress, and by all that it starts
//	flows/FILE/runs/N/run.json an [Info]
//	flows/FILE/runs/N/journal  how far each job got
//	flows/FILE/runs/N/logs/    what each attempt printed
package flowstate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Params and logs may hold secrets, so all state is for its owner alone.
const (
	DirMode  fs.FileMode = 0o700
	FileMode fs.FileMode = 0o600
)

// Variable is the environment variable that names a state directory.
const Variable = "JUNBAN_STATE"

// Dir is where the state of one directory's flows is. It does not move when a link to that directory is switched.
type Dir struct {
	Named string // the flows' directory, absolute, with its links
	Real  string // where that led when it was located
	State string // the state directory that the user named, absolute; empty for .junban

	path string
}

// Locate finds the state of the flows in dir: in state, or beside them if that is empty. It writes nothing.
func Locate(dir, state string) (d Dir, err error) {
	if d.Named, err = filepath.Abs(dir); err != nil {
		return d, err
	}
	if d.Real, err = filepath.EvalSymlinks(d.Named); err != nil {
		d.Real = d.Named // whoever reads a flow there reports it
	}
	if state == "" {
		d.path = filepath.Join(d.Real, ".junban")
		return d, nil
	}
	if d.State, err = filepath.Abs(state); err != nil {
		return d, err
	}
	known, err := readIndex(d.State)
	d.path = filepath.Join(d.State, known.placeFor(d))
	return d, err
}

// Located returns the state at path of the flows in dir, as Locate has found it before.
func Located(dir, path string) Dir { return Dir{Named: dir, Real: dir, path: path} }

// Path returns the path of something in the state.
func (d Dir) Path(elem ...string) string { return filepath.Join(d.path, filepath.Join(elem...)) }

// Make makes a directory in the state, and the state itself if need be.
func (d Dir) Make(elem ...string) error {
	if err := os.MkdirAll(d.Path(elem...), DirMode); err != nil {
		return d.unwritable(err)
	}
	d.makePrivate()
	if _, err := os.Lstat(d.Path(".gitignore")); err != nil {
		_ = os.WriteFile(d.Path(".gitignore"), []byte(ignoreAll), FileMode) // only a courtesy
	}
	if d.State != "" {
		return register(d)
	}
	return nil
}

const ignoreAll = "*\n"

func (d Dir) unwritable(cause error) error {
	if d.State == "" {
		return fmt.Errorf("cannot keep state beside the flows (%w); name a directory for it with --state or %s", cause, Variable)
	}
	return fmt.Errorf("cannot keep state in %s: %w", d.State, cause)
}

// makePrivate closes state that the first release left open. Some file systems have no modes, so failing is no error.
func (d Dir) makePrivate() {
	const others = 0o077
	isOpen := func() bool {
		info, err := os.Stat(d.path)
		return err == nil && info.Mode()&others != 0
	}
	if !isOpen() {
		return
	}
	// The separator follows a link to another disk.
	_ = filepath.WalkDir(d.path+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			_ = os.Chmod(path, info.Mode()&^others)
		}
		if entry.IsDir() && isOpen() { // the top comes first, and would not close
			return fs.SkipAll
		}
		return nil
	})
}

// Flows returns each flow that has state.
func (d Dir) Flows() (flows []Flow, err error) {
	entries, err := os.ReadDir(d.Path("flows"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			flows = append(flows, d.Flow(entry.Name()))
		}
	}
	return flows, err
}
