package flow

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/yamledit"
)

func (d *decoder) text(what string, n *yaml.Node) string {
	switch {
	case n.Kind != yaml.ScalarNode:
		d.fault(n, "%s must be text; quote it if it starts with [ or {, or holds \": \"", what)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		d.fault(n, "YAML reads %s in %s as a tag; quote the value", n.Tag, what)
	case strings.ContainsRune(n.Value, 0):
		d.fault(n, "%s holds a NUL character", what)
	}
	return n.Value
}

// template is text in which variables are expanded.
func (d *decoder) template(what string, n *yaml.Node) string {
	text := d.text(what, n)
	if err := checkTemplate(text); err != nil {
		d.fault(n, "%s: %v", what, err)
	}
	return text
}

// name makes names that look alike equal: macOS writes ジ as two characters.
func (d *decoder) name(what string, n *yaml.Node) string {
	if yamledit.IsNull(n) {
		d.fault(n, "%s is null; quote it if that is a name", what)
	}
	return norm.NFC.String(d.text(what, n))
}

func (d *decoder) count(key string, n *yaml.Node) int {
	count, err := strconv.ParseUint(strings.TrimSuffix(norm.NFKC.String(n.Value), ".0"), 10, 31)
	if err != nil {
		d.fault(n, "%s must be a whole number from 0 to %d, not %q", key, math.MaxInt32, n.Value)
		return 0
	}
	return int(count)
}

func (d *decoder) items(key string, n *yaml.Node) []*yaml.Node {
	if n.Kind != yaml.SequenceNode {
		d.fault(n, "%s must be a list: [a, b], or one line for each that starts with \"- \"", key)
		return nil
	}
	return n.Content
}

func (d *decoder) texts(key, item string, n *yaml.Node) (texts []string) {
	for _, value := range d.items(key, n) {
		d.checkNotCut(item, yamledit.Pair{Key: value, Value: value})
		texts = append(texts, d.text(item, yamledit.Resolve(value)))
	}
	return texts
}

var flagWords = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *decoder) flag(key string, n *yaml.Node) *bool {
	set, ok := flagWords[foldWord(n.Value)]
	if !ok {
		d.fault(n, "%s must be true or false, not %q", key, n.Value)
		return nil
	}
	return &set
}

func (d *decoder) position(n *yaml.Node) *Position {
	var xy [2]float64
	for i, key := range []string{"x", "y"} {
		value := yamledit.Lookup(n, key)
		var err error
		if value != nil {
			xy[i], err = strconv.ParseFloat(value.Value, 64)
		}
		if value == nil || err != nil || math.IsNaN(xy[i]) || math.IsInf(xy[i], 0) {
			d.fault(n, "position must be two numbers, such as {x: 100, y: 40}")
			return nil
		}
	}
	return &Position{xy[0], xy[1]}
}

// Such a value would make a directory named $HOME. Any other $ may be part of a password or a program.
var pathFromBareVariable = regexp.MustCompile(`^\$([A-Z_][A-Z0-9_]*)/`)

func (d *decoder) params(n *yaml.Node) map[string]string {
	return decodeVariables(d, "param", n, func(p yamledit.Pair) string {
		if yamledit.IsNull(p.Value) {
			return ""
		}
		what := "param " + echo.Clip(p.Key.Value)
		if match := pathFromBareVariable.FindStringSubmatch(p.Value.Value); match != nil {
			d.fault(p.Value, "%s: a variable is written ${%s} here, or $${%[2]s} to leave it to a shell", what, match[1])
		}
		return d.template(what, p.Value)
	})
}

func (d *decoder) dates(n *yaml.Node) map[string]Date {
	return decodeVariables(d, "date", n, func(p yamledit.Pair) (date Date) {
		if p.Value.Kind != yaml.MappingNode {
			d.fault(p.Key, `date %q must be a map, such as {format: "%%Y%%m%%d", shift: -1d}`, p.Key.Value)
			return date
		}
		texts := map[string]*string{"format": &date.Format, "shift": &date.Shift}
		lines := d.fields(p.Value, dateKeys, func(key string, value *yaml.Node) { *texts[key] = d.text(key, value) })
		if _, _, err := date.Parse(); err != nil && lines.misread == 0 {
			d.fault(p.Key, "date %q: %v", p.Key.Value, err)
		}
		return date
	})
}

// secrets never repeats what is not a name, which may be the secret itself.
func (d *decoder) secrets(n *yaml.Node) (names []string) {
	items := d.items("secrets", n)
	if len(items) > maxParams {
		d.fault(n, "there are more than %d secrets", maxParams)
		return nil
	}
	for _, item := range items {
		name := yamledit.Resolve(item).Value
		if !isVariableName(name) {
			d.fault(item, "secrets lists the names of environment variables, such as DB_PASSWORD; their values belong in the environment or an env_file")
			continue // so that no later message repeats it
		} else if err := checkVariableName("secret", name); err != nil {
			d.fault(item, "%v", err)
		}
		names = append(names, name)
	}
	return names
}

func (d *decoder) resources(n *yaml.Node) map[string]int {
	if n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return nil
	}
	if n.Kind == yaml.MappingNode && len(yamledit.Pairs(n)) > maxParams {
		d.fault(n, "there are more than %d resources", maxParams)
		return nil
	}
	return decodeMap(d, "resources", n, func(p yamledit.Pair) int {
		if strings.TrimSpace(p.Key.Value) == "" {
			d.fault(p.Key, "a resource needs a name")
		}
		return d.count("resource "+echo.Clip(p.Key.Value), p.Value)
	})
}

func (d *decoder) wait(n *yaml.Node) *Wait {
	wait := new(Wait)
	if n.Kind != yaml.MappingNode {
		d.fault(n, "wait must be a map, such as {sh: test -s today.csv, every: 5m, timeout: 4h}")
		return wait
	}
	durations := map[string]*string{"every": &wait.Every, "timeout": &wait.Timeout}
	lines := d.fields(n, waitKeys, func(key string, value *yaml.Node) {
		if key == "sh" {
			wait.Sh = d.command("the sh of wait", value)
			return
		}
		*durations[key] = d.text(key, value)
		if _, ok := ParseDuration(value.Value); !ok {
			d.fault(value, "the %s of wait must be a duration above zero with its unit, such as 30s, 5m or 4h, not %q", key, value.Value)
		}
	})
	if strings.TrimSpace(wait.Sh) == "" && !lines.wasMisread("sh") {
		d.fault(n, "wait needs sh: a command that succeeds when the wait is over")
	}
	return wait
}

func (d *decoder) forEach(n *yaml.Node) (each ForEach) {
	decodeVariables(d, "for_each variable", n, func(p yamledit.Pair) bool {
		axis, what := Axis{Name: p.Key.Value}, "for_each "+echo.Clip(p.Key.Value)
		item := func(n *yaml.Node) string {
			if yamledit.IsNull(n) {
				d.fault(p.Key, "%s needs a list such as [eu, jp], or text with an item on each line; quote an item that is null", what)
			} else if match := onlyBareVariable.FindStringSubmatch(n.Value); match != nil {
				d.fault(n, "%s: a variable is written ${%s} here", what, match[1])
			}
			return d.template(what, n)
		}
		if p.Value.Kind != yaml.SequenceNode {
			axis.Text = item(p.Value)
		} else {
			axis.List = make([]string, len(p.Value.Content))
			for i, value := range p.Value.Content {
				d.checkNotCut("an item", yamledit.Pair{Key: value, Value: value})
				axis.List[i] = item(yamledit.Resolve(value))
			}
		}
		each = append(each, axis)
		return true
	})
	return each
}

var onlyBareVariable = regexp.MustCompile(`^\$([A-Za-z_]\w*)$`)

func decodeVariables[V any](d *decoder, kind string, n *yaml.Node, decode func(yamledit.Pair) V) map[string]V {
	if n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return nil // as if left out: an editor may drop it, which is no edit
	}
	if n.Kind == yaml.MappingNode && len(yamledit.Pairs(n)) > maxParams {
		d.fault(n, "there are more than %d %ss", maxParams, kind)
		return nil
	}
	return decodeMap(d, kind+"s", n, func(p yamledit.Pair) V {
		if err := checkVariableName(kind, p.Key.Value); err != nil {
			d.fault(p.Key, "%v", err)
		}
		return decode(p)
	})
}

func (d *decoder) values(what string, n *yaml.Node) map[string]any {
	return decodeMap(d, what, n, func(p yamledit.Pair) any { return d.value(p.Value) })
}

func decodeMap[V any](d *decoder, what string, n *yaml.Node, decode func(yamledit.Pair) V) map[string]V {
	if n.Kind != yaml.MappingNode {
		d.fault(n, "%s must be a map, such as {NAME: value}", what)
		return nil
	}
	m := map[string]V{}
	for _, p := range yamledit.Pairs(n) {
		key := d.text("a key", p.Key)
		if _, twice := m[key]; twice {
			d.fault(p.Key, "key %q is given twice", key)
		}
		d.checkNotCut("the value of "+echo.Clip(key), p)
		m[key] = decode(p)
	}
	return m
}

// value gives a bool or a number only where that spells the same, even after a trip through JavaScript.
func (d *decoder) value(n *yaml.Node) any {
	switch n = yamledit.Resolve(n); {
	case n.Kind == yaml.MappingNode:
		return d.values("a value", n)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			d.checkNotCut("an item", yamledit.Pair{Key: item, Value: item})
			items[i] = d.value(item)
		}
		return items
	case yamledit.IsNull(n):
		return nil
	case n.Tag == "!!bool" && (n.Value == "true" || n.Value == "false"):
		return n.Value == "true"
	case n.Tag == "!!int" || n.Tag == "!!float":
		if f, err := strconv.ParseFloat(n.Value, 64); err == nil && n.Value != "-0" && math.Abs(f) < 1<<53 && number(f) == json.Number(n.Value) {
			return json.Number(n.Value)
		}
	}
	return d.template("a value", n)
}

func number(f float64) json.Number { return json.Number(strconv.FormatFloat(f, 'f', -1, 64)) }
