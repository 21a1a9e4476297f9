-- +goose Up
ALTER TABLE runs ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE outputs ADD COLUMN peaks TEXT NOT NULL DEFAULT 'null';

-- changes counts those to an action, but for the progress of its approved rows.
ALTER TABLE actions ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
-- ruled is false if no row names who must approve it.
ALTER TABLE actions ADD COLUMN ruled BOOLEAN NOT NULL DEFAULT TRUE;
-- announced is 1 once an action has been announced as new, and 2 once as expiring.
ALTER TABLE actions ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;
CREATE INDEX actions_unannounced ON actions (announced, expires_at) WHERE status = 'pending';
CREATE INDEX actions_open ON actions (created_at) WHERE status IN ('pending', 'decided');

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
