package flow

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/junban/junban/kit/internal/yamledit"
)

// In YAML, " #" starts a comment even between quotation marks, unless those enclose the whole value.

// command is text for a shell. Outside quotation marks, that would take the rest for a comment too.
func (d *decoder) command(what string, n *yaml.Node) string {
	if quote := openQuote(n.Value); quote != 0 && isUnquoted(n) && strings.ContainsRune(n.LineComment, quote) {
		d.cutShort(what, n, n.LineComment)
	}
	return d.text(what, n)
}

var (
	numberSign = regexp.MustCompile(`^#[0-9]`)
	hashWord   = regexp.MustCompile(`^#[^\s#]+$`)
)

// checkNotCut finds the comments that read as part of a value: `TITLE: fix #12`, or `CHANNEL: #alerts`.
func (d *decoder) checkNotCut(what string, p yamledit.Pair) {
	if !isUnquoted(p.Value) {
		return
	}
	comment := cmp.Or(p.Value.LineComment, p.Key.LineComment)
	if numberSign.MatchString(comment) || p.Value.Value == "" && hashWord.MatchString(comment) || openQuote(p.Value.Value) == '"' && strings.Contains(comment, `"`) {
		d.cutShort(what, p.Value, comment)
	}
}

func (d *decoder) cutShort(what string, n *yaml.Node, comment string) {
	d.fault(n, "YAML takes %q for a comment, which cuts %s short; quote the whole value", comment, what)
}

func isUnquoted(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// openQuote returns the quotation mark that text leaves open, or 0.
func openQuote(text string) (open rune) {
	escaped := false
	for _, r := range text {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && open != '\'':
			escaped = true
		case r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		}
	}
	return open
}
