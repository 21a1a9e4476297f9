-- +goose Up
-- The row was approved on the reads that its plan was made from, so those are not made again.
ALTER TABLE action_rows ADD COLUMN as_shown BOOLEAN NOT NULL DEFAULT FALSE;
-- The row's server has refused it once, before any tool.
ALTER TABLE action_rows ADD COLUMN turned_away BOOLEAN NOT NULL DEFAULT FALSE;

-- What a row's result holds besides its value, as JSON.
ALTER TABLE action_rows ADD COLUMN envelope TEXT NOT NULL DEFAULT '{}';

-- id is the same in every copy of a state. restored_at is when it was last declared restored.
ALTER TABLE origin ADD COLUMN id TEXT NOT NULL DEFAULT '';
ALTER TABLE origin ADD COLUMN restored_at INTEGER NOT NULL DEFAULT 0;
UPDATE origin SET id = COALESCE((SELECT id FROM runs ORDER BY created_at, id LIMIT 1), hex(randomblob(16)));

-- The latest claim from each account and machine, which also keeps its serial in a file.
CREATE TABLE witnesses (
    name   TEXT PRIMARY KEY,
    serial INTEGER NOT NULL
);

-- A cookie from before this version could be had by any program on loopback.
DELETE FROM passes;

-- One row, which a host writes to find out whether there is room.
CREATE TABLE probe (filler BLOB);
INSERT INTO probe (filler) VALUES (NULL);

-- A file whose size is more than that of its data goes on in action_chunks.
ALTER TABLE action_files ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
CREATE TABLE action_chunks (
    action_id TEXT NOT NULL REFERENCES actions,
    revision  INTEGER NOT NULL,
    n         INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (action_id, revision, n)
);

-- Parts of a large action's newest revision, for display: its outlines, and from n = 1 its heavy rows.
CREATE TABLE action_views (
    action_id TEXT NOT NULL REFERENCES actions,
    n         INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (action_id, n)
);

-- What each row will change, as JSON, and the records that this was worked out from.
CREATE TABLE action_effects (
    action_id TEXT NOT NULL REFERENCES actions,
    n         INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    shown     BLOB NOT NULL,
    basis     BLOB,
    PRIMARY KEY (action_id, n)
);
