package pagetest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/alert"
	"payonce/models/desk"
	"payonce/models/staff"
)

func TestTheAlertsPageShowsEachKindItsRunbookAndItsDelivery(t *testing.T) {
	w := newWorld(t)
	viewer := member(w, staff.Viewer).with("Accept-Language", "en")
	assert.Contains(t, viewer.open(alert.Path).text("main"), "may be out of date")
	require.NoError(t, w.Alerts.Evaluate(t.Context()))
	assert.Contains(t, viewer.open(alert.Path).text("#firing"), "Nothing is firing")

	for _, kind := range alert.Kinds {
		w.Exec(`INSERT INTO alerts (kind, subject, merchant_id, records, detail, since, fired_at)
			SELECT ?, 'refunds', CASE WHEN ? THEN id END, 2, '<b>x</b>', now(), now() FROM merchants`, kind, kind != alert.VerifyBreach && kind != alert.SwitchLeftOn)
	}
	w.Exec(`INSERT INTO alert_messages (alert_id, destination, news, failure, created_at, due_at)
		SELECT id, 'on-call', 'firing', 'HTTP 502', now(), now() FROM alerts WHERE kind = 'overdue_bill'`)
	w.Exec("UPDATE alerts SET clear_since = now(), resolved_at = now() WHERE kind = 'overdue_bill'")
	assert.NotContains(t, viewer.with("Accept-Language", "zh").open(alert.Path).text("main"), "⟦")
	shown := viewer.open(alert.Path)
	assert.Len(t, shown.texts("#firing article"), len(alert.Kinds)-1)
	assert.Contains(t, shown.text("#firing"), "Never order again")
	assert.Zero(t, shown.Find("article b").Length())
	assert.Regexp(t, "Not delivered yet.*on-call.*HTTP 502", shown.text("#recent"))
	for _, link := range shown.Find("article a").EachIter() {
		if href := link.AttrOr("href", ""); strings.Contains(href, "?") {
			viewer.open(href)
		}
	}

	board, err := desk.New(w.DB, w.Clock).Alerts(desk.LimitedTo(t.Context(), []account.MerchantID{w.Account().ID + 1}))
	require.NoError(t, err)
	require.Len(t, board.Firing, 1, "another merchant's staff see only what concerns everyone")
	assert.Equal(t, alert.SwitchLeftOn, board.Firing[0].Kind)
	assert.Empty(t, board.Recent)
}
