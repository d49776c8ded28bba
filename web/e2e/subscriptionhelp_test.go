package e2e

import (
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/models/webhook"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// A World starts at noon on 17 June 2026. A monthly subscription made then is told of its renewal on
// 10 July, is tried at noon on the 15th, 16th and 17th, and has grace until noon on the 20th.

// subscriber is one story. Its customer, its plan and its orders' subject are all called name.
type subscriber struct {
	world
	name string
	id   subscription.ID
	// agreementNo is that of the agreement that it signed last.
	agreementNo string
}

// beijing reads "2006-01-02 15:04", whose year may be left out if it is 2026.
func beijing(text string) time.Time {
	const layout = "2006-01-02 15:04"
	if len(text) < len(layout) {
		text = "2026-" + text
	}
	moment, err := time.ParseInLocation(layout, text, clock.Business)
	if err != nil {
		panic(err)
	}
	return moment.UTC()
}

func (w world) runUntil(moment string) { w.Advance(beijing(moment).Sub(w.Clock.Now())) }

// downUntil moves the clock with nothing running.
func (w world) downUntil(moment string) { w.Clock.Advance(beijing(moment).Sub(w.Clock.Now())) }

type planChange func(*subscription.PlanTerms)

func lasting(count int, unit clock.IntervalUnit) planChange {
	return func(terms *subscription.PlanTerms) { terms.Every = clock.Interval{Unit: unit, Count: count} }
}

func withTrial(terms *subscription.PlanTerms) { terms.TrialDays = 7 }

func (w world) planNamed(name string, changes ...planChange) subscription.PlanCode {
	terms := apptest.Monthly(subscription.PlanCode(name))
	terms.Name = name
	for _, change := range changes {
		change(&terms)
	}
	w.AddPlan(terms)
	return terms.Code
}

func (w world) subscriptionRequest(name string, changes ...planChange) subscription.SubscriptionRequest {
	return subscription.SubscriptionRequest{
		SubscriptionNo: name, Customer: ledger.Customer(name), Plan: w.planNamed(name, changes...), Channel: "alipay", Method: gateway.MethodQR,
	}
}

func (w world) applicant(request subscription.SubscriptionRequest) *subscriber {
	w.T.Helper()
	view := apptest.Created[subscription.SubscriptionView](w.Merchant, "/v1/subscriptions", request)
	return &subscriber{world: w, name: string(request.Customer), id: view.ID}
}

// subscriber has paid the first period, unless there is a trial, and has signed.
func (w world) subscriber(name string, changes ...planChange) *subscriber {
	w.T.Helper()
	return w.applicant(w.subscriptionRequest(name, changes...)).start()
}

func (s *subscriber) start() *subscriber {
	s.T.Helper()
	view := s.view()
	if view.OrderID != nil {
		s.pay(s.Get(*view.OrderID))
	}
	if view.Agreement != nil {
		s.signAgreement()
	}
	s.Advance(0)
	return s
}

func (s *subscriber) signAgreement() {
	s.T.Helper()
	var err error
	s.agreementNo, err = s.Alipay.Sign(s.view().Agreement.SignURL)
	require.NoError(s.T, err)
	s.Advance(0)
}

func (s *subscriber) path(rest string) string { return "/v1/subscriptions/" + string(s.id) + rest }

func (s *subscriber) view() subscription.SubscriptionView { return s.Subscription(s.id) }

func (s *subscriber) latestOrder() payment.OrderView { return s.Get(*s.view().OrderID) }

func (s *subscriber) post(rest string, body any) subscription.SubscriptionView {
	s.T.Helper()
	return apptest.Decode[subscription.SubscriptionView](s.T, s.Call(http.MethodPost, s.path(rest), body), http.StatusOK)
}

func (s *subscriber) cancel(when subscription.When) subscription.SubscriptionView {
	return s.post("/cancel", api.Cancellation{When: when})
}

func (s *subscriber) resume(renewal subscription.Renewal) subscription.SubscriptionView {
	return s.post("/resume", api.Resumption{Renewal: renewal})
}

func (s *subscriber) changePlan(code subscription.PlanCode) subscription.SubscriptionView {
	return s.post("/plan", api.PlanChange{Plan: code})
}

func byHand(period int) subscription.PayRequest {
	return subscription.PayRequest{Period: period, Method: gateway.MethodQR}
}

func (s *subscriber) orderByHand(period int) payment.OrderView {
	s.T.Helper()
	return apptest.Created[payment.OrderView](s.Merchant, s.path("/orders"), byHand(period))
}

func (s *subscriber) payByHand(period int) {
	s.T.Helper()
	s.pay(s.orderByHand(period))
	s.Advance(0)
}

func (s *subscriber) cannotPay(period int, code problem.Code) {
	s.T.Helper()
	assert.Equal(s.T, code, s.refusal(http.MethodPost, s.path("/orders"), byHand(period), http.StatusConflict).Code, s.name)
}

func (s *subscriber) release(order payment.OrderView) {
	s.T.Helper()
	s.second(s.Support.AskRelease(s.T.Context(), s.member(staff.Admin), s.stored(order), "the gateway cannot say"))
}

func (s *subscriber) membership() subscription.Membership {
	return apptest.Read[subscription.Membership](s.Merchant, "/v1/customers/"+s.name+"/membership")
}

func (s *subscriber) periods() []subscription.Period {
	return apptest.Read[api.Periods](s.Merchant, s.path("/periods")).Periods
}

func (s *subscriber) is(status subscription.Status, entitled bool) subscription.SubscriptionView {
	s.T.Helper()
	view := s.view()
	assert.Equal(s.T, status, view.Status, s.name)
	assert.Equal(s.T, []bool{entitled, entitled}, []bool{view.Entitled, s.membership().Entitled}, s.name)
	return view
}

func (s *subscriber) hasEnded(reason subscription.EndReason) {
	s.T.Helper()
	assert.Equal(s.T, reason, s.is(subscription.Ended, false).EndReason, s.name)
	signed, _ := s.Alipay.Signed(s.agreementNo)
	assert.False(s.T, signed.Active, "%s is still signed at the gateway", s.name)
}

// book is the money that the gateway took.
func (s *subscriber) book() []sandbox.Payment {
	numbers := column[string](s.world, "SELECT out_trade_no FROM orders WHERE purpose_id = ?", s.id)
	return slices.DeleteFunc(s.Alipay.Book(), func(taken sandbox.Payment) bool { return !slices.Contains(numbers, taken.OutTradeNo) })
}

func monthAndDay(moment time.Time) string { return moment.In(clock.Business).Format("01-02") }

func (s *subscriber) chargedOn(days ...string) {
	s.T.Helper()
	var charged []string
	for _, taken := range s.book() {
		charged = append(charged, monthAndDay(taken.PaidAt))
	}
	assert.Equal(s.T, days, charged, s.name)
}

// calls counts what reached the gateway under the agreement. Its charges are the deductions.
func (s *subscriber) calls(operation sandbox.Operation) (n int) {
	for _, request := range s.Alipay.Requests(s.agreementNo) {
		if request.Operation == operation {
			n++
		}
	}
	return n
}

func (s *subscriber) heard(event webhook.EventType) []subscription.SubscriptionView {
	return slices.DeleteFunc(told[subscription.SubscriptionView](s.world, event), func(view subscription.SubscriptionView) bool { return view.ID != s.id })
}

// losesItsCharge has the next deduction meet a fault, after which nothing more is heard of it until mend.
func (s *subscriber) losesItsCharge(fault sandbox.Fault) (mend func()) {
	s.Alipay.Inject(sandbox.Rule{Subject: s.name, Operation: sandbox.Charge, Faults: []sandbox.Fault{fault}})
	hear := s.Alipay.Inject(sandbox.Rule{Subject: s.name, Notice: sandbox.Lost})
	answer := s.always(s.name, sandbox.Query, sandbox.Status503Before)
	return func() { hear(); answer() }
}
