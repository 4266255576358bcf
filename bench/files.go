package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

const directories = 100

// ownDirectories puts each output in a directory of its own.
var ownDirectories bool

func outputPath(i int) string {
	if ownDirectories {
		return "out/" + strconv.Itoa(i%directories) + "/" + strconv.Itoa(i) + "/part"
	}
	return "out/" + strconv.Itoa(i%directories) + "/" + strconv.Itoa(i)
}

type fileTask struct {
	junban.Base
	N int
}

func (t fileTask) file() junban.LocalFileTarget { return junban.LocalFileTarget{Path: outputPath(t.N)} }
func (t fileTask) Output() junban.Target        { return t.file() }
func (t fileTask) Run(context.Context) error {
	return os.WriteFile(t.file().Path, []byte(strconv.Itoa(t.N)+"\n"), 0o666)
}

// atomicTask writes as Luigi's targets do: to a scratch file, which is renamed.
type atomicTask struct{ fileTask }

func (t atomicTask) Run(ctx context.Context) error {
	return t.file().Write(ctx, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, t.N)
		return err
	})
}

type commandTask struct {
	junban.Base
	N int
}

func (commandTask) Run(ctx context.Context) error { return junban.Exec(ctx, exec.Command("true")) }

func filesChild(args []string) time.Duration {
	mode, n := args[0], number(args[1])
	w, state := junban.Workflow{Concurrency: workers, NoSync: strings.HasSuffix(mode, "nosync")}, junban.Succeeded
	tasks := make([]junban.Task, n)
	for i := range tasks {
		switch strings.TrimSuffix(mode, "-nosync") {
		case "crowded":
			tasks[i], state = fileTask{N: i * directories}, junban.Skipped
		case "plain":
			tasks[i] = fileTask{N: i}
		case "atomic":
			tasks[i] = atomicTask{fileTask{N: i}}
		case "commands":
			tasks[i] = commandTask{N: i}
		}
	}
	return timed(func() { expect(w, state, n, tasks...) })
}

//go:embed luigi_files.py
var luigiProgram string

// A site is a directory with the same n tasks written for each peer.
type site struct {
	dir string
	n   int
}

func newSite(n int, command string) *site { return newSiteOf(layouts[0], n, command) }

func newSiteOf(l layout, n int, command string) *site {
	s := &site{must(os.MkdirTemp("", "junban-bench")), n}
	var ninja, makefile, all, rules strings.Builder
	fmt.Fprintf(&ninja, "rule make\n  command = %s\n", strings.ReplaceAll(command, "$@", "$out"))
	for i := range n {
		fmt.Fprintf(&ninja, "build %s: make %s\n", outputPath(i), l.input(i))
		if input := l.input(i); input != "" {
			fmt.Fprintf(&rules, "%s: %s\n", outputPath(i), input)
		}
		if l.input(i) == sourcePath(i) {
			writeSource(s.dir, i)
		}
		fmt.Fprintf(&all, " %s", outputPath(i))
	}
	fmt.Fprintf(&makefile, "all:%s\n%[1]s:\n\t@%s\n%s", &all, command, &rules)
	for name, text := range map[string]string{"build.ninja": ninja.String(), "Makefile": makefile.String(), "luigi_files.py": luigiProgram} {
		check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
	}
	return s
}

func (s *site) close() { check(os.RemoveAll(s.dir)) }

func (s *site) whole(argv ...string) contender {
	return func() sample {
		result, _ := process(s.dir, argv...)
		return result
	}
}

func (s *site) junban(mode string) contender { return s.whole(childCommand("files", mode, s.n)...) }
func (s *site) ninja() contender             { return s.whole("ninja", "--quiet", fmt.Sprint("-j", workers)) }
func (s *site) make() contender              { return s.whole("make", "-r", "-s", fmt.Sprint("-j", workers)) }

// cold starts a contender with empty directories. The last outputs are moved
// away, not deleted: ext4 without a journal is slow to reuse fresh inodes.
func (s *site) cold(run contender) contender {
	return func() sample {
		old := must(os.MkdirTemp(s.dir, "old"))
		for _, name := range []string{"out", ".ninja_log"} {
			if err := os.Rename(filepath.Join(s.dir, name), filepath.Join(old, name)); !os.IsNotExist(err) {
				check(err)
			}
		}
		for i := range directories {
			check(os.MkdirAll(filepath.Join(s.dir, filepath.Dir(outputPath(i))), 0o777))
		}
		settleDisk()
		return run()
	}
}

// luigi is run once, since it takes so long.
func (s *site) luigi(prepare func(contender) contender, ours sample) {
	if *luigi != "" {
		theirs := prepare(s.whole(*luigi, "luigi_files.py", fmt.Sprint(s.n), fmt.Sprint(workers)))()
		printPeer("Luigi", theirs, ours)
	}
}

func printPeer(name string, theirs, ours sample) {
	fmt.Printf("  %-24s %7.3f s  Junban is %.2fx as fast\n", name, theirs.time.Seconds(), ratio(theirs, ours))
}

func printOurs(name string, ours sample) { fmt.Printf("  %-24s %7.3f s\n", name, ours.time.Seconds()) }

func coldSuite() {
	s := newSite(2000, "echo > $@")
	defer s.close()
	results := race(*rounds, s.cold(s.ninja()), s.cold(s.junban("plain-nosync")), s.cold(s.junban("atomic-nosync")),
		s.cold(s.junban("atomic")), s.cold(s.junban("plain")))
	fmt.Println("Cold build of 2,000 small files, whole process")
	for i, name := range []string{"NoSync, os.WriteFile", "NoSync, Write", "flushed, Write", "flushed, os.WriteFile"} {
		printOurs(name, results[i+1])
		printPeer("  Ninja", results[0], results[i+1])
	}
	s.luigi(s.cold, results[4])
}

func commandsSuite() {
	s := newSite(2000, "true")
	defer s.close()
	results := race(*rounds, s.junban("commands"), s.make(), s.ninja())
	fmt.Println("2,000 runs of true, whole process")
	printOurs("Junban, through Exec", results[0])
	printPeer("make", results[1], results[0])
	printPeer("Ninja", results[2], results[0])
}

// crowdedSuite asks about a few outputs, in a directory of their own and in one of a million files.
func crowdedSuite() {
	const few, million, linksPerFile = 20, 1_000_000, 50_000
	var contenders []contender
	for _, entries := range []int{few, million} {
		s := newSite(0, "")
		defer s.close()
		s.n = few
		check(os.MkdirAll(filepath.Join(s.dir, filepath.Dir(outputPath(0))), 0o777))
		path := func(i int) string { return filepath.Join(s.dir, outputPath(i*directories)) }
		for i := range entries {
			if i%linksPerFile == 0 {
				check(os.WriteFile(path(i), nil, 0o666))
			} else { // a link is an entry like any other, and quicker to make
				check(os.Link(path(i-i%linksPerFile), path(i)))
			}
		}
		contenders = append(contenders, s.junban("crowded"))
	}
	settleDisk()
	results := race(*rounds, contenders...)
	fmt.Printf("%d finished outputs, whole process: %v alone, %v among a million files\n", few, results[0].time, results[1].time)
}
