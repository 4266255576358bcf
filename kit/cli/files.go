package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/digdag"
	"github.com/junban/junban/kit/flow"
)

func (p *program) load(file string) (*flow.Graph, error) {
	if p.ownsProcess {
		defer deferCollection(file)()
	}
	return flow.Loader{Tasks: p.types, AllowShell: true, State: p.state()}.Load(file)
}

func (p *program) loadArgument(c *cli.Command) (*flow.Graph, error) {
	what := "flow file"
	if len(c.Commands) > 0 {
		what = "task type or a flow file"
	}
	file, err := oneArgument(c, what, "")
	if err != nil {
		return nil, err
	}
	g, err := p.load(file)
	if errors.Is(err, fs.ErrNotExist) && len(c.Commands) > 0 {
		if _, typeErr := p.types.Lookup(file); typeErr != nil && !strings.ContainsAny(filepath.Ext(file), "jyJY") {
			return nil, misuse(c, "there is no such file, and %v", typeErr)
		}
	}
	return g, err
}

func (p *program) checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "report all that is wrong with a flow, and run nothing", ArgsUsage: "FILE...",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print the problems as a JSON list"}},
		Action: func(_ context.Context, c *cli.Command) (err error) {
			if !c.Args().Present() {
				return misuse(c, "check needs a flow file")
			}
			all := flow.Problems{}
			for _, file := range c.Args().Slice() {
				g, loadErr := p.load(file)
				if loadErr == nil {
					loadErr = g.Check()
				}
				if problems, ok := errors.AsType[flow.Problems](loadErr); ok {
					all = append(all, problems...)
				} else if loadErr != nil {
					all = append(all, flow.Problem{File: p.brief(file), Message: p.brief(strings.TrimPrefix(loadErr.Error(), "read "+file+": "))})
				} else if !c.Bool("json") {
					fmt.Fprintf(p.Stdout, "%s: ok, %s\n", printable(file), count(len(g.Nodes), "job"))
				}
			}
			if c.Bool("json") {
				err = p.printJSON(all)
			}
			if len(all) > 0 {
				return all
			}
			return err
		},
	}
}

func (p *program) exportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", Usage: "print a flow as a Digdag .dig file", ArgsUsage: "FILE",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "exact", Usage: "keep the flow's own edges, with _after, instead of running in stages"},
			&cli.IntFlag{Name: "max-tasks", Value: 1000, Validator: positive, Usage: "the server's executor.task_max_run: at most `N` tasks"},
		},
		Action: func(_ context.Context, c *cli.Command) error {
			g, err := p.loadArgument(c)
			if err != nil {
				return err
			}
			dig, notes, err := digdag.Export(g, digdag.Options{Exact: c.Bool("exact"), MaxTasks: c.Int("max-tasks")})
			if err != nil {
				return err
			}
			for _, note := range notes {
				p.note("%s", note)
			}
			return p.print(dig)
		},
	}
}

func (p *program) importCommand() *cli.Command {
	return &cli.Command{
		Name: "import", Usage: "print a flow made from an adjacency list or a Drawflow export", ArgsUsage: "FILE (- for standard input)",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "module", Usage: "the Drawflow module's `NAME` (default: the only one, or Home)"},
			&cli.StringFlag{Name: "name", Validator: notEmpty, Usage: "the flow's `NAME` (default: the file's)"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON instead of YAML"},
		},
		Action: p.importFlow,
	}
}

func (p *program) importFlow(_ context.Context, c *cli.Command) error {
	file, err := oneArgument(c, "file", "")
	if err != nil {
		return err
	}
	in := os.Stdin
	if file == "-" {
		file = "stdin"
	} else if in, err = os.Open(file); err != nil {
		return err
	} else {
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(in, flow.MaxBytes+1))
	if err != nil {
		return err
	}
	f, err := flow.Import(file, data, c.String("module"))
	if err != nil {
		return err
	}
	if c.IsSet("name") {
		f.Name = c.String("name")
	}
	format := ".yaml"
	if c.Bool("json") {
		format = ".json"
	}
	text, err := f.Marshal(format, nil)
	if err != nil {
		return err
	}
	if modules := flow.DrawflowModules(data); len(modules) > 1 && !c.IsSet("module") {
		p.note("the export has the modules %q; --module chooses another", modules)
	}
	p.note("the jobs have no commands yet: give each its sh, task or flow")
	return p.print(text)
}

func (p *program) schemaCommand() *cli.Command {
	return &cli.Command{
		Name: "schema", Usage: "print the JSON Schema of a flow, for editors",
		Action: func(context.Context, *cli.Command) error { return p.print(flow.Schema()) },
	}
}
