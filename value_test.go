package junban_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// computed returns what Compute does, and saves that if it has a Path.
type computed[T any] struct {
	junban.Returns[T]
	Name, Path string
	After      []junban.Task                    `junban:"-"`
	Compute    func(context.Context) (T, error) `junban:"-"`
}

func constant[T any](name, path string, v T, after ...junban.Task) computed[T] {
	return computed[T]{Name: name, Path: path, After: after, Compute: func(context.Context) (T, error) { return v, nil }}
}

func (c computed[T]) Requires() []junban.Task { return c.After }

func (c computed[T]) Output() junban.Target {
	if c.Path == "" {
		return nil
	}
	return junban.File(c.Path)
}

func (c computed[T]) Run(ctx context.Context) error {
	v, err := c.Compute(ctx)
	if errors.Is(err, errForgot) {
		return nil
	}
	return errors.Join(c.Return(ctx, v), err)
}

var errForgot = errors.New("it does not call Return")

func valueIn[T any](t *testing.T, report *junban.Report, task junban.Producer[T]) T {
	t.Helper()
	v, err := junban.Value(t.Context(), report, task)
	require.NoError(t, err)
	return v
}

func TestGetGivesTheValueOfARequirementOrOfAnyOtherTask(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		t.Chdir(t.TempDir())
		var parts []computed[int]
		sum := computed[int]{Name: "sum", Compute: func(ctx context.Context) (sum int, err error) {
			for _, part := range append(parts, parts...) {
				n, err := junban.Get(ctx, part)
				if sum += n; err != nil {
					return 0, err
				}
			}
			return sum, nil
		}}
		for i := range 200 {
			if parts = append(parts, constant(fmt.Sprint(i), []string{"", fmt.Sprint(i)}[i%2], i)); i < 100 {
				sum.After = append(sum.After, parts[i])
			}
		}
		needs := 0
		w.NoSync, w.Observer = true, junban.ObserverFunc(func(e junban.Event) {
			if e.Kind == junban.TaskNeeded {
				needs++
			}
		})
		for _, skips := range []int{0, 100} {
			report := mustRun(t, w, sum)
			assert.Equal(t, []int{199 * 200, 7, skips}, []int{valueIn(t, report, sum), valueIn(t, report, parts[7]), report.Count(skipped)})
		}
		assert.Equal(t, 200, needs, "once for each that it does not require, in each run")
	})
}

func TestThereIsNeverASilentZero(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		t.Chdir(t.TempDir())
		for _, path := range []string{"", "saved"} {
			errs := []error{errBoom, errForgot}
			forgetful := computed[int]{Name: "forgetful", Path: path, Compute: func(context.Context) (int, error) {
				defer func() { errs = errs[1:] }()
				return 1, errors.Join(os.WriteFile("saved", []byte("2"), 0o666), errs[0])
			}}
			after := constant("after", "", 3, forgetful)
			w.Defaults.Retries = 1
			report, err := w.Run(t.Context(), after)
			require.ErrorIs(t, err, junban.ErrMissingOutput)
			for _, task := range []computed[int]{forgetful, after} {
				_, err = junban.Value(t.Context(), report, task)
				require.ErrorIs(t, err, junban.ErrMissingOutput)
			}
			require.NoError(t, os.RemoveAll("saved"))
		}

		one := constant("one", "", 1)
		plan, _ := w.Plan(t.Context(), one)
		_, err := junban.Value(t.Context(), plan, one)
		require.ErrorContains(t, err, "has no value, being pending")
		_, err = junban.Value(t.Context(), plan, constant("other", "", 1))
		require.ErrorContains(t, err, "had no such")
		_, err = junban.Get(t.Context(), one)
		require.ErrorContains(t, err, "outside a task")

		w.Executor = junban.ExecutorFunc(func(context.Context, junban.Attempt) (junban.Outcome, error) { return junban.Outcome{}, nil })
		_, err = w.Run(t.Context(), one)
		require.ErrorIs(t, err, junban.ErrMissingOutput)
	})
}

func TestAValueCannotChangeOnceItsTaskHasEnded(t *testing.T) {
	var kept context.Context
	task := computed[int]{Compute: func(ctx context.Context) (int, error) {
		kept = ctx
		assert.ErrorContains(t, junban.Returns[string]{}.Return(ctx, ""), "given a string, and the task returns a int")
		return 1, nil
	}}
	report := mustRun(t, junban.Workflow{}, task)
	require.ErrorContains(t, task.Return(kept, 2), "outside its task's Run")
	assert.Equal(t, 1, valueIn(t, report, task))
}

func saves[T any](t *testing.T, v T) error {
	t.Chdir(t.TempDir())
	_, err := junban.Run(t.Context(), constant("v", "v.json", v))
	if err != nil {
		assert.NoFileExists(t, "v.json")
	}
	return err
}

// These have encodings of their own that lose something.
type (
	starred string
	opaque  struct{ count int }
	money   struct {
		Cents    int
		Currency string
	}
)

func (starred) MarshalText() ([]byte, error) { return []byte("***"), nil }
func (opaque) MarshalJSON() ([]byte, error)  { return []byte("{}"), nil }
func (m money) MarshalText() ([]byte, error) { return fmt.Append(nil, m.Cents), nil }
func (m *money) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &m.Cents)
	return err
}

func TestAValueThatJSONWouldChangeIsNotSaved(t *testing.T) {
	type (
		hidden  struct{ Shown, count int }
		ignored struct {
			When time.Time `json:"-"`
		}
		stamped struct {
			time.Time
			Rows int
		}
		whole struct {
			When  time.Time
			Day   junban.Date
			Big   *big.Int
			Addr  netip.Addr
			Raw   json.RawMessage
			Empty []int `json:",omitempty"`
			Any   any
			hidden
			ByNumber map[int][]byte
		}
	)
	for want, err := range map[string]error{
		"its [1].count is not exported":               saves(t, []hidden{{1, 0}, {1, 2}}),
		"its When would change":                       saves(t, &ignored{time.Now()}),
		"its Rows would change":                       saves(t, stamped{time.Now().UTC().Round(0), 3}),
		"is a int in an interface":                    saves(t, map[string]any{"a": 1}),
		"this string back whole: it would change":     saves(t, "\xff"),
		"has a key that would change":                 saves(t, map[string]int{"\xff": 1}),
		"starred back whole: it would change":         saves(t, starred("password")),
		"its count is not exported":                   saves(t, opaque{1}),
		"its Currency would change":                   saves(t, money{1, "EUR"}),
		"JSON cannot hold this float64":               saves(t, math.NaN()),
		"JSON cannot hold this chan int":              saves(t, make(chan int)),
		"JSON cannot hold this error":                 saves(t, errBoom),
		"JSON would not bring this interface {} back": saves[any](t, hidden{}),
	} {
		assert.ErrorContains(t, err, want)
		assert.True(t, junban.IsPermanent(err), want)
	}
	assert.NoError(t, saves(t, whole{
		time.Now(), junban.NewDate(2027, 1, 2), new(big.Int).Lsh(big.NewInt(1), 99), netip.MustParseAddr("::1"), json.RawMessage(`[1, 2]`),
		[]int{}, []any{1.5, "a", nil}, hidden{Shown: 1}, map[int][]byte{1: {0xff}},
	}))
	assert.NoError(t, saves[*int](t, nil))
	assert.NoError(t, saves(t, money{Cents: 1}))
	assert.NoError(t, saves(t, net.IP{127, 0, 0, 1}))
}

func TestASavedValueIsReadWholeOrNotAtAll(t *testing.T) {
	type order struct {
		Name string
		Tax  int
		Note string `json:",omitempty"`
	}
	t.Chdir(t.TempDir())
	task := constant("orders", "orders.json", []order{})
	for text, want := range map[string]string{
		"\ufeff[\r\n {\"name\": \"a\", \"TAX\": 1, \"Gone\": 2}\r\n]\r\n": "",
		`[{"Name": "a"}]`:              "its [0].Tax is missing; if that type has changed, raise the task's Version",
		`[{"Name": "a", "Tax": null}]`: "its [0].Tax is null",
		`[{"Name": "a", "Ta`:           "orders.json does not hold a whole",
	} {
		require.NoError(t, os.WriteFile("orders.json", []byte(text), 0o666))
		orders, err := junban.Value(t.Context(), mustRun(t, junban.Workflow{}, task), task)
		if want == "" {
			require.NoError(t, err)
			assert.Equal(t, []order{{"a", 1, ""}}, orders)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}

	require.NoError(t, os.WriteFile("point.json", []byte("[1, 2]"), 0o666))
	point := constant("point", "point.json", [3]int{})
	_, err := junban.Value(t.Context(), mustRun(t, junban.Workflow{}, point), point)
	assert.ErrorContains(t, err, "its [2] is missing")
}

// urgent is any producer, with another policy.
type urgent struct{ junban.Producer[int] }

func (urgent) Policy() junban.Policy { return junban.Policy{Priority: 1} }

func TestATaskThatEmbedsAProducerIsOne(t *testing.T) {
	task := urgent{number{N: 3}}
	assert.True(t, junban.ValueInMemory(task))
	assert.Equal(t, 3, valueIn(t, mustRun(t, junban.Workflow{}, task), task))
}

func TestARunDoesNotHoldLargeSavedValues(t *testing.T) {
	t.Chdir(t.TempDir())
	small, large := constant("small", "small", "x"), constant("large", "large", strings.Repeat("x", 10_000))
	report := mustRun(t, junban.Workflow{}, small, large)
	assert.Len(t, valueIn(t, report, small)+valueIn(t, report, large), 10_001)
	require.NoError(t, errors.Join(os.Remove("small"), os.Remove("large")))
	runtime.GC()
	assert.Equal(t, "x", valueIn(t, report, small))
	_, err := junban.Value(t.Context(), report, large)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

// printer writes the values of producers to the file "out".
func printer(requires bool, producers ...computed[string]) *job {
	j := newJob("out", func(ctx context.Context) error {
		var text string
		for _, p := range producers {
			v, err := junban.Get(ctx, p)
			if text += v; err != nil {
				return err
			}
		}
		return os.WriteFile("out", []byte(text), 0o666)
	}).making(junban.File("out"))
	for i := 0; i < len(producers) && requires; i++ {
		j.After = append(j.After, producers[i])
	}
	return j
}

func firstLetter(name, file string) computed[string] {
	return computed[string]{Name: name, After: []junban.Task{source(file)}, Compute: func(context.Context) (string, error) {
		text, err := os.ReadFile(file)
		return string(text[:1]), err
	}}
}

func TestARequirementInMemoryStandsForItsValue(t *testing.T) {
	for _, padding := range []int{0, 40} {
		t.Chdir(t.TempDir())
		ran := func(a, b, name string) bool {
			require.NoError(t, errors.Join(os.WriteFile("a", []byte(a), 0o666), os.WriteFile("b", []byte(b), 0o666)))
			all := []computed[string]{firstLetter(name, "a"), firstLetter("b", "b")}
			for i := range padding {
				all = append(all, constant(fmt.Sprint(i), "", ""))
			}
			out := printer(true, all...)
			if padding > 0 { // they then make one set
				out.After = []junban.Task{&junban.Func{Name: "all", After: out.After}}
			}
			mustRun(t, junban.Workflow{}, out)
			text, _ := os.ReadFile("out")
			assert.Equal(t, a[:1]+b[:1], string(text))
			return out.runs() > 0
		}
		assert.Equal(t, []bool{true, false, true, true}, []bool{ran("1", "2", "a"), ran("1", "2", "a"), ran("2", "1", "a"), ran("1", "1", "a")})
		if padding == 0 {
			assert.Equal(t, []bool{false, false, true}, []bool{ran("1x", "1y", "a"), ran("1", "1", "renamed"), ran("2", "1", "again")})
		}
	}
}

func TestANeededValueIsCheckedByWhatItIsComputedFrom(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, step := range []struct {
		text string
		runs int
	}{{"a", 1}, {"a", 0}, {"b", 1}} {
		require.NoError(t, os.WriteFile("in", []byte(step.text), 0o666))
		first := firstLetter("first", "in")
		out := printer(false, computed[string]{Name: "second", After: []junban.Task{first}, Compute: func(ctx context.Context) (string, error) { return junban.Get(ctx, first) }})
		result := resultOf(t, mustRun(t, junban.Workflow{}, out), out)
		assert.Equal(t, step.runs, out.runs())
		assert.Equal(t, step.runs == 0, result.Cause.Unchecked != "")
	}
	for v, runs := range []int{1, 1} {
		live := constant("live", "", fmt.Sprint(v))
		out := printer(false, live)
		mustRun(t, junban.Workflow{Force: func(junban.Task) bool { return v == 0 }}, out, live)
		assert.Equal(t, runs, out.runs(), "the run has the task, so its value is compared")
	}
}

func TestAPlanCannotKnowAValueInMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	out := printer(true, constant("a", "", "a"))
	mustRun(t, junban.Workflow{}, out)
	plan, err := junban.Workflow{}.Plan(t.Context(), out)
	require.NoError(t, err)
	assert.Equal(t, junban.InputMayChange, resultOf(t, plan, out).Cause.Kind)
}

func TestOnlyAValueThatARecordDependsOnMustSurviveJSON(t *testing.T) {
	t.Chdir(t.TempDir())
	channel := constant("channel", "", make(chan int, 3))
	assert.Equal(t, 3, cap(valueIn(t, mustRun(t, junban.Workflow{}, newJob("reader", nil, channel), writer("other", "x")), channel)))
	_, err := junban.Run(t.Context(), writer("out", "x", channel))
	assert.ErrorContains(t, err, "made from the value of junban_test.computed[chan int]")
}

func TestARemoteWorkerSavesAndReadsValues(t *testing.T) {
	t.Chdir(t.TempDir())
	w := junban.Workflow{Executor: junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		if junban.ValueInMemory(a.Task) {
			return junban.LocalExecutor{}.Execute(ctx, a)
		}
		need := func(_ context.Context, tasks ...junban.Task) error { return junban.Need(ctx, tasks...) }
		return junban.LocalExecutor{Need: need}.Execute(t.Context(), junban.Attempt{Task: a.Task, Number: a.Number, Redo: a.Redo})
	})}
	for _, requires := range []bool{true, false} {
		saved := constant(fmt.Sprint(requires), fmt.Sprint(requires), fmt.Sprint(requires))
		assert.Equal(t, saved.Name, valueIn(t, mustRun(t, w, printer(requires, saved)), saved))
		text, _ := os.ReadFile("out")
		assert.Equal(t, saved.Name, string(text))
	}
	_, err := w.Run(t.Context(), printer(true, constant("here", "", "")))
	assert.ErrorContains(t, err, "kept in memory")
}

type (
	inDirectory struct{ computed[int] }
	located     struct{ inner }   //nolint:unused // only the vetting sees it
	inner       struct{ deepest } //nolint:unused // likewise
	deepest     struct{}
	hiddenPlace struct {
		junban.Returns[int]
		located //nolint:unused // likewise
	}
	mixedIn struct {
		junban.Returns[int]
		deepest
	}
)

func (inDirectory) Output() junban.Target       { return junban.Dir("d") }
func (deepest) Output() junban.Target           { return junban.File("deep") }
func (hiddenPlace) Run(context.Context) error   { return nil }
func (m mixedIn) Run(ctx context.Context) error { return m.Return(ctx, 1) }

func TestAProducerIsVetted(t *testing.T) {
	_, err := junban.NewDAG(inDirectory{})
	require.ErrorIs(t, err, junban.ErrInvalidTask)
	require.ErrorContains(t, err, "no place for the value")
	_, err = junban.NewDAG(hiddenPlace{})
	require.ErrorContains(t, err, "hides that of")
	id, err := junban.ID(mixedIn{})
	require.NoError(t, err)
	assert.Equal(t, "junban_test.mixedIn()", id)
}

type keepsResult[T any] struct {
	junban.Base
	N      int
	Result T `junban:"-"`
}

func (*keepsResult[T]) Run(context.Context) error { return nil }

func TestTwoPointersThatWouldEachKeepAResultAreRefused(t *testing.T) {
	for _, pair := range [][]junban.Task{
		{&keepsResult[int]{}, &keepsResult[int]{}},
		{&keepsResult[[]string]{}, &keepsResult[[]string]{}},
		{&keepsResult[map[int]int]{Result: map[int]int{}}, &keepsResult[map[int]int]{Result: map[int]int{}}},
	} {
		_, err := junban.Run(t.Context(), pair...)
		require.ErrorIs(t, err, junban.ErrInvalidTask)
		require.ErrorContains(t, err, "left-out field Result; to pass on a result, embed junban.Returns")
		_, err = junban.Run(t.Context(), newJob("needs", needs(pair[1]), pair[0]))
		require.ErrorIs(t, err, junban.ErrInvalidTask)
		assert.Equal(t, 1, mustRun(t, junban.Workflow{}, pair[0], pair[0]).Len())
	}
	handle := new(int)
	assert.Equal(t, 1, mustRun(t, junban.Workflow{}, &keepsResult[*int]{Result: handle}, &keepsResult[*int]{Result: handle}).Len())
}

type withHandle struct {
	junban.Returns[int]
	DB *int `junban:"-"`
}

func (h withHandle) Run(ctx context.Context) error { return h.Return(ctx, *h.DB) }

func TestGetDoesNotTakeOneHandleForAnother(t *testing.T) {
	_, err := junban.Run(t.Context(), newJob("reader", func(ctx context.Context) error {
		_, err := junban.Get(ctx, withHandle{DB: new(2)})
		return err
	}, withHandle{DB: new(1)}))
	assert.ErrorContains(t, err, "differ in the left-out field DB")
}

func TestOutputOfReachesOnlyWhatATaskMayUse(t *testing.T) {
	t.Chdir(t.TempDir())
	required, needed, other := writer("required", "x"), writer("needed", "x"), writer("other", "x")
	var both *job
	both = newJob("both", func(ctx context.Context) error {
		assert.Equal(t, "required", junban.FileOf(ctx, required).Path)
		assert.Panics(t, func() { junban.FileOf(ctx, needed) })
		assert.NoError(t, junban.Need(ctx, needed))
		assert.Equal(t, "needed", junban.OutputOf[junban.FileTarget](ctx, needed).String())
		part := newJob("a part that it embeds", nil).making(junban.File("file"))
		return errors.Join(os.Mkdir(junban.OutputOf[junban.LocalDirTarget](ctx, both).Path, 0o777), os.WriteFile(junban.FileOf(ctx, part).Path, nil, 0o666))
	}, required).making(junban.Targets{junban.Dir("dir"), junban.File("file")})
	mustRun(t, junban.Workflow{}, both)

	for want, use := range map[string]func(context.Context){
		"list its junban_test.job in Requires":            func(ctx context.Context) { junban.FileOf(ctx, other) },
		"has 0 outputs that are a junban.LocalDirTarget,": func(ctx context.Context) { junban.OutputOf[junban.LocalDirTarget](ctx, required) },
	} {
		mistaken := newJob("mistaken", func(ctx context.Context) error { use(ctx); return nil }, required).with(junban.Policy{Retries: 1})
		_, err := junban.Run(t.Context(), other, mistaken)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "value_test.go:", "the line of the mistake")
		assert.Equal(t, 1, mistaken.runs())
	}
}

type number struct {
	junban.Returns[int]
	N int
}

func (n number) Run(ctx context.Context) error { return n.Return(ctx, n.N) }

func BenchmarkGet(b *testing.B) {
	for _, width := range []int{1, 100_000} {
		b.Run(fmt.Sprint(width, " requirements"), func(b *testing.B) {
			reader := &junban.Func{Name: "reader", Do: func(ctx context.Context) (err error) {
				for i := 0; b.Loop() && err == nil; i++ {
					_, err = junban.Get(ctx, number{N: i % width})
				}
				return err
			}}
			for i := range width {
				reader.After = append(reader.After, number{N: i})
			}
			_, err := junban.Run(b.Context(), reader)
			require.NoError(b, err)
		})
	}
}
