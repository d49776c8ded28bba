package verify

// standingChecks are about the charges that PayOnce starts by itself.
var standingChecks = []check{
	// The second allows for two processes' clocks.
	{"no_charge_without_consent", "no deduction was sent after its agreement had ended or its mandate was revoked, or on another customer's agreement", `
		SELECT o.id FROM agreements g JOIN orders o ON (o.channel_id, o.agreement_no) = (g.channel_id, g.no) AND g.no <> ''
		JOIN attempts a ON a.order_id = o.id AND a.operation = 'charge'
		WHERE a.started_at > g.ended_at + interval '1 second' OR o.customer <> g.customer OR g.held_by NOT IN ('', o.purpose_id)
		UNION ALL SELECT p.order_id FROM mandates m JOIN purchases p ON p.mandate_id = m.id
		JOIN attempts a ON a.order_id = p.order_id AND a.operation = 'charge'
		WHERE m.confirmed_at IS NULL OR a.started_at > least(m.revoked_at, m.expires_at) + interval '1 second'`},

	{"one_try_at_a_time", "no order of a subscription or top-up was made while the one before was open, or a top-up's credit undelivered", `
		SELECT later.id FROM (
			SELECT id, created_at, lag(id) OVER (PARTITION BY purpose_id ORDER BY seq) AS before FROM orders WHERE purpose_kind IN ('subscription', 'top_up')
		) AS later JOIN orders earlier ON earlier.id = later.before AND earlier.released_by IS NULL
		JOIN transitions made ON made.order_id = later.id AND made.from_status = '',
		LATERAL (SELECT to_status AS status FROM transitions WHERE order_id = earlier.id AND id < made.id ORDER BY id DESC LIMIT 1) AS was
		WHERE was.status NOT IN ('failed', 'closed') AND (was.status IN ('processing', 'pending', 'unconfirmed')
			OR (earlier.purpose_kind = 'top_up' AND coalesce(earlier.delivered_at > later.created_at + interval '1 second', true)))`},

	{"periods_settle_once", "each paid order of a subscription settles one period, at its plan's price, and no two periods overlap", `
		SELECT coalesce(o.id, p.settled_by) FROM (SELECT * FROM orders WHERE purpose_kind = 'subscription' AND settled_by IS NOT NULL) AS o
		FULL JOIN (SELECT p.*, plans.amount FROM subscription_periods p JOIN subscriptions s ON s.id = p.subscription_id
			JOIN plans ON (plans.merchant_id, plans.code) = (s.merchant_id, p.plan) WHERE p.settled_by IS NOT NULL) AS p ON p.settled_by = o.id
		WHERE (o.purpose_id, o.purpose_part, o.amount, o.status = 'refunded') IS DISTINCT FROM (p.subscription_id, p.no, p.amount, p.refunded_at IS NOT NULL)
		UNION ALL SELECT subscription_id FROM (
			SELECT subscription_id, starts_at < lag(ends_at) OVER (PARTITION BY subscription_id ORDER BY no) AS overlaps FROM subscription_periods
		) AS p WHERE p.overlaps`},

	{"renewals_had_notice", "the merchant was told of each renewal before it was deducted", `
		SELECT o.id FROM orders o WHERE o.purpose_kind = 'subscription' AND o.method = 'agreement' AND NOT EXISTS (
			SELECT FROM history_entries h WHERE h.record_id = o.purpose_id AND h.what = 'subscription.upcoming' AND h.detail = 'automatic'
				AND h.at < o.created_at AND h.at >= coalesce(
					(SELECT max(settled_at) FROM subscription_periods WHERE subscription_id = o.purpose_id AND no < o.purpose_part), '-infinity'))`},

	{"standing_is_followed", "a subscription, a wanted top-up, and an agreement that is pending or ending each have a next step, an open order, or a person", `
		SELECT s.id FROM subscriptions s LEFT JOIN orders o ON o.id = s.order_id AND s.order_open
		WHERE s.ended_at IS NULL AND s.due_at IS NULL AND s.review_since IS NULL AND coalesce(o.due_at IS NULL AND o.attention = '', true)
		UNION ALL SELECT t.id FROM top_ups t LEFT JOIN orders o ON o.id = t.order_id AND t.order_open
		WHERE t.wanted_at IS NOT NULL AND t.due_at IS NULL AND coalesce(o.due_at IS NULL AND o.attention = '', true)
		UNION ALL SELECT id FROM agreements WHERE status IN ('pending', 'ending') AND due_at IS NULL`},

	{"top_ups_keep_their_terms", "each top-up is for the signed amount, after its cool-down and within its day's cap", `
		SELECT id FROM (
			SELECT o.id, o.amount <> t.amount
				OR o.created_at < lag(o.created_at) OVER (PARTITION BY t.id ORDER BY o.seq) + (t.cool_down - 1) * interval '1 second'
				OR count(*) OVER (PARTITION BY t.id, (o.created_at AT TIME ZONE 'Asia/Shanghai')::date) > t.daily_cap AS beyond
			FROM top_ups t JOIN orders o ON o.purpose_id = t.id AND o.purpose_id <> ''
		) AS tries WHERE beyond`},

	{"purchases_are_mandated", "each agent's order has its purchase, within its mandate's scenes and cap, and the customer's yes if it needed one", `
		SELECT o.id FROM orders o LEFT JOIN purchases p ON p.id = o.purpose_id AND p.order_id = o.id LEFT JOIN mandates m ON m.id = p.mandate_id
		WHERE o.purpose_kind = 'purchase' AND (o.amount = p.amount AND o.customer = m.customer AND p.amount <= m.purchase_cap
			AND m.scenes @> jsonb_build_array(jsonb_build_object('scene', p.scene))
			AND (p.amount <= m.confirm_above OR EXISTS (SELECT FROM transitions WHERE order_id = o.id AND from_status = '' AND actor_kind = 'buyer'))
		) IS NOT TRUE`},

	{"budgets_add_up", "a mandate's used budget is its purchases that are paid or may yet be, and is within its caps", `
		SELECT m.id FROM mandates m LEFT JOIN purchases p ON p.mandate_id = m.id AND p.reserved_at IS NOT NULL GROUP BY m.id
		HAVING m.used <> coalesce(sum(p.amount), 0) OR m.period_used <> coalesce(sum(p.amount) FILTER (WHERE p.reserved_at >= m.period_start), 0)
		UNION ALL SELECT m.id FROM mandates m JOIN purchases p ON p.mandate_id = m.id AND p.reserved_at IS NOT NULL
		GROUP BY m.id, date_trunc(m.period, p.reserved_at AT TIME ZONE 'Asia/Shanghai') HAVING sum(p.amount) > m.period_cap OR m.used > m.total_cap
		UNION ALL SELECT p.id FROM purchases p JOIN orders o ON o.id = p.order_id
		WHERE CASE WHEN p.reserved_at IS NULL THEN o.status NOT IN ('failed', 'closed')
			ELSE o.status IN ('failed', 'closed') AND o.due_at IS NULL AND o.attention = '' END`},

	{"proofs_redeem_once", "a redeemed challenge has a paid order, a verified proof, and its fulfilment sent or due", `
		SELECT c.id FROM challenges c JOIN orders o ON o.id = c.order_id
		WHERE CASE WHEN c.redeemed_at IS NULL THEN o.fulfil_at IS NOT NULL OR o.fulfils > 0
			ELSE o.settled_by IS NULL OR (o.fulfil_at IS NULL AND o.fulfils = 0)
				OR NOT EXISTS (SELECT FROM attempts WHERE order_id = o.id AND operation = 'verify' AND trade_state = 'paid') END`},
}
