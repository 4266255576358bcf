package history

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/junban/junban"
)

// LastFailures returns the error of each of these Go tasks that failed, or was blocked, in the last run that settled it.
func (s *Store) LastFailures(ctx context.Context, ids []string) (map[string]string, error) {
	type row struct {
		id, failure string
		state       junban.State
		run         int64
	}
	names, _ := json.Marshal(ids) // text always has a JSON
	failures := map[string]string{}
	return failures, s.read(ctx, func(tx *sql.Tx) error {
		// With max, SQLite takes the other columns from the row that has it.
		rows, err := collect(tx, func(r *row) []any { return []any{&r.id, &r.failure, (*uint8)(&r.state), &r.run} },
			`SELECT name, coalesce(nullif(error, ''), reason, ''), state, max(run) FROM tasks
			WHERE run >= (SELECT min(id) FROM runs WHERE counts ->> 'failed' > 0) AND state BETWEEN ? AND ?
			AND name IN (SELECT value FROM json_each(?)) GROUP BY name`, int(junban.Succeeded), int(junban.Blocked), string(names))
		for _, r := range rows {
			if r.state == junban.Failed || r.state == junban.Blocked {
				failures[r.id] = r.failure
			}
		}
		return err
	})
}
