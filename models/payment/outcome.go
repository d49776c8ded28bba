package payment

import (
	"cmp"
	"errors"
	"math"
	"time"

	"payonce/models/audit"
	"payonce/models/gateway"
)

// conclude applies a call's result to its order.
func (c *change) conclude(attempt *Attempt, result gateway.Result) error {
	order := c.order
	if result.RetryAfter > 0 {
		order.QuietUntil = new(c.now.Add(min(result.RetryAfter, maxQuiet)))
	}
	if attempt.Operation == gateway.Refund || attempt.Operation == gateway.RefundQuery {
		return c.refunds.Conclude(c.locked(), attempt, result, c.endLease(attempt))
	}
	if attempt.Operation == gateway.Permit {
		return c.concludePermit(attempt, result)
	}
	if attempt.Operation == gateway.Fulfil {
		c.concludeFulfil(attempt, result)
		return nil
	}
	source := FromQuery
	if attempt.Operation == gateway.Charge {
		source = FromReply
	}
	// Paid and closed are true whoever hears them, and whenever.
	if _, err := c.observe(result.Trade, source); errors.Is(err, errOtherOrdersTrade) {
		c.Log.Error("gateway reported another order's trade", "order_id", order.ID, "trade_no", result.Trade.TradeNo)
		result = gateway.Result{Outcome: gateway.Unknown}
	} else if err != nil {
		return err
	}
	// Anything else may be out of date, unless no other call could have run meanwhile.
	if !c.endLease(attempt) {
		return nil
	}

	order.Heard = result.Trade.State
	// A caller who keeps asking in vain must not keep putting off the engine's own queries.
	if attempt.Actor.Kind == audit.Engine || attempt.Operation == gateway.Charge || result.Outcome == gateway.OK {
		order.CheckedAt = c.now
		if attempt.StartedAt.Before(order.PayableUntil) && order.lookedAfterExpiry() {
			// A call that straddles the expiry is not a look after it.
			order.CheckedAt = order.PayableUntil.Add(-time.Microsecond)
		}
	}
	if attempt.Operation == gateway.Charge {
		return c.concludeCharge(attempt, result)
	}
	return c.concludeCheck(attempt, result)
}

// endLease frees the lease, and reports whether the attempt still held it.
func (c *change) endLease(attempt *Attempt) (held bool) {
	if held = c.order.LeaseAttempt == attempt.ID; held {
		c.order.LeaseAttempt, c.order.LeaseUntil = "", nil
	}
	return held
}

func (c *change) concludeCharge(attempt *Attempt, result gateway.Result) error {
	order := c.order
	if !order.Status.Open() {
		// A notification got here first.
		return nil
	}
	switch result.Outcome {
	case gateway.OK:
		return c.accepted(attempt, result.Trade)
	case gateway.Refused, gateway.Misconfigured:
		return c.refused(result)
	case gateway.NotSent:
	case gateway.Throttled:
		order.reach(ReachThrottled)
	case gateway.Unknown, gateway.NumberInUse:
		order.reach(ReachUnknown)
		if result.Outcome == gateway.NumberInUse {
			c.prompt()
		}
		if err := c.move(Unconfirmed, CauseNoAnswer); err != nil {
			return err
		}
	}
	c.resendLater(result)
	return nil
}

func (c *change) resendLater(result gateway.Result) {
	order := c.order
	at := c.now.Add(c.Policy.ResendWait(order.OutTradeNo, order.Sends, c.Jitter, result))
	if order.Sends <= c.Policy.MaxResends && c.maySendAt(at) {
		order.ResendAt = &at
	}
}

// concludePermit applies the answer to a call that moves no money, so that no outcome of it leaves the order in doubt.
func (c *change) concludePermit(attempt *Attempt, result gateway.Result) error {
	order := c.order
	if !c.endLease(attempt) || !order.Status.Open() {
		return nil
	}
	switch result.Outcome {
	case gateway.OK:
		order.Permission, order.Sends, order.SendingSince, order.ResendAt = result.Permission, 0, c.now, &c.now
	case gateway.Refused, gateway.Misconfigured:
		order.FailureCode, order.FailureMessage = result.Code, result.Message
		return c.move(Failed, CauseRefused)
	default:
		c.resendLater(result)
	}
	return nil
}

func (c *change) maySendAt(at time.Time) bool {
	return at.Before(c.order.ExpiresAt) && at.Sub(c.order.SendingSince) <= c.Policy.ResendDeadline
}

func (c *change) accepted(attempt *Attempt, trade gateway.Trade) error {
	switch trade.State {
	case gateway.TradeOffered:
		c.order.reach(ReachOffered)
		c.order.PayURL = trade.PayURL
		if attempt.Actor.Kind == audit.Engine {
			c.events = append(c.events, EventPending)
		}
		return c.move(Pending, CauseOffered)
	case gateway.TradeWaiting:
		return c.move(Processing, CauseAccepted)
	default:
		return nil
	}
}

// refused fails the order, unless an earlier request may still land.
func (c *change) refused(result gateway.Result) error {
	order := c.order
	order.FailureCode, order.FailureMessage = result.Code, result.Message
	if order.Deduction() && result.Outcome == gateway.Refused {
		// It may have left a waiting trade, which would be charged when funds arrive.
		order.CloseWanted = true
		c.prompt()
	}
	switch order.Reach {
	case ReachNone:
		return c.move(Failed, CauseRefused)
	case ReachThrottled:
		// It fails once a query shows that the throttled request was not carried out.
		c.prompt()
	default:
	}
	return nil
}

// concludeCheck applies the result of a query or a close.
func (c *change) concludeCheck(attempt *Attempt, result gateway.Result) (err error) {
	order := c.order
	answered := attempt.Operation == gateway.Query && result.Outcome == gateway.OK
	// A call that began before a prompt neither answers it nor uses up its queries.
	overtaken := order.PromptedAt != nil && attempt.StartedAt.Before(*order.PromptedAt)
	if answered && !overtaken {
		order.PromptedAt = nil
	}
	switch {
	case result.Outcome == gateway.NumberInUse:
		// A close that the gateway turns down may have lost a race with the buyer.
		order.PromptedAt = cmp.Or(order.PromptedAt, &c.now)
	case result.Trade.State == gateway.TradeAbsent:
		err = c.absent()
	case result.Trade.State == gateway.TradeWaiting && order.Deduction() && order.Status == Unconfirmed:
		err = c.move(Processing, CauseAccepted)
	}
	if !order.inDoubt() {
		order.Checks = 0
	} else if attempt.Actor.Kind == audit.Engine && !overtaken {
		order.Checks++
	}
	return err
}

// absent applies a verified "no such trade", which is final only after expiry.
func (c *change) absent() error {
	order := c.order
	mayStillLand := order.Deduction() && !order.Reach.Before(ReachUnknown)
	switch {
	case order.lookedAfterExpiry():
		return c.end(CauseExpired)
	case order.Status == Processing && order.Reach == ReachThrottled && order.FailureCode != "":
		return c.move(Failed, CauseRefused)
	case order.Status.Open() && order.CloseWanted && !mayStillLand:
		// The link cannot be killed before someone opens it, so the order stays watched.
		return c.move(Closed, CauseClosedUnopened)
	}
	return nil
}

// observe applies a verified statement about the order's trade, from any source.
// It returns the receipt, if the statement is of a payment not recorded before.
func (c *change) observe(trade gateway.Trade, source Source) (*Receipt, error) {
	switch trade.State {
	case gateway.TradePaid:
		return c.receive(trade, source)
	case gateway.TradeClosed:
		// A trade that was paid can close only by being refunded whole. One that we closed says nothing new.
		if order := c.order; source == FromQuery && order.Settled() && trade.TradeNo == order.TradeNo && !order.CloseWanted {
			trade.Refunded = math.MaxInt64
			return nil, c.refunds.Reported(c.locked(), *order.SettledBy, trade)
		}
		return nil, c.end(CauseGatewayClosed)
	case gateway.TradeWaiting:
		c.order.reach(ReachWaiting)
	default:
	}
	return nil, nil
}

// end notes that the trade can no longer settle the order, and closes the order if it is open.
func (c *change) end(cause Cause) error {
	c.order.reach(ReachEnded)
	c.order.RivalUntil = c.order.PayableUntil
	if !c.order.Status.Open() {
		return nil
	}
	return c.move(Closed, cause)
}
