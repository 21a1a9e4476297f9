-- +goose Up
ALTER TABLE runs ADD COLUMN ended_at INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET ended_at = COALESCE((SELECT max(expires_at) FROM actions WHERE run_id = runs.id), created_at) WHERE status IN ('completed', 'failed', 'cancelled');
CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at > 0;

-- One row, which tells a restored copy from the database that it was taken of.
CREATE TABLE origin (mark TEXT NOT NULL);
INSERT INTO origin (mark) VALUES ('');

CREATE INDEX runs_waiting ON runs (caller) WHERE status = 'awaiting_approval';
