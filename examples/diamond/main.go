// Diamond shows that a shared requirement runs once: A needs B and C, and both need D.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/junban/junban"
)

// A is the task that we ask for.
type A struct{ junban.Base }

func (A) Requires() []junban.Task   { return []junban.Task{B{}, C{}} }
func (A) Run(context.Context) error { return say("A") }

// B and C each make a D{} of their own. Equal values are one task.
type B struct{ junban.Base }

func (B) Requires() []junban.Task   { return []junban.Task{D{}} }
func (B) Run(context.Context) error { return say("B") }

// C does not depend on B, so the two may run in either order, or at once.
type C struct{ junban.Base }

func (C) Requires() []junban.Task   { return []junban.Task{D{}} }
func (C) Run(context.Context) error { return say("C") }

// D takes its empty Requires and Output from Base.
type D struct{ junban.Base }

func (D) Run(context.Context) error { return say("D") }

func say(name string) error {
	_, err := fmt.Println(name, "runs")
	return err
}

func main() {
	if _, err := junban.Run(context.Background(), A{}); err != nil {
		log.Fatal(err)
	}
}
