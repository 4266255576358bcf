package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
)

// Problem is one fault in a flow's definition.
type Problem struct {
	File    string   `json:"file"`
	Line    int      `json:"line,omitempty"` // 0 when it is about the whole file
	Job     string   `json:"job,omitempty"`
	Message string   `json:"message"`
	Cycle   []string `json:"cycle,omitempty"` // jobs or files, with the first again at the end
}

// String reads as a compiler's message does: FILE:LINE: what is wrong.
func (p Problem) String() string {
	var b strings.Builder
	if p.File != "" {
		b.WriteString(p.File)
		if p.Line > 0 {
			fmt.Fprintf(&b, ":%d", p.Line)
		}
		b.WriteString(": ")
	}
	if p.Job != "" {
		fmt.Fprintf(&b, "job %q: ", echo.Clip(p.Job))
	}
	return b.String() + p.Message
}

// Problems is the error for a bad definition. It holds every fault that was found, up to a hundred.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// place is where in a definition something stands.
type place struct {
	file string
	line int
	job  string
}

func (at place) onLine(line int) place {
	at.line = line
	return at
}

// problemList collects problems. A flow that is included twice reports each of its faults once.
type problemList struct {
	list     Problems
	overflow bool
}

func (f *problemList) add(at place, format string, args ...any) {
	f.addCycle(at, nil, format, args...)
}

func (f *problemList) addCycle(at place, cycle []string, format string, args ...any) {
	if f.overflow = f.full(); !f.overflow {
		f.addProblem(Problem{at.file, at.line, at.job, echo.Brief(fmt.Sprintf(format, args...)), cycle})
	}
}

func (f *problemList) addProblem(p Problem) {
	same := func(q Problem) bool {
		return q.File == p.File && q.Line == p.Line && q.Job == p.Job && q.Message == p.Message
	}
	if !slices.ContainsFunc(f.list, same) {
		f.list = append(f.list, p)
	}
}

func (f *problemList) addAll(other problemList) {
	for _, p := range other.list {
		if f.overflow = f.full(); !f.overflow {
			f.addProblem(p)
		}
	}
	f.overflow = f.overflow || other.overflow
}

func (f *problemList) full() bool { return len(f.list) >= maxProblems }

// err returns the problems by file and line, or nil.
func (f *problemList) err() error {
	if len(f.list) == 0 {
		return nil
	}
	first := func(file string) int { return slices.IndexFunc(f.list, func(p Problem) bool { return p.File == file }) }
	sorted := slices.SortedStableFunc(slices.Values(f.list), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(first(a.File), first(b.File)), cmp.Compare(a.Line, b.Line))
	})
	if f.overflow {
		sorted = append(sorted, Problem{File: sorted[0].File, Message: fmt.Sprintf("more problems follow these %d", maxProblems)})
	}
	return Problems(sorted)
}
