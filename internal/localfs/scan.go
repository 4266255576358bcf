package localfs

import (
	"context"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
)

// Scanner returns the FS.
func (o *Output) Scanner() output.Scanner { return o.dir.fs }

// Scan checks outputs directory by directory. Those that a cancel keeps it from
// reaching count as missing, and so are never skipped.
func (f *FS) Scan(ctx context.Context, outputs []output.Output, found []output.Check) {
	c := checker{above: output.HolderOf(ctx), sweep: !f.ReadOnly}
	var groups [][]int32
	groupOf := map[*directory]int{}
	for i, o := range outputs {
		at, ok := groupOf[o.(*Output).dir]
		if !ok {
			at, groups = len(groups), append(groups, nil)
			groupOf[o.(*Output).dir] = at
		}
		groups[at] = append(groups[at], int32(i))
	}
	parallel.Do(ctx, len(groups), func(job int) { list(outputs, groups[job], found) })
	var rest []int32
	for i := range found {
		if found[i].Status != output.Finished {
			rest = append(rest, int32(i))
		}
	}
	parallel.Do(ctx, len(rest), func(job int) {
		i := rest[job]
		found[i].Status, found[i].Err = c.alone(outputs[i].(*Output))
	})
	// Claims are looked at after outputs, and these are the claims above. A cancel
	// must not cut this short, or what has been found so far would count as finished.
	parallel.Do(context.WithoutCancel(ctx), len(groups), func(job int) {
		var above *ancestry
		for _, i := range groups[job] {
			if o := outputs[i].(*Output); found[i].Status >= output.Empty {
				if above == nil {
					above = c.ancestry(o.dir.abs())
				}
				found[i].Status = above.apply(o, found[i].Status, nil)
			}
		}
	})
}
