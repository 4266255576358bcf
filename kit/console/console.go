// Package console is Junban's web console: a page and a JSON API with which to draw the flows in a directory, run them
// and watch them run. [Serve] runs it by itself, behind a token. [New] gives it as an http.Handler for a product to
// mount behind its own authentication.
package console

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/runner"
)

// Config sets up a console.
type Config struct {
	// Dir holds the flow files. Whoever may view the console sees all of them, so give each tenant a Dir and a Console.
	Dir string
	// State, if set, is a directory that takes the place of Dir/.junban. Any consoles may share one.
	State string
	// Authorize is asked about every request, and refuses it by returning an error, which the user is not shown.
	// New requires it. Serve asks it, if it is set, after checking the token.
	Authorize func(*http.Request, Action) error
	// Registry holds the Go task types that jobs may name.
	Registry *registry.Registry
	// Shell allows sh jobs and hooks, with which whoever may edit a flow can do all that this process can.
	Shell bool
	// Schedules starts flows on their schedules, until Close.
	Schedules bool
	// Scheduled is run on its schedules too, beside the flows. See [runner.Tasks].
	Scheduled []runner.Scheduled
	// OnInvalid is a command that is run as an on_failure for a scheduled flow that cannot run, and has none of its own
	// that can be used.
	OnInvalid string
	// MaxRuns, if above zero, is how many runs go on at once. The others wait their turn.
	MaxRuns int
	// Workflow runs the flows. Its Observer and Logger are called beside the console's, by many runs at once.
	Workflow junban.Workflow
	// Context gives its values, such as a database handle, to every run. Under Serve it is by default Serve's.
	Context context.Context
	// Logger gets the console's own events and faults. By default it is slog's.
	Logger *slog.Logger

	// Token is the secret that Serve asks for: at least 16 characters. By default each start makes a random one.
	Token string
	// Hosts are the names under which Serve may be reached, beside localhost and its own address.
	Hosts []string
}

// Action is what a request asks to do.
type Action string

// The actions.
const (
	View Action = "view" // the page, flows, runs and logs
	Edit Action = "edit" // save, copy or delete a flow; for one that a schedule starts, Run is asked too
	Run  Action = "run"  // start, cancel, resume or rerun
)

// Console is the console as an http.Handler. To mount it under a prefix, wrap it in http.StripPrefix.
type Console struct {
	config    Config
	log       *slog.Logger
	flows     *flowDir
	runner    *runner.Runner
	scheduler *runner.Scheduler
	strays    strays
	poller    *poller
	routes    *http.ServeMux

	ctx   context.Context // of streams; Close cancels it
	stop  context.CancelFunc
	mu    sync.Mutex     // orders enter and Close
	work  sync.WaitGroup // requests
	close func() error
}

// New returns a console for the flows in config.Dir. Call Close when done with it.
func New(config Config) (*Console, error) {
	if config.Authorize == nil {
		return nil, errors.New("console: Config.Authorize is required; the console runs jobs, so it is closed unless you say who may use it")
	}
	flows, err := openFlowDir(flow.Loader{Root: config.Dir, State: config.State, Tasks: config.Registry, AllowShell: config.Shell})
	if err != nil {
		return nil, err
	}
	c := &Console{config: config, log: cmp.Or(config.Logger, slog.Default()), flows: flows}
	c.runner = runner.New(runner.Config{Dir: flows.dir, State: flows.loader.State, Workflow: config.Workflow, Context: config.Context, MaxRuns: config.MaxRuns, Logger: c.log})
	c.scheduler = c.runner.Scheduler((&scheduleSource{Console: c}).list)
	c.poller, c.routes, c.close = &poller{runner: c.runner, flows: flows}, c.newRoutes(), sync.OnceValue(c.shutDown)
	c.ctx, c.stop = context.WithCancel(context.Background())
	if err = c.openHistory(); err == nil && config.OnInvalid != "" {
		_, err = c.onInvalid("check")
	}
	if err == nil && config.Schedules {
		err = c.scheduler.Start()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// openHistory lets a server with schedules start though SQLite cannot write, or a full disk would silence its alerts.
func (c *Console) openHistory() error {
	_, err := c.runner.History()
	if c.config.Schedules && errors.Is(err, history.ErrUnwritable) {
		c.log.Error("runs are not recorded until the history can be written", "error", err)
		return nil
	}
	return err
}

// Close interrupts the runs that this console started, ends its event streams, and waits for them and for requests in
// progress. Call it before http.Server.Shutdown, which would wait for the streams.
func (c *Console) Close() error { return c.close() }

func (c *Console) shutDown() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.runner.Stop()
	c.work.Wait()
	return c.runner.Close()
}

// enter counts one more piece of work, unless the console is closing.
func (c *Console) enter() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return errClosed
	}
	c.work.Add(1)
	return nil
}
