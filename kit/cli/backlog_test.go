package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// slowReader takes a time over each write.
type slowReader struct {
	strings.Builder
	pause func()
}

func (r *slowReader) Write(p []byte) (int, error) {
	r.pause()
	return r.Builder.Write(p)
}

const overflowingLines = 2 * maxBacklog / 1000

func overflow(w io.Writer) {
	for i := range overflowingLines {
		fmt.Fprintf(w, "%0999d\n", i)
	}
}

func TestASlowReaderLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{pause: func() { time.Sleep(stallAfter / 2) }}
		b := newBacklog(reader, nil)
		overflow(b)
		b.close()
		var want strings.Builder
		overflow(&want)
		require.Zero(t, strings.Compare(want.String(), reader.String()))
	})
}

func TestAStalledReaderIsToldHowManyLinesItLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := make(chan struct{})
		reader := &slowReader{pause: func() { <-back }}
		b, start := newBacklog(reader, nil), time.Now()
		overflow(b)
		require.Equal(t, stallAfter, time.Since(start))
		close(back)
		synctest.Wait()
		fmt.Fprintln(b, "later")
		b.close()
		kept, rest, _ := strings.Cut(reader.String(), "(")
		require.Less(t, len(kept), maxBacklog+2*batchBytes)
		require.Equal(t, fmt.Sprintf("%d lines left out here, while nothing was reading)\nlater\n", overflowingLines-len(kept)/1000), rest)
	})
}

func TestAHurryDoesNotWaitForASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hurry := make(chan struct{})
		b := newBacklog(&slowReader{pause: func() { time.Sleep(stallAfter / 2) }}, hurry)
		overflow(b)
		close(hurry)
		start := time.Now()
		b.close()
		require.LessOrEqual(t, time.Since(start), 2*lastWait)
	})
}
