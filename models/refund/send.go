package refund

import (
	"cmp"
	"time"

	"payonce/models/approval"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/payment"
)

// lastLanding is how long after its last send a refund that the gateway cannot find, and that
// will not be sent again, is taken as not made. Word of a later success is still recorded.
const lastLanding = time.Hour

type plannedCall struct {
	refund    *Refund
	operation gateway.Operation
	at        time.Time
}

// nextCall works out the earliest call that any of the order's refunds needs, from their state alone.
func (b *book) nextCall() (next *plannedCall) {
	for _, refund := range b.refunds {
		if call := b.plan(refund); call != nil && (next == nil || call.at.Before(next.at)) {
			next = call
		}
	}
	return next
}

func (b *book) plan(refund *Refund) *plannedCall {
	if !refund.Status.UnderWay() || refund.InFlight {
		return nil
	}
	pace, siblings := b.Gateway.RefundPace(), b.of(b.receipt(refund.ReceiptID))
	// Query before resend: after an unknown outcome, the latest word must be that there is no such refund.
	if refund.ResendAt != nil && !refund.Withdrawn && (refund.Reach.Before(payment.ReachUnknown) || refund.NotFound) {
		// One trade's refunds go one at a time, which is also what lets its totals be told apart.
		if refund.Ahead(siblings) != nil {
			return nil
		}
		at := *refund.ResendAt
		for _, sibling := range siblings {
			at = later(at, sibling.SentAt, pace.Gap)
		}
		return &plannedCall{refund, gateway.Refund, at}
	}
	if refund.Reach == payment.ReachNone || refund.Checks >= b.policy.MaxQueries {
		return nil
	}
	at := later(refund.SentAt.Add(pace.QueryDelay), refund.CheckedAt, b.policy.QueryGap(refund.Checks))
	return &plannedCall{refund, gateway.RefundQuery, later(at, refund.CoveredAt, pace.QueryDelay)}
}

// later returns at, or wait after since if that is later.
func later(at time.Time, since *time.Time, wait time.Duration) time.Time {
	if since != nil && since.Add(wait).After(at) {
		return since.Add(wait)
	}
	return at
}

func (b *book) noteStuck(refund *Refund) {
	outOfSends := refund.ResendAt == nil && !refund.Withdrawn && (refund.Reach == payment.ReachNone || refund.Checks > 0 || refund.FailureCode != "")
	stuck := refund.Status.UnderWay() && !refund.InFlight && (outOfSends || refund.Checks >= b.policy.MaxQueries)
	if stuck || refund.Withdrawable() {
		refund.StuckSince = cmp.Or(refund.StuckSince, &b.Now)
	} else {
		refund.StuckSince = nil
	}
}

// Due implements payment.Refunds.
func (h hooks) Due(order payment.Locked) (call *payment.RefundCall, err error) {
	err = h.within(order, func(b *book) error {
		next := b.nextCall()
		if next == nil || next.at.After(b.Now) {
			return nil
		}
		if refund := next.refund; next.operation == gateway.Refund {
			until, trial, err := order.PassRefund()
			if until != nil || err != nil {
				refund.ResendAt = until
				return err
			}
			if trial && refund.Sends > 0 {
				refund.Sends--
			}
			refund.InFlight, refund.Sends, refund.SentAt, refund.ResendAt = true, refund.Sends+1, &b.Now, nil
			refund.Checks, refund.CheckedAt, refund.NotFound, refund.Declined = 0, nil, false, false
		}
		call = b.call(next.refund, next.operation)
		return nil
	})
	return call, err
}

func (b *book) call(refund *Refund, operation gateway.Operation) *payment.RefundCall {
	return &payment.RefundCall{ID: new(string(refund.ID)), Operation: operation, Request: gateway.RefundRequest{
		No: refund.OutRequestNo, TradeNo: b.receipt(refund.ReceiptID).TradeNo, Amount: refund.Amount,
	}}
}

// Conclude implements payment.Refunds.
func (h hooks) Conclude(order payment.Locked, attempt *payment.Attempt, result gateway.Result, held bool) error {
	if attempt.RefundID == nil {
		// ConfirmPortal reads the answer itself.
		return nil
	}
	return h.within(order, func(b *book) error {
		refund, report := b.refund(ID(*attempt.RefundID)), result.Refund
		if held && attempt.Operation == gateway.Refund {
			refund.InFlight, refund.SentAt = false, &b.Now
		}
		switch {
		case report.Done && attempt.Operation == gateway.RefundQuery && b.countedBefore(refund, report.At):
			return b.endRepeat(refund)
		case report.Done && cmp.Or(report.Amount, refund.Amount) == refund.Amount:
			return b.succeed(refund, report)
		case !held || !refund.Status.UnderWay():
			return nil
		case report.Done:
			// Its number was spent on another amount, before a database restore, and can never pay this one.
			refund.Withdrawn = true
			if err := b.move(refund, Failed, CausePortal); err != nil {
				return err
			}
			return b.recordPortal(b.receipt(refund.ReceiptID), report.Amount, "")
		case attempt.Operation == gateway.Refund:
			return b.concludeSend(refund, result)
		}
		return b.concludeQuery(refund, attempt, result)
	})
}

// succeed records the gateway's word that the money has gone back. That is true whenever it is heard.
func (b *book) succeed(refund *Refund, report gateway.RefundReport) error {
	receipt := b.receipt(refund.ReceiptID)
	if !refund.Status.MayBecome(Succeeded) && refund.Status != Succeeded {
		return nil
	}
	if refund.Status == Failed {
		// Whatever was asked for in its place must not go too.
		if err := b.rejectUnsent(receipt, approval.RefundedAtGateway, CausePortal); err != nil {
			return err
		}
	}
	if refund.Status != Succeeded {
		refund.RefundedAt, refund.SentAt = new(cmp.Or(report.At, b.Now)), cmp.Or(refund.SentAt, &b.Now)
		refund.FailureCode, refund.FailureMessage, refund.NoFunds = "", "", false
	}
	if err := b.move(refund, Succeeded, CauseConfirmed); err != nil {
		return err
	}
	return b.recordPortal(receipt, report.Total-b.oursUpTo(refund), "")
}

func (b *book) concludeSend(refund *Refund, result gateway.Result) error {
	switch result.Outcome {
	case gateway.Refused, gateway.Misconfigured:
		return b.refused(refund, result)
	case gateway.NotSent:
	case gateway.Throttled:
		if refund.Reach == payment.ReachNone {
			refund.Reach = payment.ReachThrottled
		}
	// A verified reply that does not say the money moved is no more than an unknown.
	case gateway.OK, gateway.Unknown, gateway.NumberInUse:
		if err := b.doubt(refund); err != nil {
			return err
		}
	}
	if refund.Sends <= b.policy.MaxResends {
		refund.ResendAt = new(b.Now.Add(b.policy.ResendWait(b.Order.OutTradeNo, refund.Sends, b.jitter, result)))
	}
	return nil
}

func (b *book) doubt(refund *Refund) error {
	refund.Reach = payment.ReachUnknown
	return b.move(refund, Unconfirmed, CauseNoAnswer)
}

// refused fails the refund, unless an earlier request may have been, or may yet be, carried out.
func (b *book) refused(refund *Refund, result gateway.Result) error {
	refund.FailureCode, refund.FailureMessage, refund.NoFunds = result.Code, result.Message, result.NoFunds
	if refund.Declined = result.Outcome == gateway.Refused; refund.Declined && !result.NoFunds {
		// The trade may have been refunded in the portal, of which there need be no notification.
		b.Prompt()
	}
	// A business refusal shows that a throttled request was not carried out; a refused key shows nothing.
	if refund.Reach == payment.ReachUnknown || (refund.Reach == payment.ReachThrottled && result.Outcome == gateway.Misconfigured) {
		return b.doubt(refund)
	}
	if err := b.move(refund, Failed, CauseRefused); err != nil {
		return err
	}
	return b.uncover(refund)
}

func (b *book) concludeQuery(refund *Refund, attempt *payment.Attempt, result gateway.Result) error {
	ripe := func(since *time.Time) bool {
		return !attempt.StartedAt.Before(since.Add(b.Gateway.RefundPace().QueryDelay))
	}
	refund.NotFound = result.Outcome == gateway.OK && !result.Refund.Done && ripe(refund.SentAt)
	if attempt.Actor.Kind == audit.Engine {
		refund.Checks, refund.CheckedAt = refund.Checks+1, &b.Now
	}
	if refund.NotFound && (refund.Withdrawn || refund.Declined) && attempt.StartedAt.Sub(*refund.SentAt) >= lastLanding {
		if err := b.move(refund, Failed, CauseNotMade); err != nil {
			return err
		}
		return b.uncover(refund)
	}
	if refund.NotFound && refund.CoveredAt != nil && ripe(refund.CoveredAt) {
		return b.uncover(refund)
	}
	return nil
}
