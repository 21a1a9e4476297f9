-- The schema of SQLite's migrations up to the same number, where the columns are explained.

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
    created_at      BIGINT NOT NULL,
    status          TEXT NOT NULL,
    action_id       TEXT NOT NULL DEFAULT '',
    failure         TEXT NOT NULL DEFAULT 'null',
    holder          TEXT NOT NULL DEFAULT '',
    fence           BIGINT NOT NULL DEFAULT 0,
    lease_until     BIGINT NOT NULL DEFAULT 0,
    deaths          BIGINT NOT NULL DEFAULT 0,
    profile         TEXT NOT NULL DEFAULT '',
    thread          TEXT NOT NULL DEFAULT '',
    ended_at        BIGINT NOT NULL DEFAULT 0,
    UNIQUE (caller, idempotency_key)
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_held ON runs (holder) WHERE holder <> '';
CREATE INDEX runs_ready ON runs (created_at) WHERE status = 'running' AND holder = '';
CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at > 0;

CREATE TABLE scripts (
    run_id TEXT PRIMARY KEY REFERENCES runs (id),
    code   BYTEA,
    seed   BYTEA NOT NULL
);

CREATE TABLE outputs (
    run_id TEXT PRIMARY KEY REFERENCES runs (id),
    stdout BYTEA,
    stderr BYTEA,
    result BYTEA,
    usage  TEXT NOT NULL,
    calls  TEXT NOT NULL,
    peaks  TEXT NOT NULL DEFAULT 'null',
    thread TEXT NOT NULL DEFAULT 'null'
);

CREATE TABLE journal (
    run_id TEXT NOT NULL REFERENCES runs (id),
    step   BIGINT NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (run_id, step)
);

CREATE TABLE actions (
    id         TEXT PRIMARY KEY,
    run_id     TEXT NOT NULL REFERENCES runs (id),
    revision   BIGINT NOT NULL,
    digest     TEXT NOT NULL,
    status     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    changes    BIGINT NOT NULL DEFAULT 0,
    ruled      BOOLEAN NOT NULL DEFAULT TRUE,
    announced  BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX actions_by_run ON actions (run_id);
CREATE INDEX actions_by_status ON actions (status, expires_at);
CREATE INDEX actions_by_age ON actions (created_at);
CREATE INDEX actions_unannounced ON actions (announced, expires_at) WHERE status = 'pending';
CREATE INDEX actions_open ON actions (created_at) WHERE status IN ('pending', 'decided');

CREATE TABLE action_files (
    action_id TEXT NOT NULL REFERENCES actions (id),
    revision  BIGINT NOT NULL,
    digest    TEXT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (action_id, revision)
);

CREATE TABLE forecasts (
    action_id TEXT PRIMARY KEY REFERENCES actions (id),
    data      BYTEA
);

CREATE TABLE action_rows (
    action_id    TEXT NOT NULL REFERENCES actions (id),
    n            BIGINT NOT NULL,
    tool         TEXT NOT NULL,
    fingerprint  TEXT NOT NULL,
    edited_by    TEXT NOT NULL DEFAULT '',
    status       TEXT NOT NULL,
    note         TEXT NOT NULL DEFAULT '',
    votes        TEXT NOT NULL DEFAULT 'null',
    decided_by   TEXT NOT NULL DEFAULT '',
    decided_at   BIGINT NOT NULL DEFAULT 0,
    digest       TEXT NOT NULL DEFAULT '',
    keep_going   BOOLEAN NOT NULL DEFAULT FALSE,
    attempts     BIGINT NOT NULL DEFAULT 0,
    started_at   BIGINT NOT NULL DEFAULT 0,
    finished_at  BIGINT NOT NULL DEFAULT 0,
    settled_by   TEXT NOT NULL DEFAULT '',
    error_kind   TEXT NOT NULL DEFAULT '',
    binary_items TEXT NOT NULL DEFAULT 'null',
    result       BYTEA,
    PRIMARY KEY (action_id, n)
);
CREATE INDEX action_rows_by_status ON action_rows (action_id, status);
CREATE INDEX action_rows_by_call ON action_rows (fingerprint);

CREATE TABLE audit (
    seq       BIGINT PRIMARY KEY,
    prev      TEXT NOT NULL,
    hash      TEXT NOT NULL,
    format    BIGINT NOT NULL,
    record    TEXT NOT NULL,
    at        BIGINT NOT NULL,
    tenant    TEXT NOT NULL,
    actor     TEXT NOT NULL,
    run_id    TEXT NOT NULL,
    action_id TEXT NOT NULL,
    event     TEXT NOT NULL,
    tool      TEXT NOT NULL
);
CREATE INDEX audit_by_run ON audit (run_id);

CREATE TABLE pins (
    source     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    digest     TEXT NOT NULL,
    definition BYTEA NOT NULL,
    PRIMARY KEY (source, tool)
);

CREATE TABLE cache (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    kept_at BIGINT NOT NULL,
    data    BYTEA NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX cache_by_age ON cache (kept_at);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    identity   TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    note       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL
);

CREATE TABLE people (
    name      TEXT PRIMARY KEY,
    issued_at BIGINT NOT NULL,
    claims    TEXT NOT NULL
);

CREATE TABLE secrets (
    name       TEXT PRIMARY KEY,
    updated_at BIGINT NOT NULL,
    sealed     BYTEA NOT NULL
);

CREATE TABLE notices (
    id        TEXT PRIMARY KEY,
    action_id TEXT NOT NULL,
    kind      TEXT NOT NULL,
    recipient TEXT NOT NULL,
    attempts  BIGINT NOT NULL,
    due_at    BIGINT NOT NULL
);
CREATE INDEX notices_by_time ON notices (due_at);

CREATE TABLE passes (
    hash       TEXT PRIMARY KEY,
    identity   TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    os_user    TEXT NOT NULL,
    credential TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE inboxes (
    holder TEXT PRIMARY KEY,
    url    TEXT NOT NULL
);

CREATE TABLE threads (
    id             TEXT PRIMARY KEY,
    tenant         TEXT NOT NULL,
    caller         TEXT NOT NULL,
    name           TEXT NOT NULL,
    created_at     BIGINT NOT NULL,
    used_at        BIGINT NOT NULL,
    run_id         TEXT NOT NULL DEFAULT '',
    scripts        BIGINT NOT NULL DEFAULT 0,
    file_count     BIGINT NOT NULL DEFAULT 0,
    file_bytes     BIGINT NOT NULL DEFAULT 0,
    image          TEXT NOT NULL DEFAULT '',
    lost           TEXT NOT NULL DEFAULT '',
    variable_bytes BIGINT NOT NULL DEFAULT 0,
    variables_at   BIGINT NOT NULL DEFAULT 0,
    header         BYTEA,
    UNIQUE (tenant, caller, name)
);
CREATE INDEX threads_by_use ON threads (used_at);
CREATE INDEX threads_with_variables ON threads (variables_at) WHERE image <> '';

CREATE TABLE thread_chunks (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    n         BIGINT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (thread_id, n)
);

CREATE TABLE thread_files (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    path      TEXT NOT NULL,
    size      BIGINT NOT NULL,
    modified  BIGINT NOT NULL,
    inode     BIGINT NOT NULL,
    digest    TEXT NOT NULL,
    data      BYTEA,
    PRIMARY KEY (thread_id, path)
);

CREATE TABLE origin (
    mark TEXT NOT NULL
);

INSERT INTO origin (mark) SELECT system_identifier || '/' || 'origin'::regclass::oid || '/' || txid_current() % 4294967296 FROM pg_control_system();

-- Audit records that are committed, and not yet in the chain.
CREATE TABLE audit_queue (
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    record TEXT NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

CREATE INDEX runs_waiting ON runs (caller) WHERE status = 'awaiting_approval';
