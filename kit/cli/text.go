package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/acarl005/stripansi"
	"golang.org/x/term"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/echo"
)

func isTerminal(w io.Writer) bool {
	f := fileOf(w)
	return f != nil && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// palette is whether a stream takes colours.
type palette bool

type colour string

const (
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func paletteFor(w io.Writer) palette { return palette(isTerminal(w) && os.Getenv("NO_COLOR") == "") }

func (p palette) paint(c colour, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// printable takes out what would let a name or a job's output drive the terminal.
func printable(text string) string {
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if isControl(r) {
			return ' '
		}
		return r
	}, stripansi.Strip(text))
}

// headline is an error on one line, without a command's output.
func headline(cause any) string {
	if exec, ok := cause.(*junban.ExecError); ok {
		cause = exec.Err
	}
	first, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
	return strings.TrimSuffix(first, "; its last output was:")
}

func roughly(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return d.Round(time.Microsecond).String()
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// shellWords writes a command so that it can be pasted into a shell.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// invokedAs is the program as the user typed it, unless `go run` made it and will delete it.
func (p *program) invokedAs() string {
	if typed := os.Args[0]; strings.HasPrefix(typed, ".") && strings.HasSuffix(typed, p.Name) {
		return typed
	}
	return p.Name
}

func (p *program) note(format string, args ...any) {
	fmt.Fprintf(p.Stderr, "%s: %s\n", p.Name, printable(p.brief(fmt.Sprintf(format, args...))))
}

// brief shortens what a message repeats of the arguments. The system and libraries repeat them whole.
func (p *program) brief(message string) string {
	for _, arg := range p.args {
		if _, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if arg = strings.TrimSpace(arg); strings.Contains(arg, "\n") || len(arg) > maxNameBytes && strings.Contains(arg, " ") && !exists(arg) {
			message = strings.ReplaceAll(message, arg, echo.Clip(arg))
		}
	}
	return echo.Lines(message)
}

const maxNameBytes = 255 // of a file

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// explain prints problems as they are, so that an editor can jump to their lines.
func (p *program) explain(err error) {
	if problems, ok := errors.AsType[flow.Problems](err); ok {
		fmt.Fprintln(p.Stderr, printable(problems.Error()))
		return
	}
	p.note("%v", err)
}

func (p *program) print(data []byte) error {
	_, err := p.Stdout.Write(data)
	return outputError(err)
}

func outputError(err error) error {
	if err != nil {
		return failure{err}
	}
	return nil
}
