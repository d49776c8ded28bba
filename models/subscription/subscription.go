// Package subscription holds plans, subscriptions and their periods, and decides when a renewal is charged.
// Each try is an ordinary order, which the payment engine sees through.
package subscription

import (
	"time"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/webhook"
)

const (
	// ForPeriod is the purpose of an order that pays one period. Its Part is the period's number.
	ForPeriod payment.PurposeKind = "subscription"
	// Page is the kind of the subscriber's page.
	Page payment.PageKind = "subscription"
)

// ID identifies a subscription. It is derived from the merchant's number for it.
type ID string

// Status is where a subscription stands.
type Status string

// The statuses.
const (
	// Incomplete waits for the first payment, or for the signature that starts a trial.
	Incomplete Status = "incomplete"
	Trialing   Status = "trialing"
	Active     Status = "active"
	// PastDue is in the grace period, and still a member.
	PastDue Status = "past_due"
	// Unpaid is no longer a member, but has not ended: a charge is in doubt, none was ever tried, or there is still time to pay by hand.
	Unpaid Status = "unpaid"
	Ended  Status = "ended"
)

// Statuses lists every Status.
var Statuses = []Status{Incomplete, Trialing, Active, PastDue, Unpaid, Ended}

// EndReason is why a subscription has ended, or will.
type EndReason string

// The reasons.
const (
	Cancelled EndReason = "cancelled"
	// Unsigned means that its agreement was ended, in the wallet, say.
	Unsigned     EndReason = "unsigned"
	Refunded     EndReason = "refunded"
	NotRenewed   EndReason = "not_renewed"
	NeverStarted EndReason = "never_started"
)

// EndReasons lists every EndReason.
var EndReasons = []EndReason{Cancelled, Unsigned, Refunded, NotRenewed, NeverStarted}

// Renewal is who makes each payment after the first.
type Renewal string

// The ways to renew.
const (
	Automatic Renewal = "automatic"
	Manual    Renewal = "manual"
)

// The events. Each carries a SubscriptionView.
const (
	EventStarted webhook.EventType = "subscription.started"
	// EventUpcoming is the notice before each renewal.
	EventUpcoming    webhook.EventType = "subscription.upcoming"
	EventRenewed     webhook.EventType = "subscription.renewed"
	EventFailed      webhook.EventType = "subscription.payment_failed"
	EventPastDue     webhook.EventType = "subscription.past_due"
	EventUnpaid      webhook.EventType = "subscription.unpaid"
	EventNeedsReview webhook.EventType = "subscription.needs_review"
	EventReviewed    webhook.EventType = "subscription.reviewed"
	// EventSkipped tells of periods that passed with no try, and will never be charged.
	EventSkipped     webhook.EventType = "subscription.skipped"
	EventPlanChanged webhook.EventType = "subscription.plan_changed"
	EventRefunded    webhook.EventType = "subscription.period_refunded"
	EventCancelled   webhook.EventType = "subscription.cancelled"
	EventResumed     webhook.EventType = "subscription.resumed"
	EventEnded       webhook.EventType = "subscription.ended"

	// NoteCreated is on the trail alone.
	NoteCreated webhook.EventType = "subscription.created"
)

// Happenings lists all that a subscription's trail can hold.
var Happenings = []webhook.EventType{
	NoteCreated, EventStarted, EventUpcoming, EventRenewed, EventFailed, EventPastDue, EventUnpaid, EventNeedsReview, EventReviewed,
	EventSkipped, EventPlanChanged, EventRefunded, EventCancelled, EventResumed, EventEnded,
}

// Subscription is one customer's run of periods of one product.
type Subscription struct {
	ID             ID
	Seq            int64 `gorm:"->"`
	ledger.Holder  `gorm:"embedded"`
	ChannelID      account.ChannelID
	SubscriptionNo string
	Digest         string
	Product        Product
	Token          payment.StatusToken
	ReturnURL      string
	TrialDays      int
	CreatedAt      time.Time

	State `gorm:"embedded"`
}

// State is all that changes about a subscription.
type State struct {
	Status Status
	// Plan is in force until PaidFrom, and PaidPlan from then. NextPlan is that of the period to be paid.
	Plan, PaidPlan, NextPlan PlanCode
	// AgreementID is the latest of so many Agreements. Automatic means that it can pay the next period.
	AgreementID *agreement.ID
	Agreements  int
	Automatic   bool

	StartedAt *time.Time
	// The period numbered AnchorPeriod starts AnchorMonths after Anchor, which moves only for a change to or from a plan counted in days.
	Anchor                     *time.Time
	AnchorPeriod, AnchorMonths int
	// EntitledFrom is later than the start only after a refund of the running period.
	EntitledFrom *time.Time
	// PaidFrom and PaidUntil bound the latest paid period, or the trial.
	PaidFrom, PaidUntil *time.Time
	GraceUntil          *time.Time

	Due `gorm:"embedded"`
	// OrderID is the latest try. OrderOpen lasts until it is paid, proved unpaid, or released by staff.
	OrderID      *payment.OrderID
	OrderOpen    bool
	NextChargeAt *time.Time

	CancelledAt *time.Time
	EndReason   EndReason
	EndedAt     *time.Time
	DueAt       *time.Time
}

// Due is the period to be paid next, and what has been done about it.
type Due struct {
	Period int
	// Tries counts its orders; Deductions, those of them that PayOnce started.
	Tries, Deductions int
	DeductedAt        *time.Time
	// Notice is the way of renewing that the merchant was told of at NoticedAt.
	Notice    Renewal
	NoticedAt *time.Time
	// ReviewSince is set while staff must find out whether it has been charged elsewhere.
	ReviewSince *time.Time
	// PayBy is how long it can still be paid by hand, after doubt about a deduction kept the buyer from paying.
	PayBy *time.Time
}

// Period is one settled period.
type Period struct {
	SubscriptionID ID        `json:"-"`
	No             int       `json:"no"`
	Plan           PlanCode  `json:"plan"`
	StartsAt       time.Time `json:"starts_at"`
	EndsAt         time.Time `json:"ends_at"`
	// SettledBy is nil if staff found that it was paid outside PayOnce.
	SettledBy  *payment.OrderID `json:"order_id,omitempty"`
	SettledAt  time.Time        `json:"settled_at"`
	RefundedAt *time.Time       `json:"refunded_at,omitempty"`
}

// TableName implements GORM's naming hook.
func (Period) TableName() string { return "subscription_periods" }

// PlanAt returns the plan in force at a moment.
func (s *State) PlanAt(now time.Time) PlanCode {
	if s.PaidFrom != nil && now.Before(*s.PaidFrom) {
		return s.Plan
	}
	return s.PaidPlan
}

// EntitledUntil is when membership lapses if nothing more is paid. It is nil for one who is not a member now.
// It goes by the clock, so it is right however far behind the engine is.
func (s *State) EntitledUntil(now time.Time) *time.Time {
	switch {
	case s.EndedAt != nil || s.PaidUntil == nil || (s.EntitledFrom != nil && now.Before(*s.EntitledFrom)):
		return nil
	case now.Before(*s.PaidUntil):
		return s.PaidUntil
	case s.GraceUntil != nil && now.Before(*s.GraceUntil):
		return s.GraceUntil
	}
	return nil
}

// Renewing reports whether the subscription is meant to go on.
func (s *State) Renewing() bool { return s.CancelledAt == nil && s.EndedAt == nil }

// Resumable reports whether a cancellation can still be taken back.
func (s *State) Resumable() bool {
	return s.CancelledAt != nil && s.EndedAt == nil && s.EndReason != Refunded
}
