package pagetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/retention"
	"payonce/models/staff"
	"payonce/web/apptest"
)

func TestOldPayloadsAreClearedAndThePageSaysSo(t *testing.T) {
	w := newWorld(t)
	old, disputed := w.Create(apptest.Request("old", gateway.MethodAgreement)), w.Create(apptest.Request("disputed", gateway.MethodAgreement))
	_, err := w.Alipay.PayAgain(string(disputed.OutTradeNo))
	require.NoError(t, err)
	w.Advance(time.Minute)
	// Enough tries for three batches.
	w.Exec(`INSERT INTO webhook_deliveries (event_id, url, try, outcome, http_status, reply, duration, replayed_by, at)
		SELECT id, '', n, 'gave_up', 500, 'broken', 0, '', created_at FROM events, generate_series(1, 1200) AS n WHERE order_id = ? AND type = 'order.paid'`, old.ID)
	w.Clock.Advance(48 * time.Hour)
	w.Create(apptest.Request("young", gateway.MethodAgreement))
	w.Advance(time.Minute)

	sweep := func(keep retention.Days) (cleared []int) {
		require.NoError(t, retention.Sweeper{DB: w.DB, Clock: w.Clock, Keep: keep}.Sweep(t.Context()))
		for _, column := range []string{"attempts WHERE reply", "notifications WHERE payload", "webhook_deliveries WHERE reply"} {
			cleared = append(cleared, w.Count("SELECT count(*) FROM "+column+" = ?", retention.Cleared))
		}
		return cleared
	}
	assert.Equal(t, []int{0, 0, 0}, sweep(retention.ForEver))
	assert.Equal(t, []int{0, 0, 0}, sweep(3))
	assert.Equal(t, []int{1, 1, 1199}, sweep(1))
	w.Exec("DELETE FROM webhook_deliveries WHERE try < 1199")

	admin := member(w, staff.Admin)
	shown := admin.get("/orders/" + string(old.ID))
	assert.Contains(t, shown.text(".payload"), "Cleared, as it was older than the retention period")
	assert.Contains(t, shown.text(".payload"), "total_amount", "what was sent stays")
	assert.NotContains(t, shown.source, retention.Cleared)
	assert.NotContains(t, admin.get("/orders/"+string(disputed.ID)).text(".payload"), "Cleared")

	w.Clock.Advance(48 * time.Hour)
	assert.Equal(t, []int{2, 2, 1}, sweep(1))
	w.Verify()
}
