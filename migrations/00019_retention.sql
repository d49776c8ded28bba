-- +goose Up

-- How far each table's payloads have been cleared. It spares the busy tables an index for finding old rows.
CREATE TABLE retention_marks (
    table_name text PRIMARY KEY,
    through    bigint NOT NULL
);
