package apptest

import (
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/subscription"
	"payonce/models/topup"
)

// Day is for Advance.
const Day = 24 * time.Hour

// Monthly is a plan for 19.90 CNY and 1000 credits a month.
func Monthly(code subscription.PlanCode) subscription.PlanTerms {
	return subscription.PlanTerms{
		Code: code, Name: "Pro " + string(code), Amount: 1990, Every: clock.Interval{Unit: clock.Months, Count: 1},
		Grants: ledger.Grants{{Unit: "credits", Amount: "1000"}},
	}
}

// Created posts a request, and requires that its record is stored now.
func Created[View, Request any](m *Merchant, path string, request Request) View {
	m.t.Helper()
	return Decode[View](m.t, m.Call(http.MethodPost, path, request), http.StatusCreated)
}

// Read gets a record.
func Read[View any](m *Merchant, path string) View {
	m.t.Helper()
	return Decode[View](m.t, m.Call(http.MethodGet, path, nil), http.StatusOK)
}

// AddPlan stores a plan, unless it is there.
func (m *Merchant) AddPlan(terms subscription.PlanTerms) {
	m.t.Helper()
	answer := m.Call(http.MethodPost, "/v1/plans", terms)
	require.Less(m.t, answer.Status, http.StatusMultipleChoices, "%s", answer.Body)
}

// Subscription reads a subscription.
func (m *Merchant) Subscription(id subscription.ID) subscription.SubscriptionView {
	m.t.Helper()
	return Read[subscription.SubscriptionView](m, "/v1/subscriptions/"+string(id))
}

// Sign has the buyer sign, and lets the notification arrive.
func (w *World) Sign(offered agreement.AgreementView) agreement.AgreementView {
	w.T.Helper()
	_, err := w.Alipay.Sign(offered.SignURL)
	require.NoError(w.T, err)
	w.Advance(time.Second)
	signed := Read[agreement.AgreementView](w.Merchant, "/v1/agreements/"+string(offered.ID))
	require.Equal(w.T, agreement.Active, signed.Status)
	return signed
}

// Subscribe returns the named customer's subscription to the plan "pro", with its first period paid and its agreement signed.
func (w *World) Subscribe(name string) subscription.SubscriptionView {
	w.T.Helper()
	w.AddPlan(Monthly("pro"))
	sub := Created[subscription.SubscriptionView](w.Merchant, "/v1/subscriptions", subscription.SubscriptionRequest{
		SubscriptionNo: name, Customer: ledger.Customer(name), Plan: "pro", Channel: "alipay", Method: gateway.MethodQR,
	})
	require.NoError(w.T, w.Alipay.Pay(w.Get(*sub.OrderID).PayURL))
	w.Sign(*sub.Agreement)
	return w.Subscription(sub.ID)
}

// AutoTopUp returns the named customer's signed top-up of 1000 credits for 19.90 CNY, whenever they have under 100.
func (w *World) AutoTopUp(name string) topup.TopUpView {
	w.T.Helper()
	offered := Created[topup.TopUpView](w.Merchant, "/v1/auto-top-ups", topup.TopUpRequest{
		TopUpNo: name, Customer: ledger.Customer(name), Channel: "alipay", Unit: "credits", Threshold: "100", Amount: 1990, Credit: "1000", Subject: name,
	})
	w.Sign(offered.Agreement)
	return Read[topup.TopUpView](w.Merchant, "/v1/auto-top-ups/"+string(offered.ID))
}

// Limits let an agent spend 10.00 CNY in all, in the scenes "a" to "f", with no confirmation up to 9.90.
func (w *World) Limits(agent string) mandate.Limits {
	limits := mandate.Limits{
		Agent: agent, PurchaseCap: 1000, PeriodCap: 1000, Period: mandate.Daily, TotalCap: 1000, ConfirmAbove: 990, ExpiresAt: w.Config.Clock.Now().Add(30 * Day),
	}
	for _, scene := range []mandate.Scene{{Scene: "a"}, {Scene: "b"}, {Scene: "c"}, {Scene: "d"}, {Scene: "e"}, {Scene: "f"}} {
		scene.Subject = agent + " " + string(scene.Scene)
		limits.Scenes = append(limits.Scenes, scene)
	}
	return limits
}

// Mandate returns the named customer's confirmed mandate, and a client that holds its agent's token.
func (w *World) Mandate(name string, limits mandate.Limits) (mandate.MandateView, *Merchant) {
	w.T.Helper()
	signed := w.Sign(Created[agreement.AgreementView](w.Merchant, "/v1/agreements", agreement.AgreementRequest{
		Reference: name, Customer: ledger.Customer(name), Channel: "alipay",
	}))
	view := Created[mandate.MandateView](w.Merchant, "/v1/mandates", mandate.MandateRequest{
		MandateNo: name, Customer: signed.Customer, AgreementID: signed.ID, Limits: limits,
	})
	stored, err := w.Mandates.Mandate(w.T.Context(), view.ID)
	require.NoError(w.T, err)
	_, err = w.Mandates.Confirm(w.T.Context(), stored)
	require.NoError(w.T, err)
	return view, NewMerchant(w.T, w.URL, account.Credentials{APIKey: view.AgentToken})
}

// PaidChallenge returns a challenge of 0.10 CNY for the resource "/"+name, and the claim of an agent that has paid it.
func (w *World) PaidChallenge(name string) (challenge.ChallengeView, challenge.Claim) {
	w.T.Helper()
	view := Created[challenge.ChallengeView](w.Merchant, "/v1/payment-challenges", challenge.ChallengeRequest{
		ChallengeNo: name, ResourceID: gateway.ResourceID("/" + name), Amount: 10, Subject: name, Channel: "alipay", ServiceID: "service",
	})
	proof, err := w.Alipay.PayChallenge(view.PaymentNeeded)
	require.NoError(w.T, err)
	return view, challenge.Claim{PaymentProof: proof, ResourceID: view.ResourceID, Amount: view.Amount, Channel: "alipay"}
}
