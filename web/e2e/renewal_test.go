package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestARefusedRenewalIsTriedAgainThenLeftToTheBuyer(t *testing.T) {
	w := newWorld(t)
	funded, byHand, gone := w.subscriber("funded"), w.subscriber("by-hand"), w.subscriber("gone")
	w.Alipay.SetAgreement(funded.agreementNo, sandbox.AgreementNoFundsLeavesTrade)
	w.Alipay.SetAgreement(byHand.agreementNo, sandbox.AgreementNoFunds)
	w.Alipay.SetAgreement(gone.agreementNo, sandbox.AgreementNoFunds)
	w.runUntil("07-15 13:00")
	assert.Equal(t, beijing("07-16 12:00"), *funded.heard(subscription.EventFailed)[0].Next.ChargeAt)
	assert.Equal(t, problem.NotRetryable, w.retryRefused(funded.latestOrder()).Code)
	w.Alipay.SetAgreement(funded.agreementNo, sandbox.AgreementFunded)

	w.runUntil("07-19 12:00")
	for _, s := range []*subscriber{byHand, gone} {
		assert.Nil(t, s.is(subscription.PastDue, true).Next.ChargeAt)
		assert.Equal(t, subscription.Membership{
			Entitled: true, InGrace: true, Until: new(beijing("07-20 12:00")), Plan: subscription.PlanCode(s.name), SubscriptionID: s.id,
		}, s.membership())
		assert.Equal(t, []int{3, 3, 1}, []int{s.calls(sandbox.Charge), len(s.heard(subscription.EventFailed)), len(s.heard(subscription.EventPastDue))})
	}
	byHand.payByHand(2)
	assert.Equal(t, beijing("08-17 12:00"), *byHand.is(subscription.Active, true).PaidUntil)
	w.Alipay.SetAgreement(byHand.agreementNo, sandbox.AgreementFunded)

	w.runUntil("07-20 12:01")
	gone.hasEnded(subscription.NotRenewed)
	gone.cannotPay(2, problem.Outdated)
	w.runUntil("09-18 12:00")
	funded.chargedOn("06-17", "07-16", "08-15", "09-15")
	byHand.chargedOn("06-17", "07-19", "08-15", "09-15")
	assert.Equal(t, 1, byHand.calls(sandbox.Reschedule))
	assert.Equal(t, 3, gone.calls(sandbox.Charge))
}

func (s *subscriber) review(period int, finding subscription.Finding) error {
	stored, err := s.Subscriptions.Subscription(s.T.Context(), s.id)
	require.NoError(s.T, err)
	_, err = s.Subscriptions.Review(s.T.Context(), stored, apptest.Operator, period, finding, "looked in the portal")
	return err
}

func TestARefusalForTheDateWaitsForAPerson(t *testing.T) {
	w := newWorld(t)
	charged, unpaid, silent := w.subscriber("charged"), w.subscriber("unpaid"), w.subscriber("silent")
	all := []*subscriber{charged, unpaid, silent}
	for _, s := range all {
		w.Alipay.SpendPeriod(s.agreementNo)
	}
	w.runUntil("07-24 12:00")
	other := api.PlanChange{Plan: w.planNamed("other")}
	for _, s := range all {
		assert.True(t, s.is(subscription.Unpaid, false).NeedsReview)
		assert.Equal(t, []int{1, 1}, []int{s.calls(sandbox.Charge), len(s.heard(subscription.EventNeedsReview))})
		s.cannotPay(2, problem.NeedsReview)
		assert.Equal(t, problem.NeedsReview, w.refusal(http.MethodPost, s.path("/plan"), other, http.StatusConflict).Code)
	}
	assert.Equal(t, problem.Outdated, problem.CodeOf(charged.review(3, subscription.ChargedElsewhere)))
	require.NoError(t, charged.review(2, subscription.ChargedElsewhere))
	assert.Equal(t, problem.Outdated, problem.CodeOf(charged.review(2, subscription.ChargedElsewhere)))
	charged.is(subscription.Active, true)
	require.NoError(t, unpaid.review(2, subscription.NotCharged))
	require.NoError(t, silent.review(2, subscription.NotCharged))

	// The wait for staff used up the grace period, and must not cost the buyer the chance to pay.
	w.runUntil("07-26 12:00")
	unpaid.is(subscription.Unpaid, false)
	unpaid.payByHand(2)
	w.runUntil("07-27 12:01")
	silent.hasEnded(subscription.NotRenewed)

	w.runUntil("08-18 12:00")
	charged.chargedOn("06-17", "08-15")
	assert.EqualValues(t, "2000", w.Credits("charged"))
	assert.Nil(t, charged.periods()[1].SettledBy)
	unpaid.chargedOn("06-17", "07-26", "08-15")
}

func TestMissedPeriodsAreNeverCharged(t *testing.T) {
	w := newWorld(t)
	w.downUntil("07-31 12:00")
	monthly, weekly := w.subscriber("monthly"), w.subscriber("weekly", lasting(7, clock.Days))
	w.downUntil("12-10 12:00")
	assert.False(t, monthly.membership().Entitled, "membership goes by the clock")
	w.runUntil("12-20 12:00")
	// The period that starts on the 11th waits half a day for its notice, and then for the morning.
	weekly.chargedOn("07-31", "12-11", "12-16")
	weekly.cancel(subscription.AtOnce)
	monthly.is(subscription.Unpaid, false)
	monthly.chargedOn("07-31")

	w.runUntil("2027-02-02 12:00")
	monthly.chargedOn("07-31", "12-29", "01-29")
	assert.Equal(t, beijing("2027-02-28 12:00"), *monthly.is(subscription.Active, true).PaidUntil)
	assert.Equal(t, []int{1, 6, 7}, []int{monthly.periods()[0].No, monthly.periods()[1].No, monthly.periods()[2].No})
	assert.NotEmpty(t, monthly.heard(subscription.EventSkipped))
}

func TestAnOutageUsesUpNoTryAndLittleOfTheRateLimit(t *testing.T) {
	w := newWorld(t, func(config *app.Config) { config.Renewals.Lead = 0 })
	outage := func(s *subscriber) (end func()) {
		return w.Alipay.Inject(sandbox.Rule{OutTradeNo: s.agreementNo, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	}
	brief, long := w.subscriber("brief"), w.subscriber("long")
	endBrief, endLong := outage(brief), outage(long)
	w.runUntil("07-17 12:03")
	endBrief()
	w.runUntil("07-17 12:10")
	brief.chargedOn("06-17", "07-17")

	w.runUntil("07-25 12:00")
	endLong()
	assert.Zero(t, long.calls(sandbox.Charge))
	assert.Less(t, long.calls(sandbox.AgreementQuery), 30, "in ten hours")
	long.is(subscription.Unpaid, false)
	w.runUntil("08-18 12:00")
	long.chargedOn("06-17", "08-17")
	assert.Equal(t, beijing("09-17 12:00"), *long.is(subscription.Active, true).PaidUntil)
}

func TestACustomersRenewalsKeepWithinTheDaysCap(t *testing.T) {
	w := newWorld(t, func(config *app.Config) { config.Renewals.ChargeCap, config.Renewals.DayCap = 2000, 4000 })
	var subscribers []*subscriber
	for i := range 6 {
		name := fmt.Sprint("product", i)
		request := w.subscriptionRequest(name, func(terms *subscription.PlanTerms) { terms.Product = subscription.Product(name) })
		request.Customer = "collector"
		subscribers = append(subscribers, w.applicant(request).start())
	}
	dear := w.subscriptionRequest("dear", func(terms *subscription.PlanTerms) { terms.Amount = 2001 })
	assert.Equal(t, "plan", w.refusal(http.MethodPost, "/v1/subscriptions", dear, http.StatusUnprocessableEntity).Field)

	w.runUntil("07-18 12:00")
	var days []string
	for _, s := range subscribers {
		require.Len(t, s.book(), 2)
		days = append(days, monthAndDay(s.book()[1].PaidAt))
	}
	assert.Equal(t, map[string]int{"07-15": 2, "07-16": 2, "07-17": 2}, tally(days))
}

func (s *subscriber) refundPeriod(no int) {
	s.T.Helper()
	order := s.Get(*s.periods()[no-1].SettledBy)
	s.approve(s.request(order, order.Amount-order.RefundedAmount))
	s.Advance(time.Minute)
	s.requireStatus(order, payment.Refunded)
	assert.NotNil(s.T, s.periods()[no-1].RefundedAt)
}

func TestAFullRefundEndsItsPeriod(t *testing.T) {
	w := newWorld(t)
	running, next, past, before := w.subscriber("running"), w.subscriber("next"), w.subscriber("past"), w.subscriber("before")
	part, raced, portal := w.subscriber("part"), w.subscriber("raced"), w.subscriber("portal")
	running.refundPeriod(1)
	running.hasEnded(subscription.Refunded)
	w.approve(w.request(part.latestOrder(), 1000))
	w.inPortal(portal.latestOrder(), 1990)
	w.Act(portal.latestOrder().ID, "query")
	w.Advance(time.Minute)
	portal.hasEnded(subscription.Refunded)
	part.is(subscription.Active, true)

	second := raced.orderByHand(2)
	raced.refundPeriod(1)
	w.pay(second)
	w.Advance(0)
	assert.False(t, raced.membership().Entitled, "the payment of the next period does not bring back the refunded one")

	w.runUntil("07-16 12:00")
	next.refundPeriod(2)
	assert.Equal(t, beijing("07-17 12:00"), *next.is(subscription.Active, true).PaidUntil)
	assert.Equal(t, problem.Outdated, w.refusal(http.MethodPost, next.path("/resume"), api.Resumption{Renewal: subscription.Manual}, http.StatusConflict).Code)
	before.refundPeriod(1)
	assert.False(t, before.membership().Entitled)

	w.runUntil("07-18 12:00")
	next.hasEnded(subscription.Refunded)
	past.refundPeriod(1)
	raced.is(subscription.Active, true)
	w.runUntil("08-18 12:00")
	for _, s := range []*subscriber{past, before, part} {
		s.is(subscription.Active, true)
		s.chargedOn("06-17", "07-15", "08-15")
	}
	running.chargedOn("06-17")
	raced.hasEnded(subscription.Refunded)
}
