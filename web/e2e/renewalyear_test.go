package e2e

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// twoProcesses runs a World's steps in two Apps of their own, and kills both during every seventh deduction.
type twoProcesses struct {
	world
	apps [2]*app.App
	// gate holds one process's queries of agreements until the other has taken the same steps.
	gate   sync.RWMutex
	atGate chan struct{}
	calls  atomic.Int64
	killed atomic.Bool
	kills  int
}

func newTwoProcesses(w world) *twoProcesses {
	p := &twoProcesses{world: w, atGate: make(chan struct{}, 1000)}
	p.open()
	w.T.Cleanup(p.close)
	w.Alipay.OnRequest(func(request sandbox.Request, stage sandbox.Stage) {
		if stage == sandbox.Before && request.Operation == sandbox.AgreementQuery {
			p.atGate <- struct{}{}
			p.gate.RLock()
			defer p.gate.RUnlock()
		}
		if stage == sandbox.After && request.Operation == sandbox.Charge && request.Agreement != "" && p.calls.Add(1)%7 == 0 {
			p.killed.Store(true)
			for _, process := range p.apps {
				assert.NoError(w.T, process.DB.Close())
			}
		}
	})
	return p
}

func (p *twoProcesses) open() {
	for i := range p.apps {
		var err error
		p.apps[i], err = app.Open(p.T.Context(), p.Config)
		require.NoError(p.T, err)
	}
}

func (p *twoProcesses) close() {
	for _, process := range p.apps {
		assert.NoError(p.T, process.Close())
	}
}

// takeDueStepsTwice gives the second process the subscriptions that the first has claimed.
func (p *twoProcesses) takeDueStepsTwice() {
	now := p.Clock.Now()
	due := column[string](p.world, "SELECT id FROM subscriptions WHERE due_at <= ?", now)
	var running sync.WaitGroup
	p.gate.Lock()
	for i, process := range p.apps {
		if i > 0 {
			p.Exec("UPDATE subscriptions SET due_at = ? WHERE id IN ?", now, due)
		}
		for len(p.atGate) > 0 {
			<-p.atGate
		}
		done := make(chan struct{})
		running.Go(func() {
			defer close(done)
			_, err := process.Engine.RunDue(p.T.Context())
			assert.True(p.T, err == nil || p.killed.Load(), "%v", err)
		})
		select {
		case <-done:
		case <-p.atGate:
		}
	}
	p.gate.Unlock()
	running.Wait()
	if p.killed.Swap(false) {
		p.kills++
		p.close()
		p.open()
	}
}

func (p *twoProcesses) runUntil(moment string) {
	for end := beijing(moment); ; p.takeDueStepsTwice() {
		p.Alipay.RunDue(p.T.Context())
		due, err := p.Engine.NextDue(p.T.Context(), end)
		require.NoError(p.T, err)
		if p.Clock.Advance(max(due.Sub(p.Clock.Now()), 0)); due.Equal(end) {
			return
		}
		// The rate limit refills only as the clock moves.
		p.Clock.Advance(10 * time.Millisecond)
	}
}

func TestTwoProcessesChargeEachPeriodOfAYearOnce(t *testing.T) {
	w := newWorld(t, quiet)
	w.downUntil("07-01 12:00")
	yearly := w.subscriber("yearly", lasting(12, clock.Months))
	starts := map[*subscriber][]string{yearly: {"07-01", "07-01"}}
	for _, story := range []struct{ start, february, april string }{
		{"2027-01-28 23:59", "02-28", "04-28"}, {"2027-01-29 03:00", "02-28", "04-29"}, {"2027-01-30 12:00", "02-28", "04-30"},
		{"2027-01-31 23:30", "02-28", "04-30"}, {"2027-02-01 00:00", "02-01", "04-01"},
	} {
		w.downUntil(story.start)
		s, first := w.subscriber("from"+story.start[5:10]), beijing(story.start).In(clock.Business)
		for n := range 12 {
			month := time.Date(2027, first.Month()+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
			day := month.Format("01-") + first.Format("02")
			switch month.Month() {
			case time.February:
				day = story.february
			case time.April, time.June, time.September, time.November:
				day = day[:3] + story.april[3:]
			default:
			}
			starts[s] = append(starts[s], day)
		}
	}
	hear := w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	var faults []sandbox.Fault
	for range 2 {
		faults = append(faults, sandbox.NoFault, sandbox.LoseReply, sandbox.NoFault, sandbox.NoFault, sandbox.LoseRequest, sandbox.NoFault, sandbox.Status502After)
	}
	for s := range starts {
		w.Alipay.Inject(sandbox.Rule{OutTradeNo: s.agreementNo, Operation: sandbox.Charge, Faults: faults})
	}

	processes := newTwoProcesses(w)
	processes.runUntil("2027-10-29 22:30")
	hear()
	weekly := w.subscriber("weekly", lasting(7, clock.Days))
	w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	w.Alipay.Inject(sandbox.Rule{OutTradeNo: weekly.agreementNo, Operation: sandbox.Charge, Faults: faults})
	for n := range 12 {
		starts[weekly] = append(starts[weekly], monthAndDay(w.Clock.Now().AddDate(0, 0, 7*n)))
	}
	processes.runUntil("2028-01-17 12:00")

	assert.Len(t, w.Alipay.Book(), 6*12+2)
	assert.GreaterOrEqual(t, processes.kills, 5)
	for s, days := range starts {
		s.is(subscription.Active, true)
		s.renewedOn(days)
		assert.Greater(t, s.calls(sandbox.AgreementQuery), len(days)-1, "%s: steps were taken twice", s.name)
	}
}

// renewedOn requires one charge and one grant for each period, and each deduction to follow its notice, inside the gateway's hours.
func (s *subscriber) renewedOn(days []string) {
	periods, book, notices := s.periods(), s.book(), s.heard(subscription.EventUpcoming)
	require.Len(s.T, periods, len(days), s.name)
	require.Len(s.T, book, len(days), s.name)
	assert.EqualValues(s.T, strconv.Itoa(1000*len(days)), s.Credits(s.view().Customer), s.name)
	assert.Len(s.T, s.heard(subscription.EventRenewed), len(days)-1, s.name)
	assert.Empty(s.T, s.heard(subscription.EventPastDue), s.name)
	assert.Zero(s.T, s.calls(sandbox.Reschedule), "%s: our dates and the gateway's agree", s.name)
	noticed := column[time.Time](s.world, "SELECT at FROM history_entries WHERE record_id = ? AND what = ? ORDER BY id", s.id, subscription.EventUpcoming)
	for i, period := range periods {
		assert.Equal(s.T, days[i], monthAndDay(period.StartsAt), s.name)
		if i == 0 {
			continue
		}
		paidAt, notice := book[i].PaidAt, notices[i-1]
		assert.Equal(s.T, periods[i-1].EndsAt, period.StartsAt, s.name)
		assert.Equal(s.T, period.StartsAt.Sub(clock.DayOf(period.StartsAt).Start()), periods[0].StartsAt.Sub(clock.DayOf(periods[0].StartsAt).Start()), s.name)
		assert.WithinRange(s.T, paidAt, period.StartsAt.Add(-3*apptest.Day), period.StartsAt, s.name)
		assert.WithinRange(s.T, paidAt, clock.DayOf(paidAt).Start().Add(7*time.Hour), clock.DayOf(paidAt).Start().Add(22*time.Hour), s.name)
		assert.Greater(s.T, paidAt.Sub(noticed[i-1]), 4*apptest.Day, s.name)
		require.NotNil(s.T, notice.Next.ChargeAt, s.name)
		assert.WithinDuration(s.T, *notice.Next.ChargeAt, paidAt, 5*time.Minute, s.name)
		assert.Equal(s.T, []any{period.No, book[i].Amount}, []any{notice.Next.Period, notice.Next.Amount}, s.name)
		assert.NotEmpty(s.T, notice.StatusURL)
	}
}
