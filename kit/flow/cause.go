package flow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/junban/junban"
)

const beganEarlier = "it began earlier, and did not finish"

// The kinds of cause that only a job has.
const (
	CauseEveryRun          = "every-run"          // it declares no outputs, and this is the run's first start
	CauseNotFinished       = "not-finished"       // it declares none, and had not finished when the run was resumed
	CauseFinished          = "finished"           // it declares none, and has
	CauseBeganEarlier      = "began-earlier"      // in an earlier start or run, and did not finish
	CauseDefinitionChanged = "definition-changed" // or its params did, since it finished
	CauseSettingChanged    = "setting-changed"    // since its outputs were made; the subject is one such as command, params or time
	CauseCaptureChanged    = "capture-changed"    // the subject is the variable
	CauseCaptureMayChange  = "capture-may-change" // in a plan: a job before it would capture the subject again
	CauseItemsUnknown      = "items-unknown"      // in a plan: it fans out once the subject has been captured
)

// CauseOf gives a result's cause for a program that words it itself. The kind is one of the constants here, or the name
// of a [junban.CauseKind].
func CauseOf(result junban.Result) (kind, subject string) {
	if s := stepOf(result.Task); s != nil {
		return s.causeOf(result.Cause)
	}
	return result.Cause.Kind.String(), result.Cause.Subject
}

// causeOf puts the engine's cause in a flow's terms.
func (s *step) causeOf(cause junban.Cause) (kind, subject string) {
	if cause.Kind == junban.Excluded {
		return cause.Kind.String(), cause.Subject
	}
	if variable, isCapture := strings.CutPrefix(cause.Subject, "${"); isCapture && cause.Kind == junban.FieldChanged {
		kind = CauseCaptureChanged
		if !s.run.executing {
			if _, known := s.run.capturedValues(s.captures); !known {
				kind = CauseCaptureMayChange
			}
		}
		return kind, strings.TrimSuffix(variable, "}")
	}
	if s.resolved.isLate() && !s.run.executing && s.batch == nil {
		return CauseItemsUnknown, slices.Min(slices.Collect(maps.Keys(s.resolved.unknown)))
	}
	if len(s.resolved.Outputs) == 0 {
		switch cause.Kind {
		case junban.OutputMissing:
			if s.run.Starts > 1 {
				return CauseNotFinished, ""
			}
			return CauseEveryRun, ""
		case junban.UpToDate, junban.OutputFound, junban.OutputExists, junban.Unverified:
			return CauseFinished, ""
		case junban.VersionChanged, junban.FieldChanged:
			return CauseDefinitionChanged, ""
		}
	}
	switch cause.Kind {
	case junban.FieldChanged:
		return CauseSettingChanged, cause.Subject
	case junban.Forced:
		return s.forcedCause(cause)
	case junban.OutputMissing, junban.OutputUnfinished, junban.InputChanged, junban.InputAdded, junban.InputRemoved:
		cause.Subject = s.run.Graph.short(cause.Subject)
	}
	return cause.Kind.String(), cause.Subject
}

func (s *step) forcedCause(cause junban.Cause) (kind, subject string) {
	switch {
	case s.forcedFor == "":
		return cause.Kind.String(), cause.Subject
	case s.forcedFor == beganEarlier:
		return CauseBeganEarlier, ""
	case s.editedOld:
		return CauseDefinitionChanged, ""
	}
	for _, parent := range s.after {
		if parent.redo != notForced {
			return cause.Kind.String(), parent.Name
		}
	}
	return cause.Kind.String(), cause.Subject
}

// explain is the job's junban.Recipe.Explain.
func (s *step) explain(cause junban.Cause) string {
	words := s.causeInWords(cause)
	if words != "" && !s.run.executing && s.undecided && cause.Kind < junban.UpToDate {
		words += "; an if may yet skip it"
	}
	return words
}

var (
	causeWords = map[string]string{
		CauseEveryRun: "it declares no outputs, so it runs once in each run", CauseNotFinished: "it did not finish before the run was resumed",
		CauseFinished: "it finished earlier in this run", CauseDefinitionChanged: "its definition or params changed",
	}
	settingWords = map[string]string{
		"command": "its command changed", "shell": "its shell changed", "dir": "its directory changed", "params": "its params changed",
		"env_file": "a variable from its env_file changed", "time": "its outputs were made for another time", "date": "its outputs were made for another date",
	}
)

// causeInWords returns nothing where the engine's own words will do.
func (s *step) causeInWords(cause junban.Cause) string {
	switch kind, subject := s.causeOf(cause); {
	case cause.Kind == junban.Excluded && subject == "":
		return "only other jobs were asked for"
	case cause.Kind == junban.Excluded:
		return s.ifOf(subject) + " said no"
	case kind == CauseCaptureMayChange:
		return "it gets ${" + subject + "}, which may change"
	case kind == CauseCaptureChanged:
		return "${" + subject + "} has another value"
	case kind == CauseItemsUnknown:
		return "its items are known once ${" + subject + "} has been captured"
	case s.resolved.fansOut && cause.Kind >= junban.UpToDate:
		return "its items finished earlier in this run"
	case s.resolved.fansOut:
		return cmp.Or(Leftovers(s.task), "it ends when its items have")
	case cause.Kind == junban.Forced:
		return s.forcedFor
	case kind == CauseDefinitionChanged && s.envFileDigest() != "":
		return "its definition, its params or a variable from its env_file changed"
	case causeWords[kind] != "":
		return causeWords[kind]
	case kind == CauseSettingChanged:
		return settingWords[subject]
	case cause.Kind == junban.OutputMissing:
		return subject + " is missing"
	case cause.Kind == junban.InputChanged:
		return cause.Subject + " changed"
	case cause.Kind == junban.InputAdded:
		return cause.Subject + " is new among its inputs"
	case cause.Kind == junban.InputRemoved:
		return "one of its inputs, or a job before it, is gone"
	case cause.Kind == junban.UpToDate && subject == "":
		return "its outputs exist, and are up to date"
	case cause.Kind == junban.UpToDate:
		return "its outputs exist, and " + subject + " made the same as before"
	}
	return ""
}

func (s *step) waysOut() string {
	why := "on_change is refuse"
	if s.OnChange != "refuse" {
		why = "its outputs are empty files, which may stand for work that is not safe to repeat"
	}
	if len(s.resolved.Outputs) == 0 {
		return why + "; run it again with --redo, or set its on_change to rebuild or keep"
	}
	return why + "; run it again with --redo, take its outputs as they are with the command accept, or set its on_change to rebuild or keep"
}

// OutputsOf returns the paths of the outputs that a job declares, from the flow's directory if they lie there.
func OutputsOf(task junban.Task) (paths []string) {
	if s := stepOf(task); s != nil {
		for _, output := range s.resolved.Outputs {
			path := s.run.Graph.short(output.Path)
			if output.IsDir {
				path += "/"
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// Undecided reports a job in a plan that an `if`, which a plan does not ask, may yet skip.
func Undecided(task junban.Task) bool {
	s := stepOf(task)
	return s != nil && !s.run.executing && s.undecided
}
