package payment

import (
	"context"
	"fmt"
	"hash/fnv"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/store"
	"payonce/models/webhook"
)

// orderCase is an order with the merchant and channel that it belongs to.
type orderCase struct {
	order    *Order
	merchant *account.Merchant
	channel  *account.Channel
}

// change is one transaction's work on one locked order.
type change struct {
	*Service
	orderCase
	tx       *store.Tx
	now      time.Time
	actor    audit.Actor
	evidence Evidence

	transitions []Transition
	events      []webhook.EventType
	// afterwards publishes what others have to tell, after the order's own events.
	afterwards []func() error
}

func (s *Service) caseOf(ctx context.Context, order *Order) (orderCase, error) {
	merchant, err := s.Directory.Merchant(ctx, order.MerchantID)
	if err != nil {
		return orderCase{}, err
	}
	channel, err := s.Directory.Channel(ctx, order.ChannelID)
	return orderCase{order, merchant, channel}, err
}

// change locks the order, runs work on it as it now stands, and commits the result with its
// next step, its trail and its events. It returns the order as committed.
func (s *Service) change(ctx context.Context, order *Order, by audit.Actor, work func(*change) error) (*Order, error) {
	known, err := s.caseOf(ctx, order)
	if err != nil {
		return nil, err
	}
	c := &change{Service: s, orderCase: known, actor: by}
	err = s.DB.Transact(ctx, func(tx *store.Tx) error {
		c.tx, c.order = tx, &Order{}
		err := tx.Raw("SELECT orders.* FROM (SELECT pg_advisory_xact_lock(?)) AS scene, orders WHERE id = ? FOR NO KEY UPDATE OF orders",
			order.sceneLock(), order.ID).Take(c.order).Error
		if err != nil {
			return err
		}
		c.now = s.Clock.Now()
		before, standing := c.order.State, c.order.Standing()
		if err := work(c); err != nil {
			return err
		}
		if err := c.tellSteward(standing); err != nil {
			return err
		}
		c.save(before)
		return c.leaveTrail()
	})
	if err != nil {
		return nil, err
	}
	c.logTransitions()
	return c.order, nil
}

// sceneLock is the advisory lock of a customer's orders in one scene. It is taken before any of
// their rows, because the guards and the replacement rule read and write across them.
func (o *Order) sceneLock() int64 {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%d\x00%s\x00%s", o.MerchantID, o.Customer, o.Scene)
	return int64(hash.Sum64())
}

// move is the only way that an order's status changes.
func (c *change) move(to Status, cause Cause) error {
	from := c.order.Status
	if from == to {
		return nil
	}
	if !from.MayBecome(to) {
		return fmt.Errorf("order %s may not go from %q to %q", c.order.ID, from, to)
	}
	c.order.Status, c.order.UpdatedAt = to, c.now
	c.transitions = append(c.transitions, Transition{
		OrderID: c.order.ID, FromStatus: from, ToStatus: to, Cause: cause, Actor: c.actor, Evidence: c.evidence, At: c.now,
	})
	if event, ok := statusEvents[to]; ok && (from != Refunding || to != Paid) {
		c.events = append(c.events, event)
	}
	return nil
}

// prompt asks for a query at once, with a fresh allowance of queries.
func (c *change) prompt() {
	c.order.PromptedAt, c.order.Checks = &c.now, 0
}

func (c *change) save(before State) {
	order := c.order
	c.Policy.plan(order, c.now)
	if order.State != before {
		c.tx.LaterDo(func(draft *gorm.DB) *gorm.DB {
			return draft.Table("orders").Where("id = ?", order.ID).Select("*").Updates(&order.State)
		})
	}
}

func (c *change) leaveTrail() error {
	if len(c.transitions) > 0 {
		c.tx.Later(c.transitions)
	}
	for _, event := range c.events {
		fact := webhook.Fact[OrderView]{OrderID: string(c.order.ID), Type: event, At: c.now, Data: c.view(c.orderCase)}
		// A retried order can fail again.
		if event == EventFailed {
			fact.Occasion = string(c.evidence)
		}
		if err := webhook.Publish(c.tx, c.merchant, fact); err != nil {
			return err
		}
	}
	for _, publish := range c.afterwards {
		if err := publish(); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) logTransitions() {
	for _, moved := range c.transitions {
		c.Log.Info("order moved", "order_id", moved.OrderID, "from", moved.FromStatus, "to", moved.ToStatus,
			"cause", moved.Cause, "evidence", moved.Evidence)
	}
}

// audit records a staff member's act. Other actors are on the attempts and transitions that they cause.
func (c *change) audit(action audit.Action, reason string) error {
	if c.actor.Kind != audit.Staff {
		return nil
	}
	return audit.Record(c.tx, audit.Entry{
		At: c.now, Actor: c.actor, Action: action, MerchantID: new(int64(c.order.MerchantID)),
		Target: string(c.order.ID), Detail: string(c.order.Status), Reason: reason,
	})
}
