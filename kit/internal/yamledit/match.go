package yamledit

// renameReach is how many removed items a new one is compared with.
const renameReach = 16

// Match returns the index in olds of each of wants, or -1. Items with one ID match, in order. Then, for each test in
// turn, a new item that stands where an old one was removed is taken for that one if they pass it.
func Match[T any, ID comparable](olds, wants []T, oldID, wantID func(T) ID, tests ...func(old, want T) bool) []int {
	origins, used := make([]int, len(wants)), make([]bool, len(olds))
	// Most of a long list is as it was, and needs no index.
	same := 0
	for ; same < min(len(olds), len(wants)) && oldID(olds[same]) == wantID(wants[same]); same++ {
		origins[same], used[same] = same, true
	}
	unused := map[ID][]int{}
	for i := same; i < len(olds); i++ {
		id := oldID(olds[i])
		unused[id] = append(unused[id], i)
	}
	for i := same; i < len(wants); i++ {
		origins[i] = -1
		if id := wantID(wants[i]); len(unused[id]) > 0 {
			origins[i], unused[id] = unused[id][0], unused[id][1:]
			used[origins[i]] = true
		}
	}
	for _, related := range tests {
		next := 0
		for i := range wants {
			for at := next; origins[i] < 0 && at < min(len(olds), next+renameReach) && !used[at]; at++ {
				if related(olds[at], wants[i]) {
					origins[i], used[at] = at, true
				}
			}
			if origins[i] >= 0 {
				next = origins[i] + 1
			}
		}
	}
	return origins
}
