-- Tells this project's receipts in a target from those of another.
CREATE TABLE project (identity TEXT NOT NULL);
INSERT INTO project VALUES (lower(hex(randomblob(6))));

-- A window, which stays for good, or a run that was started by hand and has no window. Times are seconds.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL,
    window_start INTEGER,
    window_end INTEGER,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- The latest attempt's number in the history.
    history INTEGER,
    error TEXT,
    -- JSON: the file, the configuration and the values that a run by hand was started with.
    call TEXT,
    -- The deployment of an attempt that is under way or was interrupted, which the next one keeps.
    deployment INTEGER,
    -- Whether a finished step may have changed anything.
    has_acted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (task, window_start)
);
CREATE INDEX unfinished ON runs (task, window_start) WHERE state <> 'succeeded';

-- How far an unfinished run has come. A slot belongs to one commit until it is known to have happened.
CREATE TABLE notes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    path TEXT NOT NULL,
    note TEXT NOT NULL,
    slot INTEGER UNIQUE,
    PRIMARY KEY (run, path)
) WITHOUT ROWID;

-- All time from `since` to `frontier` lies in some window.
CREATE TABLE schedules (
    task TEXT PRIMARY KEY,
    file TEXT NOT NULL,
    configuration TEXT NOT NULL,
    since INTEGER NOT NULL,
    frontier INTEGER NOT NULL
);

CREATE TABLE data (
    configuration TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT,
    PRIMARY KEY (configuration, name)
) WITHOUT ROWID;
