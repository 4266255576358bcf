package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/stale"
)

// How much of each list a summary shows.
const (
	shownFailures = 5
	shownTypes    = 12
	shownSteps    = 5
	shownKept     = 5
)

var summaryOrder = []State{Failed, Blocked, Canceled, Pending, Succeeded, Skipped}

// String returns the summary.
func (r *Report) String() string {
	if r.Len() == 0 {
		return "no tasks"
	}
	var b strings.Builder
	b.WriteString(r.Headline() + "\n")
	r.writeFailures(&b)
	r.writeTypes(&b)
	r.writeSkips(&b)
	r.writeKept(&b)
	r.writeCriticalPath(&b)
	return strings.TrimSuffix(b.String(), "\n")
}

// Headline counts the tasks in each state.
func (r *Report) Headline() string {
	if r.Decider.DryRun {
		return fmt.Sprintf("Plan for %s: %s", fault.Plural(r.Len(), "task"), r.tally(summaryOrder...))
	}
	return fmt.Sprintf("%s in %v: %s", fault.Plural(r.Len(), "task"), Rounded(r.elapsed), r.tally(summaryOrder...))
}

func (r *Report) tally(states ...State) string { return tally(r.counts[:], states) }

func tally(counts []int, states []State) string {
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], StateNames[state]))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *Report) writeFailures(b *strings.Builder) {
	shown := 0
	for _, i := range r.Tasks() {
		if r.State(r.Nodes, i) != Failed {
			continue
		} else if shown++; shown > shownFailures {
			fmt.Fprintf(b, "  and %s more\n", fault.Plural(r.Count(Failed)-shownFailures, "failure"))
			return
		}
		d := r.details.At(i)
		fmt.Fprintf(b, "  failed %s: %s\n", r.Nodes.ID(i), fault.Indent(d.Err.Error(), "      "))
		if d.Note != "" {
			fmt.Fprintf(b, "    %s\n", d.Note)
		}
	}
}

func (r *Report) writeTypes(b *strings.Builder) {
	type group struct {
		name   string
		counts [len(StateNames)]int
	}
	var groups []*group
	byName := map[string]*group{}
	for _, i := range r.Tasks() {
		name := r.Nodes.Tasks.TypeName(i)
		g := byName[name]
		if g == nil {
			g = &group{name: name}
			byName[name], groups = g, append(groups, g)
		}
		g.counts[r.State(r.Nodes, i)]++
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(min(1, b.counts[Failed]), min(1, a.counts[Failed])) })
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, g := range groups[:min(len(groups), shownTypes)] {
		fmt.Fprintf(table, "  %s\t%s\n", g.name, tally(g.counts[:], summaryOrder))
	}
	table.Flush()
	if len(groups) > shownTypes {
		fmt.Fprintf(b, "  and %s more\n", fault.Plural(len(groups)-shownTypes, "type"))
	}
}

// writeSkips tells of the skipped tasks that may be out of date all the same.
func (r *Report) writeSkips(b *strings.Builder) {
	for _, doubt := range []struct {
		words   string
		applies func(stale.Cause) bool
	}{
		{"may be out of date, as an input was rebuilt and no record decides", func(c stale.Cause) bool { return c.Kind == stale.Exists && c.Subject != "" }},
		{"could not be checked in full", func(c stale.Cause) bool { return c.Unchecked != "" }},
	} {
		count, first := 0, int32(0)
		for _, i := range slices.Backward(r.Tasks()) {
			if doubt.applies(r.Decider.Cause(r.Nodes, i)) && r.State(r.Nodes, i) == Skipped {
				count, first = count+1, i
			}
		}
		if count > 0 {
			fmt.Fprintf(b, "%s %s:\n  %s: %s\n", fault.Plural(count, "skipped task"), doubt.words, r.Nodes.ID(first), r.Result(first).Reason)
		}
	}
}

func (r *Report) writeKept(b *strings.Builder) {
	count := 0
	for _, d := range r.details {
		for at := 0; d != nil && at < len(d.Kept); at++ {
			if count++; count == 1 {
				b.WriteString("Not deleted:\n")
			}
			if count <= shownKept {
				fmt.Fprintf(b, "  %s\n", d.Kept[at])
			}
		}
	}
	if count > shownKept {
		fmt.Fprintf(b, "  and %d more, which the results name\n", count-shownKept)
	}
}

func (r *Report) writeCriticalPath(b *strings.Builder) {
	path, length := r.CriticalPath()
	if len(path) == 0 {
		return
	}
	fmt.Fprintf(b, "Critical path: %v through %s", Rounded(length), fault.Plural(len(path), "task"))
	shown := path
	if len(path) > shownSteps {
		b.WriteString(", of which the slowest are")
		slowest := slices.SortedStableFunc(slices.Values(path), func(a, b int32) int { return cmp.Compare(r.worked(b), r.worked(a)) })[:shownSteps]
		shown = slices.DeleteFunc(path, func(i int32) bool { return !slices.Contains(slowest, i) })
	}
	b.WriteString("\n")
	for _, i := range shown {
		fmt.Fprintf(b, "  %8v  %s\n", Rounded(r.worked(i)), r.Nodes.ID(i))
	}
}

// Rounded keeps three digits of a duration.
func Rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}
