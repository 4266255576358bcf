package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A tree is the source under analysis.
type tree struct {
	title    string
	out      string
	packages map[string]*listed
}

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir            string
	GoFiles, CgoFiles, Imports []string
	Module                     *struct{ Path string }
	Error                      *struct{ Err string }
}

func (p *listed) sources() (paths []string) {
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		paths = append(paths, filepath.Join(p.Dir, name))
	}
	return paths
}

func loadTree(ctx context.Context, module, out string) (*tree, error) {
	pattern := "std"
	if module != "" {
		pattern = "./..."
	}
	list := exec.CommandContext(ctx, "go", "list", "-e", "-json=ImportPath,Dir,GoFiles,CgoFiles,Imports,Module,Error", pattern)
	var stderr strings.Builder
	list.Dir, list.Stderr = module, &stderr
	text, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing packages with go list: %w\n%s", err, &stderr)
	}

	t := &tree{title: "the Go standard library", out: out, packages: map[string]*listed{}}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		p := new(listed)
		if err := decoder.Decode(p); err != nil {
			return nil, err
		} else if p.Error != nil && len(p.GoFiles)+len(p.CgoFiles) == 0 {
			return nil, fmt.Errorf("%s: %s", p.ImportPath, p.Error.Err)
		} else if p.Module != nil {
			t.title = p.Module.Path
		}
		t.packages[p.ImportPath] = p
	}
	if len(t.packages) == 0 {
		return nil, fmt.Errorf("%s has no Go packages; give -module a directory that has a go.mod", module)
	}
	for _, p := range t.packages {
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return t.packages[path] == nil })
	}
	return t, nil
}

func (t *tree) paths() []string { return slices.Sorted(maps.Keys(t.packages)) }
