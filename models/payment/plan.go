package payment

import (
	"time"

	"payonce/models/gateway"
)

// Step is one thing that the engine does for an order.
type Step string

// The steps.
const (
	StepSend  Step = "send"
	StepQuery Step = "query"
	StepClose Step = "close"
	// StepDrop closes, with no call, an order that never reached the gateway.
	StepDrop    Step = "drop"
	StepDeliver Step = "deliver"
	// StepRefund is the next call for one of the order's refunds.
	StepRefund Step = "refund"
	// StepFulfil tells the gateway that a challenge's resource was handed over.
	StepFulfil Step = "fulfil"
)

// Steps lists every Step.
var Steps = []Step{StepSend, StepQuery, StepClose, StepDrop, StepDeliver, StepRefund, StepFulfil}

// plan works out an order's next step, and whether it needs a person, from its state alone.
// So replies, notifications and staff may come in any order and no follow-up is lost.
func (p Policy) plan(o *Order, now time.Time) {
	step, due := p.gatewayStep(o)
	if o.RefundDueAt != nil && (step == "" || o.RefundDueAt.Before(due)) {
		step, due = StepRefund, *o.RefundDueAt
	}
	if o.FulfilAt != nil && (step == "" || o.FulfilAt.Before(due)) {
		step, due = StepFulfil, *o.FulfilAt
	}
	if o.QuietUntil != nil && due.Before(*o.QuietUntil) && step != StepDrop {
		due = *o.QuietUntil
	}
	if o.LeaseUntil != nil {
		// If the caller dies, the end of its lease brings the order up again.
		step, due = StepQuery, *o.LeaseUntil
	} else if o.RedeliverAt != nil && (step == "" || o.RedeliverAt.Before(due)) {
		step, due = StepDeliver, *o.RedeliverAt
	}

	o.NextStep = step
	if step == "" {
		o.DueAt = nil
	} else if o.DueAt == nil || !o.DueAt.Equal(due) {
		o.DueAt = &due
	}
	o.Urgent = o.Status == Processing || o.Status == Unconfirmed || o.Status == Refunding

	o.Attention = p.attention(o)
	if o.Attention == "" {
		o.AttentionSince = nil
	} else if o.AttentionSince == nil {
		o.AttentionSince = &now
	}
}

func (p Policy) gatewayStep(o *Order) (Step, time.Time) {
	neverSent := o.Status.Open() && o.Reach == ReachNone
	budgetLeft := o.Checks < p.MaxQueries
	switch {
	case neverSent && o.CloseWanted:
		return StepDrop, o.CheckedAt
	case o.PromptedAt != nil && o.Checks == 0:
		return StepQuery, *o.PromptedAt
	case o.ResendAt != nil && o.clearedToSend():
		return StepSend, *o.ResendAt
	case neverSent:
		return StepDrop, o.ExpiresAt
	case !o.Watched() && o.PromptedAt == nil:
		return "", time.Time{}
	case o.Heard == gateway.TradeWaiting && o.unwanted() && o.PromptedAt == nil && budgetLeft:
		return StepClose, o.CheckedAt
	}

	due := o.CheckedAt.Add(p.watchGap(o))
	if o.inDoubt() {
		due = o.CheckedAt.Add(p.QueryGap(o.Checks))
	}
	switch {
	// The query just after expiry is always made: it is the one that can prove "never paid".
	case !o.lookedAfterExpiry() && (!budgetLeft || due.After(o.PayableUntil)):
		return StepQuery, o.PayableUntil
	case budgetLeft:
		return StepQuery, due
	case o.ReleasedBy != nil:
		return StepQuery, o.CheckedAt.Add(releasedQueryGap)
	}
	return "", time.Time{}
}

func (p Policy) attention(o *Order) Attention {
	sending := o.LeaseUntil != nil && o.Attention == ""
	switch {
	case o.RedeliverAt != nil:
		return Undelivered
	case o.ReleasedBy != nil:
		// People have done what they can.
		return ""
	case o.Checks >= p.MaxQueries && o.inDoubt():
		return QueriesExhausted
	case o.needsSending() && o.ResendAt == nil && !sending:
		return ResendsExhausted
	}
	return ""
}

// needsSending reports whether the order still lacks a charge that the gateway accepted.
func (o *Order) needsSending() bool {
	accepted := o.Status == Pending || (o.Deduction() && o.Reach == ReachWaiting)
	return o.Status.Open() && !accepted && !o.CloseWanted && !o.HasSurplus
}

// clearedToSend is the rule "query before resend": after an unknown outcome, the latest word must be
// a verified "no such trade", or "unpaid" for a trade whose link we never received.
func (o *Order) clearedToSend() bool {
	return o.needsSending() && (o.Reach.Before(ReachUnknown) || o.Heard == gateway.TradeAbsent || o.Heard == gateway.TradeWaiting)
}

// unwanted reports whether a trade that is waiting at the gateway should be closed.
func (o *Order) unwanted() bool { return o.CloseWanted || !o.Status.Open() || o.lookedAfterExpiry() }

// inDoubt reports whether the order is owed an answer, as against merely waiting for its buyer.
func (o *Order) inDoubt() bool {
	switch {
	case o.PromptedAt != nil:
		return true
	case !o.Watched():
		return false
	case o.Status.Open():
		return o.Status != Pending || o.unwanted()
	}
	return o.Reach == ReachWaiting || o.lookedAfterExpiry()
}

func (o *Order) lookedAfterExpiry() bool { return !o.CheckedAt.Before(o.PayableUntil) }
