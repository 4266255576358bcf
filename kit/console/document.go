package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/junban/junban/kit/flow"
)

// A document is a flow's text, and what can be made of it.
type document struct {
	File     string        `json:"file"`
	Revision string        `json:"revision"`
	Source   string        `json:"source"`
	Flow     *flow.Flow    `json:"flow"` // parsed, unless that leaves out some of Source
	Problems flow.Problems `json:"problems"`
	parsed   *flow.Flow    // nil if nothing can be made of Source
	graph    *flow.Graph   // nil if it has problems that no params could mend
}

func revisionOf(source []byte) string {
	sum := sha256.Sum256(source)
	return hex.EncodeToString(sum[:12])
}

// examine checks source as if file held it.
func (l *flowDir) examine(file string, source []byte) *document {
	graph, err := l.loader.LoadBytes(l.path(file), source)
	d := &document{File: file, Revision: revisionOf(source), Source: string(source), Problems: problemsOf(file, err), graph: graph}
	if err == nil {
		d.Flow, d.parsed, d.Problems = graph.Flow, graph.Flow, problemsOf(file, graph.Check())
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

func (d *document) runnable() (*flow.Graph, error) {
	if d.graph == nil {
		return nil, d.Problems
	}
	return d.graph, nil
}

var jobsKey = regexp.MustCompile(`(?i)\bjobs["']?\s*:`)

// isFlow tells a flow, even a broken one, from the data and settings that lie beside flows. It does not parse: that
// takes seconds, and a hundred times the memory, for a large file that a job has written.
func isFlow(source []byte) bool {
	return bytes.Contains(bytes.ToLower(source), []byte("jobs")) && jobsKey.Match(source) || isEdgeList(source)
}

// firstEdge matches the start of a list whose first item is two names, the first of which it captures.
var firstEdge = regexp.MustCompile(strings.NewReplacer(
	"GAP", `(?:\s|#.*)*`,
	"NAME", `(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^-\d\s"'\[\]{},][^\[\]{},\n]*)`,
).Replace(`^\x{FEFF}?GAP(?:---GAP)?(?:[-\[]GAP\[\s*(NAME)\s*,\s*NAME\s*\]|-\s+-\s+(NAME)\s+-\s+NAME)`))

// isEdgeList tells a flow that is a bare adjacency list. A table of two columns looks the same, so a large one must
// begin at START.
func isEdgeList(source []byte) bool {
	const head, large = 16 << 10, 1 << 20
	match := firstEdge.FindSubmatch(source[:min(len(source), head)])
	return match != nil && (len(source) < large || bytes.Contains(slices.Concat(match[1:]...), []byte(flow.Start)))
}
