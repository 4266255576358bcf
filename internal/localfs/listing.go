package localfs

import (
	"bytes"
	"cmp"
	"time"

	"github.com/junban/junban/internal/output"
)

const (
	// Reading an entry costs about a tenth of the two calls that check one output.
	entriesPerOutput = 8
	minListed        = 16
)

// afterListing lets a test act at the worst moment.
var afterListing = func() {}

// list finds finished files among the members, which are in one directory, faster
// than looking at each. It gives up on a directory that is much larger than the question.
//
// A listing is not a snapshot: it can miss a claim that is made while it runs,
// and still see the half-written output. So unless the directory has not changed,
// claims are taken from a second listing, which sees each that was there throughout.
func list(outputs []output.Output, members []int32, found []output.Check) {
	if len(members) < minListed {
		return
	}
	index := make(map[string]int32, len(members))
	for _, i := range members {
		if o := outputs[i].(*Output); !o.isDir && len(o.name) <= longName {
			index[o.name] = i
		}
	}
	dir := cmp.Or(outputs[members[0]].(*Output).dir.spelt, ".")
	limit, suffix := entriesPerOutput*len(members), []byte(marker+roleClaim)
	var claimed []int32
	noteClaim := func(name []byte, _ bool) {
		if name[0] == '.' && bytes.HasSuffix(name[1:], suffix) {
			if i, ok := index[string(name[1:len(name)-len(suffix)])]; ok {
				claimed = append(claimed, i)
			}
		}
	}
	began, seen := time.Now(), 0
	before, _ := stat(dir)
	complete := readNames(dir, limit, func(name []byte, regular bool) {
		if i, ok := index[string(name)]; ok && regular {
			found[i].Status = output.Finished
			seen++
		}
		noteClaim(name, regular)
	})
	afterListing()
	if after, _ := stat(dir); complete && seen > 0 && (after != before || !before.settled(began)) {
		complete = readNames(dir, limit, noteClaim)
	}
	if !complete {
		claimed = members
	}
	for _, i := range claimed {
		found[i].Status = output.Missing // to be looked at alone
	}
}
