package e2e

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/web/sandbox"
)

// failOnLog fails a test on anything that is written to it.
type failOnLog struct{ t *testing.T }

func (f failOnLog) Write(line []byte) (int, error) {
	f.t.Errorf("logged: %s", line)
	return len(line), nil
}

func TestInterleavingsOfSubscriptionsChargeEachPeriodOnceAndLeaveNoneStuck(t *testing.T) {
	w := newWorld(t, func(config *app.Config) {
		config.Log = slog.New(slog.NewTextHandler(failOnLog{t}, &slog.HandlerOptions{Level: slog.LevelError}))
	})
	seed, err := strconv.ParseUint(flag.Lookup("rapid.seed").Value.String(), 10, 64)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(seed, 0))
	plans := []subscription.PlanCode{
		w.planNamed("weekly", lasting(7, clock.Days)), w.planNamed("monthly"), w.planNamed("daily", lasting(1, clock.Days)),
		w.planNamed("dearer", lasting(7, clock.Days), func(terms *subscription.PlanTerms) { terms.Amount++ }),
	}
	var all []*subscriber
	live := make([]*subscriber, 4)
	for range 40 {
		for i, s := range live {
			if s == nil || s.view().Status == subscription.Ended {
				trial := func(terms *subscription.PlanTerms) { terms.TrialDays = i % 2 }
				live[i] = w.subscriber(fmt.Sprint("s", len(all)), lasting(7, clock.Days), trial)
				all = append(all, live[i])
			} else {
				s.actAtRandom(random, plans)
			}
		}
		w.Advance([]time.Duration{0, time.Second, 7 * time.Hour, 50 * time.Hour}[random.IntN(4)])
		require.Empty(t, column[string](w, `SELECT id FROM subscriptions
			WHERE ended_at IS NULL AND due_at IS NULL AND NOT order_open AND review_since IS NULL`), "stuck")
		require.Empty(t, column[string](w, `SELECT s.id FROM subscriptions s JOIN orders o ON o.id = s.order_id
			WHERE s.order_open AND o.due_at IS NULL AND o.attention = ''`), "waiting for an order that is over")
		if random.IntN(20) == 0 {
			w.Clock.Advance(time.Duration(random.IntN(20*24)) * time.Hour)
		}
	}
	for _, s := range all {
		s.cancel(subscription.AtOnce)
	}
	w.Advance(time.Hour)

	assert.Zero(t, w.Count("SELECT count(*) FROM agreements WHERE status <> 'ended'"))
	assert.Zero(t, w.Count("SELECT count(*) FROM subscriptions WHERE order_open OR due_at IS NOT NULL"))
	assert.Empty(t, column[string](w, `SELECT o.id FROM orders o WHERE method = 'agreement' AND NOT EXISTS (
		SELECT FROM history_entries WHERE record_id = o.purpose_id AND what = 'subscription.upcoming' AND detail = 'automatic'
		AND at BETWEEN o.created_at - interval '8 days' AND o.created_at - interval '12 hours')`), "charged with no notice")
	assert.Positive(t, w.Count("SELECT count(*) FROM orders WHERE method = 'agreement' AND settled_by IS NOT NULL"))
	for _, s := range all {
		charged := map[int]bool{}
		for _, taken := range s.book() {
			period := w.Count("SELECT purpose_part FROM orders WHERE out_trade_no = ?", taken.OutTradeNo)
			assert.False(t, charged[period], "%s paid period %d twice", s.name, period)
			charged[period] = true
		}
		periods := s.periods()
		for i := 1; i < len(periods); i++ {
			assert.False(t, periods[i].StartsAt.Before(periods[i-1].EndsAt), "%s has periods that overlap", s.name)
		}
	}
}

// actAtRandom does one thing that a merchant, a buyer or the gateway might. It may be refused, but may not fail.
func (s *subscriber) actAtRandom(random *rand.Rand, plans []subscription.PlanCode) {
	try := func(rest string, body any) {
		answer := s.Call(http.MethodPost, s.path(rest), body)
		require.Less(s.T, answer.Status, http.StatusInternalServerError, "%s", answer.Body)
	}
	switch view := s.view(); {
	case view.NeedsReview && view.Next != nil:
		require.NoError(s.T, s.review(view.Next.Period, subscription.Findings[random.IntN(2)]))
		return
	case view.Agreement != nil && view.Agreement.SignURL != "" && random.IntN(3) > 0:
		s.signAgreement()
		return
	case view.OrderOpen && s.latestOrder().Status == payment.Pending && random.IntN(3) > 0:
		_ = s.Alipay.Pay(s.latestOrder().PayURL) // it may have expired
		return
	}
	switch random.IntN(20) {
	case 0:
		try("/cancel", api.Cancellation{When: subscription.AtPeriodEnd})
	case 1, 2, 3:
		try("/resume", api.Resumption{Renewal: subscription.Automatic})
	case 4:
		try("/resume", api.Resumption{Renewal: subscription.Manual})
	case 5:
		try("/plan", api.PlanChange{Plan: plans[random.IntN(len(plans))]})
	case 6, 7:
		if next := s.view().Next; next != nil {
			try("/orders", byHand(next.Period))
		}
	case 8:
		require.NoError(s.T, s.Alipay.UnsignInApp(s.agreementNo))
	case 9, 10:
		states := []sandbox.Agreement{sandbox.AgreementFunded, sandbox.AgreementNoFundsLeavesTrade, sandbox.AgreementSlow}
		s.Alipay.SetAgreement(s.agreementNo, states[random.IntN(len(states))])
	case 11:
		s.Alipay.SpendPeriod(s.agreementNo)
	case 12:
		s.Alipay.Inject(sandbox.Rule{OutTradeNo: s.agreementNo, Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.LandLate}})
	case 13:
		if book := s.book(); len(book) > 0 {
			_ = s.Alipay.RefundInPortal(book[len(book)-1].OutTradeNo, book[len(book)-1].Amount) // it may be refunded already
			s.Act(s.latestOrder().ID, "query")
		}
	}
}
