// Quickstart is the program in the README.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
)

// Lines is a task that computes an int. Its fields are its identity.
type Lines struct {
	junban.Returns[int]
	Path string
}

func (l Lines) Requires() []junban.Task { return []junban.Task{junban.External(junban.File(l.Path))} }
func (l Lines) Output() junban.Target   { return junban.File("out", l.Path+".json") }

func (l Lines) Run(ctx context.Context) error {
	text, err := os.ReadFile(l.Path)
	if err != nil {
		return err
	}
	return l.Return(ctx, bytes.Count(text, []byte("\n")))
}

func main() {
	ctx, task := context.Background(), Lines{Path: "go.mod"}
	report, err := junban.Run(ctx, task)
	if err != nil {
		log.Fatal(err)
	}
	result, _ := report.Result(task)
	lines, _ := junban.Value(ctx, report, task)
	fmt.Printf("%d lines; %s: %s\n", lines, result.State, result.Reason)
}
