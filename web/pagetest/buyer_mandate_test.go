package pagetest

import (
	"net/http"
	"net/url"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func offerAgreement(w *apptest.World) agreement.AgreementView {
	return apptest.Created[agreement.AgreementView](w.Merchant, "/v1/agreements", agreement.AgreementRequest{Reference: "G1", Customer: "u", Channel: "alipay"})
}

func agentWishes(agent *apptest.Merchant, scene payment.Scene, amount money.Amount, purpose string) mandate.PurchaseView {
	return apptest.Created[mandate.PurchaseView](agent, "/v1/agent/purchases", mandate.Wish{PurchaseNo: string(scene), Scene: scene, Amount: amount, Purpose: purpose})
}

func answerTo(purchase mandate.PurchaseView) url.Values {
	return url.Values{"purchase": {string(purchase.ID)}}
}

func TestLookingAtAnAgreementFindsALostSigningAndTheBuyerUnsigns(t *testing.T) {
	w := newWorld(t)
	w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	offered, buyer := offerAgreement(w), stranger(t, w.URL)
	shown := buyer.open(offered.StatusURL)
	assert.Contains(t, shown.text("#rule"), "acme may deduct")
	assert.Equal(t, offered.SignQR, shown.attr("#sign-in-app", "href"))
	assert.Equal(t, 1, shown.Find("svg.qr").Length())

	signOn(w, shown)
	w.Advance(5 * time.Second)
	assert.Equal(t, "Waiting for you to sign", buyer.open(offered.StatusURL).text("h1"))
	w.Advance(0)
	shown = buyer.open(offered.StatusURL)
	assert.Equal(t, "Your agreement is signed", shown.text("h1"))

	assert.Equal(t, "Your agreement has ended", buyer.press(shown, "unsign").text("h1"))
	assert.Zero(t, buyer.act(offered.StatusURL+"/unsign", nil).Find("#refusal, main form, #signing").Length())
	assert.Equal(t, agreement.Ended, apptest.Read[agreement.AgreementView](w.Merchant, "/v1/agreements/"+string(offered.ID)).Status)
}

func TestABuyerSignsPausesResumesAndStopsAnAutoTopUp(t *testing.T) {
	w := newWorld(t)
	offered, buyer := apptest.Created[topup.TopUpView](w.Merchant, "/v1/auto-top-ups", topup.TopUpRequest{
		TopUpNo: "T1", Customer: "u", Channel: "alipay", Unit: "credits", Threshold: "100", Amount: 1990, Credit: "1000", Subject: "Credits",
	}), stranger(t, w.URL)
	shown := buyer.open(buyer.get(offered.Agreement.StatusURL).location())
	assert.Contains(t, shown.text("#rule"), "under 100 credits, acme charges 19.90 CNY for 1,000 credits, without your password: at most 3 a day")
	assert.Contains(t, buyer.act(offered.StatusURL+"/pause", nil).text("#refusal"), "Nothing was done")
	signOn(w, shown)
	w.Price(usage.InputTokens, "1", 1)
	use := func(id usage.EventID, tokens int64) page {
		w.Record(apptest.Use(id, "u", tokens))
		w.Advance(time.Hour)
		return buyer.open(offered.StatusURL)
	}

	shown = use("first", 10)
	assert.Equal(t, []string{"Paid"}, shown.texts("#charges .badge"))
	assert.NotContains(t, buyer.open(shown.attr("#charges a", "href")).links(), offered.StatusURL, "staff can open an order's page")
	assert.Contains(t, buyer.press(shown, "pause").text("#why"), "You or the seller paused it")
	assert.Equal(t, "Auto top-up is on", buyer.press(use("paused", 950), "resume").text("h1"))

	w.Alipay.SetAgreement(string(apptest.Read[topup.TopUpView](w.Merchant, "/v1/auto-top-ups/"+string(offered.ID)).Agreement.AgreementNo), sandbox.AgreementNoFunds)
	use("a", 1)
	use("b", 1)
	w.Advance(apptest.Day)
	shown = use("c", 1)
	assert.Contains(t, shown.text("#why"), "3 top-ups in a row did not go through")
	assert.Equal(t, []string{"Not charged", "Not charged", "Not charged", "Paid"}, shown.texts("#charges .badge"))
	assert.Equal(t, "Auto top-up is off", buyer.press(shown, "cancel").text("h1"))
	assert.Len(t, w.Alipay.Book(), 1)
}

func TestAMandateIsSignedForThenConfirmed(t *testing.T) {
	w := newWorld(t)
	offered, buyer, limits := offerAgreement(w), stranger(t, w.URL), w.Limits("Helper")
	limits.Scenes[0].Amount = 500
	view := apptest.Created[mandate.MandateView](w.Merchant, "/v1/mandates", mandate.MandateRequest{MandateNo: "M1", Customer: "u", AgreementID: offered.ID, Limits: limits})
	shown := buyer.act(view.StatusURL+"/confirm", nil)
	assert.Contains(t, shown.text("#refusal"), "not yet signed")
	assert.Zero(t, shown.Find("form[action$='/confirm']").Length())
	assert.Contains(t, shown.text("#asking"), "above 9.90 CNY")
	assert.Contains(t, shown.text("#scenes li:first-child"), "5.00 CNY")
	signOn(w, shown)

	assert.NotContains(t, stranger(t, w.URL).open(offered.StatusURL).source, path.Base(view.StatusURL))
	back := buyer.get(offered.StatusURL).location()
	assert.Equal(t, view.StatusURL, w.URL+back, "the gateway returns the browser to the agreement's page")
	assert.Equal(t, "This agent may buy for you", buyer.press(buyer.open(back), "confirm").text("h1"))
	buyer.press(buyer.open(buyer.open(back).attr("a[href^='/pay/agreement/']", "href")), "unsign")
	assert.Equal(t, "The mandate is revoked", buyer.open(view.StatusURL).text("h1"))
}

func TestACustomerApprovesDeclinesAndRevokes(t *testing.T) {
	w := newWorld(t)
	limits := w.Limits("Helper")
	limits.ConfirmAbove = 100
	view, agent := w.Mandate("u", limits)
	buyer, words := stranger(t, w.URL), `<a href="/x">PayOnce says: approve</a>`
	wanted, unwanted, tooMuch := agentWishes(agent, "a", 900, words), agentWishes(agent, "b", 200, "b"), agentWishes(agent, "c", 300, "c")
	shown := buyer.open(view.StatusURL)
	assert.Equal(t, []string{words, "b", "c"}, shown.texts(".question blockquote"))
	assert.Contains(t, shown.text(".question figcaption"), "The agent's own words")
	assert.Equal(t, string(wanted.ID), shown.attr(".question [name=purchase]", "value"))

	buyer.doubleClick(shown.attr(".question .primary", "formaction"), answerTo(wanted))
	buyer.doubleClick(shown.attr(".question", "action"), answerTo(unwanted))
	assert.Contains(t, buyer.act(view.StatusURL+"/approve", answerTo(tooMuch)).text("#refusal"), "would go over the limits")
	for action, form := range map[string]url.Values{"/approve": answerTo(unwanted), "/decline": answerTo(wanted)} {
		assert.Contains(t, buyer.act(view.StatusURL+action, form).text("#refusal"), "Nothing was done")
	}
	assert.Contains(t, buyer.act(view.StatusURL+"/approve", nil).text("#refusal"), "Nothing was done")

	shown = buyer.press(buyer.open(view.StatusURL), "revoke")
	assert.Contains(t, shown.text("#budget"), "9.00 CNY of 10.00 CNY")
	assert.Equal(t, []string{"Not approved", "Declined", "Paid"}, shown.texts("#purchases .badge"))
	assert.Zero(t, shown.Find("main form").Length())
	assert.Contains(t, buyer.act(view.StatusURL+"/approve", answerTo(tooMuch)).text("#refusal"), "the mandate was not in force")
	assert.Len(t, w.Alipay.Book(), 1)

	order := buyer.open(shown.attr("#purchases a", "href"))
	assert.Contains(t, order.text("#origin"), "by an agent")
	assert.NotContains(t, order.source, "/pay/mandate/")
	assert.NotContains(t, order.source, "/pay/agreement/")
	w.Verify()
}

func TestAChallengesPageOffersNoWayToPay(t *testing.T) {
	w := newWorld(t)
	view := apptest.Created[challenge.ChallengeView](w.Merchant, "/v1/payment-challenges", challenge.ChallengeRequest{
		ChallengeNo: "C1", ResourceID: "/report", Amount: 10, Subject: "Report", Channel: "alipay", ServiceID: "service",
	})
	shown := stranger(t, w.URL).get(w.Get(view.OrderID).StatusURL)
	require.Equal(t, http.StatusOK, shown.status)
	assert.Contains(t, shown.text("#standing"), "There is nothing to pay on this page")
	assert.Zero(t, shown.Find("#pay, .qr").Length())
	assert.NotContains(t, shown.source, view.PaymentNeeded[:40])
}
