package flow

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/junban/junban/kit/internal/secret"
)

// The flows of a directory share an environment, and often an env file. So a job may print a secret that only another
// flow lists.

// maskedSecrets returns the flow's own secrets, and those of the flows beside it that its commands get. The latter are
// only masked: what a flow may use, and what its outputs are made from, must not depend on its neighbours.
func (rs *resolver) maskedSecrets() *secret.Set {
	if !rs.graph.trusted {
		return rs.secrets
	}
	var values []string
	for _, name := range secretNames.in(filepath.Dir(rs.graph.File), rs.graph) {
		values = append(values, os.Getenv(name))
		for _, variables := range rs.envFiles {
			values = append(values, variables[name])
		}
	}
	const shortest = 4 // a neighbour's "1" or "app" would garble every log here, and hide nothing
	return rs.secrets.With(slices.DeleteFunc(values, func(value string) bool { return len(strings.TrimSpace(value)) < shortest }))
}

// secretNames lasts as long as the environment does: a flow that is broken or deleted leaves its secret there.
var secretNames = secretIndex{dirs: map[string]*dirSecrets{}}

type secretIndex struct {
	mu   sync.Mutex
	dirs map[string]*dirSecrets
}

type dirSecrets struct {
	names map[string]bool
	files map[string]os.FileInfo // the flows, and those that they include, as they were last read
}

// in returns the names that the flows in dir, of which own is one, have listed as secrets.
func (index *secretIndex) in(dir string, own *Graph) []string {
	index.mu.Lock()
	defer index.mu.Unlock()
	d := index.dirs[dir]
	if d == nil {
		d = &dirSecrets{names: map[string]bool{}, files: map[string]os.FileInfo{}}
		index.dirs[dir] = d
	}
	for _, in := range own.includes {
		d.add(in.doc.Secrets)
	}
	pending := slices.Collect(maps.Keys(d.files))
	entries, _ := os.ReadDir(dir) // a flow may come from a pipe
	for _, entry := range entries {
		if ext := strings.ToLower(filepath.Ext(entry.Name())); ext == ".yaml" || ext == ".yml" || ext == ".json" {
			pending = append(pending, filepath.Join(dir, entry.Name()))
		}
	}
	seen := map[string]bool{own.File: true}
	for i := 0; i < len(pending); i++ {
		if path := pending[i]; !seen[path] {
			seen[path], pending = true, append(pending, d.read(path)...)
		}
	}
	return slices.Collect(maps.Keys(d.names))
}

func (d *dirSecrets) add(names []string) {
	for _, name := range names {
		d.names[name] = true
	}
}

// read takes what it can of a file that has changed, and returns those that it includes.
func (d *dirSecrets) read(path string) (included []string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxBytes {
		return nil
	}
	last := d.files[path]
	if d.files[path] = info; last != nil && os.SameFile(last, info) && last.Size() == info.Size() && last.ModTime().Equal(info.ModTime()) {
		return nil
	}
	source := readUnlessData(path, info.Size())
	if !hasKey(source, "jobs") || !hasKey(source, "secrets") && !hasKey(source, "flow") {
		return nil
	}
	f, _ := Parse(path, source)
	if f == nil { // a typo must not unmask them
		d.add(word.FindAllString(string(secretsList.Find(source)), -1))
		return nil
	}
	d.add(f.Secrets)
	for _, job := range f.Jobs {
		if job.Flow == "" {
			continue
		}
		dir, name := filepath.Split(pathFrom(filepath.Dir(path), job.Flow))
		if dir, err := filepath.EvalSymlinks(dir); err == nil { // or a link to a directory above would give paths without end
			included = append(included, filepath.Join(dir, name))
		}
	}
	return included
}

// readUnlessData reads only the start of a large file that does not begin as a flow does: gigabytes of data may lie here.
func readUnlessData(path string, size int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	const startSize = 64 << 10
	readUpTo := func(limit int64) []byte {
		text := make([]byte, min(limit, size))
		n, _ := file.ReadAt(text, 0)
		if text = text[:n]; n > 0 && text[0] >= 0xfe { // UTF-16
			text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		}
		return text
	}
	start := readUpTo(startSize)
	if size > startSize && (hasKey(start, "jobs") || hasKey(start, "secrets") || hasKey(start, "params")) {
		return readUpTo(size)
	}
	return start
}

// hasKey reports whether text has key as a whole word before a colon. A regular expression takes many times as long.
func hasKey(text []byte, key string) bool {
	for {
		before, after, found := bytes.Cut(text, []byte(key))
		if !found {
			return false
		}
		startsWord := len(before) == 0 || !word.Match(before[len(before)-1:])
		if startsWord && bytes.HasPrefix(bytes.TrimLeft(after, "\"' \t\r\n"), []byte(":")) {
			return true
		}
		text = after
	}
}

var secretsList = regexp.MustCompile(`secrets["']?\s*:(\s*\[[^\]:]*|(\s*-.*)+)`)
