package graph

import "github.com/junban/junban/internal/column"

// Edges lists each node's requirements, all in one array.
type Edges struct {
	Ends    []int32 // node i's requirements end at Ends[i], and start where those of i-1 end
	Targets []int32
}

// Len returns the number of nodes.
func (e *Edges) Len() int32 { return int32(len(e.Ends)) }

// Of returns the requirements of a node.
func (e *Edges) Of(node int32) []int32 { return e.Targets[e.Start(node):e.Ends[node]] }

// Start returns where in Targets the requirements of a node begin.
func (e *Edges) Start(node int32) int32 {
	if node == 0 {
		return 0
	}
	return e.Ends[node-1]
}

// Invert returns each node's dependents.
func (e *Edges) Invert() Edges {
	both := column.Make[int32](len(e.Ends) + len(e.Targets))
	ends, targets := both[:len(e.Ends)], both[len(e.Ends):]
	for _, requirement := range e.Targets {
		ends[requirement]++
	}
	var start int32
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	for i := range e.Len() {
		for _, requirement := range e.Of(i) {
			targets[ends[requirement]] = i
			ends[requirement]++
		}
	}
	return Edges{Ends: ends, Targets: targets}
}

// tarjan orders the nodes from first on, requirements first, by a depth-first
// search. Earlier nodes count as sorted already. If there is a cycle it returns
// that instead, with its first node again at the end.
func tarjan(e *Edges, first int32) (order, cycle []int32) {
	const sorted = -1
	n := e.Len() - first
	// For a node on the path, one more than the number of its edges followed.
	progress := column.Make[int32](int(n))
	// The order fills from the front and the path from the back; a node is on
	// only one of them, so depth costs nothing.
	both := make([]int32, n)
	done, top := int32(0), n

	for root := range n {
		if progress[root] != 0 {
			continue
		}
		top--
		both[top], progress[root] = first+root, 1
	descend:
		for top < n {
			node := both[top]
			edges := e.Of(node)
			for i := progress[node-first] - 1; int(i) < len(edges); i++ {
				next := edges[i]
				if next < first || progress[next-first] == sorted {
					continue
				}
				if progress[next-first] != 0 {
					return nil, loop(both[top:], next)
				}
				progress[node-first] = i + 2
				top--
				both[top], progress[next-first] = next, 1
				continue descend
			}
			top++
			both[done], progress[node-first] = node, sorted
			done++
		}
	}
	return both, nil
}

// loop reads the cycle through node off a path that is stored deepest first.
func loop(path []int32, node int32) (cycle []int32) {
	for i := len(path) - 1; i >= 0; i-- {
		if len(cycle) > 0 || path[i] == node {
			cycle = column.Append(cycle, path[i])
		}
	}
	return append(cycle, node)
}
