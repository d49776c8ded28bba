package drill

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/verify"
	"payonce/web/sandbox"
)

// evidence is what the judge is shown.
type evidence struct {
	// records are by intent.
	records map[string]*record
	// unfinished, discrepancies and breaches each describe one thing that is wrong.
	unfinished, discrepancies, breaches []string
	forgeriesAccepted, foundByBill      int
}

// record is both sides' account of one intent.
type record struct {
	// taken and returned are from the gateway's book. answers holds the tokens of each reply in the provider's.
	taken, returned []movement
	answers         []int64

	// The rest is PayOnce's.
	orders          []storedOrder
	credits, tokens decimal.Decimal
	// callInReview means that its model call was cut short, and waits for staff.
	callInReview bool
}

type movement struct {
	number gateway.OutTradeNo
	amount money.Amount
}

type storedOrder struct {
	ID                     payment.OrderID
	Customer               string
	OutTradeNo             gateway.OutTradeNo
	Amount, RefundedAmount money.Amount
	Paid                   bool
	// Announcements counts the distinct order.paid webhooks that the merchant received.
	Announcements int `gorm:"-"`
}

func (e *evidence) of(name string) *record {
	if e.records[name] == nil {
		e.records[name] = &record{}
	}
	return e.records[name]
}

// unfinished describes what PayOnce still has to do.
func (d *drill) unfinished(ctx context.Context) (left []string, err error) {
	err = d.app.DB.With(ctx).Raw(`
		SELECT customer || ': ' || CASE WHEN status = 'paid' THEN 'paid, but not delivered or confirmed' ELSE status END FROM orders
			WHERE status IN ('processing', 'pending', 'unconfirmed', 'refunding') OR redeliver_at IS NOT NULL OR fulfil_at IS NOT NULL
		UNION ALL SELECT customer || ': renewal not started' FROM subscriptions WHERE next_charge_at < now() + interval '1 hour'
		UNION ALL SELECT customer || ': top-up not started' FROM top_ups WHERE due_at IS NOT NULL
		UNION ALL SELECT customer || ': model call not charged' FROM model_calls WHERE status = 'charging'`).Scan(&left).Error
	return left, err
}

// unannounced describes the paid orders whose webhook has yet to arrive.
func (d *drill) unannounced(ctx context.Context) (left []string, err error) {
	var paid []storedOrder
	err = d.app.DB.With(ctx).Raw("SELECT id, customer FROM orders WHERE channel_id = ? AND settled_by IS NOT NULL", d.announced.channel.ID).Scan(&paid).Error
	for _, order := range paid {
		if d.inbox.heard(order.ID) == 0 {
			left = append(left, order.Customer+": no webhook yet")
		}
	}
	return left, err
}

// gather ends the faults, reconciles, verifies and reads both sides' books.
func (d *drill) gather(ctx context.Context) (*evidence, error) {
	d.gateway.SetPlan(sandbox.Plan{})
	e := &evidence{records: make(map[string]*record, d.Orders), forgeriesAccepted: int(d.forgedAccepted.Load())}
	for day := clock.DayOf(d.began); day <= clock.DayOf(time.Now()); day = day.Plus(1) {
		for _, m := range []merchant{d.quiet, d.announced} {
			if err := d.reconcile(ctx, m, day, e); err != nil {
				return nil, fmt.Errorf("reconcile %s: %w", day, err)
			}
			e.readBook(d.gateway.BillRows(m.sellerID, day))
		}
	}
	for _, call := range d.provider.Calls() {
		if call.Fault == sandbox.NoModelFault {
			e.of(call.User).answers = append(e.of(call.User).answers, int64(call.PromptTokens+call.CompletionTokens))
		}
	}
	checks, err := verify.Run(ctx, d.app.DB)
	if err != nil {
		return nil, err
	}
	for _, breach := range checks.Breached() {
		e.breaches = append(e.breaches, fmt.Sprintf("%s is broken by %d, such as %v", breach.Check, breach.Breaches, breach.Examples))
	}
	if e.unfinished, err = d.unfinished(ctx); err != nil {
		return nil, err
	}
	return e, d.readDatabase(ctx, e)
}

func (d *drill) reconcile(ctx context.Context, m merchant, day clock.Day, e *evidence) error {
	bill, err := d.gateway.Bill(m.sellerID, day)
	if err != nil {
		return err
	}
	report, err := d.app.Recon.Run(ctx, recon.Request{Channel: m.channel, Day: day, By: operator, File: &recon.File{BillFile: bytes.NewReader(bill), Name: "bill.zip"}})
	if err == nil {
		e.foundByBill += len(report.Found)
	}
	return err
}

func (e *evidence) readBook(rows []sandbox.BillRow) {
	for _, row := range rows {
		r, moved := e.of(row.Subject), movement{gateway.OutTradeNo(row.OutTradeNo), row.Amount}
		if row.Refund {
			r.returned = append(r.returned, moved)
		} else {
			r.taken = append(r.taken, moved)
		}
	}
}

func (d *drill) readDatabase(ctx context.Context, e *evidence) error {
	var orders []storedOrder
	var balances []struct {
		Customer string
		Unit     ledger.Unit
		Amount   decimal.Decimal
	}
	var inReview []string
	for query, rows := range map[string]any{
		"SELECT id, customer, out_trade_no, amount, refunded_amount, settled_by IS NOT NULL AS paid FROM orders": &orders,
		"SELECT customer, unit, amount FROM balances":                                                            &balances,
		"SELECT customer FROM model_calls WHERE status IN ('running', 'unknown')":                                &inReview,
		"SELECT kind || ' ' || out_trade_no FROM discrepancies WHERE resolved_at IS NULL":                        &e.discrepancies,
	} {
		if err := d.app.DB.With(ctx).Raw(query).Scan(rows).Error; err != nil {
			return err
		}
	}
	for _, order := range orders {
		order.Announcements = d.inbox.heard(order.ID)
		e.of(order.Customer).orders = append(e.of(order.Customer).orders, order)
	}
	for _, balance := range balances {
		if r := e.of(balance.Customer); balance.Unit == tokenUnit {
			r.tokens = balance.Amount
		} else {
			r.credits = r.credits.Add(balance.Amount)
		}
	}
	for _, customer := range inReview {
		e.of(customer).callInReview = true
	}
	return nil
}
