package payment

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/problem"
	"payonce/models/store"
)

// Create stores an order and makes its first gateway call. A repeat of the same request
// returns the order as it stands, with created false, and calls nothing.
func (s *Service) Create(ctx context.Context, caller account.Caller, request OrderRequest) (order *Order, created bool, err error) {
	return s.CreateFor(ctx, caller, Commission{}, request)
}

func (s *Service) create(ctx context.Context, caller account.Caller, commission Commission, request OrderRequest) (order *Order, created bool, err error) {
	content, err := request.content(commission)
	if err != nil {
		return nil, false, err
	}
	channel, err := s.ChannelNamed(ctx, caller.Merchant, request.Channel)
	if err != nil {
		return nil, false, err
	}
	if err := content.suits(channel); err != nil {
		return nil, false, err
	}
	content.ChannelID = channel.ID

	ctx, cancel := s.callContext(ctx)
	defer cancel()
	c := &change{Service: s, actor: caller.Actor, now: s.Clock.Now()}
	c.orderCase = orderCase{s.newOrder(caller.Merchant, content, c.now), caller.Merchant, channel}
	var first *call
	err = s.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		c.tx = tx
		first, err = c.insert(commission, request.Repeat)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if first == nil {
		if caller.Actor != TheEngine {
			s.Gauges.Repeated(string(c.order.ID), channel.ID)
		}
		return c.order, false, nil
	}
	c.logTransitions()

	order, _, err = s.place(ctx, first)
	if err != nil {
		// The order is stored, and the engine takes it up when the lease ends.
		s.Log.Error("record a gateway call", "order_id", c.order.ID, "error", err)
		return c.order, true, nil
	}
	return order, true, nil
}

// ChannelNamed returns the channel that a request names in its field "channel".
func (s *Service) ChannelNamed(ctx context.Context, merchant *account.Merchant, name string) (*account.Channel, error) {
	channel, err := s.Directory.ChannelNamed(ctx, merchant.ID, name)
	if errors.Is(err, account.ErrNoChannel) {
		return nil, problem.InField("channel", "must be the name of one of your channels")
	}
	return channel, err
}

func orderID(merchant *account.Merchant, number OrderNo) OrderID {
	return OrderID("ord_" + strings.ToLower(merchant.Derive("order", string(number))[:26]))
}

func (s *Service) newOrder(merchant *account.Merchant, content Content, now time.Time) *Order {
	number, scene := string(content.OrderNo), string(content.Scene)
	// Gateways take whole seconds; rounding up keeps the shortest expiry within their minimum.
	expiresAt := now.Truncate(time.Second).Add(time.Duration(min(content.ExpiresIn+1, maxExpiresIn)) * time.Second)
	payableUntil := expiresAt.Add(s.Policy.ExpiryMargin)
	return &Order{
		ID:           orderID(merchant, content.OrderNo),
		MerchantID:   merchant.ID,
		Content:      content,
		OutTradeNo:   gateway.OutTradeNo((merchant.NumberPrefix + merchant.Derive("trade", number, scene))[:32]),
		StatusToken:  StatusToken(strings.ToLower(merchant.Derive("status page", number, scene)[:32])),
		CreatedAt:    now,
		ExpiresAt:    expiresAt,
		PayableUntil: payableUntil,
		State:        State{RivalUntil: payableUntil, FollowUp: FollowUp{Reach: ReachNone, SendingSince: now, CheckedAt: now}},
	}
}

// insert stores the new order with its first attempt. On a true repeat it returns no call,
// and leaves the stored order in c.order.
func (c *change) insert(commission Commission, deliberateRepeat bool) (*call, error) {
	order := c.order
	if err := c.tx.Exec("SELECT pg_advisory_xact_lock(?)", order.sceneLock()).Error; err != nil {
		return nil, err
	}
	if err := c.move(Processing, CauseCreated); err != nil {
		return nil, err
	}
	first := c.lease(c.draft(order.sending(), nil))
	c.Policy.plan(order, c.now)

	inserted := c.tx.Clauses(clause.OnConflict{DoNothing: true}).Create(order)
	if inserted.Error != nil {
		return nil, inserted.Error
	}
	if inserted.RowsAffected == 0 {
		return nil, c.explainConflict()
	}
	if order.Deduction() {
		if err := c.guardDeduction(deliberateRepeat); err != nil {
			return nil, err
		}
	}
	admit := c.admit
	if commission.Admit != nil {
		admit = func() error { return commission.Admit(c.locked()) }
	}
	if err := admit(); err != nil {
		return nil, err
	}
	if _, err := c.pass(false); err != nil {
		return nil, err
	}
	c.tx.Later(first.attempt)
	return first, c.leaveTrail()
}

func (c *change) explainConflict() error {
	var stored Order
	err := c.tx.Where("id = ?", c.order.ID).Take(&stored).Error
	if store.Missing(err) {
		return c.refuseBesideOpenOrder()
	}
	if err != nil {
		return err
	}
	if field := stored.firstDifference(c.order.Content); field != "" {
		return &problem.Error{
			Code: problem.IdempotencyConflict, Field: field, OrderID: string(stored.ID),
			Message: fmt.Sprintf("order_no %q was first sent with another %s; repeat it unchanged, or use a new order_no for a new purchase", stored.OrderNo, field),
		}
	}
	c.order = &stored
	return nil
}

// openInScene returns the customer's open order in this scene, or nil.
func (c *change) openInScene() (*Order, error) {
	var open []*Order
	err := c.tx.Raw(`SELECT * FROM orders WHERE merchant_id = ? AND customer = ? AND scene = ?
		AND status IN ('processing', 'pending', 'unconfirmed') AND released_by IS NULL AND id <> ? FOR NO KEY UPDATE`,
		c.order.MerchantID, c.order.Customer, c.order.Scene, c.order.ID).Scan(&open).Error
	if len(open) == 0 {
		return nil, err
	}
	return open[0], err
}

// refuseBesideOpenOrder is the first guard against a fresh order number after a timeout.
func (c *change) refuseBesideOpenOrder() error {
	open, err := c.openInScene()
	if err != nil {
		return err
	}
	if open == nil {
		return fmt.Errorf("order %s collides with another order's derived number", c.order.ID)
	}
	return InProgress(open)
}

// InProgress is the refusal of a new order while this one may yet be paid.
func InProgress(open *Order) error {
	return &problem.Error{
		Code: problem.OrderInProgress, OrderID: string(open.ID),
		Message: fmt.Sprintf("this customer's order %q in this scene is still %s; wait for it, or close it first", open.OrderNo, open.Status),
	}
}

// guardDeduction checks the agreement and its owner, then the second guard against a fresh order number.
func (c *change) guardDeduction(deliberateRepeat bool) error {
	order := c.order
	if err := c.checkAgreement(); err != nil {
		return err
	}
	if own, err := ClaimAgreement(c.tx, order.ChannelID, order.AgreementNo, order.Customer); err != nil {
		return err
	} else if !own {
		return problem.InField("agreement_no", "belongs to another customer")
	}
	if deliberateRepeat {
		return nil
	}
	var alike []Order
	// A payment counts from when we learned of it, since that is when the caller could.
	err := c.tx.Raw(`SELECT * FROM orders WHERE merchant_id = ? AND customer = ? AND scene = ? AND settled_by IS NOT NULL
		AND settled_at > ? AND amount = ? AND status <> 'refunded' ORDER BY settled_at DESC LIMIT 1`,
		order.MerchantID, order.Customer, order.Scene, c.now.Add(-c.Policy.RepeatWindow), order.Amount).Scan(&alike).Error
	if err != nil || len(alike) == 0 {
		return err
	}
	return &problem.Error{
		Code: problem.RecentlyPaid, OrderID: string(alike[0].ID),
		Message: fmt.Sprintf(`this customer has just paid order %q, for the same scene and amount; send "repeat": true if a second charge is meant`, alike[0].OrderNo),
	}
}
