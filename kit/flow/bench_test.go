package flow_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

// braid is a flow in which each job follows the four before it.
func braid(jobs int) *flow.Flow {
	f := &flow.Flow{Name: "braid"}
	for i := range jobs {
		f.Jobs = append(f.Jobs, flow.Job{Name: fmt.Sprint("job", i), Sh: "./step.sh", Position: &flow.Position{X: float64(i)}})
		for parent := max(i-4, 0); parent < i; parent++ {
			f.Edges = append(f.Edges, flow.Edge{f.Jobs[parent].Name, f.Jobs[i].Name})
		}
	}
	return f
}

func BenchmarkSaveOneEditToAHundredThousandJobs(b *testing.B) {
	for _, file := range []string{"f.yaml", "f.json"} {
		b.Run(file, func(b *testing.B) {
			f := braid(100_000)
			previous, err := f.Marshal(file, nil)
			require.NoError(b, err)
			f.Jobs[50_000].Retries = 1
			for b.Loop() {
				_, err := f.Marshal(file, previous)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkWriteAHundredThousandJobs(b *testing.B) {
	f := braid(100_000)
	for b.Loop() {
		_, err := f.Marshal("f.yaml", nil)
		require.NoError(b, err)
	}
}
