package pagetest

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

const payForm = "form[action$='/pay']"

func periodByCode(period string) url.Values { return url.Values{"period": {period}, "method": {"qr"}} }

// press sends the one form of an action, which the page must offer.
func (v *visitor) press(on page, action string) page {
	v.t.Helper()
	form := on.Find("form[action$='/" + action + "']")
	require.Equal(v.t, 1, form.Length(), action)
	return v.act(form.AttrOr("action", ""), nil)
}

// doubleClick posts a form several times at once, requires that all end in one place, and opens it.
func (v *visitor) doubleClick(path string, form url.Values) page {
	v.t.Helper()
	ends := make([]string, 4)
	var clicks sync.WaitGroup
	for i := range ends {
		clicks.Go(func() { ends[i] = v.post(path, form).location() })
	}
	clicks.Wait()
	for _, end := range ends {
		require.Equal(v.t, ends[0], end)
		require.NotContains(v.t, end, "refused")
	}
	return v.open(ends[0])
}

func signOn(w *apptest.World, shown page) {
	_, err := w.Alipay.Sign(shown.attr("#sign-link", "href"))
	require.NoError(w.T, err)
	w.Advance(time.Second)
}

func payOn(w *apptest.World, order page) {
	require.NoError(w.T, w.Alipay.Pay(order.attr("#pay", "href")))
	w.Advance(time.Second)
}

func offerSubscription(w *apptest.World, plan subscription.PlanTerms, renewal subscription.Renewal) subscription.SubscriptionView {
	w.AddPlan(plan)
	return apptest.Created[subscription.SubscriptionView](w.Merchant, "/v1/subscriptions", subscription.SubscriptionRequest{
		SubscriptionNo: "S1", Customer: "secret-customer", Plan: plan.Code, Channel: "alipay", Renewal: renewal,
	})
}

func passToCharge(w *apptest.World, sub subscription.SubscriptionView) {
	w.Advance(sub.Next.ChargeAt.Sub(w.Clock.Now()))
}

// renewInDoubt has the renewal meet a fault, and keeps its outcome unknown until mend is called.
func renewInDoubt(w *apptest.World, sub subscription.SubscriptionView, fault sandbox.Fault) (mend func()) {
	charges := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{fault}, Forever: true, Notice: sandbox.Lost})
	queries := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Query, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	passToCharge(w, sub)
	require.True(w.T, w.Subscription(sub.ID).OrderOpen)
	return func() { charges(); queries() }
}

func TestABuyerPaysSignsCancelsAndResumes(t *testing.T) {
	w := newWorld(t)
	sub, buyer := offerSubscription(w, apptest.Monthly("pro"), ""), stranger(t, w.URL)
	shown := buyer.open(sub.StatusURL)
	assert.Equal(t, "Waiting for your first payment", shown.text("h1"))
	assert.Contains(t, shown.text("#rule"), "acme may deduct up to 19.90 CNY every month")
	assert.Equal(t, "1", shown.attr(payForm+" [name=period]", "value"))
	assert.NotContains(t, shown.text("main"), "secret-")
	assert.Equal(t, sub.StatusURL, w.URL+buyer.get(sub.Agreement.StatusURL).location())

	order := buyer.doubleClick(sub.StatusURL+"/pay", periodByCode("1"))
	assert.Equal(t, "Back to your subscription", order.text("a[href='"+sub.StatusURL+"']"))
	assert.Equal(t, "Continue to payment", buyer.open(sub.StatusURL).text("#paying a"))
	payOn(w, order)
	assert.Equal(t, "Payment received", buyer.act(sub.StatusURL+"/pay", periodByCode("1")).text("h1"), "the old form pays no further period")
	shown = buyer.open(sub.StatusURL)
	assert.Equal(t, 1, shown.Find("details "+payForm).Length())
	assert.Zero(t, shown.Find("#paying").Length())

	poll, htmx := shown.attr("#account", "hx-get"), buyer.with("HX-Request", "true")
	assert.Equal(t, http.StatusNoContent, htmx.get(poll).status)
	signOn(w, shown)
	shown = htmx.open(poll)
	assert.Equal(t, "Paid until 2026-07-17 12:00.", shown.text("#membership"))
	assert.Equal(t, "Next charge: 19.90 CNY on 2026-07-15 12:00", shown.text("#next-charge"))
	assert.Contains(t, shown.text("#periods"), "19.90 CNY")
	assert.Zero(t, shown.Find(payForm+", #signing, [hx-get]").Length())

	shown = buyer.doubleClick(sub.StatusURL+"/cancel", nil)
	assert.Equal(t, "You keep it until 2026-07-17 12:00. No new charge will be started.", shown.text("#membership"))
	assert.Zero(t, shown.Find("#next-charge").Length())
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM history_entries WHERE what = ? AND actor_kind = ?", subscription.EventCancelled, audit.Buyer))
	assert.Contains(t, buyer.act(sub.StatusURL+"/renew", nil).text("#refusal"), "things had changed")

	signOn(w, buyer.doubleClick(sub.StatusURL+"/resume", nil))
	assert.Contains(t, buyer.open(sub.StatusURL).text("#next-charge"), "19.90 CNY on 2026-07-15")
	buyer.press(buyer.open(sub.StatusURL), "cancel")
	w.Advance(40 * apptest.Day)
	assert.Contains(t, buyer.act(sub.StatusURL+"/resume", nil).text("#refusal"), "Nothing was done")
	assert.Equal(t, "订阅已结束", buyer.with("Accept-Language", "zh").open(sub.StatusURL).text("h1"))
	assert.Len(t, w.Alipay.Book(), 1)
	w.Verify()
}

func TestATrialSaysWhatWillBeChargedAndANewPlanIsSignedAgain(t *testing.T) {
	w := newWorld(t)
	plan, dearer := apptest.Monthly("pro"), apptest.Monthly("max")
	plan.TrialDays, dearer.Amount, dearer.Name = 7, 4990, "<b>Max</b>"
	sub, buyer := offerSubscription(w, plan, ""), stranger(t, w.URL)
	shown := buyer.open(sub.StatusURL)
	assert.Contains(t, shown.text("#membership"), "(2026-06-24 if you sign today) you will be charged 19.90 CNY")
	assert.Zero(t, shown.Find(payForm).Length())
	signOn(w, shown)
	assert.Equal(t, "Next charge: 19.90 CNY on 2026-06-24 12:00", buyer.open(sub.StatusURL).text("#next-charge"))

	w.AddPlan(dearer)
	stored, err := w.Subscriptions.Subscription(t.Context(), sub.ID)
	require.NoError(t, err)
	_, err = w.Subscriptions.ChangePlan(t.Context(), stored, apptest.Operator, "max", "")
	require.NoError(t, err)
	shown = buyer.open(sub.StatusURL)
	assert.Contains(t, shown.text("#new-plan"), "<b>Max</b>, at 49.90 CNY")
	assert.Contains(t, shown.text("#signing"), "needs a new agreement")
	signOn(w, shown)
	assert.Contains(t, buyer.open(sub.StatusURL).text("#next-charge"), "49.90 CNY")
}

func TestABuyerRenewsByHandAndTurnsAutomaticRenewalOn(t *testing.T) {
	w := newWorld(t)
	sub, buyer := offerSubscription(w, apptest.Monthly("pro"), subscription.Manual), stranger(t, w.URL)
	for _, form := range []url.Values{nil, periodByCode("x"), periodByCode("9"), periodByCode("99999999999"), {"period": {"1"}, "method": {"agreement"}}} {
		assert.Contains(t, buyer.with("Accept-Language", "zh").act(sub.StatusURL+"/pay", form).text("#refusal"), "未执行", form)
	}
	payOn(w, buyer.act(sub.StatusURL+"/pay", url.Values{"period": {"1"}, "method": {string(gateway.MethodWap)}}))
	w.Advance(31 * apptest.Day)
	shown := buyer.open(sub.StatusURL)
	assert.Contains(t, shown.text("#membership"), "grace period, until 2026-07-20")
	payOn(w, buyer.act(sub.StatusURL+"/pay", periodByCode(shown.attr("#paying [name=period]", "value"))))
	signOn(w, buyer.press(buyer.open(sub.StatusURL), "renew"))
	shown = buyer.open(sub.StatusURL)
	assert.Contains(t, shown.text("#next-charge"), "on 2026-08-15")
	assert.Equal(t, []string{"2026-07-17 to 2026-08-17", "2026-06-17 to 2026-07-17"}, shown.texts("#periods a"))
	w.Verify()
}

func TestAfterARefusedRenewalTheBuyerPaysByHand(t *testing.T) {
	w := newWorld(t)
	sub, buyer := w.Subscribe("u"), stranger(t, w.URL)
	w.Alipay.SetAgreement(string(sub.Agreement.AgreementNo), sandbox.AgreementNoFunds)
	passToCharge(w, sub)
	w.Advance(time.Hour)
	shown := buyer.open(sub.StatusURL)
	assert.Contains(t, shown.text("#news"), "did not go through")
	assert.Contains(t, shown.text("#next-charge"), "2026-07-16")
	refused := buyer.open(shown.attr("#charges a", "href"))
	assert.Equal(t, "Automatic renewal of your subscription", refused.text("#origin"))
	assert.NotContains(t, refused.text("main"), "order again")

	payOn(w, buyer.act(shown.attr("#paying "+payForm, "action"), periodByCode("2")))
	w.Advance(5 * apptest.Day)
	assert.Zero(t, buyer.open(sub.StatusURL).Find("#news, "+payForm).Length())
	assert.Len(t, w.Alipay.Book(), 2)
}

func TestAChargeInFlightAtACancelIsShownWithHowItEnded(t *testing.T) {
	for fault, want := range map[sandbox.Fault]struct {
		news, until string
		payments    int
	}{
		sandbox.LoseReply:   {"went through, and paid for one more period", "2026-08-17", 2},
		sandbox.LoseRequest: {"took no money", "2026-07-17", 1},
	} {
		t.Run(string(fault), func(t *testing.T) {
			w := newWorld(t)
			sub, buyer := w.Subscribe("u"), stranger(t, w.URL)
			mend := renewInDoubt(w, sub, fault)
			shown := buyer.press(buyer.open(sub.StatusURL), "cancel")
			assert.Equal(t, "Your subscription is cancelled", shown.text("h1"))
			assert.Contains(t, shown.text("#heed"), "A charge of 19.90 CNY had already started")
			w.Advance(time.Second)
			mend()
			w.Advance(apptest.Day)
			shown = buyer.open(sub.StatusURL)
			assert.Contains(t, shown.text("#news"), want.news)
			assert.Contains(t, shown.text("#membership"), want.until)
			w.Advance(70 * apptest.Day)
			assert.Len(t, w.Alipay.Book(), want.payments)
			w.Verify()
		})
	}
}

func TestABuyerCannotPayBesideAnUnknownRenewalUnlessStaffReleaseIt(t *testing.T) {
	w := newWorld(t)
	sub, buyer := w.Subscribe("u"), stranger(t, w.URL)
	mend := renewInDoubt(w, sub, sandbox.LoseReply)
	w.Advance(3 * apptest.Day)
	shown := buyer.act(sub.StatusURL+"/pay", periodByCode("2"))
	assert.Contains(t, shown.text("#refusal"), "No new payment was started")
	assert.Contains(t, shown.text("#heed"), "do not know yet whether it was taken. Please don't pay again")
	assert.Zero(t, shown.Find(payForm+", #next-charge").Length())
	assert.Equal(t, 2, w.Count("SELECT count(*) FROM orders"))

	stuck, err := w.Payments.Order(t.Context(), *w.Subscription(sub.ID).OrderID)
	require.NoError(t, err)
	asker, err := w.Staff.Add(t.Context(), apptest.Operator, "support@example.com", password, staff.Support)
	require.NoError(t, err)
	approver, err := w.Staff.Add(t.Context(), apptest.Operator, "finance@example.com", password, staff.Finance)
	require.NoError(t, err)
	request, err := w.Support.AskRelease(t.Context(), asker, stuck, "the gateway cannot say")
	require.NoError(t, err)
	_, err = w.Support.Approve(t.Context(), approver, request)
	require.NoError(t, err)
	assert.Contains(t, buyer.open(sub.StatusURL).text("#news"), "Look for it in your payment app")

	mend()
	payOn(w, buyer.act(sub.StatusURL+"/pay", periodByCode("2")))
	w.Advance(2 * apptest.Day)
	shown = buyer.open(sub.StatusURL)
	assert.Equal(t, []string{"Paid", "Paid"}, shown.texts("#periods .badge"))
	assert.Equal(t, []string{"Being reviewed"}, shown.texts("#charges .badge"))
	assert.EqualValues(t, desk.StageReview, buyer.open(shown.attr("#charges a", "href")).attr("#standing", "data-stage"))
	w.Verify()
}

func TestAPeriodUnderReviewCannotBePaid(t *testing.T) {
	for name, putInDoubt := range map[string]func(*apptest.World, *visitor, subscription.SubscriptionView){
		"charged elsewhere": func(w *apptest.World, _ *visitor, sub subscription.SubscriptionView) {
			w.Alipay.SpendPeriod(string(sub.Agreement.AgreementNo))
			passToCharge(w, sub)
		},
		"wrong amount": func(w *apptest.World, buyer *visitor, sub subscription.SubscriptionView) {
			require.NoError(w.T, w.Alipay.PayWrongAmount(buyer.act(sub.StatusURL+"/pay", periodByCode("2")).attr("#pay", "href"), 1000))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			sub, buyer := w.Subscribe("u"), stranger(t, w.URL)
			putInDoubt(w, buyer, sub)
			w.Advance(time.Hour)
			shown := buyer.act(sub.StatusURL+"/pay", periodByCode("2"))
			assert.Contains(t, shown.text("#refusal"), "the seller is checking")
			assert.Contains(t, shown.text("#heed"), "Please don't pay again")
			assert.Zero(t, shown.Find(payForm).Length())
			assert.Equal(t, 2, w.Count("SELECT count(*) FROM orders"))
		})
	}
}

func TestAnActionThatBreaksOrComesFromElsewhereCancelsNothing(t *testing.T) {
	w := newWorld(t)
	sub, buyer := w.Subscribe("u"), stranger(t, w.URL)
	assert.Equal(t, http.StatusForbidden, buyer.with("Sec-Fetch-Site", "cross-site").post(sub.StatusURL+"/cancel", nil).status)
	assert.Equal(t, http.StatusNotFound, buyer.post(sub.StatusURL+"x/cancel", nil).status)
	assert.Equal(t, http.StatusNotFound, buyer.get(strings.Replace(sub.StatusURL, "subscription", "mandate", 1)).status)

	w.Exec("ALTER TABLE subscriptions ADD CHECK (cancelled_at IS NULL)")
	shown := buyer.act(sub.StatusURL+"/cancel", nil)
	assert.Contains(t, shown.text("#refusal"), "We could not finish that")
	assert.Equal(t, "Your subscription is active", shown.text("h1"))
	assert.Equal(t, agreement.Active, w.Subscription(sub.ID).Agreement.Status)
}

func TestATrialThatEndsAtNightIsNotOverdue(t *testing.T) {
	w := newWorld(t)
	plan, buyer := apptest.Monthly("pro"), stranger(t, w.URL)
	plan.TrialDays = 7
	w.Advance(14 * time.Hour)
	sub := offerSubscription(w, plan, "")
	w.Sign(*sub.Agreement)
	w.Advance(7*apptest.Day + time.Hour)
	shown := buyer.open(sub.StatusURL)
	assert.Equal(t, "You are on a free trial", shown.text("h1"))
	assert.Equal(t, "Next charge: 19.90 CNY on 2026-06-25 07:00", shown.text("#next-charge"))
	assert.Zero(t, shown.Find(payForm).Length())
}

func TestAfterALongDoubtTheBuyerIsToldHowLongTheyCanPay(t *testing.T) {
	w := newWorld(t)
	sub := w.Subscribe("u")
	mend := renewInDoubt(w, sub, sandbox.LoseRequest)
	w.Advance(6 * apptest.Day)
	mend()
	stuck := *w.Subscription(sub.ID).OrderID
	w.Act(stuck, "query")
	w.Advance(time.Hour)
	shown := stranger(t, w.URL).open(sub.StatusURL)
	assert.Equal(t, "Your subscription is unpaid", shown.text("h1"))
	assert.Contains(t, shown.text("#paying"), "Pay by 2026-07-24")
}
