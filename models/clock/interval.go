package clock

import (
	"slices"
	"time"
)

// IntervalUnit is what an Interval counts.
type IntervalUnit string

// The units.
const (
	Days   IntervalUnit = "day"
	Months IntervalUnit = "month"
)

// Interval is a length of the business calendar.
type Interval struct {
	Unit  IntervalUnit `json:"unit" enum:"day,month" example:"month"`
	Count int          `json:"count" example:"1" doc:"A year is 12 months."`
}

// After returns the moment so many intervals after the anchor. A day that its month lacks becomes the month's last.
func (i Interval) After(anchor time.Time, times int) time.Time {
	anchor = anchor.In(Business)
	if i.Unit == Days {
		return anchor.AddDate(0, 0, i.Count*times).UTC()
	}
	moment := anchor.AddDate(0, i.Count*times, 0)
	if moment.Day() != anchor.Day() {
		moment = moment.AddDate(0, 0, -moment.Day())
	}
	return moment.UTC()
}

// UTC returns an optional moment as the API writes it.
func UTC(moment *time.Time) *time.Time {
	if moment == nil {
		return nil
	}
	return new(moment.UTC())
}

// Latest returns the latest of some moments.
func Latest(moments ...time.Time) time.Time { return slices.MaxFunc(moments, time.Time.Compare) }

// Earliest returns the earliest of some moments.
func Earliest(moments ...time.Time) time.Time { return slices.MinFunc(moments, time.Time.Compare) }
