-- +goose Up

CREATE TABLE ledger_entries (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    merchant_id bigint NOT NULL,
    customer    text NOT NULL,
    unit        text NOT NULL,
    amount      numeric NOT NULL CHECK (amount <> 0),
    expires_at  timestamptz,
    kind        text NOT NULL,
    order_id    text REFERENCES orders,
    -- The refund, gift, lot or bill that an entry other than a grant comes from.
    reference   text NOT NULL,
    actor_name  text NOT NULL,
    memo        text NOT NULL,
    at          timestamptz NOT NULL,
    CHECK (kind <> 'grant' OR (order_id IS NOT NULL AND amount > 0))
);
CREATE UNIQUE INDEX ledger_entries_one_grant ON ledger_entries (order_id, unit) WHERE kind = 'grant';
CREATE UNIQUE INDEX ledger_entries_once ON ledger_entries (reference, unit) WHERE kind <> 'grant';
CREATE INDEX ledger_entries_by_holder ON ledger_entries (merchant_id, customer, id);
CREATE TRIGGER ledger_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('the ledger is append-only; post a reversing entry');

-- Changed only in the transaction that appends its entries, under its row lock.
CREATE TABLE balances (
    merchant_id  bigint NOT NULL REFERENCES merchants,
    customer     text NOT NULL,
    unit         text NOT NULL,
    amount       numeric NOT NULL DEFAULT 0,
    held         numeric NOT NULL DEFAULT 0 CHECK (held >= 0),
    -- Postpaid usage that no bill has settled; it is already taken off amount.
    owed         numeric NOT NULL DEFAULT 0,
    -- The credit that is gifted or expires, in the order of spending.
    lots         jsonb NOT NULL DEFAULT '[]',
    next_expiry  timestamptz,

    postpaid     boolean NOT NULL DEFAULT false,
    credit_limit numeric,
    unit_price   numeric NOT NULL DEFAULT 0,
    -- Null for the merchant's.
    low_balance  numeric,
    -- The threshold of the customer's auto top-up, if they have one.
    top_up_under numeric,

    -- The running bill, or the number and end of the last.
    bill_id      text NOT NULL DEFAULT '',
    bill_no      integer NOT NULL DEFAULT 0,
    bill_until   timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (merchant_id, customer, unit)
) WITH (fillfactor = 70);
CREATE INDEX balances_expiring ON balances (next_expiry) WHERE next_expiry IS NOT NULL;
