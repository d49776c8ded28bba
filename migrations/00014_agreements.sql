-- +goose Up

-- The trail of agreements, subscriptions, top-ups and mandates.
CREATE TABLE history_entries (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    merchant_id bigint NOT NULL,
    record_id   text NOT NULL,
    what        text NOT NULL,
    detail      text NOT NULL,
    reason      text NOT NULL,
    -- The order, notification or purchase behind it.
    evidence    text NOT NULL,
    actor_kind  text NOT NULL,
    actor_name  text NOT NULL,
    at          timestamptz NOT NULL,
    PRIMARY KEY (record_id, id)
);
CREATE TRIGGER history_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON history_entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('the trail is append-only');

CREATE TABLE agreements (
    id           text PRIMARY KEY,
    seq          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id  bigint NOT NULL,
    customer     text NOT NULL,
    channel_id   text NOT NULL,
    reference    text NOT NULL,
    digest       text NOT NULL,
    out_no       text NOT NULL UNIQUE,
    rule         jsonb NOT NULL,
    -- The subscription or top-up that alone may charge it. Empty for one that the merchant made.
    held_by      text NOT NULL,
    token        text NOT NULL UNIQUE,
    return_url   text NOT NULL,
    sign_url     text NOT NULL,
    sign_qr      text NOT NULL,
    created_at   timestamptz NOT NULL,
    sign_by      timestamptz NOT NULL,

    status       text NOT NULL CHECK (status IN ('pending', 'active', 'paused', 'ending', 'ended')),
    no           text NOT NULL,
    payer        text NOT NULL,
    next_day     date,
    signed_at    timestamptz,
    -- When deductions stopped, which may be before the gateway has confirmed it.
    ended_at     timestamptz,
    end_reason   text NOT NULL,
    checked_at   timestamptz NOT NULL,
    checks       integer NOT NULL,
    last_outcome text NOT NULL,
    last_code    text NOT NULL,
    due_at       timestamptz,
    FOREIGN KEY (channel_id, merchant_id) REFERENCES channels (id, merchant_id),
    CHECK (status NOT IN ('active', 'paused') OR no <> ''),
    CHECK ((status IN ('ending', 'ended')) = (ended_at IS NOT NULL))
);
CREATE UNIQUE INDEX agreements_one_per_number ON agreements (no, channel_id) WHERE no <> '';
CREATE INDEX agreements_by_customer ON agreements (customer, merchant_id, seq);
CREATE INDEX agreements_by_holder ON agreements (held_by);
CREATE INDEX agreements_due ON agreements (channel_id, due_at) WHERE due_at IS NOT NULL;
CREATE TRIGGER agreements_keep BEFORE UPDATE OF id, merchant_id, customer, channel_id, out_no, rule, held_by OR DELETE OR TRUNCATE ON agreements
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('an agreement keeps its customer and rule');

ALTER TABLE notifications ADD agreement_id text REFERENCES agreements;
CREATE INDEX notifications_by_agreement ON notifications (agreement_id) WHERE agreement_id IS NOT NULL;

CREATE TABLE plans (
    merchant_id bigint NOT NULL REFERENCES merchants,
    code        text NOT NULL,
    seq         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    name        text NOT NULL,
    product     text NOT NULL,
    amount      bigint NOT NULL CHECK (amount > 0),
    every_unit  text NOT NULL CHECK (every_unit IN ('day', 'month')),
    every_count integer NOT NULL CHECK (every_count > 0),
    trial_days  integer NOT NULL,
    grants      jsonb NOT NULL,
    created_at  timestamptz NOT NULL,
    retired_at  timestamptz,
    PRIMARY KEY (merchant_id, code)
);
CREATE TRIGGER plans_keep BEFORE UPDATE OF merchant_id, code, product, amount, every_unit, every_count, grants OR DELETE OR TRUNCATE ON plans
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('subscribers agreed to this price; add another plan');

CREATE TABLE subscriptions (
    id              text PRIMARY KEY,
    seq             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id     bigint NOT NULL,
    customer        text NOT NULL,
    channel_id      text NOT NULL,
    subscription_no text NOT NULL,
    digest          text NOT NULL,
    product         text NOT NULL,
    token           text NOT NULL UNIQUE,
    return_url      text NOT NULL,
    trial_days      integer NOT NULL,
    created_at      timestamptz NOT NULL,

    status          text NOT NULL CHECK (status IN ('incomplete', 'trialing', 'active', 'past_due', 'unpaid', 'ended')),
    plan            text NOT NULL,
    paid_plan       text NOT NULL,
    next_plan       text NOT NULL,
    agreement_id    text REFERENCES agreements,
    agreements      integer NOT NULL,
    automatic       boolean NOT NULL,
    started_at      timestamptz,
    anchor          timestamptz,
    anchor_period   integer NOT NULL,
    anchor_months   integer NOT NULL DEFAULT 0,
    entitled_from   timestamptz,
    paid_from       timestamptz,
    paid_until      timestamptz,
    grace_until     timestamptz,
    period          integer NOT NULL CHECK (period > 0),
    tries           integer NOT NULL,
    deductions      integer NOT NULL,
    deducted_at     timestamptz,
    notice          text NOT NULL,
    noticed_at      timestamptz,
    order_id        text REFERENCES orders,
    order_open      boolean NOT NULL,
    review_since    timestamptz,
    pay_by          timestamptz,
    next_charge_at  timestamptz,
    cancelled_at    timestamptz,
    end_reason      text NOT NULL,
    ended_at        timestamptz,
    due_at          timestamptz,
    FOREIGN KEY (channel_id, merchant_id) REFERENCES channels (id, merchant_id),
    FOREIGN KEY (merchant_id, next_plan) REFERENCES plans,
    CHECK ((status = 'ended') = (ended_at IS NOT NULL))
) WITH (fillfactor = 80);
CREATE UNIQUE INDEX subscriptions_one_live ON subscriptions (merchant_id, customer, product) WHERE ended_at IS NULL;
CREATE INDEX subscriptions_by_customer ON subscriptions (customer, merchant_id, seq);
CREATE INDEX subscriptions_due ON subscriptions (channel_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX subscriptions_in_review ON subscriptions (review_since) WHERE review_since IS NOT NULL;

-- A row is written when its period is settled, so the key holds "a period settles once".
CREATE TABLE subscription_periods (
    subscription_id text NOT NULL REFERENCES subscriptions,
    no              integer NOT NULL,
    plan            text NOT NULL,
    starts_at       timestamptz NOT NULL,
    ends_at         timestamptz NOT NULL CHECK (ends_at > starts_at),
    -- Null if staff found that it was paid outside PayOnce.
    settled_by      text UNIQUE REFERENCES orders,
    settled_at      timestamptz NOT NULL,
    refunded_at     timestamptz,
    PRIMARY KEY (subscription_id, no)
);
CREATE TRIGGER subscription_periods_keep BEFORE UPDATE OF subscription_id, no, plan, starts_at, ends_at, settled_by
    OR DELETE OR TRUNCATE ON subscription_periods
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('a period is settled once');

CREATE TABLE top_ups (
    id           text PRIMARY KEY,
    seq          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id  bigint NOT NULL,
    customer     text NOT NULL,
    channel_id   text NOT NULL,
    top_up_no    text NOT NULL,
    digest       text NOT NULL,
    agreement_id text NOT NULL REFERENCES agreements,
    unit         text NOT NULL,
    threshold    numeric NOT NULL,
    amount       bigint NOT NULL CHECK (amount > 0),
    credit       numeric NOT NULL CHECK (credit > 0),
    subject      text NOT NULL,
    daily_cap    integer NOT NULL,
    cool_down    integer NOT NULL,
    token        text NOT NULL UNIQUE,
    return_url   text NOT NULL,
    created_at   timestamptz NOT NULL,

    status       text NOT NULL CHECK (status IN ('pending', 'active', 'paused', 'ended')),
    pause_reason text NOT NULL,
    -- When usage last asked for a top-up that has not been started.
    wanted_at    timestamptz,
    tries        integer NOT NULL,
    tried_at     timestamptz,
    day_tries    integer NOT NULL CHECK (day_tries <= daily_cap),
    refusals     integer NOT NULL,
    order_id     text REFERENCES orders,
    order_open   boolean NOT NULL,
    ended_at     timestamptz,
    due_at       timestamptz,
    FOREIGN KEY (channel_id, merchant_id) REFERENCES channels (id, merchant_id),
    CHECK ((status = 'ended') = (ended_at IS NOT NULL))
);
CREATE UNIQUE INDEX top_ups_one_live ON top_ups (merchant_id, customer) WHERE ended_at IS NULL;
CREATE INDEX top_ups_by_customer ON top_ups (customer, merchant_id, seq);
CREATE INDEX top_ups_due ON top_ups (channel_id, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE mandates (
    id            text PRIMARY KEY,
    seq           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id   bigint NOT NULL REFERENCES merchants,
    customer      text NOT NULL,
    mandate_no    text NOT NULL,
    digest        text NOT NULL,
    agreement_id  text NOT NULL REFERENCES agreements,
    agent         text NOT NULL,
    purchase_cap  bigint NOT NULL,
    period_cap    bigint NOT NULL,
    period        text NOT NULL,
    total_cap     bigint NOT NULL,
    confirm_above bigint NOT NULL,
    scenes        jsonb NOT NULL,
    per_minute    integer NOT NULL,
    expires_at    timestamptz NOT NULL,
    token         text NOT NULL UNIQUE,
    return_url    text NOT NULL,
    created_at    timestamptz NOT NULL,

    agent_digest  text NOT NULL UNIQUE,
    confirmed_at  timestamptz,
    revoked_at    timestamptz,
    -- Paid, or reserved for an order that may yet be paid.
    used          bigint NOT NULL CHECK (used BETWEEN 0 AND total_cap),
    period_start  timestamptz NOT NULL,
    period_used   bigint NOT NULL CHECK (period_used BETWEEN 0 AND period_cap),
    minute_start  timestamptz NOT NULL DEFAULT 'epoch',
    minute_calls  integer NOT NULL DEFAULT 0
);
CREATE INDEX mandates_by_customer ON mandates (customer, merchant_id, seq);
CREATE INDEX mandates_by_agreement ON mandates (agreement_id);
CREATE TRIGGER mandates_keep BEFORE UPDATE OF id, merchant_id, customer, agreement_id, agent, purchase_cap, period_cap, period,
    total_cap, confirm_above, scenes, expires_at OR DELETE OR TRUNCATE ON mandates
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('the customer confirmed these terms; make another mandate');

CREATE TABLE purchases (
    id          text PRIMARY KEY,
    seq         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id bigint NOT NULL,
    mandate_id  text NOT NULL REFERENCES mandates,
    purchase_no text NOT NULL,
    scene       text NOT NULL,
    amount      bigint NOT NULL CHECK (amount > 0),
    purpose     text NOT NULL,
    created_at  timestamptz NOT NULL,
    -- Set if it needs the customer's own yes.
    confirm_by  timestamptz,
    declined_at timestamptz,
    order_id    text UNIQUE REFERENCES orders,
    -- Set while its amount counts against the mandate.
    reserved_at timestamptz
);
CREATE INDEX purchases_by_mandate ON purchases (mandate_id, seq);
CREATE INDEX purchases_alike ON purchases (mandate_id, scene, amount, seq);
CREATE INDEX purchases_awaiting ON purchases (mandate_id, confirm_by) WHERE order_id IS NULL AND declined_at IS NULL;
CREATE TRIGGER purchases_keep BEFORE UPDATE OF id, mandate_id, scene, amount, purpose OR DELETE OR TRUNCATE ON purchases
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('a purchase keeps its agent and purpose');

CREATE TABLE challenges (
    id           text PRIMARY KEY,
    seq          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    merchant_id  bigint NOT NULL,
    challenge_no text NOT NULL,
    order_id     text NOT NULL UNIQUE REFERENCES orders,
    resource_id  text NOT NULL,
    proof_digest text,
    validation   text NOT NULL,
    redeemed_at  timestamptz
);
CREATE UNIQUE INDEX challenges_by_proof ON challenges (proof_digest) WHERE proof_digest IS NOT NULL;
CREATE TRIGGER challenges_redeem_once BEFORE UPDATE ON challenges
    FOR EACH ROW WHEN (OLD.redeemed_at IS NOT NULL) EXECUTE FUNCTION refuse_change('a challenge is redeemed once');

-- Search, by the merchant's numbers.
CREATE INDEX subscriptions_by_number ON subscriptions (subscription_no);
CREATE INDEX top_ups_by_number ON top_ups (top_up_no);
CREATE INDEX mandates_by_number ON mandates (mandate_no);
CREATE INDEX purchases_by_number ON purchases (purchase_no);
CREATE INDEX agreements_by_reference ON agreements (reference);
CREATE INDEX challenges_by_number ON challenges (challenge_no);

-- The home queue, which every page counts.
CREATE INDEX agreements_ending ON agreements (ended_at) WHERE status = 'ending';
CREATE INDEX orders_unfulfilled ON orders (expires_at) WHERE purpose_kind = 'challenge' AND status = 'paid' AND fulfilled_at IS NULL;

-- A plan's count of subscribers.
CREATE INDEX subscriptions_by_plan ON subscriptions (merchant_id, next_plan) WHERE ended_at IS NULL;
