-- +goose Up
-- The charts that a script has saved or shown, as a JSON list.
ALTER TABLE outputs ADD COLUMN images TEXT NOT NULL DEFAULT 'null';
