package history

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/junban/junban"
)

func TestEveryPageOfALogIsASliceOfTheWhole(t *testing.T) {
	const count = 3000
	s := open(t, t.TempDir())
	r, err := s.Record(t.Context(), "log")
	require.NoError(t, err)
	var all []Line
	now := time.Now().Truncate(time.Millisecond).UTC()
	for n := 1; n <= count; n++ {
		line := Line{N: int64(n), Time: now, Level: "INFO", Text: strings.Repeat("x", n%3) + strings.Repeat("É", n%5/4)}
		if n > 2*maxChunkLines && n%7 < 3 {
			line.Task = 1
		}
		r.log(fmt.Sprint("task ", line.Task), Line{Time: now, Level: "INFO"}, line.Text, nil)
		all = append(all, line)
	}
	require.NoError(t, r.Close())

	rapid.Check(t, func(rt *rapid.T) {
		f := LogFilter{
			Task: rapid.Ptr(rapid.IntRange(0, 2), true).Draw(rt, "task"), Tail: rapid.Bool().Draw(rt, "tail"),
			After: rapid.Int64Range(0, count+1).Draw(rt, "after"), Before: rapid.Int64Range(0, count+1).Draw(rt, "before"),
			Limit: rapid.IntRange(0, count).Draw(rt, "limit"), Contains: rapid.SampledFrom([]string{"", "", "X", "xxé", "x\nx"}).Draw(rt, "contains"),
		}
		want := slices.DeleteFunc(slices.Clone(all), func(l Line) bool {
			return f.Task != nil && l.Task != *f.Task || l.N <= f.After || f.Before > 0 && l.N >= f.Before ||
				!strings.Contains(strings.ToUpper(l.Text), strings.ToUpper(f.Contains))
		})
		cut := f.Limit > 0 && len(want) > f.Limit
		if cut && f.Tail {
			want = want[len(want)-f.Limit:]
		} else if cut {
			want = want[:f.Limit]
		}
		got, more, err := s.Log(t.Context(), r.ID(), f)
		require.NoError(rt, err)
		assert.Equal(rt, cut, more)
		assert.True(rt, slices.Equal(want, got))
	})
}

func TestATasksOwnAttributesStayInItsLine(t *testing.T) {
	s := open(t, t.TempDir())
	_, err := s.Run(t.Context(), "attrs", junban.Workflow{}, step("a", func(ctx context.Context) error {
		log := junban.Log(ctx)
		log.Debug("too fine")
		log.Info("task started", "event", "started", "task", "mine", "attempt", 9)
		log.WithGroup("db").With("table", "a b").Error("two\nlines", slog.Group("rows", "n", 2))
		return nil
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{"task started event=started task=mine attempt=9", "two", `lines db.table="a b" db.rows.n=2`},
		logOf(t, s, 1, LogFilter{Task: new(tasksByName(t, s, 1)["a"].Index)}))
}

func TestASearchLooksPastColours(t *testing.T) {
	s := open(t, t.TempDir())
	const line = "\x1b[1;31mERROR\x1b[0m: no route"
	_, err := s.Run(t.Context(), "colours", junban.Workflow{}, step("a", func(ctx context.Context) error {
		junban.Log(ctx).Info("before\n" + line + "\nafter")
		return nil
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{line}, logOf(t, s, 1, LogFilter{Contains: "error: NO"}))
	assert.Empty(t, logOf(t, s, 1, LogFilter{Contains: "31m"}))
}

func TestAFloodOfOutputWaitsAndIsAllKept(t *testing.T) {
	const lines = 3 * maxUnwrittenLog / 1000
	s := open(t, t.TempDir())
	_, err := s.Run(t.Context(), "flood", junban.Workflow{}, step("a", func(ctx context.Context) error {
		for n := range lines {
			junban.Log(ctx).Info(fmt.Sprintf("%1000d", n))
		}
		return nil
	}))
	require.NoError(t, err)
	texts := logOf(t, s, 1, LogFilter{})
	require.Len(t, texts, lines)
	for n, text := range texts {
		require.Equal(t, fmt.Sprint(n), strings.TrimSpace(text))
	}
}

func FuzzLogText(f *testing.F) {
	for _, seed := range []string{"", "\n", "a\n\nb\n", "\x00\xff\r", "x" + strings.Repeat("あ", maxLineBytes)} {
		f.Add(seed)
	}
	s := open(f, f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		r, err := s.Record(t.Context(), text)
		require.NoError(t, err)
		slog.New(r.Handler()).Info(text)
		require.NoError(t, r.Close())
		lines := logOf(t, s, r.ID(), LogFilter{})
		assert.Equal(t, strings.ReplaceAll(text, "\n", ""), strings.Join(lines, ""))
		if len(text) <= maxLineBytes {
			assert.Equal(t, text, strings.Join(lines, "\n"))
		}
		for _, line := range lines {
			assert.LessOrEqual(t, len(line), maxLineBytes)
			assert.True(t, utf8.ValidString(line) || !utf8.ValidString(text))
		}
		assert.Equal(t, text, latest(t, s).Name)
	})
}

func TestAPageOfLongLinesIsShort(t *testing.T) {
	s := open(t, t.TempDir())
	_, err := s.Run(t.Context(), "blob", junban.Workflow{}, step("blob", func(ctx context.Context) error {
		junban.Log(ctx).Info(strings.Repeat("x", 3*maxPageBytes))
		return nil
	}))
	require.NoError(t, err)
	lines, more, err := s.Log(t.Context(), 1, LogFilter{Limit: 1000, Tail: true})
	require.NoError(t, err)
	assert.True(t, more)
	assert.Len(t, lines, maxPageBytes/maxLineBytes)
	assert.Len(t, logOf(t, s, 1, LogFilter{}), 3*maxPageBytes/maxLineBytes)
}
