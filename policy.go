package junban

import (
	"context"
	"time"
)

// A Policy says how a task is run. A task gives its own with a method
// Policy() Policy; [Workflow.Defaults] fills the fields that it leaves zero.
type Policy struct {
	// Retries is the number of further attempts after a failure that is not
	// [Permanent]. -1 opts out of the default.
	Retries int
	// Backoff is the wait before the first retry, 1s by default. It doubles, with
	// up to 20% added, to at most 5m. The task holds no worker meanwhile.
	Backoff time.Duration
	// Timeout cancels one attempt's context; the attempt then fails with
	// context.DeadlineExceeded. -1 opts out of the default.
	Timeout time.Duration
	// Poll is how often the task's Ready method is asked, 1s by default.
	Poll time.Duration
	// MaxWait is how long Ready may say no, before the task fails with
	// context.DeadlineExceeded. Zero means no limit; -1 opts out of the default.
	MaxWait time.Duration
	// Priority orders ready tasks, higher first. Requirements inherit it.
	Priority int
	// Resources are amounts of [Workflow.Resources] that the task holds while it
	// runs, all or none. An empty map that is not nil opts out of the default.
	Resources map[string]int
	// Version stands for the task's code: a new one makes its outputs out of date.
	Version string
	// OnChange says what to do when the task's outputs are out of date.
	OnChange OnChange
	// Disposable says that the outputs may be deleted. They are then made again only
	// for a root, or for a task that has to run. In [Workflow.Defaults] it covers
	// each [External] too.
	Disposable bool
	// Recipe is for a task that stands for work written as data. It has no default.
	Recipe *Recipe
}

// OnChange says what to do with a task whose outputs exist, but were made from
// other inputs, another Version or other field values.
//
// Zero means Rebuild, except that it means Refuse for a task whose work may not be
// safe to repeat: its outputs are all empty files, or one is [Unrepeatable].
type OnChange uint8

// The answers to a change.
const (
	Rebuild OnChange = iota + 1 // run the task again
	Keep                        // skip it whenever its outputs exist, as Luigi does
	Refuse                      // fail with ErrStale, naming what changed and the ways out
)

// A Recipe is for a task that stands for work which is written as data, as a
// flow's job does. It says what the outputs are made from, where the task's fields
// and requirements cannot, and how to speak of that. Give it in the task's [Policy].
type Recipe struct {
	// Name takes the place of the task's ID in causes and reasons.
	Name string
	// Fields take the place of the task's own in its record. Only hashes are stored.
	Fields map[string]string
	// LateFields, if set, gives further Fields. It is asked again once the requirements
	// have finished, so it may give what they computed, and from many goroutines.
	LateFields func() map[string]string
	// Reads, if set, lists the absolute paths of further inputs, files or directories.
	// It is asked again once the requirements have finished, so it may look for what
	// they made. It may be called from many goroutines, and its error is the task's.
	Reads func() ([]string, error)
	// Explain, if set, words a cause. For an empty answer the engine's words are used.
	Explain func(Cause) string
	// WaysOut takes the place of the advice that ends an [ErrStale].
	WaysOut string

	// Condition, if set, is asked once the requirements have finished, in a plan too.
	// It comes first, then the task's Ready method, and only then are the outputs
	// judged. If it says no, the task is Skipped as [Excluded], with that subject.
	// It holds no resources, and may be asked again.
	Condition func(ctx context.Context) (run bool, subject string, err error)
	// AllowFailure lets the run, and the tasks that wait for this one, go on as if
	// it had been skipped when its last attempt fails. See [Result.Allowed].
	AllowFailure bool
}
