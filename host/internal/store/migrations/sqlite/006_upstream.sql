-- +goose Up
-- Who has signed in to which upstream server. The identity is empty for a sign-in that all share.
CREATE TABLE sign_ins (
    server         TEXT NOT NULL,
    tenant         TEXT NOT NULL,
    identity       TEXT NOT NULL,
    id             TEXT NOT NULL,
    binding        TEXT NOT NULL,
    account        TEXT NOT NULL,
    account_name   TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    expired        BOOLEAN NOT NULL,
    version        INTEGER NOT NULL,
    sealed         BLOB NOT NULL,
    renewing_until INTEGER NOT NULL,
    PRIMARY KEY (server, tenant, identity)
);

-- The sign-ins that a person has begun, and not yet come back from.
CREATE TABLE sign_in_flows (
    server     TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    identity   TEXT NOT NULL,
    state_hash TEXT NOT NULL UNIQUE,
    expires_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL,
    PRIMARY KEY (server, tenant, identity)
);

-- Each caller's latest JWT, which is kept only if some server's tokens are got in exchange for it.
CREATE TABLE subject_tokens (
    identity   TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL
);

-- The task that a row's call has become at its server, as JSON with its taskId and createdAt.
ALTER TABLE action_rows ADD COLUMN task TEXT NOT NULL DEFAULT '';
