package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A sample is one run of one contender.
type sample struct {
	time time.Duration
	peak int64 // resident bytes
}

type contender func() sample

// race runs the contenders in turn, round after round, and returns each one's median.
func race(rounds int, contenders ...contender) []sample {
	samples := make([][]sample, len(contenders))
	for range rounds {
		for i, run := range contenders {
			samples[i] = append(samples[i], run())
		}
	}
	medians := make([]sample, len(contenders))
	for i, s := range samples {
		slices.SortFunc(s, func(a, b sample) int { return cmp.Compare(a.time, b.time) })
		medians[i] = s[len(s)/2]
	}
	return medians
}

// once repeats the first sample of a contender that takes too long to run again.
func once(run contender) contender { return sync.OnceValue(run) }

// process times a whole process, and returns what it printed.
func process(dir string, argv ...string) (sample, string) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	start := time.Now()
	output, err := cmd.CombinedOutput()
	elapsed := time.Since(start)
	if err != nil {
		log.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return sample{elapsed, peakMemory(cmd.ProcessState)}, string(output)
}

func childCommand(args ...any) []string {
	argv := []string{must(os.Executable()), "child"}
	for _, arg := range args {
		argv = append(argv, fmt.Sprint(arg))
	}
	return argv
}

// inChild is a contender that times itself, in a fresh process.
func inChild(args ...any) contender {
	return func() sample {
		s, output := process("", childCommand(args...)...)
		s.time = time.Duration(number(strings.TrimSpace(output)))
		return s
	}
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func number(text string) int { return must(strconv.Atoi(text)) }

func ratio(a, b sample) float64 { return float64(a.time) / float64(b.time) }

func (s sample) per(n int) int64 { return s.time.Nanoseconds() / int64(n) }
