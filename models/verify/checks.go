package verify

import "slices"

// check is one statement about the database, with the query that selects the records that break it.
// The query may read given.moves and given.refund_moves, the state machines.
type check struct {
	name     CheckName
	holds    string
	breaches string
}

var checks = slices.Concat(paymentChecks, refundChecks, usageChecks, relayChecks, standingChecks)

var paymentChecks = []check{
	{"one_order_per_key", "an order number and a gateway number each belong to one order", `
		SELECT min(id) FROM orders GROUP BY merchant_id, order_no HAVING count(*) > 1
		UNION ALL SELECT min(id) FROM orders GROUP BY out_trade_no HAVING count(*) > 1`},

	{"one_open_order_per_scene", "a customer has at most one open order in a scene, but for those that staff released", `
		SELECT min(id) FROM orders WHERE status IN ('processing', 'pending', 'unconfirmed') AND released_by IS NULL
		GROUP BY merchant_id, customer, scene HAVING count(*) > 1`},

	{"resends_are_identical", "every charge of an order carried its one number and its one content", `
		SELECT o.id FROM orders o LEFT JOIN attempts a ON a.order_id = o.id AND a.operation = 'charge'
		GROUP BY o.id HAVING count(DISTINCT a.content) > 1 OR (count(a.id) = 0 AND (o.terms IS NULL OR o.reach <> 'none' AND o.status <> 'closed')) OR bool_or(a.out_trade_no <> o.out_trade_no)
			OR bool_or(a.digest <> encode(sha256(convert_to(a.content, 'UTF8')), 'hex'))`},

	{"query_before_resend", "no charge followed an unknown one without a verified query between them", `
		SELECT order_id FROM (
			SELECT order_id, operation,
				max(seq) FILTER (WHERE operation = 'charge' AND outcome IN ('', 'unknown', 'number_in_use')) OVER earlier AS doubt,
				max(seq) FILTER (WHERE trade_state IN ('absent', 'waiting')) OVER earlier AS answer
			FROM attempts WHERE operation IN ('charge', 'query', 'close')
			WINDOW earlier AS (PARTITION BY order_id ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
		) AS calls WHERE operation = 'charge' AND doubt > coalesce(answer, 0)`},

	{"failed_on_proof", "an order failed only on a refusal of its charge, with no earlier request that may have landed", `
		SELECT t.order_id FROM transitions t LEFT JOIN attempts a ON a.id = t.evidence AND a.order_id = t.order_id,
		LATERAL (SELECT array_agg(outcome ORDER BY seq DESC) AS outcomes FROM attempts
			WHERE order_id = t.order_id AND operation = 'charge' AND seq <= a.seq) AS charges
		WHERE t.to_status = 'failed' AND ((a.operation = 'permit' AND charges.outcomes IS NULL) OR
			charges.outcomes[1] IN ('refused', 'misconfigured') AND NOT charges.outcomes && '{"",ok,unknown,number_in_use}'
			AND (a.trade_state = 'absent' OR (a.operation = 'charge' AND 'throttled' <> ALL (charges.outcomes)))) IS NOT TRUE`},

	{"closed_on_proof", "an order closed only on the gateway's word, or because it never reached the gateway", `
		SELECT t.order_id FROM transitions t JOIN orders o ON o.id = t.order_id
		LEFT JOIN attempts a ON a.id = t.evidence AND a.order_id = o.id
		LEFT JOIN notifications n ON n.id = t.evidence AND n.order_id = o.id AND n.verified,
		LATERAL (SELECT coalesce(array_agg(outcome), '{}') AS outcomes FROM attempts WHERE order_id = o.id AND operation = 'charge') AS charges
		WHERE t.to_status = 'closed' AND CASE t.cause
			WHEN 'gateway_closed' THEN 'closed' IN (a.trade_state, n.trade_state)
			WHEN 'expired' THEN a.trade_state = 'absent' AND a.started_at >= o.payable_until
			WHEN 'closed_unopened' THEN a.trade_state = 'absent'
				AND NOT (o.method = 'agreement' AND charges.outcomes && '{"",ok,unknown,number_in_use}')
			WHEN 'never_sent' THEN NOT charges.outcomes && '{"",ok,unknown,number_in_use,throttled}'
			WHEN 'surplus' THEN EXISTS (SELECT FROM receipts WHERE order_id = o.id)
		END IS NOT TRUE`},

	{"every_order_is_followed", "an order that could still be paid has a next step, or is before a person", `
		SELECT id FROM orders WHERE due_at IS NULL AND attention = ''
			AND (status IN ('processing', 'pending', 'unconfirmed') OR (settled_by IS NULL AND reach NOT IN ('none', 'ended')))`},

	{"paid_on_receipt", "an order is paid exactly when one receipt, for its amount or accepted by staff, settles it", `
		SELECT o.id FROM orders o LEFT JOIN receipts r ON r.order_id = o.id AND r.surplus = ''
		WHERE (o.status IN ('paid', 'refunding', 'refunded')) <> (r.id IS NOT NULL) OR r.id IS DISTINCT FROM o.settled_by
			OR r.refunded_amount <> o.refunded_amount OR (r.accepted_by IS NULL AND (r.amount, r.currency) <> (o.amount, o.currency))`},

	{"one_of_a_pair_settles", "of an order and its replacement, at most one settled", `
		SELECT earlier.id FROM transitions late JOIN orders earlier ON earlier.id = late.order_id
		JOIN orders later ON (later.merchant_id, later.customer, later.scene, later.amount)
			= (earlier.merchant_id, earlier.customer, earlier.scene, earlier.amount)
		JOIN transitions made ON made.order_id = later.id AND made.from_status = ''
		WHERE late.to_status = 'paid' AND late.from_status IN ('closed', 'failed') AND later.settled_by IS NOT NULL
			AND NOT EXISTS (SELECT FROM receipts WHERE order_id IN (earlier.id, later.id) AND accepted_by IS NOT NULL)
			AND later.seq > earlier.seq AND made.id < late.id AND later.created_at < earlier.payable_until`},

	{"paid_is_granted", "a paid order has its grants, or a retry of them is due", `
		SELECT o.id FROM orders o WHERE o.settled_by IS NOT NULL AND CASE WHEN o.delivered_at IS NULL THEN o.due_at IS NULL
		ELSE EXISTS (SELECT FROM jsonb_to_recordset(o.grants) AS g (unit text, amount numeric) WHERE NOT EXISTS (
			SELECT FROM ledger_entries e WHERE e.kind = 'grant' AND e.order_id = o.id AND e.unit = g.unit AND e.amount = g.amount)) END`},

	{"granted_once", "every grant is one that a paid order promised, made once, to its customer", `
		SELECT e.order_id FROM ledger_entries e LEFT JOIN orders o ON o.id = e.order_id
		WHERE e.kind = 'grant' AND (o.settled_by IS NULL OR (e.merchant_id, e.customer) <> (o.merchant_id, o.customer)
			OR NOT EXISTS (SELECT FROM jsonb_to_recordset(o.grants) AS g (unit text, amount numeric)
				WHERE g.unit = e.unit AND g.amount = e.amount))
		UNION ALL SELECT order_id FROM ledger_entries WHERE kind = 'grant' GROUP BY order_id, unit HAVING count(*) > 1`},

	{"one_paid_event", "a paid order has one order.paid event, and no other order has any", `
		SELECT o.id FROM orders o LEFT JOIN events e ON e.order_id = o.id AND e.type = 'order.paid'
		GROUP BY o.id HAVING count(e.id) <> (o.settled_by IS NOT NULL)::int`},

	{"money_is_recorded", "every payment that a gateway confirmed has one receipt", `
		SELECT order_id FROM attempts a WHERE trade_state = 'paid' AND NOT EXISTS (SELECT FROM receipts WHERE order_id = a.order_id)
		UNION ALL SELECT order_id FROM notifications n WHERE trade_state = 'paid' AND verdict IN ('applied', 'surplus')
			AND NOT EXISTS (SELECT FROM receipts WHERE order_id = n.order_id AND trade_no = n.trade_no)
		UNION ALL SELECT min(order_id) FROM receipts GROUP BY channel_id, trade_no HAVING count(*) > 1`},

	{"surplus_is_raised", "every surplus receipt has its discrepancy", `
		SELECT order_id FROM receipts r WHERE surplus <> '' AND NOT EXISTS (
			SELECT FROM discrepancies d WHERE d.receipt_id = r.id AND d.kind = r.surplus)`},

	{"balances_add_up", "every balance is the sum of its entries", `
		SELECT concat_ws('/', merchant_id, customer, unit) FROM balances b FULL JOIN (
			SELECT merchant_id, customer, unit, sum(amount) AS total FROM (
				SELECT merchant_id, customer, unit, amount FROM ledger_entries
				UNION ALL SELECT merchant_id, customer, unit, -amount FROM usage_entries) AS every GROUP BY 1, 2, 3
		) AS e USING (merchant_id, customer, unit) WHERE coalesce(b.amount, 0) <> coalesce(e.total, 0)`},

	{"trail_is_whole", "an order's transitions are allowed, unbroken, and end at its status",
		brokenTrail("orders", "transitions", "order_id", "moves")},
}

func brokenTrail(records, transitions, key, moves string) string {
	return `
		SELECT r.id FROM given, ` + records + ` r LEFT JOIN (
			SELECT *, lag(to_status, 1, '') OVER trail AS previous, lead(id) OVER trail IS NULL AS last
			FROM ` + transitions + ` WINDOW trail AS (PARTITION BY ` + key + ` ORDER BY id)
		) AS t ON t.` + key + ` = r.id
		WHERE t.id IS NULL OR t.from_status <> t.previous OR (t.last AND t.to_status <> r.status)
			OR t.from_status || '>' || t.to_status <> ALL (given.` + moves + `)`
}
