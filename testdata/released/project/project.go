// Package project is a workflow that both the first release and this one can run.
// It works in the current directory.
package project

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/junban/junban"
)

// A Spec describes a task. A requirement that is no task is an External.
type Spec struct {
	Requires, Needs, Outputs []string
	Version                  string
}

// A Project is a graph of tasks, each of which hashes the first lines of its inputs.
type Project struct {
	Tasks map[string]*Spec
	// Midway is called while a task's outputs are half written.
	Midway func(task string) error

	mu  sync.Mutex
	ran []string
}

// New returns the project as the fixtures have it.
func New() *Project {
	p := &Project{Tasks: map[string]*Spec{}, Midway: func(string) error { return nil }}
	for name, spec := range map[string][3]string{ // requirements, needs, outputs
		"copy":     {"src/file", "", "out/copy"},
		"after":    {"copy", "", "out/after"},
		"borrower": {"", "copy", "out/borrower"},
		"tree":     {"src/dir/", "", "out/tree/"},
		"listing":  {"tree", "", "out/listing"},
		"pair":     {"src/pair", "", "out/pair out/more/pair"},
		"joined":   {"pair", "", "out/joined"},

		"member":  {"src/member", "", "out/member"},
		"nothing": {},
		"inner":   {"src/inner member nothing"},
		"outer":   {"inner"},
		"grouped": {"outer", "", "out/grouped"},
		"asked":   {"src/asked", "", "out/asked"},
		"asking":  {"", "asked"},
		"passed":  {"asking", "", "out/passed"},
		"wide":    {},
		"widely":  {"wide", "", "out/widely"},

		"top":    {"", "middle", "out/top"},
		"middle": {"aside", "bottom", "out/middle out/more/middle"},
		"aside":  {"src/aside"},
		"bottom": {"src/bottom src/deep/", "", "out/bottom"},

		"summed":    {"src/summed", "", "summed:made"},
		"bytes":     {"src/bytes", "", "bytes:made"},
		"flag":      {"src/flag", "", "flag:made flag:too"},
		"of-summed": {"summed", "", "out/of-summed"},
		"of-bytes":  {"bytes", "", "out/of-bytes"},
		"of-flag":   {"flag", "", "out/of-flag"},
		"imported":  {"summed:given bytes:given flag:given", "", "out/imported"},
	} {
		p.Tasks[name] = &Spec{strings.Fields(spec[0]), strings.Fields(spec[1]), strings.Fields(spec[2]), "1"}
	}
	for i := range 20 {
		p.Tasks["wide"].Requires = append(p.Tasks["wide"].Requires, fmt.Sprint("src/wide/", i))
	}
	return p
}

// WriteSources makes every External.
func (p *Project) WriteSources() (err error) {
	for _, spec := range p.Tasks {
		for _, name := range spec.Requires {
			if p.Tasks[name] == nil {
				err = errors.Join(err, Write(name, name+"\n"))
			}
		}
	}
	return err
}

// Roots returns the tasks that no other requires or needs.
func (p *Project) Roots() []junban.Task {
	roots := maps.Clone(p.Tasks)
	for _, spec := range p.Tasks {
		for _, name := range slices.Concat(spec.Requires, spec.Needs) {
			delete(roots, name)
		}
	}
	return p.Named(slices.Sorted(maps.Keys(roots))...)
}

// Named returns tasks by name.
func (p *Project) Named(names ...string) (tasks []junban.Task) {
	for _, name := range names {
		if p.Tasks[name] == nil {
			tasks = append(tasks, junban.External(target(name)))
		} else {
			tasks = append(tasks, Task{name, p})
		}
	}
	return tasks
}

// Ran returns the tasks with outputs that have run since the last call.
func (p *Project) Ran() (ran []string) {
	ran, p.ran = p.ran, nil
	return ran
}

// A Task is one of a project's.
type Task struct {
	Name    string
	project *Project `junban:"-"`
}

func (t Task) spec() *Spec             { return t.project.Tasks[t.Name] }
func (t Task) Requires() []junban.Task { return t.project.Named(t.spec().Requires...) }
func (t Task) Policy() junban.Policy   { return junban.Policy{Version: t.spec().Version} }

func (t Task) Output() junban.Target {
	var targets junban.Targets
	for _, name := range t.spec().Outputs {
		targets = append(targets, target(name))
	}
	return targets
}

func (t Task) Run(ctx context.Context) error {
	p, spec := t.project, t.spec()
	if err := junban.Need(ctx, p.Named(spec.Needs...)...); err != nil || len(spec.Outputs) == 0 {
		return err
	}
	p.mu.Lock()
	p.ran = append(p.ran, t.Name)
	p.mu.Unlock()
	hash := sha256.New()
	err := p.sumInputs(hash, spec)
	for _, text := range []string{"half", fmt.Sprintf("%s %s %x\n", t.Name, spec.Version, hash.Sum(nil)[:8])} {
		for _, name := range spec.Outputs {
			if text != "half" || !strings.Contains(name, ":") { // a target with no claim must appear at once
				err = errors.Join(err, Write(name, text))
			}
		}
		if err == nil && text == "half" {
			err = p.Midway(t.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Project) sumInputs(w io.Writer, spec *Spec) (err error) {
	for _, name := range slices.Concat(spec.Requires, spec.Needs) {
		inputs := []string{name}
		if task := p.Tasks[name]; task != nil {
			if inputs = task.Outputs; len(inputs) == 0 {
				err = errors.Join(err, p.sumInputs(w, task))
			}
		}
		for _, input := range inputs {
			text, readErr := os.ReadFile(Path(input))
			first, _, _ := strings.Cut(string(text), "\n")
			fmt.Fprintln(w, first)
			err = errors.Join(err, readErr)
		}
	}
	return err
}

// Path returns the file that holds a target's text.
func Path(name string) string {
	if kind, key, isRemote := strings.Cut(name, ":"); isRemote {
		return filepath.Join("remote", kind, key)
	} else if strings.HasSuffix(name, "/") {
		return filepath.Join(name, "sub", "part")
	}
	return name
}

// Write sets a target's text.
func Write(name, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(Path(name)), 0o777), os.WriteFile(Path(name), []byte(text), 0o666))
}

func target(name string) junban.Target {
	switch kind, _, _ := strings.Cut(name, ":"); {
	case kind == "summed":
		return summed{flag(name)}
	case kind == "bytes":
		return bytes{flag(name)}
	case kind == "flag":
		return flag(name)
	case strings.HasSuffix(name, "/"):
		return junban.Dir(name)
	}
	return junban.File(name)
}

// These targets are not local, as far as Junban can tell.
type (
	flag   string         // it has no content
	summed struct{ flag } // a Fingerprinter
	bytes  struct{ flag } // a FileTarget
)

func (f flag) String() string { return string(f) }

func (f flag) Exists(context.Context) (bool, error) {
	_, err := os.Stat(Path(f.String()))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s summed) Fingerprint(context.Context) (string, error) {
	text, err := os.ReadFile(Path(s.String()))
	return string(text), err
}

func (b bytes) Open(context.Context) (io.ReadCloser, error) { return os.Open(Path(b.String())) }

func (b bytes) Write(ctx context.Context, fill func(io.Writer) error) error {
	return junban.File(Path(b.String())).Write(ctx, fill)
}
