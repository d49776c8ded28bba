package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/agreement"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/refund"
	"payonce/models/subscription"
	"payonce/web/sandbox"
)

// stop is one way to stop renewals. It may be called from any goroutine.
type stop struct {
	name   string
	reason subscription.EndReason
	call   func(*subscriber, agreement.ID) (path string, body any)
}

var waysToStop = []stop{
	{"cancel", subscription.Cancelled, func(s *subscriber, _ agreement.ID) (string, any) {
		return s.path("/cancel"), api.Cancellation{When: subscription.AtPeriodEnd}
	}},
	{"unsign", subscription.Unsigned, func(_ *subscriber, id agreement.ID) (string, any) {
		return "/v1/agreements/" + string(id) + "/unsign", nil
	}},
}

// stopper returns the act of stopping, which reports how many orders there were once it was acknowledged.
func (s *subscriber) stopper(way stop) func() (orders int) {
	path, body := way.call(s, s.view().Agreement.ID)
	return func() (orders int) {
		answer, err := s.Try(http.MethodPost, path, body)
		assert.NoError(s.T, err)
		assert.Equal(s.T, http.StatusOK, answer.Status, "%s", answer.Body)
		assert.NoError(s.T, s.DB.With(s.T.Context()).Raw("SELECT count(*) FROM orders WHERE purpose_id = ?", s.id).Scan(&orders).Error)
		return orders
	}
}

func TestNoChargeStartsAfterAStopThatRacesTheRenewal(t *testing.T) {
	w := newWorld(t)
	const racers = 8
	var subscribers [racers]*subscriber
	var stops [racers]func() int
	var ordersAtStop [racers]int
	for i := range racers {
		subscribers[i] = w.subscriber(fmt.Sprint("racer", i))
		stops[i] = subscribers[i].stopper(waysToStop[i%2])
	}
	w.runUntil("07-15 11:00")
	w.downUntil("07-15 12:00")
	// Half race the start of the step, and half the storing of its order.
	queried, stepped := make(chan struct{}, 100), make(chan struct{})
	w.Alipay.OnRequest(func(request sandbox.Request, stage sandbox.Stage) {
		if request.Operation == sandbox.AgreementQuery && stage == sandbox.After {
			queried <- struct{}{}
		}
	})
	atOnce(racers+1, func(i int) {
		if i == racers {
			defer close(stepped)
			_, err := w.Engine.RunDue(t.Context())
			assert.NoError(t, err)
			return
		}
		if i >= racers/2 {
			select {
			case <-queried:
			case <-stepped:
			}
		}
		ordersAtStop[i] = stops[i]()
	})
	w.runUntil("10-01 12:00")
	for i, s := range subscribers {
		s.hasEnded(waysToStop[i%2].reason)
		assert.Equal(t, ordersAtStop[i]-1, s.calls(sandbox.Charge), s.name)
		assert.Len(t, s.periods(), len(s.book()), "%s: whatever was taken bought a period", s.name)
	}
}

func TestAStopAtEachPointOfARenewal(t *testing.T) {
	w := newWorld(t)
	type point struct {
		subject   string
		operation sandbox.Operation
	}
	during := map[point]func() int{}
	var unsent, inFlight, awaitingResend []*subscriber
	var stopResends []func() int
	for _, way := range waysToStop {
		early, late := w.subscriber("queried-"+way.name), w.subscriber("charged-"+way.name)
		signed, _ := w.Alipay.Signed(early.agreementNo)
		during[point{signed.ExternalNo, sandbox.AgreementQuery}] = early.stopper(way)
		during[point{late.name, sandbox.Charge}] = late.stopper(way)
		unsent, inFlight = append(unsent, early), append(inFlight, late)
		for _, fault := range []sandbox.Fault{sandbox.RateLimited, sandbox.ResetBefore} {
			s := w.subscriber(string(fault) + "-" + way.name)
			w.faults(s.name, sandbox.Charge, fault)
			awaitingResend, stopResends = append(awaitingResend, s), append(stopResends, s.stopper(way))
		}
	}
	atOnceInFlight := w.subscriber("now")
	w.loseNotifications("now")
	during[point{"now", sandbox.Charge}] = func() int {
		assert.True(t, atOnceInFlight.cancel(subscription.AtOnce).OrderOpen, "the answer tells of the charge in flight")
		return 0
	}
	w.runUntil("07-15 11:00")
	w.Alipay.OnRequest(func(request sandbox.Request, stage sandbox.Stage) {
		for _, key := range []string{request.Subject, request.OutTradeNo} {
			if act := during[point{key, request.Operation}]; act != nil && stage == sandbox.After {
				act()
			}
		}
	})
	w.runUntil("07-15 12:00")
	for i, s := range awaitingResend {
		require.Equal(t, 1, s.calls(sandbox.Charge))
		stopResends[i]()
	}

	w.runUntil("07-18 12:00")
	for _, s := range inFlight {
		assert.Equal(t, beijing("08-17 12:00"), *s.is(subscription.Active, true).PaidUntil)
		assert.Equal(t, payment.Paid, s.latestOrder().Status)
	}
	atOnceInFlight.hasEnded(subscription.Cancelled)
	assert.Equal(t, refund.Requested, w.draft(atOnceInFlight.latestOrder()).Status)
	assert.EqualValues(t, "1000", w.Credits("now"))

	w.runUntil("10-01 12:00")
	for i, way := range waysToStop {
		assert.Zero(t, unsent[i].calls(sandbox.Charge))
		unsent[i].hasEnded(way.reason)
		inFlight[i].chargedOn("06-17", "07-15")
		inFlight[i].hasEnded(way.reason)
	}
	for i, s := range awaitingResend {
		assert.Equal(t, 1, s.calls(sandbox.Charge), s.name)
		s.chargedOn("06-17")
		s.hasEnded(waysToStop[i/2].reason)
	}
}

func TestAnUnknownRenewalBlocksEverythingUntilItIsResolved(t *testing.T) {
	w := newWorld(t, fewQueries)
	taken, lost, both, slow := w.subscriber("taken"), w.subscriber("lost"), w.subscriber("both"), w.subscriber("slow")
	other := w.planNamed("other")
	mend := map[*subscriber]func(){
		taken: taken.losesItsCharge(sandbox.LoseReply), both: both.losesItsCharge(sandbox.LoseReply),
		lost: lost.losesItsCharge(sandbox.LoseRequest), slow: slow.losesItsCharge(sandbox.LoseRequest),
	}
	w.runUntil("07-16 09:00")
	for s := range mend {
		assert.Equal(t, payment.Unconfirmed, s.latestOrder().Status)
		s.cannotPay(2, problem.OrderInProgress)
		assert.Equal(t, problem.OrderInProgress, w.refusal(http.MethodPost, s.path("/plan"), api.PlanChange{Plan: other}, http.StatusConflict).Code)
	}
	mend[lost]()
	assert.Equal(t, payment.Closed, w.Act(lost.latestOrder().ID, "query").Status)
	lost.payByHand(2)

	unknown := both.latestOrder()
	both.release(unknown)
	assert.Nil(t, both.view().Next.ChargeAt, "no deduction is made beside a released one")
	mend[both]()
	byHand := both.orderByHand(2)
	w.pay(byHand)
	w.Act(byHand.ID, "query")
	w.Act(unknown.ID, "query")
	w.requireStatus(byHand, payment.Paid)
	w.requireSurplus(unknown)
	w.draft(unknown)

	w.runUntil("07-25 12:00")
	for _, s := range []*subscriber{taken, slow} {
		s.is(subscription.Unpaid, false)
		s.cannotPay(2, problem.OrderInProgress)
		assert.Equal(t, 1, s.calls(sandbox.Charge))
		mend[s]()
		w.Act(s.latestOrder().ID, "query")
	}
	taken.is(subscription.Active, true)
	w.runUntil("07-27 12:00")
	slow.is(subscription.Unpaid, false)
	slow.payByHand(2)

	w.runUntil("08-18 12:00")
	taken.chargedOn("06-17", "07-15", "08-15")
	lost.chargedOn("06-17", "07-16", "08-15")
	slow.chargedOn("06-17", "07-27", "08-15")
	both.chargedOn("06-17", "07-15", "07-16", "08-15")
	for s := range mend {
		assert.Len(t, s.periods(), 3, s.name)
		assert.EqualValues(t, "3000", w.Credits(s.view().Customer), s.name)
	}
}

func TestNoDeductionIsMadeBesideAnOrderByHandThatMayYetBePaid(t *testing.T) {
	w := newWorld(t, fewQueries)
	open, released, short := w.subscriber("open"), w.subscriber("released"), w.subscriber("short")
	w.runUntil("07-15 11:00")
	released.losesItsCharge(sandbox.LoseReply)
	released.release(released.orderByHand(2))
	require.NoError(t, w.Alipay.PayWrongAmount(short.orderByHand(2).PayURL, 19_00))
	w.runUntil("07-15 11:55")
	open.orderByHand(2)
	w.Advance(10 * time.Minute)
	assert.Zero(t, open.calls(sandbox.Charge))

	w.runUntil("07-17 13:00")
	open.chargedOn("06-17", "07-15")
	for _, s := range []*subscriber{released, short} {
		assert.Zero(t, s.calls(sandbox.Charge), s.name)
		assert.Len(t, s.heard(subscription.EventFailed), 1, s.name)
	}
}
