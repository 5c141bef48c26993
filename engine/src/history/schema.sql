-- Times are milliseconds since 1970 in UTC. `variables`, `given`, `record`, `flow` and `columns` hold JSON.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    file TEXT NOT NULL,
    status TEXT NOT NULL,
    trigger TEXT NOT NULL,
    started INTEGER NOT NULL,
    seconds REAL NOT NULL DEFAULT 0,
    window_start INTEGER,
    window_end INTEGER,
    configuration TEXT,
    version INTEGER,
    rows_read INTEGER NOT NULL DEFAULT 0,
    rows_loaded INTEGER NOT NULL DEFAULT 0,
    rows_rejected INTEGER NOT NULL DEFAULT 0,
    variables TEXT NOT NULL DEFAULT '{}',
    given TEXT NOT NULL DEFAULT '{}',
    error TEXT,
    steps_omitted INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_name_and_status ON runs (name, status);
CREATE INDEX runs_by_start ON runs (started, status, rows_loaded, rows_rejected);
CREATE INDEX runs_by_window ON runs (window_start, name) WHERE window_start IS NOT NULL;

CREATE TABLE steps (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    automap BLOB,
    -- By which a subscription's requests and a rejects file name the flow's run.
    flow_run TEXT,
    flow TEXT,
    PRIMARY KEY (run, number)
);
CREATE INDEX steps_by_flow_run ON steps (flow_run) WHERE flow_run IS NOT NULL;

-- A wide table's automap is large, and the same in run after run.
CREATE TABLE automaps (hash BLOB PRIMARY KEY, last_run INTEGER NOT NULL, columns TEXT NOT NULL);

CREATE TABLE lines (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, number)
) WITHOUT ROWID;

CREATE TABLE rejects (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, step INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX rejects_by_step ON rejects (run, step);

-- These outlive the runs, so that a metric's counter never falls.
CREATE TABLE totals (
    name TEXT NOT NULL COLLATE NOCASE,
    status TEXT NOT NULL,
    runs INTEGER NOT NULL,
    seconds REAL NOT NULL,
    rows_read INTEGER NOT NULL,
    rows_loaded INTEGER NOT NULL,
    rows_rejected INTEGER NOT NULL,
    last_end INTEGER NOT NULL,
    PRIMARY KEY (name, status)
) WITHOUT ROWID;

CREATE TRIGGER count_ended AFTER UPDATE OF status ON runs WHEN old.status = 'running' AND new.status <> 'running'
BEGIN
    INSERT INTO totals
    VALUES (new.name, new.status, 1, new.seconds, new.rows_read, new.rows_loaded, new.rows_rejected,
            new.started + CAST(new.seconds * 1000 AS INTEGER))
    ON CONFLICT DO UPDATE SET
        runs = runs + 1,
        seconds = seconds + excluded.seconds,
        rows_read = rows_read + excluded.rows_read,
        rows_loaded = rows_loaded + excluded.rows_loaded,
        rows_rejected = rows_rejected + excluded.rows_rejected,
        last_end = max(last_end, excluded.last_end);
END;
