package proc

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// writing runs a test in fake time, with a Lines and what it has passed on.
func writing(t *testing.T, test func(t *testing.T, l *Lines, emitted func() []string)) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var lines []string
		l := &Lines{Emit: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, line)
		}}
		test(t, l, func() []string {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(lines)
		})
	})
}

func TestOrdinaryLinesComeWholeHoweverTheyAreWritten(t *testing.T) {
	want := []string{"one", "", "two", "cat: 'name\r': no such file", "\x1b[41m+added\r\x1b[m", "日本語", "last"}
	const text = "one\n\ntwo\r\ncat: 'name\r': no such file\n\x1b[41m+added\r\x1b[m\n日本語\r\r\nlast"
	for seed := range uint64(200) {
		writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
			random := rand.New(rand.NewPCG(seed, 0))
			for rest := text; rest != ""; time.Sleep(30 * time.Millisecond) {
				n := 1 + random.IntN(min(len(rest), 9))
				fmt.Fprint(l, rest[:n])
				rest = rest[n:]
			}
			l.Flush()
			time.Sleep(time.Hour)
			require.Equal(t, want, emitted(), "seed %d", seed)
		})
	}
}

func TestALineWithNoEndIsShownAndLaterGivenWhole(t *testing.T) {
	writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
		fmt.Fprint(l, "loading... ")
		time.Sleep(time.Second)
		require.Equal(t, []string{"loading... "}, emitted())
		time.Sleep(time.Hour)
		fmt.Fprint(l, "done\nsaving")
		time.Sleep(time.Second)
		fmt.Fprint(l, "\n")
		require.Equal(t, []string{"loading... ", "loading... done", "saving"}, emitted())
	})
}

func TestALineThatAFullBufferCutIsNotShownInPart(t *testing.T) {
	writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
		first := strings.Repeat("x", 4090)
		fmt.Fprint(l, first+"\nthe r")
		time.Sleep(time.Hour)
		fmt.Fprint(l, "est\n")
		require.Equal(t, []string{first, "the rest"}, emitted())
	})
}

func TestProgressIsShownAtOnceAndThenSparingly(t *testing.T) {
	for _, format := range []string{"\r%d done", "%d done\r", "\r%d done\r\x1b[K", "\r      \r%d done"} {
		writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
			const frames = 12_000 // an hour
			for i := range frames {
				fmt.Fprintf(l, format, i+1)
				if time.Sleep(300 * time.Millisecond); i == 3 {
					require.Equal(t, []string{"4 done"}, emitted(), "%q", format)
				}
			}
			require.Less(t, len(l.pending), 100)
			fmt.Fprint(l, "\nnext\n")
			lines := emitted()
			require.InDelta(t, 380, len(lines), 30)
			require.Equal(t, []string{"12000 done", "next"}, lines[len(lines)-2:])
		})
	}
}

func TestQuickProgressLeavesItsLastFrame(t *testing.T) {
	writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
		var frames strings.Builder
		for i := range 100_000 {
			fmt.Fprintf(&frames, "\r%d", i)
		}
		fmt.Fprintln(l, frames.String())
		require.Equal(t, []string{"99999"}, emitted())
	})
}

func TestARowOfDotsDoesNotFloodTheLog(t *testing.T) {
	writing(t, func(t *testing.T, l *Lines, emitted func() []string) {
		const seconds = 10_000
		for range seconds {
			fmt.Fprint(l, ".")
			time.Sleep(time.Second)
		}
		l.Flush()
		lines := emitted()
		require.Len(t, lines[len(lines)-1], seconds)
		require.Less(t, len(strings.Join(lines, "")), 110*seconds)
	})
}
