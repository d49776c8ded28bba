package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/challenge"
	"payonce/models/clock"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

const redeemPath = "/v1/payment-challenges/redeem"

func (w world) redeem(claim challenge.Claim) challenge.Redeemed {
	w.T.Helper()
	return apptest.Decode[challenge.Redeemed](w.T, w.Call(http.MethodPost, redeemPath, claim), http.StatusOK)
}

func TestOneProofSentTwentyTimesAtOnceSettlesOnce(t *testing.T) {
	w := newWorld(t)
	view, claim := w.PaidChallenge("report")
	var repeats []bool
	var validations []string
	for _, answer := range postAtOnce(t, w.Merchant, redeemPath, slices.Repeat([]challenge.Claim{claim}, 20)...) {
		result := apptest.Decode[challenge.Redeemed](t, answer, http.StatusOK)
		repeats, validations = append(repeats, result.Repeat), append(validations, result.PaymentValidation)
	}
	assert.Equal(t, map[bool]int{false: 1, true: 19}, tally(repeats))
	assert.Len(t, tally(validations), 1)

	order := w.requireStatus(w.Get(view.OrderID), payment.Paid)
	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Fulfil, Faults: []sandbox.Fault{sandbox.LoseRequest, sandbox.Status500Before}})
	w.Advance(time.Hour)
	assert.Equal(t, 1, w.Alipay.Fulfilments(string(order.OutTradeNo)))
	assert.Equal(t, 1, count(w.Events(order.ID), payment.EventPaid))
	assert.Len(t, told[challenge.ChallengeView](w, challenge.EventRedeemed), 1)

	later := w.redeem(claim)
	assert.True(t, later.Repeat)
	assert.Equal(t, validations[0], later.PaymentValidation)
	assert.NotNil(t, later.Challenge.FulfilledAt)
	claim.ResourceID = "/another"
	assert.Equal(t, problem.ProofRefused, w.refusal(http.MethodPost, redeemPath, claim, http.StatusPaymentRequired).Code)
}

func TestAProofOpensOnlyWhatItPaidFor(t *testing.T) {
	w := newWorld(t, quiet)
	view, claim := w.PaidChallenge("cheap")
	for name, spoil := range map[string]func(*challenge.Claim){
		"another resource": func(c *challenge.Claim) { c.ResourceID = "/dear" },
		"a higher price":   func(c *challenge.Claim) { c.Amount++ },
		"not a proof":      func(c *challenge.Claim) { c.PaymentProof = "e30" },
	} {
		spoilt := claim
		spoil(&spoilt)
		assert.Equal(t, problem.ProofRefused, w.refusal(http.MethodPost, redeemPath, spoilt, http.StatusPaymentRequired).Code, name)
	}
	assert.Equal(t, http.StatusPaymentRequired, w.AddMerchant("other").Call(http.MethodPost, redeemPath, claim).Status)
	order := w.requireStatus(w.Get(view.OrderID), payment.Paid)
	w.Advance(time.Minute)
	assert.Zero(t, w.Alipay.Fulfilments(string(order.OutTradeNo)), "the money is recorded, and the proof is still unused")

	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Verify, Faults: []sandbox.Fault{sandbox.LoseReply}})
	assert.True(t, w.refusal(http.MethodPost, redeemPath, claim, http.StatusServiceUnavailable).RetrySafe)
	assert.False(t, w.redeem(claim).Repeat)
	w.approve(w.request(order, order.Amount))
	w.Advance(time.Minute)
	w.refusal(http.MethodPost, redeemPath, claim, http.StatusPaymentRequired)

	request := challenge.ChallengeRequest{ChallengeNo: "cheap", ResourceID: "/cheap", Amount: 10, Subject: "cheap", Channel: "alipay", ServiceID: "service"}
	assert.Equal(t, view.PaymentNeeded, apptest.Decode[challenge.ChallengeView](t, w.Call(http.MethodPost, "/v1/payment-challenges", request), http.StatusOK).PaymentNeeded)
	request.ResourceID = "/dear"
	assert.Equal(t, problem.IdempotencyConflict, w.refusal(http.MethodPost, "/v1/payment-challenges", request, http.StatusConflict).Code)
	request.ChallengeNo = "never paid"
	unpaid := apptest.Created[challenge.ChallengeView](w.Merchant, "/v1/payment-challenges", request)
	silent, _ := w.PaidChallenge("never shown")
	w.Advance(pastExpiry)
	w.requireStatus(w.Get(unpaid.OrderID), payment.Closed)
	w.requireStatus(w.Get(silent.OrderID), payment.Paid)
}

func TestTheBillRepairsARenewalATopUpAPurchaseAndAChallengeThatNothingElseFoundOut(t *testing.T) {
	w := newWorld(t, quiet, fewQueries)
	sub, top := w.Subscribe("member"), w.AutoTopUp("topped")
	w.Advance(sub.Next.ChargeAt.Sub(w.Clock.Now()) - time.Minute)
	_, agent := w.Mandate("trusting", w.Limits("agent"))
	w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.LoseReply}, Forever: true})
	mend := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Query, Faults: []sandbox.Fault{sandbox.Status500Before}, Forever: true})
	w.hold("short", "topped", "5", http.StatusConflict)
	purchase := w.bought(agent, wish("1", "a", 10))
	paid, _ := w.PaidChallenge("report")
	day := clock.DayOf(w.Clock.Now())
	w.Advance(23 * time.Hour)
	require.Equal(t, 2, w.Subscription(sub.ID).Next.Period)

	mend()
	var repaired []string
	for _, id := range []payment.OrderID{*w.Subscription(sub.ID).OrderID, *w.topUp(top).OrderID, *purchase.OrderID, paid.OrderID} {
		repaired = append(repaired, finding(payment.PaidNotRecorded, w.Get(id).OutTradeNo, payment.Repaired))
	}
	assert.ElementsMatch(t, repaired, w.reconcile(day))
	assert.Equal(t, 3, w.Subscription(sub.ID).Next.Period)
	assert.EqualValues(t, "2000", w.Credits("member"))
	assert.EqualValues(t, "1000", w.Credits("topped"))
	assert.EqualValues(t, 10, used(agent))
}
