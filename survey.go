package junban

import (
	"context"
	"fmt"

	"github.com/junban/junban/internal/claim"
)

// A finding is why a task is due, or that it is not.
type finding struct {
	verdict verdict
	output  int32 // which of its outputs the verdict is about
}

type verdict uint8

const (
	noOutputs verdict = iota
	complete
	missing
	unfinished
	uncheckable // the error is in the task's detail
	redone      // by Force
	stale
)

// A survey is the findings for a range of tasks.
type survey struct {
	first    int32
	findings []finding // nil if no task has outputs
	errs     map[int32]error
}

func (s *survey) of(i int32) finding {
	if int(i-s.first) < len(s.findings) {
		return s.findings[i-s.first]
	}
	return finding{}
}

func (s *survey) fail(i int32, err error) {
	if s.errs == nil {
		s.errs = map[int32]error{}
	}
	s.errs[i] = err
	s.findings[i-s.first].verdict = uncheckable
}

// extend checks the outputs of the tasks that follow those surveyed, up to end.
func (s *survey) extend(ctx context.Context, n *nodes, end int32, sweep bool) {
	from := s.first + int32(len(s.findings))
	s.findings = append(s.findings, make([]finding, end-from)...)
	c := check{ctx: ctx, outputs: make([]Target, 0, end-from), local: claim.Checker{Above: localClaims(ctx), Sweep: sweep}}
	ends := make([]int32, end-from)
	for i := from; i < end; i++ {
		if n.is(i, forced) && !n.is(i, isInput) {
			s.findings[i-s.first].verdict = redone
		} else {
			c.outputs = appendOutputs(c.outputs, n.outputs.At(i))
		}
		ends[i-from] = int32(len(c.outputs))
	}
	c.run()
	for i, start := from, int32(0); i < end; i, start = i+1, ends[i-from] {
		f := &s.findings[i-s.first]
		for at := start; at < ends[i-from] && f.verdict != uncheckable; at++ {
			switch status := c.status[at]; {
			case c.errs[at] != nil:
				s.fail(i, fmt.Errorf("checking %s: %w", nameOf(c.outputs[at]), c.errs[at]))
			case status == claim.Finished && f.verdict == noOutputs:
				f.verdict = complete
			case status == claim.Missing && f.verdict <= complete:
				*f = finding{missing, at - start}
			case status == claim.Enclosed && !n.is(i, isInput):
				s.fail(i, fmt.Errorf("%w: %s lies inside another task's directory, and %s", ErrOutputConflict, c.outputs[at], claim.Explain(c.outputs[at].String())))
			case (status == claim.Unfinished || status == claim.Enclosed) && f.verdict <= missing:
				*f = finding{unfinished, at - start}
			}
		}
	}
}

// nameOf is String for a message, which a broken target must not take down.
func nameOf(t Target) string { return fmt.Sprint(t) }
