-- +goose Up
ALTER TABLE action_rows ADD COLUMN as_shown BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE action_rows ADD COLUMN turned_away BOOLEAN NOT NULL DEFAULT FALSE;

-- What a row's result holds besides its value, as JSON.
ALTER TABLE action_rows ADD COLUMN envelope TEXT NOT NULL DEFAULT '{}';

-- An update gives the row another xmin, so the mark of an original is made anew. That of a restored copy stays wrong.
ALTER TABLE origin ADD COLUMN id TEXT NOT NULL DEFAULT '';
ALTER TABLE origin ADD COLUMN restored_at BIGINT NOT NULL DEFAULT 0;
UPDATE origin SET
    id = COALESCE((SELECT id FROM runs ORDER BY created_at, id LIMIT 1), gen_random_uuid()::text),
    mark = CASE WHEN mark = here || origin.xmin::text THEN here || txid_current() % 4294967296 ELSE mark END
FROM (SELECT system_identifier || '/' || 'origin'::regclass::oid || '/' AS here FROM pg_control_system()) AS place;

CREATE TABLE witnesses (
    name   TEXT PRIMARY KEY,
    serial BIGINT NOT NULL
);

DELETE FROM passes;

CREATE TABLE probe (filler BYTEA);
INSERT INTO probe (filler) VALUES (NULL);

ALTER TABLE action_files ADD COLUMN size BIGINT NOT NULL DEFAULT 0;
CREATE TABLE action_chunks (
    action_id TEXT NOT NULL REFERENCES actions,
    revision  INTEGER NOT NULL,
    n         INTEGER NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (action_id, revision, n)
);

CREATE TABLE action_views (
    action_id TEXT NOT NULL REFERENCES actions,
    n         INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (action_id, n)
);

-- What each row will change, as JSON, and the records that this was worked out from.
CREATE TABLE action_effects (
    action_id TEXT NOT NULL REFERENCES actions,
    n         INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    shown     BYTEA NOT NULL,
    basis     BYTEA,
    PRIMARY KEY (action_id, n)
);
