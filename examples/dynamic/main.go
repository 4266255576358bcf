// Dynamic counts the words in the chapters that an index lists. Which chapters
// those are is known only once the index has been read, so the task asks for
// them with Need. An edit redoes only what it affects.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/junban/junban"
)

// Count saves the number of words in one chapter.
type Count struct {
	junban.Returns[int]
	Dir, Chapter string
}

func (c Count) source() junban.LocalFileTarget { return junban.File(c.Dir, c.Chapter) }
func (c Count) Output() junban.Target          { return junban.File(c.Dir, "counts", c.Chapter+".json") }
func (c Count) Requires() []junban.Task        { return []junban.Task{junban.External(c.source())} }

func (c Count) Run(ctx context.Context) error {
	text, err := os.ReadFile(c.source().Path)
	if err != nil {
		return err
	}
	return c.Return(ctx, len(strings.Fields(string(text))))
}

// Total saves the number of words in the book.
type Total struct {
	junban.Returns[int]
	Dir string
}

func (t Total) index() junban.LocalFileTarget { return junban.File(t.Dir, "index.txt") }
func (t Total) Output() junban.Target         { return junban.File(t.Dir, "total.json") }
func (t Total) Requires() []junban.Task       { return []junban.Task{junban.External(t.index())} }

func (t Total) Run(ctx context.Context) error {
	index, err := os.ReadFile(t.index().Path)
	if err != nil {
		return err
	}
	var counts []junban.Task
	for chapter := range strings.FieldsSeq(string(index)) {
		counts = append(counts, Count{Dir: t.Dir, Chapter: chapter})
	}
	if err := junban.Need(ctx, counts...); err != nil { // all at once, where Get would take them in turn
		return err
	}
	total := 0
	for chapter := range strings.FieldsSeq(string(index)) {
		words, err := junban.Get(ctx, Count{Dir: t.Dir, Chapter: chapter})
		if err != nil {
			return err
		}
		total += words
	}
	return t.Return(ctx, total)
}

func main() {
	dir, err := os.MkdirTemp("", "junban-dynamic")
	if err == nil {
		err = editAndBuild(dir)
		os.RemoveAll(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func editAndBuild(dir string) error {
	for _, step := range []struct {
		title string
		edits map[string]string
	}{
		{"first run", map[string]string{"index.txt": "one.txt two.txt", "one.txt": "call me Ishmael", "two.txt": "the end"}},
		{"nothing changed", nil},
		{"a chapter edited", map[string]string{"two.txt": "not the end yet"}},
		{"a chapter added", map[string]string{"index.txt": "one.txt two.txt three.txt", "three.txt": "fin"}},
	} {
		for name, text := range step.edits {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
				return err
			}
		}
		if err := build(dir, step.title); err != nil {
			return err
		}
	}
	return nil
}

func build(dir, title string) error {
	ctx, total := context.Background(), Total{Dir: dir}
	report, err := junban.Run(ctx, total)
	if err != nil {
		return err
	}
	counted := []string{}
	for result := range report.All() {
		if count, ok := result.Task.(Count); ok && result.State == junban.Succeeded {
			counted = append(counted, count.Chapter)
		}
	}
	words, err := junban.Value(ctx, report, total)
	fmt.Printf("%s: counted %v, %d words\n", title, counted, words)
	return err
}
