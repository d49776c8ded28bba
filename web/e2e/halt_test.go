package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/refund"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (w world) openBreakers() []gateway.Operation {
	return column[gateway.Operation](w, "SELECT operation FROM breakers ORDER BY 1")
}

func TestATenMinuteOutageUnderLoadFailsNothingAndEndsWithNoFlood(t *testing.T) {
	w := newWorld(t, quiet)
	const rate = 5
	w.Exec("UPDATE channels SET rate_limit = ?", rate)
	otherGateway, otherAlipay := w.GatewayServer, w.Alipay
	w.GatewayServer, w.Alipay = apptest.StartAlipay(t, sandbox.Options{Clock: w.Clock})
	healthy := w.AddMerchant("healthy")
	w.GatewayServer, w.Alipay = otherGateway, otherAlipay

	waiting := w.Create(qr("waiting"))
	mend := w.Alipay.Inject(sandbox.Rule{Faults: []sandbox.Fault{sandbox.Status502Before}, Forever: true})
	var stored []payment.OrderView
	for i := range 30 {
		if answer := w.Call(http.MethodPost, "/v1/orders", deduction(fmt.Sprint("load", i))); answer.Status == http.StatusCreated {
			stored = append(stored, apptest.Decode[payment.OrderView](t, answer, http.StatusCreated))
		}
	}
	require.Len(t, stored, 19, "the twentieth call, the QR code's among them, opens the breaker")

	for minute := range 10 {
		answer := w.Call(http.MethodPost, "/v1/orders", deduction("turned away"))
		assert.Equal(t, problem.GatewayUnavailable, apptest.Decode[api.Problem](t, answer, http.StatusServiceUnavailable).Code)
		assert.Equal(t, "5", answer.Header.Get("Retry-After"))
		assert.Equal(t, http.StatusOK, w.Call(http.MethodPost, "/v1/orders", deduction("load0")).Status)
		assert.Equal(t, payment.Paid, healthy.Create(deduction(fmt.Sprint("healthy", minute))).Status)
		w.Advance(time.Minute)
	}
	w.pay(waiting)
	w.Advance(time.Second)
	w.paidOnce(waiting)
	assert.Zero(t, w.Count("SELECT count(*) FROM orders WHERE order_no = 'turned away' OR status IN ('failed', 'closed')"))
	assert.Equal(t, []gateway.Operation{gateway.Charge, gateway.Query}, w.openBreakers())

	mend()
	mended := w.Clock.Now()
	w.Advance(30 * time.Second)
	assert.Empty(t, w.openBreakers())
	for _, order := range stored {
		w.paidOnce(order)
		assert.Len(t, w.requests(order, sandbox.Charge), 2)
	}
	assert.LessOrEqual(t, w.Count("SELECT max(n) FROM (SELECT count(*) AS n FROM attempts WHERE started_at >= ? GROUP BY date_trunc('second', started_at)) AS s", mended), rate+1)
	w.paidOnce(w.Create(deduction("turned away")))
}

func TestABreakerIgnoresRefusalsAndLetsOneCallAtATimeTryABrokenOperation(t *testing.T) {
	w := newWorld(t, quiet)
	mend := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.ParameterError}, Forever: true})
	for i := range 21 {
		w.requireStatus(w.Create(qr(fmt.Sprint("refused", i))), payment.Failed)
	}
	mend()
	w.Advance(time.Minute)

	mend = w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	for i := range 20 {
		w.Create(deduction(fmt.Sprint("unknown", i)))
	}
	charges := func() int { return w.Count("SELECT count(*) FROM attempts WHERE operation = 'charge'") }
	before := charges()
	w.Advance(time.Minute)
	assert.InDelta(t, 10, charges()-before, 2, "queries are answered, so one resend follows each probe")
	assert.Equal(t, []gateway.Operation{gateway.Charge}, w.openBreakers())
	mend()
	w.Advance(time.Minute)
	assert.Equal(t, 20, w.Count("SELECT count(*) FROM orders WHERE status = 'paid'"))
}

func TestEachSwitchStopsItsOwnWorkAndLosesNone(t *testing.T) {
	w := newWorld(t)
	stop := func(which halt.Switch) (start func()) {
		changed, err := w.Halts.Stop(t.Context(), apptest.Operator, which, "a test")
		require.NoError(t, err)
		require.True(t, changed)
		return func() {
			_, err := w.Halts.Start(t.Context(), apptest.Operator, which, "done")
			require.NoError(t, err)
			w.Advance(time.Minute)
		}
	}
	paid, sub, top := w.paid("paid"), w.Subscribe("member"), w.AutoTopUp("topped")
	_, agent := w.Mandate("trusting", w.Limits("agent"))

	w.faults("resent", sandbox.Charge, sandbox.LoseRequest)
	resent, start := w.Create(deduction("resent")), stop(halt.Charges)
	assert.Equal(t, problem.Stopped, w.Refused(qr("new"), http.StatusServiceUnavailable).Code)
	w.Advance(time.Minute)
	w.paidOnce(resent)
	start()

	w.faults("held", sandbox.Charge, sandbox.LoseRequest)
	start = stop(halt.Resends)
	held := w.Create(deduction("held"))
	w.Advance(10 * time.Minute)
	assert.Len(t, w.requests(held, sandbox.Charge), 1)
	assert.Empty(t, w.stored(held).Attention)
	start()
	w.paidOnce(held)

	start = stop(halt.Refunds)
	approved := w.approve(w.request(paid, 100))
	w.Advance(5 * time.Minute)
	assert.Empty(t, w.requests(paid, sandbox.Refund))
	start()
	w.requireRefund(approved, refund.Succeeded)

	start = stop(halt.Agents)
	assert.Equal(t, problem.Stopped, w.denied(agent, wish("1", "a", 10), http.StatusServiceUnavailable))
	assert.Zero(t, used(agent))
	start()
	w.bought(agent, wish("1", "a", 10))

	w.Advance(sub.Next.ChargeAt.Sub(w.Clock.Now()) - time.Hour)
	start = stop(halt.Renewals)
	w.hold("short", "topped", "5", http.StatusConflict)
	w.Advance(apptest.Day)
	assert.EqualValues(t, "1000", w.Credits("member"))
	assert.Zero(t, w.toppedUp(top))
	start()
	assert.EqualValues(t, "2000", w.Credits("member"))
	assert.Equal(t, 1, w.toppedUp(top))
	assert.Equal(t, 2*len(halt.Switches), w.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'switch.%' AND reason <> ''"))
}
