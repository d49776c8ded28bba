-- +goose Up

-- A row stands while its switch is stopped.
CREATE TABLE stops (
    switch     text PRIMARY KEY,
    reason     text NOT NULL,
    actor_kind text NOT NULL,
    actor_name text NOT NULL,
    since      timestamptz NOT NULL
);

-- A row stands from when a breaker opens until the work that waited for it is due again.
CREATE TABLE breakers (
    id           text PRIMARY KEY,
    channel_id   text NOT NULL REFERENCES channels,
    operation    text NOT NULL,
    state        text NOT NULL CHECK (state IN ('open', 'trying', 'closed')),
    opened_at    timestamptz NOT NULL,
    trying_since timestamptz,
    -- One call at a time is let through while it is trying.
    trial_until  timestamptz,
    due_at       timestamptz NOT NULL
);

CREATE TABLE heartbeats (
    process    text NOT NULL,
    part       text NOT NULL,
    host       text NOT NULL,
    started_at timestamptz NOT NULL,
    beat_at    timestamptz NOT NULL,
    PRIMARY KEY (process, part)
);
