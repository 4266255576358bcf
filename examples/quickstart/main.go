// Quickstart is the program on the first screen of the README.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
)

// Greet makes one file. Its fields are its identity.
type Greet struct {
	junban.Base
	Name string
}

func (g Greet) Output() junban.Target { return junban.File("out", g.Name+".txt") }

func (g Greet) Run(ctx context.Context) error {
	return os.WriteFile(junban.FileOf(ctx, g).Path, []byte("Hello, "+g.Name), 0o666)
}

// Party runs once both greetings exist.
type Party struct{ junban.Base }

func (Party) Requires() []junban.Task { return []junban.Task{Greet{Name: "Go"}, Greet{Name: "世界"}} }

func (Party) Run(ctx context.Context) error {
	_, err := fmt.Println("ready:", junban.Inputs(ctx))
	return err
}

func main() {
	report, err := junban.Run(context.Background(), Party{})
	fmt.Println(report)
	if err != nil {
		log.Fatal(err)
	}
}
