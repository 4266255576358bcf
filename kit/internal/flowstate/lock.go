package flowstate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// ErrRunning means that another run of the flow is going on, in this process or another.
var ErrRunning = errors.New("the flow is already running")

// Lock admits one run of a flow at a time, since two would run the same commands on the same files. It also keeps the
// flow apart from a run of any file that it includes, and of any flow that includes it. Flows may share an include.
//
// The lock in the state is not enough: a job may delete it, a link may be switched to a directory that has another,
// and two runs may be given different state. So the flow's names are locked too, which needs no file beside it.
func (f Flow) Lock(included []string) (unlock func() error, err error) {
	state, err := f.lockState()
	if err != nil {
		return nil, err
	}
	var names nameLocks
	unlock = func() error { return errors.Join(names.release(), state.Close()) }
	if err := f.lockNames(&names, included); err != nil {
		return nil, errors.Join(err, unlock())
	}
	return unlock, nil
}

func (f Flow) lockNames(names *nameLocks, included []string) error {
	root := filepath.VolumeName(f.Dir.Named) + string(filepath.Separator)
	if err := names.take(root, filepath.Join(f.Dir.Named, f.File), true); err != nil {
		return err
	}
	if err := names.take(f.Dir.Real, realName(f.Dir.Real, f.File), true); errors.Is(err, ErrRunning) {
		return fmt.Errorf("%w, under another name or in a flow that includes it", err)
	} else if err != nil {
		return err
	}
	for _, file := range included {
		dir, name := filepath.Dir(file), filepath.Base(file)
		if err := names.take(dir, realName(dir, name), false); errors.Is(err, ErrRunning) {
			return fmt.Errorf("%w in part: it includes %s, which is running by itself", err, name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// LockJob waits until nobody else holds the job of this key in dir, and holds it. Flows that share an include take
// turns this way, a job at a time, so that neither waits for the whole of the other. It calls waiting if it must wait.
func LockJob(ctx context.Context, dir, key string, waiting func()) (unlock func() error, err error) {
	const poll = 50 * time.Millisecond
	for waiting = sync.OnceFunc(waiting); ; waiting() {
		var names nameLocks
		err := names.take(dir, "job/"+key, true) // no file has a slash in its name
		if err == nil {
			return names.release, nil
		}
		if releaseErr := names.release(); !errors.Is(err, ErrRunning) || releaseErr != nil {
			return nil, errors.Join(err, releaseErr)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(poll + rand.N(poll)): // two that come at once may both give way
		}
	}
}

// realName follows a link to a file in the same directory. One that leads elsewhere runs its commands on other files.
func realName(dir, name string) string {
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if realDir, _ := filepath.EvalSymlinks(dir); err != nil || filepath.Dir(target) != realDir {
		return name
	}
	return filepath.Base(target)
}

func (f Flow) lockState() (*flock.Flock, error) {
	if err := f.makeDir(); err != nil {
		return nil, err
	}
	lock := f.fileLock("lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, f.Dir.unwritable(err)
	} else if !locked {
		return nil, ErrRunning
	}
	return lock, nil
}
