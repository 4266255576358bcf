package sqltarget_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/junban/junban/kit/targettest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
)

const rowsPerLoad = 20

// A source says where a database is.
type source struct{ driver, address string }

func (s source) connect() (*sqltarget.Database, error) {
	db, err := sql.Open(s.driver, s.address)
	if s.driver == "pgx" {
		_, schema, _ := strings.Cut(s.address, "&search_path=s")
		if schema != "" {
			return sqltarget.PostgresSchema(db, "test", "s"+schema), err
		}
		return sqltarget.Postgres(db, "test"), err
	}
	return sqltarget.SQLite(db, "test"), err
}

func (s source) open(t testing.TB) *sqltarget.Database {
	d, err := s.connect()
	require.NoError(t, err)
	t.Cleanup(func() { d.DB().Close() })
	return d
}

// load appends its rows, so a second load shows as duplicates.
func load(d *sqltarget.Database, midway func() error) *junban.Func {
	marker := d.Marker("sales", "2027-01-02")
	return &junban.Func{Name: "load", Target: marker, Do: func(ctx context.Context) error {
		return marker.Load(ctx, func(tx *sql.Tx) error {
			for i := range rowsPerLoad {
				if _, err := tx.ExecContext(ctx, "INSERT INTO sales VALUES ($1)", i); err != nil {
					return err
				}
			}
			return midway()
		})
	}}
}

func carryOn() error { return nil }

func force(junban.Task) bool { return true }

// TestMain also plays a process that hangs in the middle of a load.
func TestMain(m *testing.M) {
	if testserver.Role() == "" {
		os.Exit(m.Run())
	}
	d, err := source{os.Args[1], os.Args[2]}.connect()
	if err == nil {
		workflow := junban.Workflow{Force: func(junban.Task) bool { return testserver.Role() == "forced" }}
		_, err = workflow.Run(context.Background(), load(d, func() error {
			fmt.Println("midway")
			time.Sleep(time.Hour)
			return nil
		}))
	}
	panic(err)
}

// A fixture is a new database with an empty table, sales.
type fixture struct {
	*testing.T
	source source
	d      *sqltarget.Database
}

func (f fixture) rows() (n int) {
	require.NoError(f, f.d.DB().QueryRow("SELECT count(*) FROM sales").Scan(&n))
	return n
}

func (f fixture) exec(query string) {
	_, err := f.d.DB().Exec(query)
	require.NoError(f, err)
}

func (f fixture) exists(target junban.Target) bool {
	found, err := target.Exists(f.Context())
	require.NoError(f, err)
	return found
}

func (f fixture) run(w junban.Workflow, tasks ...junban.Task) *junban.Report {
	report, err := w.Run(f.Context(), tasks...)
	require.NoError(f, err)
	return report
}

func (f fixture) hangingLoad(role string) *testserver.Process {
	child := testserver.Start(f, testserver.Self(f, role, f.source.driver, f.source.address))
	testserver.Await(f, "the load", func() bool { return strings.Contains(child.Output(), "midway") })
	return child
}

// testDatabase holds one kind of database to every guarantee.
func testDatabase(t *testing.T, create func(testing.TB) source, unreachable source) {
	t.Run("Conformance", func(t *testing.T) {
		targettest.Run(t, func(t *testing.T) targettest.Store {
			d := create(t).open(t)
			return targettest.Store{
				Target: func(name string) junban.Target { return d.Marker(name) },
				Make: func(ctx context.Context, target junban.Target, _ string, midway func() error) error {
					return target.(sqltarget.Marker).Load(ctx, func(*sql.Tx) error { return midway() })
				},
				Unreachable: unreachable.open(t).Marker("a"),
			}
		})
	})
	for name, test := range map[string]func(fixture){
		"KilledLoadLeavesNoRows":                killedLoadLeavesNoRows,
		"KilledForceStaysDue":                   killedForceStaysDue,
		"RivalsLoadOnce":                        rivalsLoadOnce,
		"WaitForRivalCanBeCanceled":             waitForRivalCanBeCanceled,
		"RetryAfterCommitDoesNotReload":         retryAfterCommitDoesNotReload,
		"StaleLoadIsRedone":                     staleLoadIsRedone,
		"DroppedTableIsMadeAgain":               droppedTableIsMadeAgain,
		"PlanCreatesNoTable":                    planCreatesNoTable,
		"BulkCheckSpansQueries":                 bulkCheckSpansQueries,
		"NewerMarkerIsAnError":                  newerMarkerIsAnError,
		"EndingTheTransactionIsExplained":       endingTheTransactionIsExplained,
		"EarlyCommitIsNotALoad":                 earlyCommitIsNotALoad,
		"OlderAttemptCannotFinishWhatWasForced": olderAttemptCannotFinishWhatWasForced,
		"ForceSeesAnUncommittedLoad":            forceSeesAnUncommittedLoad,
		"DifferentLoadsDoNotFailEachOther":      differentLoadsDoNotFailEachOther,
		"OneConnectionIsEnough":                 oneConnectionIsEnough,
		"RolledBackLoadIsNotALoad":              rolledBackLoadIsNotALoad,
		"RivalsRecordOnlyWhatWasLoaded":         rivalsRecordOnlyWhatWasLoaded,
		"RetryReloadsAfterARivalsOtherInputs":   retryReloadsAfterARivalsOtherInputs,
		"MissingReceiptHidesNoChange":           missingReceiptHidesNoChange,
		"AcceptTakesADueLoadAsItIs":             acceptTakesADueLoadAsItIs,
		"RemoteWorkerRecordsItsLoad":            remoteWorkerRecordsItsLoad,
		"DamagedRecordIsNamed":                  damagedRecordIsNamed,
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{T: t, source: create(t)}
			f.d = f.source.open(t)
			f.exec("CREATE TABLE sales (n INTEGER)")
			test(f)
		})
	}
}

func killedLoadLeavesNoRows(f fixture) {
	f.hangingLoad("plain").Kill()
	f.run(junban.Workflow{}, load(f.d, carryOn))
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func killedForceStaysDue(f fixture) {
	f.run(junban.Workflow{}, load(f.d, carryOn))
	f.hangingLoad("forced").Kill()
	assert.Equal(f, rowsPerLoad, f.rows(), "the old rows are still there")
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

// rivalsLoadOnce also races to create the table of markers.
func rivalsLoadOnce(f fixture) {
	var loads atomic.Int32
	var rivals sync.WaitGroup
	for range 8 {
		d := f.source.open(f)
		rivals.Go(func() {
			_, err := junban.Run(f.Context(), load(d, func() error {
				loads.Add(1)
				time.Sleep(50 * time.Millisecond) // for the others to queue up
				return nil
			}))
			assert.NoError(f, err)
		})
	}
	rivals.Wait()
	assert.EqualValues(f, 1, loads.Load())
	assert.Equal(f, rowsPerLoad, f.rows())
}

func waitForRivalCanBeCanceled(f fixture) {
	f.hangingLoad("plain")
	ctx, cancel := context.WithTimeout(f.Context(), 200*time.Millisecond)
	defer cancel()
	assert.ErrorIs(f, load(f.d, carryOn).Do(ctx), context.DeadlineExceeded)
}

func retryAfterCommitDoesNotReload(f fixture) {
	file, marker, attempts := junban.File(f.TempDir(), "receipt"), load(f.d, carryOn), 0
	task := &junban.Func{Name: "both", Target: junban.Targets{marker.Target, file}, Do: func(ctx context.Context) error {
		if err := marker.Do(ctx); err != nil {
			return err
		}
		if attempts++; attempts == 1 {
			return errors.New("after the commit")
		}
		return junban.SaveJSON(ctx, file, "done")
	}}
	f.run(junban.Workflow{Defaults: junban.Policy{Retries: 1, Backoff: time.Millisecond}}, task)
	assert.Equal(f, 2, attempts)
	assert.Equal(f, rowsPerLoad, f.rows())
}

func staleLoadIsRedone(f fixture) {
	input := junban.File(f.TempDir(), "input")
	workflow := junban.Workflow{Fingerprints: f.TempDir()}
	task := load(f.d, carryOn)
	task.After = []junban.Task{junban.External(input)}
	for _, content := range []string{"one", "one", "changed"} {
		require.NoError(f, junban.SaveJSON(f.Context(), input, content))
		f.run(workflow, task)
	}
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

func droppedTableIsMadeAgain(f fixture) {
	f.run(junban.Workflow{}, load(f.d, carryOn))
	require.Equal(f, 1, f.run(junban.Workflow{}, load(f.d, carryOn)).Count(junban.Skipped))
	f.exec("DROP TABLE junban_markers")
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

func planCreatesNoTable(f fixture) {
	report, err := junban.Workflow{Force: force}.Plan(f.Context(), load(f.d, carryOn))
	require.NoError(f, err)
	assert.Equal(f, 1, report.Count(junban.Pending))
	_, err = f.d.DB().Exec("SELECT * FROM junban_markers")
	assert.ErrorContains(f, err, "junban_markers")
}

// markEven stores the markers "0", "2", ... below n, and returns all the targets below n.
func markEven(t testing.TB, d *sqltarget.Database, n int) []junban.Target {
	require.NoError(t, d.Marker("0").Load(t.Context(), func(tx *sql.Tx) error {
		_, err := tx.Exec(fmt.Sprintf(`WITH RECURSIVE even(n) AS (SELECT 2 UNION ALL SELECT n + 2 FROM even WHERE n + 2 < %d)
			INSERT INTO junban_markers SELECT CAST(n AS TEXT), 1, FALSE, 'id', CURRENT_TIMESTAMP FROM even`, n))
		return err
	}))
	targets := make([]junban.Target, n)
	for i := range targets {
		targets[i] = d.Marker(fmt.Sprint(i))
	}
	return targets
}

func bulkCheckSpansQueries(f fixture) {
	targets := markEven(f, f.d, 1201)
	f.exec("UPDATE junban_markers SET owed = TRUE WHERE name = '600'")
	found, err := f.d.Marker("0").ExistAll(f.Context(), targets)
	require.NoError(f, err)
	for i := range targets {
		require.Equal(f, i%2 == 0 && i != 600, found[i], i)
	}
}

func newerMarkerIsAnError(f fixture) {
	f.run(junban.Workflow{}, load(f.d, carryOn))
	f.exec("UPDATE junban_markers SET format = 3")
	_, err := junban.Run(f.Context(), load(f.d, carryOn))
	assert.ErrorContains(f, err, "newer version")
}

func endingTheTransactionIsExplained(f fixture) {
	err := f.d.Marker("a").Load(f.Context(), (*sql.Tx).Rollback)
	assert.ErrorContains(f, err, "leave Commit and Rollback to Load")
}

func earlyCommitIsNotALoad(f fixture) {
	for name, commit := range map[string]func(*sql.Tx) error{
		"method":    (*sql.Tx).Commit,
		"statement": func(tx *sql.Tx) error { _, err := tx.Exec("COMMIT"); return err },
	} {
		marker := f.d.Marker(name)
		require.Error(f, marker.Load(f.Context(), func(tx *sql.Tx) error {
			_ = commit(tx) // SQLite refuses it
			return errors.New("in the second batch")
		}))
		assert.False(f, f.exists(marker), name)
	}
}

func rolledBackLoadIsNotALoad(f fixture) {
	marker := f.d.Marker("a")
	err := marker.Load(f.Context(), func(tx *sql.Tx) error { _, err := tx.Exec("ROLLBACK"); return err })
	assert.ErrorContains(f, err, "its transaction ended too early")
	assert.False(f, f.exists(marker))
}

// failForce leaves the load due, as a forced run in another process would if it were killed.
func (f fixture) failForce() {
	task := load(f.source.open(f), carryOn)
	task.Do = func(context.Context) error { return errors.New("killed") }
	_, err := junban.Workflow{Force: force}.Run(f.Context(), task)
	assert.ErrorContains(f, err, "killed")
}

func olderAttemptCannotFinishWhatWasForced(f fixture) {
	task := load(f.d, carryOn)
	_, err := junban.Run(f.Context(), &junban.Func{Name: "slow", Target: task.Target, Do: func(ctx context.Context) error {
		f.failForce()
		return task.Do(ctx)
	}})
	assert.ErrorContains(f, err, "another run has forced it")
	assert.Zero(f, f.rows())
	f.run(junban.Workflow{}, task)
	assert.Equal(f, rowsPerLoad, f.rows())
}

func forceSeesAnUncommittedLoad(f fixture) {
	var forcing sync.WaitGroup
	task := load(f.d, func() error {
		forcing.Go(f.failForce)
		time.Sleep(200 * time.Millisecond) // for it to get ahead, if it does not wait
		return nil
	})
	require.NoError(f, task.Do(f.Context()))
	forcing.Wait()
	assert.False(f, f.exists(task.Target))
}

func differentLoadsDoNotFailEachOther(f fixture) {
	var loads []junban.Task
	for i := range 40 {
		marker := f.d.Marker(fmt.Sprint(i))
		loads = append(loads, &junban.Func{Name: marker.String(), Target: marker, Do: func(ctx context.Context) error {
			return marker.Load(ctx, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO sales VALUES ($1)", i)
				return err
			})
		}})
	}
	f.run(junban.Workflow{Concurrency: 8}, loads...)
	f.run(junban.Workflow{Concurrency: 8, Force: force}, loads...)
	assert.Equal(f, 2*len(loads), f.rows())
}

func oneConnectionIsEnough(f fixture) {
	f.d.DB().SetMaxOpenConns(1)
	f.run(junban.Workflow{Force: force}, load(f.d, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func benchmarkChecks(b *testing.B, d *sqltarget.Database) {
	targets := markEven(b, d, 10_000)
	b.Run("OneByOne", func(b *testing.B) {
		for b.Loop() {
			for _, target := range targets {
				_, err := target.Exists(b.Context())
				require.NoError(b, err)
			}
		}
	})
	b.Run("Bulk", func(b *testing.B) {
		for b.Loop() {
			_, err := d.Marker("0").ExistAll(b.Context(), targets)
			require.NoError(b, err)
		}
	})
}
