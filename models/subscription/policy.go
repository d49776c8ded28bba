package subscription

import (
	"time"

	"payonce/models/clock"
	"payonce/models/money"
)

const (
	day = 24 * time.Hour
	// lastCall is how long before the day's deductions end that the last is planned, which leaves time for a queue.
	lastCall = time.Hour
	// longestPutOff bounds the wait of a deduction that could not be started, so that one more start fits after lastCall.
	longestPutOff = lastCall / 2
	// longDoubt is longer than the engine takes to find out a deduction from a gateway that answers.
	longDoubt = time.Hour
)

// Policy holds the numbers of renewals.
type Policy struct {
	// These are the gateway's rules for periodic deductions.

	// LastDay is the last day of a month on which one can fall due. LeastDays is the shortest period.
	LastDay, LeastDays int
	// WindowDays is how many days before its due date it may be made.
	WindowDays int
	// From and Until are the hours of the business day in which it may be made.
	From, Until time.Duration
	// ChargeCap bounds one; DayCap and MonthCap, a customer's.
	ChargeCap, DayCap, MonthCap money.Amount

	// These are the merchant's own.

	// Lead is how long before its period the first deduction is tried.
	Lead time.Duration
	// Notice is how long before that the merchant is told. A late notice still comes LeastNotice before it.
	Notice, LeastNotice time.Duration
	// MaxDeductions bounds a period's tries, which are RetryGap apart.
	MaxDeductions int
	RetryGap      time.Duration
	// Grace is how long membership outlasts what is paid for.
	Grace time.Duration
}

// DefaultPolicy returns the numbers that PayOnce runs with unless told otherwise.
func DefaultPolicy() Policy {
	return Policy{
		LastDay: 28, LeastDays: 7, WindowDays: 5, From: 7 * time.Hour, Until: 22 * time.Hour,
		ChargeCap: 100_00, DayCap: 1_000_00, MonthCap: 30_000_00,
		Lead: 2 * day, Notice: 5 * day, LeastNotice: 12 * time.Hour, MaxDeductions: 3, RetryGap: day, Grace: 3 * day,
	}
}

// sameDayHours moves a moment into the hours of its own day.
func (p Policy) sameDayHours(moment time.Time) time.Time {
	midnight := clock.DayOf(moment).Start()
	return midnight.Add(max(p.From, min(moment.Sub(midnight), p.Until-lastCall))).UTC()
}

// nextHours returns the first moment from this one on at which a deduction may be made.
func (p Policy) nextHours(moment time.Time) time.Time {
	today := clock.DayOf(moment)
	if moment.Sub(today.Start()) >= p.Until {
		return today.End().Add(p.From).UTC()
	}
	return clock.Latest(moment, today.Start().Add(p.From)).UTC()
}

// calendar gives the dates of a subscription's periods. All come from the anchor, so none drifts.
type calendar struct {
	Policy
	every clock.Interval
	// The period numbered first starts so many months after the anchor.
	anchor        time.Time
	first, months int
	// trial means that period 1 follows a trial, which no early charge may cut short.
	trial bool
}

func (c calendar) start(period int) time.Time {
	if c.every.Unit == clock.Months {
		return clock.Interval{Unit: clock.Months, Count: 1}.After(c.anchor, c.monthsTo(period))
	}
	return c.every.After(c.anchor, period-c.first)
}

func (c calendar) monthsTo(period int) int { return c.months + c.every.Count*(period-c.first) }

// changedTo gives the periods from this one on another length. Between lengths in months the anchor stays,
// so that a change in February keeps the 31st.
func (c calendar) changedTo(every clock.Interval, period int) calendar {
	if c.every.Unit == clock.Months && every.Unit == clock.Months {
		c.months = c.monthsTo(period)
	} else {
		c.anchor, c.months = c.start(period), 0
	}
	c.every, c.first = every, period
	return c
}

// dueDay is the date that the gateway holds. For a day of the month that it does not take,
// that is the 1st of the next month, whose window covers the days before it.
func (c calendar) dueDay(period int) clock.Day {
	start := c.start(period)
	if c.every.Unit == clock.Months && c.anchor.In(clock.Business).Day() > c.LastDay {
		return clock.DayOf(clock.MonthStart(start).AddDate(0, 1, 0))
	}
	return clock.DayOf(start)
}

func (c calendar) windowEnd(period int) time.Time { return c.dueDay(period).Start().Add(c.Until) }

func (c calendar) firstTry(period int) time.Time {
	wanted := c.start(period)
	if period > 1 || !c.trial {
		wanted = wanted.Add(-c.Lead)
	}
	return c.sameDayHours(clock.Latest(wanted, c.dueDay(period).Plus(-c.WindowDays).Start()))
}

// noticeTime is never before the period that precedes it has begun.
func (c calendar) noticeTime(period int) time.Time {
	at := c.firstTry(period).Add(-c.Notice)
	if period == 1 {
		return at
	}
	return clock.Latest(at, c.start(period-1))
}
