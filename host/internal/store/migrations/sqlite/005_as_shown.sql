-- +goose Up
-- The row was approved on the reads that its plan was made from, so those are not made again.
ALTER TABLE action_rows ADD COLUMN as_shown BOOLEAN NOT NULL DEFAULT FALSE;
