package subscription

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"payonce/models/agreement"
	"payonce/models/clock"
)

// advance brings the subscription up to the present from its state alone, so it may run at any time, and any number of times.
func (c *change) advance() {
	if c.Agreement != nil && !c.Agreement.Live() && c.Agreement.SignedAt != nil {
		c.cancel(Unsigned)
	}
	c.Automatic = c.Renewing() && c.Agreement.Chargeable() && c.covered() && c.Deductible()
	c.NextChargeAt, c.GraceUntil = nil, nil
	if c.Anchor == nil && c.EndedAt == nil {
		c.awaitStart()
	}
	if c.Anchor == nil || c.EndedAt != nil {
		return
	}
	dates := c.calendar(c.Now)
	c.skipMissed(dates)
	c.NextChargeAt = c.chargeTime(dates)
	// A trial has a grace period only if a charge is to follow it.
	if c.Renewing() && (c.Period > 1 || c.Automatic) {
		c.GraceUntil = new(c.PaidUntil.Add(dates.Grace))
	}
	if c.lapse(dates); c.EndedAt == nil {
		c.giveNotice(dates)
		c.setStatus()
	}
}

func (c *change) awaitStart() {
	switch {
	case c.EndReason == Unsigned && c.OrderOpen:
		// News of the unsigning may have overtaken that of the first payment, which still buys its period.
	case c.CancelledAt != nil:
		c.end(c.EndReason)
	case c.TrialDays > 0 && (c.Automatic || c.Agreement == nil):
		trialEnd := c.calendar(c.Now).anchor
		c.StartedAt, c.Anchor, c.PaidFrom, c.PaidUntil = &c.Now, &trialEnd, &c.Now, &trialEnd
		c.tellOnce(EventStarted, "", "start")
	case !c.OrderOpen && !c.Now.Before(c.startBy()):
		c.end(NeverStarted)
	}
}

func (c *change) startBy() time.Time { return c.CreatedAt.Add(agreement.SignWithin) }

// neverTried reports whether the period lacks a deduction through no fault of the buyer's.
func (c *change) neverTried() bool {
	return c.Automatic && c.Deductions == 0 && !c.OrderOpen && c.ReviewSince == nil
}

// skipTime is when a period that was never tried gives way to the next.
func skipTime(dates calendar, period int) time.Time {
	return clock.Latest(dates.windowEnd(period), dates.start(period).Add(dates.Grace), dates.noticeTime(period+1))
}

// skipMissed passes over the periods whose windows closed while PayOnce or the gateway was down. None is ever charged.
func (c *change) skipMissed(dates calendar) {
	first := c.Period
	for c.neverTried() && !c.Now.Before(skipTime(dates, c.Period)) {
		c.Due = Due{Period: c.Period + 1}
	}
	if c.Period > first {
		c.tell(EventSkipped, strconv.Itoa(c.Period-first))
	}
}

// chargeTime is when the period's next deduction is made, or nil if none will be.
func (c *change) chargeTime(dates calendar) *time.Time {
	if !c.Automatic || c.OrderOpen || c.ReviewSince != nil || c.Deductions >= dates.MaxDeductions {
		return nil
	}
	noticed := clock.Latest(c.Now, dates.noticeTime(c.Period))
	if c.Notice == Automatic {
		noticed = *c.NoticedAt
	}
	at := clock.Latest(dates.firstTry(c.Period), noticed.Add(dates.LeastNotice), c.Now)
	if c.DeductedAt != nil {
		again := c.DeductedAt.Add(dates.RetryGap)
		if sooner := dates.sameDayHours(again); clock.DayOf(sooner) != clock.DayOf(*c.DeductedAt) {
			again = sooner
		}
		at = clock.Latest(at, again)
	}
	if at = dates.nextHours(at); !at.Before(dates.windowEnd(c.Period)) {
		return nil
	}
	return &at
}

// noticeDue reports whether the merchant has yet to be told how the period will be renewed.
func (c *change) noticeDue() bool {
	// A weekly plan's first notice falls due as it starts, when the buyer has paid and is about to sign.
	aboutToSign := c.Agreements == 1 && c.Agreement.Signable()
	return c.Renewing() && !aboutToSign && (c.Notice == "" || (c.Notice == Manual && c.NextChargeAt != nil))
}

func (c *change) giveNotice(dates calendar) {
	if !c.noticeDue() || c.Now.Before(dates.noticeTime(c.Period)) {
		return
	}
	if c.Notice, c.NoticedAt = Manual, &c.Now; c.NextChargeAt != nil {
		c.Notice = Automatic
	}
	c.tell(EventUpcoming, string(c.Notice))
}

// lapseTime is when the subscription ends if nothing more is paid.
func (c *change) lapseTime(dates calendar) time.Time {
	if c.CancelledAt != nil {
		return *c.PaidUntil
	}
	graceEnd := dates.start(c.Period).Add(dates.Grace)
	return clock.Latest(graceEnd, *cmp.Or(c.PayBy, &graceEnd))
}

// allowTimeToPay gives back the time to pay by hand that a long doubt took away. It adds no membership.
func (c *change) allowTimeToPay() {
	if c.DeductedAt == nil || c.Now.Sub(*c.DeductedAt) < longDoubt {
		return
	}
	dates := c.calendar(c.Now)
	c.PayBy = new(c.Now.Add(min(dates.Grace, dates.start(c.Period+1).Sub(c.Now))))
}

// lapse never ends a subscription whose charge is in doubt.
func (c *change) lapse(dates calendar) {
	switch {
	case c.OrderOpen || c.Now.Before(c.lapseTime(dates)):
	case c.CancelledAt != nil:
		c.end(c.EndReason)
	case c.ReviewSince == nil && c.NextChargeAt == nil && !c.neverTried():
		c.end(NotRenewed)
	}
}

func (c *change) setStatus() {
	before, inGrace := c.Status, c.GraceUntil != nil && c.Now.Before(*c.GraceUntil)
	switch {
	case c.Now.Before(*c.PaidUntil) && c.Period == 1:
		c.Status = Trialing
	case c.Now.Before(*c.PaidUntil):
		c.Status = Active
	case inGrace && before == Trialing && c.firstTryAhead():
		// The charge that follows a trial is not late.
	case inGrace:
		if c.Status = PastDue; before != PastDue {
			c.tell(EventPastDue, "")
		}
	default:
		if c.Status = Unpaid; before != Unpaid {
			c.tell(EventUnpaid, "")
		}
	}
}

// firstTryAhead reports whether the period's first deduction is yet to be made or answered.
func (c *change) firstTryAhead() bool {
	return (c.Deductions == 0 && c.NextChargeAt != nil) || (c.Deductions == 1 && c.OrderOpen)
}

// cancel stops renewals. What is paid for runs on.
func (c *change) cancel(reason EndReason) {
	if c.Renewing() {
		c.CancelledAt, c.EndReason = &c.Now, reason
		c.tell(EventCancelled, string(reason))
	}
}

func (c *change) end(reason EndReason) {
	c.Status, c.EndedAt, c.EndReason = Ended, &c.Now, reason
	c.Automatic, c.NextChargeAt, c.GraceUntil = false, nil, nil
	c.tellOnce(EventEnded, string(reason), "end")
}

// nextStep is the next moment at which time alone changes anything. Orders and agreements bring their own news.
func (c *change) nextStep() *time.Time {
	switch chargeDue := c.NextChargeAt != nil && !c.NextChargeAt.After(c.Now); {
	case chargeDue:
		return new(c.Now.Add(c.putOff))
	case !c.Renewing() && c.Agreement.Live():
		return &c.Now
	case c.EndedAt != nil:
		return nil
	}
	moments := []time.Time{c.startBy()}
	if c.Anchor != nil {
		dates := c.calendar(c.Now)
		moments = []time.Time{*c.PaidUntil, c.PaidUntil.Add(dates.Grace), c.lapseTime(dates), skipTime(dates, c.Period)}
		if c.noticeDue() {
			moments = append(moments, dates.noticeTime(c.Period))
		}
		if c.NextChargeAt != nil {
			moments = append(moments, *c.NextChargeAt)
		}
	}
	if moments = slices.DeleteFunc(moments, func(at time.Time) bool { return !at.After(c.Now) }); len(moments) == 0 {
		return nil
	}
	return new(slices.MinFunc(moments, time.Time.Compare))
}
