package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestTheWaysThatASubscriptionStarts(t *testing.T) {
	w := newWorld(t)
	inApp := func(name string) *subscriber {
		request := w.subscriptionRequest(name)
		request.Method = gateway.MethodApp
		return w.applicant(request)
	}
	oneStep, overtaken := inApp("one-step"), inApp("overtaken")
	w.pay(oneStep.latestOrder())
	w.Advance(0)
	assert.Equal(t, subscription.Automatic, oneStep.is(subscription.Active, true).Renewal)

	// The buyer unsigns at once, and that is heard before the payment.
	w.Alipay.Inject(sandbox.Rule{OutTradeNo: string(overtaken.latestOrder().OutTradeNo), Notice: sandbox.Late})
	w.pay(overtaken.latestOrder())
	w.Advance(0)
	require.NoError(t, w.Alipay.UnsignInApp(string(overtaken.view().Agreement.AgreementNo)))
	w.Advance(0)

	unsigned, unpaid := w.applicant(w.subscriptionRequest("unsigned")), w.applicant(w.subscriptionRequest("unpaid"))
	w.pay(unsigned.latestOrder())
	unpaid.signAgreement()
	unpaid.is(subscription.Incomplete, false)
	request := w.subscriptionRequest("next-day")
	request.Method = ""
	nextDay := w.applicant(request).start()
	w.runUntil("06-18 09:00")
	nextDay.payByHand(1)

	w.runUntil("06-18 13:00")
	unpaid.hasEnded(subscription.NeverStarted)
	overtaken.is(subscription.Active, true)
	assert.Equal(t, subscription.Manual, unsigned.is(subscription.Active, true).Renewal)
	w.runUntil("07-21 12:00")
	oneStep.chargedOn("06-17", "07-15")
	nextDay.chargedOn("06-18", "07-16")
	unpaid.chargedOn()
	overtaken.hasEnded(subscription.Unsigned)
	unsigned.hasEnded(subscription.NotRenewed)
}

func TestATrialIsGivenOnceAndChargedWhenItEnds(t *testing.T) {
	w := newWorld(t)
	w.downUntil("06-18 03:00")
	kept, left, broke := w.subscriber("kept", withTrial), w.subscriber("left", withTrial), w.subscriber("broke", withTrial)
	unsigned, byHand := w.applicant(w.subscriptionRequest("unsigned", withTrial)), w.applicant(w.subscriptionRequest("by-hand", withTrial))
	unsigned.is(subscription.Incomplete, false)
	unsigned.cannotPay(1, problem.Outdated)
	byHand.resume(subscription.Manual)
	byHand.is(subscription.Trialing, true)
	assert.Equal(t, beijing("06-25 07:00"), *kept.is(subscription.Trialing, true).Next.ChargeAt)
	assert.EqualValues(t, "0", w.Credits("kept"))
	left.cancel(subscription.AtPeriodEnd)
	w.Alipay.SetAgreement(broke.agreementNo, sandbox.AgreementNoFunds)

	w.runUntil("06-25 05:00")
	kept.is(subscription.Trialing, true)
	byHand.is(subscription.Unpaid, false)
	left.hasEnded(subscription.Cancelled)
	unsigned.hasEnded(subscription.NeverStarted)
	second := w.subscriptionRequest("left", withTrial)
	second.SubscriptionNo = "left-again"
	assert.NotNil(t, w.applicant(second).is(subscription.Incomplete, false).OrderID, "there is no second trial")

	w.runUntil("06-25 08:00")
	broke.is(subscription.PastDue, true)
	byHand.payByHand(1)
	w.runUntil("07-24 12:00")
	kept.chargedOn("06-25", "07-23")
	assert.Empty(t, kept.heard(subscription.EventPastDue))
	assert.Len(t, kept.heard(subscription.EventStarted), 1)
	byHand.is(subscription.Active, true)
	broke.hasEnded(subscription.NotRenewed)
	left.chargedOn()
}

func TestCancellingAndResuming(t *testing.T) {
	w := newWorld(t)
	now, later, back, manual := w.subscriber("now"), w.subscriber("later"), w.subscriber("back"), w.subscriber("manual")
	early := w.applicant(w.subscriptionRequest("early"))
	for range 2 {
		now.cancel(subscription.AtOnce)
		assert.Nil(t, later.cancel(subscription.AtPeriodEnd).Next)
		early.cancel(subscription.AtPeriodEnd)
		assert.Equal(t, subscription.Manual, manual.resume(subscription.Manual).Renewal)
	}
	back.cancel(subscription.AtPeriodEnd)
	w.runUntil("07-14 12:00")
	now.hasEnded(subscription.Cancelled)
	early.hasEnded(subscription.Cancelled)
	w.requireStatus(early.latestOrder(), payment.Closed)
	assert.Len(t, now.heard(subscription.EventEnded), 1)
	assert.Len(t, later.heard(subscription.EventCancelled), 1)
	assert.Empty(t, later.heard(subscription.EventUpcoming))
	assert.Equal(t, beijing("07-17 12:00"), *later.membership().Until)
	later.cannotPay(2, problem.Outdated)
	assert.Equal(t, problem.Outdated, w.refusal(http.MethodPost, now.path("/resume"), api.Resumption{Renewal: subscription.Automatic}, http.StatusConflict).Code)

	assert.Equal(t, back.resume(subscription.Automatic).Agreement.ID, back.resume(subscription.Automatic).Agreement.ID)
	back.signAgreement()
	assert.Nil(t, manual.heard(subscription.EventUpcoming)[0].Next.ChargeAt)
	order := manual.orderByHand(2)
	repeat := func() payment.OrderID {
		return apptest.Decode[payment.OrderView](t, w.Call(http.MethodPost, manual.path("/orders"), byHand(2)), http.StatusOK).ID
	}
	assert.Equal(t, order.ID, repeat())
	w.pay(order)
	w.Advance(0)
	assert.Equal(t, order.ID, repeat())
	manual.cannotPay(3, problem.Outdated)
	manual.cannotPay(9, problem.Outdated)

	w.runUntil("07-17 12:01")
	later.hasEnded(subscription.Cancelled)
	assert.Equal(t, subscription.Membership{}, later.membership())
	w.runUntil("08-21 12:00")
	back.chargedOn("06-17", "07-15", "08-15")
	manual.chargedOn("06-17", "07-14")
	manual.hasEnded(subscription.NotRenewed)
}

func TestAPlanChangesFromTheNextPeriod(t *testing.T) {
	w := newWorld(t)
	w.downUntil("2027-01-31 12:00")
	costing := func(amount money.Amount) planChange {
		return func(terms *subscription.PlanTerms) { terms.Amount = amount }
	}
	cheap, dear, quarterly := w.planNamed("cheap", costing(990)), w.planNamed("dear", costing(2990)), w.planNamed("quarterly", lasting(3, clock.Months))
	down, up, unsigned, longer, undone := w.subscriber("down"), w.subscriber("up"), w.subscriber("unsigned"), w.subscriber("longer"), w.subscriber("undone")
	w.runUntil("2027-02-26 11:00")
	view := down.changePlan(cheap)
	assert.Equal(t, []any{subscription.PlanCode("down"), cheap, beijing("2027-02-27 07:00")}, []any{view.Plan, view.Next.Plan, *view.Next.ChargeAt})
	assert.EqualValues(t, 990, down.heard(subscription.EventUpcoming)[1].Next.Amount, "a new price has a new notice")
	view = up.changePlan(dear)
	assert.Equal(t, []any{subscription.Manual, agreement.Pending}, []any{view.Renewal, view.Agreement.Status})
	unsigned.changePlan(dear)
	longer.changePlan(quarterly)
	undone.changePlan(w.planNamed("yearly", lasting(12, clock.Months)))
	undone.changePlan("undone")
	for _, s := range []*subscriber{up, longer, undone} {
		old := s.agreementNo
		s.signAgreement()
		w.Advance(time.Minute)
		signed, _ := w.Alipay.Signed(old)
		assert.False(t, signed.Active, s.name)
	}

	w.runUntil("2027-02-27 12:00")
	assert.EqualValues(t, "down", down.membership().Plan)
	w.runUntil("2027-03-05 12:00")
	assert.Equal(t, cheap, down.membership().Plan)
	assert.Equal(t, []money.Amount{990, 2990}, []money.Amount{down.book()[1].Amount, up.book()[1].Amount})
	unsigned.chargedOn("01-31")
	unsigned.hasEnded(subscription.NotRenewed)
	down.cancel(subscription.AtOnce)
	up.cancel(subscription.AtOnce)

	// February's short month moves no later date.
	assert.Equal(t, beijing("2027-03-31 12:00"), *undone.view().PaidUntil)
	assert.Equal(t, beijing("2027-05-31 12:00"), *longer.view().PaidUntil)
	w.runUntil("2027-06-02 12:00")
	longer.chargedOn("01-31", "02-27", "05-29")
	undone.chargedOn("01-31", "02-27", "03-29", "04-28", "05-29")
}

func TestARepeatMakesNoSecondSubscription(t *testing.T) {
	w := newWorld(t)
	request := w.subscriptionRequest("a")
	statuses := make([]int, 8)
	atOnce(len(statuses), func(i int) {
		answer, err := w.Try(http.MethodPost, "/v1/subscriptions", request)
		assert.NoError(t, err)
		statuses[i] = answer.Status
	})
	assert.Equal(t, map[int]int{http.StatusCreated: 1, http.StatusOK: 7}, tally(statuses))
	assert.Equal(t, []int{1, 1}, []int{w.Count("SELECT count(*) FROM orders"), w.Count("SELECT count(*) FROM agreements")})

	changed, fresh := request, request
	changed.Customer, fresh.SubscriptionNo = "b", "a-again"
	assert.Equal(t, problem.IdempotencyConflict, w.refusal(http.MethodPost, "/v1/subscriptions", changed, http.StatusConflict).Code)
	assert.Equal(t, problem.AlreadyExists, w.refusal(http.MethodPost, "/v1/subscriptions", fresh, http.StatusConflict).Code)
	assert.Equal(t, problem.IdempotencyConflict, w.refusal(http.MethodPost, "/v1/plans", apptest.Monthly("a"), http.StatusConflict).Code)

	s := w.subscriber("kept")
	assert.NotNil(t, apptest.Decode[subscription.Plan](t, w.Call(http.MethodPost, "/v1/plans/kept/retire", nil), http.StatusOK).RetiredAt)
	changed.SubscriptionNo, changed.Plan = "b", "kept"
	assert.Equal(t, "plan", w.refusal(http.MethodPost, "/v1/subscriptions", changed, http.StatusUnprocessableEntity).Field)

	page := apptest.Read[api.Page[subscription.SubscriptionView]](w.Merchant, "/v1/subscriptions?limit=1")
	assert.Equal(t, []any{s.id, true}, []any{page.Items[0].ID, page.HasMore})
	page = apptest.Read[api.Page[subscription.SubscriptionView]](w.Merchant, "/v1/subscriptions?limit=1&after="+string(s.id))
	assert.Equal(t, []any{"a", false}, []any{page.Items[0].SubscriptionNo, page.HasMore})
	assert.Contains(t, string(w.Call(http.MethodGet, "/v1/subscriptions/"+string(page.Items[0].ID)+"/periods", nil).Body), `"periods":[]`)
	w.runUntil("07-16 12:00")
	s.chargedOn("06-17", "07-15")
}

func TestBadSubscriptionInputNamesItsFieldAndStoresNothing(t *testing.T) {
	w := newWorld(t)
	s := w.subscriber("a")
	invalid := func(field, path string, body any) {
		t.Helper()
		assert.Equal(t, field, w.refusal(http.MethodPost, path, body, http.StatusUnprocessableEntity).Field)
	}
	for field, change := range map[string]planChange{
		"code": func(p *subscription.PlanTerms) { p.Code = "" }, "name": func(p *subscription.PlanTerms) { p.Name = "a\x00" },
		"amount": func(p *subscription.PlanTerms) { p.Amount = 0 }, "trial_days": func(p *subscription.PlanTerms) { p.TrialDays = -1 },
		"every.unit": lasting(1, "week"), "every.count": lasting(37, clock.Months),
	} {
		terms := apptest.Monthly("bad")
		change(&terms)
		invalid(field, "/v1/plans", terms)
	}
	daily := w.planNamed("daily", lasting(1, clock.Days))
	for _, bad := range []struct {
		field  string
		change func(*subscription.SubscriptionRequest)
	}{
		{"subscription_no", func(r *subscription.SubscriptionRequest) { r.SubscriptionNo = strings.Repeat("n", 65) }},
		{"customer", func(r *subscription.SubscriptionRequest) { r.Customer = "" }},
		{"plan", func(r *subscription.SubscriptionRequest) { r.Plan = "no\x00such" }},
		{"plan", func(r *subscription.SubscriptionRequest) { r.Plan = daily }},
		{"channel", func(r *subscription.SubscriptionRequest) { r.Channel = "no\x00such" }},
		{"renewal", func(r *subscription.SubscriptionRequest) { r.Renewal = "often" }},
		{"method", func(r *subscription.SubscriptionRequest) { r.Method = gateway.MethodAgreement }},
		{"return_url", func(r *subscription.SubscriptionRequest) { r.ReturnURL = "javascript:alert(1)" }},
	} {
		request := w.subscriptionRequest("b")
		bad.change(&request)
		invalid(bad.field, "/v1/subscriptions", request)
	}
	invalid("when", s.path("/cancel"), api.Cancellation{When: "soon"})
	invalid("renewal", s.path("/resume"), api.Resumption{})
	invalid("plan", s.path("/plan"), api.PlanChange{Plan: w.planNamed("images", func(p *subscription.PlanTerms) { p.Product = "images" })})
	invalid("method", s.path("/orders"), subscription.PayRequest{Period: 2, Method: gateway.MethodAgreement})
	invalid("expires_in", s.path("/orders"), subscription.PayRequest{Period: 2, Method: gateway.MethodQR, ExpiresIn: new(1)})
	s.cannotPay(1<<40, problem.Outdated)
	assert.Equal(t, []int{1, 1}, []int{w.Count("SELECT count(*) FROM orders"), w.Count("SELECT count(*) FROM subscriptions")})

	stranger, signed := w.AddMerchant("stranger"), "/v1/agreements/"+string(s.view().Agreement.ID)
	for _, path := range []string{s.path(""), s.path("/periods"), signed, "/v1/plans/a", "/v1/subscriptions/%00"} {
		assert.Equal(t, http.StatusNotFound, stranger.Call(http.MethodGet, path, nil).Status, path)
	}
	for path, body := range map[string]any{
		s.path("/cancel"): api.Cancellation{When: subscription.AtOnce}, s.path("/resume"): api.Resumption{Renewal: subscription.Manual},
		s.path("/plan"): api.PlanChange{Plan: "b"}, s.path("/orders"): byHand(2), "/v1/plans/a/retire": nil,
		signed + "/unsign": nil, signed + "/query": nil, signed + "/orders": qr("a"),
	} {
		assert.Equal(t, http.StatusNotFound, stranger.Call(http.MethodPost, path, body).Status, path)
	}
	assert.Empty(t, apptest.Read[api.Page[subscription.SubscriptionView]](stranger, "/v1/subscriptions?customer=a").Items)
	assert.Zero(t, apptest.Read[subscription.Membership](stranger, "/v1/customers/a/membership"))
	assert.Zero(t, apptest.Read[subscription.Membership](w.Merchant, "/v1/customers/a/membership?product=images"))
	assert.Equal(t, subscription.Membership{Entitled: true, Until: new(beijing("07-17 12:00")), Plan: "a", SubscriptionID: s.id}, s.membership())
}
