package localfs

import (
	"context"
	"slices"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
)

// Scanner returns the FS.
func (o *Output) Scanner() output.Scanner { return o.dir.fs }

// Scan checks outputs directory by directory. Those that a cancel keeps it from
// reaching count as missing, and so are never skipped.
func (f *FS) Scan(ctx context.Context, outputs []output.Output, found []output.Check) {
	c := checker{above: output.HolderOf(ctx), sweep: !f.ReadOnly}
	groups := byDirectory(outputs)
	parallel.Do(ctx, len(groups), func(job int) { list(outputs, groups[job], found) })
	var rest []int32
	for i := range found {
		if found[i].Status != output.Finished {
			rest = append(rest, int32(i))
		}
	}
	parallel.Do(ctx, len(rest), func(job int) {
		i := rest[job]
		o, began := outputs[i].(*Output), time.Now()
		status, m, err := c.alone(o)
		found[i].Status, found[i].Stamp = status, m.trustedStamp(began)
		found[i].Fail(err)
	})
	// Claims are looked at after outputs, and these are the claims above. A cancel
	// must not cut this short, or what has been found so far would count as finished.
	c.parents.Clear() // what following a link has left there is from before some outputs
	parallel.Do(context.WithoutCancel(ctx), len(groups), func(job int) {
		group := groups[job]
		if !slices.ContainsFunc(group, func(i int32) bool { return found[i].Status >= output.Empty }) {
			return
		}
		above := c.ancestry(outputs[group[0]].(*Output).dir.abs())
		if !above.enclosed && above.notes == nil {
			return
		}
		for _, i := range group {
			if found[i].Status >= output.Empty {
				found[i].Status = above.apply(outputs[i].(*Output), found[i].Status, nil)
			}
		}
	})
}

func byDirectory(outputs []output.Output) [][]int32 {
	members, groupOf := make([]int32, len(outputs)), make([]int32, len(outputs))
	var byNumber column.Index
	var sizes []int
	for i, o := range outputs {
		number, isSame := uint64(o.(*Output).dir.number), func(int32) bool { return true }
		group := byNumber.Find(number, isSame)
		if group < 0 {
			group, sizes = int32(len(sizes)), append(sizes, 0)
			byNumber.Set(number, group, isSame)
		}
		groupOf[i] = group
		sizes[group]++
	}
	groups := make([][]int32, len(sizes))
	for group, size := range sizes {
		groups[group], members = members[:0:size], members[size:]
	}
	for i, group := range groupOf {
		groups[group] = append(groups[group], int32(i))
	}
	return groups
}
