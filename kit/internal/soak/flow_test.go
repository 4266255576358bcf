//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
)

const (
	flowFile  = "flow.yaml"
	flowState = ".junban/flows/" + flowFile
)

func jobName(i int) string { return fmt.Sprint("job", i) }

// saveFlow writes the graph as a flow, whose commands are sh jobs and whose other nodes are Go tasks.
func (p project) saveFlow() error {
	doc := flow.Flow{Name: "soak", Concurrency: p.Workers}
	for i, n := range p.Nodes {
		job := flow.Job{Name: jobName(i), Task: "step", With: map[string]any{"Index": i}}
		if n.isCommand() {
			job = p.shellJob(i)
		}
		doc.Jobs = append(doc.Jobs, job)
		for _, earlier := range n.Requires {
			doc.Edges = append(doc.Edges, flow.Edge{jobName(earlier), job.Name})
		}
	}
	text, err := doc.Marshal(flowFile, nil)
	if err != nil {
		return err
	}
	return os.WriteFile(p.path(flowFile), text, 0o666)
}

func (p project) shellJob(i int) flow.Job {
	job, output := flow.Job{Name: jobName(i)}, p.places(i)[0]
	var files []string
	for _, input := range append(p.inputs(i), p.salt(i)) {
		files = append(files, strings.TrimPrefix(input, p.Dir+"/"))
	}
	job.Sh = fmt.Sprintf("set -e\ntext=\"%d $(find %s -type f | sort | xargs cat | cksum)\"\n", p.Nodes[i].Version, strings.Join(files, " "))
	switch {
	case p.Nodes[i].Undeclared:
		job.Sh += "mkdir -p out; rm -rf " + output.name + "\n"
	case output.isDir:
		job.Outputs = []string{output.name + "/"}
	default:
		job.Outputs = []string{output.name}
	}
	job.Sh += p.script(output)
	return job
}

// runFlow goes through the command line, so that the wait for another run and the history are tried too.
func (o *order) runFlow(ctx context.Context, w junban.Workflow) error {
	args := []string{"run", "--quiet"}
	if !o.Afresh && !errors.Is(o.planResume(ctx), flow.ErrNoRun) {
		args = append(args, "--resume")
	}
	for _, i := range o.Force {
		args = append(args, "--redo", jobName(i))
	}
	return o.runCommand(ctx, w, append(args, o.path(flowFile)))
}

func (o *order) runCommand(ctx context.Context, w junban.Workflow, args []string) error {
	w.Observer = junban.ObserverFunc(func(e junban.Event) {
		if e.Kind == junban.TaskChanged && e.State != junban.Skipped {
			o.report(working)
		}
	})
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if !o.ServeThrough.IsZero() {
		go o.stopWhenCaughtUp(stop)
	}
	app := cli.App{Tasks: []junban.Task{step{order: o}}, Workflow: w, Stdout: o.messages, Stderr: o.messages}
	o.report(started)
	if status := app.Run(ctx, args...); status != 0 {
		return fmt.Errorf("the command's exit status is %d", status)
	}
	return nil
}

func (o *order) planResume(ctx context.Context) error {
	types, err := registry.New(step{order: o})
	if err != nil {
		return err
	}
	graph, err := flow.Loader{Tasks: types, AllowShell: true}.Load(o.path(flowFile))
	if err != nil {
		return err
	}
	_, err = graph.Plan(ctx, flow.RunOptions{Resume: flow.Latest}, junban.Workflow{})
	return err
}

// checkHistory makes sure that a flow's history is still readable, and ends with the recovery.
func (p project) checkHistory() error {
	if !p.Flow {
		return nil
	}
	store, err := history.OpenExisting(p.Dir)
	if err != nil {
		return err
	}
	defer store.Close()
	runs, err := store.Runs(context.Background(), history.Filter{})
	if err != nil {
		return err
	}
	if len(runs) == 0 || runs[0].Status != history.Succeeded || slices.ContainsFunc(runs, func(r history.Run) bool { return r.Status == history.Running }) {
		return fmt.Errorf("the history does not end with the recovery, or has a dead run as running: %+v", runs)
	}
	return nil
}
