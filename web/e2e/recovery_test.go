package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/recovery"
	"payonce/models/refund"
	"payonce/models/rekey"
	"payonce/models/secret"
	"payonce/models/staff"
	"payonce/models/store"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (w world) recoverDue() recovery.Progress {
	w.T.Helper()
	require.NoError(w.T, w.Recovery.Pass(w.T.Context()))
	progress, err := w.Recovery.Progress(w.T.Context())
	require.NoError(w.T, err)
	unfinished, err := w.Recovery.Unfinished(w.T.Context())
	require.NoError(w.T, err)
	require.Equal(w.T, progress.Unfinished, unfinished)
	return progress
}

func TestARecoveryWaitsForEveryAnswerAndBillThenLiftsOnlyItsOwnStops(t *testing.T) {
	w := newWorld(t)
	ctx, since := t.Context(), w.Clock.Now()
	w.Subscribe("member")
	w.Alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	waiting := w.Create(apptest.Request("waiting", gateway.MethodQR))
	w.always("refunded", sandbox.Refund, sandbox.LoseReply)
	sent := w.approve(w.request(w.paid("refunded"), 30_00))
	w.Advance(time.Second)
	_, err := w.Halts.Stop(ctx, apptest.Operator, halt.Agents, "an agent ran wild")
	require.NoError(t, err)
	require.NoError(t, w.Alipay.Pay(waiting.PayURL))
	require.NoError(t, w.Alipay.UnsignInApp(column[string](w, "SELECT no FROM agreements")[0]))

	// A process that opens a marked database has the stops in place before it can serve.
	conn, err := store.Connect(ctx, w.Config.DatabaseURL)
	require.NoError(t, err)
	require.NoError(t, recovery.Mark(ctx, conn, since))
	require.NoError(t, conn.Close(ctx))
	other, err := app.Open(ctx, w.Config)
	require.NoError(t, err)
	require.NoError(t, other.Close())
	assert.Equal(t, 3, w.Count("SELECT count(*) FROM stops"))

	mend := w.always("waiting", sandbox.Query, sandbox.LoseRequest)
	progress := w.recoverDue()
	assert.Equal(t, []int{1, 0, 0, 1}, []int{progress.Orders, progress.Refunds, progress.Agreements, len(progress.Bills)})
	w.requireRefund(sent, refund.Succeeded)
	assert.Zero(t, w.Count("SELECT count(*) FROM agreements WHERE ended_at IS NULL"))

	mend()
	release := w.Alipay.WithholdBill(clock.DayOf(since))
	w.Clock.Advance(24 * time.Hour)
	progress = w.recoverDue()
	assert.Equal(t, []any{true, 0}, []any{progress.Unfinished, progress.Orders})
	w.requireStatus(waiting, payment.Paid)
	assert.Equal(t, 3, w.Count("SELECT count(*) FROM stops"))

	release()
	w.Clock.Advance(10 * time.Minute)
	assert.False(t, w.recoverDue().Unfinished)
	assert.Equal(t, []string{"agents"}, column[string](w, "SELECT switch FROM stops"))
	assert.Equal(t, []string{"refunds", "renewals"}, column[string](w, "SELECT target FROM audit_entries WHERE action = 'switch.start' ORDER BY 1"))
}

func TestAForgottenRefundThatIsKnownOnlyFromATotalCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.loseNotifications("a")
	request := deduction("a")
	request.Amount, request.Grants = 100_00, nil
	order := w.Create(request)
	first := w.approve(w.request(order, 30_00))
	w.Advance(time.Minute)
	second := w.approve(w.request(order, 10_00))
	w.Advance(time.Minute)
	w.forgetRefunds()
	tell := func(number gateway.RefundNo, total string) {
		w.notify(w.NotifyURL, w.notice(order, map[string]string{"notify_id": string(number) + total, "refund_fee": total, "out_biz_no": string(number)}))
	}
	tell(second.OutRequestNo, "40.00")
	require.Equal(t, 40_00, w.portalTotal(order))

	require.Equal(t, http.StatusCreated, w.Call(http.MethodPost, "/v1/refunds", refundOf(order, 30_00, "-0")).Status)
	w.approve(first)
	w.Advance(time.Second)
	tell(first.OutRequestNo, "30.00")
	w.Advance(time.Minute)
	assert.Equal(t, refund.CodeAlreadyRefunded, w.requireRefund(first, refund.Failed).FailureCode)
	tell(first.OutRequestNo, "40.00")
	assert.EqualValues(t, 40_00, w.requireStatus(order, payment.Paid).RefundedAmount)
	assert.Empty(t, w.reconcile(clock.DayOf(w.Clock.Now())))

	w.always("a", sandbox.Refund, sandbox.LoseReply)
	fresh := w.approve(w.request(order, 5_00))
	w.Advance(time.Minute)
	w.requireRefund(fresh, refund.Succeeded)
	assert.Equal(t, []money.Amount{30_00, 10_00, 5_00}, w.left(order))
}

func TestForgottenRefundsThatABillShowsCannotBeAskedForAgain(t *testing.T) {
	w := newWorld(t)
	w.loseNotifications("a")
	request := deduction("a")
	request.Amount, request.Grants = 100_00, nil
	order := w.Create(request)
	for _, amount := range []money.Amount{30_00, 10_00} {
		w.approve(w.request(order, amount))
		w.Advance(time.Minute)
	}
	w.forgetRefunds()
	w.reconcile(clock.DayOf(w.Clock.Now()))
	assert.Equal(t, 40_00, w.portalTotal(order))
	assert.Equal(t, http.StatusConflict, w.Call(http.MethodPost, "/v1/refunds", refundOf(order, 30_00, "-0")).Status)
	assert.Equal(t, http.StatusConflict, w.Call(http.MethodPost, "/v1/refunds", refundOf(order, 10_00, "-1")).Status)
}

func TestARotationResealsEverythingAndTheOldKeySealsNothingMore(t *testing.T) {
	w := newWorld(t)
	ctx, merchant, change := t.Context(), w.Account(), account.Change{By: apptest.Operator}
	w.AddProvider(sandbox.ModelOptions{}, account.ProviderDraft{})
	w.member(staff.Viewer)
	enrolled := w.member(staff.Finance)
	w.Exec("UPDATE staff_members SET sealed_totp_key = ? WHERE id = ?", w.Config.Key.Seal("staff totp key", []byte("SEED")), enrolled.ID)
	_, _, err := w.Directory.RotateWebhookSecret(ctx, change, merchant, time.Hour)
	require.NoError(t, err)
	settings := w.ChannelSettings(w.Merchant)
	settings.Alipay.AlipayPublicKey = apptest.SparePublicKeyText()
	require.NoError(t, w.Directory.RotateChannelKeys(ctx, change, merchant, "alipay", settings, time.Hour))
	before, err := w.Directory.WebhookKeys(w.Account())
	require.NoError(t, err)
	require.Len(t, before, 2)

	config := w.Config
	config.Key = secret.NewKey()
	require.NoError(t, rekey.Rotation{Old: w.Config.Key, New: config.Key, By: apptest.Operator}.Run(ctx, w.DB))
	_, _, err = w.Directory.RotateWebhookSecret(ctx, change, merchant, 0)
	require.ErrorContains(t, err, "the secret key has been rotated")

	restarted, err := app.Open(ctx, config)
	require.NoError(t, err)
	defer restarted.Close()
	merchant, err = restarted.Directory.Merchant(ctx, merchant.ID)
	require.NoError(t, err)
	after, err := restarted.Directory.WebhookKeys(merchant)
	require.NoError(t, err)
	assert.Equal(t, before, after)
	order, _, err := restarted.Payments.Create(ctx, account.Caller{Merchant: merchant, Actor: apptest.Operator}, deduction("a"))
	require.NoError(t, err)
	assert.Equal(t, payment.Paid, order.Status, "the reply is believed on the earlier gateway key")
	assert.Equal(t, 2, w.Count(`SELECT count(*) FROM (SELECT sealed_key FROM providers UNION ALL SELECT sealed_totp_key FROM staff_members) AS s
		WHERE starts_with(encode(sealed_key, 'hex'), ?)`, config.Key.ID()))
}
