//go:build unix

package cli_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
)

// Fetch fails while the file "down" exists.
type Fetch struct {
	junban.Base
	Day junban.Date
}

func (f Fetch) Output() junban.Target { return junban.File("raw", f.Day.String()) }

func (f Fetch) Run(ctx context.Context) error {
	return junban.Exec(ctx, exec.Command("sh", "-c", `if test -e down; then echo no route to the source; exit 3; fi; echo rows > raw/$0`, f.Day.String()))
}

type Report struct {
	Day       junban.Date `help:"the day to report on"`
	BatchSize int
	Tags      []string
	Labels    map[string]int
	Draft     bool
	Workers   string // the same name as a flag of run
	Secret    string `junban:"-"`
}

func (Report) Help() string              { return "write a day's report" }
func (r Report) Requires() []junban.Task { return []junban.Task{Fetch{Day: r.Day}} }
func (r Report) Output() junban.Target   { return junban.File("reports", r.Day.String()) }

func (r Report) Run(context.Context) error {
	return os.WriteFile(r.Output().String(), fmt.Appendln(nil, r.BatchSize, r.Tags, r.Labels, r.Draft, r.Workers, r.Secret), 0o666)
}

type Loop struct{ junban.Base }

func (Loop) Requires() []junban.Task   { return []junban.Task{Loop{}} }
func (Loop) Run(context.Context) error { return nil }

// Say logs with the keys and words of the engine's own lines.
type Say struct{ junban.Base }

func (Say) Run(ctx context.Context) error {
	junban.Log(ctx).Info("task one", "event", "started", "error", "none")
	junban.Log(ctx).With("event", "succeeded").Info("two")
	return nil
}

// Shout logs lines of 100 bytes.
type Shout struct {
	junban.Base
	Lines int
}

func (s Shout) Run(ctx context.Context) error {
	for n := range s.Lines {
		junban.Log(ctx).Info(fmt.Sprintf("%099d", n))
	}
	return nil
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"junban": cli.App{Name: "junban"}.Main,
		"tuned": func() {
			zone, _ := time.LoadLocation("Pacific/Kiritimati")
			cli.App{Tasks: []junban.Task{Report{}, Fetch{}}, Location: zone, Workflow: junban.Workflow{Prune: true, MaxTasks: 50}}.Main()
		},
		"sayer":   func() { cli.Main(Say{}) },
		"shouter": func() { cli.Main(Shout{}) },
		"myetl":   func() { cli.Main(Report{BatchSize: 100, Secret: "handle"}, Fetch{}, Loop{}) },
	})
}

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return errors.Join(os.CopyFS(filepath.Join(env.WorkDir, "examples"), os.DirFS(examples)),
				os.CopyFS(filepath.Join(env.WorkDir, "released"), os.DirFS("testdata/released")),
				os.CopyFS(filepath.Join(env.WorkDir, "released-outputs"), os.DirFS("testdata/released-outputs")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "await": await, "signal": signal, "api": api},
	})
}

// status N PROGRAM ARGS... runs a program, and wants that exit status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func eventually(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await FILE PATTERN waits until the file matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, fmt.Sprint(args), func() bool {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		return regexp.MustCompile(args[1]).Match(text)
	})
}

// signal NAME FILE signals the process whose ID a script wrote to the file.
func signal(ts *testscript.TestScript, _ bool, args []string) {
	await(ts, false, []string{args[1], `\d\n`})
	ts.Check(ts.Exec("sh", "-c", `kill -s "$0" "$1"`, args[0], strings.TrimSpace(ts.ReadFile(args[1]))))
}

// api FILE METHOD PATH [PATTERN] calls the console whose URL is in the file, until the answer matches.
func api(ts *testscript.TestScript, _ bool, args []string) {
	console, err := url.Parse(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	eventually(ts, fmt.Sprint(args), func() bool {
		request, err := http.NewRequest(args[1], "http://"+console.Host+args[2], strings.NewReader("{}"))
		ts.Check(err)
		request.Header.Set("Authorization", "Bearer "+cmp.Or(console.Query().Get("token"), ts.Getenv("JUNBAN_TOKEN")))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		ts.Check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if ts.Check(err); response.StatusCode >= http.StatusBadRequest {
			ts.Fatalf("%s: %s", response.Status, body)
		}
		return len(args) < 4 || regexp.MustCompile(args[3]).Match(body)
	})
}
