// Package e2e tests the promises from outside: through HTTP, on PostgreSQL, against the sandbox.
package e2e

import (
	"flag"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/app"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/store/storetest"
	"payonce/models/webhook"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// pastExpiry is long enough for an order with the default expiry to be found out.
const pastExpiry = 17 * time.Minute

func TestMain(m *testing.M) {
	// Defaults, which -rapid.seed and -rapid.checks override.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "20")
	storetest.Main(m)
}

// world adds what these tests look at. When the test ends, every promise must hold.
type world struct{ *apptest.World }

func newWorld(t *testing.T, configure ...func(*app.Config)) world {
	t.Parallel()
	w := world{apptest.New(t, apptest.Options{Configure: func(config *app.Config) {
		for _, change := range configure {
			change(config)
		}
	}})}
	t.Cleanup(w.Verify)
	return w
}

// quiet is for tests that provoke errors.
func quiet(config *app.Config) { config.Log = slog.New(slog.DiscardHandler) }

func qr(name string) payment.OrderRequest { return apptest.Request(name, gateway.MethodQR) }

func deduction(name string) payment.OrderRequest {
	return apptest.Request(name, gateway.MethodAgreement)
}

// again is the same purchase under a fresh order number.
func again(request payment.OrderRequest) payment.OrderRequest {
	request.OrderNo += "-again"
	request.Subject += "-again"
	return request
}

// faults strikes the named order's next calls of one operation, and loses its notifications.
func (w world) faults(name string, operation sandbox.Operation, faults ...sandbox.Fault) {
	w.Alipay.Inject(sandbox.Rule{Subject: name, Operation: operation, Faults: faults})
	w.loseNotifications(name)
}

func (w world) always(name string, operation sandbox.Operation, fault sandbox.Fault) (stop func()) {
	return w.Alipay.Inject(sandbox.Rule{Subject: name, Operation: operation, Faults: []sandbox.Fault{fault}, Forever: true})
}

func (w world) loseNotifications(name string) {
	w.Alipay.Inject(sandbox.Rule{Subject: name, Notice: sandbox.Lost})
}

// requests returns what reached the gateway for an order; an empty operation means all.
func (w world) requests(order payment.OrderView, operation sandbox.Operation) (matching []sandbox.Request) {
	for _, request := range w.Alipay.Requests(string(order.OutTradeNo)) {
		if operation == "" || request.Operation == operation {
			matching = append(matching, request)
		}
	}
	return matching
}

func (w world) operations(order payment.OrderView) (operations []sandbox.Operation) {
	for _, request := range w.requests(order, "") {
		operations = append(operations, request.Operation)
	}
	return operations
}

func (w world) stored(order payment.OrderView) *payment.Order {
	w.T.Helper()
	stored, err := w.Payments.Order(w.T.Context(), order.ID)
	require.NoError(w.T, err)
	return stored
}

func column[Value any](w world, query string, args ...any) (values []Value) {
	w.T.Helper()
	require.NoError(w.T, w.DB.With(w.T.Context()).Raw(query, args...).Scan(&values).Error)
	return values
}

func (w world) trail(order payment.OrderView) []payment.Status {
	return column[payment.Status](w, "SELECT to_status FROM transitions WHERE order_id = ? ORDER BY id", order.ID)
}

func (w world) discrepancies(order payment.OrderView) []payment.DiscrepancyKind {
	return column[payment.DiscrepancyKind](w,
		"SELECT kind FROM discrepancies WHERE out_trade_no = ? AND resolved_at IS NULL ORDER BY id", order.OutTradeNo)
}

func (w world) requireStatus(order payment.OrderView, status payment.Status) payment.OrderView {
	w.T.Helper()
	order = w.Get(order.ID)
	require.Equal(w.T, status, order.Status, "trail: %v", w.trail(order))
	return order
}

func (w world) pay(order payment.OrderView) {
	w.T.Helper()
	require.NoError(w.T, w.Alipay.Pay(w.Get(order.ID).PayURL))
}

// paidOnce requires one charge, one grant and one order.paid.
func (w world) paidOnce(order payment.OrderView) {
	w.T.Helper()
	order = w.requireStatus(order, payment.Paid)
	payments := w.Alipay.Payments(string(order.OutTradeNo))
	require.Len(w.T, payments, 1)
	assert.EqualValues(w.T, payments[0].TradeNo, order.TradeNo)
	assert.EqualValues(w.T, "1000", w.Credits(order.Customer))
	assert.Equal(w.T, 1, count(w.Events(order.ID), payment.EventPaid))
}

func count(events []webhook.EventType, wanted webhook.EventType) (n int) {
	for _, event := range events {
		if event == wanted {
			n++
		}
	}
	return n
}

// notice returns a correctly signed notification about the order, with these fields changed.
func (w world) notice(order payment.OrderView, overrides map[string]string) []byte {
	w.T.Helper()
	_, body, err := w.Alipay.Notice(string(order.OutTradeNo), overrides)
	require.NoError(w.T, err)
	return body
}

// judged is how a notification was answered and logged.
type judged struct {
	Acknowledged bool
	Verdict      payment.Verdict
	Reason       payment.Reason
}

func (w world) notify(url string, body []byte) judged {
	w.T.Helper()
	before := w.Count("SELECT count(*) FROM notifications")
	answer, err := apptest.PostForm(url, body)
	require.NoError(w.T, err)
	require.Equal(w.T, before+1, w.Count("SELECT count(*) FROM notifications"), "every delivery is logged")
	result := column[judged](w, "SELECT verdict, reason FROM notifications ORDER BY seq DESC LIMIT 1")[0]
	result.Acknowledged = answer.Status == http.StatusOK && string(answer.Body) == "success"
	return result
}
