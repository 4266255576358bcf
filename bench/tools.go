package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

// A tool is a program that people would pick for a pipeline of commands.
type tool struct {
	name    string
	argv    []string
	file    string
	project func(n int) string // the file's text, for n copies that each have an input of their own
	setUp   []string
	slow    bool // it runs once
}

func repeat(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i))
	}
	return text.String()
}

// each formats a text for each task, with its number, input and output.
func each(n int, format string) string {
	return repeat(n, func(i int) string {
		return strings.NewReplacer("<n>", strconv.Itoa(i), "<in>", sourcePath(i), "<out>", outputPath(i)).Replace(format)
	})
}

func copyingTools(n int) []tool {
	jobs := strconv.Itoa(workers)
	return []tool{
		{name: "Junban", argv: childCommand("copies", n)},
		{name: "junban run", argv: []string{"junban", "run", "--workers", jobs, "f.yaml"}, file: "f.yaml", project: func(n int) string {
			return "name: f\njobs:\n" + each(n, "- {name: t<n>, sh: cp <in> <out>, inputs: [<in>], outputs: [<out>]}\n")
		}},
		{name: "Ninja", argv: []string{"ninja", "-j", jobs}, file: "build.ninja", project: func(n int) string {
			return "rule cp\n  command = cp $in $out\n" + each(n, "build <out>: cp <in>\n")
		}},
		{name: "make", argv: []string{"make", "-r", "-j", jobs}, file: "Makefile", project: func(n int) string {
			return "all:" + each(n, " <out>") + "\n" + each(n, "<out>: <in>\n\tcp <in> <out>\n")
		}},
		{name: "go-task", argv: []string{"task", "-C", jobs}, file: "Taskfile.yml", project: func(n int) string {
			return "version: '3'\ntasks:\n  default: {deps: [" + each(n, "t<n>, ") + "]}\n" + each(n, "  t<n>: {cmds: [cp <in> <out>], sources: [<in>], generates: [<out>]}\n")
		}},
		{name: "doit", argv: []string{"doit", "-n", jobs}, file: "dodo.py", project: func(n int) string {
			return "def task_copy():\n" + each(n, "    yield dict(name='<n>', actions=['cp <in> <out>'], file_dep=['<in>'], targets=['<out>'])\n")
		}},
		{name: "Snakemake", slow: true, argv: []string{"snakemake", "--cores", jobs}, file: "Snakefile", project: func(n int) string {
			return "rule all:\n    input: " + each(n, "'<out>', ") + "\nrule copy:\n    input: 'src/{d}/{n}'\n    output: 'out/{d}/{n}'\n    shell: 'cp {input} {output}'\n"
		}},
		{name: "DVC", slow: true, argv: []string{"dvc", "repro"}, setUp: []string{"dvc", "init", "--no-scm"}, file: "dvc.yaml", project: func(n int) string {
			return "stages:\n" + each(n, "  t<n>: {cmd: cp <in> <out>, deps: [<in>], outs: [<out>]}\n")
		}},
	}
}

func (t tool) installed() bool {
	_, err := exec.LookPath(t.argv[0])
	if err != nil {
		fmt.Printf("  %s is left out: %s is not on the PATH\n", t.name, t.argv[0])
	}
	return err == nil
}

// newProject makes a directory below parent with the tool's file.
func (t tool) newProject(parent string, n int) string {
	dir := must(os.MkdirTemp(parent, ""))
	if t.file != "" {
		check(os.WriteFile(filepath.Join(dir, t.file), []byte(t.project(n)), 0o666))
	}
	if t.setUp != nil {
		process(dir, t.setUp...)
	}
	return dir
}

type cpTask struct{ copyTask }

func (t cpTask) Run(ctx context.Context) error {
	return junban.Exec(ctx, exec.Command("cp", sourcePath(t.N), outputPath(t.N)))
}

func copiesChild(args []string) time.Duration {
	tasks := make([]junban.Task, number(args[0]))
	for i := range tasks {
		tasks[i] = cpTask{copyTask{fileTask{N: i}}}
	}
	return timed(func() { must(junban.Workflow{Concurrency: workers}.Run(context.Background(), tasks...)) })
}

// toolsSuite has each tool copy files by cp, and then find that there is nothing to do.
func toolsSuite() {
	const n = 200
	parent := must(os.MkdirTemp("", "junban-bench"))
	defer func() { check(os.RemoveAll(parent)) }()
	// DVC would report its use, and look for a newer version.
	check(cmp.Or(os.Setenv("DVC_NO_ANALYTICS", "1"), os.Setenv("CI", "1"), os.Setenv("DVC_SITE_CACHE_DIR", parent)))
	fmt.Printf("%d runs of cp, each with its own input, whole process: cold, and with nothing to do\n", n)
	var tools []tool
	var contenders []contender
	for _, t := range copyingTools(n) {
		if t.installed() {
			tools, contenders = append(tools, t), append(contenders, t.coldAndAgain(parent, n)...)
		}
	}
	s := race(*rounds, contenders...)
	for at, t := range tools {
		cold, again := s[2*at], s[2*at+1]
		fmt.Printf("  %-12s %8.3f s (%6.1fx) %8.3f s (%6.1fx)\n", t.name, cold.time.Seconds(), ratio(cold, s[0]), again.time.Seconds(), ratio(again, s[1]))
	}
}

func (t tool) coldAndAgain(parent string, n int) []contender {
	var dir string
	run := func() sample {
		s, _ := process(dir, t.argv...)
		return s
	}
	last := func() time.Time { return must(os.Stat(filepath.Join(dir, outputPath(n-1)))).ModTime() }
	pair := []contender{func() sample {
		dir = t.newProject(parent, n)
		for i := range n {
			writeSource(dir, i)
			check(os.MkdirAll(filepath.Join(dir, filepath.Dir(outputPath(i))), 0o777))
		}
		settleDisk()
		return run()
	}, func() sample {
		made, s := last(), run()
		if !last().Equal(made) {
			log.Fatalf("%s made its outputs again", t.name)
		}
		return s
	}}
	if t.slow {
		return []contender{once(pair[0]), once(pair[1])}
	}
	return pair
}

// flowsSuite times the junban command, with its log and its history.
func flowsSuite() {
	const n, large = 2000, 100_000
	parent := must(os.MkdirTemp("", "junban-bench"))
	defer func() { check(os.RemoveAll(parent)) }()
	jobs := strconv.Itoa(workers)
	flow := func(n int) string { return "name: f\njobs:\n" + each(n, "- {name: t<n>, sh: /bin/echo line <n>}\n") }
	fmt.Println("2,000 jobs of /bin/echo, whole process")
	var names []string
	var contenders []contender
	for _, t := range []tool{
		{name: "junban run", argv: []string{"junban", "run", "--workers", jobs, "f.yaml"}, file: "f.yaml", project: flow},
		{name: "make", argv: []string{"make", "-r", "-j", jobs}, file: "Makefile", project: func(n int) string {
			return "all:" + each(n, " t<n>") + "\n" + each(n, "t<n>:\n\t/bin/echo line <n>\n")
		}},
		{name: "go-task", argv: []string{"task", "-C", jobs}, file: "Taskfile.yml", project: func(n int) string {
			return "version: '3'\ntasks:\n  default: {deps: [" + each(n, "t<n>, ") + "]}\n" + each(n, "  t<n>: {cmds: [/bin/echo line <n>]}\n")
		}},
	} {
		if t.installed() {
			names, contenders = append(names, t.name), append(contenders, (&site{dir: t.newProject(parent, n)}).whole(t.argv...))
		}
	}
	s := race(*rounds, contenders...)
	for at, name := range names {
		fmt.Printf("  %-12s %8.3f s (%.2fx)\n", name, s[at].time.Seconds(), ratio(s[at], s[0]))
	}
	if checker := (tool{name: "junban check", argv: []string{"junban", "check", "f.yaml"}, file: "f.yaml", project: flow}); checker.installed() {
		printOurs("junban check, 100,000 jobs", race(*rounds, (&site{dir: checker.newProject(parent, large)}).whole(checker.argv...))[0])
	}
}
