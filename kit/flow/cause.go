package flow

import "github.com/junban/junban"

const beganEarlier = "it began earlier, and did not finish"

// The kinds of cause that only a job has.
const (
	CauseEveryRun          = "every-run"          // it declares no outputs, and this is the run's first start
	CauseNotFinished       = "not-finished"       // it declares none, and had not finished when the run was resumed
	CauseFinished          = "finished"           // it declares none, and has
	CauseBeganEarlier      = "began-earlier"      // in an earlier start or run, and did not finish
	CauseDefinitionChanged = "definition-changed" // or its params did, since it finished
	CauseSettingChanged    = "setting-changed"    // since its outputs were made; the subject is one such as command, params or time
)

// CauseOf gives a result's cause for a program that words it itself. The kind is one of the constants here, or the name
// of a [junban.CauseKind].
func CauseOf(result junban.Result) (kind, subject string) {
	cause := result.Cause
	j, isJob := result.Task.(job)
	if !isJob {
		return cause.Kind.String(), cause.Subject
	}
	s := j.step
	if len(s.Job.Outputs) == 0 {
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
	if j, isJob := task.(job); isJob {
		for _, output := range j.step.resolved.Outputs {
			path := j.step.run.Graph.short(output.Path)
			if output.IsDir {
				path += "/"
			}
			paths = append(paths, path)
		}
	}
	return paths
}
