-- +goose Up
ALTER TABLE runs ADD COLUMN thread TEXT NOT NULL DEFAULT '';
ALTER TABLE outputs ADD COLUMN thread TEXT NOT NULL DEFAULT 'null';

CREATE TABLE threads (
    id             TEXT PRIMARY KEY,
    tenant         TEXT NOT NULL,
    caller         TEXT NOT NULL,
    name           TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    used_at        INTEGER NOT NULL,
    -- The latest run has the thread to itself until it ends.
    run_id         TEXT NOT NULL DEFAULT '',
    scripts        INTEGER NOT NULL DEFAULT 0,
    file_count     INTEGER NOT NULL DEFAULT 0,
    file_bytes     INTEGER NOT NULL DEFAULT 0,

    -- image is empty if there are no variables. lost then says why, if there were any.
    image          TEXT NOT NULL DEFAULT '',
    lost           TEXT NOT NULL DEFAULT '',
    variable_bytes INTEGER NOT NULL DEFAULT 0,
    variables_at   INTEGER NOT NULL DEFAULT 0,
    header         BLOB,

    UNIQUE (tenant, caller, name)
);
CREATE INDEX threads_by_use ON threads (used_at);
CREATE INDEX threads_with_variables ON threads (variables_at) WHERE image <> '';

CREATE TABLE thread_chunks (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    n         INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (thread_id, n)
);

-- A file is its bytes as they are. modified is in nanoseconds, and a folder has no digest.
CREATE TABLE thread_files (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    path      TEXT NOT NULL,
    size      INTEGER NOT NULL,
    modified  INTEGER NOT NULL,
    inode     INTEGER NOT NULL,
    digest    TEXT NOT NULL,
    data      BLOB,
    PRIMARY KEY (thread_id, path)
);
