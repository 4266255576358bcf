package flow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/suggest"
)

// variables adds what a run tells every job to params.
func (info RunInfo) variables(g *Graph, params map[string]string) map[string]string {
	scheduled := info.Scheduled.In(g.zone)
	params["JUNBAN_FLOW"], params["JUNBAN_RUN"] = g.Flow.Name, info.ID
	params["JUNBAN_SCHEDULED_TIME"], params["JUNBAN_DATE"] = scheduled.Format(time.RFC3339), scheduled.Format(time.DateOnly)
	return params
}

var reference = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)\}$`)

// build makes a Go job's task. Only a whole value can name a variable, so no text is ever pasted into other text.
func (n *Node) build(variables map[string]string) (junban.Task, error) {
	var unknown error
	var substitute func(any) any
	substitute = func(value any) any {
		switch value := value.(type) {
		case map[string]any:
			members := make(map[string]any, len(value))
			for key, member := range value {
				members[key] = substitute(member)
			}
			return members
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = substitute(item)
			}
			return items
		case string:
			if match := reference.FindStringSubmatch(value); match != nil {
				text, ok := variables[match[1]]
				if !ok {
					unknown = fmt.Errorf("%s names no param%s", value, suggest.Hint(match[1], slices.Values(slices.Sorted(maps.Keys(variables)))))
				}
				return text
			}
		}
		return value
	}
	fields := substitute(n.Job.With).(map[string]any)
	if unknown != nil {
		return nil, unknown
	}
	return n.taskType.Build(fields)
}
