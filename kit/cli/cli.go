// Package cli gives a Go program the junban command line for its own task types:
//
//	func main() { cli.Main(Report{}, Clean{}) }
//
// The program can then run a task from flags (myetl run Report --day 2027-01-02), run flows whose jobs name those
// types, and serve the console. See package registry for how a struct's fields become flags.
package cli

// Start with cli.go, which lists the commands. Most have a file of their name. `junban run` goes from run.go through
// runflow.go or tasks.go to perform.go; stream.go, lines.go, bar.go and summary.go show it on the terminal.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/suggest"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/runner"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2 // or a bad definition
	exitInterrupted = 130
)

// App is a command line. Its zero value is the junban command.
type App struct {
	Name    string // by default, the program's
	Usage   string // one line on what it does
	Version string // by default, the main module's

	// Tasks are the prototypes of the types that the program can run, as for registry.New.
	Tasks []junban.Task
	// Workflow holds the settings that every run starts with, such as Resources or an Executor.
	Workflow junban.Workflow
	// Schedules are Go tasks that serve runs on a schedule, beside the flows.
	Schedules []runner.Tasks
	// Location is the zone of dates such as yesterday, and of Schedules that name none. By default it is the machine's.
	Location *time.Location

	Stdout, Stderr io.Writer // by default, the process's
}

// Main runs the command line for these task types, and exits.
func Main(prototypes ...junban.Task) { App{Tasks: prototypes}.Main() }

// Main runs the process's arguments, and exits. The first interrupt stops the tasks cleanly, and the second exits at
// once. So does the first, while no task can be running.
func (a App) Main() {
	p := &program{App: a}
	os.Exit(p.main(os.Args[1:]))
}

// Run runs one command, and returns its exit status: 0 done, 1 a task failed, 2 bad usage or a bad definition,
// 130 interrupted. It handles no signals; cancel ctx to interrupt it. Tasks get the values of ctx.
func (a App) Run(ctx context.Context, args ...string) int {
	return (&program{App: a}).run(ctx, args)
}

func (p *program) run(ctx context.Context, args []string) int {
	p.Name = cmp.Or(p.Name, strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"))
	p.args = args
	defer p.openStreams(ctx)()
	var err error
	if p.types, err = registry.New(p.Tasks...); err == nil {
		err = p.command().Run(ctx, append([]string{p.Name}, p.spellType(args)...))
	}
	return p.exitStatus(ctx, err)
}

// program is an App at work on one command.
type program struct {
	App
	process
	args    []string
	types   *registry.Registry
	options runOptions
}

// status ends a command that has already said what went wrong.
type status int

func (s status) Error() string { return fmt.Sprint("exit status ", int(s)) }

// failure is an error that is no fault of the usage or the definition.
type failure struct{ error }

func (p *program) exitStatus(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if s, ok := errors.AsType[status](err); ok {
		return int(s)
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	p.explain(err)
	if errors.As(err, new(failure)) {
		return exitFailed
	}
	return exitUsage
}

func (p *program) command() *cli.Command {
	root := &cli.Command{
		Name: p.Name, Usage: cmp.Or(p.Usage, "run this program's tasks"), Version: cmp.Or(p.Version, moduleVersion()),
		Description: "Exit status: 0 done, 1 a task failed, 2 bad usage or a bad definition, 130 interrupted.",
		Writer:      p.Stdout, ErrWriter: p.Stderr,
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: p.configureCompletion,
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {}, // Run gives the status
		Action:                          unknownCommand,
		Flags: []cli.Flag{&cli.StringFlag{Name: "state", Destination: &p.options.state, TakesFile: true, Validator: notEmpty,
			Usage: "keep runs, logs and history in `DIR`, not in .junban beside the flows (default: $" + flowstate.Variable + ")"}},
		Commands: []*cli.Command{
			p.runCommand(), p.planCommand(), p.acceptCommand(), p.graphCommand(), p.listCommand(), p.checkCommand(), p.exportCommand(),
			p.importCommand(), p.schemaCommand(), p.statusCommand(), p.runsCommand(), p.logsCommand(), p.cancelCommand(),
			p.pauseCommand(true), p.pauseCommand(false), p.pruneCommand(), p.serveCommand(),
		},
	}
	_ = root.Walk(func(c *cli.Command) error {
		c.OnUsageError, c.DisableSliceFlagSeparator, c.HideHelpCommand = usageError, true, c != root
		makeStrict(c.Flags)
		return nil
	})
	return root
}

// makeStrict keeps a flag that takes one value from dropping the first of two, and a number from reading 010 as eight.
func makeStrict(flags []cli.Flag) {
	for _, flag := range flags {
		switch flag := flag.(type) {
		case *cli.StringFlag:
			flag.OnlyOnce = true
		case *cli.IntFlag:
			flag.OnlyOnce, flag.Config.Base = true, 10
		case *cli.BoolFlag:
			flag.OnlyOnce = true
		}
	}
}

// state returns the state directory that the user has named, if any.
func (p *program) state() string { return cmp.Or(p.options.state, os.Getenv(flowstate.Variable)) }

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func unknownCommand(_ context.Context, c *cli.Command) error {
	if !c.Args().Present() {
		return errors.Join(cli.ShowRootCommandHelp(c), status(exitUsage))
	}
	var names []string
	for _, sub := range c.VisibleCommands() {
		names = append(names, sub.Name)
	}
	return misuse(c, "unknown command %q%s", c.Args().First(), suggest.Hint(c.Args().First(), slices.Values(names)))
}

// The library's errors have no types, and these two would show Go's names.
var (
	repeatedFlag = regexp.MustCompile(`flag -+(\S+): can't duplicate this flag$`)
	notANumber   = regexp.MustCompile(`^invalid value (".*") for flag -+(\S+): strconv\.`)
)

func withDashes(flag string) string { return "--"[:min(len(flag), 2)] + flag }

func usageError(_ context.Context, c *cli.Command, err error, _ bool) error {
	if match := repeatedFlag.FindStringSubmatch(err.Error()); match != nil {
		return misuse(c, "%s is given twice", withDashes(match[1]))
	}
	if match := notANumber.FindStringSubmatch(err.Error()); match != nil {
		return misuse(c, "%s: %s is not a whole number, or is too large", withDashes(match[2]), match[1])
	}
	typed, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return misuse(c, "%v", err)
	}
	var names []string
	for _, flag := range slices.Concat(c.VisibleFlags(), c.VisiblePersistentFlags()) {
		names = append(names, "--"+flag.Names()[0])
	}
	if len(c.Commands) > 0 && c.Args().Present() && c != c.Root() {
		// The flags of a task type are unknown when the type itself is misspelt.
		if hint := suggest.Hint(c.Args().First(), slices.Values(commandNames(c))); hint != "" {
			return misuse(c, "unknown task type %q%s", c.Args().First(), hint)
		}
	}
	return misuse(c, "unknown flag --%s%s", echo.Clip(typed), suggest.Hint("--"+typed, slices.Values(names)))
}

func commandNames(c *cli.Command) (names []string) {
	for _, sub := range c.Commands {
		names = append(names, sub.Name)
	}
	return names
}

func misuse(c *cli.Command, format string, args ...any) error {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n") // a task's fields may have a fault each
	for i, line := range lines {
		lines[i] = echo.Brief(line)
	}
	return fmt.Errorf("%s\nSee `%s --help`", strings.Join(lines, "\n"), c.FullName())
}

// repeatable is a flag that may be given several times. The library would spell it twice in the help.
type repeatable struct {
	*cli.StringSliceFlag
	value string // what the help calls it
}

func (f repeatable) String() string { return fmt.Sprintf("--%s %s\t%s", f.Name, f.value, f.Usage) }

// oneArgument returns a command's only argument, or fallback if that is set and there is none.
func oneArgument(c *cli.Command, what, fallback string) (string, error) {
	switch {
	case c.NArg() > 1:
		return "", misuse(c, "%s takes one %s, and %q is a second", c.Name, what, c.Args().Get(1))
	case c.NArg() == 0 && fallback == "":
		return "", misuse(c, "%s needs a %s", c.Name, what)
	}
	return cmp.Or(c.Args().First(), fallback), nil
}
