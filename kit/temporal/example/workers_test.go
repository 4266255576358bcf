//go:build e2e

package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/assert"
)

func TestOneMachineThenThreeWorkers(t *testing.T) {
	const answer = "216816 primes below 3000000"
	assert.Contains(t, output(t), answer)

	s3 := testserver.S3(t)
	s3.CreateBucket(t, "primes")
	flags := []string{"-bucket", s3.URL("primes"), "-temporal", testserver.Temporal(t)}
	t.Setenv("GOMAXPROCS", "1") // so that no one worker can take all the tasks
	for range 3 {
		worker := start(t, append(flags, "-worker")...)
		testserver.Await(t, "a worker", func() bool { return strings.Count(worker.Output(), "Started Worker") == 3 })
	}
	remote := output(t, flags...)
	assert.Contains(t, remote, answer)
	workers := regexp.MustCompile(`on worker \d+`).FindAllString(remote, -1)
	slices.Sort(workers)
	assert.Len(t, slices.Compact(workers), 3)

	assert.Equal(t, 13, strings.Count(output(t, flags...), " skipped: "))
}
