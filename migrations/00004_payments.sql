-- +goose Up

CREATE TABLE orders (
    id               text PRIMARY KEY,
    seq              bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id      bigint NOT NULL,
    order_no         text NOT NULL,
    scene            text NOT NULL,
    customer         text NOT NULL,
    amount           bigint NOT NULL CHECK (amount > 0),
    currency         text NOT NULL,
    subject          text NOT NULL,
    channel_id       text NOT NULL,
    method           text NOT NULL,
    agreement_no     text NOT NULL,
    grants           jsonb NOT NULL,
    expires_in       integer NOT NULL,
    return_url       text NOT NULL,
    out_trade_no     text NOT NULL UNIQUE CHECK (out_trade_no ~ '^[A-Z0-9]+$' AND length(out_trade_no) <= 32),
    status_token     text NOT NULL UNIQUE,
    created_at       timestamptz NOT NULL,
    expires_at       timestamptz NOT NULL,
    payable_until    timestamptz NOT NULL,

    status           text NOT NULL CHECK (status IN
        ('processing', 'pending', 'unconfirmed', 'paid', 'failed', 'closed', 'refunding', 'refunded')),
    updated_at       timestamptz NOT NULL,
    pay_url          text NOT NULL,
    trade_no         text NOT NULL,
    failure_code     text NOT NULL,
    failure_message  text NOT NULL,
    settled_by       bigint,
    superseded_by    text REFERENCES orders,
    paid_at          timestamptz,
    settled_at       timestamptz,
    delivered_at     timestamptz,
    delivery_error   text NOT NULL,
    refunded_amount  bigint NOT NULL CHECK (refunded_amount >= 0),
    has_surplus      boolean NOT NULL,
    under_review     boolean NOT NULL,
    released_by      text,
    rival_until      timestamptz NOT NULL,
    attention        text NOT NULL,
    attention_since  timestamptz,

    -- The retry engine's notes.
    reach            text NOT NULL CHECK (reach IN ('none', 'throttled', 'unknown', 'offered', 'waiting', 'ended')),
    heard            text NOT NULL,
    next_step        text NOT NULL,
    due_at           timestamptz,
    urgent           boolean NOT NULL,
    lease_attempt    text NOT NULL,
    lease_until      timestamptz,
    sends            integer NOT NULL,
    sending_since    timestamptz NOT NULL,
    resend_at        timestamptz,
    checks           integer NOT NULL,
    checked_at       timestamptz NOT NULL,
    quiet_until      timestamptz,
    prompted_at      timestamptz,
    close_wanted     boolean NOT NULL,
    redeliver_at     timestamptz,
    refund_due_at    timestamptz,

    -- What PayOnce made the order to pay for. Empty on a merchant's own order.
    purpose_kind     text NOT NULL DEFAULT '',
    purpose_id       text NOT NULL DEFAULT '',
    purpose_part     integer NOT NULL DEFAULT 0,
    terms            jsonb,
    single_try       boolean NOT NULL DEFAULT false,
    permission       text NOT NULL DEFAULT '',
    fulfil_at        timestamptz,
    fulfils          integer NOT NULL DEFAULT 0,
    fulfilled_at     timestamptz,

    FOREIGN KEY (channel_id, merchant_id) REFERENCES channels (id, merchant_id),
    -- The scene is left out: the same number in another scene is a conflict, not a second order.
    CONSTRAINT orders_one_per_number UNIQUE (order_no, merchant_id),
    CONSTRAINT orders_paid_on_receipt CHECK ((status IN ('paid', 'refunding', 'refunded')) = (settled_by IS NOT NULL)),
    CONSTRAINT orders_delivered_if_paid CHECK (delivered_at IS NULL OR settled_by IS NOT NULL),
    CONSTRAINT orders_open_is_watched CHECK
        (status NOT IN ('processing', 'pending', 'unconfirmed') OR due_at IS NOT NULL OR attention <> '')
);
CREATE UNIQUE INDEX orders_one_open_per_scene ON orders (merchant_id, customer, scene)
    WHERE status IN ('processing', 'pending', 'unconfirmed') AND released_by IS NULL;
CREATE INDEX orders_by_customer ON orders (customer, merchant_id, seq);
CREATE INDEX orders_paid_by_customer ON orders (merchant_id, customer, scene, settled_at) WHERE settled_by IS NOT NULL;
CREATE INDEX orders_ended_unpaid ON orders (merchant_id, customer, scene, rival_until)
    WHERE status IN ('failed', 'closed') OR released_by IS NOT NULL;
CREATE INDEX orders_by_purpose ON orders (purpose_id, purpose_part) WHERE purpose_id <> '';
CREATE INDEX orders_due ON orders (channel_id, urgent, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX orders_needing_attention ON orders (attention_since) WHERE attention <> '';

CREATE TRIGGER orders_keep_content BEFORE UPDATE OF id, merchant_id, order_no, scene, customer, amount, currency,
    subject, channel_id, method, agreement_no, grants, out_trade_no, expires_at, purpose_kind, purpose_id, purpose_part, terms
    OR DELETE OR TRUNCATE ON orders
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('an order keeps its key and content for ever');
CREATE TRIGGER orders_settle_once BEFORE UPDATE OF settled_by ON orders
    FOR EACH ROW WHEN (OLD.settled_by IS NOT NULL AND OLD.settled_by IS DISTINCT FROM NEW.settled_by)
    EXECUTE FUNCTION refuse_change('an order is settled once');

-- An agreement belongs to the first customer it is used for.
CREATE TABLE agreement_owners (
    channel_id   text NOT NULL REFERENCES channels,
    agreement_no text NOT NULL,
    customer     text NOT NULL,
    PRIMARY KEY (channel_id, agreement_no)
);

CREATE TABLE attempts (
    id              text PRIMARY KEY,
    seq             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    order_id        text NOT NULL REFERENCES orders,
    channel_id      text NOT NULL DEFAULT '',
    refund_id       text,
    operation       text NOT NULL,
    out_trade_no    text NOT NULL,
    content         text NOT NULL,
    digest          text NOT NULL,
    actor_kind      text NOT NULL,
    actor_name      text NOT NULL,
    connect_timeout bigint NOT NULL,
    read_timeout    bigint NOT NULL,
    total_timeout   bigint NOT NULL,
    started_at      timestamptz NOT NULL,

    -- Empty while the call is in flight.
    outcome         text NOT NULL,
    finished_at     timestamptz,
    duration        bigint NOT NULL,
    phase           text NOT NULL,
    http_status     integer NOT NULL,
    code            text NOT NULL,
    message         text NOT NULL,
    trade_state     text NOT NULL,
    reply           text NOT NULL
);
CREATE INDEX attempts_by_order ON attempts (order_id, seq);
CREATE TRIGGER attempts_keep_request BEFORE UPDATE OF id, order_id, refund_id, operation, out_trade_no, content, digest
    OR DELETE OR TRUNCATE ON attempts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('what was sent stays on record');

CREATE TABLE transitions (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    order_id    text NOT NULL REFERENCES orders,
    -- Empty on an order's first transition.
    from_status text NOT NULL,
    to_status   text NOT NULL,
    cause       text NOT NULL,
    actor_kind  text NOT NULL,
    actor_name  text NOT NULL,
    -- The id of the attempt or notification that proves it.
    evidence    text NOT NULL,
    at          timestamptz NOT NULL,
    PRIMARY KEY (order_id, id)
);
CREATE TRIGGER transitions_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON transitions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('the trail is append-only');

CREATE TABLE receipts (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id        text NOT NULL REFERENCES orders,
    channel_id      text NOT NULL,
    out_trade_no    text NOT NULL,
    trade_no        text NOT NULL CHECK (trade_no <> ''),
    amount          bigint NOT NULL CHECK (amount > 0),
    currency        text NOT NULL,
    refunded_amount bigint NOT NULL CHECK (refunded_amount BETWEEN 0 AND amount),
    payer           text NOT NULL,
    -- Why it settles nothing; empty if it settles its order.
    surplus         text NOT NULL,
    -- The approval by which staff chose to keep a surplus.
    accepted_by     text,
    source          text NOT NULL,
    evidence        text NOT NULL,
    paid_at         timestamptz NOT NULL,
    recorded_at     timestamptz NOT NULL,
    CONSTRAINT receipts_one_per_trade UNIQUE (trade_no, channel_id),
    UNIQUE (order_id, id)
);
CREATE UNIQUE INDEX receipts_one_settles ON receipts (order_id) WHERE surplus = '';
CREATE TRIGGER receipts_keep BEFORE UPDATE OF order_id, channel_id, trade_no OR DELETE OR TRUNCATE ON receipts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('money received is never dropped');
ALTER TABLE orders ADD CONSTRAINT orders_settled_by_own_receipt FOREIGN KEY (id, settled_by) REFERENCES receipts (order_id, id);

CREATE TABLE notifications (
    id           text PRIMARY KEY,
    seq          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    channel_id   text NOT NULL,
    -- Set only once the signature is verified, so that a stranger cannot write on an order's timeline.
    order_id     text REFERENCES orders,
    notice_id    text NOT NULL,
    out_trade_no text NOT NULL,
    trade_no     text NOT NULL,
    trade_state  text NOT NULL,
    amount       bigint NOT NULL,
    verified     boolean NOT NULL,
    verdict      text NOT NULL,
    reason       text NOT NULL,
    detail       text NOT NULL,
    payload      text NOT NULL,
    sender       text NOT NULL,
    received_at  timestamptz NOT NULL
);
CREATE INDEX notifications_by_order ON notifications (order_id, notice_id) WHERE order_id IS NOT NULL;
CREATE INDEX notifications_unverified ON notifications (channel_id, seq) WHERE NOT verified;

CREATE TABLE discrepancies (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind             text NOT NULL,
    channel_id       text NOT NULL REFERENCES channels,
    order_id         text REFERENCES orders,
    receipt_id       bigint REFERENCES receipts,
    -- The other order of a pair, one of which replaced the other.
    related_order_id text REFERENCES orders,
    out_trade_no     text NOT NULL,
    trade_no         text NOT NULL,
    -- Tells apart a trade's discrepancies of one kind, such as by a refund's number.
    reference        text NOT NULL,
    day              date NOT NULL,
    -- Raised by reconciliation, which also closes it when it has gone.
    reconciled       boolean NOT NULL,
    currency         text NOT NULL,
    our_amount       bigint,
    their_amount     bigint,
    bill_id          bigint,
    bill_line        integer,
    their_at         timestamptz,
    their_subject    text NOT NULL DEFAULT '',
    owner            text NOT NULL DEFAULT '',
    opened_at        timestamptz NOT NULL,
    resolved_at      timestamptz,
    resolution       text NOT NULL DEFAULT '',
    resolved_by      text NOT NULL DEFAULT '',
    resolution_note  text NOT NULL DEFAULT '',
    CONSTRAINT discrepancies_once UNIQUE (trade_no, channel_id, kind, out_trade_no, reference)
);
CREATE INDEX discrepancies_open ON discrepancies (opened_at) WHERE resolved_at IS NULL;
CREATE INDEX discrepancies_by_order ON discrepancies (order_id);

-- A row stands from a call that the gateway refused as misconfigured until one like it goes through.
CREATE TABLE channel_faults (
    channel_id text NOT NULL REFERENCES channels,
    operation  text NOT NULL,
    method     text NOT NULL,
    code       text NOT NULL,
    message    text NOT NULL,
    order_id   text NOT NULL REFERENCES orders,
    since      timestamptz NOT NULL,
    PRIMARY KEY (channel_id, operation, method)
);

-- Each channel's rate limit, shared by all processes: the time up to which its calls are spent.
CREATE TABLE channel_paces (
    channel_id  text PRIMARY KEY REFERENCES channels,
    spent_until timestamptz NOT NULL
);
