-- +goose Up
CREATE INDEX audit_by_action ON audit (action_id, seq) WHERE action_id <> '';

-- The terms of the audit records, with spaces between. The rowid is a key that the host makes from a record's number.
CREATE VIRTUAL TABLE audit_terms USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii);
-- A search skips through a common term's records page by page, so smaller pages let it skip more.
INSERT INTO audit_terms (audit_terms, rank) VALUES ('pgsz', 1000);

-- One row, which has the last key in audit_terms, and the hash of its record.
CREATE TABLE audit_indexed (
    key  INTEGER NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_indexed (key, hash) VALUES (0, '');

-- The latest checkpoint that each key has signed.
CREATE TABLE checkpoints (
    public_key TEXT PRIMARY KEY,
    note       TEXT NOT NULL
);

-- The moves that this database has taken part in. The latest says whether it may be used.
CREATE TABLE moves (
    n    INTEGER PRIMARY KEY,
    id   TEXT NOT NULL,
    step TEXT NOT NULL,
    -- peer is the other database: a folder, or an address without its credentials.
    peer TEXT NOT NULL
);
