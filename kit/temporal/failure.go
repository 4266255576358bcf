package temporal

import (
	"context"
	"errors"
	"io/fs"

	"github.com/junban/junban"
)

// sentinels are the errors that errors.Is still finds after the trip.
var sentinels = map[string]error{
	"canceled":       context.Canceled,
	"deadline":       context.DeadlineExceeded,
	"notExist":       fs.ErrNotExist,
	"permission":     fs.ErrPermission,
	"invalidTask":    junban.ErrInvalidTask,
	"missingInput":   junban.ErrMissingInput,
	"missingOutput":  junban.ErrMissingOutput,
	"outputConflict": junban.ErrOutputConflict,
	"stale":          junban.ErrStale,
}

// maxCycleIDs keeps a failure within a payload. A longer cycle travels as text only.
const maxCycleIDs = 500

// A failure is an error on its way between machines.
type failure struct {
	Message   string       `json:"message"`
	Permanent bool         `json:"permanent,omitzero"`
	Sentinels []string     `json:"sentinels,omitzero"`
	Cycle     []string     `json:"cycle,omitzero"`
	Exec      *execFailure `json:"exec,omitzero"`
}

type execFailure struct {
	Command string `json:"command"`
	Tail    string `json:"tail"`
	Cause   string `json:"cause"`
}

func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: truncate(err.Error(), maxTextBytes), Permanent: junban.IsPermanent(err)}
	for name, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Sentinels = append(f.Sentinels, name)
		}
	}
	if cycle, ok := errors.AsType[*junban.CycleError](err); ok && len(cycle.Path) <= maxCycleIDs {
		f.Cycle = cycle.Path
	}
	if exec, ok := errors.AsType[*junban.ExecError](err); ok && exec.Err != nil {
		f.Exec = &execFailure{truncate(exec.Command, maxTextBytes), truncate(exec.Tail, maxTextBytes), exec.Err.Error()}
	}
	return f
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	err := &remoteError{message: f.Message}
	for _, name := range f.Sentinels {
		if sentinel, ok := sentinels[name]; ok {
			err.causes = append(err.causes, sentinel)
		}
	}
	if f.Cycle != nil {
		err.causes = append(err.causes, &junban.CycleError{Path: f.Cycle})
	}
	if f.Exec != nil {
		err.causes = append(err.causes, &junban.ExecError{Command: f.Exec.Command, Tail: f.Exec.Tail, Err: errors.New(f.Exec.Cause)})
	}
	if f.Permanent {
		return junban.Permanent(err)
	}
	return err
}

type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }
