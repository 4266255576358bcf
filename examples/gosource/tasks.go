package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"slices"

	"github.com/junban/junban"
)

// A Result is what is known of one package.
type Result struct {
	Path     string
	Lines    int
	Exported []string
	Depth    int    // the longest chain of imports below it
	Hash     string // of its source, and of its imports' hashes
}

// Package analyses one package, after those that it imports.
type Package struct {
	Path string
	Tree *tree `junban:"-"`
}

func (p Package) file() junban.LocalFileTarget {
	// No import path has an @ in it, so this name is never another package's directory.
	return junban.File(p.Tree.out, "packages", p.Path, "@result.json")
}

func (p Package) Output() junban.Target   { return p.file() }
func (p Package) Requires() []junban.Task { return p.Tree.tasks(p.Tree.packages[p.Path].Imports) }

func (p Package) Run(ctx context.Context) error {
	imports, err := loadInputs(ctx)
	if err != nil {
		return err
	}
	result, hash := Result{Path: p.Path}, sha256.New()
	for _, imported := range imports {
		result.Depth = max(result.Depth, imported.Depth+1)
		fmt.Fprintln(hash, imported.Hash)
	}
	sources := p.Tree.packages[p.Path].sources
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		file, err := parser.ParseFile(token.NewFileSet(), name, sources[name], parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for range bytes.Lines(sources[name]) {
			result.Lines++
		}
		result.Exported = append(result.Exported, exportedNames(file)...)
		hash.Write(sources[name])
	}
	slices.Sort(result.Exported)
	result.Hash = fmt.Sprintf("%x", hash.Sum(nil))
	return junban.SaveJSON(ctx, p.file(), result)
}

// exportedNames lists a file's exported functions, types, constants and variables.
func exportedNames(file *ast.File) (names []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		}
		return false
	})
	return slices.DeleteFunc(names, func(name string) bool { return !token.IsExported(name) })
}

// Report sums up every package.
type Report struct {
	Tree *tree `junban:"-"`
}

func (r Report) file() junban.LocalFileTarget { return junban.File(r.Tree.out, "report.txt") }
func (r Report) Output() junban.Target        { return r.file() }
func (r Report) Requires() []junban.Task      { return r.Tree.tasks(r.Tree.paths()) }

func (r Report) Run(ctx context.Context) error {
	results, err := loadInputs(ctx)
	if err != nil {
		return err
	}
	lines, exported, hash := 0, 0, sha256.New()
	for _, result := range results {
		lines, exported = lines+result.Lines, exported+len(result.Exported)
		fmt.Fprintln(hash, result.Hash)
	}
	deepest := slices.MaxFunc(results, func(a, b Result) int { return cmp.Compare(a.Depth, b.Depth) })
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(b.Lines, a.Lines) })

	return r.file().Write(ctx, func(w io.Writer) error {
		fmt.Fprintf(w, "%s: %d packages, %d lines, %d exported names\n", r.Tree.title, len(results), lines, exported)
		fmt.Fprintf(w, "Longest chain of imports: %d, from %s\nHash: %x\n\n", deepest.Depth, deepest.Path, hash.Sum(nil))
		fmt.Fprintf(w, "%8s %9s  %s\n", "lines", "exported", "largest packages")
		for _, result := range results[:min(10, len(results))] {
			fmt.Fprintf(w, "%8d %9d  %s\n", result.Lines, len(result.Exported), result.Path)
		}
		return nil
	})
}

func (t *tree) tasks(paths []string) (tasks []junban.Task) {
	for _, path := range paths {
		tasks = append(tasks, Package{path, t})
	}
	return tasks
}

func loadInputs(ctx context.Context) (results []Result, err error) {
	for _, input := range junban.Inputs(ctx) {
		result, err := junban.LoadJSON[Result](ctx, input.(junban.FileTarget))
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}
