package agreement

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/history"
	"payonce/models/payment"
	"payonce/models/store"
	"payonce/models/webhook"
)

// firstLook is the least gap between queries of an agreement that waits for its buyer. The gaps grow with its age.
const firstLook = 45 * time.Second

// change is one transaction's work on one locked agreement.
type change struct {
	*Service
	history.Act
	a       *Agreement
	entries []history.Entry
}

func (s *Service) change(ctx context.Context, stale *Agreement, act history.Act, work func(*change) error) (*Agreement, error) {
	merchant, err := s.payments.Directory.Merchant(ctx, stale.MerchantID)
	if err != nil {
		return nil, err
	}
	c := &change{Service: s, Act: act}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		if c.a, err = store.Locked[Agreement](tx, "agreements", stale.ID); err != nil {
			return err
		}
		c.Tx, c.Merchant, c.Now = tx, merchant, s.payments.Clock.Now()
		before := c.a.Status
		if err := work(c); err != nil {
			return err
		}
		if err := c.save(); err != nil {
			return err
		}
		if watcher, watched := s.watchers[c.a.Rule.Kind]; watched && c.a.Status != before {
			return watcher(c.Act, c.a)
		}
		return nil
	})
	return c.a, err
}

func (c *change) save() error {
	c.plan(c.a)
	for _, entry := range c.entries {
		if err := history.Tell(c.Act, entry, c.View(c.a)); err != nil {
			return err
		}
	}
	return store.Save(c.Tx, "agreements", c.a.ID, &c.a.State)
}

func (c *change) tell(what webhook.EventType, detail string) {
	c.entries = append(c.entries, history.Entry{RecordID: string(c.a.ID), What: what, Detail: detail})
}

// plan works out when the gateway is next asked. An active agreement is asked only before a charge.
func (s *Service) plan(a *Agreement) {
	switch a.DueAt = nil; a.Status {
	case Pending:
		a.DueAt = new(a.CheckedAt.Add(max(firstLook, a.CheckedAt.Sub(a.CreatedAt)/2)))
		if a.CheckedAt.Before(a.SignBy) && a.DueAt.After(a.SignBy) {
			a.DueAt = &a.SignBy
		}
	case Paused:
		a.DueAt = new(a.CheckedAt.AddDate(0, 0, 1))
	case Ending:
		if a.DueAt = &a.CheckedAt; a.Checks > 0 {
			a.DueAt = new(a.CheckedAt.Add(s.payments.Policy.QueryGap(a.Checks - 1)))
		}
	default:
	}
}

// stop ends deductions, once.
func (c *change) stop(to Status, reason EndReason) {
	a := c.a
	if a.EndedAt == nil {
		a.EndedAt, a.EndReason = &c.Now, reason
		c.tell(EventEnded, string(reason))
	}
	a.Status, a.Checks = to, 0
}

// observe applies a verified statement, from a notice or a call.
func (c *change) observe(said gateway.Agreement) error {
	a := c.a
	if said.State == gateway.AgreementEnded {
		if a.Status == Ending {
			if err := c.Note(history.Entry{RecordID: string(a.ID), What: NoteReleased}); err != nil {
				return err
			}
		}
		// With its number on record, a notice of the signing that comes later is known for old news.
		a.No = cmp.Or(a.No, said.No)
		c.stop(Ended, AtGateway)
		return nil
	}
	if a.No == "" {
		if own, err := payment.ClaimAgreement(c.Tx, a.ChannelID, said.No, a.Customer); err != nil || !own {
			return cmp.Or(err, fmt.Errorf("agreement %s was signed under a number that belongs to another customer", a.ID))
		}
		if a.No = said.No; a.EndedAt != nil {
			// A link that we gave up on was signed after all. The buyer must not be left with it.
			a.Status, a.Checks = Ending, 0
		}
	}
	a.Payer = cmp.Or(said.Payer, a.Payer)
	if said.NextDay.Valid() {
		a.NextDay = &said.NextDay
	}
	if a.Live() {
		c.enforce(said.State == gateway.AgreementActive)
	}
	return nil
}

func (c *change) enforce(active bool) {
	a := c.a
	switch {
	case active && a.SignedAt == nil:
		a.Status, a.SignedAt = Active, &c.Now
		c.tell(EventSigned, "")
	case active && a.Status == Paused:
		a.Status = Active
		c.tell(EventResumed, "")
	case !active && a.Status != Paused:
		a.Status = Paused
		c.tell(EventPaused, "")
	}
}

// Withdraw ends an agreement that the transaction has locked, and has the engine unsign it. Its holder is not told.
func (s *Service) Withdraw(act history.Act, a *Agreement) error {
	c := &change{Service: s, Act: act, a: a}
	c.withdraw()
	return c.save()
}

func (c *change) withdraw() {
	if c.a.Live() {
		c.stop(Ending, Unsigned)
	}
}

// Unsign stops deductions at once, then tells the gateway. If that gets no answer, the engine goes on trying.
func (s *Service) Unsign(ctx context.Context, a *Agreement, by audit.Actor, reason string) (*Agreement, error) {
	a, err := s.change(ctx, a, history.Act{Actor: by, Reason: reason}, func(c *change) error { c.withdraw(); return nil })
	if err != nil || a.Status != Ending {
		return a, err
	}
	a, _, err = s.call(ctx, a, by, a.nextOperation(), "")
	return a, err
}
