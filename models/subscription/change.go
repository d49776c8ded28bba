package subscription

import (
	"context"
	"time"

	"payonce/models/agreement"
	"payonce/models/history"
	"payonce/models/store"
	"payonce/models/webhook"
)

// change is one transaction's work on one locked subscription.
type change struct {
	history.Act
	Dossier
	service *Service
	entries []history.Entry
	// putOff is how long the engine leaves a charge that is due: while the caller makes it, or because it could not be started.
	putOff time.Duration
}

// lock is for a transaction that holds an order's or an agreement's lock, and so may lock no agreement.
func (s *Service) lock(act history.Act, id ID) (*change, error) {
	sub, err := store.Locked[Subscription](act.Tx, "subscriptions", id)
	if err != nil {
		return nil, err
	}
	c := &change{Act: act, service: s}
	c.Dossier, err = s.dossier(act.Tx.DB, sub)
	return c, err
}

// within runs work on the subscription, then stores it with all that follows.
func (s *Service) within(act history.Act, id ID, work func(*change) error) error {
	c, err := s.lock(act, id)
	if err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	c.advance()
	return c.save()
}

// change is within, in a transaction of its own, which also ends the agreements that are no longer wanted.
func (s *Service) change(ctx context.Context, stale *Subscription, act history.Act, work func(*change) error) (_ Dossier, err error) {
	if act.Merchant, err = s.payments.Directory.Merchant(ctx, stale.MerchantID); err != nil {
		return Dossier{}, err
	}
	var c *change
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		held, err := agreement.LockHeld(tx, string(stale.ID))
		if err != nil {
			return err
		}
		act.Tx, act.Now = tx, s.payments.Clock.Now()
		if c, err = s.lock(act, stale.ID); err != nil {
			return err
		}
		if err := work(c); err != nil {
			return err
		}
		c.advance()
		if err := c.withdraw(held); err != nil {
			return err
		}
		return c.save()
	})
	if err != nil {
		return Dossier{}, err
	}
	return c.Dossier, nil
}

func (c *change) withdraw(held []*agreement.Agreement) error {
	for _, a := range held {
		current := c.AgreementID != nil && a.ID == *c.AgreementID
		if current && c.Renewing() && c.covered() {
			continue
		}
		if err := c.service.agreements.Withdraw(c.Act, a); err != nil {
			return err
		}
		if current {
			c.Agreement, c.AgreementID = nil, nil
		}
	}
	return nil
}

func (c *change) tell(what webhook.EventType, detail string) { c.tellOnce(what, detail, "") }

func (c *change) tellOnce(what webhook.EventType, detail, once string) {
	c.entries = append(c.entries, history.Entry{RecordID: string(c.ID), What: what, Detail: detail, Once: once})
}

func (c *change) save() error {
	c.DueAt = c.nextStep()
	for _, entry := range c.entries {
		if err := history.Tell(c.Act, entry, c.service.View(c.Dossier)); err != nil {
			return err
		}
	}
	return store.Save(c.Tx, "subscriptions", c.ID, &c.State)
}
