// Package refund returns money: one person asks, another approves, and the payment engine sends it once.
//
//	request.go   asking, by API, by staff, or as the draft for a surplus receipt
//	decide.go    approving, rejecting, sending again
//	send.go      the next call, and what its result means
//	portal.go    refunds that were made at the gateway
//	restored.go  refunds that a restored database forgot
//	grant.go     taking grants back
//	book.go      one order's refunds under its lock, through which all of these work
package refund

import (
	"slices"
	"time"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/payment"
)

// ID identifies a refund. It is derived from the refund's number.
type ID string

// No is a refund's number: the merchant's own, if it came through the API.
type No string

// Origin is where a refund came from.
type Origin string

// The origins.
const (
	FromAPI     Origin = "api"
	FromConsole Origin = "console"
	// FromSurplus is a draft for a receipt that settled nothing.
	FromSurplus Origin = "surplus"
	// FromPortal was made at the gateway, and is only recorded here.
	FromPortal Origin = "portal"
)

// Origins lists every Origin.
var Origins = []Origin{FromAPI, FromConsole, FromSurplus, FromPortal}

// Status is where a refund stands.
type Status string

// The statuses.
const (
	Requested   Status = "requested"
	Rejected    Status = "rejected"
	Approved    Status = "approved"
	Unconfirmed Status = "unconfirmed"
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
)

// Statuses lists every Status.
var Statuses = []Status{Requested, Rejected, Approved, Unconfirmed, Succeeded, Failed}

var moves = map[Status][]Status{
	"":          {Requested, Succeeded},
	Requested:   {Approved, Rejected},
	Approved:    {Unconfirmed, Succeeded, Failed, Rejected},
	Unconfirmed: {Succeeded, Failed},
	Failed:      {Approved, Succeeded},
}

// MayBecome reports whether the state machine allows the move. The empty status is a new refund's.
func (s Status) MayBecome(next Status) bool { return slices.Contains(moves[s], next) }

// UnderWay reports whether the refund is approved and not yet ended.
func (s Status) UnderWay() bool { return s == Approved || s == Unconfirmed }

// Counts reports whether the refund uses up some of its receipt's amount.
func (s Status) Counts() bool { return s != Rejected && s != Failed }

// Cause is why a refund's status changed.
type Cause string

// The causes.
const (
	CauseRequested Cause = "requested"
	CauseDecided   Cause = "decided"
	CauseRetried   Cause = "retried"
	CauseNoAnswer  Cause = "no_answer"
	CauseRefused   Cause = "refused"
	CauseConfirmed Cause = "confirmed"
	// CauseNotMade is a refund in doubt that the gateway still cannot find, long after its last send.
	CauseNotMade Cause = "not_made"
	// CausePortal is a refund made at the gateway, or a request that one overtook.
	CausePortal Cause = "portal"
	// CauseKept is a request for money that turned out to be ours to keep.
	CauseKept Cause = "kept"
)

// Causes lists every Cause.
var Causes = []Cause{
	CauseRequested, CauseDecided, CauseRetried, CauseNoAnswer, CauseRefused, CauseConfirmed, CauseNotMade, CausePortal, CauseKept,
}

// GrantChoice is what a refund does to its order's grants.
type GrantChoice string

// The choices.
const (
	// NoGrant is for a surplus receipt, or an order that granted nothing.
	NoGrant  GrantChoice = "none"
	TakeBack GrantChoice = "take_back"
	Leave    GrantChoice = "leave"
	// Undecided is a portal refund's, until a person chooses.
	Undecided GrantChoice = "undecided"
)

// GrantChoices lists every GrantChoice.
var GrantChoices = []GrantChoice{NoGrant, TakeBack, Leave, Undecided}

// Refund is some or all of one receipt going back, under one gateway number for ever.
type Refund struct {
	ID           ID
	Seq          int64 `gorm:"->"`
	MerchantID   account.MerchantID
	OrderID      payment.OrderID
	ReceiptID    payment.ReceiptID
	Origin       Origin
	RefundNo     No
	OutRequestNo gateway.RefundNo
	Amount       money.Amount
	Currency     money.Currency
	// Reason is the requester's words. A draft has its receipt's kind of surplus.
	Reason    string
	CreatedAt time.Time

	State `gorm:"embedded"`
}

// State is all that changes about a refund.
type State struct {
	Status     Status
	UpdatedAt  time.Time `gorm:"autoUpdateTime:false"`
	RefundedAt *time.Time
	// FailureCode and FailureMessage are the gateway's words for its latest refusal.
	FailureCode    string
	FailureMessage string
	NoFunds        bool
	// Declined means that the latest send was refused for a business reason, which an earlier one's success would rule out.
	Declined bool
	// Retries counts the times that staff have had it sent again.
	Retries int
	// Withdrawn marks a refund that may never be sent again. One that may have left is still queried.
	Withdrawn   bool
	GrantChoice GrantChoice
	GrantReason string
	// Reclaimed means that the grants have been taken back.
	Reclaimed bool
	// StuckSince is set while the refund needs a person: it failed, or ran out of resends or queries.
	StuckSince *time.Time

	// Reach is none, throttled or unknown: whether a request may have been carried out.
	Reach    payment.Reach
	InFlight bool
	// NotFound means that the latest call was a query that found no such refund.
	NotFound bool
	Sends    int
	SentAt   *time.Time
	// ResendAt is nil once no more sends may be made.
	ResendAt  *time.Time
	Checks    int
	CheckedAt *time.Time
	// CoveredTotal is a total that the gateway reported, which this unresolved refund was assumed to be part of.
	CoveredTotal money.Amount
	CoveredAt    *time.Time
}

// Retryable reports whether a person may have the refund sent again, under the same number.
func (r *Refund) Retryable() bool { return r.StuckSince != nil && !r.Withdrawn }

// Withdrawable reports whether a person may give the refund up for good.
func (r *Refund) Withdrawable() bool { return r.Status == Failed && !r.Withdrawn }

// Stopped reports whether the refund will never be sent again, although a send of it may yet prove to have been made.
func (r *Refund) Stopped() bool { return r.Withdrawn && r.Status.UnderWay() }

// Queryable reports whether the gateway may know something of the refund that we do not.
func (r *Refund) Queryable() bool { return r.Status != Succeeded && r.SentAt != nil }

// mayHaveLeft reports whether the money may have gone, with no word either way yet.
func (r *Refund) mayHaveLeft() bool {
	return r.Status.UnderWay() && (r.InFlight || r.Reach != payment.ReachNone)
}

// Ahead returns the refund, among its order's, whose outcome this one must wait for before it is sent. It is nil if there is none.
func (r *Refund) Ahead(refunds []*Refund) *Refund {
	return first(refunds, func(other *Refund) bool {
		return other.ID != r.ID && other.ReceiptID == r.ReceiptID && other.mayHaveLeft()
	})
}

// Transition is one change of status on a refund's trail.
type Transition struct {
	ID         int64 `gorm:"->"`
	RefundID   ID
	FromStatus Status
	ToStatus   Status
	Cause      Cause
	Actor      audit.Actor `gorm:"embedded;embeddedPrefix:actor_"`
	Evidence   payment.Evidence
	At         time.Time
}

// TableName implements GORM's naming hook.
func (Transition) TableName() string { return "refund_transitions" }

// Remainder is how much of a receipt may still be asked for, given its order's refunds.
func Remainder(receipt *payment.Receipt, refunds []*Refund) money.Amount {
	return max(receipt.Amount-sum(refunds, func(r *Refund) bool { return r.ReceiptID == receipt.ID && r.Status.Counts() }), 0)
}

// Keepable reports whether none of a receipt's refunds has been made or is on its way.
func Keepable(receipt *payment.Receipt, refunds []*Refund) bool {
	return !slices.ContainsFunc(refunds, func(r *Refund) bool {
		return r.ReceiptID == receipt.ID && (r.Status.UnderWay() || r.Status == Succeeded)
	})
}

func sum(refunds []*Refund, counted func(*Refund) bool) (total money.Amount) {
	for _, refund := range refunds {
		if counted(refund) {
			total += refund.Amount
		}
	}
	return total
}
