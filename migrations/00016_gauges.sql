-- +goose Up

-- Requests that met their order already stored. Each process appends what it has counted; rows are kept for the longest span.
CREATE TABLE order_repeats (
    at         timestamptz NOT NULL,
    order_id   text NOT NULL,
    channel_id text NOT NULL,
    repeats    bigint NOT NULL CHECK (repeats > 0)
);
CREATE INDEX order_repeats_by_time ON order_repeats (at);

-- These bound the dashboard's reads by time, at next to no cost to a payment.
-- The multi form stays selective when a new row fills a gap among old ones.
CREATE INDEX orders_by_moment ON orders USING brin (created_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
CREATE INDEX attempts_by_moment ON attempts USING brin (started_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
CREATE INDEX receipts_by_moment ON receipts USING brin (recorded_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
CREATE INDEX notifications_by_moment ON notifications USING brin (received_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
CREATE INDEX model_calls_by_moment ON model_calls USING brin (started_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
CREATE INDEX model_tries_by_moment ON model_tries USING brin (started_at timestamptz_minmax_multi_ops) WITH (autosummarize = on);
