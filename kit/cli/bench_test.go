//go:build unix

package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

// layeredFlow has layers of 100 jobs, each of which follows four of the layer before.
func layeredFlow(jobs int, command string) *flow.Flow {
	const width = 100
	random := rand.New(rand.NewPCG(1, 1))
	f := &flow.Flow{Name: "bench"}
	for i := range jobs {
		f.Jobs = append(f.Jobs, flow.Job{Name: fmt.Sprint("job", i), Sh: command})
		for _, parent := range random.Perm(width)[:min(4, i/width*4)] {
			f.Edges = append(f.Edges, flow.Edge{fmt.Sprint("job", (i/width-1)*width+parent), fmt.Sprint("job", i)})
		}
	}
	return f
}

func save(b *testing.B, f *flow.Flow, file string) string {
	data, err := f.Marshal(file, nil)
	require.NoError(b, err)
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, file), data, 0o666))
	return dir
}

// timed runs a whole process, with its output going to a file.
func timed(b *testing.B, dir string, args ...string) time.Duration {
	out, err := os.Create(filepath.Join(dir, "output"))
	require.NoError(b, err)
	defer out.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, out, out
	start := time.Now()
	require.NoError(b, cmd.Run())
	return time.Since(start)
}

// BenchmarkShellJobsBesideMake takes turns with make on one graph, with the command's default logging and history.
// make starts no shell for the first command, and does for the second.
func BenchmarkShellJobsBesideMake(b *testing.B) {
	for _, c := range [][2]string{{"silent", "true"}, {"printing", "echo one line;"}} {
		b.Run(c[0], func(b *testing.B) {
			f := layeredFlow(2000, c[1])
			dir := save(b, f, "f.yaml")
			var makefile strings.Builder
			makefile.WriteString("all:\n")
			for _, job := range f.Jobs {
				fmt.Fprintf(&makefile, ".PHONY: %s\nall: %[1]s\n%[1]s:\n\t%s\n", job.Name, job.Sh)
			}
			for _, edge := range f.Edges {
				fmt.Fprintf(&makefile, "%s: %s\n", edge[1], edge[0])
			}
			require.NoError(b, os.WriteFile(filepath.Join(dir, "Makefile"), []byte(makefile.String()), 0o666))
			var ours, theirs, ratios []float64
			for b.Loop() {
				junban, peer := timed(b, dir, "junban", "run", "--workers", "2", "f.yaml"), timed(b, dir, "make", "-j2")
				ours, theirs, ratios = append(ours, junban.Seconds()), append(theirs, peer.Seconds()), append(ratios, junban.Seconds()/peer.Seconds())
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range map[string][]float64{"junban-s": ours, "make-s": theirs, "x-make": ratios} {
				b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
			}
		})
	}
}

func BenchmarkLargeFlow(b *testing.B) {
	for _, jobs := range []int{10_000, 100_000} {
		for _, file := range []string{"f.yaml", "f.json"} {
			b.Run(fmt.Sprint(jobs, "/", file), func(b *testing.B) {
				dir := save(b, layeredFlow(jobs, `./step.sh "${REGION}"`), file)
				for _, args := range [][]string{{"check"}, {"export", "--max-tasks", "200000"}} {
					b.Run(args[0], func(b *testing.B) {
						for b.Loop() {
							timed(b, dir, slices.Concat([]string{"junban"}, args, []string{file})...)
						}
					})
				}
			})
		}
	}
}
