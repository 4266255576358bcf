package history

const (
	historyDir    = "history"
	databaseFile  = "history.db"
	schemaVersion = len(migrations)
	pageSize      = 4096
)

// migrations[n] takes a database from version n to the next.
var migrations = [...]string{version1, version2}

// Times are microseconds since 1970, and a state is the number of a junban.State. A task has no index but its key,
// since each one would slow recording, and a run's rows lie together.
const version1 = `
PRAGMA page_size = 4096;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;

CREATE TABLE clock (revision INTEGER NOT NULL);
INSERT INTO clock VALUES (0);

CREATE TABLE runs (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	revision  INTEGER NOT NULL,
	name      TEXT NOT NULL,
	flow      TEXT NOT NULL,
	flow_run  TEXT NOT NULL,
	status    TEXT NOT NULL,
	cause     TEXT NOT NULL, -- the Trigger
	started   INTEGER NOT NULL,
	updated   INTEGER NOT NULL,
	ended     INTEGER,
	scheduled INTEGER,
	eta       INTEGER,
	error     TEXT NOT NULL,
	resumes   INTEGER NOT NULL,
	from_job  TEXT NOT NULL,
	params    TEXT NOT NULL, -- JSON
	counts    TEXT NOT NULL, -- JSON: tasks by state
	canceling INTEGER NOT NULL DEFAULT 0,
	continued INTEGER NOT NULL DEFAULT 0 -- 1 once it is resumed; if it was missed, the run that made it up
);
CREATE INDEX runs_by_flow ON runs (flow);
CREATE INDEX runs_by_flow_run ON runs (flow, flow_run);
CREATE INDEX runs_by_flow_status ON runs (flow, status);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_revision ON runs (revision);

CREATE TABLE types (
	run      INTEGER NOT NULL,
	type     TEXT NOT NULL,
	counts   TEXT NOT NULL, -- JSON: tasks by state
	requires TEXT NOT NULL, -- JSON: types
	seconds  REAL NOT NULL,
	started  INTEGER,
	ended    INTEGER,
	PRIMARY KEY (run, type)
) WITHOUT ROWID;

CREATE TABLE tasks (
	run      INTEGER NOT NULL,
	task     INTEGER NOT NULL,
	revision INTEGER NOT NULL,
	state    INTEGER NOT NULL,
	attempts INTEGER NOT NULL,
	started  INTEGER,
	ended    INTEGER,
	type     TEXT NOT NULL,
	name     TEXT NOT NULL,
	job      TEXT,
	position TEXT, -- JSON
	requires TEXT, -- JSON: tasks
	reason   TEXT,
	error    TEXT,
	PRIMARY KEY (run, task)
) WITHOUT ROWID;

-- Only for tasks that were retried: an only attempt is told by its task's row.
CREATE TABLE attempts (
	run     INTEGER NOT NULL,
	task    INTEGER NOT NULL,
	number  INTEGER NOT NULL,
	state   INTEGER NOT NULL,
	started INTEGER NOT NULL,
	ended   INTEGER,
	error   TEXT,
	PRIMARY KEY (run, task, number)
) WITHOUT ROWID;

-- A row holds the consecutive lines, first to last, that one attempt logged within a millisecond.
CREATE TABLE logs (
	run     INTEGER NOT NULL,
	first   INTEGER NOT NULL,
	last    INTEGER NOT NULL,
	task    INTEGER NOT NULL,
	attempt INTEGER NOT NULL,
	time    INTEGER NOT NULL,
	level   TEXT NOT NULL,
	stream  TEXT NOT NULL,
	lines   BLOB NOT NULL
);
CREATE INDEX logs_by_run ON logs (run, last);
CREATE INDEX logs_by_task ON logs (run, task, last);

PRAGMA user_version = 1;
COMMIT;
`

// Version 2 keeps the text of logs out of the database, and has typed causes. Rows of version 1 stay as they are.
const version2 = `
BEGIN IMMEDIATE;

-- With a file, a row's lines are empty. They are the size bytes at that place in it, which had that CRC-32.
ALTER TABLE logs ADD COLUMN file INTEGER; -- in log_files; 0 is the run's own, logs/ID.log
ALTER TABLE logs ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN crc INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN note TEXT NOT NULL DEFAULT '';

ALTER TABLE runs ADD COLUMN detail TEXT; -- JSON: a RunDetail
ALTER TABLE tasks ADD COLUMN why TEXT; -- the kind of its Cause
ALTER TABLE tasks ADD COLUMN detail TEXT; -- JSON: a TaskDetail, and the rest of its Cause
CREATE INDEX runs_by_time ON runs (flow, scheduled);

CREATE TABLE log_files (
	run  INTEGER NOT NULL,
	file INTEGER NOT NULL,
	path TEXT NOT NULL, -- from the state directory, if it is in there
	PRIMARY KEY (run, file)
) WITHOUT ROWID;

PRAGMA user_version = 2;
COMMIT;
`
