package sqltarget

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"
)

// endGrace is how long a canceled load waits for the database to end its transaction.
const endGrace = 5 * time.Second

// A transaction keeps its connection, which a dialect may have to set up for the commit.
type transaction struct {
	conn *sql.Conn
	tx   *sql.Tx
	ctx  context.Context // done endGrace after the load's
	stop func()

	restores []func()
	ended    atomic.Bool // it is known to have ended before Load's commit
}

func begin(ctx context.Context, db *sql.DB) (*transaction, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// Given ctx, database/sql would roll back in the background, and Load
	// could return while its locks were still held.
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(endGrace, cancel) })
	t := &transaction{conn: conn, ctx: lingering, stop: func() { stopWatching(); cancel() }}
	if t.tx, err = conn.BeginTx(lingering, nil); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// onClose adds a step that puts the connection back as it was.
func (t *transaction) onClose(restore func()) { t.restores = append(t.restores, restore) }

func (t *transaction) close() {
	if t.tx != nil {
		_ = t.tx.Rollback() // fails only after a commit, or on a dead connection
	}
	for _, restore := range t.restores {
		restore()
	}
	t.conn.Close()
	t.stop()
}
