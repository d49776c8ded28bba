package desk

import (
	"context"
	"errors"
	"slices"
	"time"

	"gorm.io/gorm"

	"payonce/models/approval"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/invoice"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/models/store"
	"payonce/models/webhook"
)

const (
	// maxRecords bounds each sort of record that can pile up on one order.
	maxRecords = 200
	// MaxClaims bounds the notifications that only claim an order's number, since anyone can post one.
	MaxClaims = 5
)

var (
	queryOperations = []gateway.Operation{gateway.Query, gateway.RefundQuery}
	// refundActs leave out requests and decisions, which are on the refund's own trail.
	refundActs = []audit.Action{refund.ActionRetry, refund.ActionQuery, refund.ActionGrant, refund.ActionWithdraw}
)

// Dossier is all that is on record about one order, at one moment. Its lists are newest first.
type Dossier struct {
	Order payment.Order
	Now   time.Time
	Parties

	Attempts      []payment.Attempt
	Notifications []payment.Notification
	// Claims name the order's number but were not matched to it.
	Claims        []payment.Notification
	Transitions   []payment.Transition
	Receipts      []payment.Receipt
	Entries       []ledger.Entry
	Discrepancies []payment.Discrepancy
	Deliveries    []DeliveryRow
	Acts          []audit.Entry
	Refunds       []*refund.Refund
	RefundMoves   []refund.Transition
	// Approvals are the requests of every kind that name the order.
	Approvals []approval.Request
	Invoices  *invoice.Book
	// UsageBill is nil unless the order is for one. PaidOff is then the entry that cleared what was owed, if this order did.
	UsageBill *OrderedBill
	PaidOff   []ledger.Entry
	// Origin is nil unless the order was made for an Arrangement.
	Origin *Origin
	// Abridged means that older records were left out. The lists of the console have them.
	Abridged bool
	// GrantLost means that the order was delivered, but the ledger lacks its grant. Order.DeliveredAt is then nil.
	GrantLost bool
}

// Parties are the merchant and channel of an order.
type Parties struct {
	Merchant   string
	Channel    string
	HasWebhook bool
}

// Dossier reads one order's records.
func (d *Desk) Dossier(ctx context.Context, id payment.OrderID) (*Dossier, error) {
	return read(ctx, d, func(tx *store.Tx) (*Dossier, error) { return d.dossier(tx, id) })
}

func (d *Desk) dossier(tx *store.Tx, id payment.OrderID) (*Dossier, error) {
	order, err := byID[payment.Order](tx, id, payment.ErrNoOrder)
	if err != nil {
		return nil, err
	}
	file := &Dossier{Order: *order, Now: d.clock.Now()}
	if err := errors.Join(file.gather(tx), file.gatherBill(tx), file.gatherOrigin(tx)); err != nil {
		return nil, err
	}
	file.believeLedger()
	if file.Invoices, err = invoice.ReadBook(tx, &file.Order); err != nil {
		return nil, err
	}
	return file, file.gatherRefunds(tx)
}

func (d *Dossier) gather(tx *store.Tx) error {
	order := &d.Order
	own := func() *gorm.DB { return tx.Where("order_id = ?", order.ID) }
	// Read apart, so that a long run of queries cannot push the charge off the page.
	var queries []payment.Attempt
	err := errors.Join(
		tx.Raw(`SELECT merchants.name AS merchant, channels.name AS channel, webhook_url <> '' AS has_webhook
			FROM channels JOIN merchants ON merchants.id = merchant_id WHERE channels.id = ?`, order.ChannelID).Scan(&d.Parties).Error,
		newest(d, &d.Attempts, own().Where("operation NOT IN ?", queryOperations), "seq", maxRecords),
		newest(d, &queries, own().Where("operation IN ?", queryOperations), "seq", maxRecords),
		newest(d, &d.Notifications, own(), "seq", maxRecords),
		newest(d, &d.Claims, tx.Where("order_id IS NULL AND out_trade_no = ?", order.OutTradeNo), "seq", MaxClaims),
		newest(d, &d.Transitions, own(), "id", maxRecords),
		newest(d, &d.Deliveries, deliveryRows(tx).Where("order_id = ?", order.ID), "webhook_deliveries.id", maxRecords),
		newest(d, &d.Acts, tx.Where("target = ?", order.ID), "id", maxRecords),
		own().Order("id DESC").Find(&d.Receipts).Error,
		own().Order("id DESC").Find(&d.Discrepancies).Error,
		own().Where("kind = ?", ledger.KindGrant).Order("id DESC").Find(&d.Entries).Error,
		own().Order("seq + 0 DESC").Find(&d.Refunds).Error,
		own().Order("requested_at DESC, id").Find(&d.Approvals).Error,
	)
	d.Attempts = append(d.Attempts, queries...)
	slices.SortFunc(d.Attempts, func(a, b payment.Attempt) int { return int(b.Seq - a.Seq) })
	return err
}

func (d *Dossier) gatherRefunds(tx *store.Tx) error {
	if len(d.Refunds) == 0 {
		return nil
	}
	ids := make([]refund.ID, len(d.Refunds))
	for i, each := range d.Refunds {
		ids[i] = each.ID
	}
	var acts []audit.Entry
	var reversals []ledger.Entry
	err := errors.Join(
		newest(d, &d.RefundMoves, tx.Where("refund_id IN ?", ids), "id", maxRecords),
		newest(d, &acts, tx.Where("target IN ? AND action IN ?", ids, refundActs), "id", maxRecords),
		tx.Where("kind = ? AND reference IN ?", ledger.KindRefund, ids).Order("id + 0 DESC").Find(&reversals).Error,
	)
	d.Acts, d.Entries = append(d.Acts, acts...), append(reversals, d.Entries...)
	slices.SortFunc(d.Acts, func(a, b audit.Entry) int { return int(b.ID - a.ID) })
	return err
}

func newest[Row any](d *Dossier, rows *[]Row, query *gorm.DB, key string, limit int) error {
	// The sum keeps the planner on the order's own index, and off the whole table's.
	err := query.Order(key + " + 0 DESC").Limit(limit + 1).Find(rows).Error
	if len(*rows) > limit {
		*rows, d.Abridged = (*rows)[:limit], true
	}
	return err
}

// paidWebhook is how the latest try at telling the merchant of the payment ended, and whether any got through.
func (d *Dossier) paidWebhook() (latest webhook.Outcome, accepted bool) {
	for _, try := range slices.Backward(d.Deliveries) {
		if try.Type == payment.EventPaid {
			latest, accepted = try.Outcome, accepted || try.Outcome == webhook.Delivered
		}
	}
	return latest, accepted
}

func (d *Dossier) hasOpen(kind payment.DiscrepancyKind) bool {
	return slices.ContainsFunc(d.Discrepancies, func(found payment.Discrepancy) bool {
		return found.Kind == kind && found.ResolvedAt == nil
	})
}
