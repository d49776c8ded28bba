package subscription

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"payonce/models/clock"
)

func randomCalendar(random *rand.Rand) calendar {
	dates := calendar{
		Policy: DefaultPolicy(), first: 1, trial: random.IntN(2) == 0, every: clock.Interval{Unit: clock.Months, Count: 1 + random.IntN(12)},
		anchor: time.Date(2027, time.Month(1+random.IntN(24)), -4+random.IntN(8), 0, random.IntN(24*60), 0, 0, clock.Business).UTC(),
	}
	if random.IntN(4) == 0 {
		dates.every = clock.Interval{Unit: clock.Days, Count: dates.LeastDays + random.IntN(30)}
	}
	dates.WindowDays, dates.Lead = 3+random.IntN(3), time.Duration(random.IntN(7*24))*time.Hour
	return dates
}

func TestEveryDeductionIsPlannedInsideTheGatewaysRules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		dates := randomCalendar(random)
		for period := 2; period < 14; period++ {
			due, try := dates.dueDay(period), dates.firstTry(period)
			require.Equal(t, clock.DayOf(dates.every.After(dates.dueDay(period-1).Start(), 1)), due, "the gateway counts the same date: %+v", dates)
			require.True(t, dates.every.Unit == clock.Days || due.Start().Day() <= dates.LastDay, "%+v", dates)
			require.WithinRange(t, try, due.Plus(-dates.WindowDays).Start(), dates.windowEnd(period).Add(-lastCall), "%+v", dates)
			require.Equal(t, try, dates.nextHours(try), "%+v", dates)
			require.WithinRange(t, dates.noticeTime(period), dates.start(period-1), try.Add(-dates.LeastNotice), "%+v", dates)
			require.True(t, skipTime(dates, period).Before(dates.firstTry(period+1)) || dates.every.Unit == clock.Days, "%+v", dates)
		}
	}
}

func TestMonthlyDatesKeepTheAnchorThroughChangesOfLength(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		dates := randomCalendar(random)
		dates.every = clock.Interval{Unit: clock.Months, Count: 1}
		anchor, months := dates.anchor.In(clock.Business), 0
		for period := 1; period < 14; period++ {
			if random.IntN(3) == 0 {
				dates = dates.changedTo(clock.Interval{Unit: clock.Months, Count: 1 + random.IntN(12)}, period)
			}
			month := time.Date(anchor.Year(), anchor.Month()+time.Month(months), 1, anchor.Hour(), anchor.Minute(), 0, 0, clock.Business)
			wanted := month.AddDate(0, 0, min(anchor.Day(), month.AddDate(0, 1, -1).Day())-1)
			require.Equal(t, wanted.UTC(), dates.start(period), "period %d of %+v", period, dates)
			months += dates.every.Count
		}
	}
}
