package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (w world) topUp(t topup.TopUpView) topup.TopUpView {
	w.T.Helper()
	return apptest.Read[topup.TopUpView](w.Merchant, "/v1/auto-top-ups/"+string(t.ID))
}

func (w world) steerTopUp(t topup.TopUpView, verb string) topup.TopUpView {
	w.T.Helper()
	return apptest.Decode[topup.TopUpView](w.T, w.Call(http.MethodPost, "/v1/auto-top-ups/"+string(t.ID)+"/"+verb, nil), http.StatusOK)
}

// burn uses so many credits, and lets any top-up that follows run its course.
func (w world) burn(t topup.TopUpView, credits int64) usage.EventID {
	id := usage.EventID(fmt.Sprint("burn-", w.Count("SELECT count(*) FROM usage_entries")))
	w.Record(apptest.Use(id, t.Customer, credits))
	w.Advance(5 * time.Second)
	return id
}

// toppedUp is how many top-ups the gateway's own book has taken.
func (w world) toppedUp(t topup.TopUpView) int {
	signed, _ := w.Alipay.Signed(string(t.Agreement.AgreementNo))
	return signed.Deductions
}

func TestAThousandEventsCrossingTheThresholdAtOnceMakeOneTopUp(t *testing.T) {
	w := newWorld(t, quiet)
	w.Price(usage.InputTokens, "1", 1)
	for customer, grantsFail := range map[ledger.Customer]bool{"smooth": false, "stuck": true} {
		w.Give(string(customer), customer, "600")
		top, mend := w.AutoTopUp(string(customer)), func() {}
		if grantsFail {
			mend = w.failRows("ledger_entries", "kind = 'grant'")
		}
		var senders sync.WaitGroup
		for i := range 20 {
			senders.Go(func() {
				for j := range 5 {
					var events []usage.Event
					for k := range 10 {
						events = append(events, apptest.Use(usage.EventID(fmt.Sprint(customer, i, "/", j, "/", k)), customer, 1))
					}
					w.Record(events...)
					_, err := payment.NewEngine(w.Payments).RunDue(t.Context())
					assert.NoError(t, err)
				}
			})
		}
		senders.Wait()
		for range 3 {
			w.Advance(11 * time.Minute)
			w.burn(top, 1)
		}
		assert.Equal(t, 1, w.toppedUp(top), customer)
		assert.Equal(t, grantsFail, w.topUp(top).OrderOpen)

		mend()
		w.Advance(time.Hour)
		assert.Equal(t, 1, w.toppedUp(top), customer)
		assert.EqualValues(t, "597", w.Credits(customer))
	}
	assert.Len(t, told[topup.TopUpView](w, topup.EventCharged), 2)
}

func TestTopUpsKeepTheirCoolDownAndCapAndWaitForAnUnknownOne(t *testing.T) {
	w := newWorld(t)
	w.Price(usage.InputTokens, "1", 1)
	top := w.AutoTopUp("heavy")
	w.Advance(time.Hour)
	require.Zero(t, w.toppedUp(top), "signing alone charges nothing")

	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Permit, Faults: []sandbox.Fault{sandbox.LoseReply, sandbox.Status500Before}})
	w.burn(top, 1)
	assert.Equal(t, []sandbox.Operation{sandbox.Permit, sandbox.Permit, sandbox.Permit, sandbox.Charge}, w.operations(w.Get(*w.topUp(top).OrderID)))

	w.burn(top, 5000)
	assert.Equal(t, 1, w.toppedUp(top), "the cool-down")
	w.faults("heavy", sandbox.Charge, sandbox.LoseReply)
	mend := w.always("heavy", sandbox.Query, sandbox.Status500Before)
	for range 3 {
		w.Advance(11 * time.Minute)
		w.burn(top, 1)
	}
	assert.Equal(t, 2, w.toppedUp(top), "none starts while the last is unknown")
	assert.Equal(t, payment.Unconfirmed, w.Get(*w.topUp(top).OrderID).Status)

	mend()
	for range 3 {
		w.Advance(11 * time.Minute)
		w.burn(top, 1)
	}
	assert.Equal(t, 3, w.toppedUp(top), "the daily cap")
	assert.Len(t, told[topup.TopUpView](w, topup.EventCapped), 1)
	w.Advance(2 * apptest.Day)
	assert.Equal(t, 4, w.toppedUp(top), "the wish is served on the next day, and only usage makes another")
}

func TestOnlyUsageStartsATopUpAndARefundPausesThem(t *testing.T) {
	w := newWorld(t)
	w.Price(usage.InputTokens, "1", 1)
	top := w.AutoTopUp("calm")
	bought := w.buy("bought", "calm", "500", 0)
	used := w.burn(top, 10)
	w.Correct(used, "more", 450)
	w.Advance(time.Hour)
	w.Correct(used, "less", 10)
	w.approve(w.request(bought, bought.Amount))
	w.Advance(time.Hour)
	w.gift("brief", "calm", "500", time.Hour, http.StatusCreated)
	w.pass(2 * time.Hour)
	w.Advance(time.Hour)
	require.EqualValues(t, "0", w.Credits("calm"))
	require.Zero(t, w.toppedUp(top))

	w.hold("wanted", "calm", "5", http.StatusConflict)
	w.Advance(time.Minute)
	require.Equal(t, 1, w.toppedUp(top), "a hold that finds the balance low is usage too")

	// Usage asks during the cool-down, the customer pays by hand, and a refund takes that back.
	w.burn(top, 950)
	w.approve(w.request(w.buy("by hand", "calm", "500", 0), bought.Amount))
	w.Advance(time.Hour)
	require.Equal(t, 1, w.toppedUp(top))

	w.approve(w.request(w.Get(*w.topUp(top).OrderID), 100))
	w.Advance(time.Hour)
	w.burn(top, 1)
	assert.Equal(t, topup.Refunded, w.topUp(top).PauseReason)
	assert.Equal(t, topup.Active, w.steerTopUp(top, "resume").Status)
	w.Advance(time.Hour)
	assert.Equal(t, 1, w.toppedUp(top))
	w.burn(top, 1)
	assert.Equal(t, 2, w.toppedUp(top))
}

func TestTopUpsStopOnRefusalsCancellationAndAnUnsigningThatWasNeverHeard(t *testing.T) {
	w := newWorld(t)
	w.Price(usage.InputTokens, "1", 1)
	poor, gone, cancelled := w.AutoTopUp("poor"), w.AutoTopUp("gone"), w.AutoTopUp("cancelled")

	w.Alipay.SetAgreement(string(poor.Agreement.AgreementNo), sandbox.AgreementNoFundsLeavesTrade)
	w.faults("poor", sandbox.Permit, sandbox.ParameterError)
	for range 5 {
		w.burn(poor, 1)
		w.Advance(apptest.Day)
	}
	assert.Equal(t, topup.Refused, w.topUp(poor).PauseReason)
	assert.Len(t, told[topup.TopUpView](w, topup.EventFailed), topup.MaxRefusals)
	assert.Equal(t, problem.NotRetryable, w.refusal(http.MethodPost, "/v1/orders/"+string(*w.topUp(poor).OrderID)+"/retry", nil, http.StatusConflict).Code)

	w.Alipay.SetApplicationGateway(w.AppID, "")
	require.NoError(t, w.Alipay.UnsignInApp(string(gone.Agreement.AgreementNo)))
	w.burn(gone, 1)
	assert.Equal(t, topup.Ended, w.topUp(gone).Status)
	assert.Nil(t, w.topUp(gone).OrderID)

	w.faults("cancelled", sandbox.Charge, sandbox.LoseRequest)
	w.Record(apptest.Use("last", "cancelled", 1))
	w.Advance(100 * time.Millisecond)
	ended := w.steerTopUp(cancelled, "cancel")
	require.True(t, ended.OrderOpen, "the charge in flight is shown")
	w.Advance(pastExpiry)
	assert.Len(t, w.requests(w.requireStatus(w.Get(*ended.OrderID), payment.Closed), sandbox.Charge), 1, "it is not resent")
	assert.Zero(t, w.toppedUp(poor)+w.toppedUp(gone)+w.toppedUp(cancelled))

	request := topup.TopUpRequest{TopUpNo: "poor", Customer: "poor", Channel: "alipay", Unit: "credits", Threshold: "100", Amount: 1990, Credit: "1000", Subject: "poor"}
	assert.Equal(t, poor.ID, apptest.Decode[topup.TopUpView](t, w.Call(http.MethodPost, "/v1/auto-top-ups", request), http.StatusOK).ID)
	request.Amount++
	assert.Equal(t, problem.IdempotencyConflict, w.refusal(http.MethodPost, "/v1/auto-top-ups", request, http.StatusConflict).Code)
	request.TopUpNo = "second"
	assert.Equal(t, problem.AlreadyExists, w.refusal(http.MethodPost, "/v1/auto-top-ups", request, http.StatusConflict).Code)
	request.Customer, request.Threshold = "cancelled", "1e9"
	assert.Equal(t, "threshold", w.refusal(http.MethodPost, "/v1/auto-top-ups", request, http.StatusUnprocessableEntity).Field)
	request.Threshold = "5"
	apptest.Created[topup.TopUpView](w.Merchant, "/v1/auto-top-ups", request)
}

func TestANewAutoTopUpWaitsForTheUnknownOrderOfACancelledOne(t *testing.T) {
	w := newWorld(t, quiet)
	w.Price(usage.InputTokens, "1", 1)
	old := w.AutoTopUp("changer")
	w.loseNotifications("changer")
	w.faults("changer", sandbox.Charge, sandbox.LoseReply)
	mend := w.always("changer", sandbox.Query, sandbox.Status500Before)
	w.burn(old, 1)
	require.True(t, w.steerTopUp(old, "cancel").OrderOpen)

	next := apptest.Created[topup.TopUpView](w.Merchant, "/v1/auto-top-ups", topup.TopUpRequest{
		TopUpNo: "next", Customer: "changer", Channel: "alipay", Unit: "credits", Threshold: "100", Amount: 990, Credit: "400", Subject: "next",
	})
	w.Sign(next.Agreement)
	w.burn(next, 1)
	assert.Nil(t, w.topUp(next).OrderID)
	mend()
	w.Advance(time.Hour)
	assert.Nil(t, w.topUp(next).OrderID, "the first one's credit has arrived")
	w.burn(next, 950)
	assert.NotNil(t, w.topUp(next).OrderID)
}

func TestAReleasedTopUpThatWasPaidBlocksOthersUntilItsCreditIsDelivered(t *testing.T) {
	w := newWorld(t, quiet, fewQueries)
	w.Price(usage.InputTokens, "1", 1)
	top := w.AutoTopUp("late")
	w.loseNotifications("late")
	w.faults("late", sandbox.Charge, sandbox.LoseReply)
	mendQueries := w.always("late", sandbox.Query, sandbox.Status500Before)
	w.burn(top, 1)
	w.Advance(time.Hour)
	order := w.Get(*w.topUp(top).OrderID)
	(&subscriber{world: w}).release(order)
	w.steerTopUp(top, "resume")

	mendQueries()
	mendGrants := w.failRows("ledger_entries", "kind = 'grant'")
	w.Act(order.ID, "query")
	w.burn(top, 1)
	assert.Equal(t, 1, w.toppedUp(top))
	mendGrants()
	w.Advance(time.Hour)
	assert.Equal(t, 1, w.toppedUp(top))
	assert.Len(t, told[topup.TopUpView](w, topup.EventCharged), 1)
}

func TestATopUpOnAPausedAgreementAsksSparsely(t *testing.T) {
	w := newWorld(t)
	w.Price(usage.InputTokens, "1", 1)
	top := w.AutoTopUp("held")
	w.Alipay.PauseAgreement(string(top.Agreement.AgreementNo), true)
	w.burn(top, 1)
	w.Advance(time.Hour)
	checked := func() time.Time { return column[time.Time](w, "SELECT checked_at FROM agreements")[0] }
	assert.Equal(t, 15*time.Minute, column[time.Time](w, "SELECT due_at FROM top_ups")[0].Sub(checked()).Round(time.Minute))
	w.Alipay.PauseAgreement(string(top.Agreement.AgreementNo), false)
	w.Advance(16 * time.Minute)
	assert.Equal(t, 1, w.toppedUp(top))
}
