package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/console"
)

const tokenVariable = "JUNBAN_TOKEN"

func (p *program) serveCommand() *cli.Command {
	return &cli.Command{
		Name: "serve", Usage: "serve the console for the flows in a directory, and run them on their schedules", ArgsUsage: "[DIR]",
		Description: "It prints the URL to open, with a random token. Set " + tokenVariable + " to keep one token over restarts; that one is not printed.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "addr", Value: "127.0.0.1:0", Usage: "listen on `HOST:PORT`; port 0 picks a free one"},
			repeatable{&cli.StringSliceFlag{Name: "allow-host", Usage: "also answer to this host name, as behind a proxy; may be repeated"}, "NAME"},
			&cli.IntFlag{Name: "max-runs", HideDefault: true, Validator: positive,
				Usage: "have at most `N` runs at once, and queue the others (default: as many as ulimit -n allows)"},
			&cli.StringFlag{Name: "on-invalid", Validator: notEmpty, Usage: "run `COMMAND` for a scheduled flow that cannot run, and has no on_failure that can"},
			&cli.BoolFlag{Name: "no-schedules", Usage: "start no flow by its schedule"},
			&cli.BoolFlag{Name: "no-shell", Usage: "refuse sh jobs and hooks"},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			dir, err := oneArgument(c, "directory", ".")
			if err != nil {
				return err
			}
			scheduled, err := p.scheduled()
			if err != nil {
				return err
			}
			log := newBacklog(p.Stderr, p.hurried)
			defer log.close()
			config := console.Config{
				Dir: dir, State: p.state(), Registry: p.types, Shell: !c.Bool("no-shell"), Schedules: !c.Bool("no-schedules"), Hosts: c.StringSlice("allow-host"),
				MaxRuns: c.Int("max-runs"), OnInvalid: c.String("on-invalid"), Scheduled: scheduled,
				Workflow: p.Workflow, Token: os.Getenv(tokenVariable), Logger: slog.New(slog.NewTextHandler(log, nil)),
			}
			if err := os.Unsetenv(tokenVariable); err != nil { // jobs would inherit it, and might log it
				return err
			}
			p.mustWindDown.Store(true)
			return console.Serve(ctx, config, c.String("addr"), func(url string) {
				if config.Token != "" { // a lasting secret, and a service's output goes to a log
					url, _, _ = strings.Cut(url, "?")
					config.Logger.Info("to open the console, add ?token= and the value of " + tokenVariable + " to its URL")
				}
				fmt.Fprintln(p.Stdout, url)
			})
		},
	}
}
