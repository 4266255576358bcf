package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/junban/junban"
)

func overheadChild(args []string) time.Duration {
	engine, root := args[0], taskKinds[args[1]](0)
	graph.shape, graph.size = shapes[args[2]], number(args[3])
	return timed(func() {
		switch engine {
		case "goroutines":
			goroutinePerTask(root)
		case "mage":
			mageTarget(0)
		default:
			expect(junban.Workflow{Concurrency: workers}, junban.Succeeded, graph.size, root)
		}
	})
}

// expect runs a workflow, and makes sure that it did the work being timed.
func expect(w junban.Workflow, state junban.State, count int, roots ...junban.Task) *junban.Report {
	report := must(w.Run(context.Background(), roots...))
	if report.Count(state) != count {
		log.Fatalf("expected %d %s, but:\n%s", count, state, report)
	}
	return report
}

func overheadSuite() {
	const n = 100_000
	fmt.Println("100,000 no-op tasks, discovery included: ns per task (how many times faster Junban is)")
	fmt.Printf("%-8s %7s %15s %15s | %9s %15s | %6s %6s\n", "", "junban", "goroutines", "mage", "realistic", "goroutines", "slice", "map")
	plainMean, realisticMean := 1.0, 1.0
	for _, shape := range shapeNames {
		run := func(engine, kind string) contender { return inChild("overhead", engine, kind, shape, n) }
		s := race(*rounds, run("junban", "plain"), run("goroutines", "plain"), run("mage", "plain"),
			run("junban", "realistic"), run("goroutines", "realistic"), run("junban", "slice"), run("junban", "map"))
		fmt.Printf("%-8s %7d %7d (%4.1fx) %7d (%4.1fx) | %9d %7d (%4.1fx) | %6d %6d\n", shape,
			s[0].per(n), s[1].per(n), ratio(s[1], s[0]), s[2].per(n), ratio(s[2], s[0]),
			s[3].per(n), s[4].per(n), ratio(s[4], s[3]), s[5].per(n), s[6].per(n))
		plainMean, realisticMean = plainMean*ratio(s[1], s[0]), realisticMean*ratio(s[4], s[3])
	}
	root := 1 / float64(len(shapeNames))
	fmt.Printf("Geometric mean over goroutines: %.1fx, and %.1fx with realistic tasks\n", math.Pow(plainMean, root), math.Pow(realisticMean, root))
}

func millionSuite() {
	const small, large = 100_000, 1_000_000
	fmt.Println("1,000,000 no-op tasks")
	for _, shape := range shapeNames {
		s := race(*rounds, inChild("overhead", "junban", "plain", shape, small), inChild("overhead", "junban", "plain", shape, large))
		fmt.Printf("%-8s %4d ns per task, %.2f times that of 100,000; peak resident memory %d bytes per task\n",
			shape, s[1].per(large), ratio(s[1], s[0])*small/large, s[1].peak/large)
	}
}

func smallChild(args []string) time.Duration {
	const runs = 20_000
	graph.size = 6
	graph.shape = func(to []int, i, _ int) []int { // one, then four, then one
		if i == 0 {
			return span(to, 1, 5)
		}
		return span(to, max(i+1, 5), 6)
	}
	return timed(func() {
		for range runs {
			if args[0] == "goroutines" {
				goroutinePerTask(plain{})
			} else {
				expect(junban.Workflow{Concurrency: workers}, junban.Succeeded, 6, plain{})
			}
		}
	}) / runs
}

func smallSuite() {
	s := race(*rounds, inChild("small", "junban"), inChild("small", "goroutines"))
	fmt.Printf("A run of 6 tasks: %v (goroutine per task: %v)\n", s[0].time, s[1].time)
}
