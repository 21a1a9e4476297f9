-- Times are Unix milliseconds, and 0 is none.

-- +goose Up
CREATE TABLE runs (
    id              TEXT PRIMARY KEY,
    caller          TEXT NOT NULL,
    tenant          TEXT NOT NULL,
    os_user         TEXT NOT NULL,
    credential      TEXT NOT NULL,
    idempotency_key TEXT,
    request_digest  TEXT NOT NULL,
    reason          TEXT NOT NULL,
    limits          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,

    status          TEXT NOT NULL,
    action_id       TEXT NOT NULL DEFAULT '',
    failure         TEXT NOT NULL DEFAULT 'null',

    holder          TEXT NOT NULL DEFAULT '',
    fence           INTEGER NOT NULL DEFAULT 0,
    lease_until     INTEGER NOT NULL DEFAULT 0,
    deaths          INTEGER NOT NULL DEFAULT 0,

    UNIQUE (caller, idempotency_key)
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_held ON runs (holder) WHERE holder <> '';
CREATE INDEX runs_ready ON runs (created_at) WHERE status = 'running' AND holder = '';

-- Large values stand apart from the rows that change often.
CREATE TABLE scripts (
    run_id TEXT PRIMARY KEY REFERENCES runs (id),
    code   BLOB,
    seed   BLOB NOT NULL
);

CREATE TABLE outputs (
    run_id   TEXT PRIMARY KEY REFERENCES runs (id),
    stdout   BLOB,
    stderr   BLOB,
    result   BLOB,
    usage    TEXT NOT NULL,
    calls    TEXT NOT NULL
);

CREATE TABLE journal (
    run_id TEXT NOT NULL REFERENCES runs (id),
    step   INTEGER NOT NULL,
    data   BLOB NOT NULL,
    PRIMARY KEY (run_id, step)
);

CREATE TABLE actions (
    id         TEXT PRIMARY KEY,
    run_id     TEXT NOT NULL REFERENCES runs (id),
    revision   INTEGER NOT NULL,
    digest     TEXT NOT NULL,
    status     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);
CREATE INDEX actions_by_run ON actions (run_id);
CREATE INDEX actions_by_status ON actions (status, expires_at);
CREATE INDEX actions_by_age ON actions (created_at);

CREATE TABLE action_files (
    action_id TEXT NOT NULL REFERENCES actions (id),
    revision  INTEGER NOT NULL,
    digest    TEXT NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (action_id, revision)
);

CREATE TABLE forecasts (
    action_id TEXT PRIMARY KEY REFERENCES actions (id),
    data      BLOB
);

CREATE TABLE action_rows (
    action_id    TEXT NOT NULL REFERENCES actions (id),
    n            INTEGER NOT NULL,
    tool         TEXT NOT NULL,
    fingerprint  TEXT NOT NULL,
    edited_by    TEXT NOT NULL DEFAULT '',
    status       TEXT NOT NULL,
    note         TEXT NOT NULL DEFAULT '',
    votes        TEXT NOT NULL DEFAULT 'null',
    decided_by   TEXT NOT NULL DEFAULT '',
    decided_at   INTEGER NOT NULL DEFAULT 0,
    digest       TEXT NOT NULL DEFAULT '',
    keep_going   BOOLEAN NOT NULL DEFAULT FALSE,
    attempts     INTEGER NOT NULL DEFAULT 0,
    started_at   INTEGER NOT NULL DEFAULT 0,
    finished_at  INTEGER NOT NULL DEFAULT 0,
    settled_by   TEXT NOT NULL DEFAULT '',
    error_kind   TEXT NOT NULL DEFAULT '',
    binary_items TEXT NOT NULL DEFAULT 'null',
    result       BLOB,
    PRIMARY KEY (action_id, n)
);
CREATE INDEX action_rows_by_status ON action_rows (action_id, status);
CREATE INDEX action_rows_by_call ON action_rows (fingerprint);

-- The columns after record are copies from it, for filters.
CREATE TABLE audit (
    seq       INTEGER PRIMARY KEY,
    prev      TEXT NOT NULL,
    hash      TEXT NOT NULL,
    format    INTEGER NOT NULL,
    record    TEXT NOT NULL,
    at        INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    actor     TEXT NOT NULL,
    run_id    TEXT NOT NULL,
    action_id TEXT NOT NULL,
    event     TEXT NOT NULL,
    tool      TEXT NOT NULL
);
CREATE INDEX audit_by_run ON audit (run_id);

-- The definition of each tool of a trusted server, as JSON in MCP's own form.
CREATE TABLE pins (
    source     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    digest     TEXT NOT NULL,
    definition BLOB NOT NULL,
    PRIMARY KEY (source, tool)
);

-- What can be learnt again. A kind ends in the version of its format.
CREATE TABLE cache (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    kept_at INTEGER NOT NULL,
    data    BLOB NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX cache_by_age ON cache (kept_at);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    identity   TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    note       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL
);

-- The newest claims that an OIDC issuer has made of each identity.
CREATE TABLE people (
    name      TEXT PRIMARY KEY,
    issued_at INTEGER NOT NULL,
    claims    TEXT NOT NULL
);

CREATE TABLE secrets (
    name       TEXT PRIMARY KEY,
    updated_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL
);
