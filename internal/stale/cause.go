package stale

import (
	"cmp"

	"github.com/junban/junban/internal/graph"
)

// A Kind is a sort of cause, numbered as the root package's CauseKind, which documents it.
type Kind uint8

// The kinds. From Current on, the task need not run.
const (
	NoOutputs Kind = iota
	Missing
	Unfinished
	CheckFailed
	Forced
	InputChanged
	InputAdded
	InputRemoved
	InputReplaced
	InputMayChange
	VersionChanged
	FieldChanged
	RecordIncomplete
	Current
	Found
	Exists
	Accepted
	Disposed
	MadeElsewhere
	Unverified
	Excluded
)

// A Cause is why a task must run, or need not.
type Cause struct {
	Kind      Kind
	Subject   string
	Unchecked string
}

// Skips reports whether the task need not run.
func (k Kind) Skips() bool { return k >= Current }

// IsChange reports whether the task's outputs exist, and are out of date.
func (k Kind) IsChange() bool { return k >= InputChanged && k <= RecordIncomplete }

var kindNames = [...]string{
	"no-outputs", "missing", "unfinished", "check-failed", "forced", "input-changed", "input-added", "input-removed", "input-replaced",
	"input-may-change", "version-changed", "field-changed", "record-incomplete", "current", "found", "exists", "accepted", "disposed",
	"made-elsewhere", "unverified", "excluded",
}

// KindNames lists the kinds' names, in order.
func KindNames() []string { return kindNames[:] }

// Words puts a cause into words, those of the task's recipe if it has any. In a dry run, what would happen has not.
func (c Cause) Words(recipe *graph.Recipe, dryRun bool) string {
	if recipe != nil && recipe.Explain != nil {
		if words := recipe.Explain(uint8(c.Kind), c.Subject); words != "" {
			return words
		}
	}
	words := c.words(map[bool]string{false: "was", true: "would be"}[dryRun])
	if c.Unchecked != "" {
		words += "; it asked Need for " + c.Unchecked + ", whose task this run cannot see, so Force or a change to that task " +
			"has no effect here (list it in Requires)"
	}
	return words
}

func (c Cause) words(was string) string {
	switch c.Kind {
	case NoOutputs:
		return "it has no outputs, so it runs every time"
	case Missing:
		return c.Subject + " is missing"
	case Unfinished:
		return c.Subject + " is unfinished: an earlier run began or forced it"
	case CheckFailed:
		return "its outputs could not be checked"
	case Forced:
		if c.Subject != "" {
			return "forced, being downstream of " + c.Subject
		}
		return "forced"
	case InputChanged:
		return "its input " + c.Subject + " changed"
	case InputAdded:
		return "its inputs changed: it now requires " + c.Subject
	case InputRemoved:
		return "its inputs changed: it no longer requires " + c.Subject
	case InputReplaced:
		return "it has no record, and its input " + c.Subject + " " + was + " rebuilt"
	case InputMayChange:
		return "its input " + c.Subject + " would be rebuilt, and may change"
	case VersionChanged:
		return "its Version changed " + c.Subject
	case FieldChanged:
		return "its field " + cmp.Or(c.Subject, "value") + " changed"
	case RecordIncomplete:
		return "its record is incomplete: " + c.Subject
	case Current:
		if c.Subject != "" {
			return "its outputs exist, and its input " + c.Subject + " was rebuilt to the same content"
		}
		return "its outputs exist, and are up to date"
	case Found:
		return "its outputs exist, with no record of what they were made from"
	case Accepted:
		return "its outputs exist, and are accepted as they are"
	case Disposed:
		return "its outputs are disposable, and no task that has to run wants them"
	case MadeElsewhere:
		return "another run made its outputs"
	case Excluded:
		return "its condition does not hold"
	case Unverified:
		return "its outputs exist; its inputs were not checked, since a task upstream did not finish"
	}
	if c.Subject != "" {
		return "its outputs exist, though its input " + c.Subject + " " + was + " rebuilt in this run"
	}
	return "its outputs exist"
}
