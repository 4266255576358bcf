package main

import (
	"os"
	"testing"

	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if testserver.Role() == "" {
		os.Exit(m.Run())
	}
	main()
}

func start(t *testing.T, args ...string) *testserver.Process {
	cmd := testserver.Self(t, "example", args...)
	cmd.Dir = t.TempDir()
	return testserver.Start(t, cmd)
}

func output(t *testing.T, args ...string) string {
	example := start(t, args...)
	require.NoError(t, example.Wait(t))
	return example.Output()
}

func TestOneMachine(t *testing.T) {
	assert.Contains(t, output(t, "-blocks", "2"), "41538 primes below 500000")
}
