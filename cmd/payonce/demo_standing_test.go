package main

import (
	"net/http"
	"net/url"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/subscription"
	"payonce/views/shop"
	"payonce/web/apptest"
)

// run presses buttons at a counter, one after another.
func (n *newcomer) run(counter shop.Counter, errands ...shop.Errand) *goquery.Document {
	n.t.Helper()
	page := n.visit(counter.Path(), nil)
	for _, errand := range errands {
		require.Equal(n.t, 1, page.Find("button#"+string(errand)).Length(), "there is no button %s", errand)
		page = n.visit(counter.Path(), url.Values{"errand": {string(errand)}, "key": {page.Find("[name=key]").AttrOr("value", "")}})
	}
	return page
}

func (n *newcomer) leap(leap shop.Leap) (page *goquery.Document) {
	n.visit(shop.Subscribing.ClockPath(), url.Values{"leap": {string(leap)}})
	eventually(n.t, func() bool {
		time.Sleep(200 * time.Millisecond)
		page = n.visit(shop.Subscribing.Path(), nil)
		return page.Find("#moving").Length() == 0
	})
	return page
}

func (n *newcomer) subscriptionOf(customer string) subscription.SubscriptionView {
	merchant := apptest.NewMerchant(n.t, n.URL, account.Credentials{APIKey: n.APIKey})
	return apptest.Read[api.Page[subscription.SubscriptionView]](merchant, "/v1/subscriptions?customer="+customer).Items[0]
}

// checkCounters needs a login.
func (n *newcomer) checkCounters() {
	assert.Equal(n.t, 3, n.subscriptionOf("member_renewed").Next.Period)
	assert.Equal(n.t, subscription.PastDue, n.subscriptionOf("member_past_due").Status)
	assert.True(n.t, n.subscriptionOf("member_in_review").NeedsReview)

	n.run(shop.ToppingUp, shop.OfferTopUp, shop.SignTopUp, shop.UseCredits)
	n.await(shop.ToppingUp.Path(), "#balance", "1,100 credits")
	assert.Equal(n.t, "0 credits", n.run(shop.ToppingUp, shop.UseUp).Find("#balance").Text(), "the next top-up waits for the cool-down")

	assert.Contains(n.t, n.run(shop.Delegating, shop.OfferMandate, shop.BuySmall).Find("#calls").Text(), "mandate_not_active")
	looped := n.run(shop.Delegating, shop.ConfirmMandate, shop.BuySmall, shop.BuyLarge, shop.BuyInLoop)
	assert.Regexp(n.t, "(?s)201.*recently_paid.*too_many_requests", looped.Find("#calls").Text())
	assert.Contains(n.t, looped.Find("#used").Text(), "1.50")
	assert.Contains(n.t, looped.Find("#purchases").Text(), "awaiting_confirmation")

	assert.Contains(n.t, n.run(shop.Challenging, shop.AskResource, shop.PayChallenge, shop.Redeem).Find("#redeemed").Text(), "is settled")
	assert.Contains(n.t, n.run(shop.Challenging, shop.RedeemAgain).Find("#redeemed").Text(), "A repeat")
	assert.Contains(n.t, n.run(shop.Challenging, shop.RedeemOther).Find("#calls").Text(), "proof_refused")

	assert.Equal(n.t, "You are not a member", n.run(shop.Subscribing, shop.Subscribe).Find("#membership").Text())
	assert.Equal(n.t, "You are a member", n.run(shop.Subscribing, shop.PayAndSign).Find("#membership").Text())
	for _, counter := range shop.Counters {
		for _, link := range n.run(counter).Find("#elsewhere a, #buyer-page").EachIter() {
			target, err := url.Parse(link.AttrOr("href", ""))
			require.NoError(n.t, err)
			n.visit(target.RequestURI(), nil)
		}
	}
	for _, path := range []string{shop.Subscribing.Path(), shop.Subscribing.ClockPath()} {
		unknown, err := apptest.PostForm(n.URL+path, []byte("errand=flood&leap=yesterday"))
		require.NoError(n.t, err)
		assert.Equal(n.t, http.StatusUnprocessableEntity, unknown.Status)
	}
}

// checkClock needs a login. It leaves the visitor subscribed, and returns the time that the demo then shows.
func (n *newcomer) checkClock() (shown string) {
	customer := n.run(shop.Subscribing, shop.StartTrial, shop.PayAndSign).Find("#customer").Text()
	due := *n.subscriptionOf(customer).Next.ChargeAt
	page := n.leap(shop.ToRenewal)
	assert.Equal(n.t, 1, page.Find("#periods a").Length())
	assert.Contains(n.t, page.Find("#periods a").Text(), string(clock.DayOf(due)))
	heard := n.await(shop.Subscribing.Path(), "#webhooks", string(subscription.EventRenewed))
	assert.Contains(n.t, heard.Find("#webhooks li:contains('subscription.upcoming')").Text(), clock.DayOf(due).Plus(-5))
	n.leap(shop.ADay)
	page = n.leap(shop.ADay)
	books := n.visit("/reconciliation?month="+string(clock.DayOf(due))[:len("2006-01")], nil)
	assert.Contains(n.t, books.Find("tr:contains('"+string(clock.DayOf(due))+"')").Text(), "Balanced", "the login outlasts the moves, and each day's bill is fetched")
	return page.Find("#now").Text()
}

// checkClockAfterRestart also unsigns in the wallet, which only the application gateway hears of.
func (n *newcomer) checkClockAfterRestart(shown string) {
	page := n.run(shop.Subscribing)
	assert.GreaterOrEqual(n.t, page.Find("#now").Text(), shown)
	signed := n.subscriptionOf(page.Find("#customer").Text()).Agreement
	wallet, err := url.Parse(page.Find("#wallet").AttrOr("href", ""))
	require.NoError(n.t, err)
	n.visit(wallet.Path, url.Values{"agreement": {string(signed.AgreementNo)}})
	n.await(shop.Subscribing.Path(), "#webhooks", string(subscription.EventCancelled))
}
