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
	return rs.secrets.With(values)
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
	source, _ := os.ReadFile(path)
	if !bytes.Contains(source, []byte("jobs")) || !secretsOrInclude.Match(source) {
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

var (
	secretsOrInclude = regexp.MustCompile(`(secrets|flow)["']?\s*:`)
	secretsList      = regexp.MustCompile(`secrets["']?\s*:(\s*\[[^\]:]*|(\s*-.*)+)`)
)
