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
		`field BatchSize: "many" is not a whole number`,
		`unknown field "BatchSze"; did you mean "BatchSize"?`,
		`unknown field "Password"`,
		`field User: must be a single value, not a list or a map`,
		`field UserIDs: item 2: "-1" is not a whole number from 0 to 18446744073709551615`,
		`field Day is required`,
	}, strings.Split(err.Error(), "\n"))
}

func TestMessagesShowNoGoTypeAndOnlyTheStartOfAValue(t *testing.T) {
	type odd struct {
		idle
		Small int8
		Port  uint16
		Ratio float32
		Day   junban.Date `required:"false"`
		Sizes map[string]int
		Pipes []chan int
		Inner *ByPointer
	}
	r, err := registry.New(odd{}, Private{})
	require.NoError(t, err)
	long, start := strings.Repeat("順", 5000), `"`+strings.Repeat("順", 80)+`…"`
	for _, c := range []struct {
		key   string
		value any
		want  string
	}{
		{"Small", 128, `field Small: "128" is not a whole number from -128 to 127`},
		{"Port", 65536, `field Port: "65536" is not a whole number from 0 to 65535`},
		{"Ratio", "1e39", `field Ratio: "1e39" is out of range`},
		{"Small", "one\ntwo", `field Small: "one…" is not a whole number`},
		{"Small", long, `field Small: ` + start + ` is not a whole number`},
		{"Day", long, `field Day: ` + start + ` is not a date; write it as YYYY-MM-DD, such as 2027-01-02`},
		{"Sizes", "{\nx" + long, `field Sizes: "{…" is not JSON for a value of kind map: invalid character 'x' looking for beginning of object key string`},
		{"Sizes", map[string]any{long: "x"}, `field Sizes: key ` + start + `: "x" is not a whole number`},
		{"Pipes", []any{1}, `field Pipes: item 1: cannot be set from text`},
		{"Inner", map[string]any{"type": "Private"}, `field Inner: cannot hold the task registry_test.Private`},
		{"Inner", map[string]any{"type": long}, `field Inner: unknown task type ` + start},
		{long, 1, `unknown field ` + start},
	} {
		_, err := build(t, r, "odd", map[string]any{c.key: c.value})
		assert.EqualError(t, err, c.want)
	}
	_, err = r.Decode([]byte(`{"version":"1"}`))
	assert.EqualError(t, err, "the encoded task is damaged: the value near byte 14 is of the wrong kind")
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
