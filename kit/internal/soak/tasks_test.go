//go:build unix

package soak

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

// step is the task of a node.
type step struct {
	Index int
	Field int
	order *order `junban:"-"`
}

func (o *order) steps(nodes []int) (tasks []junban.Task) {
	for _, i := range nodes {
		tasks = append(tasks, step{i, o.Nodes[i].Field, o})
	}
	return tasks
}

func (s step) node() node { return s.order.Nodes[s.Index] }

func (s step) Policy() junban.Policy {
	version := strconv.Itoa(s.node().Version)
	if s.order.LongRecords {
		version += strings.Repeat(".", 2000)
	}
	return junban.Policy{Version: version, Disposable: s.node().Disposable}
}

func (s step) Requires() []junban.Task {
	if s.order.Flow { // the flow's edges order its jobs
		return nil
	}
	tasks := s.order.steps(s.node().Requires)
	if s.node().Source != 0 {
		tasks = append(tasks, junban.External(junban.File(s.order.source(s.Index))))
	}
	return tasks
}

func (s step) Output() junban.Target {
	var targets junban.Targets
	for _, output := range s.order.places(s.Index) {
		switch path := s.order.path(output.name); {
		case s.order.NoClaims:
			targets = append(targets, unclaimed(path))
		case output.isDir:
			targets = append(targets, junban.Dir(path))
		default:
			targets = append(targets, junban.File(path))
		}
	}
	return targets
}

// unclaimed is a target as make and Luigi have them: whatever is at the path counts as finished.
type unclaimed string

func (u unclaimed) String() string { return string(u) }

func (u unclaimed) Exists(context.Context) (bool, error) {
	_, err := os.Stat(string(u))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s step) Run(ctx context.Context) error {
	o, n := s.order, s.node()
	o.report(working)
	defer o.report(working) // so that kills also come while outputs are published
	if len(n.Needs) > 0 {
		if err := junban.Need(ctx, o.steps(n.Needs)...); err != nil {
			return err
		}
	}
	text, err := s.digest()
	if err != nil {
		return err
	}
	for _, output := range o.places(s.Index) {
		if err := s.write(ctx, output, text); err != nil {
			return err
		}
	}
	if o.Fail {
		return errors.New("it was told to fail")
	}
	return nil
}

// digest reads the inputs by their paths, as an outside tool would, so that any fault in them shows in the outputs.
func (s step) digest() (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, s.Index, s.Field, s.node().Version, s.node().Salt)
	for _, input := range s.order.inputs(s.Index) {
		files, err := readTree(input)
		if err != nil {
			return "", err
		}
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.Contains(name, mine) })
		fmt.Fprintln(hash, files) // which sorts a map
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), nil
}

func (s step) write(ctx context.Context, output place, text string) error {
	o, path := s.order, s.order.path(output.name)
	if o.NoClaims { // what Begin would have done
		if err := errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
			return err
		}
	}
	switch n := s.node(); {
	case n.isCommand():
		cmd := exec.Command("/bin/sh", "-c", o.script(output))
		cmd.Dir, cmd.Env = o.Dir, append(os.Environ(), "text="+text)
		return junban.Exec(ctx, cmd)
	case n.Writer == atomicFile:
		return junban.File(path).Write(ctx, func(w io.Writer) error { return o.writePieces(w, text) })
	case n.Writer == stagedFile:
		return junban.File(path).Stage(ctx, func(scratch string) error { return o.appendTo(scratch, text) })
	case n.Writer == stagedDir:
		return junban.Dir(path).Stage(ctx, func(scratch string) error { return o.fillDir(scratch, text) })
	case output.isDir:
		return o.fillDir(path, text)
	case n.Writer == remadeDir:
		if err := os.RemoveAll(filepath.Dir(path)); err != nil {
			return err
		}
		o.report(working)
		if err := os.Mkdir(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	return o.appendTo(path, text)
}

func (o *order) writePieces(w io.Writer, text string) error {
	for piece := range 2 {
		if _, err := fmt.Fprintf(w, "%d %*s\n", piece, o.Width, text); err != nil {
			return err
		}
		if o.report(working); o.Slow {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// appendTo does not truncate, so an attempt that does not start clean makes a wrong file.
func (o *order) appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(o.writePieces(file, text), file.Close())
}

func (o *order) fillDir(dir, text string) error {
	if err := os.MkdirAll(filepath.Join(dir, "deep"), 0o777); err != nil {
		return err
	}
	if err := o.appendTo(filepath.Join(dir, "a"), text); err != nil {
		return err
	}
	return o.appendTo(filepath.Join(dir, "deep", "b"), text)
}

// script writes $text from a grandchild, which outlives a killed engine. It opens the output anew for each piece,
// so it spoils the work of any attempt that starts before it has ended.
func (p project) script(output place) string {
	prepare, file, pause := ":", output.name, ":"
	if output.isDir {
		prepare, file = "mkdir "+output.name, output.name+"/a"
	}
	if p.Slow {
		pause = "sleep 0.012"
	}
	return strings.Join([]string{
		"set -e",
		prepare,
		fmt.Sprintf(`(for piece in 0 1 2; do [ $piece = 0 ] || %s; printf '%%s %%%ds\n' $piece "$text" | cat >>%s; done) &`, pause, p.Width, file),
		"wait $!",
	}, "\n")
}
