package console

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/junban/junban/kit/flow"
)

// A library is the flow files in a directory. All that it opens goes through root, so nothing leads outside.
type library struct {
	dir    string
	root   *os.Root
	loader flow.Loader

	mu      sync.Mutex
	catalog map[string]*listing
}

func openLibrary(loader flow.Loader) (*library, error) {
	if loader.Root == "" {
		return nil, errors.New("console: Config.Dir is required")
	}
	var err error
	if loader.Root, err = filepath.Abs(loader.Root); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(loader.Root)
	if err != nil {
		return nil, fmt.Errorf("the console needs a directory of flows: %w", err)
	}
	return &library{dir: loader.Root, root: root, loader: loader}, nil
}

func (l *library) path(file string) string { return filepath.Join(l.dir, file) }

// statePath returns where the console keeps a file of its own, having made the directory.
func (l *library) statePath(name string) (string, error) {
	dir := filepath.Join(l.dir, ".junban", "console")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o777)
}

func checkName(file string) error {
	const maxBytes = 255
	odd := func(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) || len(file) > maxBytes ||
		strings.HasPrefix(file, ".") || strings.ContainsFunc(file, odd) || !utf8.ValidString(file) || !filepath.IsLocal(file) {
		return refuse(http.StatusBadRequest, "bad_name",
			"a flow's file name ends in .yaml, .yml or .json, does not begin with a dot, has no slash, and is at most %d bytes", maxBytes)
	}
	return nil
}

// read returns a file's text, which need not be a flow.
func (l *library) read(file string) ([]byte, error) {
	if err := checkName(file); err != nil {
		return nil, err
	}
	// Before opening, which would wait for ever on a named pipe.
	if info, err := l.root.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, errNoFlow(file)
	}
	f, err := l.root.Open(file)
	if err != nil {
		return nil, problemsOf(file, errors.Unwrap(err))
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, flow.MaxBytes+1))
}

func errNoFlow(file string) error { return notFound("there is no flow %q", file) }

// A document is a flow's text, and what can be made of it.
type document struct {
	File     string        `json:"file"`
	Revision string        `json:"revision"`
	Source   string        `json:"source"`
	Flow     *flow.Flow    `json:"flow"` // parsed, unless that leaves out some of Source
	Problems flow.Problems `json:"problems"`
	parsed   *flow.Flow    // nil if nothing can be made of Source
	graph    *flow.Graph   // nil if it has problems
}

func revisionOf(source []byte) string {
	sum := sha256.Sum256(source)
	return hex.EncodeToString(sum[:12])
}

// examine checks source as if file held it.
func (l *library) examine(file string, source []byte) *document {
	graph, err := l.loader.LoadBytes(l.path(file), source)
	d := &document{File: file, Revision: revisionOf(source), Source: string(source), Problems: problemsOf(file, err), graph: graph}
	if err == nil {
		d.Flow, d.parsed = graph.Flow, graph.Flow
		return d
	}
	var whole bool
	if d.parsed, whole = parse(file, source); whole {
		d.Flow = d.parsed
	}
	return d
}

// parse also reports whether the flow holds all that source does. It does not if source has a mistyped key, say,
// and saving it could then delete that key. The sign is a problem that goes away when the flow is written afresh.
func parse(file string, source []byte) (f *flow.Flow, whole bool) {
	f, err := flow.Parse(file, source)
	if f == nil || err == nil {
		return f, err == nil
	}
	afresh, marshalErr := f.Marshal("afresh.json", nil)
	if marshalErr != nil {
		return f, false
	}
	_, remaining := flow.Parse(file, afresh)
	remains := map[string]bool{}
	for _, p := range problemsOf(file, remaining) {
		remains[gist(p)] = true
	}
	return f, !slices.ContainsFunc(problemsOf(file, err), func(p flow.Problem) bool { return !remains[gist(p)] })
}

// gist is a problem without its line numbers.
func gist(p flow.Problem) string {
	return p.Job + "\x00" + strings.Join(strings.FieldsFunc(p.Message, unicode.IsDigit), "")
}

var jobsKey = regexp.MustCompile(`(?i)\bjobs["']?\s*:`)

// isFlow tells a flow, even a broken one, from the data and settings that lie beside flows.
func (d *document) isFlow() bool {
	return d.parsed != nil && len(d.parsed.Jobs) > 0 || jobsKey.MatchString(d.Source)
}

// open returns the flow in file, which may have problems.
func (l *library) open(file string) (*document, error) {
	source, err := l.read(file)
	if err != nil {
		return nil, err
	}
	d := l.examine(file, source)
	if !d.isFlow() {
		return nil, errNoFlow(file)
	}
	return d, nil
}

// load returns the flow in file, ready to run.
func (l *library) load(file string) (*flow.Graph, error) {
	d, err := l.open(file)
	if err != nil {
		return nil, err
	}
	return d.runnable()
}

func (d *document) runnable() (*flow.Graph, error) {
	if d.graph == nil {
		return nil, d.Problems
	}
	return d.graph, nil
}

// permit refuses what may not be saved even as a draft, since a program with more rights might one day run it.
func (l *library) permit(d *document) error {
	if !d.isFlow() {
		return append(d.Problems, flow.Problem{File: d.File, Message: "this is not a flow: it has no jobs key"})
	}
	if d.graph != nil || d.parsed == nil {
		return nil
	}
	usesShell := d.parsed.OnSuccess != "" || d.parsed.OnFailure != ""
	for _, job := range d.parsed.Jobs {
		usesShell = usesShell || job.Sh != ""
		if job.Flow != "" && l.leaves(job.Flow) {
			return flow.Problems{{File: d.File, Job: job.Name, Message: fmt.Sprintf("cannot include %q: it is not a path within the flows' directory", job.Flow)}}
		}
	}
	if usesShell && !l.loader.AllowShell {
		return d.Problems
	}
	return nil
}

func (l *library) leaves(include string) bool {
	if !filepath.IsLocal(include) {
		return true
	}
	_, err := l.root.Stat(include)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}
