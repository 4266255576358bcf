// Bench runs Junban beside its peers, interleaved and each in its own process,
// and prints medians and ratios. `make bench` installs the peers and runs it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

const workers = 2

var (
	rounds      = flag.Int("rounds", 7, "runs of each contender; the median counts")
	luigi       = flag.String("luigi", "", "a Python that has Luigi; without it Luigi is left out")
	allocations = flag.String("memprofile", "", "write the allocations of a child to this `file`")
	profile     = flag.String("cpuprofile", "", "write a CPU profile of a child to this `file`")
)

type suite struct {
	name string
	run  func()
}

var suites = []suite{
	{"overhead", overheadSuite}, {"million", millionSuite}, {"small", smallSuite},
	{"finished", finishedSuite}, {"cold", coldSuite}, {"commands", commandsSuite}, {"crowded", crowdedSuite},
	{"records", recordsSuite}, {"tools", toolsSuite}, {"flows", flowsSuite}, {"operating", operatingSuite}, {"wide", wideSuite},
}

// children are the measurements that get a process of their own.
var children = map[string]func(args []string) time.Duration{
	"overhead": overheadChild, "small": smallChild, "files": filesChild, "layout": layoutChild, "wide": wideChild, "copies": copiesChild,
	"ledgers": ledgersChild,
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.Arg(0) == "child" {
		child(flag.Arg(1), flag.Args()[2:])
		return
	}
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			log.Fatalf("there is no suite %q", name)
		}
	}
	for _, s := range suites {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), s.name) {
			s.run()
			fmt.Println()
		}
	}
}

func child(name string, args []string) {
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	if *allocations != "" {
		runtime.MemProfileRate = 4096
		defer func() {
			runtime.GC() // the profile is as of the last one
			check(pprof.Lookup("allocs").WriteTo(must(os.Create(*allocations)), 0))
		}()
	}
	fmt.Println(children[name](args).Nanoseconds())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
