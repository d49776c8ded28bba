//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/handlers/notify"
	"payonce/models/gateway"
	"payonce/models/usage"
	"payonce/web/apptest"
)

// traffic is a merchant's load, through a balancer, with a count of all that PayOnce acknowledged.
type traffic struct {
	*site
	merchant *apptest.Merchant
	servers  []atomic.Pointer[process]

	begun, orders, events, notices, repeats atomic.Int64
	stopping                                atomic.Bool
	clients                                 sync.WaitGroup
}

func newTraffic(s *site, servers int) *traffic {
	load := &traffic{site: s, servers: make([]atomic.Pointer[process], servers)}
	var turn atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: load.servers[int(turn.Add(1))%servers].Load().Listen})
		},
		ModifyResponse: func(response *http.Response) error {
			if strings.HasPrefix(response.Request.URL.Path, notify.Prefix) && response.StatusCode == http.StatusOK {
				load.notices.Add(1)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	s.t.Cleanup(front.Close)
	s.installation = s.with("PAYONCE_PUBLIC_URL=" + front.URL)
	for n := range load.servers {
		load.servers[n].Store(s.start("serve"))
	}
	load.merchant = apptest.NewMerchant(s.t, front.URL, s.credentials)
	return load
}

// begin starts clients that each make a deduction and report a usage event, over and over.
func (l *traffic) begin(clients int) {
	for range clients {
		l.clients.Go(func() {
			for ctx := l.t.Context(); !l.stopping.Load() && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				name := fmt.Sprint("n", l.begun.Add(1))
				l.insist(ctx, &l.orders, "/v1/orders", apptest.Request(name, gateway.MethodAgreement))
				l.insist(ctx, &l.events, "/v1/usage-events", api.UsageEvents{Events: []usage.Event{apptest.Use(usage.EventID(name), "user", 10)}})
			}
		})
	}
	l.t.Cleanup(l.clients.Wait)
}

// insist repeats a request unchanged until it is acknowledged, and never after that.
func (l *traffic) insist(ctx context.Context, acknowledged *atomic.Int64, path string, body any) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		answer, err := l.merchant.Try(http.MethodPost, path, body)
		if err == nil && answer.Status < http.StatusInternalServerError {
			assert.Less(l.t, answer.Status, http.StatusMultipleChoices, "%s", answer.Body)
			acknowledged.Add(1)
			return
		}
		l.repeats.Add(1)
	}
}

func (l *traffic) awaitOrders(more int64) {
	l.t.Helper()
	goal := l.orders.Load() + more
	eventually(l.t, func() bool { return l.orders.Load() >= goal })
}

// judge ends the load, and holds the database to the sandbox's book and to what was acknowledged.
func (l *traffic) judge() {
	l.t.Helper()
	l.stopping.Store(true)
	l.clients.Wait()
	l.database.Reset()
	told := func() (n int) {
		l.paidEvents.Range(func(_, _ any) bool { n++; return true })
		return n
	}
	// An order whose every resend was struck stays open until it expires, with no money taken.
	eventually(l.t, func() bool {
		taken := len(l.alipay.Book())
		return l.count("SELECT count(*) FROM orders WHERE status <> 'paid' AND (next_step = 'send' OR sends < 4)") == 0 &&
			l.count("SELECT count(*) FROM orders WHERE status = 'paid'") == taken && told() == taken
	})
	book, numbers := l.alipay.Book(), map[string]bool{}
	for _, payment := range book {
		require.False(l.t, numbers[payment.OutTradeNo], "charged twice: %s", payment.OutTradeNo)
		numbers[payment.OutTradeNo] = true
		require.Equal(l.t, 1, l.count(`SELECT count(*) FROM orders JOIN ledger_entries ON order_id = orders.id
			WHERE status = 'paid' AND out_trade_no = '`+payment.OutTradeNo+"'"), "grants of %s", payment.OutTradeNo)
	}
	assert.EqualValues(l.t, l.orders.Load(), l.count("SELECT count(*) FROM orders"))
	assert.EqualValues(l.t, l.events.Load(), l.count("SELECT count(*) FROM usage_entries"))
	assert.LessOrEqual(l.t, int(l.notices.Load()), l.count("SELECT count(*) FROM notifications WHERE verified"))
	l.run("verify")
	l.t.Logf("%d orders, %d usage events and %d notifications acknowledged; %d payments in the book; %d requests repeated",
		l.orders.Load(), l.events.Load(), l.notices.Load(), len(book), l.repeats.Load())
}
