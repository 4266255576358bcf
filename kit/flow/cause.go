package flow

import (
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
	cause := result.Cause
	s := stepOf(result.Task)
	if s == nil || cause.Kind == junban.Excluded {
		return cause.Kind.String(), cause.Subject
	}
	if variable, isCapture := strings.CutPrefix(cause.Subject, "${"); isCapture && cause.Kind == junban.FieldChanged {
		kind = CauseCaptureChanged
		if !s.run.executing {
			if _, known := s.run.values(s.captures); !known {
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
