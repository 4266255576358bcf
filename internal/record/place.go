package record

import "strings"

// Directories here are absolute, with forward slashes and one at the end.

// Relative spells an absolute path from a directory. A path on another Windows
// volume stays as it is, after a slash that marks it so.
func Relative(dir, path string) string {
	common := CommonDir(dir, path)
	if common == "" {
		return "/" + path
	}
	return strings.Repeat("../", strings.Count(dir[len(common):], "/")) + path[len(common):]
}

// Absolute undoes Relative.
func Absolute(dir, place string) string {
	dir, rest := climb(dir, place)
	return dir + rest
}

// Leads reports whether Absolute would return path, without building it.
func Leads(dir, place, path string) bool {
	dir, rest := climb(dir, place)
	return len(path) == len(dir)+len(rest) && path[:len(dir)] == dir && path[len(dir):] == rest
}

func climb(dir, place string) (above, rest string) {
	if path, absolute := strings.CutPrefix(place, "/"); absolute {
		return "", path
	}
	for strings.HasPrefix(place, "../") && dir != "" {
		dir, place = dir[:strings.LastIndexByte(dir[:len(dir)-1], '/')+1], place[len("../"):]
	}
	return dir, place
}

// CommonDir returns the deepest directory that begins both paths.
func CommonDir(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndexByte(a[:n], '/')+1]
}

// Before returns what a target that is not local was called while another, now
// called to, was called from, if the two have moved together. Otherwise it returns name.
func Before(name, from, to string) string {
	for {
		i, j := strings.LastIndexByte(from, '/'), strings.LastIndexByte(to, '/')
		if i < 0 || j < 0 || from[i:] != to[j:] {
			break
		}
		from, to = from[:i], to[:j]
	}
	if rest, moved := strings.CutPrefix(name, to+"/"); moved {
		return from + "/" + rest
	}
	return name
}
