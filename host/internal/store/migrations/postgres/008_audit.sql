-- +goose Up
CREATE INDEX audit_by_action ON audit (action_id, seq) WHERE action_id <> '';

-- Every search reads the index's list of pending entries, so that is kept short.
CREATE TABLE audit_terms (
    key   BIGINT PRIMARY KEY,
    terms TEXT[] COLLATE "C" NOT NULL
);
CREATE INDEX audit_by_term ON audit_terms USING gin (terms) WITH (gin_pending_list_limit = 512);

CREATE TABLE audit_indexed (
    key  BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_indexed (key, hash) VALUES (0, '');

CREATE TABLE checkpoints (
    public_key TEXT PRIMARY KEY,
    note       TEXT NOT NULL
);

CREATE TABLE moves (
    n    BIGINT PRIMARY KEY,
    id   TEXT NOT NULL,
    step TEXT NOT NULL,
    peer TEXT NOT NULL
);
