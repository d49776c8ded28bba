//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

var (
	renewalCount = flag.Int("renewals.count", 100_000, "subscriptions that fall due at once in BenchmarkRenewals")
	renewalRate  = flag.Int("renewals.rate", account.DefaultRateLimit, "the channel's rate limit in BenchmarkRenewals")
	renewalsAll  = flag.Bool("renewals.all", false, "run BenchmarkRenewals to the end, and check one charge each")
)

const (
	waveWatch = 30 * time.Second
	// waveEarly is when the early memory is read: the pools are full by then.
	waveEarly  = 5 * time.Second
	idleOrders = 200
	buyerGap   = 25 * time.Millisecond
)

// BenchmarkRenewals has a real server on a durable database renew subscriptions that all fall due at once,
// while a buyer makes one order after another. Run it with -benchtime 1x.
func BenchmarkRenewals(b *testing.B) {
	i, database := durableInstallation(b)
	i = i.with("PAYONCE_DEDUCTION_FROM=0s", "PAYONCE_DEDUCTION_UNTIL=24h", "PAYONCE_LOG_LEVEL=warn")
	_, alipay := apptest.StartAlipay(b, sandbox.Options{})
	apptest.Background(b, func(ctx context.Context) error { alipay.Run(ctx); return nil })
	credentials := i.addMerchant(alipay, "--webhook-url", receiveWebhooks(b, func(string, payment.OrderView) {}))
	i.run("channel", "change", "--merchant", "acme", "--rate-limit", strconv.Itoa(*renewalRate))
	server := i.start("serve")
	merchant := apptest.NewMerchant(b, server.URL, credentials)
	conn, err := pgx.Connect(b.Context(), database)
	require.NoError(b, err)
	defer conn.Close(b.Context())
	seedSubscribers(b, merchant, conn, alipay, *renewalCount)
	_, err = conn.Exec(b.Context(), "CHECKPOINT")
	require.NoError(b, err)

	var calls backgroundCalls
	alipay.OnRequest(calls.note)
	bought := 0
	buyWhile := func(more func(made int) bool) (took []time.Duration) {
		for ; more(len(took)); time.Sleep(buyerGap) {
			bought++
			start := time.Now()
			order := merchant.Create(apptest.Request(fmt.Sprint("buyer-", bought), gateway.MethodQR))
			took = append(took, time.Since(start))
			// An order left unpaid would be queried, out of the wave's rate limit.
			require.NoError(b, alipay.Pay(order.PayURL))
		}
		slices.Sort(took)
		return took
	}
	buyWhile(func(made int) bool { return made < idleOrders/4 })
	idle := buyWhile(func(made int) bool { return made < idleOrders })

	_, err = conn.Exec(b.Context(), "UPDATE subscriptions SET due_at = next_charge_at")
	require.NoError(b, err)
	start, early := time.Now(), 0.0
	busy := buyWhile(func(int) bool {
		if time.Since(start) < waveEarly {
			early = peakMB(b, server)
		}
		deductions, quiet := calls.progress(start)
		require.Less(b, quiet, patience, "the wave has stalled after %d deductions", deductions)
		return deductions < *renewalCount && (*renewalsAll || time.Since(start) < waveWatch)
	})
	count := func(query string) (n int) {
		require.NoError(b, conn.QueryRow(b.Context(), query).Scan(&n))
		return n
	}
	const renewed = "SELECT count(*) FROM subscription_periods WHERE no = 2"

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(count(renewed))/time.Since(start).Seconds(), "renewals/s")
	b.ReportMetric(float64(calls.mostInASecond()), "peak-calls/s")
	b.ReportMetric(float64(*renewalRate), "limit-calls/s")
	b.ReportMetric(early, "early-MB")
	b.ReportMetric(peakMB(b, server), "peak-MB")
	for name, percent := range map[string]int{"p50": 50, "p95": 95} {
		before, during := idle[len(idle)*percent/100], busy[len(busy)*percent/100]
		b.ReportMetric(before.Seconds()*1000, name+"-idle-ms")
		b.ReportMetric(during.Seconds()*1000, name+"-wave-ms")
		b.ReportMetric(float64(during)/float64(before), name+"-wave/idle")
	}
	if !*renewalsAll {
		return
	}
	eventually(b, func() bool { return count(renewed) == *renewalCount })
	for n := range *renewalCount {
		signed, _ := alipay.Signed(fmt.Sprint("signed", n))
		require.Equal(b, 1, signed.Deductions, "subscriber %d", n)
	}
	require.Len(b, alipay.Book(), *renewalCount+bought)
	i.run("verify")
}

// backgroundCalls are the gateway calls that the rate limit covers: all but a buyer's own.
type backgroundCalls struct {
	mu         sync.Mutex
	at         []time.Time
	deductions int
	deductedAt time.Time
}

func (c *backgroundCalls) note(request sandbox.Request, stage sandbox.Stage) {
	charge := request.Operation == sandbox.Charge
	if stage != sandbox.Before || (charge && request.Agreement == "") {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at = append(c.at, time.Now()); charge {
		c.deductions, c.deductedAt = c.deductions+1, time.Now()
	}
}

func (c *backgroundCalls) progress(start time.Time) (deductions int, quiet time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deductions, time.Since(clock.Latest(start, c.deductedAt))
}

// mostInASecond slides its window, so it finds a burst wherever that falls.
func (c *backgroundCalls) mostInASecond() (most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := 0
	for last, at := range c.at {
		for at.Sub(c.at[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMB is the most memory that a running process has had resident.
func peakMB(b testing.TB, of *process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", of.command.Process.Pid))
	require.NoError(b, err)
	kB, err := strconv.ParseFloat(string(highWater.FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kB / 1024
}
