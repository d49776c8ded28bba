//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/handlers/notify"
	"payonce/models/usage"
	"payonce/web"
	"payonce/web/apptest"
)

// stall sends the start of a request, and no more.
func stall(t *testing.T, server *process, start string) {
	conn, err := net.Dial("tcp", server.Listen)
	if assert.NoError(t, err) {
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = conn.Write([]byte(start)) // the server may have refused it already
	}
}

func TestPaymentsGoThroughSlowClientsHugeBodiesAndForgeries(t *testing.T) {
	apptest.OnlyIfLong(t, "half a minute, without -race")
	const forgeries, memoryLimitMB = 30_000, 512
	s := newSite(t)
	load := newTraffic(s, 1)
	server := load.servers[0].Load()
	load.merchant.Price(usage.InputTokens, "1", 1)
	var channel string
	require.NoError(t, s.database.QueryRow(t.Context(), "SELECT id FROM channels").Scan(&channel))
	load.begin(4)
	start := time.Now()
	survive := func(what string) {
		load.awaitOrders(20)
		t.Logf("after %s: peak %.0f MB, %d orders, %s", what, peakMB(t, server), load.orders.Load(), time.Since(start))
	}
	survive("no trouble")

	padding := strings.Repeat("x", 30<<10)
	head := "POST " + notify.Prefix + channel + " HTTP/1.1\r\nHost: test\r\nX-Padding: " + padding
	for n := range 4 * web.DefaultMaxConnections {
		stall(t, server, []string{head, head + "\r\nContent-Length: 65000\r\n\r\n" + padding + padding}[min(n/web.DefaultMaxConnections, 1)])
	}
	survive("slow clients")
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", server.command.Process.Pid))
	require.NoError(t, err)
	assert.Less(t, len(files), web.DefaultMaxConnections+100)

	var noise string
	for len(noise) < 8<<10 {
		noise += rand.Text()
	}
	var accepted atomic.Int64
	inParallel(forgeries, func(n int) {
		forged := fmt.Appendf(nil, "app_id=%s&out_trade_no=F%d&trade_status=TRADE_SUCCESS&total_amount=1.00&sign_type=RSA2&sign=AAAA&body=%s", testAppID, n, noise)
		if answer, err := apptest.PostForm("http://"+server.Listen+notify.Prefix+channel, forged); err == nil && string(answer.Body) == "success" {
			accepted.Add(1)
		}
	})
	assert.Zero(t, accepted.Load())
	survive("forgeries")

	direct := apptest.NewMerchant(t, "http://"+server.Listen, s.credentials)
	huge := apptest.Prompt("user", strings.Repeat("x", 19<<20), false)
	inParallel(200, func(n int) {
		path := []string{api.ChatPath, api.ChatPath, "/v1/usage-events", "/v1/orders", notify.Prefix + channel}[n%5]
		if answer, err := direct.Try(http.MethodPost, path, huge); err == nil {
			assert.Contains(t, []int{http.StatusNotFound, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests}, answer.Status, path)
		}
	})
	survive("huge bodies")

	assert.Less(t, peakMB(t, server), float64(memoryLimitMB))
	allowed, logged := 500+10*int(time.Since(start).Seconds()+1), s.count("SELECT count(*) FROM notifications WHERE NOT verified")
	assert.LessOrEqual(t, logged, allowed)
	load.judge()
	table := s.count("SELECT pg_total_relation_size('notifications')")
	server.kill()
	lines := strings.Count(server.log.String(), "notification rejected")
	assert.LessOrEqual(t, lines, allowed)
	t.Logf("%d forgeries left %d rows and %d log lines; the table has %d bytes and the log %d", forgeries, logged, lines, table, server.log.Len())
}
