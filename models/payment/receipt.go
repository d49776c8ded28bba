package payment

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/money"
)

// ReceiptID identifies a receipt.
type ReceiptID int64

// Source is the path by which a payment was first found out.
type Source string

// The sources.
const (
	FromReply        Source = "reply"
	FromQuery        Source = "query"
	FromNotification Source = "notification"
	FromProof        Source = "proof"
)

// Sources lists every Source.
var Sources = []Source{FromReply, FromQuery, FromNotification, FromProof}

// Receipt is one verified gateway trade: money received. It settles its order, or is surplus.
type Receipt struct {
	ID             ReceiptID
	OrderID        OrderID
	ChannelID      account.ChannelID
	OutTradeNo     gateway.OutTradeNo
	TradeNo        gateway.TradeNo
	Amount         money.Amount
	Currency       money.Currency
	RefundedAmount money.Amount
	Payer          string
	// Surplus is why the receipt grants nothing; it is empty on the one that settles the order.
	Surplus DiscrepancyKind
	// AcceptedBy is the approval by which staff chose to keep a surplus.
	AcceptedBy *string
	Source     Source
	Evidence   Evidence
	PaidAt     time.Time
	RecordedAt time.Time
}

// UnderReview reports whether the receipt is surplus, and neither refunded nor accepted.
func (r *Receipt) UnderReview() bool {
	return r.Surplus != "" && r.AcceptedBy == nil && r.RefundedAmount < r.Amount
}

var errOtherOrdersTrade = errors.New("the trade is recorded under another order")

// receive records a verified payment, and returns its receipt if this is news. No business rule can refuse it.
func (c *change) receive(trade gateway.Trade, source Source) (*Receipt, error) {
	order := c.order
	surplus, err := c.surplusOf(trade)
	if err != nil {
		return nil, err
	}
	receipt, news, err := c.storeReceipt(&Receipt{
		OrderID: order.ID, ChannelID: order.ChannelID, OutTradeNo: order.OutTradeNo,
		TradeNo: trade.TradeNo, Amount: trade.Amount, Currency: trade.Currency,
		Payer: trade.Payer, Surplus: surplus, Source: source, Evidence: c.evidence,
		PaidAt: cmp.Or(trade.PaidAt, c.now), RecordedAt: c.now,
	})
	switch {
	case err != nil:
		return nil, err
	case receipt.Surplus != "":
		err = c.setAside(receipt, news, source)
	case news:
		err = c.settle(receipt, CausePayment)
	}
	if err == nil && trade.Refunded > 0 {
		err = c.refunds.Reported(c.locked(), receipt.ID, trade)
	}
	if !news {
		return nil, err
	}
	c.resolveUnknownOrder(receipt)
	return receipt, err
}

func (c *change) surplusOf(trade gateway.Trade) (DiscrepancyKind, error) {
	switch o := c.order; {
	case trade.Amount != o.Amount || trade.Currency != o.Currency:
		return AmountMismatch, nil
	case o.Settled() || o.SupersededBy != nil:
		return DuplicatePayment, nil
	}
	if wanted, err := c.owner().Wants(c.locked()); err != nil || !wanted {
		return DuplicatePayment, err
	}
	return "", nil
}

// storeReceipt returns the trade's one receipt, and whether it was stored or changed now.
func (c *change) storeReceipt(fresh *Receipt) (receipt *Receipt, news bool, err error) {
	inserted := c.tx.Clauses(clause.OnConflict{
		Columns: []clause.Column{{Name: "trade_no"}, {Name: "channel_id"}}, DoNothing: true,
	}).Create(fresh)
	if inserted.Error != nil || inserted.RowsAffected == 1 {
		return fresh, true, inserted.Error
	}
	var stored Receipt
	if err := c.tx.Where("trade_no = ? AND channel_id = ?", fresh.TradeNo, fresh.ChannelID).Take(&stored).Error; err != nil {
		return nil, false, err
	}
	if stored.OrderID != fresh.OrderID {
		return nil, false, errOtherOrdersTrade
	}
	if stored.Surplus != AmountMismatch || fresh.Surplus != "" {
		return &stored, false, nil
	}
	// The gateway has signed two amounts for one trade, and one is right. Unless a refund is already
	// approved, the buyer gets the goods. The discrepancy stays open for a person.
	if kept, err := c.refunds.Keep(c.locked(), stored.ID); err != nil || !kept {
		return &stored, false, err
	}
	fresh.ID = stored.ID
	if err := c.tx.Model(&stored).Select("amount", "currency", "surplus", "source", "evidence").Updates(fresh).Error; err != nil {
		return nil, false, err
	}
	return fresh, true, c.review()
}

// review works out again whether any of the order's receipts is under review.
func (c *change) review() error {
	receipts, err := c.locked().Receipts()
	c.order.UnderReview = slices.ContainsFunc(receipts, (*Receipt).UnderReview)
	return err
}

func (c *change) settle(receipt *Receipt, cause Cause) error {
	order := c.order
	late := !order.Status.Open() || order.ReleasedBy != nil
	if err := c.move(Paid, cause); err != nil {
		return err
	}
	order.SettledBy, order.SettledAt, order.PaidAt, order.TradeNo = &receipt.ID, &c.now, &receipt.PaidAt, receipt.TradeNo
	order.Reach, order.PromptedAt, order.ResendAt = ReachEnded, nil, nil

	// Of an order and its replacement, only the first to be paid settles.
	c.tx.LaterExec(`UPDATE orders SET superseded_by = ? WHERE merchant_id = ? AND customer = ? AND scene = ?
		AND (status IN ('failed', 'closed') OR released_by IS NOT NULL) AND rival_until > ? AND created_at < ?
		AND amount = ? AND settled_by IS NULL AND superseded_by IS NULL AND id <> ?`,
		order.ID, order.MerchantID, order.Customer, order.Scene, order.CreatedAt, order.RivalUntil, order.Amount, order.ID)
	if late {
		replacement, err := c.closeReplacement()
		if err != nil {
			return err
		}
		if cause == CausePayment {
			c.openDiscrepancy(PaidAfterClose, receipt, replacement)
		}
	}
	if err := c.owner().Settle(c.locked()); err != nil {
		return err
	}
	return c.deliver()
}

// closeReplacement has the engine close the open order that replaced this one, and returns its id.
func (c *change) closeReplacement() (*OrderID, error) {
	open, err := c.openInScene()
	if err != nil || open == nil {
		return nil, err
	}
	rivals := open.Amount == c.order.Amount && open.CreatedAt.Before(c.order.RivalUntil) && c.order.CreatedAt.Before(open.RivalUntil)
	if !rivals && (open.Purpose != c.order.Purpose || open.Purpose == Purpose{}) {
		return nil, nil
	}
	other := &change{Service: c.Service, orderCase: orderCase{order: open}, tx: c.tx, now: c.now}
	before := open.State
	open.SupersededBy = cmp.Or(open.SupersededBy, &c.order.ID)
	other.wantClosed()
	other.save(before)
	return &open.ID, nil
}

// setAside puts a surplus receipt before a person, with its refund drafted. It grants nothing.
func (c *change) setAside(receipt *Receipt, news bool, source Source) error {
	order := c.order
	if news {
		order.HasSurplus, order.UnderReview = true, true
		c.openDiscrepancy(receipt.Surplus, receipt, order.SupersededBy)
		if err := c.refunds.Draft(c.locked(), receipt.ID); err != nil {
			return err
		}
	}
	order.reach(ReachUnknown)
	switch {
	case receipt.Surplus == AmountMismatch && source == FromNotification:
		// The order's own link may still be live, so the watch ends only on a query.
		if news && !order.Settled() {
			c.prompt()
		}
	// An open order stays open until it is closed or expires, so that the buyer cannot be asked to pay again.
	case order.unwanted() || !c.now.Before(order.PayableUntil):
		return c.end(CauseSurplus)
	}
	return nil
}
