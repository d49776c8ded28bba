-- {orders} orders, {seconds} apart from 2026-01-01. A tenth are closed and a third are one customer's.
-- The rest of what is rare, and all of the second merchant's orders, are among the very oldest.
SET session_replication_role = replica;
INSERT INTO merchants (name, identity, number_prefix, contact, webhook_url, sealed_webhook_secret, refund_threshold, goodwill_cap, created_at)
SELECT 'm' || n, sha256(''), 'P' || n, '', '', '', 0, 0, now() FROM generate_series(1, 2) AS n;
INSERT INTO channels (id, merchant_id, name, kind, account, sealed_settings, rate_limit, created_at)
SELECT 'c' || n, n, 'alipay', 'alipay', n, '', 1, now() FROM generate_series(1, 2) AS n;
INSERT INTO orders (id, merchant_id, channel_id, order_no, customer, amount, out_trade_no, status_token, status, settled_by, trade_no,
    scene, currency, subject, method, agreement_no, grants, expires_in, return_url, pay_url, failure_code, failure_message,
    delivery_error, refunded_amount, under_review, attention, reach, heard, next_step, urgent, lease_attempt, sends, checks, close_wanted,
    has_surplus, rival_until, created_at, expires_at, payable_until, updated_at, sending_since, checked_at, paid_at, due_at)
SELECT 'ord_' || n, merchant, 'c' || merchant, 'A' || n, CASE WHEN n > 20 AND n % 3 = 0 THEN 'guest' ELSE 'u_' || n END,
    (ARRAY[1990, 990, 9900, 600])[1 + n % 4], 'OUT' || n, md5(n::text), status, CASE WHEN status IN ('paid', 'refunded') THEN n END, 'TRADE' || n,
    'pro', 'CNY', 'Pro plan', 'qr', '', '[]', 900, '', '', '', '', '', 0, false, '', 'ended', '', '', false, '', 1, 0, false,
    false, at, at, at, at, at, at, at, at, CASE status WHEN 'pending' THEN at END
FROM generate_series(1, {orders}) AS n, LATERAL (SELECT
    timestamptz '2026-01-01 00:00+08' + n * {seconds} * interval '1 second' AS at,
    CASE WHEN n <= 200 THEN 2 ELSE 1 END AS merchant,
    CASE WHEN n = 2 THEN 'refunded' WHEN n IN (3, 4) THEN 'pending' WHEN n % 10 = 0 THEN 'closed' ELSE 'paid' END AS status) AS made;
INSERT INTO receipts (order_id, channel_id, out_trade_no, trade_no, amount, currency, refunded_amount, payer, surplus, source, evidence, paid_at, recorded_at)
SELECT id, channel_id, out_trade_no, trade_no, amount, currency, 0, '', '', 'query', '', created_at, created_at FROM orders WHERE settled_by IS NOT NULL;
INSERT INTO attempts (id, order_id, channel_id, operation, outcome, out_trade_no, content, digest, actor_kind, actor_name, connect_timeout,
    read_timeout, total_timeout, started_at, duration, phase, http_status, code, message, trade_state, reply)
SELECT 'att_' || seq, id, channel_id, CASE seq WHEN 5 THEN 'close' ELSE 'charge' END, CASE seq WHEN 6 THEN 'unknown' ELSE 'ok' END,
    out_trade_no, '{}', '', 'engine', '', 0, 0, 0, created_at, 0, 'done', 200, '', '', '', '' FROM orders ORDER BY seq;
INSERT INTO notifications (id, channel_id, order_id, verified, verdict, notice_id, out_trade_no, trade_no, trade_state, amount,
    reason, detail, payload, sender, received_at)
SELECT 'ntf_' || seq, channel_id, CASE WHEN seq <> 7 THEN id END, seq <> 7, CASE seq WHEN 7 THEN 'rejected' ELSE 'applied' END,
    '', out_trade_no, trade_no, 'paid', amount, '', '', '', '', created_at FROM orders ORDER BY seq;
INSERT INTO events (id, merchant_id, order_id, type, body, created_at)
SELECT 'evt_' || seq, merchant_id, id, 'order.paid', '{}', created_at FROM orders ORDER BY seq;
INSERT INTO webhook_deliveries (event_id, outcome, next_try_at, url, try, http_status, reply, duration, replayed_by, at)
SELECT id, CASE WHEN seq = 8 THEN 'gave_up' WHEN seq % 4 = 0 THEN 'will_retry' ELSE 'delivered' END, created_at,
    '', 3, 200, '', 0, '', created_at FROM events ORDER BY seq;
ANALYZE
