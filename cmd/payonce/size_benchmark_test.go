package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/store/storetest"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// BenchmarkSize measures the bytes of tables and indexes that a payment and a usage event leave. Run it with -benchtime 1x.
func BenchmarkSize(b *testing.B) {
	const payments, batches = 2000, 100
	database := storetest.URL(b)
	i := external(b, database)
	_, alipay := apptest.StartAlipay(b, sandbox.Options{})
	apptest.Background(b, func(ctx context.Context) error { alipay.Run(ctx); return nil })
	var told sync.WaitGroup
	credentials := i.addMerchant(alipay, "--webhook-url", receiveWebhooks(b, func(string, payment.OrderView) { told.Done() }))
	merchant := apptest.NewMerchant(b, i.start("serve").URL, credentials)
	merchant.Price(usage.InputTokens, "1", 1000)
	conn, err := pgx.Connect(b.Context(), database)
	require.NoError(b, err)
	defer conn.Close(b.Context())
	read := func(query string) (n float64) {
		require.NoError(b, conn.QueryRow(b.Context(), query).Scan(&n))
		return n
	}
	// Finished jobs are deleted, so they are left out.
	const size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname NOT LIKE 'river%'"
	const written = "SELECT pg_current_wal_lsn() - '0/0'"
	measure := func(unit string, count float64, work func()) {
		sizeBefore, walBefore := read(size), read(written)
		work()
		b.ReportMetric((read(size)-sizeBefore)/count, "B/"+unit)
		b.ReportMetric((read(written)-walBefore)/count, "WAL-B/"+unit)
	}
	b.ReportMetric(0, "ns/op")

	measure("payment", payments, func() {
		told.Add(payments)
		inParallel(payments, func(n int) {
			assert.NoError(b, alipay.Pay(merchant.Create(apptest.Request(fmt.Sprint("order-", n), gateway.MethodQR)).PayURL))
		})
		told.Wait()
		time.Sleep(time.Second) // the last deliveries are being recorded
	})
	b.ReportMetric(read("SELECT (SELECT sum(pg_column_size(reply)) FROM attempts) + (SELECT sum(pg_column_size(payload)) FROM notifications)")/payments, "payload-B/payment")
	measure("event", batches*usage.MaxBatch, func() {
		for range batches {
			events := make([]usage.Event, usage.MaxBatch)
			for n := range events {
				events[n] = apptest.Use(usage.EventID(rand.Text()), ledger.Customer(fmt.Sprint("order-", n)), 100)
			}
			merchant.Record(events...)
		}
	})
}
