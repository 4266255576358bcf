package flow

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/internal/drawflow"
	"github.com/junban/junban/kit/internal/suggest"
	"github.com/junban/junban/kit/internal/yamledit"
)

// The keys of a document, a job, a wait and a date, in the order they are written.
var (
	flowKeys = []string{"version", "name", "description", "timezone", "schedule", "paused", "catchup", "late_after", "keep", "grace", "concurrency", "shell", "on_change", "dates", "params", "env_file", "secrets", "resources", "jobs", "edges", "on_success", "on_failure", "hook_timeout"}
	jobKeys  = []string{"name", "description", "after", "for_each", "if", "wait", "sh", "dir", "capture", "shell", "task", "flow", "with", "params", "retries", "backoff", "timeout", "allow_failure", "resources", "inputs", "outputs", "reuse", "on_change", "concurrency", "position"}
	waitKeys = []string{"sh", "every", "timeout"}
	dateKeys = []string{"format", "shift"}
)

// Parse reads a flow document in YAML or JSON, or a bare adjacency list, and checks all that can be checked without
// other files or task types. file names the data in messages. The error is [Problems]; the flow is nil only when
// nothing could be made of the text, so an editor can open a flow that needs mending.
func Parse(file string, data []byte) (*Flow, error) {
	var found problemList
	doc := parse(file, data, &found)
	if doc == nil {
		return nil, found.err()
	}
	return doc.Flow, found.err()
}

// document is a Flow with where its parts stand in the file, and the order of its jobs.
type document struct {
	*Flow
	lines     keyLines
	jobLines  []keyLines
	edgeLines []int
	size      yamledit.Size
	index     map[string]int // of each job, by name
	captures  map[string]int // the job that sets each variable
	parents   [][]int        // for each job, those that it follows
	order     []int          // every job; after its parents, unless there is a cycle
}

// keyLines is where a map and its keys stand. Lines are indexed as keys is, and are 0 for a key that is absent.
type keyLines struct {
	place
	keys    []string
	lines   [32]int32
	misread uint32 // a bit for each value that was reported as bad, so that what follows from it need not be
}

func (k *keyLines) has(key string) bool { return k.lines[slices.Index(k.keys, key)] > 0 }

func (k *keyLines) wasMisread(key string) bool { return k.misread&(1<<slices.Index(k.keys, key)) != 0 }

func (k *keyLines) at(key string) place {
	if k.has(key) {
		return k.onLine(int(k.lines[slices.Index(k.keys, key)]))
	}
	return k.place
}

func parse(file string, data []byte, found *problemList) *document {
	tree, total, fault := yamledit.Read(data)
	if fault != nil {
		found.add(place{file: file, line: fault.Line}, "%s", fault.Message)
		return nil
	}
	d := decoder{problemList: found, place: place{file: file}}
	doc := d.document(tree.Content[0])
	if doc != nil {
		doc.size = total
		doc.check(found)
	}
	return doc
}

// decoder reads values as the text that was typed: 1.10, 007 and no are never taken for numbers or booleans.
type decoder struct {
	*problemList
	place
}

func (d *decoder) fault(n *yaml.Node, format string, args ...any) {
	d.add(d.onLine(n.Line), format, args...)
}

func (d *decoder) document(root *yaml.Node) *document {
	doc := &document{Flow: &Flow{Jobs: []Job{}, Edges: []Edge{}}, lines: keyLines{place: d.place, keys: flowKeys}}
	switch {
	case root.Kind == yaml.SequenceNode:
		return d.adjacencyList(doc, root)
	case drawflow.Find(root) != nil:
		d.fault(root, "this is a Drawflow export; `junban import` makes a flow from it")
		return nil
	case root.Kind != yaml.MappingNode:
		d.fault(root, "a flow is a map with a name and jobs, or a list of [from, to] edges")
		return nil
	case isAdjacencyMap(root) && yamledit.Lookup(root, "jobs") == nil && slices.ContainsFunc(root.Content, func(n *yaml.Node) bool { return len(n.Content) > 0 }):
		d.fault(root, "this has no name and no jobs; if it maps each job to those that follow it, `junban import` makes a flow from it")
		return nil
	}
	if version := yamledit.Lookup(root, "version"); version != nil {
		if doc.Version = d.count("version", version); doc.Version > formatVersion {
			d.fault(version, "the flow has format version %d, and this program reads version %d; use a newer Junban", doc.Version, formatVersion)
			return nil
		}
	}
	if jobs := yamledit.Lookup(root, "jobs"); jobs != nil && len(jobs.Content) > maxJobs && jobs.Kind == yaml.SequenceNode {
		d.fault(jobs, "%s", tooManyJobs)
		return nil
	}
	texts := map[string]*string{
		"name": &doc.Name, "description": &doc.Description, "timezone": &doc.Timezone, "schedule": &doc.Schedule,
		"catchup": &doc.Catchup, "late_after": &doc.LateAfter, "keep": &doc.Keep, "grace": &doc.Grace, "hook_timeout": &doc.HookTimeout,
		"shell": &doc.Shell, "on_change": &doc.OnChange,
	}
	doc.lines = d.fields(root, flowKeys, func(key string, value *yaml.Node) {
		switch key {
		case "version":
		case "paused":
			doc.Paused = d.flag(key, value)
		case "concurrency":
			doc.Concurrency = d.count(key, value)
		case "params":
			doc.Params = d.params(value)
		case "env_file":
			doc.EnvFile = d.texts(key, "a file", value)
		case "secrets":
			doc.Secrets = d.secrets(value)
		case "resources":
			doc.Resources = d.resources(value)
		case "dates":
			doc.Dates = d.dates(value)
		case "on_success":
			doc.OnSuccess = d.command(key, value)
		case "on_failure":
			doc.OnFailure = d.command(key, value)
		case "jobs":
			d.jobs(doc, value)
		case "edges":
			d.edges(doc, value)
		default:
			*texts[key] = d.text(key, value)
		}
	})
	return doc
}

func (d *decoder) adjacencyList(doc *document, list *yaml.Node) *document {
	doc.Name = nameOfFile(d.file)
	d.edges(doc, list)
	seen, followers := map[string]bool{Start: true}, map[string]bool{}
	for _, edge := range doc.Edges {
		followers[edge[1]] = true
	}
	for i, edge := range doc.Edges {
		for _, name := range edge {
			if seen[name] {
				continue
			}
			if len(doc.Jobs) == maxJobs {
				d.fault(list, "%s", tooManyJobs)
				return nil
			}
			seen[name] = true
			at := place{d.file, doc.edgeLines[i], name}
			if strings.EqualFold(strings.Trim(norm.NFKC.String(name), " ."), Start) && !followers[name] {
				d.add(at, "write %s exactly so for where the flow begins; if this is a job, add the edge [%[1]s, %s]", Start, name)
			}
			if strings.Trim(name, "“”‘’＂") != name {
				d.add(at, `the name has a typographic quotation mark at one end; write " instead`)
			}
			doc.Jobs = append(doc.Jobs, Job{Name: name, Sh: placeholder})
			doc.jobLines = append(doc.jobLines, keyLines{place: at, keys: jobKeys})
		}
	}
	return doc
}

func nameOfFile(file string) string {
	name := filepath.Base(file)
	if name = strings.TrimSuffix(name, filepath.Ext(name)); name == "" {
		return "flow"
	}
	return name
}

func (d *decoder) jobs(doc *document, list *yaml.Node) {
	items := d.items("jobs", list)
	doc.Jobs, doc.jobLines = slices.Grow(doc.Jobs, len(items)), slices.Grow(doc.jobLines, len(items))
	for _, n := range items {
		if n = yamledit.Resolve(n); n.Kind != yaml.MappingNode {
			d.fault(n, "a job is a map, such as {name: build, sh: make}")
			continue
		}
		var job Job
		if name := yamledit.Lookup(n, "name"); name != nil {
			job.Name = d.name("name", name)
		}
		d.job = job.Name
		lines := d.fields(n, jobKeys, func(key string, value *yaml.Node) { d.jobField(&job, key, value) })
		d.job = ""
		doc.Jobs, doc.jobLines = append(doc.Jobs, job), append(doc.jobLines, lines)
	}
}

func (d *decoder) jobField(job *Job, key string, value *yaml.Node) {
	switch key {
	case "description":
		job.Description = d.text(key, value)
	case "sh":
		job.Sh = d.command(key, value)
	case "after":
		for _, name := range d.items(key, value) {
			job.After = append(job.After, d.name("a name in after", yamledit.Resolve(name)))
		}
	case "for_each":
		job.ForEach = d.forEach(value)
	case "if":
		job.If = d.command(key, value)
	case "wait":
		job.Wait = d.wait(value)
	case "dir":
		job.Dir = d.text(key, value)
	case "capture":
		job.Capture = d.text(key, value)
	case "allow_failure":
		job.AllowFailure = d.flag(key, value)
	case "resources":
		job.Resources = d.resources(value)
	case "shell":
		job.Shell = d.text(key, value)
	case "task":
		job.Task = d.text(key, value)
	case "flow":
		job.Flow = d.text(key, value)
	case "with":
		job.With = d.values(key, value)
	case "params":
		job.Params = d.params(value)
	case "retries":
		job.Retries = d.count(key, value)
	case "backoff":
		job.Backoff = d.text(key, value)
	case "timeout":
		job.Timeout = d.text(key, value)
	case "concurrency":
		job.Concurrency = d.count(key, value)
	case "position":
		job.Position = d.position(value)
	case "inputs":
		job.Inputs = d.texts(key, "an input", value)
	case "outputs":
		job.Outputs = d.texts(key, "an output", value)
	case "reuse":
		job.Reuse = d.flag(key, value)
	case "on_change":
		job.OnChange = d.text(key, value)
	}
}

func (d *decoder) edges(doc *document, list *yaml.Node) {
	items := d.items("edges", list)
	doc.Edges, doc.edgeLines = slices.Grow(doc.Edges, len(items)), slices.Grow(doc.edgeLines, len(items))
	for _, n := range items {
		ends := yamledit.Resolve(n)
		if !isEdge(ends) {
			d.fault(n, "an edge is a list of two names: [from, to]")
			continue
		}
		edge := Edge{d.name("an edge's start", yamledit.Resolve(ends.Content[0])), d.name("an edge's end", yamledit.Resolve(ends.Content[1]))}
		doc.Edges, doc.edgeLines = append(doc.Edges, edge), append(doc.edgeLines, n.Line)
	}
}

func isEdge(n *yaml.Node) bool { return n.Kind == yaml.SequenceNode && len(n.Content) == 2 }

// fields calls each for the keys of a map that have a value, in any letter case, and reports the keys that are wrong.
func (d *decoder) fields(n *yaml.Node, keys []string, each func(key string, value *yaml.Node)) keyLines {
	found := keyLines{place: d.onLine(n.Line), keys: keys}
	for _, p := range yamledit.Pairs(n) {
		key := strings.ToLower(p.Key.Value)
		switch i := slices.Index(keys, key); {
		case isForeignKey(key):
		case i < 0:
			d.fault(p.Key, "unknown key %q%s", p.Key.Value, keyHint(key, keys))
		case found.lines[i] > 0:
			if !p.Merged {
				d.fault(p.Key, "key %q is given twice, first on line %d", key, found.lines[i])
			}
		case !yamledit.IsNull(p.Value):
			found.lines[i] = int32(p.Key.Line)
			before := len(d.list)
			each(key, p.Value)
			if len(d.list) > before {
				found.misread |= 1 << i
			}
		}
	}
	return found
}

// isForeignKey reports whether a key belongs to an editor, or only holds YAML anchors.
func isForeignKey(key string) bool { return key == "$schema" || strings.HasPrefix(key, "x-") }

func keyHint(key string, keys []string) string {
	if slices.Contains([]string{"needs", "depends", "depends_on", "requires"}, key) {
		return "; order jobs with after: [names] in a job, or with the flow's edges: [[from, to]]"
	}
	if hint := suggest.Hint(key, slices.Values(keys)); hint != "" {
		return hint
	}
	return "; the keys here are " + strings.Join(keys, ", ")
}
