package mandate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/webhook"
)

const (
	// ConfirmWithin is how long a customer has to confirm a purchase.
	ConfirmWithin = time.Hour
	// maxAwaiting keeps an agent from burying its customer in questions.
	maxAwaiting = 5
)

var errNotAwaiting = problem.New(problem.Outdated, "the purchase no longer awaits confirmation")

// Buy is an agent's purchase: an order, or a question to the customer. A repeat returns it as it stands, with created false.
func (s *Service) Buy(ctx context.Context, m *Mandate, wish Wish) (p *Purchase, created bool, err error) {
	err = cmp.Or(payment.CheckNumber("purchase_no", wish.PurchaseNo), payment.CheckNumber("scene", wish.Scene),
		payment.CheckAmount("amount", wish.Amount), input.Line("purpose", wish.Purpose, payment.MaxReasonLength))
	if err != nil {
		return nil, false, err
	}
	merchant, err := s.payments.Directory.Merchant(ctx, m.MerchantID)
	if err != nil {
		return nil, false, err
	}
	id := PurchaseID("pur_" + merchant.DeriveName(26, "purchase", string(m.ID), wish.PurchaseNo))
	if p, err = s.Purchase(ctx, m, id); errors.Is(err, ErrNoPurchase) {
		var refusal error
		created, refusal = s.start(ctx, m, &Purchase{ID: id, MerchantID: m.MerchantID, MandateID: m.ID, Wish: wish, CreatedAt: s.payments.Clock.Now()})
		// Whatever stopped this request, its twin may have got through.
		if p, err = s.Purchase(ctx, m, id); err != nil {
			return nil, false, cmp.Or(refusal, err)
		}
	}
	if err == nil && p.Wish != wish {
		return nil, false, problem.Conflict("purchase_no", "purchase")
	}
	return p, created, err
}

func (s *Service) start(ctx context.Context, m *Mandate, p *Purchase) (created bool, err error) {
	if err := s.countCall(ctx, m); err != nil {
		return false, err
	}
	agent := audit.Actor{Kind: audit.Agent, Name: m.Agent}
	if p.Amount <= m.ConfirmAbove {
		return s.order(ctx, m, p, agent, func(tx *store.Tx) error { return tx.Create(p).Error })
	}
	_, err = s.change(ctx, m, history.Act{Actor: agent}, func(act history.Act, m *Mandate) error {
		if err := s.check(act.Tx.DB, m, p, act.Now); err != nil {
			return err
		}
		var awaiting int
		err := act.Tx.Raw("SELECT count(*) FROM purchases WHERE mandate_id = ? AND order_id IS NULL AND declined_at IS NULL AND confirm_by > ?", m.ID, act.Now).Scan(&awaiting).Error
		if err == nil && awaiting >= maxAwaiting {
			err = problem.New(problem.TooManyRequests, fmt.Sprintf("%d purchases already await the customer", maxAwaiting))
		}
		if p.ConfirmBy = new(act.Now.Add(ConfirmWithin)); err != nil {
			return err
		}
		if err := act.Tx.Create(p).Error; err != nil {
			return err
		}
		return s.tell(act, m, p, EventAwaiting)
	})
	return err == nil, err
}

// check is every limit, and the guard against an agent that buys again because it did not hear.
func (s *Service) check(db *gorm.DB, m *Mandate, p *Purchase, now time.Time) error {
	if err := m.permits(p, now); err != nil {
		return err
	}
	// The guard lets none start beside a like one, so only the latest can still stand in the way.
	last, err := store.One[Purchase](db.Where("mandate_id = ? AND scene = ? AND amount = ? AND id <> ?", m.ID, p.Scene, p.Amount, p.ID).Order("seq DESC"), nil)
	if last == nil {
		return err
	}
	refusal := &problem.Error{Code: problem.OrderInProgress, Message: fmt.Sprintf("the purchase %q, for the same scene and amount, may yet be paid", last.PurchaseNo)}
	if last.OrderID == nil {
		if last.StatusAt(now) == Awaiting {
			return refusal
		}
		return nil
	}
	order, err := store.One[payment.Order](db.Where("id = ?", *last.OrderID), payment.ErrNoOrder)
	if err != nil {
		return err
	}
	switch refusal.OrderID = string(order.ID); {
	case !order.Settled() && last.ReservedAt != nil && order.ReleasedBy == nil:
		return refusal
	case order.Settled() && order.Status != payment.Refunded && now.Sub(*order.SettledAt) < s.payments.Policy.RepeatWindow:
		refusal.Code, refusal.Message = problem.RecentlyPaid, fmt.Sprintf("the purchase %q, for the same scene and amount, has just been paid", last.PurchaseNo)
		return refusal
	}
	return nil
}

// order makes the purchase's order, and reserves its budget in the transaction that stores it. keep stores the purchase there.
func (s *Service) order(ctx context.Context, m *Mandate, p *Purchase, by audit.Actor, keep func(*store.Tx) error) (created bool, err error) {
	// What would be refused anyway costs the gateway no call.
	if err := s.check(s.payments.DB.With(ctx), m, p, s.payments.Clock.Now()); err != nil {
		return false, err
	}
	signed, err := s.agreements.Confirm(ctx, m.AgreementID)
	if err != nil {
		return false, err
	}
	merchant, err := s.payments.Directory.Merchant(ctx, m.MerchantID)
	if err != nil {
		return false, err
	}
	channel, err := s.payments.Directory.Channel(ctx, signed.ChannelID)
	if err != nil {
		return false, err
	}
	scene := m.Allowed(p.Scene)
	_, created, err = s.payments.CreateFor(ctx, account.Caller{Merchant: merchant, Actor: by}, payment.Commission{
		Purpose: payment.Purpose{Kind: ForPurchase, ID: string(p.ID)},
		Admit: func(order payment.Locked) error {
			act := history.Under(order)
			return within(act, m.ID, func(m *Mandate) error {
				if err := s.check(act.Tx.DB, m, p, act.Now); err != nil {
					return err
				}
				m.reserve(p, act.Now)
				p.OrderID = &order.Order.ID
				return cmp.Or(keep(act.Tx), act.Note(history.Entry{RecordID: string(m.ID), What: NoteOrdered, Detail: string(p.Scene)}))
			})
		},
	}, payment.OrderRequest{
		OrderNo: payment.OrderNo(p.ID), Customer: m.Customer, Amount: p.Amount, Subject: scene.Subject, Grants: scene.Grants,
		Channel: channel.Name, Method: gateway.MethodAgreement, AgreementNo: signed.No,
	})
	return created, err
}

// whileAwaiting stores a purchase's progress, if the customer can still decide it. The mandate's lock is held.
func (s *Service) whileAwaiting(tx *store.Tx, p *Purchase) error {
	decided := tx.Table("purchases").Where("id = ? AND order_id IS NULL AND declined_at IS NULL AND confirm_by > ?", p.ID, s.payments.Clock.Now()).
		Select("*").Updates(&p.Progress)
	if decided.Error == nil && decided.RowsAffected == 0 {
		return errNotAwaiting
	}
	return decided.Error
}

// Approve is the customer's yes to one purchase. Every limit is checked again.
func (s *Service) Approve(ctx context.Context, m *Mandate, id PurchaseID) (*Purchase, error) {
	p, err := s.Purchase(ctx, m, id)
	if err != nil || p.OrderID != nil {
		return p, err
	}
	if p.StatusAt(s.payments.Clock.Now()) != Awaiting {
		return nil, errNotAwaiting
	}
	if _, err := s.order(ctx, m, p, TheCustomer, func(tx *store.Tx) error { return s.whileAwaiting(tx, p) }); err != nil {
		return nil, err
	}
	return s.Purchase(ctx, m, id)
}

// Decline is the customer's no.
func (s *Service) Decline(ctx context.Context, m *Mandate, id PurchaseID) (*Purchase, error) {
	p, err := s.Purchase(ctx, m, id)
	if err != nil || p.DeclinedAt != nil {
		return p, err
	}
	_, err = s.change(ctx, m, history.Act{Actor: TheCustomer}, func(act history.Act, m *Mandate) error {
		p.DeclinedAt = &act.Now
		if err := s.whileAwaiting(act.Tx, p); err != nil {
			return err
		}
		return s.tell(act, m, p, EventDeclined)
	})
	return p, err
}

func (s *Service) tell(act history.Act, m *Mandate, p *Purchase, what webhook.EventType) error {
	entry := history.Entry{RecordID: string(m.ID), What: what, Detail: string(p.Scene), Evidence: cmp.Or(act.Evidence, string(p.ID)), Once: string(p.ID)}
	return history.Tell(act, entry, PurchaseNews{s.PurchaseView(p), m.Agent, m.Customer})
}

// steward implements payment.Steward.
type steward struct{ *Service }

// withPurchase runs work on an order's purchase and mandate, and stores both. Only the order's lock changes a purchase that has one.
func withPurchase(order payment.Locked, work func(*Mandate, *Purchase) error) error {
	p, err := store.One[Purchase](order.Tx.Table("purchases").Where("id = ?", order.Order.Purpose.ID), ErrNoPurchase)
	if err != nil {
		return err
	}
	p.OrderStatus = order.Order.Status
	return within(history.Under(order), p.MandateID, func(m *Mandate) error {
		before := p.Progress
		if err := work(m, p); err != nil || p.Progress == before {
			return err
		}
		return store.Save(order.Tx, "purchases", p.ID, &p.Progress)
	})
}

// Wants makes surplus of a payment that turns up after its budget came back and was spent again,
// or after staff released its order and the agent bought the same again.
func (steward) Wants(order payment.Locked) (wanted bool, err error) {
	err = withPurchase(order, func(m *Mandate, p *Purchase) error {
		wanted = p.ReservedAt != nil || m.affords(p.Amount, order.Now) == nil
		if !wanted || order.Order.ReleasedBy == nil {
			return nil
		}
		replacement, err := store.One[Purchase](order.Tx.Where("mandate_id = ? AND scene = ? AND amount = ? AND seq > ? AND reserved_at IS NOT NULL",
			m.ID, p.Scene, p.Amount, p.Seq), nil)
		wanted = replacement == nil
		return err
	})
	return wanted, err
}

func (s steward) Settle(order payment.Locked) error {
	return withPurchase(order, func(m *Mandate, p *Purchase) error {
		if p.ReservedAt == nil {
			m.reserve(p, order.Now)
		}
		return s.tell(history.Under(order), m, p, EventPaid)
	})
}

func (steward) Deliver(payment.Locked) error { return nil }

func (steward) Allows(order payment.Locked) error {
	return withPurchase(order, func(m *Mandate, _ *Purchase) error { return m.checkActive(order.Now) })
}

func (s steward) Follow(order payment.Locked, _ payment.Standing) error {
	if !order.Order.Standing().Void {
		return nil
	}
	return withPurchase(order, func(m *Mandate, p *Purchase) error {
		if p.ReservedAt == nil {
			return nil
		}
		m.release(p)
		return s.tell(history.Under(order), m, p, EventFailed)
	})
}

func (steward) Switch() halt.Switch { return halt.Agents }
