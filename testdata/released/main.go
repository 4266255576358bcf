// This program wrote the archives beside it. To write them again, copy this directory into a checkout of f36ed4c, and there:
//
//	go run ./testdata/released DIRECTORY-FOR-THE-ARCHIVES
package main

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/testdata/released/project"
)

// fixtures lists the steps that lead to each archive. A step is a process of its own.
var fixtures = map[string][]string{
	"plain":        {"run"},
	"fingerprints": {"fingerprints run"},
	"adopted":      {"run", "fingerprints run"},
	"behind":       {"fingerprints run", "fingerprints edit run copy tree member asked bottom summed bytes flag"},
	"voided":       {"fingerprints run", "fingerprints force fail flag summed bottom"},
	"begun":        {"die pair"},
	"owed":         {"run", "force fail copy tree", "fail copy tree"},
	"old":          {"run", "force fail tree", "die tree", "force stage copy"},
}

func main() {
	if os.Args[1] == "step" {
		step(os.Args[2:])
		return
	}
	for name, steps := range fixtures {
		dir := must(os.MkdirTemp("", "fixture"))
		for _, step := range steps {
			cmd := exec.Command(must(os.Executable()), strings.Fields("step "+step)...)
			cmd.Dir, cmd.Stderr = dir, os.Stderr
			check(cmd.Run())
		}
		file := must(os.Create(filepath.Join(os.Args[1], name+".zip")))
		archive := zip.NewWriter(file)
		check(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close(), os.RemoveAll(dir)))
	}
}

// step takes verbs, and the tasks that they apply to.
func step(words []string) {
	ctx, p, w := context.Background(), project.New(), junban.Workflow{Concurrency: 1}
	has := func(word string) bool { return slices.Contains(words, word) }
	if _, err := os.Stat("src"); err != nil {
		check(p.WriteSources())
	}
	if has("fingerprints") {
		w.Fingerprints = "fingerprints"
	}
	if has("force") {
		w.Force = func(t junban.Task) bool { task, ok := t.(project.Task); return ok && has(task.Name) }
	}
	roots := p.Roots()
	if has("edit") {
		for _, name := range strings.Fields("file dir/ member asked bottom summed bytes flag") {
			check(project.Write("src/"+name, "behind\n"))
		}
		roots = nil
	}
	if has("edit") || has("bottom") {
		roots = append(roots, p.Named(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return p.Tasks[word] == nil })...)...)
	}
	p.Midway = func(task string) error {
		switch {
		case has(task) && has("fail"):
			return errors.New("failed")
		case has(task) && has("die"):
			os.Exit(0)
		case has(task) && has("stage"):
			return junban.File("out", task).Write(ctx, func(io.Writer) error { os.Exit(0); return nil })
		}
		return nil
	}
	if has("stage") { // so that it does not touch what the last step left
		roots = p.Named("after")
	}
	if _, err := w.Run(ctx, roots...); (err != nil) != has("fail") {
		log.Fatalf("%v: %v", words, err)
	}
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
