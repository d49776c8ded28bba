package pagetest

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/agreement"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/sheet"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/views/pages"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (e *estate) addArrangements() {
	sub, top := e.Subscribe("secret-subscriber"), e.AutoTopUp("secret-top-up")
	leave, agent := e.Mandate("secret-mandate", e.Limits("secret-agent"))
	buy(agent, "secret-purchase", 100)
	paid, _ := e.PaidChallenge("secret-challenge")
	for parameter, id := range map[string]string{
		":sub": string(sub.ID), ":top": string(top.ID), ":mnd": string(leave.ID), ":agr": string(leave.AgreementID), ":chl": string(paid.ID),
	} {
		e.records[parameter], e.telltales = id, append(e.telltales, id)
	}
	e.query += "&plan=pro"
}

func buy(agent *apptest.Merchant, purpose string, fen int) mandate.PurchaseView {
	return apptest.Created[mandate.PurchaseView](agent, "/v1/agent/purchases", map[string]any{
		"purchase_no": fmt.Sprint("P", fen), "scene": "a", "amount": fen, "purpose": purpose,
	})
}

func (p page) situation() string { return p.attr("#verdict", "data-situation") }

func choosing(choice string) url.Values {
	return url.Values{"choice": {choice}, "reason": {"the buyer rang"}}
}

func TestStaffChangeAndCancelASubscription(t *testing.T) {
	w := newWorld(t)
	sub, finance, support := w.Subscribe("ann"), member(w, staff.Finance), member(w, staff.Support)
	w.AddPlan(apptest.Monthly("plus"))
	at := pages.ArrangementPath(sub.ID)

	shown := support.open(at)
	assert.Contains(t, shown.text("#verdict h2"), "The next charge is 19.90 CNY on")
	assert.Contains(t, shown.source, sub.StatusURL)
	order := pages.OrderPath(*sub.OrderID)
	assert.Equal(t, "Subscription ann, period 1, try 1", support.open(order).text("#origin"))
	assert.Contains(t, support.open(order+"/refund").text("#consequence"), "A full refund ends this period")

	assert.Equal(t, http.StatusUnprocessableEntity, finance.post(at+"/plan", choosing("no such plan")).status)
	assert.Contains(t, finance.act(at+"/plan", choosing("plus")).text("#verdict"), "Pro plus")

	refused := support.post(at+"/cancel", url.Values{"choice": {"now"}, "reason": {" "}})
	assert.Equal(t, http.StatusUnprocessableEntity, refused.status)
	assert.Equal(t, "now", refused.attr("[checked]", "value"))
	cancelled := support.act(at+"/cancel", choosing("period_end"))
	assert.Equal(t, "renewal_cancelled", cancelled.situation())
	assert.Contains(t, cancelled.text("#trail"), "the buyer rang")
	assert.True(t, w.Subscription(sub.ID).Entitled)
	assert.Equal(t, "renewal_ended", support.act(at+"/cancel", choosing("now")).situation())
	assert.False(t, w.Subscription(sub.ID).Entitled)
	assert.Contains(t, support.act(at+"/cancel", choosing("now")).text("#flash"), "Nothing was changed")

	log := finance.open("/audit?action=subscription.cancelled")
	assert.Contains(t, log.text("tbody"), "Subscription cancelled")
	assert.Contains(t, log.links(), at)
	assert.Equal(t, []string{"Ended"}, finance.export("/subscriptions?status=ended", sheet.CSV).column("Status"))
	assert.Zero(t, finance.open("/subscriptions?status=active").Find("tbody tr").Length())
}

func TestAPeriodThatMayHaveBeenChargedGoesToAPerson(t *testing.T) {
	w := newWorld(t)
	sub := w.Subscribe("ann")
	w.Alipay.SpendPeriod(string(sub.Agreement.AgreementNo))
	w.Advance(sub.Next.ChargeAt.Sub(w.Config.Clock.Now()) + time.Hour)
	finance, at := member(w, staff.Finance), pages.ArrangementPath(sub.ID)

	assert.Equal(t, at, finance.open("/?kind=subscription").attr(".queue h2 a", "href"))
	review := finance.open(at + "/review")
	assert.Contains(t, review.text("#verdict"), string(sub.Agreement.AgreementNo))

	form := choosing(string(subscription.ChargedElsewhere))
	form.Set("period", "1")
	assert.Equal(t, "renewal_in_review", finance.act(at+"/review", form).situation(), "a finding about another period")
	form.Set("period", review.attr("[name=period]", "value"))
	assert.Contains(t, finance.act(at+"/review", form).text("#periods"), "Charged elsewhere")
	assert.Equal(t, 3, w.Subscription(sub.ID).Next.Period)
	assert.Zero(t, finance.open("/?kind=subscription").Find(".queue li").Length())
}

func TestStaffStopTopUpsMandatesAndAgreements(t *testing.T) {
	w := newWorld(t)
	top := w.AutoTopUp("ann")
	leave, agent := w.Mandate("ann", w.Limits("scout"))
	bought := buy(agent, "<b>a report</b>", 250)
	finance, why := member(w, staff.Finance), choosing("")

	at := pages.ArrangementPath(top.ID)
	assert.Equal(t, "top_up_paused", finance.act(at+"/pause", why).situation())
	assert.Equal(t, "top_up_ready", finance.act(at+"/resume", why).situation())
	assert.Equal(t, "top_up_ended", finance.act(at+"/end", why).situation())

	at = pages.ArrangementPath(leave.ID)
	assert.Contains(t, finance.open(at).text("#verdict h2"), "may spend 7.50 CNY more")
	assert.Equal(t, []string{"<b>a report</b>"}, finance.export(at, sheet.CSV).column("Agent's stated purpose"))
	assert.Regexp(t, "scout.*<b>a report</b>", finance.open(pages.OrderPath(*bought.OrderID)).text("#verdict"))
	assert.Equal(t, at, finance.get(searchFor(bought.PurchaseNo)).location())
	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.ResetAfter}})
	buy(agent, "in doubt", 100)
	assert.Equal(t, "1.00 CNY", finance.open(at).text("#reserved"))
	w.Advance(time.Minute)
	assert.Equal(t, "mandate_revoked", finance.act(at+"/revoke", why).situation())
	assert.Equal(t, 4, finance.open(fmt.Sprintf("/customers/%d?name=ann", w.Account().ID)).Find("#arrangements tbody tr").Length())

	at = pages.ArrangementPath(leave.AgreementID)
	signed := apptest.Read[agreement.AgreementView](w.Merchant, "/v1/agreements/"+string(leave.AgreementID))
	assert.Equal(t, at, finance.get(searchFor("协议号："+string(signed.AgreementNo))).location())
	assert.Contains(t, finance.open("/notifications").links(), at)
	queried := finance.act(at+"/query", nil)
	assert.Contains(t, queried.text("#trail"), "Notification from the gateway")
	assert.Equal(t, 2, queried.Find("#orders tbody tr").Length())

	mend := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Unsign, Faults: []sandbox.Fault{sandbox.Status500Before}, Forever: true})
	assert.Equal(t, "agreement_ending", finance.act(at+"/unsign", why).situation())
	assert.Zero(t, finance.open("/?kind=agreement").Find(".queue li").Length())
	w.Advance(61 * time.Minute)
	assert.Equal(t, at, finance.open("/?kind=agreement").attr(".queue h2 a", "href"))
	mend()
	require.NoError(t, w.Alipay.UnsignInApp(string(signed.AgreementNo)))
	assert.Equal(t, "agreement_ended", finance.act(at+"/query", nil).situation())
	assert.Zero(t, finance.open("/?kind=agreement").Find(".queue li").Length())
}

func TestLinksThatActForACustomerAreKeptFromStaff(t *testing.T) {
	w := newWorld(t)
	listen(w, http.StatusOK)
	sub := w.Subscribe("ann")
	leave, _ := w.Mandate("bob", w.Limits("scout"))
	signed := apptest.Read[agreement.AgreementView](w.Merchant, "/v1/agreements/"+string(leave.AgreementID))
	awaitDeliveries(w, "event_id IN (SELECT id FROM events WHERE type = 'mandate.confirmed')", 1)
	consents := []string{leave.StatusURL, signed.StatusURL, sub.Agreement.StatusURL}

	for role, links := range map[staff.Role][]string{staff.Admin: consents, staff.Viewer: append(consents, sub.StatusURL, w.Get(*sub.OrderID).StatusURL)} {
		v := member(w, role)
		require.Contains(t, v.open("/webhooks").source, "/pay/agreement/***")
		for _, at := range []string{
			"/webhooks", "/attempts", "/notifications", pages.OrderPath(*sub.OrderID),
			pages.ArrangementPath(sub.ID), pages.ArrangementPath(leave.ID), pages.ArrangementPath(signed.ID),
		} {
			source := v.open(at).source
			for _, link := range links {
				assert.NotContains(t, source, path.Base(link), "%s as %s", at, role)
			}
		}
	}
}

func TestStuckChallengesJoinTheQueueAndLeaveIt(t *testing.T) {
	w := newWorld(t)
	w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Fulfil, Faults: []sandbox.Fault{sandbox.Status500Before}, Forever: true})
	unredeemed, _ := w.PaidChallenge("unredeemed")
	_, claim := w.PaidChallenge("unconfirmed")
	require.Less(t, w.Call(http.MethodPost, "/v1/payment-challenges/redeem", claim).Status, http.StatusMultipleChoices)
	support := member(w, staff.Support)
	assert.Zero(t, support.open("/?kind=challenge").Find(".queue li").Length())

	w.Advance(61 * time.Minute)
	require.Equal(t, payment.Paid, w.Get(unredeemed.OrderID).Status)
	assert.ElementsMatch(t, []string{"A payment challenge was paid, but never redeemed", "The gateway has not confirmed a challenge's fulfilment"},
		support.open("/?kind=challenge").texts(".queue h2"))
	assert.Equal(t, "challenge_paid", support.open(pages.ArrangementPath(unredeemed.ID)).situation())

	w.Advance(7 * apptest.Day)
	assert.Zero(t, member(w, staff.Viewer).open("/?kind=challenge").Find(".queue li").Length())
}

func TestAddingAndRetiringAPlan(t *testing.T) {
	w := newWorld(t)
	finance, merchant := member(w, staff.Finance), w.Account().ID
	form := func(changes ...string) url.Values {
		values := url.Values{
			"merchant": {fmt.Sprint(merchant)}, "code": {" pro "}, "name": {"Pro"}, "amount": {"１９.９"}, "every.count": {"3"}, "every.unit": {"month"},
			"grants[0].amount": {"1,000"}, "grants[0].unit": {"credits"}, "grants[0].expires_in": {"30"}, "step": {"add"},
		}
		for i := 0; i < len(changes); i += 2 {
			values.Set(changes[i], changes[i+1])
		}
		return values
	}
	for field, text := range map[string]string{
		"merchant": "999", "amount": "1.999", "every.count": "37", "trial_days": "-1", "grants[0].amount": "", "grants[0].unit": "", "grants[0].expires_in": "9999",
	} {
		refused := finance.post("/plans/new", form(field, text))
		assert.Equal(t, field, refused.attr("[aria-invalid]", "name"))
		assert.Equal(t, "Pro", refused.attr("#name", "value"))
	}
	assert.Regexp(t, `19.90 CNY.*Every 3 months.*1,000 credits \(for 30 d\)`, finance.post("/plans/new", form("step", "")).text("main dl"))
	assert.Zero(t, w.Count("SELECT count(*) FROM plans"))

	for range 2 {
		assert.Equal(t, "on_offer", finance.act("/plans/new", form()).situation())
	}
	assert.Contains(t, finance.post("/plans/new", form("amount", "5")).text("#refusal"), "another plan with that code")
	retire := finance.open(pages.PlanPath(merchant, "pro")).attr("#actions a", "href")
	assert.Equal(t, "retired", finance.act(retire, nil).situation())
	assert.Equal(t, []string{"19.90"}, finance.export("/plans?state=retired", sheet.CSV).column("Price"))
	assert.Regexp(t, "Retired a plan.*Added a plan", finance.open("/audit?target=pro").text("tbody"))
}
