package digdag

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/flow"
)

// writer writes YAML by hand: key order is run order, and every value is quoted in one way that SnakeYAML reads.
type writer struct{ out bytes.Buffer }

func (w *writer) line(depth int, format string, args ...any) {
	w.out.WriteString(strings.Repeat("    ", depth))
	fmt.Fprintf(&w.out, format, args...)
	w.out.WriteByte('\n')
}

func (w *writer) variables(depth int, variables map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		key := name
		if yamlWord.MatchString(name) {
			key = quote(name)
		}
		w.line(depth, "%s: %s", key, template(variables[name]))
	}
}

var yamlWord = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)

// quote writes a double-quoted YAML string. Go's escapes are YAML's, for valid UTF-8.
func quote(text string) string { return strconv.QuoteToGraphic(text) }

var secretShape = regexp.MustCompile(`(?s)\$\{.*:.*\}`)

func looksLikeSecret(script string) bool { return secretShape.MatchString(script) }

// Digdag or its templates read these variables, so a param of such a name would change how it runs.
var reserved = regexp.MustCompile(`^(_.*|junban_.*|moment|JSON|sh|shell|docker|kubernetes|ecs|error|timezone|task_name|project_id|attempt_id|retry_attempt_name|workflow_name|(last_|next_|last_executed_)?session_.*)$`)

func isReserved(name string) bool { return reserved.MatchString(name) }

var (
	plainName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)
	takenName = regexp.MustCompile(`^success$|^group_\d+$|_[0-9a-f]{10}$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9]+`)
)

// safeName depends on nothing but name, because Digdag resumes by name. A name that had to be changed ends in a
// hash, which no unchanged name does.
func safeName(name, fallback string) string {
	if plainName.MatchString(name) && !takenName.MatchString(name) {
		return name
	}
	stem := strings.Trim(notPlain.ReplaceAllString(strings.ToLower(norm.NFKC.String(name)), "_"), "_")
	if stem == "" || stem[0] <= '9' {
		stem = fallback + "_" + stem
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", strings.TrimRight(stem[:min(len(stem), 29)], "_"), sum[:5])
}

func taskNames(nodes []*flow.Node) map[*flow.Node]string {
	names, taken := make(map[*flow.Node]string, len(nodes)), make(map[string]bool, len(nodes))
	for _, n := range nodes {
		name := safeName(n.Name, "job")
		for taken[name] { // two hashes met
			name = safeName(name, "job")
		}
		names[n], taken[name] = name, true
	}
	return names
}

var workflowName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// FileName returns a name for the flow's .dig file. Digdag takes the workflow's name from it, and refuses many.
func FileName(f *flow.Flow) string {
	if workflowName.MatchString(f.Name) {
		return f.Name + ".dig"
	}
	return safeName(f.Name, "flow") + ".dig"
}
