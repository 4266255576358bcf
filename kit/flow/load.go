package flow

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/internal/yamledit"
	"github.com/junban/junban/kit/registry"
)

// Loader reads flows for running. Its zero value allows no commands and knows no task types.
type Loader struct {
	// Tasks holds the types that `task` jobs may name.
	Tasks *registry.Registry
	// Root, if set, is a directory that the flow and all it includes must lie in, whatever links lead to.
	// Problems then name files relative to it.
	Root string
	// AllowShell permits `sh`, `if`, `wait` and hooks, with which a flow can do anything that this process can. It also
	// permits `secrets` and `env_file`, and lets ${NAME} and ~ read the environment.
	AllowShell bool
	// State, if set, is a directory that holds the flow's runs in place of .junban beside it. Any flows may share one.
	State string
}

// Load reads and checks the flow in file, and all that it includes. A bad definition is reported as [Problems].
// If file itself cannot be read, the error is that of the file system. See also [Graph.Check].
func (l Loader) Load(file string) (*Graph, error) {
	return l.load(file, nil)
}

// LoadBytes is Load as if file held data, to check a flow before it is saved.
func (l Loader) LoadBytes(file string, data []byte) (*Graph, error) {
	return l.load(file, append([]byte{}, data...))
}

// loading is the state of one Load.
type loading struct {
	Loader
	problemList
	root    *os.Root
	sources map[string]*source // by path
	chain   []*source          // the includes being followed
	graph   *Graph
}

// source is a flow file that has been read.
type source struct {
	doc         *document // nil if it could not be parsed
	path        string
	info        fs.FileInfo
	included    map[int]*source // by job
	jobs, edges int             // with included flows; they stop growing past the limits
	size        yamledit.Size   // likewise
	longestName int             // of a job, with the including jobs below this flow
	depth       int             // of the includes below it
}

func (l Loader) load(file string, data []byte) (*Graph, error) {
	state, path, err := locate(file, l.State)
	if err != nil {
		return nil, err
	}
	ld := &loading{Loader: l, sources: map[string]*source{}, graph: &Graph{File: path, state: state, trusted: l.AllowShell}}
	if l.Root != "" {
		if ld.Root, err = filepath.Abs(l.Root); err != nil {
			return nil, err
		}
		if ld.Root, err = filepath.EvalSymlinks(ld.Root); err != nil {
			return nil, err
		}
		if ld.root, err = os.OpenRoot(ld.Root); err != nil {
			return nil, err
		}
		defer ld.root.Close()
	}
	name := ld.nameOf(path, file)
	saved, info, err := ld.read(path)
	if data == nil {
		data = saved
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	top := ld.parse(&source{path: path, info: info}, name, data)
	if top.doc == nil {
		return nil, ld.err()
	}
	if ld.full() { // which may hide that a limit was passed
		return nil, ld.err()
	}
	if top.jobs > maxJobs || top.edges > maxEdges {
		ld.add(top.doc.lines.at("jobs"), "%s", tooManyJobs)
		return nil, ld.err()
	}
	if top.size.OverLimit() {
		ld.add(top.doc.lines.at("jobs"), "the flow holds more than %d values or %d MiB of text, counting an included flow each time that it is used", maxValues, maxTextBytes>>20)
		return nil, ld.err()
	}
	if top.longestName > maxNameBytes { // reported already; every job under it would repeat the name
		return nil, ld.err()
	}
	zone, _ := top.doc.Location() // a bad one has been reported
	ld.graph.Flow, ld.graph.zone = top.doc.Flow, cmp.Or(zone, time.UTC)
	ld.graph.top = &include{doc: top.doc, dir: filepath.Dir(path), shell: top.doc.Shell}
	if ld.expand(&ld.graph.Nodes, top, ld.graph.top, nil); ld.graph.edges > maxEdges {
		return nil, ld.err()
	}
	ld.gatherResources()
	var mendable problemList
	ld.graph.resolveRun(RunInfo{ID: "1", Scheduled: time.Now()}, &ld.problemList, &mendable)
	if len(ld.list) > 0 {
		ld.addAll(mendable)
		return nil, ld.err()
	}
	ld.graph.mendable = mendable.err()
	return ld.graph, nil
}

// nameOf returns what messages call a file.
func (ld *loading) nameOf(path, typed string) string {
	if relative, err := filepath.Rel(ld.Root, path); ld.root != nil && err == nil {
		return filepath.ToSlash(relative)
	}
	return typed
}

// read returns errors that hold no path, since a path would show a customer the host's directories.
func (ld *loading) read(path string) (data []byte, info fs.FileInfo, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	stat, open := os.Stat, os.Open
	if ld.root != nil {
		stat, open = ld.root.Stat, ld.root.Open
		if path, err = filepath.Rel(ld.Root, path); err != nil || !filepath.IsLocal(path) {
			return nil, nil, errors.New("it lies outside the flows' directory")
		}
	}
	if info, err = stat(path); err != nil {
		return nil, nil, err
	}
	// The outermost flow may be a pipe, as in `junban check <(generate)`.
	if info.IsDir() || !info.Mode().IsRegular() && (ld.root != nil || len(ld.chain) > 0) {
		return nil, nil, errors.New("it is not a regular file")
	}
	f, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err = io.ReadAll(io.LimitReader(f, MaxBytes+1))
	return data, info, err
}

// parse reads each included file once, however often it is used, so a flow that would expand past the limits is
// refused before it is expanded.
func (ld *loading) parse(src *source, name string, data []byte) *source {
	ld.sources[src.path] = src
	ld.graph.Files = append(ld.graph.Files, src.path)
	if src.doc = parse(name, data, &ld.problemList); src.doc == nil {
		return src
	}
	ld.checkShell(src.doc)
	src.jobs, src.edges, src.included = len(src.doc.Jobs), src.doc.countEdges(), map[int]*source{}
	src.size = src.doc.size
	ld.chain = append(ld.chain, src)
	for i := range src.doc.Jobs {
		job := &src.doc.Jobs[i]
		src.longestName = max(src.longestName, len(job.Name))
		if job.Flow == "" || src.jobs > maxJobs || src.size.OverLimit() {
			continue
		}
		inner := ld.follow(src, job.Flow, src.doc.jobLines[i].at("flow"))
		if inner == nil {
			continue
		}
		src.included[i], src.depth = inner, max(src.depth, inner.depth+1)
		src.jobs, src.edges = min(src.jobs+inner.jobs, maxJobs+1), min(src.edges+inner.edges, maxEdges+1)
		src.size = yamledit.Size{Values: min(src.size.Values+inner.size.Values, maxValues+1), Bytes: min(src.size.Bytes+inner.size.Bytes, maxTextBytes+1)}
		joined := len(job.Name) + len("/") + inner.longestName
		if joined > maxNameBytes && max(len(job.Name), inner.longestName) <= maxNameBytes {
			ld.add(src.doc.jobLines[i].at("name"), "its name and that of a job that it includes are longer than %d bytes together", maxNameBytes)
		}
		src.longestName = max(src.longestName, joined)
	}
	ld.chain = ld.chain[:len(ld.chain)-1]
	return src
}

// follow returns nil, having said why, if the flow cannot be included.
func (ld *loading) follow(from *source, file string, at place) *source {
	path, name := pathFrom(filepath.Dir(from.path), file), file
	if !filepath.IsAbs(file) {
		name = filepath.Join(filepath.Dir(at.file), file)
	}
	src, known := ld.sources[path]
	var data []byte
	if !known {
		src = &source{path: path}
		var err error
		if data, src.info, err = ld.read(path); err != nil {
			ld.add(at, "cannot include %q: %v", file, err)
			return nil
		}
	}
	if i := slices.IndexFunc(ld.chain, func(s *source) bool { return s == src || os.SameFile(s.info, src.info) }); i >= 0 {
		var cycle []string
		for _, s := range slices.Concat(ld.chain[i:], ld.chain[i:i+1]) {
			cycle = append(cycle, s.doc.lines.file)
		}
		ld.addCycle(at, cycle, "the flow includes itself: %s", strings.Join(cycle, " -> "))
		return nil
	}
	if len(ld.chain)+src.depth > maxIncludeDepth {
		ld.add(at, "flows are included more than %d deep", maxIncludeDepth)
		return nil
	}
	if !known {
		ld.parse(src, ld.nameOf(path, name), data)
	}
	if src.doc == nil {
		return nil
	}
	return src
}

func (ld *loading) checkShell(doc *document) {
	if ld.AllowShell {
		return
	}
	const refusal = "shell commands are turned off here, so %s is not allowed"
	for i := range doc.Jobs {
		job := &doc.Jobs[i]
		for _, command := range []struct {
			key   string
			given bool
		}{{"sh", job.Sh != ""}, {"if", job.If != ""}, {"wait", job.Wait != nil}} {
			if command.given {
				ld.add(doc.jobLines[i].at(command.key), refusal, command.key)
			}
		}
	}
	if len(doc.Secrets) > 0 {
		ld.add(doc.lines.at("secrets"), refusal, "secrets, which reads the environment,")
	}
	if len(doc.EnvFile) > 0 {
		ld.add(doc.lines.at("env_file"), refusal, "env_file, which reads any file,")
	}
	for _, hook := range [][2]string{{"on_success", doc.OnSuccess}, {"on_failure", doc.OnFailure}} {
		if hook[1] != "" {
			ld.add(doc.lines.at(hook[0]), refusal, hook[0])
		}
	}
}
