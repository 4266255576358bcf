package registry_test

import (
	"context"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/registry"
)

type idle struct{ junban.Base }

func (idle) Run(context.Context) error { return nil }

type Login struct {
	User     string
	Password string `junban:"-"`
}

type Load struct {
	idle
	Login
	Day       junban.Date `help:"the day to load"`
	BatchSize int
	HTTPProxy string `json:"-"`
	UserIDs   []uint64
	DB        *int `junban:"-"`
}

func (Load) Help() string { return "loads a day" }

type point struct{ X, Y int8 }

type Everything struct {
	idle
	Text    string
	Flag    bool
	Big     int64
	Ratio   float64
	Wait    time.Duration
	At      time.Time `required:"false"`
	Grid    map[point][2]float32
	Logins  []Login
	Inner   junban.Task
	ByValue Load `flag:"load"`
}

type Private struct {
	idle
	shard int
}

type ByPointer struct {
	junban.Base
	N int `required:"true"`
}

func (*ByPointer) Run(context.Context) error { return nil }

var day = junban.NewDate(2027, 1, 2)

func newRegistry(t testing.TB, db *int) *registry.Registry {
	r, err := registry.New(Load{BatchSize: 100, UserIDs: []uint64{7}, DB: db, Login: Login{Password: "ours"}}, Everything{}, Private{}, &ByPointer{})
	require.NoError(t, err)
	return r
}

func build(t *testing.T, r *registry.Registry, name string, values map[string]any) (junban.Task, error) {
	typ, err := r.Lookup(name)
	require.NoError(t, err)
	return typ.Build(values)
}

func TestFieldsAreDescribed(t *testing.T) {
	typ, err := newRegistry(t, nil).Lookup("load")
	require.NoError(t, err)
	assert.Equal(t, "loads a day", typ.Help)
	assert.Equal(t, []registry.Field{
		{Name: "User", Flag: "user", Kind: registry.String},
		{Name: "Day", Flag: "day", Kind: registry.Date, Help: "the day to load", Required: true},
		{Name: "BatchSize", Flag: "batch-size", Kind: registry.Int, Default: "100"},
		{Name: "HTTPProxy", Flag: "http-proxy", Kind: registry.String},
		{Name: "UserIDs", Flag: "user-ids", Kind: registry.List, Elem: registry.Int, Default: `["7"]`},
	}, typ.Fields)
}

func TestBuildStartsFromThePrototypeAndLeavesItAlone(t *testing.T) {
	db := new(int)
	r := newRegistry(t, db)
	task, err := build(t, r, "Load", map[string]any{"day": "2027-01-02", "user_ids": "[18446744073709551615]", "batch-size": 1e6})
	require.NoError(t, err)
	assert.Equal(t, Load{Day: day, BatchSize: 1e6, UserIDs: []uint64{math.MaxUint64}, DB: db, Login: Login{Password: "ours"}}, task)

	task, err = build(t, r, "Load", map[string]any{"Day": day})
	require.NoError(t, err)
	assert.Equal(t, []uint64{7}, task.(Load).UserIDs)

	task, err = build(t, r, "ByPointer", map[string]any{"N": 3})
	require.NoError(t, err)
	assert.Equal(t, &ByPointer{N: 3}, task)
}

func TestBuildReportsEveryBadValue(t *testing.T) {
	_, err := build(t, newRegistry(t, nil), "Load", map[string]any{
		"BatchSze": 1, "BatchSize": "many", "Password": "x", "UserIDs": []any{1, -1}, "User": []any{},
	})
	assert.Equal(t, []string{
		`field BatchSize: "many" is not a whole number that fits int`,
		`unknown field "BatchSze"; did you mean "BatchSize"?`,
		`unknown field "Password"`,
		`field User: must be a single value, not a list or a map`,
		`field UserIDs: item 2: "-1" is not a whole number that fits uint64`,
		`field Day is required`,
	}, strings.Split(err.Error(), "\n"))
}

func TestLookupSaysWhatIsWrong(t *testing.T) {
	_, err := newRegistry(t, nil).Lookup("Lode")
	assert.EqualError(t, err, `unknown task type "Lode"; did you mean "Load"?`)
	_, err = (*registry.Registry)(nil).Lookup("Load")
	assert.ErrorContains(t, err, "no task types")
}

func TestBadPrototypesAreRefused(t *testing.T) {
	type handle struct {
		idle
		DB *int
	}
	for want, prototypes := range map[string][]junban.Task{
		"registered twice": {Load{}, &Load{}},
		"not nil":          {(*Load)(nil)},
		"a struct":         {nil},
		"give the task":    {&junban.Func{Name: "f"}},
		"field DB":         {handle{}},
	} {
		_, err := registry.New(prototypes...)
		assert.ErrorContains(t, err, want)
	}
}

func TestLeftOutFieldsNeverTravel(t *testing.T) {
	secret := Load{Day: day, DB: new(int), Login: Login{User: "u", Password: "hunter2"}}
	data, err := newRegistry(t, nil).Encode(Everything{Inner: secret, ByValue: secret, Logins: []Login{secret.Login}})
	require.NoError(t, err)
	assert.NotContains(t, string(data), "hunter2")

	workerDB := new(int)
	task, err := newRegistry(t, workerDB).Decode(data)
	require.NoError(t, err)
	for _, load := range []Load{task.(Everything).Inner.(Load), task.(Everything).ByValue} {
		assert.Same(t, workerDB, load.DB)
		assert.Equal(t, Login{User: "u", Password: "ours"}, load.Login)
		assert.Zero(t, load.BatchSize, "a zero that was sent beats the default")
		assert.Nil(t, load.UserIDs)
	}
}

func TestValuesSurviveTheTrip(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	r := newRegistry(t, nil)
	sent := Everything{
		Text: "順番\x00<>", Flag: true, Big: math.MinInt64, Ratio: math.Inf(-1), Wait: time.Hour + 1,
		At: time.Date(2026, 11, 1, 1, 30, 0, 1, newYork).Add(time.Hour), Grid: map[point][2]float32{{1, -2}: {0.1, 3}},
		Inner: &ByPointer{N: 1}, ByValue: Load{Login: Login{Password: "ours"}},
	}
	data, err := r.Encode(sent)
	require.NoError(t, err)
	got, err := r.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, sent, got)
}

func TestTextTypesTravelAsText(t *testing.T) {
	type ping struct {
		idle
		Host netip.Addr
	}
	r, err := registry.New(ping{})
	require.NoError(t, err)
	task, err := build(t, r, "ping", map[string]any{"host": "127.0.0.1"})
	require.NoError(t, err)
	assert.True(t, task.(ping).Host.IsLoopback())
}

func TestCheckRefusesAnIdentityThatWouldChange(t *testing.T) {
	r := newRegistry(t, nil)
	require.NoError(t, r.Check(Private{}))
	assert.ErrorContains(t, r.Check(Private{shard: 2}), "export shard")
	assert.ErrorContains(t, r.Check(Everything{Text: "\xff"}), "valid UTF-8")
	assert.ErrorContains(t, r.Check(Everything{Inner: idle{}}), "field Inner: type registry_test.idle is not registered")
}

func TestDamagedOrNewerMessagesAreRefused(t *testing.T) {
	r := newRegistry(t, nil)
	data, err := r.Encode(Load{Day: day})
	require.NoError(t, err)
	for n := range data {
		_, err := r.Decode(data[:n])
		require.ErrorContains(t, err, "damaged")
	}
	_, err = r.Decode([]byte(`{"version":2}`))
	assert.ErrorContains(t, err, "format version 2")
}

func FuzzDecode(f *testing.F) {
	r := newRegistry(f, nil)
	seed, err := r.Encode(Everything{Inner: Load{Day: day}, Grid: map[point][2]float32{{}: {}}})
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if task, err := r.Decode(data); err == nil {
			require.NoError(t, r.Check(task))
		}
	})
}
