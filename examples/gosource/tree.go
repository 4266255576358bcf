package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// resultFormat is part of a tree's key. Raise it when the tasks' results change.
const resultFormat = 1

// A tree is the source under analysis. It is read once, so the tasks analyse
// exactly the bytes that the key stands for, even if someone is editing them.
type tree struct {
	title    string
	key      string // a hash of all that the results depend on
	out      string
	packages map[string]*listed
}

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir            string
	GoFiles, CgoFiles, Imports []string
	Module                     *struct{ Path string }
	Error                      *struct{ Err string }

	sources map[string][]byte
}

func loadTree(ctx context.Context, module string) (*tree, error) {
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

	t := &tree{title: "the Go standard library", packages: map[string]*listed{}}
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
	return t, t.read()
}

// read loads the sources, drops imports from outside the tree, and makes the key.
func (t *tree) read() error {
	hash := sha256.New()
	fmt.Fprintln(hash, resultFormat, t.title)
	for _, path := range t.paths() {
		p := t.packages[path]
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return t.packages[path] == nil })
		fmt.Fprintln(hash, path, p.Imports)
		p.sources = map[string][]byte{}
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			source, err := os.ReadFile(filepath.Join(p.Dir, name))
			if err != nil {
				return err
			}
			p.sources[name] = source
			fmt.Fprintln(hash, name, len(source))
			hash.Write(source)
		}
	}
	t.key = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	return nil
}

func (t *tree) paths() []string { return slices.Sorted(maps.Keys(t.packages)) }
