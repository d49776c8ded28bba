package desk

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"payonce/models/approval"
	"payonce/models/payment"
	"payonce/models/store"
	"payonce/models/webhook"
)

// Nearby is how far an order's time may be from the one searched for.
const Nearby = 5 * time.Minute

// Findings are the results of a search.
type Findings struct {
	Clues  Clues
	Orders Page[OrderRow]
	// Customers are those with a name searched for, once for each merchant where they have an order, a balance or an Arrangement.
	Customers []CustomerRow
	Refunds   []RefundRow
	// Usage has the first entry of each event with an id searched for.
	Usage []UsageRow
	Holds []MerchantHold
	// Arrangements have a number searched for, or a purchase or notification with one.
	Arrangements []Arrangement
	// Event is a webhook's event, with no order, whose id was searched for.
	Event webhook.EventID
	// Request is a request, other than a refund, or a gift whose id was searched for.
	Request approval.ID
	// ByDay means that no number or name matched, so the orders are those of the clues' day and amount.
	ByDay bool
	// Strays are notifications that carry a number searched for, when no order does.
	Strays []NotificationRow
	// Discrepancies carry a number searched for, and have no order.
	Discrepancies []DiscrepancyRow
}

// Search finds orders, refunds and arrangements by any of their numbers, usage and holds by id and customers by name, or else orders by amount and day.
func (d *Desk) Search(ctx context.Context, text string, at Cursor) (Findings, error) {
	clues := ParseClues(text, d.clock.Now())
	return read(ctx, d, func(tx *store.Tx) (found Findings, err error) {
		found.Clues = clues
		for _, terms := range [][]string{clues.Whole, clues.Fragments} {
			if len(terms) == 0 {
				continue
			}
			if matched, err := found.byName(tx, terms, at, d.clock.Now()); matched || err != nil {
				return found, err
			}
		}
		if found.ByDay = clues.Day != ""; found.ByDay {
			found.Orders, err = pageOf[OrderRow](clues.ordersOfDay(tx), "seq", at)
		}
		return found, err
	})
}

// Hits counts the records that a number or a name found.
func (f Findings) Hits() int {
	return len(f.Orders.Rows) + len(f.Customers) + len(f.Refunds) + len(f.Usage) + len(f.Holds) + len(f.Arrangements)
}

// OnlyOrder reports whether the search found one order, and no customer but that order's own.
func (f Findings) OnlyOrder() bool {
	return len(f.Orders.Rows) == 1 && f.Hits() == 1+len(f.Customers) &&
		!slices.ContainsFunc(f.Customers, func(c CustomerRow) bool { return c.Holder != f.Orders.Rows[0].Holder() })
}

func (f *Findings) byName(tx *store.Tx, terms []string, at Cursor, now time.Time) (matched bool, err error) {
	args := map[string]any{"terms": terms}
	if f.Arrangements, err = arrangementsWhere(tx, now, arrangementsByTerms, args); err != nil {
		return false, err
	}
	var ids []payment.OrderID
	err = errors.Join(
		tx.Raw(`SELECT id FROM orders WHERE id IN @terms OR order_no IN @terms OR out_trade_no IN @terms OR status_token IN @terms
			UNION SELECT order_id FROM receipts WHERE trade_no IN @terms
			UNION SELECT order_id FROM discrepancies WHERE trade_no IN @terms AND order_id IS NOT NULL
			UNION SELECT order_id FROM attempts WHERE id IN @terms
			UNION SELECT order_id FROM notifications WHERE id IN @terms AND order_id IS NOT NULL
			UNION SELECT order_id FROM events WHERE id IN @terms AND order_id <> ''`, args).Scan(&ids).Error,
		tx.Raw(`SELECT id FROM approvals WHERE id IN @terms AND kind <> 'refund'
			UNION SELECT reference FROM ledger_entries WHERE reference IN @terms AND kind = 'goodwill' LIMIT 1`, args).Scan(&f.Request).Error,
		tx.Raw(`SELECT term AS customer, merchants.id AS merchant_id, name AS merchant FROM unnest(string_to_array(?, chr(31))) AS term, merchants,
			LATERAL ((SELECT FROM orders WHERE customer = term AND merchant_id = merchants.id ORDER BY customer, merchant_id, seq LIMIT 1)
				UNION ALL SELECT FROM agreements WHERE customer = term AND merchant_id = merchants.id
				UNION ALL SELECT FROM subscriptions WHERE customer = term AND merchant_id = merchants.id
				UNION ALL SELECT FROM balances WHERE customer = term AND merchant_id = merchants.id LIMIT 1) AS known
			ORDER BY term, name`, strings.Join(terms, "\x1f")).Scan(&f.Customers).Error,
		// A draft's number is its trade's, which stands for the order.
		refundRows(tx).Where("(id IN @terms OR out_request_no IN @terms OR refund_no IN @terms AND origin <> 'surplus')", args).
			Order("seq + 0 DESC").Limit(PageSize).Find(&f.Refunds).Error,
		tx.Raw("SELECT id FROM events WHERE id IN @terms AND order_id = '' LIMIT 1", args).Scan(&f.Event).Error,
		f.usageByID(tx, terms),
	)
	if err != nil {
		return false, err
	}
	if len(ids) > 0 {
		f.Orders, err = pageOf[OrderRow](orderRows(tx).Where("id IN ?", ids), "seq + 0", at)
	}
	if len(ids)+f.Hits() > 0 || f.Request != "" || f.Event != "" {
		return true, err
	}
	err = errors.Join(
		notificationRows(tx).Where("order_id IS NULL AND (id IN @terms OR out_trade_no IN @terms OR trade_no IN @terms )", args).
			Order("seq + 0 DESC").Limit(PageSize).Find(&f.Strays).Error,
		discrepancyRows(tx).Where("order_id IS NULL AND (out_trade_no IN @terms OR trade_no IN @terms )", args).
			Order("id + 0 DESC").Limit(PageSize).Find(&f.Discrepancies).Error,
	)
	return len(f.Strays)+len(f.Discrepancies) > 0, err
}

// ordersOfDay matches what a buyer's screenshot shows, which is the payment: its order may be
// from the evening before, and if it was surplus or late it may differ from the order altogether.
func (c Clues) ordersOfDay(tx *store.Tx) *gorm.DB {
	if c.Amount == 0 && c.Around.IsZero() {
		return orderRows(tx).Where(orderDay+" = ?", c.Day)
	}
	from, until := c.Day.Start(), c.Day.Plus(1).Start()
	if !c.Around.IsZero() {
		from, until = c.Around.Add(-Nearby), c.Around.Add(Nearby+time.Minute)
	}
	during := func(column string) string { return column + " >= @from AND " + column + " < @until" }
	window := map[string]any{"from": from, "until": until}

	made := matching(tx.Table("orders").Select("seq"), "amount = @value", c.Amount).
		Where(orderDay+" IN (?, ?)", c.Day, c.Day.Plus(-1)).Where("("+during("created_at")+" OR "+during("paid_at")+" )", window)
	odd := matching(tx.Table("discrepancies").Select("(SELECT seq FROM orders WHERE id = receipts.order_id)").
		Joins("JOIN receipts ON receipts.id = receipt_id"), "amount = @value", c.Amount).Where(during("paid_at"), window)
	return orderRows(tx).Where("seq = ANY (ARRAY (? UNION ?))", made, odd)
}
