package desk

import (
	"context"
	"fmt"
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/models/relay"
	"payonce/models/store"
	"payonce/models/webhook"
)

// TaskKind is one sort of thing that needs a person.
type TaskKind string

// The kinds.
const (
	StuckOrder      TaskKind = "order"
	OpenDiscrepancy TaskKind = "discrepancy"
	// OpenRefund is stuck, refused, or made in the gateway's portal with its grant undecided.
	OpenRefund     TaskKind = "refund"
	FaultyChannel  TaskKind = "channel"
	FailingWebhook TaskKind = "webhook"
	// ReversalDue is an order whose invoices pass what was paid less refunds.
	ReversalDue TaskKind = "invoice"
	// MissingBill is a day whose whole bill is overdue.
	MissingBill TaskKind = "bill"
	// UnratedUsage is one meter of one model that has been used with no price.
	UnratedUsage TaskKind = "unrated"
	// UnknownUsage is a model call that waits to be charged or waived.
	UnknownUsage TaskKind = "model_call"
	// FaultyProvider is a model provider that refuses calls until a person acts.
	FaultyProvider TaskKind = "provider"
	// PeriodInReview is a subscription whose period may have been charged elsewhere.
	PeriodInReview TaskKind = "subscription"
	// StuckChallenge is paid and never redeemed, or redeemed with its fulfilment unconfirmed. Its Reason is a ChallengeStatus.
	StuckChallenge TaskKind = "challenge"
	// StuckAgreement has ended here, and the gateway has not confirmed it.
	StuckAgreement TaskKind = "agreement"
)

// TaskKinds lists every TaskKind.
var TaskKinds = []TaskKind{
	StuckOrder, OpenDiscrepancy, MissingBill, OpenRefund, ReversalDue, PeriodInReview, StuckChallenge, StuckAgreement,
	UnratedUsage, UnknownUsage, FaultyProvider, FaultyChannel, FailingWebhook,
}

const (
	// MaxCount is where counting stops, so that a flood of work cannot slow every page.
	MaxCount = 100
	// failingFromTry is the try at which a webhook's failures stop being a blip.
	failingFromTry = 3
	// A try this long overdue will not come: the merchant no longer has a webhook URL.
	abandonedAfter = time.Hour
	// unconfirmedFor is how long the engine has to get a fulfilment or an unsigning confirmed by itself.
	unconfirmedFor = time.Hour
	// challengeKept is how long after its expiry a challenge stays in the queue, since staff may rightly leave it as it is.
	challengeKept = 7 * 24 * time.Hour
)

// taskSources select each kind's tasks, in the columns of taskColumns.
var taskSources = map[TaskKind]string{
	StuckOrder: `SELECT id, attention_since, attention, id, merchant_id, '', amount, currency,
		CASE attention WHEN 'undelivered' THEN delivery_error ELSE '' END FROM orders WHERE attention <> ''`,
	// A discrepancy that a refund has taken over is that refund's task, or nobody's while the refund is on its way.
	OpenDiscrepancy: `SELECT d.id::text, opened_at, d.kind, order_id, merchant_id, trade_no, coalesce(their_amount, our_amount, 0), currency, ''
		FROM discrepancies d JOIN channels ON channels.id = channel_id WHERE resolved_at IS NULL AND NOT EXISTS (
			SELECT FROM refunds r WHERE r.order_id = d.order_id AND r.receipt_id = d.receipt_id AND CASE d.kind
				WHEN 'refund_not_recorded' THEN grant_choice = 'undecided'
				ELSE stuck_since IS NOT NULL OR status IN ('approved', 'unconfirmed') END OFFSET 0)`,
	OpenRefund: `SELECT id, stuck_since, CASE WHEN no_funds AND status = 'failed' THEN 'no_funds' WHEN status = 'failed' THEN 'refused' ELSE 'stuck' END, order_id, merchant_id, '', amount, currency,
		trim(failure_message || ' ' || failure_code) FROM refunds WHERE stuck_since IS NOT NULL
		UNION ALL SELECT r.id, r.created_at, 'in_portal', r.order_id, r.merchant_id, '', r.amount, r.currency, ''
		FROM discrepancies d, LATERAL (SELECT * FROM refunds WHERE order_id = d.order_id AND receipt_id = d.receipt_id
			AND grant_choice = 'undecided' OFFSET 0) AS r WHERE resolved_at IS NULL AND d.kind = 'refund_not_recorded'`,
	// The first condition is that of the index recon_days_incomplete.
	MissingBill: `SELECT channel_id || '/' || to_char(day, 'YYYY-MM-DD'), overdue_at, to_char(day, 'YYYY-MM-DD'), '', merchant_id, name, 0, '', fetch_error
		FROM recon_days JOIN channels ON channels.id = channel_id
		WHERE (covered_until >= (day + 1)::timestamp AT TIME ZONE 'Asia/Shanghai') IS NOT TRUE AND overdue_at <= @now
		AND NOT EXISTS (SELECT FROM sign_offs s WHERE s.channel_id = recon_days.channel_id AND s.day = recon_days.day)`,
	ReversalDue: `SELECT order_id, since, '', order_id, merchant_id, '', amount, currency, '' FROM reversals_due`,
	PeriodInReview: `SELECT s.id, review_since, '', s.order_id, s.merchant_id, subscription_no, amount, currency, s.customer
		FROM subscriptions s JOIN orders o ON o.id = s.order_id WHERE review_since IS NOT NULL`,
	// The first conditions are those of the index orders_unfulfilled.
	StuckChallenge: `SELECT c.id, coalesce(redeemed_at, expires_at), CASE WHEN redeemed_at IS NULL THEN 'paid' ELSE 'redeemed' END,
		o.id, o.merchant_id, '', amount, currency, resource_id FROM orders o JOIN challenges c ON c.order_id = o.id
		WHERE purpose_kind = 'challenge' AND status = 'paid' AND fulfilled_at IS NULL AND expires_at > @forgotten
		AND (redeemed_at IS NULL AND expires_at <= @now OR redeemed_at <= @overdue )`,
	StuckAgreement: `SELECT id, ended_at, '', '', merchant_id, no, 0, '', trim(customer || ' ' || last_code)
		FROM agreements WHERE status = 'ending' AND ended_at <= @overdue `,
	// The names are hashed, as together they can be too long for a page's address.
	UnratedUsage: `SELECT md5(concat_ws(chr(31), merchant_id, model, meter)), oldest, '', '', merchant_id, model, 0, '', meter
		FROM ` + unratedMeters + ` WHERE NOT ` + meterIsPriced,
	UnknownUsage: `SELECT id, ended_at, outcome, '', merchant_id, model, 0, '', customer FROM model_calls WHERE status = 'unknown'`,
	// A fault's key is the latest call that met it.
	FaultyProvider: `SELECT call_id, since, kind, '', merchant_id, trim(name || ' ' || model), 0, '', code
		FROM provider_faults JOIN providers ON providers.id = provider_id`,
	FaultyChannel: `SELECT concat_ws(':', channel_id, operation, method), since, operation, order_id, merchant_id,
		trim(name || ' ' || method), 0, '', trim(code || ' ' || message)
		FROM channel_faults JOIN channels ON channels.id = channel_id`,
	FailingWebhook: `SELECT event_id, event.created_at, outcome, order_id, merchant_id, type, 0, '',
		concat_ws(' ', 'HTTP ' || nullif(http_status, 0), reply)
		FROM webhook_deliveries d, LATERAL (SELECT * FROM events WHERE id = event_id LIMIT 1) AS event
		WHERE (outcome = 'gave_up' OR outcome = 'will_retry' AND next_try_at > @abandoned AND (try >= @failing OR replayed_by <> ''))
		AND d.id = (SELECT max(id) FROM webhook_deliveries WHERE event_id = d.event_id )`,
}

const taskColumns = "(key, since, reason, order_id, merchant_id, subject, amount, currency, detail)"

// Task is one thing that needs a person.
type Task struct {
	Kind TaskKind
	TaskMark
	// Reason is read through the method of the task's kind.
	Reason     string
	OrderID    payment.OrderID
	OrderNo    payment.OrderNo
	MerchantID account.MerchantID
	Merchant   string
	// Subject is the gateway's trade number, the channel and method, the model, or the event's type.
	Subject string
	// Amount is zero if the task is not about money.
	Amount   money.Amount
	Currency money.Currency
	// Detail is the words of whatever failed, or the meter.
	Detail string
	// Body is that of a failing webhook with no order.
	Body string
	// Unconfirmed marks a discrepancy that reconciliation found, and that no signed word of the gateway has taken over.
	Unconfirmed bool
}

// TaskMark is a task's place in the queue.
type TaskMark struct {
	Since time.Time
	Key   string
	// size, if set, stands in for PageSize.
	size int
}

// Attention is the reason of a StuckOrder.
func (t Task) Attention() payment.Attention { return payment.Attention(t.Reason) }

// Discrepancy is the reason of an OpenDiscrepancy.
func (t Task) Discrepancy() payment.DiscrepancyKind { return payment.DiscrepancyKind(t.Reason) }

// Bill is the channel and day of a MissingBill.
func (t Task) Bill() (account.ChannelID, clock.Day) {
	channel, day, _ := strings.Cut(t.Key, "/")
	return account.ChannelID(channel), clock.Day(day)
}

// RefundTrouble is why a refund needs a person.
type RefundTrouble string

// The troubles, as taskSources names them.
const (
	TroubleNoFunds  RefundTrouble = "no_funds"
	TroubleRefused  RefundTrouble = "refused"
	TroubleStuck    RefundTrouble = "stuck"
	TroubleInPortal RefundTrouble = "in_portal"
)

// RefundTroubles lists every RefundTrouble.
var RefundTroubles = []RefundTrouble{TroubleNoFunds, TroubleRefused, TroubleStuck, TroubleInPortal}

// Trouble is the reason of an OpenRefund.
func (t Task) Trouble() RefundTrouble { return RefundTrouble(t.Reason) }

// Refund is the refund of an OpenRefund.
func (t Task) Refund() refund.ID { return refund.ID(t.Key) }

// ModelCall is the call of an UnknownUsage or a FaultyProvider, and how it ended.
func (t Task) ModelCall() (relay.CallID, relay.Outcome) {
	return relay.CallID(t.Key), relay.Outcome(t.Reason)
}

// Operation is what a FaultyChannel is refused.
func (t Task) Operation() gateway.Operation { return gateway.Operation(t.Reason) }

// Outcome is how a FailingWebhook's latest try ended.
func (t Task) Outcome() webhook.Outcome { return webhook.Outcome(t.Reason) }

// Event is the event of a FailingWebhook.
func (t Task) Event() webhook.EventID { return webhook.EventID(t.Key) }

// Queue is one page of tasks, oldest first.
type Queue struct {
	Tasks []Task
	// Next is nil on the last page.
	Next *TaskMark
}

func (d *Desk) taskArgs() map[string]any {
	now := d.clock.Now()
	return map[string]any{
		"now": now, "abandoned": now.Add(-abandonedAfter), "failing": failingFromTry,
		"overdue": now.Add(-unconfirmedFor), "forgotten": now.Add(-challengeKept),
	}
}

// eachKind joins one SELECT for each kind; format is given the kind and its tasks as a table.
func eachKind(kinds []TaskKind, format string) string {
	selects := make([]string, len(kinds))
	for i, kind := range kinds {
		selects[i] = fmt.Sprintf(format, kind, "("+taskSources[kind]+") AS source "+taskColumns)
	}
	return strings.Join(selects, " UNION ALL ")
}

// Queue returns the tasks that follow a mark: those of one of TaskKinds, or all if kind is empty.
func (d *Desk) Queue(ctx context.Context, kind TaskKind, after TaskMark) (Queue, error) {
	kinds := TaskKinds
	if _, known := taskSources[kind]; known {
		kinds = []TaskKind{kind}
	}
	args := d.taskArgs()
	size := max(after.size, PageSize)
	args["since"], args["key"], args["limit"] = after.Since, after.Key, size+1
	return read(ctx, d, func(tx *store.Tx) (queue Queue, err error) {
		err = tx.Raw(`SELECT kind, key, since, reason, coalesce(order_id, '') AS order_id, merchant_id, subject, amount, currency, detail,
			CASE WHEN kind = 'discrepancy' THEN (SELECT reconciled FROM discrepancies WHERE id = key::bigint) ELSE false END AS unconfirmed,
			CASE WHEN kind = 'webhook' AND order_id = '' THEN (SELECT body FROM events WHERE id = key) ELSE '' END AS body,
			(SELECT name FROM merchants WHERE id = merchant_id) AS merchant, `+orderNumber+` FROM (`+
			eachKind(kinds, `(SELECT '%s' AS kind, * FROM %s WHERE (since, key) > (@since, @key) ORDER BY since, key LIMIT @limit)`)+
			`) AS tasks ORDER BY since, key LIMIT @limit`, args).Scan(&queue.Tasks).Error
		if len(queue.Tasks) > size {
			queue.Tasks, queue.Next = queue.Tasks[:size], &queue.Tasks[size-1].TaskMark
		}
		return queue, err
	})
}

// Counts is the number of tasks of each kind, up to MaxCount.
type Counts map[TaskKind]int

// Sum adds up some kinds.
func (c Counts) Sum(kinds ...TaskKind) (sum int) {
	for _, kind := range kinds {
		sum += c[kind]
	}
	return sum
}

// Counts counts the tasks.
func (d *Desk) Counts(ctx context.Context) (Counts, error) {
	args := d.taskArgs()
	args["limit"] = MaxCount
	return read(ctx, d, func(tx *store.Tx) (Counts, error) {
		var rows []struct {
			Kind  TaskKind
			Count int
		}
		err := tx.Raw(eachKind(TaskKinds, "SELECT '%s' AS kind, count(*) FROM (SELECT FROM %s LIMIT @limit) AS capped")+
			" UNION ALL "+countWaitingApprovals, args).Scan(&rows).Error
		counts := Counts{}
		for _, row := range rows {
			counts[row.Kind] = row.Count
		}
		return counts, err
	})
}
