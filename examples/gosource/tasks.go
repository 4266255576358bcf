package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"os"
	"slices"

	"github.com/junban/junban"
)

// A Result is what is known of one package.
type Result struct {
	Path     string
	Lines    int
	Exported []string
	Depth    int // the longest chain of imports below it
}

// Package analyses one package, after those that it imports.
type Package struct {
	junban.Returns[Result]
	Path string
	Tree *tree `junban:"-"`
}

func (p Package) Output() junban.Target {
	// No import path has an @ in it, so this name is never another package's directory.
	return junban.File(p.Tree.out, "packages", p.Path, "@result.json")
}

func (p Package) listed() *listed { return p.Tree.packages[p.Path] }

// Requires names all that Run reads, so a change to any of it runs the task again.
func (p Package) Requires() []junban.Task {
	tasks := p.Tree.tasks(p.listed().Imports)
	for _, path := range p.listed().sources() {
		tasks = append(tasks, junban.External(junban.File(path)))
	}
	return tasks
}

func (p Package) Run(ctx context.Context) error {
	imports, err := p.Tree.results(ctx, p.listed().Imports)
	if err != nil {
		return err
	}
	result := Result{Path: p.Path}
	for _, imported := range imports {
		result.Depth = max(result.Depth, imported.Depth+1)
	}
	for _, path := range p.listed().sources() {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for range bytes.Lines(source) {
			result.Lines++
		}
		result.Exported = append(result.Exported, exportedNames(file)...)
	}
	slices.Sort(result.Exported)
	return p.Return(ctx, result)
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
	Title string
	Tree  *tree `junban:"-"`
}

func (r Report) Output() junban.Target   { return junban.File(r.Tree.out, "report.txt") }
func (r Report) Requires() []junban.Task { return r.Tree.tasks(r.Tree.paths()) }

func (r Report) Run(ctx context.Context) error {
	results, err := r.Tree.results(ctx, r.Tree.paths())
	if err != nil {
		return err
	}
	lines, exported := 0, 0
	for _, result := range results {
		lines, exported = lines+result.Lines, exported+len(result.Exported)
	}
	deepest := slices.MaxFunc(results, func(a, b Result) int { return cmp.Compare(a.Depth, b.Depth) })
	slices.SortStableFunc(results, func(a, b Result) int { return cmp.Compare(b.Lines, a.Lines) })

	return junban.FileOf(ctx, r).Write(ctx, func(w io.Writer) error {
		fmt.Fprintf(w, "%s: %d packages, %d lines, %d exported names\n", r.Title, len(results), lines, exported)
		fmt.Fprintf(w, "Longest chain of imports: %d, from %s\n\n", deepest.Depth, deepest.Path)
		fmt.Fprintf(w, "%8s %9s  %s\n", "lines", "exported", "largest packages")
		for _, result := range results[:min(10, len(results))] {
			fmt.Fprintf(w, "%8d %9d  %s\n", result.Lines, len(result.Exported), result.Path)
		}
		return nil
	})
}

func (t *tree) tasks(paths []string) (tasks []junban.Task) {
	for _, path := range paths {
		tasks = append(tasks, Package{Path: path, Tree: t})
	}
	return tasks
}

func (t *tree) results(ctx context.Context, paths []string) (results []Result, err error) {
	for _, path := range paths {
		result, err := junban.Get(ctx, Package{Path: path, Tree: t})
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}
