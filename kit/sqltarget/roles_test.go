//go:build e2e && unix

package sqltarget_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releasedTable is the statement of the first release, with a place for the schema that it landed in.
const releasedTable = `CREATE TABLE %s.junban_markers (
	name TEXT PRIMARY KEY, format INTEGER NOT NULL, owed BOOLEAN NOT NULL, load_id TEXT NOT NULL, loaded_at TIMESTAMP WITH TIME ZONE NOT NULL)`

// testRoles gives alice and bob each a schema, and both the table public.sales.
func testRoles(t *testing.T, create func(testing.TB) source) {
	fixture{T: t, d: create(t).open(t)}.exec("CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; GRANT bob TO alice")
	for name, test := range map[string]func(fixture){
		"RolesShareTheirMarkers":         rolesShareTheirMarkers,
		"EachRolesReleasedMarkersCount":  eachRolesReleasedMarkersCount,
		"LoadMayChangeRoleAndPath":       loadMayChangeRoleAndPath,
		"MarkersOutOfReachAreAnError":    markersOutOfReachAreAnError,
		"NamedSchemasKeepLoadsApart":     namedSchemasKeepLoadsApart,
		"ReaderOfFinishedLoadsIsNoError": readerOfFinishedLoadsIsNoError,
		"RacingRolesMakeOneTable":        racingRolesMakeOneTable,
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{T: t, source: create(t)}
			f.d = f.source.open(t)
			f.exec(`CREATE SCHEMA AUTHORIZATION alice; CREATE SCHEMA AUTHORIZATION bob; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
				CREATE TABLE public.sales (n INTEGER); GRANT ALL ON sales TO alice, bob`)
			test(f)
		})
	}
}

func (f fixture) as(role, settings string) *sqltarget.Database {
	return source{"pgx", strings.Replace(f.source.address, "postgres@", role+"@", 1) + settings}.open(f)
}

func (f fixture) released(schema, marker string) {
	f.exec(fmt.Sprintf(releasedTable+"; INSERT INTO %[1]s.junban_markers VALUES ('%[2]s', 1, FALSE, 'ID', now())", schema, marker))
}

func (f fixture) share(schema string) {
	f.exec(fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO alice, bob; GRANT SELECT, INSERT, UPDATE ON %[1]s.junban_markers TO alice, bob", schema))
}

func rolesShareTheirMarkers(f fixture) {
	f.run(junban.Workflow{}, load(f.as("alice", ""), carryOn))
	_, err := junban.Run(f.Context(), load(f.as("bob", ""), carryOn))
	require.ErrorContains(f, err, `the role "bob" may not read the markers in "alice".junban_markers: grant it USAGE`)
	f.share("alice")
	f.run(junban.Workflow{}, load(f.as("bob", ""), carryOn))
	f.run(junban.Workflow{}, load(f.d, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func eachRolesReleasedMarkersCount(f fixture) {
	for schema, marker := range map[string]string{"alice": "a", "bob": "sales/2027-01-02", "public": "p"} {
		f.released(schema, marker)
		f.share(schema)
	}
	alice, bob := f.as("alice", ""), f.as("bob", "")
	for _, d := range []*sqltarget.Database{alice, bob} {
		assert.True(f, f.exists(junban.Targets{d.Marker("a"), d.Marker("p")}))
		f.run(junban.Workflow{}, load(d, carryOn))
	}
	require.Zero(f, f.rows())
	f.run(junban.Workflow{Force: force}, load(alice, carryOn))
	f.run(junban.Workflow{}, load(bob, carryOn))
	assert.Equal(f, rowsPerLoad, f.rows())
}

func loadMayChangeRoleAndPath(f fixture) {
	marker := f.as("alice", "").Marker("a")
	task := &junban.Func{Name: "load", Target: marker, Do: func(ctx context.Context) error {
		return marker.Load(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "SET LOCAL ROLE bob; SET LOCAL search_path = bob; INSERT INTO public.sales VALUES (1)")
			return err
		})
	}}
	f.run(junban.Workflow{}, task)
	f.run(junban.Workflow{}, task)
	assert.Equal(f, 1, f.rows())
}

func markersOutOfReachAreAnError(f fixture) {
	f.exec(`CREATE SCHEMA "E, TL"`)
	f.released(`"E, TL"`, "a")
	const onPath = "&search_path=%22E,%20TL%22,PUBLIC"
	_, err := f.as("bob", onPath).Marker("a").Exists(f.Context())
	assert.ErrorContains(f, err, "grant it USAGE")
	f.share(`"E, TL"`)
	assert.True(f, f.exists(f.as("bob", onPath).Marker("a")))
	_, err = f.as("bob", "").Marker("a").Exists(f.Context())
	assert.ErrorContains(f, err, `markers in "E, TL".junban_markers, which is not on the search_path: call sqltarget.PostgresSchema`)
	assert.True(f, f.exists(sqltarget.PostgresSchema(f.as("bob", "").DB(), "test", "E, TL").Marker("a")))
}

func namedSchemasKeepLoadsApart(f fixture) {
	for range 2 {
		for _, role := range []string{"alice", "bob"} {
			f.run(junban.Workflow{}, load(sqltarget.PostgresSchema(f.as(role, "").DB(), role, role), carryOn))
		}
	}
	assert.Equal(f, 2*rowsPerLoad, f.rows())
}

func readerOfFinishedLoadsIsNoError(f fixture) {
	f.released("public", "sales/2027-01-02")
	f.exec("GRANT SELECT ON junban_markers TO bob")
	f.run(junban.Workflow{}, load(f.as("bob", ""), carryOn))
	f.run(junban.Workflow{}, load(f.as("postgres", "&default_transaction_read_only=on"), carryOn))
	assert.Zero(f, f.rows())
}

func racingRolesMakeOneTable(f fixture) {
	done := make(chan error)
	for _, role := range []string{"alice", "bob"} {
		task := load(f.as(role, "&default_transaction_isolation=serializable"), carryOn)
		go func() { done <- task.Do(f.Context()) }()
	}
	assert.Contains(f, []error{<-done, <-done}, nil)
	assert.Equal(f, rowsPerLoad, f.rows())
}
