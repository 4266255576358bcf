package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/junban/junban"
)

func sourcePath(i int) string { return "src/" + strconv.Itoa(i%directories) + "/" + strconv.Itoa(i) }

func writeSource(dir string, i int) {
	check(os.MkdirAll(filepath.Join(dir, filepath.Dir(sourcePath(i))), 0o777))
	check(os.WriteFile(filepath.Join(dir, sourcePath(i)), []byte(strconv.Itoa(i)), 0o666))
}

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
	name           string
	task           func(fileTask) junban.Task
	input          func(i int) string // "" for none
	ownDirectories bool
}

var layouts = []layout{
	{"no inputs", func(t fileTask) junban.Task { return t }, func(int) string { return "" }, false},
	{"one input for all", func(t fileTask) junban.Task { return sharingTask{t} }, func(int) string { return sourcePath(0) }, false},
	{"an input each", func(t fileTask) junban.Task { return copyTask{t} }, sourcePath, false},
	{"a binary tree", func(t fileTask) junban.Task { return treeTask{t} }, func(i int) string {
		if i == 0 {
			return ""
		}
		return outputPath((i - 1) / 2)
	}, false},
	{"no inputs, each in a directory of its own", func(t fileTask) junban.Task { return t }, func(int) string { return "" }, true},
}

const noInputs, anInputEach, aTree = 0, 2, 3

// layoutChild builds a layout's tasks, or finds them all up to date, or all but one.
func layoutChild(args []string) time.Duration {
	l, n, build := layouts[number(args[0])], number(args[1]), args[2] == "build"
	ownDirectories = l.ownDirectories
	due, tasks := map[string]int{"edited": 1}[args[2]], make([]junban.Task, n)
	for i := range tasks {
		tasks[i] = l.task(fileTask{N: i})
	}
	return timed(func() {
		w := junban.Workflow{Concurrency: workers, NoSync: build}
		if build {
			w.Force = func(junban.Task) bool { return true }
		}
		if report := must(w.Run(context.Background(), tasks...)); !build && report.Count(junban.Skipped) != report.Len()-due {
			log.Fatal(report)
		}
	})
}

func finishedSuite() {
	defer func() { ownDirectories = false }()
	for at, l := range layouts {
		const n = 100_000
		// Each trusts only outputs that are in its own log, so each has a directory.
		ownDirectories = l.ownDirectories
		ours, theirs := newSiteOf(l, n, "echo > $@"), newSiteOf(l, n, "echo > $@")
		theirs.ninja()()
		ours.whole(childCommand("layout", at, n, "build")...)()
		settleDisk()
		printRace("100,000 finished tasks, with "+l.name, ours.whole(childCommand("layout", at, n, "check")...), theirs.ninja(), theirs.make(), func(result sample) {
			if at == noInputs {
				theirs.luigi(func(run contender) contender { return run }, result)
			} else if l.ownDirectories {
				printPeer("the bare system calls", race(*rounds, ours.whole(childCommand("ledgers", n)...))[0], result)
			}
		})
		if at == anInputEach {
			printRace("The same, with one input edited", ours.edited(ours.whole(childCommand("layout", at, n, "edited")...)), theirs.edited(theirs.ninja()), nil, nil)
		}
		ours.close()
		theirs.close()
	}
}

func printRace(title string, ours, ninja, gnuMake contender, more func(ours sample)) {
	contenders := []contender{ours, ninja}
	if gnuMake != nil {
		contenders = append(contenders, gnuMake)
	}
	results := race(*rounds, contenders...)
	fmt.Println(title + ", whole process")
	printOurs("Junban", results[0])
	for at, result := range results[1:] {
		printPeer([]string{"Ninja", "make"}[at], result, results[0])
	}
	if more != nil {
		more(results[0])
	}
}

func (s *site) edited(run contender) contender {
	return func() sample {
		check(os.WriteFile(filepath.Join(s.dir, sourcePath(s.n/2)), fmt.Append(nil, time.Now()), 0o666))
		return run()
	}
}

// recordsSuite checks up to a million outputs. They are links, which are quick to make, and a first run records them.
func recordsSuite() {
	const small, large, linksPerFile = 100_000, 1_000_000, 50_000
	fmt.Println("1,000,000 finished tasks with records, whole process")
	for _, at := range []int{noInputs, aTree} {
		var contenders []contender
		for _, n := range []int{small, large} {
			s := newSite(0, "")
			defer s.close()
			s.cold(func() sample { return sample{} })()
			for i := range n {
				if path := filepath.Join(s.dir, outputPath(i)); i%linksPerFile == 0 {
					check(os.WriteFile(path, []byte("x"), 0o666))
				} else {
					check(os.Link(filepath.Join(s.dir, outputPath(i-i%linksPerFile)), path))
				}
			}
			settleDisk()
			contenders = append(contenders, s.whole(childCommand("layout", at, n, "check")...))
			contenders[len(contenders)-1]()
		}
		s := race(*rounds, contenders...)
		fmt.Printf("  %-14s %.2f s, %.2f times that of 100,000 for each; peak resident memory %d bytes per task\n",
			layouts[at].name, s[1].time.Seconds(), ratio(s[1], s[0])*small/large, s[1].peak/large)
	}
}
