package sqltarget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/junban/junban"
)

// A catalogue is what decides where a PostgreSQL database has its markers.
type catalogue struct {
	// schemas are those with a table of markers, oldest table first, and the others on the path.
	schemas []schema
	user    string
	path    []string // the search_path, with the user's name for $user
}

type schema struct {
	name      string
	hasTable  bool
	personal  bool // it is named after a role, and so is on that role's default path
	canCreate bool
	canUse    bool // the schema, and its table if it has one
}

func (s schema) table() string { return quote(s.name) + ".junban_markers" }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// These tables can be read without any right on the schemas that they name.
const catalogueQuery = `SELECT n.nspname, c.oid IS NOT NULL,
	EXISTS (SELECT 1 FROM pg_catalog.pg_roles r WHERE r.rolname = n.nspname),
	pg_catalog.has_schema_privilege(n.oid, 'CREATE'),
	pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND (c.oid IS NULL OR pg_catalog.has_table_privilege(c.oid, 'SELECT')),
	current_user, pg_catalog.current_setting('search_path')
FROM pg_catalog.pg_namespace n
LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'junban_markers' AND c.relpersistence <> 't'
WHERE c.oid IS NOT NULL OR n.nspname = ANY (pg_catalog.current_schemas(FALSE))
ORDER BY c.oid`

var pathEntry = regexp.MustCompile(`"(?:[^"]|"")*"|[^,\s]+`)

func readCatalogue(ctx context.Context, db querier) (c catalogue, err error) {
	rows, err := db.QueryContext(ctx, catalogueQuery)
	if err != nil {
		return c, err
	}
	defer rows.Close()
	var path string
	for rows.Next() {
		var s schema
		if err := rows.Scan(&s.name, &s.hasTable, &s.personal, &s.canCreate, &s.canUse, &c.user, &path); err != nil {
			return c, err
		}
		c.schemas = append(c.schemas, s)
	}
	// current_schemas would leave out those that this role may not use.
	for _, name := range pathEntry.FindAllString(path, -1) {
		if len(name) > 1 && name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		} else {
			name = strings.ToLower(name)
		}
		if name == "$user" {
			name = c.user
		}
		c.path = append(c.path, name)
	}
	return c, rows.Err()
}

// onPath returns the first schema on the path that fits.
func (c catalogue) onPath(fits func(schema) bool) (schema, bool) {
	for _, name := range c.path {
		if at := slices.IndexFunc(c.schemas, func(s schema) bool { return s.name == name && fits(s) }); at >= 0 {
			return c.schemas[at], true
		}
	}
	return schema{}, false
}

// tables returns the tables that count, or nil if there is none yet. A path that
// depends on the role leads to every role's table, so that all see the same markers.
func (c catalogue) tables(chosen string) (tables []string, err error) {
	followsRole := slices.Contains(c.path, c.user)
	var counted, others []schema
	if s, ok := c.onPath(func(s schema) bool { return s.hasTable && (!followsRole || !s.personal) }); ok && chosen == "" {
		counted = append(counted, s)
	}
	for _, s := range c.schemas {
		switch {
		case !s.hasTable:
		case s.name == chosen || chosen == "" && followsRole && s.personal:
			counted = append(counted, s)
		case chosen == "":
			others = append(others, s)
		}
	}
	if counted == nil && others != nil {
		return nil, junban.Permanent(fmt.Errorf("this database has markers in %s, which is not on the search_path: call sqltarget.PostgresSchema "+
			"with that schema to share them, or with another to keep this program's loads apart", others[0].table()))
	}
	for _, s := range counted {
		if !s.canUse {
			return nil, junban.Permanent(fmt.Errorf("the role %s may not read the markers in %s: grant it USAGE on that schema and SELECT, INSERT and UPDATE "+
				"on that table, or call sqltarget.PostgresSchema with another schema to keep this program's loads apart", quote(c.user), s.table()))
		}
		tables = append(tables, s.table())
	}
	return tables, nil
}

// newTable prefers a schema that is the same for all roles.
func (c catalogue) newTable(chosen string) (string, error) {
	shared, _ := c.onPath(func(s schema) bool { return s.canUse && s.canCreate && !s.personal })
	first, _ := c.onPath(func(s schema) bool { return s.canUse && s.canCreate })
	if name := cmp.Or(chosen, shared.name, first.name); name != "" {
		return schema{name: name}.table(), nil
	}
	return "", junban.Permanent(errors.New("this role may create a table in no schema on its search_path: grant it USAGE and CREATE on one, or name one with sqltarget.PostgresSchema"))
}
