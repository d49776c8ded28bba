-- +goose Up

-- What a restored database has forgotten: all that happened from lost_from until lost_until.
CREATE TABLE recoveries (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    lost_from   timestamptz NOT NULL,
    lost_until  timestamptz NOT NULL,
    finished_at timestamptz
);
CREATE UNIQUE INDEX recoveries_one_unfinished ON recoveries ((true)) WHERE finished_at IS NULL;

-- A row stands until the gateway has answered for its subject: an order, refund or agreement, or a day's bill.
CREATE TABLE recovery_tasks (
    channel_id text NOT NULL REFERENCES channels,
    kind       text NOT NULL CHECK (kind IN ('order', 'refund', 'agreement', 'day')),
    subject    text NOT NULL,
    due_at     timestamptz NOT NULL,
    PRIMARY KEY (channel_id, kind, subject)
);
CREATE INDEX recovery_tasks_due ON recovery_tasks (channel_id, due_at);

-- A sealed value begins with its key's id, so a process that still has a replaced key can store nothing with it.
CREATE TABLE retired_keys (
    id         bytea PRIMARY KEY,
    retired_at timestamptz NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION refuse_retired_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM retired_keys WHERE starts_with(to_jsonb(NEW) ->> TG_ARGV[0], id::text)) THEN
        RAISE EXCEPTION 'the secret key has been rotated; restart this process with the new one'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NEW;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
DO $$
DECLARE
    sealed record;
BEGIN
    FOR sealed IN SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND starts_with(column_name, 'sealed_')
    LOOP
        EXECUTE format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE OF %I ON %I FOR EACH ROW EXECUTE FUNCTION refuse_retired_key(%L)',
            sealed.column_name || '_by_current_key', sealed.column_name, sealed.table_name, sealed.column_name);
    END LOOP;
END $$;
-- +goose StatementEnd
