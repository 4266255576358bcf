package junban_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

type idle struct{ junban.Base }

func (idle) Run(context.Context) error { return nil }

type box[T any] struct {
	idle
	v T
}

func boxed[T any](v T) box[T] { return box[T]{v: v} }

type clean struct {
	idle
	Day    junban.Date
	Region string
}

type pair struct {
	idle
	A, B string
}

type sharded[T any] struct {
	idle
	Table string
	DB    T `junban:"-"`
}

type onlyHandle struct {
	DB *int `junban:"-"`
}

func (onlyHandle) Run(context.Context) error { return nil }
func (onlyHandle) Requires() []junban.Task   { return nil }
func (onlyHandle) Output() junban.Target     { return nil }

type linked struct {
	idle
	Name string
	Deps []junban.Task
}

func (l *linked) Requires() []junban.Task { return l.Deps }

type masked int

func (masked) String() string { return "same" }

func idOf(t *testing.T, task junban.Task) string {
	t.Helper()
	id, err := junban.ID(task)
	require.NoError(t, err)
	return id
}

func countTasks(t *testing.T, tasks ...junban.Task) int {
	t.Helper()
	dag, err := junban.NewDAG(tasks...)
	require.NoError(t, err)
	return len(dag.Sorted())
}

func TestIDsReadLikeCalls(t *testing.T) {
	tokyo := time.FixedZone("JST", 9*3600)
	for want, task := range map[string]junban.Task{
		`junban_test.idle()`:                                          idle{},
		`junban_test.clean(Day=2027-01-02, Region="eu")`:              &clean{Day: junban.NewDate(2027, 1, 2), Region: "eu"},
		`junban_test.sharded[string](Table="日本")`:                     sharded[string]{Table: "日本", DB: "password"},
		`junban_test.box[time.Time](v=2027-01-02T03:00:00+09:00)`:     boxed(time.Date(2027, 1, 2, 3, 0, 0, 0, tokyo)),
		`junban_test.box[time.Duration](v=1m30s)`:                     boxed(90 * time.Second),
		`junban_test.box[map[string][]int](v={"a": [1], "b": []})`:    boxed(map[string][]int{"b": nil, "a": {1}}),
		`junban_test.linked(Name="", Deps=[junban_test.idle(), nil])`: &linked{Deps: []junban.Task{&idle{}, nil}},
		`External("in.csv")`:                                          junban.External(junban.File("in.csv")),
		`any name`:                                                    &junban.Func{Name: "any name"},
	} {
		assert.Equal(t, want, idOf(t, task))
	}
}

func TestEqualValuesAreOneTask(t *testing.T) {
	now, db := time.Now(), new(int)
	for _, same := range [][]junban.Task{
		{pair{A: "a"}, &pair{A: "a"}, &pair{A: strings.ToLower("A")}},
		{boxed(now), boxed(now.Round(0))},
		{boxed(now.In(time.FixedZone("x", 3600))), boxed(now.In(time.FixedZone("y", 3600)))},
		{boxed(0.0), boxed(math.Copysign(0, -1))},
		{boxed(math.NaN()), boxed(-math.NaN())},
		{boxed([]int(nil)), boxed([]int{}), &box[[]int]{}},
		{boxed[junban.Task](pair{A: "a"}), boxed[junban.Task](&pair{A: "a"})},
		{boxed(&pair{A: "a"}), boxed(&pair{A: "a"})},
		{sharded[*int]{DB: db}, &sharded[*int]{DB: db}},
		{sharded[any]{DB: []int{1}}, sharded[any]{DB: []int{2}}},
		{sharded[func()]{DB: func() {}}, sharded[func()]{}},
		{onlyHandle{db}, &onlyHandle{db}},
		{junban.External(junban.File("a")), junban.External(&junban.LocalFileTarget{Path: "a"})},
	} {
		assert.Equal(t, 1, countTasks(t, same...), "%#v", same)
		assert.Equal(t, idOf(t, same[0]), idOf(t, same[1]))
	}
}

func TestDifferentValuesNeverMerge(t *testing.T) {
	noon, long := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), strings.Repeat("語", 5000)
	for _, different := range [][2]junban.Task{
		{pair{A: "a_b", B: "c"}, pair{A: "a", B: "b_c"}},
		{pair{A: `", B="`}, pair{B: `", B="`}},
		{boxed(1), boxed(int64(1))},
		{boxed(masked(1)), boxed(masked(2))},
		{boxed(noon), boxed(noon.In(time.FixedZone("", 3600)))},
		{boxed(noon), boxed(noon.Add(1))},
		{boxed(long + "a"), boxed(long + "b")},
		{boxed("\xff"), boxed("\xfe")},
		{boxed([][]int{{1}, {}}), boxed([][]int{{}, {1}})},
		{boxed([2]int8{1, 2}), boxed([2]int8{2, 1})},
		{boxed(complex(1, 2)), boxed(complex(2, 1))},
		{boxed[junban.Task](&junban.Func{Name: "junban_test.idle()"}), boxed[junban.Task](idle{})},
	} {
		assert.Equal(t, 2, countTasks(t, different[:]...), "%#v", different)
		assert.NotEqual(t, idOf(t, different[0]), idOf(t, different[1]))
		assert.Less(t, len(idOf(t, different[0])), 160)
	}
}

func FuzzIDsAgreeWithIdentity(f *testing.F) {
	f.Add("a_b", "c", "a", "b_c")
	f.Add(strings.Repeat("x", 200), "", strings.Repeat("x", 201), "")
	f.Fuzz(func(t *testing.T, a, b, c, d string) {
		for _, tasks := range [][2]junban.Task{
			{pair{A: a, B: b}, pair{A: c, B: d}},
			{boxed(map[string]string{a: b}), boxed(map[string]string{c: d})},
		} {
			same := a == c && b == d
			require.Equal(t, same, idOf(t, tasks[0]) == idOf(t, tasks[1]))
			require.Equal(t, same, countTasks(t, tasks[:]...) == 1)
		}
	})
}

type stock struct {
	idle
	Rows   []stockRow
	Sizes  map[[2]int8][]string
	Labels map[string]string
	Limits map[string]int
}

type stockRow struct {
	Day   junban.Date
	At    time.Time
	Price float32
	notes []string
}

func TestARunKnowsATaskWithListsByItsID(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := func() []string {
		return []string{"", "a", "a\x01", strings.Repeat("long", 40)}[random.IntN(3):][:random.IntN(3)]
	}
	var tasks []junban.Task
	ids := map[string]bool{}
	for range 3000 {
		s := stock{Sizes: map[[2]int8][]string{}, Labels: map[string]string{}, Limits: map[string]int{}}
		for range random.IntN(2) {
			at := []time.Time{{}, time.Unix(-5, 7).In(time.FixedZone("", -3601))}[random.IntN(2)]
			s.Rows = append(s.Rows, stockRow{junban.NewDate(2027, 1, 1), at, []float32{0.1, float32(math.NaN())}[random.IntN(2)], texts()})
		}
		for _, text := range texts() {
			switch random.IntN(3) {
			case 0:
				s.Sizes[[2]int8{int8(len(text)), -1}] = texts()
			case 1:
				s.Labels[text] = fmt.Sprint(random.IntN(2))
			default:
				s.Limits[text] = random.IntN(2)
			}
		}
		tasks, ids[idOf(t, s)] = append(tasks, s), true
	}
	report := mustRun(t, junban.Workflow{}, tasks...)
	assert.Equal(t, len(ids), report.Len())
	for _, task := range tasks {
		require.Equal(t, idOf(t, task), resultOf(t, report, task).ID)
	}
}

type listWithHandle struct {
	idle
	List []int
	DB   *int `junban:"-"`
}

func TestATaskWithAListKeepsItsIdentityAndItsHandle(t *testing.T) {
	list := []int{1}
	changer := newJob("changer", func(context.Context) error { list[0] = 2; return nil }, listWithHandle{List: list})
	assert.Contains(t, resultOf(t, mustRun(t, junban.Workflow{}, changer), listWithHandle{List: []int{1}}).ID, "List=[1]")
	_, err := junban.NewDAG(listWithHandle{List: list}, &listWithHandle{List: list, DB: new(int)})
	assert.ErrorContains(t, err, "left-out field DB")
}

func init() {
	roles["map-id"] = func(keys []string) error {
		m := map[string]int{}
		for _, key := range keys {
			m[key] = len(key)
		}
		id, err := junban.ID(boxed(m))
		fmt.Print(id)
		return err
	}
}

func TestEqualMapsHaveOneIDInEveryProcess(t *testing.T) {
	forward := testkit.Start(t, "map-id", "a", "bb", "ccc", "dddd").Wait(t)
	require.Equal(t, forward, testkit.Start(t, "map-id", "dddd", "ccc", "bb", "a").Wait(t))
	require.Equal(t, forward, idOf(t, boxed(map[string]int{"ccc": 3, "a": 1, "dddd": 4, "bb": 2})))
}

type (
	misspeltRequire struct{ idle }
	misspeltOutputs struct{ idle }
	wrongPolicy     struct{ idle }
	wrongReady      struct{ idle }
	pointerPolicy   struct{ idle }
	selfHolding     struct{ Kids []selfHolding }
)

func (misspeltRequire) Require() []junban.Task { return nil }
func (misspeltOutputs) Outputs() junban.Target { return nil }
func (wrongPolicy) Policy() *junban.Policy     { return nil }
func (wrongReady) Ready() bool                 { return true }
func (*pointerPolicy) Policy() junban.Policy   { return junban.Policy{} }

type (
	requiring struct{}
	mixin     struct{ requiring }
	hiding    struct {
		junban.Base
		mixin
	}
	overriding struct {
		junban.Base
		mixin
	}
	readyA    struct{}
	readyB    struct{}
	ambiguous struct {
		idle
		readyA
		readyB
	}
)

func (requiring) Requires() []junban.Task          { return []junban.Task{idle{}} }
func (mixin) Run(context.Context) error            { return nil }
func (o overriding) Requires() []junban.Task       { return o.mixin.Requires() }
func (readyA) Ready(context.Context) (bool, error) { return true, nil }
func (readyB) Ready(context.Context) (bool, error) { return true, nil }

// Only these longer names reach the two methods.
var _ = []any{ambiguous{}.readyA.Ready, ambiguous{}.readyB.Ready}

func twin() junban.Task {
	type same struct{ idle }
	return same{}
}

func TestInvalidTasksAreRefusedWithTheRemedy(t *testing.T) {
	type same struct{ idle }
	loop := make([]selfHolding, 1)
	loop[0].Kids = loop
	for _, c := range []struct {
		want  string
		tasks []junban.Task
	}{
		{"is nil", []junban.Task{nil}},
		{"*junban_test.pair is nil", []junban.Task{(*pair)(nil)}},
		{`in the requirements of parent`, []junban.Task{&junban.Func{Name: "parent", After: []junban.Task{nil}}}},
		{"field v holds a *int", []junban.Task{box[*int]{}}},
		{"`junban:\"-\"`", []junban.Task{box[func()]{}}},
		{"field v holds a chan int", []junban.Task{box[map[string][]chan int]{}}},
		{"field v holds a interface {}", []junban.Task{box[any]{}}},
		{"holds itself", []junban.Task{boxed(loop)}},
		{"left-out field DB", []junban.Task{sharded[*int]{DB: new(int)}, sharded[*int]{DB: new(int)}}},
		{"left-out field DB", []junban.Task{sharded[string]{DB: "secret1"}, &sharded[string]{DB: "secret2"}}},
		{"left-out field DB", []junban.Task{onlyHandle{new(int)}, onlyHandle{new(int)}}},
		{"left-out field DB", []junban.Task{boxed[junban.Task](sharded[int]{DB: 1}), boxed[junban.Task](sharded[int]{DB: 2})}},
		{"two types are named junban_test.same", []junban.Task{same{}, twin()}},
		{`two different *Func are named "f"`, []junban.Task{&junban.Func{Name: "f"}, &junban.Func{Name: "f"}}},
		{"has no Name", []junban.Task{&junban.Func{}}},
		{"no target", []junban.Task{junban.External(nil)}},
		{"rename it to Requires", []junban.Task{misspeltRequire{}}},
		{"rename it to Output", []junban.Task{&misspeltOutputs{}}},
		{"Policy() junban.Policy", []junban.Task{wrongPolicy{}}},
		{"Ready(context.Context) (bool, error)", []junban.Task{wrongReady{}}},
		{"pointer receiver", []junban.Task{pointerPolicy{}}},
		{"Base hides that of junban_test.requiring", []junban.Task{hiding{}}},
		{"never call the Ready of junban_test.readyA", []junban.Task{ambiguous{}}},
		{"hold a pointer to it", []junban.Task{&struct{ junban.Func }{}}},
		{"path is empty", []junban.Task{newJob("a", nil).making(junban.File())}},
		{"working directory", []junban.Task{newJob("a", nil).making(junban.Dir(".."))}},
	} {
		report, err := junban.Run(t.Context(), c.tasks...)
		assert.ErrorIs(t, err, junban.ErrInvalidTask, c.want)
		assert.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "secret")
		assert.Zero(t, report.Len())
	}
	mustRun(t, junban.Workflow{}, &pointerPolicy{}, overriding{}, &overriding{})
}

func TestTasksLinkedThroughFieldsCostNoMoreThanTheirNumber(t *testing.T) {
	var level []junban.Task
	for range 15_000 { // spelt without sharing, the top task's ID would take 2^15000 steps
		level = []junban.Task{&linked{Name: "left", Deps: level}, &linked{Name: "right", Deps: level}}
	}
	require.Equal(t, 30_000, mustRun(t, junban.Workflow{}, level...).Count(junban.Succeeded))
}

func TestACycleThroughFieldsIsACycle(t *testing.T) {
	a, b := &linked{Name: "a"}, &linked{Name: "b"}
	a.Deps, b.Deps = []junban.Task{b}, []junban.Task{a}
	_, err := junban.Run(t.Context(), a)
	var cycle *junban.CycleError
	require.ErrorAs(t, err, &cycle)
	require.Len(t, cycle.Path, 3)
	require.Equal(t, cycle.Path[0], cycle.Path[2])
}

type changing[T any] struct {
	junban.Base
	Extra T
	Count int
}

func (c *changing[T]) Run(context.Context) error { c.Count++; return nil }

func TestATaskKeepsItsIdentityWhenRunChangesIt(t *testing.T) {
	flat, deep := &changing[int]{}, &changing[[]int]{}
	report := mustRun(t, junban.Workflow{}, flat, deep)
	for _, task := range []junban.Task{flat, deep, &changing[int]{}, &changing[[]int]{}} {
		assert.Contains(t, resultOf(t, report, task).ID, "Count=0")
	}
}
