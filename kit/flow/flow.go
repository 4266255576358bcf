package flow

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/yamledit"
)

// Start is where a flow begins, as the first name of an edge. It is not a job.
const Start = "START"

// The limits on a flow. Each is far above real use, and is there to refuse a runaway file quickly.
const (
	MaxBytes = yamledit.MaxBytes // of one file
	maxJobs  = 250_000           // with included flows
	maxEdges = 2_000_000

	maxIncludeDepth  = 32
	maxValues        = yamledit.MaxValues    // with aliases and included flows expanded
	maxTextBytes     = yamledit.MaxTextBytes // likewise
	maxNameBytes     = 1000                  // with the names of the including jobs
	maxExpandedBytes = 1 << 20               // of one value that has variables
	maxPathBytes     = 4096
	maxParams        = 1000 // in one map; dates too
	maxProblems      = 100

	maxItems        = 100_000   // of one for_each
	maxCaptureBytes = 100 << 10 // Linux passes a command no variable of more than 128 KiB
	maxCaptures     = 100       // in one file
	maxEnvFiles     = 32        // in one file
	maxEnvFileBytes = 1 << 20
)

const (
	formatVersion      = 1
	defaultConcurrency = 5
	defaultWaitEvery   = 10 * time.Second
	defaultWaitTimeout = 24 * time.Hour
)

// Flow is the flow document.
type Flow struct {
	Version     int               `json:"version,omitempty"` // of the format; 0 means 1
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Timezone    string            `json:"timezone,omitempty"`    // an IANA name; UTC by default
	Schedule    string            `json:"schedule,omitempty"`    // cron, five fields
	Paused      *bool             `json:"paused,omitempty"`      // its times pass, and are not caught up
	Catchup     string            `json:"catchup,omitempty"`     // how old a scheduled time may be, and still run by itself
	LateAfter   string            `json:"late_after,omitempty"`  // how long after its time a scheduled run should have finished
	Keep        string            `json:"keep,omitempty"`        // how long runs and their logs are kept
	Grace       string            `json:"grace,omitempty"`       // between TERM and KILL
	Concurrency int               `json:"concurrency,omitempty"` // jobs at once; 0 means 5
	Shell       string            `json:"shell,omitempty"`       // what runs this file's commands, in place of the strict shell
	OnChange    string            `json:"on_change,omitempty"`   // the default for its jobs
	Dates       map[string]Date   `json:"dates,omitempty"`       // variables made from the run's time
	Params      map[string]string `json:"params,omitempty"`      // environment variables for every command
	EnvFile     []string          `json:"env_file,omitempty"`    // dotenv files, relative to this one
	Secrets     []string          `json:"secrets,omitempty"`     // variables that are required, masked, and never stored
	Resources   map[string]int    `json:"resources,omitempty"`   // capacities that jobs draw on
	Jobs        []Job             `json:"jobs"`
	Edges       []Edge            `json:"edges"`
	OnSuccess   string            `json:"on_success,omitempty"`   // a command, run when every job has finished
	OnFailure   string            `json:"on_failure,omitempty"`   // a command, run for each [Event]
	HookTimeout string            `json:"hook_timeout,omitempty"` // the limit on each of those two
}

// Job is one step of a flow. It has one of Sh, Task and Flow, or else only Wait.
type Job struct {
	Name         string            `json:"name"`
	Description  string            `json:"description,omitempty"`
	After        []string          `json:"after,omitempty"`    // jobs that it follows, beside those of the flow's edges
	ForEach      ForEach           `json:"for_each,omitempty"` // it is done once for each combination of these
	If           string            `json:"if,omitempty"`       // a command; exit status 1 skips the job
	Wait         *Wait             `json:"wait,omitempty"`
	Sh           string            `json:"sh,omitempty"`      // a command
	Dir          string            `json:"dir,omitempty"`     // where its commands run; by default, the flow file's directory
	Capture      string            `json:"capture,omitempty"` // a variable for the jobs downstream, set to what Sh prints
	Shell        string            `json:"shell,omitempty"`   // what runs Sh, in place of the flow's shell
	Task         string            `json:"task,omitempty"`    // a registered Go task type
	Flow         string            `json:"flow,omitempty"`    // another flow's file, relative to this one
	With         map[string]any    `json:"with,omitempty"`    // the fields of Task
	Params       map[string]string `json:"params,omitempty"`  // set over the flow's
	Retries      int               `json:"retries,omitempty"`
	Backoff      string            `json:"backoff,omitempty"`       // the wait before the first retry; it doubles
	Timeout      string            `json:"timeout,omitempty"`       // of one attempt
	AllowFailure *bool             `json:"allow_failure,omitempty"` // the run goes on, and may succeed, if it fails
	Resources    map[string]int    `json:"resources,omitempty"`     // amounts of the flow's that it holds while it runs
	Inputs       []string          `json:"inputs,omitempty"`        // files, directories and patterns that Sh reads
	Outputs      []string          `json:"outputs,omitempty"`       // what Sh makes; a directory ends in a slash
	Reuse        *bool             `json:"reuse,omitempty"`         // outputs that were made for another time will do
	OnChange     string            `json:"on_change,omitempty"`     // for outputs that are out of date: rebuild, keep or refuse
	Concurrency  int               `json:"concurrency,omitempty"`   // how many of Task's own requirements run at once; 0 means 1
	Position     *Position         `json:"position,omitempty"`
}

// Wait holds a job back until a command succeeds.
type Wait struct {
	Sh      string `json:"sh"`
	Every   string `json:"every,omitempty"`   // 10s by default
	Timeout string `json:"timeout,omitempty"` // 24h by default
}

// Position is where an editor draws a job.
type Position struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// Edge is [from, to]: to starts when from has finished.
type Edge [2]string

// UnmarshalJSON refuses a list of any other length, which an array would cut or pad without a word.
func (e *Edge) UnmarshalJSON(data []byte) error {
	var ends []string
	if json.Unmarshal(data, &ends) != nil || len(ends) != len(e) {
		return fmt.Errorf("an edge must be two names, [from, to], and not %s", echo.Clip(string(data)))
	}
	*e = Edge(ends)
	return nil
}

// Workers returns how many jobs run at once.
func (f *Flow) Workers() int {
	if f.Concurrency > 0 {
		return f.Concurrency
	}
	return defaultConcurrency
}

// Location returns the flow's time zone.
func (f *Flow) Location() (*time.Location, error) {
	return time.LoadLocation(f.Timezone)
}

// JobName joins a job's path, such as "publish/upload" for a job of an included flow. A name that holds a slash or
// would not print is quoted, so that two paths never give one name.
func JobName(path []string) string {
	parts := make([]string, len(path))
	for i, name := range path {
		parts[i] = name
		if strings.HasPrefix(name, `"`) || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !strconv.IsGraphic(r) }) {
			parts[i] = strconv.QuoteToGraphic(name)
		}
	}
	return strings.Join(parts, "/")
}
