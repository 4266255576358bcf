package main

import (
	"context"
	"log"
	"strconv"
	"time"

	"github.com/junban/junban"
)

func sourcePath(i int) string { return "src/" + strconv.Itoa(i%directories) + "/" + strconv.Itoa(i) }

// copyTask has an input of its own, as a compiler's task has.
type copyTask struct{ fileTask }

func (t copyTask) Requires() []junban.Task {
	return []junban.Task{junban.External(junban.LocalFileTarget{Path: sourcePath(t.N)})}
}

// sharingTask has the input that all the others have.
type sharingTask struct{ fileTask }

func (sharingTask) Requires() []junban.Task {
	return []junban.Task{junban.External(junban.LocalFileTarget{Path: sourcePath(0)})}
}

// treeTask is made from the output of another.
type treeTask struct{ fileTask }

func (t treeTask) Requires() []junban.Task {
	if t.N == 0 {
		return nil
	}
	return []junban.Task{treeTask{fileTask{N: (t.N - 1) / 2}}}
}

// A layout is a way to connect finished tasks, for Junban and for its peers.
type layout struct {
	name  string
	task  func(fileTask) junban.Task
	input func(i int) string // "" for none
}

var layouts = []layout{
	{"no inputs", func(t fileTask) junban.Task { return t }, func(int) string { return "" }},
	{"one input for all", func(t fileTask) junban.Task { return sharingTask{t} }, func(int) string { return sourcePath(0) }},
	{"an input each", func(t fileTask) junban.Task { return copyTask{t} }, sourcePath},
	{"a binary tree", func(t fileTask) junban.Task { return treeTask{t} }, func(i int) string {
		if i == 0 {
			return ""
		}
		return outputPath((i - 1) / 2)
	}},
}

// layoutChild builds a layout's tasks, or finds them all up to date.
func layoutChild(args []string) time.Duration {
	l, n, build := layouts[number(args[0])], number(args[1]), args[2] == "build"
	tasks := make([]junban.Task, n)
	for i := range tasks {
		tasks[i] = l.task(fileTask{N: i})
	}
	return timed(func() {
		w := junban.Workflow{Concurrency: workers, NoSync: build}
		if build {
			w.Force = func(junban.Task) bool { return true }
		}
		if report := must(w.Run(context.Background(), tasks...)); !build && report.Count(junban.Skipped) != report.Len() {
			log.Fatal(report)
		}
	})
}
