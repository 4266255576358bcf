package temporal

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
)

// DefaultQueue is the task queue of an Executor or a Worker that names none.
const DefaultQueue = "junban"

// wireVersion covers every message in this file.
const wireVersion = 2

// The types of activity.
const (
	taskActivity     = "junban.Task"     // one attempt at a task
	answerActivity   = "junban.Answer"   // the result of a Need, sent to one worker's mailbox
	interestActivity = "junban.Interest" // whether a run still wants an attempt, sent likewise
	pingActivity     = "junban.Ping"     // answered by any worker of a queue, however busy
)

// Temporal refuses a payload over 2 MiB and an ID over 1,000 bytes.
const (
	maxTaskBytes     = 1 << 20
	maxQuestionBytes = 256 << 10
	maxLogBytes      = 256 << 10
	maxTextBytes     = 32 << 10
	maxLabelBytes    = 200
)

// A request asks a worker for one attempt.
type request struct {
	Version     int             `json:"version"`
	Token       string          `json:"token"` // tells a coordinator its own request from one that it joined
	Task        json.RawMessage `json:"task"`
	Inputs      places          `json:"inputs"`
	Outputs     places          `json:"outputs"`
	Number      int             `json:"number"`
	Redo        bool            `json:"redo,omitzero"`
	Timeout     time.Duration   `json:"timeout,omitzero"`
	NoSync      bool            `json:"noSync,omitzero"`
	TraceParent string          `json:"traceParent,omitzero"`
	TraceState  string          `json:"traceState,omitzero"`
	// LogLevel is the least level to send back; nil means none.
	LogLevel *slog.Level `json:"logLevel,omitzero"`
}

// places sums up the names of a task's inputs or outputs.
type places struct {
	Digest string `json:"digest"`
	Names  string `json:"names"` // for people; it may be cut short
}

func placesOf(targets ...junban.Target) places {
	var names []string
	for _, target := range junban.Outputs(junban.Targets(targets)) {
		names = append(names, target.String())
	}
	slices.Sort(names) // Requires and Output may range over a map
	return places{digest(names...), truncate(strings.Join(names, ", "), maxLabelBytes)}
}

// A progress is a heartbeat. Temporal keeps only the latest, so each repeats
// whatever a coordinator may not have seen yet.
type progress struct {
	Host      host       `json:"host"`
	Joined    bool       `json:"joined,omitzero"` // another run shares the attempt
	Logs      logTail    `json:"logs,omitzero"`
	Questions []question `json:"questions,omitzero"`
}

// A host says how to reach a running attempt.
type host struct {
	Token   string `json:"token"`   // of the request that started it
	Mailbox string `json:"mailbox"` // a task queue
}

// An interest says whether a run wants an attempt. Both are named by their tokens.
type interest struct {
	Attempt string `json:"attempt"`
	Run     string `json:"run"`
	Wants   bool   `json:"wants"`
}

// A question is a call of Need that is waiting for its answer.
type question struct {
	ID    string       `json:"id"`
	Tasks []neededTask `json:"tasks"`
}

// A neededTask is a task of a registered type, or else an External.
type neededTask struct {
	Task     json.RawMessage `json:"task,omitzero"`
	External localPath       `json:"external,omitzero"`
}

func (t neededTask) size() int {
	return len(t.Task) + 2*len(t.External.Path) + len(`{"external":{"path":""}},`)
}

type localPath struct {
	Path  []byte `json:"path"` // it need not be UTF-8
	IsDir bool   `json:"isDir,omitzero"`
}

type answer struct {
	ID      string   `json:"id"`
	Failure *failure `json:"failure,omitzero"`
}

// A result ends an attempt: it is the activity's value, whether or not the task succeeded.
type result struct {
	Version int           `json:"version"`
	Token   string        `json:"token"`
	Timeout time.Duration `json:"timeout,omitzero"`
	Worker  string        `json:"worker"`
	Skipped bool          `json:"skipped,omitzero"`
	Note    string        `json:"note,omitzero"`
	Failure *failure      `json:"failure,omitzero"`
	Stopped stop          `json:"stopped,omitzero"`
	Logs    logTail       `json:"logs,omitzero"`
}

// A stop is a reason to end an attempt that is no fault of the task.
type stop string

const (
	stopCanceled stop = "a run that shared the task was canceled"
	stopShutdown stop = "the worker was shut down"
	stopLost     stop = "the worker died or lost contact with Temporal"
)

func (s stop) Error() string { return string(s) }

// activityID is the same for all coordinators that want the same work done,
// which is what makes them share it. It goes into a gRPC header, so it is
// printable ASCII. Nothing encrypts it, so it shows none of the task's fields.
func activityID(queue, taskType, taskID string, inputs, outputs places) string {
	label := url.PathEscape(taskType)
	return label[:min(len(label), maxLabelBytes)] + "-" + digest(queue, taskID, inputs.Digest, outputs.Digest)
}

func pingQueue(queue string) string { return queue + ".junban-ping" }

func digest(texts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

// truncate keeps both ends, since an error's cause comes last.
func truncate(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "…" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "")
}
