package browser

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/subscription"
	"payonce/web/apptest"
)

func TestABuyerSubscribesPaysSignsAndCancelsOnAPhone(t *testing.T) {
	browser := findBrowser(t)
	w := apptest.New(t, apptest.Options{})
	w.AddPlan(apptest.Monthly("pro"))
	sub := apptest.Created[subscription.SubscriptionView](w.Merchant, "/v1/subscriptions", subscription.SubscriptionRequest{
		SubscriptionNo: "S1", Customer: "u", Plan: "pro", Channel: "alipay",
	})
	b := openTab(t, browser)

	b.do(chromedp.EmulateViewport(320, 568), chromedp.Navigate(sub.StatusURL))
	assert.LessOrEqual(t, ask(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth")), 320)
	b.follow(fill("button[value=qr]", kb.Enter))
	require.NoError(t, w.Alipay.Pay(w.Get(*w.Subscription(sub.ID).OrderID).PayURL))
	w.Advance(time.Second)
	// A poll may replace the link between finding and clicking it.
	b.follow(chromedp.Evaluate[chromedp.Void](`document.querySelector("#standing a[href*='/pay/subscription/']").click()`))
	assert.Equal(t, "Your subscription is active", b.text("h1"))

	w.Sign(*sub.Agreement)
	const pollNow = "document.querySelectorAll('[hx-get]').forEach(source => htmx.ajax('GET', source.getAttribute('hx-get'), {source}))"
	b.do(chromedp.Evaluate[chromedp.Void](pollNow), chromedp.WaitNotPresent(chromedp.CSS("#signing")))
	assert.Contains(t, b.text("#next-charge"), "19.90 CNY on 2026-07-15")

	pressable := func() bool {
		return ask(b, chromedp.Evaluate[bool]("getComputedStyle(document.querySelector('form button')).pointerEvents !== 'none'"))
	}
	require.Eventually(t, pressable, patience, 50*time.Millisecond)
	b.follow(click("form[action$='/cancel'] button"))
	assert.Equal(t, "Your subscription is cancelled", b.text("h1"))
	assert.False(t, ask(b, chromedp.Evaluate[bool](`(button => {
		button.replaceWith(button = button.cloneNode(true));
		return getComputedStyle(button).pointerEvents !== 'none';
	})(document.querySelector('form button'))`)), "a button that has just appeared ignores the pointer")
}
