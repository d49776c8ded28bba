package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/store/embedded"
	"payonce/models/subscription"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// clients is the number of connections, for PayOnce and pgbench alike.
const clients = 32

// BenchmarkThroughput times a real server on a durable database, as ratios to pgbench's TPC-B on the same one.
// Run it with -benchtime 1x.
func BenchmarkThroughput(b *testing.B) {
	const payments, reads = 6000, 40_000
	i, database := durableInstallation(b)
	tpcb := pgbench(b, database)

	_, alipay := apptest.StartAlipay(b, sandbox.Options{})
	apptest.Background(b, func(ctx context.Context) error { alipay.Run(ctx); return nil })
	var told sync.WaitGroup
	credentials := i.addMerchant(alipay, "--webhook-url", receiveWebhooks(b, func(string, payment.OrderView) { told.Done() }))
	merchant := apptest.NewMerchant(b, i.start("serve").URL, credentials)
	orders := make([]payment.OrderView, payments)

	report := func(unit string, count int, start time.Time) {
		perSecond := float64(count) / time.Since(start).Seconds()
		b.ReportMetric(perSecond, unit+"/s")
		b.ReportMetric(perSecond/tpcb, unit+"/tpcb")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(tpcb, "tpcb/s")

	start := time.Now()
	told.Add(payments)
	inParallel(payments, func(n int) {
		orders[n] = merchant.Create(apptest.Request(fmt.Sprint("order-", n), gateway.MethodQR))
		assert.NoError(b, alipay.Pay(orders[n].PayURL))
	})
	told.Wait()
	report("payments", payments, start)

	conn, err := pgx.Connect(b.Context(), database)
	require.NoError(b, err)
	defer conn.Close(b.Context())
	seedSubscribers(b, merchant, conn, alipay, payments)
	membership := func(n int) string { return fmt.Sprintf("/v1/customers/subscriber-%d/membership", n) }
	require.True(b, apptest.Read[subscription.Membership](merchant, membership(0)).Entitled)

	for unit, path := range map[string]func(n int) string{
		"order-reads":      func(n int) string { return "/v1/orders/" + string(orders[n].ID) },
		"balance-reads":    func(n int) string { return "/v1/customers/" + string(orders[n].Customer) + "/balances" },
		"membership-reads": membership,
	} {
		start = time.Now()
		inParallel(reads, func(n int) {
			assert.Equal(b, http.StatusOK, merchant.Call(http.MethodGet, path(n%payments), nil).Status)
		})
		report(unit, reads, start)
	}
	require.Len(b, alipay.Book(), payments)
	i.run("verify")
}

// durableInstallation has a database with fsync on, whose URL it also returns.
func durableInstallation(b *testing.B) (installation, string) {
	dataDir := b.TempDir()
	database, err := embedded.Open(b.Context(), dataDir, slog.New(slog.DiscardHandler))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, database.Close()) })
	return installation{b, []string{"PAYONCE_DATA_DIR=" + dataDir}}, database.URL()
}

// seedSubscribers adds members whose first period, paid elsewhere, ends in a day. Each has had the notice,
// and is charged as soon as its due_at is set to its next_charge_at.
func seedSubscribers(b *testing.B, merchant *apptest.Merchant, conn *pgx.Conn, alipay *sandbox.Alipay, count int) {
	// Unlike a month, 30 days can end on any date.
	plan, end := apptest.Monthly("pro"), time.Now().Add(apptest.Day).Truncate(time.Second)
	plan.Every = clock.Interval{Unit: clock.Days, Count: 30}
	merchant.AddPlan(plan)
	for n := range count {
		alipay.AddSigned(sandbox.PeriodicAgreement{
			AppID: testAppID, No: fmt.Sprint("signed", n), ExternalNo: fmt.Sprint("out", n), Amount: plan.Amount, Every: plan.Every, NextDay: clock.DayOf(end),
		})
	}
	args := pgx.NamedArgs{
		"count": count, "start": plan.Every.After(end, -1), "end": end, "day": string(clock.DayOf(end)),
		"rule":  gateway.Rule{Kind: gateway.Periodic, Amount: plan.Amount, Every: plan.Every, FirstDay: clock.DayOf(end)},
		"grace": end.Add(subscription.DefaultPolicy().Grace),
	}
	const each = ` FROM channels AS c, generate_series(0, @count - 1) AS n,
		LATERAL (SELECT 'sub_' || left(md5('s' || n), 26) AS sub, 'agr_' || left(md5('a' || n), 26) AS agr) AS ids`
	for _, statement := range []string{
		`INSERT INTO agreements (id, merchant_id, customer, channel_id, reference, digest, out_no, rule, held_by, token, return_url, sign_url, sign_qr,
			created_at, sign_by, status, no, payer, next_day, signed_at, end_reason, checked_at, checks, last_outcome, last_code)
		SELECT agr, c.merchant_id, 'subscriber-' || n, c.id, agr, '', 'out' || n, @rule, sub, md5(agr), '', '', '',
			@start, @start, 'active', 'signed' || n, '', @day, @start, '', @start, 0, '', ''` + each,
		`INSERT INTO subscriptions (id, merchant_id, customer, channel_id, subscription_no, digest, product, token, return_url, trial_days, created_at,
			status, plan, paid_plan, next_plan, agreement_id, agreements, automatic, started_at, anchor, anchor_period, paid_from, paid_until, grace_until,
			period, tries, deductions, notice, noticed_at, order_open, next_charge_at, end_reason, due_at)
		SELECT sub, c.merchant_id, 'subscriber-' || n, c.id, sub, '', 'membership', md5(sub), '', 0, @start,
			'active', 'pro', 'pro', 'pro', agr, 1, true, @start, @start, 1, @start, @end, @grace,
			2, 0, 0, 'automatic', now() - interval '5 days', false, now(), '', @end` + each,
		`INSERT INTO subscription_periods (subscription_id, no, plan, starts_at, ends_at, settled_at) SELECT sub, 1, 'pro', @start, @end, @start` + each,
		`INSERT INTO history_entries (merchant_id, record_id, what, detail, reason, evidence, actor_kind, actor_name, at)
		SELECT merchant_id, id, 'subscription.upcoming', notice, '', '', 'engine', '', noticed_at FROM subscriptions`,
		"ANALYZE agreements, subscriptions, subscription_periods, history_entries",
	} {
		_, err := conn.Exec(b.Context(), statement, args)
		require.NoError(b, err)
	}
}

func inParallel(count int, task func(n int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range clients {
		workers.Go(func() {
			for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
				task(n - 1)
			}
		})
	}
	workers.Wait()
}

// pgbench returns TPC-B transactions a second, at scale 32 with prepared statements.
func pgbench(b *testing.B, url string) float64 {
	binaries, err := embedded.FindBinaries(b.Context(), embedded.AnyMajor)
	require.NoError(b, err)
	run := func(args ...string) []byte {
		output, err := exec.Command(binaries.Path("pgbench"), append(args, url)...).CombinedOutput()
		require.NoError(b, err, "%s", output)
		return output
	}
	run("--initialize", "--quiet", "--scale=32")
	output := run("--protocol=prepared", fmt.Sprint("--client=", clients), "--jobs=2", "--time=15")
	run("--initialize", "--init-steps=d")
	perSecond, err := strconv.ParseFloat(string(regexp.MustCompile(`tps = ([\d.]+)`).FindSubmatch(output)[1]), 64)
	require.NoError(b, err)
	return perSecond
}
