package history

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// BenchmarkRecord times whole runs of tasks that do nothing, until the last row is committed.
func BenchmarkRecord(b *testing.B) {
	const size = 100_000
	for _, kind := range []string{"unrecorded", "first", "with estimates"} {
		b.Run(kind, func(b *testing.B) {
			s, root := open(b, b.TempDir()), branch{Size: size}
			run := func() (err error) {
				switch kind {
				case "unrecorded":
					_, err = junban.Run(b.Context(), root)
				case "first":
					_, err = open(b, b.TempDir()).Run(b.Context(), kind, junban.Workflow{}, root)
				default:
					_, err = s.Run(b.Context(), kind, junban.Workflow{}, root)
				}
				return err
			}
			require.NoError(b, run())
			for b.Loop() {
				require.NoError(b, run())
			}
			b.ReportMetric(float64(size*b.N)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}

// BenchmarkBacklog shows whether the rate holds when the engine is far ahead of the database.
func BenchmarkBacklog(b *testing.B) {
	const size = 2_000_000
	for b.Loop() {
		_, err := open(b, b.TempDir()).Run(b.Context(), "tree", junban.Workflow{}, branch{Size: size})
		require.NoError(b, err)
	}
	b.ReportMetric(float64(size*b.N)/b.Elapsed().Seconds(), "tasks/s")
}

func BenchmarkLog(b *testing.B) {
	const lines = 1_000_000
	s := open(b, b.TempDir())
	talk := step("talk", func(ctx context.Context) error {
		log := junban.Log(ctx)
		for range lines {
			log.Info("2027-01-02 loaded a row of about the usual length into a table", "stream", "output")
		}
		return nil
	})
	for b.Loop() {
		_, err := s.Run(b.Context(), "log", junban.Workflow{}, talk)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(lines*b.N)/b.Elapsed().Seconds(), "lines/s")
}

// BenchmarkReadLog reads a log of 200,000 lines as the console does.
func BenchmarkReadLog(b *testing.B) {
	s := open(b, b.TempDir())
	_, err := s.Run(b.Context(), "log", junban.Workflow{}, step("talk", func(ctx context.Context) error {
		for n := range 200_000 {
			junban.Log(ctx).Info("2027-01-02 Loaded a row of about the usual length", "row", n)
		}
		return nil
	}))
	require.NoError(b, err)
	for name, filter := range map[string]LogFilter{"search": {Contains: "ROW=199999", Limit: 1000}, "page": {After: 100_000, Limit: 1000}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				lines, _, err := s.Log(b.Context(), 1, filter)
				require.NoError(b, err)
				require.NotEmpty(b, lines)
			}
		})
	}
}

// BenchmarkOneTask is what recording adds to a short program.
func BenchmarkOneTask(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		s, err := Open(dir)
		require.NoError(b, err)
		_, err = s.Run(b.Context(), "one", junban.Workflow{}, leaf{})
		require.NoError(b, err)
		require.NoError(b, s.Close())
	}
}
