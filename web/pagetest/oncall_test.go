package pagetest

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/staff"
	"payonce/views/oncall"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestAnAdminStopsAndStartsChargesWithAReason(t *testing.T) {
	w := newWorld(t)
	admin, request := member(w, staff.Admin), apptest.Request("order", gateway.MethodQR)
	form := url.Values{"switch": {"charges"}, "to": {"stop"}, "reason": {" "}}
	assert.Contains(t, admin.post(oncall.SwitchesPath, form).text("#refusal"), "Give a reason")

	form.Set("reason", "<b>wrong prices</b>")
	admin.act(oncall.SwitchesPath, form)
	assert.Contains(t, admin.act(oncall.SwitchesPath, form).text("#charges"), "<b>wrong prices</b>")
	w.Refused(request, http.StatusServiceUnavailable)

	form.Set("to", "start")
	assert.Equal(t, "Running", admin.act(oncall.SwitchesPath, form).text("#charges .badge"))
	w.Create(request)
	assert.Equal(t, 2, w.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'switch.%' AND actor_name LIKE 'admin%'"))
}

func TestBulkActionsDoWhatTheirPreviewShowed(t *testing.T) {
	w := newWorld(t)
	status, support := listen(w, http.StatusInternalServerError), member(w, staff.Support)
	w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	paidUnheard := func(name string) payment.OrderView {
		order := w.Create(apptest.Request(name, gateway.MethodQR))
		require.NoError(t, w.Alipay.Pay(order.PayURL))
		return order
	}
	first, second := paidUnheard("first"), paidUnheard("second")
	assert.Equal(t, "Nothing to do", support.open(oncall.Query.Path).text(".empty h2"))
	preview := support.open(oncall.Query.Path + "?which=" + oncall.Everything)
	assert.Equal(t, "Query 2 orders", preview.text("#sweep button"))
	later := paidUnheard("after the preview")
	support.act(preview.attr("#sweep", "action"), nil)
	w.Advance(time.Second)
	assert.Equal(t, []payment.Status{payment.Paid, payment.Paid, payment.Pending}, []payment.Status{w.Get(first.ID).Status, w.Get(second.ID).Status, w.Get(later.ID).Status})

	awaitDeliveries(w, "try = 1", 2)
	preview = support.open(oncall.Replay.Path)
	assert.Equal(t, "Replay 2 events", preview.text("#sweep button"))
	status.Store(http.StatusOK)
	support.act(preview.attr("#sweep", "action"), nil)
	awaitDeliveries(w, "replayed_by <> '' AND outcome = 'delivered'", 2)
	assert.Equal(t, "Nothing to do", support.open(oncall.Replay.Path).text(".empty h2"))
	assert.Equal(t, 2, w.Count("SELECT count(*) FROM audit_entries WHERE action LIKE '%many' AND detail = '2'"))
}
