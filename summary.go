package junban

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// How much of each list a summary shows.
const (
	shownFailures = 5
	shownTypes    = 12
	shownSteps    = 5
)

var summaryOrder = []State{Failed, Blocked, Canceled, Pending, Succeeded, Skipped}

// String returns a short summary, however large the run: the failures, then
// counts by task type, skips that deserve a look, and the critical path.
func (r *Report) String() string {
	if r.Len() == 0 {
		return "no tasks"
	}
	var b strings.Builder
	b.WriteString(r.headline() + "\n")
	r.writeFailures(&b)
	r.writeTypes(&b)
	r.writeOutdated(&b)
	r.writeCriticalPath(&b)
	return strings.TrimSuffix(b.String(), "\n")
}

func (r *Report) headline() string {
	if r.run.plan {
		return fmt.Sprintf("Plan for %s: %s", plural(r.Len(), "task"), r.tally(summaryOrder...))
	}
	return fmt.Sprintf("%s in %v: %s", plural(r.Len(), "task"), rounded(r.elapsed), r.tally(summaryOrder...))
}

func (r *Report) tally(states ...State) string { return tally(r.counts[:], states) }

func tally(counts []int, states []State) string {
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *Report) writeFailures(b *strings.Builder) {
	shown := 0
	for _, i := range r.order() {
		if r.run.state(i) != Failed {
			continue
		} else if shown++; shown > shownFailures {
			fmt.Fprintf(b, "  and %s more\n", plural(r.Count(Failed)-shownFailures, "failure"))
			return
		}
		d := r.run.details.At(i)
		fmt.Fprintf(b, "  failed %s: %s\n", r.nodes.id(i), indent(d.err.Error(), "      "))
		if d.note != "" {
			fmt.Fprintf(b, "    %s\n", d.note)
		}
	}
}

func (r *Report) writeTypes(b *strings.Builder) {
	type group struct {
		name   string
		counts [len(stateNames)]int
	}
	var groups []*group
	byName := map[string]*group{}
	for _, i := range r.order() {
		name := r.nodes.tasks.TypeName(i)
		g := byName[name]
		if g == nil {
			g = &group{name: name}
			byName[name], groups = g, append(groups, g)
		}
		g.counts[r.run.state(i)]++
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(min(1, b.counts[Failed]), min(1, a.counts[Failed])) })
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, g := range groups[:min(len(groups), shownTypes)] {
		fmt.Fprintf(table, "  %s\t%s\n", g.name, tally(g.counts[:], summaryOrder))
	}
	table.Flush()
	if len(groups) > shownTypes {
		fmt.Fprintf(b, "  and %s more\n", plural(len(groups)-shownTypes, "type"))
	}
}

func (r *Report) writeOutdated(b *strings.Builder) {
	if r.run.prints != nil {
		return
	}
	var outdated []int32
	for _, i := range r.order() {
		if r.run.state(i) == Skipped && r.nodes.makes(i) && r.run.findings.At(i).verdict == complete && r.run.records[i].rebuilt != 0 {
			outdated = append(outdated, i)
		}
	}
	if len(outdated) == 0 {
		return
	}
	first := r.result(outdated[0])
	fmt.Fprintf(b, "%s may be out of date; Force or Fingerprints would redo %s:\n  %s: %s\n",
		plural(len(outdated), "skipped task"), map[bool]string{true: "it", false: "them"}[len(outdated) == 1], first.ID, first.Reason)
}

func (r *Report) writeCriticalPath(b *strings.Builder) {
	path, length := r.criticalPath()
	if len(path) == 0 {
		return
	}
	fmt.Fprintf(b, "Critical path: %v through %s", rounded(length), plural(len(path), "task"))
	shown := path
	if len(path) > shownSteps {
		b.WriteString(", of which the slowest are")
		slowest := slices.SortedStableFunc(slices.Values(path), func(a, b int32) int { return cmp.Compare(r.worked(b), r.worked(a)) })[:shownSteps]
		shown = slices.DeleteFunc(path, func(i int32) bool { return !slices.Contains(slowest, i) })
	}
	b.WriteString("\n")
	for _, i := range shown {
		fmt.Fprintf(b, "  %8v  %s\n", rounded(r.worked(i)), r.nodes.id(i))
	}
}

// rounded keeps three digits of a duration.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}
