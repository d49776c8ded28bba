package topup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/history"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/webhook"
)

// longestPutOff bounds the wait of a top-up that could not be started.
const longestPutOff = 15 * time.Minute

var (
	errNotDue      = problem.New(problem.Outdated, "no top-up is due")
	errEarlierOpen = problem.New(problem.OrderInProgress, "the last order of the customer's earlier auto top-up is unknown or undelivered")
)

// change is one transaction's work on one locked auto top-up.
type change struct {
	history.Act
	*TopUp
	entries []history.Entry
	// putOff is how long until a top-up that is due comes up again.
	putOff time.Duration
}

func (c *change) tell(what webhook.EventType, detail, once string) {
	c.entries = append(c.entries, history.Entry{RecordID: string(c.ID), What: what, Detail: detail, Once: once})
}

func (c *change) pause(reason PauseReason) {
	if c.Status == Active {
		c.Status, c.PauseReason = Paused, reason
		c.tell(EventPaused, string(reason), "")
	}
}

func (c *change) due() bool {
	return c.Status == Active && c.WantedAt != nil && !c.OrderOpen && !c.NotBefore(c.Now).After(c.Now)
}

func (s *Service) within(act history.Act, id ID, work func(*change) error) (err error) {
	c := &change{Act: act}
	if c.TopUp, err = store.Locked[TopUp](act.Tx, "top_ups", id); err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	switch c.DueAt = nil; {
	case c.Status != Active:
		c.WantedAt = nil
	case c.due():
		c.DueAt = new(c.Now.Add(c.putOff))
	case c.WantedAt != nil && !c.OrderOpen:
		c.DueAt = new(c.NotBefore(c.Now))
	}
	for _, entry := range c.entries {
		signed, err := agreement.Read(act.Tx, c.AgreementID)
		if err != nil {
			return err
		}
		if err := history.Tell(act, entry, s.View(c.TopUp, signed)); err != nil {
			return err
		}
	}
	return store.Save(act.Tx, "top_ups", id, &c.State)
}

// change is within, in a transaction of its own.
func (s *Service) change(ctx context.Context, t *TopUp, act history.Act, work func(*change) error) (_ *TopUp, err error) {
	if act.Merchant, err = s.payments.Directory.Merchant(ctx, t.MerchantID); err != nil {
		return nil, err
	}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		act.Tx, act.Now = tx, s.payments.Clock.Now()
		return s.within(act, t.ID, func(c *change) error { t = c.TopUp; return work(c) })
	})
	return t, err
}

// lookAgain drops the wish unless usage still keeps the balance under the threshold.
// What a refund or an expiry has taken since does not count.
func (c *change) lookAgain() error {
	if c.WantedAt == nil || c.OrderOpen {
		return nil
	}
	var under bool
	err := c.Tx.Raw(`SELECT amount - coalesce((SELECT sum(amount) FROM ledger_entries AS e
			WHERE (e.merchant_id, e.customer, e.unit) = (b.merchant_id, b.customer, b.unit) AND at >= ? AND amount < 0), 0) < ?
		FROM balances AS b WHERE merchant_id = ? AND customer = ? AND unit = ?`,
		c.WantedAt, c.Threshold, c.MerchantID, c.Customer, c.Unit).Scan(&under).Error
	if !under {
		c.WantedAt = nil
	}
	return err
}

func (s *Service) step(ctx context.Context, id string) error {
	t, err := s.TopUp(ctx, ID(id))
	if err != nil {
		return err
	}
	var due bool
	engine, claimTime := history.Act{Actor: payment.TheEngine}, s.payments.Policy.ClaimTime()
	t, err = s.change(ctx, t, engine, func(c *change) error {
		err := c.lookAgain()
		c.putOff, due = claimTime, c.due()
		return err
	})
	if err != nil || !due {
		return err
	}
	if err = s.deduct(ctx, t); problem.CodeOf(err) != "" {
		s.payments.Log.Info("top-up not started", "top_up_id", id, "why", err)
		// The waits grow, or outages and paused agreements would use up the channel's rate limit.
		_, err = s.change(ctx, t, engine, func(c *change) error {
			c.putOff = max(claimTime, min(c.Now.Sub(*t.WantedAt), longestPutOff))
			return nil
		})
	}
	return err
}

// deduct makes the next order. Its number is derived, so two steps that saw the same state make one order.
func (s *Service) deduct(ctx context.Context, t *TopUp) error {
	// One that has ended starts no order, so this needs no lock.
	earlier, err := store.One[TopUp](s.payments.DB.With(ctx).Where("customer = ? AND merchant_id = ? AND order_open AND id <> ?", t.Customer, t.MerchantID, t.ID), nil)
	if earlier != nil || err != nil {
		return cmp.Or(err, error(errEarlierOpen))
	}
	signed, err := s.agreements.Confirm(ctx, t.AgreementID)
	if err != nil {
		return err
	}
	merchant, err := s.payments.Directory.Merchant(ctx, t.MerchantID)
	if err != nil {
		return err
	}
	channel, err := s.payments.Directory.Channel(ctx, t.ChannelID)
	if err != nil {
		return err
	}
	try := t.Tries + 1
	_, _, err = s.payments.CreateFor(ctx, account.Caller{Merchant: merchant, Actor: payment.TheEngine}, payment.Commission{
		Purpose: payment.Purpose{Kind: ForTopUp, ID: string(t.ID), Part: try},
		Terms:   &gateway.Terms{NeedsPermission: true},
		Admit: func(order payment.Locked) error {
			return s.within(history.Under(order), t.ID, func(c *change) error { return c.admit(order.Order) })
		},
	}, payment.OrderRequest{
		OrderNo: payment.OrderNo(fmt.Sprintf("%s-t%d", t.ID, try)), Customer: t.Customer, Amount: t.Amount, Subject: t.Subject,
		Channel: channel.Name, Method: gateway.MethodAgreement, AgreementNo: signed.No,
		Grants: ledger.Grants{{Unit: t.Unit, Amount: ledger.QuantityOf(t.Credit)}},
		// The cool-down stands in for the guard against repeats.
		Repeat: true,
	})
	return err
}

func (c *change) admit(order *payment.Order) error {
	if err := c.lookAgain(); err != nil {
		return err
	}
	if !c.due() || order.Purpose.Part != c.Tries+1 {
		return errNotDue
	}
	c.DayTries = c.TriesOn(c.Now) + 1
	c.Tries, c.TriedAt, c.WantedAt, c.OrderID, c.OrderOpen = c.Tries+1, &c.Now, nil, &order.ID, true
	if c.DayTries == c.DailyCap {
		c.tell(EventCapped, "", string(order.ID))
	}
	return nil
}

// steward implements payment.Steward. A top-up buys only its grant, so any that is paid is wanted.
type steward struct{ *Service }

func (steward) Wants(payment.Locked) (bool, error) { return true, nil }
func (steward) Settle(payment.Locked) error        { return nil }
func (steward) Deliver(payment.Locked) error       { return nil }

func (steward) Allows(order payment.Locked) error {
	t, err := store.Locked[TopUp](order.Tx, "top_ups", order.Order.Purpose.ID)
	if err == nil && t.Status != Active {
		return errNotDue
	}
	return err
}

func (s steward) Follow(order payment.Locked, before payment.Standing) error {
	o, standing := order.Order, order.Order.Standing()
	return s.within(history.Under(order), ID(o.Purpose.ID), func(c *change) error {
		// The pause comes with the approval, before the credit that the refund takes back can look like a shortage.
		if (standing.Status == payment.Refunding && before.Status != payment.Refunding) || (standing.Refunded && !before.Refunded) {
			c.pause(Refunded)
		}
		// An order that was given up on may be paid after all.
		credited := standing.Delivered && !before.Delivered
		if credited {
			c.tell(EventCharged, "", string(o.ID))
		}
		switch {
		case *c.OrderID != o.ID:
		case credited:
			c.OrderOpen, c.Refusals = false, 0
			return c.lookAgain()
		case o.Settled():
			c.OrderOpen = !standing.Delivered
		case !c.OrderOpen:
		case standing.Released || (standing.Void && o.HasSurplus):
			c.OrderOpen = false
			c.pause(InDoubt)
		case standing.Void:
			c.OrderOpen, c.Refusals = false, c.Refusals+1
			if c.tell(EventFailed, cmp.Or(o.FailureCode, string(o.Status)), string(o.ID)); c.Refusals >= MaxRefusals {
				c.pause(Refused)
			}
		}
		return nil
	})
}

func (steward) Switch() halt.Switch { return halt.Renewals }
