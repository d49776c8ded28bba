package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/recon"
	"payonce/models/staff"
	"payonce/web/apptest"
	"payonce/web/demo"
)

func demoReconcileArgs(day clock.Day, more ...string) []string {
	return append([]string{"reconcile", "--merchant", "demo-ai", "--date", string(day), "--json"}, more...)
}

func (i installation) reconcileDemo(day clock.Day, more ...string) (report reconcileReport) {
	require.NoError(i.t, json.Unmarshal([]byte(i.run(demoReconcileArgs(day, more...)...)), &report))
	return report
}

// checkPast needs a login.
func (n *newcomer) checkPast(folder installation) {
	assert.Contains(n.t, n.visit("/orders?status=paid&day="+string(n.BillDay.Plus(-1)), nil).Find("tbody").Text(), "bill-shows-missed-payment")
	assert.Contains(n.t, n.visit("/invoices?state=valid", nil).Find("tbody").Text(), "示例科技有限公司")
	assert.Contains(n.t, n.visit("/invoices?state=needs_reversal", nil).Find("tbody").Text(), "个人")

	assert.Equal(n.t, recon.Signed, folder.reconcileDemo(n.BillDay.Plus(-2)).State)
	assert.Subset(n.t, folder.reconcileDemo(n.BillDay.Plus(-1)).kinds(),
		[]string{"missing_at_gateway true", "amount_mismatch true", "duplicate_payment true", "unknown_order true"})
	assert.Contains(n.t, folder.refused(demoReconcileArgs(n.BillDay)...), "has no bill")
	uploaded := folder.reconcileDemo(n.BillDay, "--file", n.BillFile)
	assert.Equal(n.t, reconcileReport{State: recon.Balanced, Rows: 3, Matched: 3, Discrepancies: []finding{}}, uploaded)
}

func TestTheDemosPastSurvivesAKillAndAStartDaysLater(t *testing.T) {
	apptest.OnlyIfLong(t, "several starts of the demo")
	t.Parallel()
	dir, firstDay := t.TempDir(), clock.DayOf(time.Now()).Plus(-4)
	folder := installation{t, []string{"PAYONCE_DATA_DIR=" + dir}}
	// This is what a first start leaves if it is stopped at once.
	var logins []demo.Login
	for _, role := range staff.Roles {
		logins = append(logins, demo.Login{Role: role, Email: string(role) + "@example.com", Password: "a long password"})
	}
	begun, err := json.Marshal(map[string]any{"logins": logins, "first_day": firstDay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "demo.json"), begun, 0o600))

	before := startDemo(t, folder)
	before.visit("/login", nil)
	before.awaitRecord("bill-misstates-amount")
	before.process.kill()

	n := startDemo(t, folder)
	require.Equal(t, firstDay.Plus(-1), n.BillDay)
	n.logIn(n.Logins[0])
	n.checkPast(folder)
	n.process.kill()
	assert.Empty(t, n.process.log.String())
	folder.run("verify")
}

func (n *newcomer) awaitRecord(text string) {
	eventually(n.t, func() bool {
		record, err := os.ReadFile(filepath.Join(n.DataDir, "demo.json"))
		require.NoError(n.t, err)
		return strings.Contains(string(record), text)
	})
}
