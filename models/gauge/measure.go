// Package gauge is the figures of the dashboard and of /metrics, and the processes' heartbeats.
// Each figure is defined once, as a set of rows: the same definition counts them and lists them.
package gauge

import (
	"cmp"
	"slices"
)

// Measure is one sort of record that is counted.
type Measure string

// The measures of what happened within a window.
const (
	Calls      Measure = "gateway_calls"
	Timeouts   Measure = "gateway_timeouts"
	Unanswered Measure = "gateway_unanswered"
	Resends    Measure = "gateway_resends"

	Orders  Measure = "orders"
	Paid    Measure = "orders_paid"
	Unpaid  Measure = "orders_ended_unpaid"
	Repeats Measure = "order_repeats"
	ByQuery Measure = "recovered_by_query"
	ByBill  Measure = "recovered_by_bill"

	Notices          Measure = "notifications"
	DuplicateNotices Measure = "notifications_duplicate"
	RejectedNotices  Measure = "notifications_rejected"

	ModelCalls    Measure = "model_calls"
	ModelFailures Measure = "model_failures"
	ModelTries    Measure = "model_tries"
	ModelTimeouts Measure = "model_timeouts"
	ModelRetries  Measure = "model_retries"
)

// The measures of what is waiting now, however old it is.
const (
	Unconfirmed   Measure = "unconfirmed_orders"
	Undelivered   Measure = "undelivered_orders"
	Discrepancies Measure = "open_discrepancies"
	Webhooks      Measure = "webhook_backlog"
	UnknownUsage  Measure = "model_usage_unknown"
)

// List is where a measure's records are shown.
type List string

// The lists.
const (
	OrderList        List = "orders"
	AttemptList      List = "attempts"
	NotificationList List = "notifications"
	DiscrepancyList  List = "discrepancies"
	WebhookList      List = "webhooks"
	ModelCallList    List = "model-calls"
)

// ChannelLists hold the records that have a channel and no operation.
var ChannelLists = []List{OrderList, NotificationList, DiscrepancyList}

// source is rows that one statement reads. Every field but list and standing is SQL.
type source struct {
	list List
	// standing rows are counted whatever the window.
	standing bool
	// record is the id of the row's record in list.
	from, where, record, at string
	// These may be empty. took is in nanoseconds, and weight is how many things one row stands for.
	operation, took, weight string
}

func (s source) narrowed(where string) *source {
	s.where += " AND " + where
	return &s
}

func (s source) waiting(where string) *source {
	s.standing, s.where = true, where
	return &s
}

// place is the SQL of a row's merchant, and of its channel or provider.
func (s source) place() (merchant, lane string) {
	switch s.list {
	case ModelCallList:
		return "m.merchant_id", "m.provider"
	case WebhookList:
		return "r.merchant_id", "''::text"
	default:
		return "c.merchant_id", "c.name"
	}
}

const (
	withChannel = " r JOIN channels c ON c.id = r.channel_id"
	// A bill only prompts the query that records a payment; its discrepancy is what tells the two paths apart.
	foundInBill = `EXISTS (SELECT FROM discrepancies d WHERE d.trade_no = r.trade_no AND d.channel_id = r.channel_id
		AND d.kind = 'paid_not_recorded' AND d.opened_at <= r.recorded_at)`
	timedOut = `r.outcome IN ('unknown', 'not_sent') AND (r.http_status IN (408, 504) OR r.phase <> 'done'
		AND r.duration >= least(r.total_timeout, CASE r.phase WHEN 'connect' THEN r.connect_timeout ELSE r.read_timeout END))`
	// The outcomes are those of the index attempts_by_bad_outcome.
	sentBefore = `r.operation IN ('charge', 'permit', 'refund') AND EXISTS (SELECT FROM attempts e WHERE e.order_id = r.order_id
		AND e.outcome NOT IN ('', 'ok') AND e.operation = r.operation AND e.refund_id IS NOT DISTINCT FROM r.refund_id AND e.seq < r.seq)`
)

var (
	attempts = &source{
		list: AttemptList, from: "attempts" + withChannel, where: "r.outcome <> '' AND r.phase <> 'local'",
		record: "r.id", at: "r.started_at", operation: "r.operation", took: "CASE WHEN r.phase <> '' THEN r.duration END",
	}
	orders  = &source{list: OrderList, from: "orders" + withChannel, where: "true", record: "r.id", at: "r.created_at"}
	repeats = &source{list: OrderList, from: "order_repeats" + withChannel, where: "true", record: "r.order_id", at: "r.at", weight: "r.repeats"}
	queried = &source{list: OrderList, from: "receipts" + withChannel, where: "r.source = 'query' AND r.surplus = ''", record: "r.order_id", at: "r.recorded_at"}
	notices = &source{list: NotificationList, from: "notifications" + withChannel, where: "true", record: "r.id", at: "r.received_at"}

	discrepancies = &source{
		list: DiscrepancyList, standing: true, from: "discrepancies" + withChannel, where: "r.resolved_at IS NULL", record: "r.id", at: "r.opened_at",
	}
	// The queue, unlike the log of tries, also holds what no worker has taken up.
	webhooks = &source{
		list: WebhookList, standing: true, where: "true", at: "job.since",
		from: `(SELECT args->>'event_id' AS event_id, min((args->>'since')::timestamptz) AS since FROM river_job
			WHERE kind = 'send_webhook' AND finalized_at IS NULL GROUP BY 1) AS job JOIN events r ON r.id = job.event_id`,
		record: "(SELECT max(d.id) FROM webhook_deliveries d WHERE d.event_id = r.id)",
	}

	modelCalls = &source{list: ModelCallList, from: "model_calls m", where: "m.status <> 'running'", record: "m.id", at: "m.started_at"}
	modelTries = &source{
		list: ModelCallList, from: "model_tries r JOIN model_calls m ON m.id = r.call_id", where: "r.outcome <> '' AND r.started_at >= @since",
		record: "m.id", at: "m.started_at", took: "r.took",
	}
)

// definition picks a measure's rows from a source. One that needs a join has a source of its own.
type definition struct {
	measure   Measure
	source    *source
	condition string
}

const everyRow = "true"

var definitions = []definition{
	{Calls, attempts, everyRow},
	{Timeouts, attempts, timedOut},
	{Unanswered, attempts, "r.outcome IN ('unknown', 'not_sent')"},
	{Resends, attempts.narrowed(sentBefore), everyRow},
	{Orders, orders, everyRow},
	{Paid, orders, "r.settled_by IS NOT NULL"},
	{Unpaid, orders, "r.status IN ('failed', 'closed')"},
	{Repeats, repeats, everyRow},
	{ByQuery, queried.narrowed("NOT " + foundInBill), everyRow},
	{ByBill, queried.narrowed(foundInBill), everyRow},
	{Notices, notices, "r.verified"},
	{DuplicateNotices, notices, "r.verdict = 'duplicate'"},
	{RejectedNotices, notices, "r.verdict = 'rejected'"},
	{Unconfirmed, orders.waiting("r.status = 'unconfirmed'"), everyRow},
	{Undelivered, orders.waiting("r.attention = 'undelivered'"), everyRow},
	{Discrepancies, discrepancies, everyRow},
	{Webhooks, webhooks, everyRow},
	{ModelCalls, modelCalls, everyRow},
	{ModelFailures, modelCalls, "m.status = 'failed'"},
	{ModelTries, modelTries, everyRow},
	{ModelTimeouts, modelTries, "r.outcome = 'timeout'"},
	{ModelRetries, modelTries, "r.number > 1"},
	{UnknownUsage, modelCalls.waiting("m.status = 'unknown'"), everyRow},
}

// Measures lists every Measure, or those whose records are in one of some lists.
func Measures(lists ...List) (measures []Measure) {
	for _, each := range definitions {
		if len(lists) == 0 || slices.Contains(lists, each.source.list) {
			measures = append(measures, each.measure)
		}
	}
	return measures
}

func (m Measure) definition() definition {
	return definitions[slices.IndexFunc(definitions, func(each definition) bool { return each.measure == m })]
}

// List is where the measure's records are shown.
func (m Measure) List() List { return m.definition().source.list }

// Standing reports whether the measure is of what waits now, and so has no window.
func (m Measure) Standing() bool { return m.definition().source.standing }

func (s source) operationOrNone() string { return cmp.Or(s.operation, "''::text") }

// Rate is one measure as a share of some others.
type Rate string

// The rates.
const (
	TimeoutRate      Rate = "gateway_timeout"
	UnansweredRate   Rate = "gateway_unanswered"
	RetryRate        Rate = "gateway_retry"
	SuccessRate      Rate = "payment_success"
	RepeatRate       Rate = "order_repeat"
	DuplicateRate    Rate = "notification_duplicate"
	ModelFailureRate Rate = "model_failure"
	ModelTimeoutRate Rate = "model_timeout"
	ModelRetryRate   Rate = "model_retry"
)

// Rates lists every Rate.
var Rates = []Rate{TimeoutRate, UnansweredRate, RetryRate, SuccessRate, RepeatRate, DuplicateRate, ModelFailureRate, ModelTimeoutRate, ModelRetryRate}

var fractions = map[Rate]struct {
	part  Measure
	whole []Measure
}{
	TimeoutRate:      {Timeouts, []Measure{Calls}},
	UnansweredRate:   {Unanswered, []Measure{Calls}},
	RetryRate:        {Resends, []Measure{Calls}},
	SuccessRate:      {Paid, []Measure{Paid, Unpaid}},
	RepeatRate:       {Repeats, []Measure{Orders, Repeats}},
	DuplicateRate:    {DuplicateNotices, []Measure{Notices}},
	ModelFailureRate: {ModelFailures, []Measure{ModelCalls}},
	ModelTimeoutRate: {ModelTimeouts, []Measure{ModelTries}},
	ModelRetryRate:   {ModelRetries, []Measure{ModelTries}},
}

// Part is the measure above the line.
func (r Rate) Part() Measure { return fractions[r].part }
