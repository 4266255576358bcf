package claim

import (
	"bytes"
	"io/fs"
)

// A Query asks about one name in a directory.
type Query struct {
	Name  string
	IsDir bool
	// Finished is set by List. When it is false, ask Alone.
	Finished bool
}

const (
	// Reading an entry costs about a tenth of the two calls that Alone makes.
	entriesPerQuery = 8
	minQueries      = 16
)

// betweenListings lets a test act at the worst moment.
var betweenListings = func() {}

// List finds finished outputs in one directory faster than Alone can. It gives
// up on a directory that is much larger than the question.
//
// A listing is not a snapshot: it can miss a claim that is made while it runs,
// and still see the half-written output. So claims are taken from a second
// listing, which sees every claim that was there throughout.
func List(dir string, queries []Query) {
	if len(queries) < minQueries {
		return
	}
	if dir == "" {
		dir = "."
	}
	index := make(map[string]int32, len(queries))
	for i, q := range queries {
		if len(q.Name) <= longName {
			index[q.Name] = int32(i)
		}
	}
	limit, found := entriesPerQuery*len(queries), 0
	complete := scan(dir, limit, func(name []byte, kind fs.FileMode) {
		if i, ok := index[string(name)]; ok && (kind == 0 && !queries[i].IsDir || kind == fs.ModeDir && queries[i].IsDir) {
			queries[i].Finished = true
			found++
		}
	})
	if found == 0 {
		return
	}
	betweenListings()
	suffix := []byte(marker + roleClaim)
	complete = complete && scan(dir, limit, func(name []byte, _ fs.FileMode) {
		if name[0] != '.' {
			return
		}
		if claimed, ok := bytes.CutSuffix(name[1:], suffix); ok {
			if i, ok := index[string(claimed)]; ok {
				queries[i].Finished = false
			}
		}
	})
	if !complete {
		for i := range queries {
			queries[i].Finished = false
		}
	}
}
