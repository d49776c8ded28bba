-- +goose Up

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
