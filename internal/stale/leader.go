package stale

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/record"
)

// A task that a Group's leader names is made from the leader's inputs too. Their digest is one
// more field of the task, named for the leader, so a run without that leader sees no change.
const leaderField = "behind "

// Follow gives that field to the new ones among the tasks that a leader has named. Call it before Resolve.
func (d *Decider) Follow(ctx context.Context, n *graph.Nodes, leader int32, added graph.Batch) {
	named := slices.DeleteFunc(slices.Clone(added.Roots), func(i int32) bool { return i < added.First || !recorded(n, i) })
	if len(named) == 0 {
		return
	}
	j := d.newJudge(ctx, n, leader)
	now, err := j.ownInputs()
	digest, _, readErr := j.digestOf(j.newSet(n, leader, append(append([]*input{}, now.required...), now.passed...)), nil)
	field := identity.TextField(leaderField+leaderName(n, leader), string(digest[:]))
	for _, i := range named {
		more := d.task(i).extra()
		more.fields, more.leader = append(appendFields(nil, n, i), field), &j.before
		more.err = cmp.Or(more.err, err, readErr)
	}
}

// leaderName leaves out the type of work that is written as data, since more than one may stand for it.
func leaderName(n *graph.Nodes, leader int32) string {
	if _, fields, ok := strings.Cut(n.ID(leader), "("); ok && n.Policy(leader).Recipe != nil {
		return "(" + fields
	}
	return n.ID(leader)
}

// keepLeaders takes over the fields of the leaders that this run lacks. Without
// them, each would take whatever its inputs are by then for what the task was made from.
func (d *draft) keepLeaders(previous *record.Record) {
	for _, f := range previous.Fields {
		if isLeaderField(f.Name) && indexOf(d.Fields, f.Name, 0) < 0 {
			d.Fields = append(slices.Clip(d.Fields), f)
		}
	}
}

func isLeaderField(name string) bool { return strings.HasPrefix(name, leaderField) }

// leaderChange returns how the leader's inputs have changed since the task at hand was made. If
// its record does not know this leader, as when it has none, only what this run has replaced counts.
func (j *judge) leaderChange(recorded []identity.Field) (cause Cause, changed bool) {
	more := j.task(j.node).more
	if more == nil || more.leader == nil {
		return cause, false
	}
	field := more.fields[len(more.fields)-1]
	switch at := indexOf(recorded, field.Name, 0); {
	case at < 0:
		return Cause{Kind: InputReplaced, Subject: j.name(more.leader.replaced)}, more.leader.replaced != 0
	case more.leader.rebuilt != 0:
		return Cause{Kind: InputChanged, Subject: "from " + j.name(more.leader.rebuilt)}, recorded[at] != field
	default:
		return Cause{Kind: InputChanged, Subject: "behind " + j.name(j.n.Policy(j.node).Leader)}, recorded[at] != field
	}
}
