package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/junbantest"
)

var day = junban.NewDate(2027, 1, 2)

func TestReportAddsUpTheRegions(t *testing.T) {
	report := Report{Day: day, Regions: []string{"eu", "us"}}
	junbantest.Run(t.Context(), t, report,
		junbantest.Value(Sales{Day: day, Region: "eu"}, 30),
		junbantest.Value(Sales{Day: day, Region: "us"}, 12))
	assert.Equal(t, "2027-01-02 42\n", junbantest.Read(t, report))
}

func TestANewRegionFetchesOnlyThatRegion(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := junban.Run(t.Context(), Report{Day: day, Regions: []string{"eu"}})
	require.NoError(t, err)

	wider := Report{Day: day, Regions: []string{"eu", "jp"}}
	plan, _ := junban.Workflow{}.Plan(t.Context(), wider)
	junbantest.WouldRun(t, plan, Sales{Day: day, Region: "jp"}, wider)
}
