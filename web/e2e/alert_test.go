package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/alert"
	"payonce/models/halt"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestAlertsOfOrdersAndCallsFireOnceAndRecoverOnce(t *testing.T) {
	w := newWatched(t)
	w.Create(deduction("fine"))
	w.hears()

	order, mend := w.paidInTheDark("dark")
	w.Advance(9 * time.Minute)
	w.hears()
	w.Advance(time.Minute)
	fired := w.fires(alert.UnconfirmedOrder)
	assert.Equal(t, []string{"acme", "alipay", string(order.ID)}, []string{fired.Merchant, fired.Channel, fired.Detail})
	for _, part := range []string{"[PayOnce alert] An order has long been unconfirmed\n", "acme · alipay", "2026-06-17 12:00:00", "Never order again", w.URL + "/alerts#alert-"} {
		assert.Contains(t, fired.Text, part)
	}
	mend()
	w.Act(order.ID, "query")
	w.recovers(alert.UnconfirmedOrder)

	mend = w.failWrites("INSERT", "balances")
	w.Create(deduction("undelivered"))
	w.Advance(4 * time.Minute)
	w.hears()
	w.Advance(time.Minute)
	w.fires(alert.UndeliveredGrant)
	mend()
	w.Advance(5 * time.Minute)
	w.recovers(alert.UndeliveredGrant)

	w.faults("refused", sandbox.Charge, sandbox.InvalidSignature)
	w.Create(qr("refused"))
	assert.Contains(t, w.fires(alert.MisconfiguredChannel).Detail, "invalid-signature")
	w.Create(qr("accepted"))
	w.recovers(alert.MisconfiguredChannel)

	w.Halts.Policy.LeastCalls = 3
	mend = w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	for i := range 3 {
		w.Create(deduction(fmt.Sprint("outage", i)))
	}
	assert.Equal(t, "charge", w.fires(alert.OpenBreaker).Detail)
	mend()
	w.Advance(time.Minute)
	w.recovers(alert.OpenBreaker)
}

func TestAlertsOfNotificationsBillsAndCertificatesFireOnceAndRecoverOnce(t *testing.T) {
	w := newWatched(t)
	for i := range 3 {
		name := fmt.Sprint("unheard", i)
		w.loseNotifications(name)
		order := w.Create(qr(name))
		w.pay(order)
		w.Act(order.ID, "query")
	}
	w.hears()
	w.Clock.Advance(15 * time.Minute)
	assert.Equal(t, 3, w.fires(alert.NoNotifications).Records)
	w.Clock.Advance(3 * time.Hour)
	w.hears()
	w.Clock.Advance(time.Hour)
	w.hears() // A quiet afternoon is no recovery.
	w.pay(w.Create(qr("heard")))
	w.Advance(time.Second)
	w.recovers(alert.NoNotifications)

	for range 9 {
		w.notify(w.NotifyURL, []byte("sign=forged"))
	}
	w.hears()
	w.notify(w.NotifyURL, []byte("sign=forged"))
	assert.Equal(t, 10, w.fires(alert.RejectedNotifications).Records)
	w.Clock.Advance(10 * time.Minute)
	w.recovers(alert.RejectedNotifications)

	release := w.Alipay.WithholdBill("2026-06-17")
	w.nextDay(11 * time.Hour)
	require.NoError(t, w.Recon.FetchDue(t.Context()))
	w.hears()
	w.Clock.Advance(3 * time.Hour)
	assert.Equal(t, "2026-06-17", w.fires(alert.OverdueBill).Detail)
	release()
	require.NoError(t, w.Recon.FetchDue(t.Context()))
	w.recovers(alert.OverdueBill)

	certificates, err := w.Alipay.AddCertifiedApp(w.sandboxApp())
	require.NoError(t, err)
	certified := w.ChannelSettings(w.Merchant)
	certified.Alipay.AlipayPublicKey = ""
	certified.Alipay.AppCert, certified.Alipay.AlipayCert, certified.Alipay.RootCert = certificates.App, certificates.Alipay, certificates.Root
	require.NoError(t, w.replaceChannel(certified))
	w.Clock.Advance(time.Date(2098, time.December, 1, 0, 0, 0, 0, time.UTC).Sub(w.Clock.Now()))
	w.hears()
	w.Clock.Advance(2 * 24 * time.Hour)
	assert.Contains(t, w.fires(alert.ExpiringCertificate).Detail, "2099-01-01")
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM alerts"), "old alerts are forgotten")
	require.NoError(t, w.replaceChannel(w.ChannelSettings(w.Merchant)))
	w.recovers(alert.ExpiringCertificate)
}

func TestAlertsOfTheInstallationAndSubscriptionsFireOnceAndRecoverOnce(t *testing.T) {
	w := newWatched(t)
	start := w.stop("looking into it")
	w.Clock.Advance(29 * time.Minute)
	w.hears()
	w.Clock.Advance(time.Minute)
	assert.Contains(t, w.fires(alert.SwitchLeftOn).Text, "Stopped: Refunds. Reason: looking into it")
	start()
	w.recovers(alert.SwitchLeftOn)

	w.Exec("DELETE FROM heartbeats")
	w.hears()
	w.beat()
	w.Clock.Advance(time.Minute)
	w.hears() // That was a restart.
	w.Exec("UPDATE heartbeats SET beat_at = ? WHERE part = 'jobs'", w.Clock.Now())
	w.Clock.Advance(2 * time.Minute)
	w.hears()
	w.Clock.Advance(time.Minute)
	assert.Equal(t, "jobs", w.fires(alert.SilentWorkers).Subject)
	w.beat()
	w.recovers(alert.SilentWorkers)

	verifyAfter := func(wait time.Duration) {
		w.Clock.Advance(wait)
		require.NoError(t, w.Alerts.VerifyIfDue(t.Context()))
	}
	w.requireStatus(w.Create(deduction("a")), payment.Paid)
	verifyAfter(0)
	assert.Zero(t, w.Count("SELECT count(verified_at) FROM alert_watch"), "not at a start")
	verifyAfter(time.Hour)
	w.Exec("UPDATE balances SET amount = amount + 1")
	verifyAfter(23 * time.Hour)
	w.hears()
	verifyAfter(time.Hour)
	assert.Contains(t, w.fires(alert.VerifyBreach).Detail, "balance")
	w.Exec("UPDATE balances SET amount = amount - 1")
	verifyAfter(time.Hour)
	w.recovers(alert.VerifyBreach)

	member := w.subscriber("member")
	w.Alipay.SpendPeriod(member.agreementNo)
	w.runUntil("07-24 12:00")
	w.fires(alert.SubscriptionReview)
	require.NoError(t, member.review(2, subscription.ChargedElsewhere))
	w.recovers(alert.SubscriptionReview)
}

func TestAWebhookBacklogAlertsThroughTheJobQueue(t *testing.T) {
	w := newWatched(t)
	shop := newReceiver(t, "")
	shop.answer(http.StatusInternalServerError, "")
	w.Exec("UPDATE merchants SET webhook_url = ?", shop.URL)
	w.Create(deduction("a"))
	w.SendWebhooks()
	await := func(query string) {
		t.Helper()
		require.Eventually(t, func() bool { return w.Count(query) > 0 }, time.Minute, 10*time.Millisecond, query)
	}
	await("SELECT count(*) FROM webhook_deliveries")
	w.hears()
	w.Clock.Advance(15 * time.Minute)
	require.NoError(t, w.Alerts.Evaluate(t.Context()))
	await("SELECT count(*) FROM alert_messages WHERE outcome = 'delivered'")
	assert.Equal(t, "acme", w.fires(alert.WebhookBacklog).Merchant)

	shop.answer(http.StatusOK, "")
	w.Exec("UPDATE river_job SET state = 'available', scheduled_at = now() WHERE state IN ('scheduled', 'retryable')")
	await("SELECT (count(DISTINCT event_id) = count(*) FILTER (WHERE outcome = 'delivered'))::int FROM webhook_deliveries")
	w.hears()
	w.Clock.Advance(5 * time.Minute)
	require.NoError(t, w.Alerts.Evaluate(t.Context()))
	await("SELECT count(*) FROM alert_messages WHERE outcome = 'delivered' AND news = 'recovered'")
	w.hears("recovered webhook_backlog")
}

func (w watched) stop(reason string) (start func()) {
	_, err := w.Halts.Stop(w.T.Context(), apptest.Operator, halt.Refunds, reason)
	require.NoError(w.T, err)
	return func() {
		_, err := w.Halts.Start(w.T.Context(), apptest.Operator, halt.Refunds, "done")
		require.NoError(w.T, err)
	}
}
