package gateway

import (
	"context"
	"time"

	"payonce/models/clock"
	"payonce/models/money"
)

// Signer is a Gateway at which a buyer can agree to deductions.
type Signer interface {
	// SignLinks makes no call. Its error is a fault of the channel's key.
	SignLinks(Signing) (SignLinks, error)
	// CallAgreement makes one network request, which is safe to repeat. An OK result has Agreement set.
	CallAgreement(context.Context, AgreementRequest) Result
	// Refusal classes the code with which a deduction, or its permission, was refused.
	Refusal(code string) Refusal
}

// OutAgreementNo is our number for an agreement: at most 32 letters and digits.
type OutAgreementNo string

// AgreementKind is what an agreement lets the merchant deduct.
type AgreementKind string

// The kinds.
const (
	// OnDemand is any amount at any time, within the merchant's contract.
	OnDemand AgreementKind = "on_demand"
	// Periodic is one deduction in each period, near a set date.
	Periodic AgreementKind = "periodic"
	// TopUp is one set amount, whenever a balance is under a threshold. Each deduction needs a permission.
	TopUp AgreementKind = "top_up"
)

// AgreementKinds lists every AgreementKind.
var AgreementKinds = []AgreementKind{OnDemand, Periodic, TopUp}

// Rule is what the buyer agrees to.
type Rule struct {
	Kind AgreementKind `json:"kind" enum:"on_demand,periodic,top_up"`
	// Amount is the most that a periodic deduction takes, and exactly what a top-up takes.
	Amount money.Amount `json:"amount,omitempty" doc:"In fen: the most that a periodic deduction takes, or exactly what a top-up takes."`
	// Every and FirstDay are for Periodic.
	Every    clock.Interval `json:"every,omitzero"`
	FirstDay clock.Day      `json:"first_day,omitempty"`
	// Threshold, a decimal, and its Unit are for TopUp.
	Threshold string `json:"threshold,omitempty"`
	Unit      string `json:"unit,omitempty"`
}

// Signing is an agreement that is offered to a buyer.
type Signing struct {
	No   OutAgreementNo `json:"no"`
	Rule Rule           `json:"rule"`
	// NotifyURL hears of the signing. ReturnURL is where the browser goes afterwards.
	NotifyURL string `json:"notify_url"`
	ReturnURL string `json:"return_url"`
}

// SignLinks are the ways to an agreement's signing page.
type SignLinks struct {
	// URL is for a browser. QR is the text of a code for the wallet to scan, and opens the wallet on a phone.
	URL, QR string
}

// AgreementOperation is what a call asks about an agreement.
type AgreementOperation string

// The operations.
const (
	QueryAgreement AgreementOperation = "query"
	Unsign         AgreementOperation = "unsign"
	// Reschedule moves a periodic agreement's next date forwards.
	Reschedule AgreementOperation = "reschedule"
)

// AgreementRequest is one operation on one agreement.
type AgreementRequest struct {
	Operation AgreementOperation
	// No is empty only on the query of an agreement not yet known to be signed, which goes by OutNo and Kind.
	No    AgreementNo
	OutNo OutAgreementNo
	Kind  AgreementKind
	// Day is the new date of a Reschedule.
	Day clock.Day
}

// AgreementState is what the gateway says of an agreement.
type AgreementState string

// The states.
const (
	// AgreementAbsent is "no such agreement", or one that is drafted and not in force: not signed yet, or long gone.
	AgreementAbsent AgreementState = "absent"
	AgreementActive AgreementState = "active"
	// AgreementPaused may become active again.
	AgreementPaused AgreementState = "paused"
	// AgreementEnded is final. It is also the answer to an Unsign of an agreement that had already ended.
	AgreementEnded AgreementState = "ended"
)

// Agreement is a verified statement about one agreement. The answer to a Reschedule is active, with its NextDay.
type Agreement struct {
	State AgreementState
	// No is always set on an active or paused agreement. The other fields are zero where the statement does not tell.
	No    AgreementNo
	OutNo OutAgreementNo
	// Kind is read from the product and scene. On a notice, empty means that they are none of this channel's.
	Kind AgreementKind
	// Payer is the buyer's account as the gateway gave it. Whoever shows it must mask it.
	Payer string
	// NextDay is the date of a periodic agreement's next deduction.
	NextDay    clock.Day
	ValidUntil time.Time
}

// Refusal is why a deduction was refused, as far as that decides what happens next.
type Refusal string

// The refusals.
const (
	// RefusedOtherwise may pass: no funds, say.
	RefusedOtherwise Refusal = "other"
	// RefusedAgreement means that the agreement may have ended.
	RefusedAgreement Refusal = "agreement"
	// RefusedDate means that the period's deduction is not due, which may be because it has been made.
	RefusedDate Refusal = "date"
	// RefusedCap means that the amount or count is past what was signed, so another try would fare no better.
	RefusedCap Refusal = "cap"
)
