package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
)

var onChanges = map[string]junban.OnChange{"rebuild": junban.Rebuild, "keep": junban.Keep, "refuse": junban.Refuse}

// recipe says what a job is made from. Its name and its flow's are not among that, nor retries and the like. Every
// field is always there, since one that a record lacks counts as unchanged.
func (s *step) recipe() *junban.Recipe {
	recipe := &junban.Recipe{Name: s.Name, Explain: s.explain, WaysOut: s.waysOut(), AllowFailure: s.mayFail()}
	if s.skippable || s.leftOut || s.Job.Wait != nil || slices.ContainsFunc(s.after, (*step).mayLeaveEarlierOutputs) { // all come before its inputs are looked at
		recipe.Condition = s.condition
	}
	if s.resolved.fansOut {
		if s.Job.Capture != "" && !s.resolved.isLate() {
			recipe.LateFields = func() map[string]string { return map[string]string{"capture": s.Job.Capture + "=" + s.itemsCaptured()} }
		}
		return recipe
	}
	if recipe.Fields = s.fields(); s.doesWork() {
		recipe.LateFields = s.capturedFields(false)
	}
	if len(s.resolved.Inputs) > 0 {
		recipe.Reads = s.inputPaths
	}
	return recipe
}

func (s *step) mayFail() bool {
	return s.Job.AllowFailure != nil && *s.Job.AllowFailure && !s.resolved.fansOut
}

func (s *step) fields() map[string]string {
	fields := map[string]string{"command": digestOf(s.Command, s.Job.Task, s.resolved.With), "shell": s.Shell, "dir": s.dirFromOutputs(), "time": "", "date": ""}
	fields["env_file"] = s.envFileDigest()
	if s.Reuse {
		fields["params"] = s.paramsDigest(s.resolved.UndatedParams())
	} else {
		fields["params"], fields["date"] = s.paramsDigest(s.resolved.recordedParams()), s.dates
		if s.run.TimeGiven {
			fields["time"] = s.run.Scheduled.UTC().Format(time.RFC3339Nano)
		}
	}
	return fields
}

// version is what a job without outputs stands for downstream. It holds no date, which would defeat `reuse` there.
func (s *step) version() string {
	if !s.doesWork() {
		return ""
	}
	parts := []any{s.Command, s.Job.Task, s.Job.With, s.Shell, s.paramsDigest(s.resolved.UndatedParams())}
	if s.Job.Dir != "" || s.Job.Capture != "" {
		parts = append(parts, s.Job.Dir, s.Job.Capture)
	}
	if variables := s.envFileDigest(); variables != "" {
		parts = append(parts, variables)
	}
	return digestOf(parts...)
}

func (s *step) doesWork() bool { return s.inner != nil || s.Command != "" && !s.resolved.fansOut }

// paramsDigest takes in the names that the command reads, too.
func (s *step) paramsDigest(params map[string]string) string {
	for name, value := range map[string]string{jobVariable: s.Job.Name, "JUNBAN_FLOW": s.run.Graph.Flow.Name} {
		if strings.Contains(s.Command, name) {
			params[name] = value
		}
	}
	return digestOf(params)
}

func (s *step) envFileDigest() string {
	if named := s.resolved.scope.namedInEnvFiles(s.Command); len(named) > 0 {
		return digestOf(named)
	}
	return ""
}

// dirFromOutputs returns where a job runs, in a way that is the same for every flow that includes it, and moves with the tree.
func (s *step) dirFromOutputs() string {
	if len(s.resolved.Outputs) == 0 {
		return filepath.ToSlash(s.run.Graph.relativeDir(s.resolved.Dir))
	}
	first := slices.MinFunc(s.resolved.Outputs, func(a, b Output) int { return strings.Compare(a.Path, b.Path) })
	if filepath.IsAbs(first.Text) { // it stays where it is when a new release of the flow is put elsewhere
		return s.Job.Dir
	}
	dir, _ := filepath.Rel(filepath.Dir(first.Path), s.resolved.Dir)
	return filepath.ToSlash(dir)
}

// datesDigest takes in those of the jobs before it that have no outputs to show a change by.
func (s *step) datesDigest() string {
	if s.Reuse {
		return ""
	}
	var all []string
	own := s.resolved.Dates()
	for _, preview := range s.resolved.preview {
		if len(preview.Outputs) == 0 && !preview.Reuse {
			maps.Copy(own, preview.Dates())
		}
	}
	if len(own) > 0 {
		all = append(all, digestOf(junban.DateOf(s.run.Scheduled.In(s.run.Graph.zone)).String(), own))
	}
	for _, parent := range s.follows() {
		if parent.dates != "" && len(parent.resolved.Outputs) == 0 {
			all = append(all, parent.dates)
		}
	}
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > 1 {
		return digestOf(all)
	}
	return strings.Join(all, "")
}

func digestOf(parts ...any) string {
	text, _ := json.Marshal(parts) // they are all that a parser gives: text, numbers, lists and maps
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// inputPaths leaves out the job's own outputs, which a pattern may match.
func (s *step) inputPaths() (all []string, err error) {
	for _, input := range s.resolved.Inputs {
		paths, err := input.Paths()
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(input.Path); input.Pattern == "" && errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %s does not exist; put it there, or add an edge from the job that makes it", junban.ErrMissingInput, s.run.Graph.short(input.Path))
		}
		all = append(all, paths...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(path string) bool { return s.resolved.resolution.makerOf(path) == s.Node }), nil
}

// short spells a path from the flow's directory, if it lies there.
func (g *Graph) short(path string) string {
	if relative, err := filepath.Rel(filepath.Dir(g.File), path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
