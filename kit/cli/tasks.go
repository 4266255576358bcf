package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/registry"
)

// maxRoots stops a mistyped year in a range of dates.
const maxRoots = 100_000

// selection is the tasks that a command line names.
type selection struct {
	name  string
	roots []junban.Task
	words []string // that name them again
	days  []string // of each root; empty where no flag gave one
}

// typeCommands makes a subcommand of each task type, with a flag for each field.
func (p *program) typeCommands(action func(context.Context, *cli.Command, selection) error) []*cli.Command {
	var commands []*cli.Command
	for _, t := range p.types.Types() {
		c := &cli.Command{Name: p.shortName(t), Usage: t.Help}
		for _, field := range t.Fields {
			c.Flags = append(c.Flags, flagFor(field))
		}
		c.Action = func(ctx context.Context, c *cli.Command) error {
			if c.Args().Present() {
				return misuse(c, "unexpected argument %q; a task's fields are flags", c.Args().First())
			}
			chosen, err := selectTasks(c, t, junban.DateOf(time.Now().In(p.zone())))
			if err != nil {
				return misuse(c, "%v", err)
			}
			return action(ctx, c, chosen)
		}
		commands = append(commands, c)
	}
	return commands
}

// shortName leaves out the package where no other type has the same name.
func (p *program) shortName(t *registry.Type) string {
	_, short, _ := strings.Cut(t.Name, ".")
	if found, _ := p.types.Lookup(short); found == t {
		return short
	}
	return t.Name
}

// spellType lets a type be typed in any way that the registry knows, where the library wants a subcommand's exact name.
func (p *program) spellType(args []string) []string {
	if len(args) > 1 && slices.Contains([]string{"run", "plan", "graph", "status", "accept"}, args[0]) {
		if t, err := p.types.Lookup(args[1]); err == nil {
			return slices.Concat(args[:1], []string{p.shortName(t)}, args[2:])
		}
	}
	return args
}

func valueName(field registry.Field) string {
	switch field.Kind {
	case registry.Date:
		return "DATE[..DATE]"
	case registry.List:
		return strings.ToUpper(string(field.Elem)) + ",..."
	case registry.Map:
		return "KEY=VALUE"
	case registry.Object, registry.Task:
		return "JSON"
	}
	return strings.ToUpper(string(field.Kind))
}

func flagFor(field registry.Field) cli.Flag {
	if field.Kind == registry.Bool {
		return &cli.BoolFlag{Name: field.Flag, Usage: describe(field), HideDefault: true}
	}
	return repeatable{&cli.StringSliceFlag{Name: field.Flag, Usage: describe(field)}, valueName(field)}
}

func describe(field registry.Field) string {
	switch {
	case field.Required:
		return strings.TrimSpace(field.Help + " (required)")
	case field.Default != "":
		return strings.TrimSpace(field.Help + " (default: " + field.Default + ")")
	}
	return field.Help
}

// selectTasks builds a task from the flags, or one for each day where a date is a range.
func selectTasks(c *cli.Command, t *registry.Type, today junban.Date) (selection, error) {
	chosen := selection{name: t.Name, words: []string{c.Name}}
	combinations := []map[string]any{{}}
	for _, field := range t.Fields {
		if !c.IsSet(field.Flag) {
			if field.Required {
				return chosen, fmt.Errorf("%s needs --%s %s", c.Name, field.Flag, valueName(field))
			}
			continue
		}
		typed := c.StringSlice(field.Flag)
		if field.Kind == registry.Bool {
			typed = []string{fmt.Sprint(c.Bool(field.Flag))}
		}
		var values []any
		var err error
		if field.Kind == registry.Date {
			values, typed, err = readDates(typed, today)
		} else {
			values, err = flagValue(field, typed)
		}
		if err != nil {
			return chosen, fmt.Errorf("--%s: %w", field.Flag, err)
		}
		for _, text := range typed {
			chosen.words = append(chosen.words, "--"+field.Flag+"="+text)
		}
		if len(values)*len(combinations) > maxRoots {
			return chosen, fmt.Errorf("--%s: the dates make more than %d tasks", field.Flag, maxRoots)
		}
		var wider []map[string]any
		for _, combination := range combinations {
			for _, value := range values {
				wider = append(wider, maps.Clone(combination))
				wider[len(wider)-1][field.Name] = value
			}
		}
		combinations = wider
	}
	for _, values := range combinations {
		task, err := t.Build(values)
		if err != nil {
			return chosen, err
		}
		var days []string
		for _, field := range t.Fields {
			if day, ok := values[field.Name].(junban.Date); ok {
				days = append(days, day.String())
			}
		}
		chosen.roots, chosen.days = append(chosen.roots, task), append(chosen.days, strings.Join(days, " "))
	}
	return chosen, nil
}

// flagValue returns a list of the field's one value.
func flagValue(field registry.Field, typed []string) ([]any, error) {
	isJSON := len(typed) == 1 && strings.IndexAny(typed[0], "[{") == 0
	switch {
	case field.Kind == registry.List && !isJSON:
		return []any{splitCommas(typed)}, nil
	case field.Kind == registry.Map && !isJSON:
		pairs, err := keyValues(typed)
		members := map[string]any{}
		for key, value := range pairs {
			members[key] = value
		}
		return []any{members}, err
	case len(typed) > 1:
		return nil, fmt.Errorf("it takes one value, and was given %d", len(typed))
	}
	return []any{typed[0]}, nil
}

func splitCommas(typed []string) (items []string) {
	for _, item := range strings.Split(strings.Join(typed, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func keyValues(typed []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range typed {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		if _, twice := pairs[key]; twice {
			return nil, fmt.Errorf("%s is given twice", echo.Clip(key))
		}
		pairs[key] = value
	}
	return pairs, nil
}

func (p *program) listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list the task types and their flags", Hidden: len(p.Tasks) == 0,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print them as JSON"}},
		Action: func(_ context.Context, c *cli.Command) error {
			if c.Bool("json") {
				return p.printJSON(append([]*registry.Type{}, p.types.Types()...))
			}
			table := tabwriter.NewWriter(p.Stdout, 0, 0, 2, ' ', 0)
			for _, t := range p.types.Types() {
				fmt.Fprintln(table, strings.TrimSuffix(p.shortName(t)+": "+t.Help, ": "))
				for _, field := range t.Fields {
					fmt.Fprintf(table, "  %s\n", flagFor(field))
				}
			}
			return outputError(table.Flush())
		},
	}
}

func (p *program) printJSON(value any) error {
	encoder := json.NewEncoder(p.Stdout)
	encoder.SetIndent("", "  ")
	return outputError(encoder.Encode(value))
}
