package flow

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// pathFrom returns the place that a command in dir means by name. Where dir was reached through a link, a leading
// ".." is the parent of what the link leads to, which is not what joining the two gives.
func pathFrom(dir, name string) string {
	const separator, up = string(filepath.Separator), ".." + string(filepath.Separator)
	if name = filepath.Clean(name); filepath.IsAbs(name) {
		return name
	}
	rest := name
	for strings.HasPrefix(rest, up) {
		rest = rest[len(up):]
	}
	if ups := strings.TrimSuffix(name, rest); ups != "" {
		written, _ := os.Stat(filepath.Join(dir, ups))
		if reached, err := os.Stat(dir + separator + ups); err == nil && !os.SameFile(written, reached) {
			resolved, _ := filepath.EvalSymlinks(dir)
			dir = cmp.Or(resolved, dir)
		}
	}
	return filepath.Join(dir, name)
}

// relativeDir returns where a job runs, from the outermost flow's directory.
func (g *Graph) relativeDir(n *Node) string {
	dir, _ := filepath.Rel(filepath.Dir(g.File), n.Dir)
	return cmp.Or(dir, n.Dir)
}
