package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/recovery"
	"payonce/models/refund"
	"payonce/models/store/embedded"
	"payonce/models/store/storetest"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (i installation) recovery(args ...string) (progress recovery.Progress) {
	i.t.Helper()
	require.NoError(i.t, json.Unmarshal([]byte(i.run(append(args, "--json")...)), &progress))
	return progress
}

// askAndApprove sends the requests, and has finance approve each that is stored.
func askAndApprove(t *testing.T, server *process, merchant *apptest.Merchant, requests []refund.Request) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	post := func(path string, fields url.Values) {
		response, err := browser.PostForm(server.URL+path, fields)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusSeeOther, response.StatusCode)
	}
	post("/login", url.Values{"email": {"finance@example.com"}, "password": {"correct horse"}})
	for _, request := range requests {
		if answer := merchant.Call(http.MethodPost, "/v1/refunds", request); answer.Status != http.StatusConflict {
			post("/refunds/"+string(apptest.Decode[refund.View](t, answer, http.StatusCreated).ID)+"/approve", nil)
		}
	}
}

func TestARestoreChargesAndRefundsNobodyTwiceAndLosesNoPayment(t *testing.T) {
	const refunds, whole = 8, 2
	payments := 100
	if apptest.Long() {
		payments = 1000
	}
	s := newSite(t)
	s.alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	_, stderr, err := s.try("correct horse", "staff", "add", "finance@example.com", "--role", "finance", "--password-stdin")
	require.NoError(t, err, stderr)
	server, merchant := s.serve()
	day := awayFromMidnight()
	waiting := merchant.Create(apptest.Request("waiting", gateway.MethodQR))
	file := filepath.Join(t.TempDir(), "payonce.backup")
	assert.Contains(t, s.run("backup", file), "The secret key is NOT in the backup")

	require.NoError(t, s.alipay.Pay(waiting.PayURL))
	pay := func(merchant *apptest.Merchant, n int) payment.OrderView {
		return merchant.Create(apptest.Request(fmt.Sprint("o", n), gateway.MethodAgreement))
	}
	orders := make([]payment.OrderView, payments)
	inParallel(payments, func(n int) { orders[n] = pay(merchant, n) })
	var requests []refund.Request
	for n, order := range orders[:refunds] {
		requests = append(requests, refund.Request{RefundNo: refund.No(order.OrderNo), OrderID: order.ID, Amount: 500, Reason: "asked by the buyer"})
		if n < whole {
			requests[n].Amount = order.Amount
		}
	}
	askAndApprove(t, server, merchant, requests)
	eventually(t, func() bool { return s.count("SELECT count(*) FROM refunds WHERE status = 'succeeded'") == refunds })
	server.kill()
	book := s.alipay.Book()
	require.Len(t, book, payments+1)

	for name, step := range map[string]int{"all is replayed": 1, "half is replayed": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if step == 1 {
				apptest.OnlyIfLong(t, "a second restore")
			}
			databaseURL := storetest.EmptyURL(t)
			restored := &site{installation: installation{t, s.env}.with("PAYONCE_DATABASE_URL=" + databaseURL), credentials: s.credentials}
			pool, err := pgxpool.New(t.Context(), databaseURL)
			require.NoError(t, err)
			t.Cleanup(pool.Close)
			restored.database = pool
			begun := restored.recovery("restore", file)
			assert.Equal(t, []any{true, 1}, []any{begun.Unfinished, begun.Orders})

			server, merchant := restored.serve()
			inParallel(payments/step, func(n int) { pay(merchant, n*step) })
			eventually(t, func() bool {
				return restored.count("SELECT count(*) FROM orders WHERE status IN ('processing', 'pending', 'unconfirmed')") == 0
			})
			var replayed []refund.Request
			for n := 0; n < refunds; n += step {
				replayed = append(replayed, requests[n])
			}
			askAndApprove(t, server, merchant, replayed)
			assert.Equal(t, 3, restored.count("SELECT count(*) FROM stops"))

			for _, awaited := range begun.Bills {
				bill, err := s.alipay.Bill(testPID, awaited.Day)
				require.NoError(t, err)
				restored.reconcile(awaited.Day, restored.file(string(bill)))
			}
			eventually(t, func() bool { return !restored.recovery("recovery", "step").Unfinished })
			assert.Zero(t, restored.count("SELECT count(*) FROM stops WHERE switch <> 'renewals'"))
			assert.Equal(t, step-1, restored.count("SELECT count(*) FROM stops"), "renewals wait for a person while a payment has no order")
			askAgain := merchant.Call(http.MethodPost, "/v1/refunds", requests[whole])
			assert.Contains(t, []int{http.StatusOK, http.StatusConflict}, askAgain.Status)
			eventually(t, func() bool { return restored.count("SELECT count(*) FROM orders WHERE status = 'refunding'") == 0 })

			assert.Equal(t, book, s.alipay.Book(), "nothing more was charged or refunded")
			var back, beforeAPerson int
			for _, taken := range book {
				var refunded *money.Amount
				var raised bool
				require.NoError(t, pool.QueryRow(t.Context(), `SELECT (SELECT refunded_amount FROM receipts WHERE trade_no = $1 AND surplus = ''),
					EXISTS (SELECT FROM discrepancies WHERE trade_no = $1 AND kind = 'unknown_order' AND resolved_at IS NULL)`, taken.TradeNo).Scan(&refunded, &raised))
				if refunded != nil {
					back++
					assert.Equal(t, taken.Refunded, *refunded, taken.OutTradeNo)
				} else if raised {
					beforeAPerson++
				}
			}
			t.Logf("%s: %d payments are back, and %d are before a person", day, back, beforeAPerson)
			assert.Equal(t, []int{payments/step + 1, payments - payments/step}, []int{back, beforeAPerson})
			restored.run("verify")
		})
	}
}

func TestAnEmbeddedDatabaseIsRotatedBackedUpAndRestored(t *testing.T) {
	apptest.OnlyIfLong(t, "two durable clusters")
	t.Parallel()
	oldDir, newDir, file := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "a backup")
	old, fresh := installation{t, []string{"PAYONCE_DATA_DIR=" + oldDir}}, installation{t, []string{"PAYONCE_DATA_DIR=" + newDir}}
	old.run("merchant", "add", "acme")
	assert.Contains(t, old.run("backup", file), embedded.KeyPath(oldDir))
	assert.Contains(t, old.refused("restore", file), "copy secret.key into a new folder")

	server := old.start("serve")
	var result rotated
	require.NoError(t, json.Unmarshal([]byte(old.run("secret", "rotate", "--json")), &result))
	require.Error(t, server.wait())
	assert.Contains(t, server.log.String(), "the secret key has been rotated")
	assert.Contains(t, old.refused("restore", file), filepath.Base(result.OldKeyIn))

	// As a crash just after the commit leaves the folder.
	require.NoError(t, os.Rename(embedded.KeyPath(oldDir), embedded.KeyPath(oldDir)+".next"))
	require.NoError(t, os.Rename(result.OldKeyIn, embedded.KeyPath(oldDir)))
	old.run("webhook", "rotate", "--merchant", "acme")

	assert.Contains(t, fresh.refused("restore", file), "nothing was changed")
	left, err := os.ReadDir(newDir)
	require.NoError(t, err)
	assert.Empty(t, left)
	require.NoError(t, os.Rename(result.OldKeyIn, embedded.KeyPath(newDir)))
	t.Log(fresh.run("restore", file))
	assert.Contains(t, fresh.run("switch"), "restored from a backup")
	assert.False(t, fresh.recovery("recovery", "abandon", "--reason", "a rehearsal").Unfinished)
	assert.Contains(t, fresh.refused("recovery", "begin", "--since", "yesterday"), "--since must be a date and time")
	assert.Contains(t, fresh.refused("recovery", "begin", "--since", "2999-01-01 00:00"), "--since must be a moment in the past")
	assert.True(t, fresh.recovery("recovery", "begin", "--since", "2026-01-01T00:00:00Z").Unfinished)
}

func TestAGivenKeyIsReplacedByOneThatIsPrintedOrRead(t *testing.T) {
	t.Parallel()
	first := external(t, storetest.URL(t))
	var result rotated
	require.NoError(t, json.Unmarshal([]byte(first.run("secret", "rotate", "--json")), &result))
	assert.Contains(t, first.refused("recovery"), "is not the key")
	third := fmt.Sprintf("%064d", 3)
	stdout, stderr, err := first.with("PAYONCE_SECRET_KEY="+result.SecretKey).try(third+"\r\n", "secret", "rotate", "--new-key-stdin")
	require.NoError(t, err, stderr)
	assert.NotContains(t, stdout, third)
	assert.Nil(t, first.with("PAYONCE_SECRET_KEY="+third).recovery("recovery").Recovery)
}
