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
    profile         TEXT NOT NULL DEFAULT '',
    thread          TEXT NOT NULL DEFAULT '',

    status          TEXT NOT NULL,
    action_id       TEXT NOT NULL DEFAULT '',
    failure         TEXT NOT NULL DEFAULT 'null',
    ended_at        INTEGER NOT NULL DEFAULT 0,

    holder          TEXT NOT NULL DEFAULT '',
    fence           INTEGER NOT NULL DEFAULT 0,
    lease_until     INTEGER NOT NULL DEFAULT 0,
    deaths          INTEGER NOT NULL DEFAULT 0,

    UNIQUE (caller, idempotency_key)
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_held ON runs (holder) WHERE holder <> '';
CREATE INDEX runs_ready ON runs (created_at) WHERE status = 'running' AND holder = '';
CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at > 0;
CREATE INDEX runs_waiting ON runs (caller) WHERE status = 'awaiting_approval';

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
    calls    TEXT NOT NULL,
    peaks    TEXT NOT NULL DEFAULT 'null',
    thread   TEXT NOT NULL DEFAULT 'null'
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
    expires_at INTEGER NOT NULL,
    -- changes counts those to an action, but for the progress of its approved rows.
    changes    INTEGER NOT NULL DEFAULT 0,
    -- ruled is false if no row names who must approve it.
    ruled      BOOLEAN NOT NULL DEFAULT TRUE,
    -- announced is 1 once an action has been announced as new, and 2 once as expiring.
    announced  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX actions_by_run ON actions (run_id);
CREATE INDEX actions_by_status ON actions (status, expires_at);
CREATE INDEX actions_by_age ON actions (created_at);
CREATE INDEX actions_unannounced ON actions (announced, expires_at) WHERE status = 'pending';
CREATE INDEX actions_open ON actions (created_at) WHERE status IN ('pending', 'decided');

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

-- Notices that are still to be delivered.
CREATE TABLE notices (
    id        TEXT PRIMARY KEY,
    action_id TEXT NOT NULL,
    kind      TEXT NOT NULL,
    recipient TEXT NOT NULL,
    attempts  INTEGER NOT NULL,
    due_at    INTEGER NOT NULL
);
CREATE INDEX notices_by_time ON notices (due_at);

-- One-time links and browsers' cookies, by the SHA-256 of their text.
CREATE TABLE passes (
    hash       TEXT PRIMARY KEY,
    identity   TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    os_user    TEXT NOT NULL,
    credential TEXT NOT NULL,
    expires_at INTEGER NOT NULL
);

-- Where each host on this machine serves its pages.
CREATE TABLE inboxes (
    holder TEXT PRIMARY KEY,
    url    TEXT NOT NULL
);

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

-- One row, which tells a restored copy from the database that it was taken of.
CREATE TABLE origin (mark TEXT NOT NULL);
INSERT INTO origin (mark) VALUES ('');
