package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

const purchases = "/v1/agent/purchases"

func wish(number string, scene payment.Scene, amount money.Amount) mandate.Wish {
	return mandate.Wish{PurchaseNo: number, Scene: scene, Amount: amount, Purpose: "to finish task " + number}
}

func (w world) bought(agent *apptest.Merchant, wanted mandate.Wish) mandate.PurchaseView {
	w.T.Helper()
	return apptest.Created[mandate.PurchaseView](agent, purchases, wanted)
}

func (w world) denied(agent *apptest.Merchant, wanted mandate.Wish, status int) problem.Code {
	w.T.Helper()
	return apptest.Decode[api.Problem](w.T, agent.Call(http.MethodPost, purchases, wanted), status).Code
}

func used(agent *apptest.Merchant) money.Amount {
	return apptest.Read[mandate.AgentView](agent, "/v1/agent/mandate").Used
}

// postAtOnce sends every body together, and returns the answers in order.
func postAtOnce[Body any](t *testing.T, client *apptest.Merchant, path string, bodies ...Body) []apptest.Answer {
	answers := make([]apptest.Answer, len(bodies))
	var senders sync.WaitGroup
	for i, body := range bodies {
		senders.Go(func() {
			var err error
			answers[i], err = client.Try(http.MethodPost, path, body)
			assert.NoError(t, err)
		})
	}
	senders.Wait()
	return answers
}

func statusesOf(answers []apptest.Answer) map[int]int {
	statuses := map[int]int{}
	for _, answer := range answers {
		statuses[answer.Status]++
	}
	return statuses
}

func TestOfFivePurchasesAtOnceOnlyTheOneThatFitsTheCapPassesAndAfterRevocationNone(t *testing.T) {
	w := newWorld(t)
	five := []mandate.Wish{wish("b", "b", 10), wish("c", "c", 10), wish("d", "d", 10), wish("e", "e", 10), wish("f", "f", 10)}
	_, agent := w.Mandate("capped", w.Limits("capped"))
	w.bought(agent, wish("first", "a", 990))
	assert.Equal(t, map[int]int{http.StatusCreated: 1, http.StatusForbidden: 4}, statusesOf(postAtOnce(t, agent, purchases, five...)))
	assert.EqualValues(t, 1000, used(agent))

	view, agent := w.Mandate("revoked", w.Limits("revoked"))
	twin := wish("twin", "a", 990)
	assert.Equal(t, map[int]int{http.StatusCreated: 1, http.StatusOK: 4}, statusesOf(postAtOnce(t, agent, purchases, twin, twin, twin, twin, twin)))
	w.Advance(time.Minute)
	w.faults("revoked b", sandbox.Charge, sandbox.LoseRequest)
	inFlight := w.bought(agent, wish("in flight", "b", 5))
	require.Equal(t, http.StatusOK, w.Call(http.MethodPost, "/v1/mandates/"+string(view.ID)+"/revoke", nil).Status)
	assert.Equal(t, map[int]int{http.StatusForbidden: 5}, statusesOf(postAtOnce(t, agent, purchases, five...)))
	w.Advance(pastExpiry)
	assert.Len(t, w.requests(w.requireStatus(w.Get(*inFlight.OrderID), payment.Closed), sandbox.Charge), 1, "a revoked purchase is not resent")
	assert.EqualValues(t, 990, used(agent))
	assert.Equal(t, 3, w.Count("SELECT count(*) FROM receipts"))
}

func TestBudgetStaysReservedWhileUnknownAndComesBackOnceOnProof(t *testing.T) {
	w := newWorld(t)
	limits := w.Limits("bot")
	limits.TotalCap, limits.PerMinute = 1500, 60
	view, agent := w.Mandate("careful", limits)
	mendCharges, mendQueries := w.always("bot a", sandbox.Charge, sandbox.LoseRequest), w.always("bot a", sandbox.Query, sandbox.Status500Before)
	lost := w.bought(agent, wish("lost", "a", 900))
	require.EqualValues(t, payment.Unconfirmed, lost.Status)
	w.Advance(30 * time.Minute)
	assert.EqualValues(t, 900, used(agent))
	assert.Equal(t, problem.BeyondMandate, w.denied(agent, wish("more", "b", 200), http.StatusForbidden))

	mendCharges()
	mendQueries()
	w.Advance(30 * time.Minute)
	w.Act(*lost.OrderID, "query")
	assert.Zero(t, used(agent))
	assert.Len(t, told[mandate.PurchaseNews](w, mandate.EventFailed), 1)

	number := w.Get(*lost.OrderID).AgreementNo
	w.Alipay.SetAgreement(string(number), sandbox.AgreementNoFundsLeavesTrade)
	require.EqualValues(t, payment.Failed, w.bought(agent, wish("poor", "a", 900)).Status)
	assert.EqualValues(t, 900, used(agent), "the refusal left a trade that could still be paid")
	w.Advance(time.Minute)
	assert.Zero(t, used(agent))

	w.Alipay.SetAgreement(string(number), sandbox.AgreementFunded)
	w.bought(agent, wish("today", "a", 900))
	w.Advance(apptest.Day)
	w.bought(agent, wish("tomorrow", "a", 600))
	w.Advance(apptest.Day)
	assert.Equal(t, problem.BeyondMandate, w.denied(agent, wish("total", "a", 1), http.StatusForbidden))
	paid := told[mandate.PurchaseNews](w, mandate.EventPaid)
	require.Len(t, paid, 2)
	assert.Equal(t, []string{"bot", string(view.ID), "to finish task today"}, []string{paid[0].Agent, string(paid[0].MandateID), paid[0].Purpose})
}

func TestAnAgentInALoopIsStoppedAndItsTokenDoesNothingElse(t *testing.T) {
	w := newWorld(t)
	limits := w.Limits("loop")
	limits.Scenes[1].Amount, limits.Scenes[1].Grants = 50, ledger.Grants{{Unit: "credits", Amount: "7"}}
	view, agent := w.Mandate("looping", limits)
	var codes []problem.Code
	w.bought(agent, wish("0", "a", 10))
	for i := range 12 {
		answer := agent.Call(http.MethodPost, purchases, wish(fmt.Sprint(i+1), "a", 10))
		codes = append(codes, apptest.Decode[api.Problem](t, answer, answer.Status).Code)
	}
	assert.Equal(t, map[problem.Code]int{problem.RecentlyPaid: 9, problem.TooManyRequests: 3}, tally(codes))
	assert.Equal(t, http.StatusOK, agent.Call(http.MethodPost, purchases, wish("0", "a", 10)).Status, "a true repeat is still answered")
	assert.Equal(t, problem.IdempotencyConflict, w.denied(agent, wish("0", "a", 11), http.StatusConflict))

	w.Advance(time.Minute)
	repeat := []byte(`{"purchase_no": "r", "scene": "a", "amount": 10, "purpose": "again", "repeat": true}`)
	assert.Equal(t, http.StatusUnprocessableEntity, agent.Call(http.MethodPost, purchases, repeat).Status)
	assert.Equal(t, problem.BeyondMandate, w.denied(agent, wish("other", "z", 10), http.StatusForbidden))
	assert.Equal(t, problem.BeyondMandate, w.denied(agent, wish("cheap", "b", 1), http.StatusForbidden))
	w.faults("loop b", sandbox.Charge, sandbox.LoseReply)
	unknown := w.bought(agent, wish("priced", "b", 50))
	assert.Equal(t, problem.OrderInProgress, w.denied(agent, wish("fresh number", "b", 50), http.StatusConflict))
	w.Advance(time.Minute)
	assert.EqualValues(t, "7", w.Credits("looping"))

	for _, path := range []string{"/v1/orders/" + string(*unknown.OrderID), "/v1/mandates/" + string(view.ID), "/v1/events"} {
		assert.Equal(t, http.StatusUnauthorized, agent.Call(http.MethodGet, path, nil).Status, path)
	}
	assert.Equal(t, http.StatusUnauthorized, w.Call(http.MethodPost, purchases, wish("merchant", "a", 1)).Status)
	assert.NotContains(t, string(agent.Call(http.MethodGet, "/v1/agent/mandate", nil).Body), "/pay/")
	reader, err := w.Directory.AddKey(t.Context(), account.Change{By: apptest.Operator}, w.Account(), "reports", account.Scopes{account.ScopeRead})
	require.NoError(t, err)
	for _, path := range []string{"/v1/mandates", "/v1/events"} {
		assert.NotContains(t, string(apptest.NewMerchant(t, w.URL, account.Credentials{APIKey: reader.Text}).Call(http.MethodGet, path, nil).Body), view.StatusURL, path)
	}
	_, stranger := w.Mandate("stranger", w.Limits("other"))
	assert.Equal(t, http.StatusNotFound, stranger.Call(http.MethodGet, purchases+"/"+string(unknown.ID), nil).Status)

	fresh := apptest.Decode[mandate.MandateView](t, w.Call(http.MethodPost, "/v1/mandates/"+string(view.ID)+"/token", nil), http.StatusOK)
	assert.Equal(t, problem.Unauthorized, w.denied(agent, wish("old token", "c", 1), http.StatusUnauthorized))
	agent = apptest.NewMerchant(t, w.URL, account.Credentials{APIKey: fresh.AgentToken})
	w.Advance(31 * apptest.Day)
	assert.Equal(t, problem.MandateNotActive, w.denied(agent, wish("late", "c", 1), http.StatusForbidden))
}

func TestALargePurchaseWaitsForTheCustomerAndAnUnsigningRevokes(t *testing.T) {
	w := newWorld(t)
	limits := w.Limits("asker")
	limits.ConfirmAbove = 100
	view, agent := w.Mandate("asked", limits)
	stored := func() *mandate.Mandate {
		m, err := w.Mandates.Mandate(t.Context(), view.ID)
		require.NoError(t, err)
		return m
	}
	yes, no, late, tooMuch := w.bought(agent, wish("yes", "a", 600)), w.bought(agent, wish("no", "b", 200)), w.bought(agent, wish("late", "c", 200)), w.bought(agent, wish("much", "d", 600))
	assert.Equal(t, mandate.Awaiting, yes.Status)
	assert.Equal(t, problem.OrderInProgress, w.denied(agent, wish("yes again", "a", 600), http.StatusConflict))
	assert.Zero(t, w.Count("SELECT count(*) FROM orders"))

	var clicks sync.WaitGroup
	for range 3 {
		m := stored()
		clicks.Go(func() {
			_, err := w.Mandates.Approve(t.Context(), m, yes.ID)
			assert.NoError(t, err)
		})
	}
	clicks.Wait()
	_, err := w.Mandates.Approve(t.Context(), stored(), tooMuch.ID)
	assert.Equal(t, problem.BeyondMandate, problem.CodeOf(err))
	_, err = w.Mandates.Decline(t.Context(), stored(), no.ID)
	require.NoError(t, err)
	w.Advance(mandate.ConfirmWithin)
	for purchase, status := range map[mandate.PurchaseID]mandate.PurchaseStatus{no.ID: mandate.Declined, late.ID: mandate.Lapsed} {
		_, err = w.Mandates.Approve(t.Context(), stored(), purchase)
		assert.Equal(t, problem.Outdated, problem.CodeOf(err))
		assert.Equal(t, status, apptest.Read[mandate.PurchaseView](agent, purchases+"/"+string(purchase)).Status)
	}
	assert.EqualValues(t, 600, used(agent))

	unconfirmed := apptest.Created[mandate.MandateView](w.Merchant, "/v1/mandates",
		mandate.MandateRequest{MandateNo: "unconfirmed", Customer: "asked", AgreementID: view.AgreementID, Limits: limits})
	eager := apptest.NewMerchant(t, w.URL, account.Credentials{APIKey: unconfirmed.AgentToken})
	assert.Equal(t, problem.MandateNotActive, w.denied(eager, wish("early", "a", 1), http.StatusForbidden))
	theft := mandate.MandateRequest{MandateNo: "theft", Customer: "another", AgreementID: view.AgreementID, Limits: limits}
	assert.Equal(t, "agreement_id", w.refusal(http.MethodPost, "/v1/mandates", theft, http.StatusUnprocessableEntity).Field)

	w.Alipay.SetApplicationGateway(w.AppID, "")
	require.NoError(t, w.Alipay.UnsignInApp(column[string](w, "SELECT no FROM agreements")[0]))
	assert.Equal(t, problem.AgreementNotActive, w.denied(agent, wish("after", "e", 1), http.StatusConflict))
	assert.Len(t, told[mandate.MandateView](w, mandate.EventRevoked), 2)
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM orders"))
}

func TestAReleasedPurchaseThatWasBoughtAgainIsSurplus(t *testing.T) {
	w := newWorld(t, quiet, fewQueries)
	_, agent := w.Mandate("twice", w.Limits("bot"))
	w.loseNotifications("bot a")
	w.faults("bot a", sandbox.Charge, sandbox.LoseReply)
	mend := w.always("bot a", sandbox.Query, sandbox.Status500Before)
	first := w.bought(agent, wish("first", "a", 100))
	w.Advance(time.Hour)
	(&subscriber{world: w}).release(w.Get(*first.OrderID))
	require.EqualValues(t, payment.Paid, w.bought(agent, wish("again", "a", 100)).Status)

	mend()
	w.Act(*first.OrderID, "query")
	w.Advance(time.Minute)
	assert.Len(t, told[mandate.PurchaseNews](w, mandate.EventPaid), 1)
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM receipts WHERE surplus <> ''"))
	assert.EqualValues(t, 100, used(agent))
}
