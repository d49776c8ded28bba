package subscription

import (
	"context"
	"time"

	"gorm.io/gorm"

	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/store"
)

// Dossier is a subscription with all that its next renewal depends on.
type Dossier struct {
	*Subscription
	// Next is the plan of the period to be paid. Agreement is nil if there has never been one.
	Next      *Plan
	Agreement *agreement.Agreement
	policy    Policy
}

func (s *Service) dossier(db *gorm.DB, sub *Subscription) (d Dossier, err error) {
	d = Dossier{Subscription: sub, policy: s.Policy}
	if d.Next, err = findPlan(db, sub.MerchantID, sub.NextPlan, ErrNoPlan); err != nil || sub.AgreementID == nil {
		return d, err
	}
	d.Agreement, err = store.One[agreement.Agreement](db.Where("id = ?", *sub.AgreementID), agreement.ErrNoAgreement)
	return d, err
}

// Dossier reads what a subscription's next renewal depends on.
func (s *Service) Dossier(ctx context.Context, sub *Subscription) (Dossier, error) {
	return s.dossier(s.payments.DB.With(ctx), sub)
}

// calendar supposes, of a subscription that has not started, that it starts now.
func (d Dossier) calendar(now time.Time) calendar {
	dates := calendar{Policy: d.policy, every: d.Next.Every, anchor: now.Add(time.Duration(d.TrialDays) * day), first: 1, trial: d.TrialDays > 0}
	if d.Anchor != nil {
		dates.anchor, dates.first, dates.months = *d.Anchor, d.AnchorPeriod, d.AnchorMonths
	}
	return dates
}

// covered reports whether the agreement, once signed, can pay the next period.
func (d Dossier) covered() bool {
	return d.Agreement.Live() && d.Agreement.Rule.Every == d.Next.Every && d.Next.Amount <= d.Agreement.Rule.Amount
}

// Payable reports whether the next period may be paid by hand, once no order for it is open. One period ahead is the most.
func (d Dossier) Payable(now time.Time) bool {
	if d.Anchor == nil {
		return d.Renewing() && d.TrialDays == 0
	}
	return d.Renewing() && d.ReviewSince == nil && !now.Before(*d.PaidFrom)
}

// Deductible reports whether the gateway's rules let the next period's plan renew by itself.
func (d Dossier) Deductible() bool { return d.policy.deductible(d.Next) == nil }

// SubscriptionView is a subscription as its merchant sees it.
type SubscriptionView struct {
	ID             ID                       `json:"id"`
	SubscriptionNo string                   `json:"subscription_no"`
	Customer       ledger.Customer          `json:"customer"`
	Product        Product                  `json:"product"`
	Plan           PlanCode                 `json:"plan" doc:"The plan in force."`
	Status         Status                   `json:"status" enum:"incomplete,trialing,active,past_due,unpaid,ended"`
	Entitled       bool                     `json:"entitled"`
	PaidUntil      *time.Time               `json:"paid_until,omitempty" doc:"The end of the last paid period, or of the trial."`
	GraceUntil     *time.Time               `json:"grace_until,omitempty"`
	Renewal        Renewal                  `json:"renewal" enum:"automatic,manual" doc:"automatic only while a signed agreement can pay the next period."`
	Next           *NextPeriod              `json:"next,omitempty" doc:"The period to be paid. Left out once the subscription is cancelled."`
	OrderID        *payment.OrderID         `json:"order_id,omitempty" doc:"The latest order."`
	OrderOpen      bool                     `json:"order_open" doc:"Whether that order may yet be paid. After a cancellation, it is the charge that was already in flight."`
	NeedsReview    bool                     `json:"needs_review" doc:"Whether staff must find out if the period was charged elsewhere. Nothing is charged until they have."`
	Agreement      *agreement.AgreementView `json:"agreement,omitempty"`
	StatusURL      string                   `json:"status_url" doc:"The buyer's page, where they pay, sign and cancel. Anyone who has this URL can."`
	CreatedAt      time.Time                `json:"created_at"`
	CancelledAt    *time.Time               `json:"cancelled_at,omitempty"`
	EndReason      EndReason                `json:"end_reason,omitempty" enum:"cancelled,unsigned,refunded,not_renewed,never_started"`
	EndedAt        *time.Time               `json:"ended_at,omitempty"`
}

// NextPeriod is the period that is to be paid.
type NextPeriod struct {
	Period   int          `json:"period" doc:"Its number, from 1. Send it to pay by hand."`
	Plan     PlanCode     `json:"plan"`
	Amount   money.Amount `json:"amount" doc:"In fen."`
	StartsAt *time.Time   `json:"starts_at,omitempty"`
	ChargeAt *time.Time   `json:"charge_at,omitempty" doc:"When PayOnce will deduct it. Left out if it will not."`
}

// View returns the subscription as its merchant sees it.
func (s *Service) View(d Dossier) SubscriptionView {
	now := s.payments.Clock.Now()
	view := SubscriptionView{
		ID: d.ID, SubscriptionNo: d.SubscriptionNo, Customer: d.Customer, Product: d.Product, Plan: d.PlanAt(now), Status: d.Status,
		Entitled: d.EntitledUntil(now) != nil, PaidUntil: clock.UTC(d.PaidUntil), GraceUntil: clock.UTC(d.GraceUntil), Renewal: Manual,
		OrderID: d.OrderID, OrderOpen: d.OrderOpen, NeedsReview: d.ReviewSince != nil, StatusURL: s.payments.Links.Page(Page, d.Token),
		CreatedAt: d.CreatedAt.UTC(), CancelledAt: clock.UTC(d.CancelledAt), EndReason: d.EndReason, EndedAt: clock.UTC(d.EndedAt),
	}
	if d.Automatic {
		view.Renewal = Automatic
	}
	if d.Agreement != nil {
		view.Agreement = new(s.agreements.View(d.Agreement))
	}
	if d.Renewing() {
		view.Next = &NextPeriod{Period: d.Period, Plan: d.NextPlan, Amount: d.Next.Amount, ChargeAt: clock.UTC(d.NextChargeAt)}
		if d.Anchor != nil {
			view.Next.StartsAt = new(d.calendar(now).start(d.Period))
		}
	}
	return view
}

// Membership answers whether a customer is entitled.
type Membership struct {
	Entitled       bool       `json:"entitled"`
	Until          *time.Time `json:"until,omitempty" doc:"The answer holds until then, unless the subscription is refunded or cancelled at once."`
	InGrace        bool       `json:"in_grace" doc:"Whether what is paid for has run out, and until is the end of the grace period."`
	Plan           PlanCode   `json:"plan,omitempty"`
	SubscriptionID ID         `json:"subscription_id,omitempty" doc:"Set whenever the customer has a subscription that has not ended, entitled or not."`
}

// Membership returns a customer's membership of a product, in one read.
func (s *Service) Membership(ctx context.Context, of ledger.Holder, product Product) (Membership, error) {
	sub, err := store.One[Subscription](s.payments.DB.With(ctx).Raw(`SELECT id, plan, paid_plan, entitled_from, paid_from, paid_until, grace_until
		FROM subscriptions WHERE merchant_id = ? AND customer = ? AND product = ? AND ended_at IS NULL`,
		of.MerchantID, input.Mended(of.Customer), input.Mended(product)), nil)
	if sub == nil {
		return Membership{}, err
	}
	now := s.payments.Clock.Now()
	membership := Membership{SubscriptionID: sub.ID}
	if until := sub.EntitledUntil(now); until != nil {
		membership.Entitled, membership.Until, membership.Plan = true, clock.UTC(until), sub.PlanAt(now)
		membership.InGrace = !now.Before(*sub.PaidUntil)
	}
	return membership, nil
}

// Periods returns a subscription's settled periods, oldest first.
func (s *Service) Periods(ctx context.Context, id ID) (periods []Period, err error) {
	err = s.payments.DB.With(ctx).Where("subscription_id = ?", id).Order("no").Find(&periods).Error
	return periods, err
}
