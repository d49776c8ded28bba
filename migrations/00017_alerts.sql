-- +goose Up

CREATE TABLE alerts (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind        text NOT NULL,
    -- Tells apart the alerts of one kind: a channel, a merchant, a switch or a part.
    subject     text NOT NULL,
    -- Null if it is about the whole installation.
    merchant_id bigint REFERENCES merchants,
    channel_id  text REFERENCES channels,
    records     integer NOT NULL,
    detail      text NOT NULL,
    since       timestamptz NOT NULL,
    -- Null while it has not yet lasted long enough to be told.
    fired_at    timestamptz,
    clear_since timestamptz,
    resolved_at timestamptz
);
CREATE UNIQUE INDEX alerts_one_open ON alerts (kind, subject) WHERE resolved_at IS NULL;
CREATE INDEX alerts_by_end ON alerts (resolved_at) WHERE resolved_at IS NOT NULL;

CREATE TABLE alert_destinations (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name            text NOT NULL CONSTRAINT alert_destinations_name_key UNIQUE,
    medium          text NOT NULL,
    language        text NOT NULL,
    signed          boolean NOT NULL,
    sealed_settings bytea NOT NULL,
    created_at      timestamptz NOT NULL
);

CREATE TABLE alert_messages (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id       bigint NOT NULL REFERENCES alerts ON DELETE CASCADE,
    destination_id bigint REFERENCES alert_destinations ON DELETE SET NULL,
    -- Its name, which outlasts it.
    destination    text NOT NULL,
    news           text NOT NULL CHECK (news IN ('firing', 'recovered')),
    outcome        text NOT NULL DEFAULT 'waiting' CHECK (outcome IN ('waiting', 'delivered', 'gave_up')),
    tries          integer NOT NULL DEFAULT 0,
    failure        text NOT NULL DEFAULT '',
    created_at     timestamptz NOT NULL,
    tried_at       timestamptz,
    -- The next try, or the end of the lease of one under way.
    due_at         timestamptz NOT NULL,
    CONSTRAINT alert_messages_once UNIQUE (alert_id, destination_id, news)
);
CREATE INDEX alert_messages_due ON alert_messages (due_at) WHERE outcome = 'waiting';
CREATE INDEX alert_messages_by_try ON alert_messages (destination_id, tried_at);

-- One row. Whoever evaluates the rules holds its lock.
CREATE TABLE alert_watch (
    only_row      boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    evaluated_at  timestamptz,
    verify_due_at timestamptz,
    verified_at   timestamptz,
    -- What the latest verify found.
    breaches      integer NOT NULL DEFAULT 0,
    breached      text NOT NULL DEFAULT ''
);
INSERT INTO alert_watch DEFAULT VALUES;
