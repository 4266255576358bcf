package flow

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const separator = string(filepath.Separator)

// pathFrom returns the place that a command in dir means by name. Where dir was reached through a link, a leading
// ".." is the parent of what the link leads to, which is not what joining the two gives.
func pathFrom(dir, name string) string {
	const up = ".." + separator
	if name = filepath.Clean(name); filepath.IsAbs(name) {
		return name
	}
	rest := name
	for strings.HasPrefix(rest, up) {
		rest = rest[len(up):]
	}
	if ups := strings.TrimSuffix(name, rest); ups != "" {
		written, _ := os.Stat(filepath.Join(dir, ups))
		if reached, err := os.Stat(dir + separator + ups); err == nil && !os.SameFile(written, reached) {
			resolved, _ := filepath.EvalSymlinks(dir)
			dir = cmp.Or(resolved, dir)
		}
	}
	return filepath.Join(dir, name)
}

// relativeDir returns where a job runs, from the outermost flow's directory.
func (g *Graph) relativeDir(dir string) string {
	relative, _ := filepath.Rel(filepath.Dir(g.File), dir)
	return cmp.Or(relative, dir)
}

// Output is a file or directory that a job makes.
type Output struct {
	Text  string // as it was written, with its variables expanded
	Path  string // absolute
	IsDir bool

	varies, vague bool
}

// Input is a file or directory that a job reads, or a pattern for some.
type Input struct {
	Path    string // absolute; for a pattern, the directory that it starts in
	Pattern string // with *, ?, [a-z], {a,b} or **; empty if Path is the input itself
}

// Paths returns the input's path, or those that its pattern matches now, in order. As in a shell, a wildcard passes
// over names that start with a dot.
func (in Input) Paths() ([]string, error) {
	if in.Pattern == "" {
		return []string{in.Path}, nil
	}
	matches, err := doublestar.Glob(os.DirFS(in.Path), in.Pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden(), doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("input %s: %w", filepath.Join(in.Path, in.Pattern), err)
	}
	for i, match := range matches {
		matches[i] = filepath.Join(in.Path, match)
	}
	slices.Sort(matches)
	return slices.Compact(matches), nil
}

const wildcards = `*?[]{}\`

var (
	bareVariable = regexp.MustCompile(`\$([A-Za-z_]\w*|\()`)
	usersHome    = regexp.MustCompile(`^~([A-Za-z_][\w.-]*/|$)`)
	escapedChar  = regexp.MustCompile(`\\(.)`)
)

func escapeWildcards(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(wildcards, c) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

// checkPath finds what a shell would expand in an input or output, and a flow does not.
func checkPath(template string) error {
	switch {
	case template == "":
		return errors.New("it is empty")
	case len(template) > maxPathBytes:
		return errPathTooLong
	case template[0] == '~' && usersHome.MatchString(template):
		return errors.New("only ~/ is expanded; write the whole path")
	}
	if literal := literalText(strings.ReplaceAll(template, "$${", "{")); strings.Contains(literal, "$") && bareVariable.MatchString(literal) {
		return errors.New("a variable is written ${NAME} here, and no command is run")
	}
	return checkTemplate(template)
}

var errPathTooLong = fmt.Errorf("the path is longer than %d bytes", maxPathBytes)

func checkInput(template string) error {
	if err := checkPath(template); err != nil {
		return err
	}
	if !doublestar.ValidatePattern(literalText(strings.ReplaceAll(template, "$${", `$\{`))) {
		return errors.New(`the pattern has an unmatched [ or {; put \ before one that is part of a name`)
	}
	return nil
}

func checkOutput(template string) error {
	if err := checkPath(template); err != nil {
		return err
	}
	if strings.Contains(template, "*") {
		return errors.New("patterns are not expanded; name each file")
	}
	return checkOutputName(strings.TrimPrefix(literalText(template), "~/"))
}

func checkOutputName(text string) error {
	if base := path.Base(path.Clean(text)); base == "." || base == ".." || base == "/" {
		return errors.New("it must name a file, or a directory that only this job writes")
	}
	return nil
}

func (j *Resolved) expandPaths() {
	if err := j.expandDir(); err != nil {
		j.scope.report(j.at.at("dir"), true, fmt.Sprintf("dir %q", j.Job.Dir), err)
	}
	dirIsVague := j.vague
	for _, template := range j.Job.Inputs {
		if input, err := j.input(template); err != nil {
			j.scope.report(j.at.at("inputs"), true, fmt.Sprintf("input %q", template), err)
		} else {
			j.Inputs = append(j.Inputs, input)
		}
	}
	for _, template := range j.Job.Outputs {
		if output, err := j.output(template); err != nil {
			j.scope.report(j.at.at("outputs"), true, fmt.Sprintf("output %q", template), err)
		} else {
			output.vague, output.varies = output.vague || dirIsVague, output.varies || isTemplate(j.Job.Dir)
			j.Outputs = append(j.Outputs, output)
		}
	}
}

func (j *Resolved) expandDir() error {
	if j.Job.Dir == "" {
		return nil
	}
	v, err := j.expand(j.Job.Dir, nil)
	switch {
	case err != nil:
		return err
	case v.empty != "":
		return fmt.Errorf("${%s} is empty, so the path would name another place", v.empty)
	case len(v.text) > maxPathBytes:
		return errPathTooLong
	}
	j.Dir = pathFrom(j.Dir, v.text)
	return nil
}

func (j *Resolved) input(template string) (Input, error) {
	v, err := j.expand(strings.ReplaceAll(template, "$${", `$\{`), escapeWildcards)
	switch {
	case err != nil:
		return Input{}, err
	case template == "":
		return Input{}, errReported
	case v.text == "":
		return Input{}, fmt.Errorf("${%s} is empty", v.empty)
	case len(v.text) > 2*maxPathBytes: // with room for the escapes
		return Input{}, errPathTooLong
	}
	if !strings.ContainsAny(v.text, wildcards) {
		return Input{Path: pathFrom(j.Dir, v.text)}, nil
	}
	unescape := func(text string) string { return escapedChar.ReplaceAllString(text, "$1") }
	first := strings.IndexAny(escapedChar.ReplaceAllStringFunc(v.text, func(c string) string { return strings.Repeat("_", len(c)) }), "*?[{")
	if first < 0 {
		return Input{Path: pathFrom(j.Dir, unescape(v.text))}, nil
	}
	base := v.text[:strings.LastIndex(v.text[:first], "/")+1]
	return Input{pathFrom(j.Dir, unescape(base)), v.text[len(base):]}, nil
}

func (j *Resolved) output(template string) (Output, error) {
	if !isTemplate(template) {
		return Output{Text: template, Path: pathFrom(j.Dir, template), IsDir: strings.HasSuffix(template, "/")}, nil
	}
	v, err := j.expand(template, nil)
	switch {
	case err != nil:
		return Output{}, err
	case v.empty != "":
		return Output{}, fmt.Errorf("${%s} is empty, so the path would name another place", v.empty)
	case len(v.text) > maxPathBytes:
		return Output{}, errPathTooLong
	case checkOutput(template) != nil:
		return Output{}, errReported
	}
	output := Output{v.text, pathFrom(j.Dir, v.text), strings.HasSuffix(v.text, "/"), true, v.vague}
	if home, _ := os.UserHomeDir(); home != "" && output.Path == filepath.Clean(home) {
		return output, errors.New("it is the home directory, and a job's outputs are cleared before it runs")
	}
	return output, checkOutputName(v.text)
}
