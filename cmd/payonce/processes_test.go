package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/store/storetest"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// site is one database and one sandbox, for any number of servers.
type site struct {
	installation
	alipay      *sandbox.Alipay
	credentials account.Credentials
	database    *pgxpool.Pool
	// paidEvents holds the webhook-id of each order.paid that the merchant received.
	paidEvents sync.Map
}

func newSite(t *testing.T) *site {
	t.Parallel()
	databaseURL := storetest.URL(t)
	return siteOf(t, external(t, databaseURL), databaseURL)
}

// siteOf sets an installation up. databaseURL is the test's own way to its database.
func siteOf(t *testing.T, i installation, databaseURL string) *site {
	s := &site{installation: i.with("PAYONCE_GATEWAY_TOTAL_TIMEOUT=3s", "PAYONCE_DATABASE_CONNECTIONS=8")}
	_, s.alipay = apptest.StartAlipay(t, sandbox.Options{Hang: time.Minute, RedeliveryGaps: []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second}})
	apptest.Background(t, func(ctx context.Context) error { s.alipay.Run(ctx); return nil })
	s.credentials = s.addMerchant(s.alipay, "--webhook-url", receiveWebhooks(t, func(id string, order payment.OrderView) {
		if order.Status == payment.Paid {
			s.paidEvents.Store(id, true)
		}
	}))
	var err error
	s.database, err = pgxpool.New(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(s.database.Close)
	return s
}

// serve starts a server on a port of its own, behind the public URL if one is set.
func (s *site) serve() (*process, *apptest.Merchant) {
	p := s.start("serve")
	return p, apptest.NewMerchant(s.t, "http://"+p.Listen, s.credentials)
}

func (s *site) count(query string) (n int) {
	require.NoError(s.t, s.database.QueryRow(s.t.Context(), query).Scan(&n))
	return n
}

// lockOrders makes every write to an order wait, which holds a server at that step.
func (s *site) lockOrders() (unlock func()) {
	tx, err := s.database.Begin(s.t.Context())
	if assert.NoError(s.t, err) {
		_, err = tx.Exec(s.t.Context(), "SELECT FROM orders FOR UPDATE")
		assert.NoError(s.t, err)
	}
	return func() { assert.NoError(s.t, tx.Rollback(s.t.Context())) }
}

func (s *site) awaitBlockedWrite() {
	eventually(s.t, func() bool {
		return s.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})
}

// requirePaidOnce waits, asking PayOnce for nothing, until the merchant hears that the one order is paid.
func (s *site) requirePaidOnce(merchant *apptest.Merchant) {
	s.t.Helper()
	events := func() (n int) {
		s.paidEvents.Range(func(_, _ any) bool { n++; return true })
		return n
	}
	eventually(s.t, func() bool { return events() > 0 })
	assert.Equal(s.t, 1, events())
	assert.Len(s.t, s.alipay.Book(), 1)
	assert.EqualValues(s.t, "1000", merchant.Credits("a"))
	assert.Zero(s.t, s.count("SELECT count(*) FROM transitions WHERE to_status IN ('failed', 'closed')"))
	s.run("verify")
}

func TestFiftyCreatesOverTwoProcessesMakeOneOrder(t *testing.T) {
	s := newSite(t)
	_, first := s.serve()
	_, second := s.serve()
	request := apptest.Request("a", gateway.MethodAgreement)

	var senders sync.WaitGroup
	answers := make([]apptest.Answer, 50)
	for n := range answers {
		senders.Go(func() {
			var err error
			answers[n], err = []*apptest.Merchant{first, second}[n%2].Try(http.MethodPost, "/v1/orders", request)
			assert.NoError(t, err)
		})
	}
	senders.Wait()
	statuses, ids := map[int]int{}, map[payment.OrderID]int{}
	for _, answer := range answers {
		statuses[answer.Status]++
		ids[apptest.Decode[payment.OrderView](t, answer, answer.Status).ID]++
	}
	assert.Equal(t, map[int]int{http.StatusCreated: 1, http.StatusOK: 49}, statuses)
	assert.Len(t, ids, 1)

	request.Amount++
	second.Refused(request, http.StatusConflict)
	s.requirePaidOnce(first)
	assert.Equal(t, 1990, s.count("SELECT sum(amount) FROM orders"))
	assert.Equal(t, 1, s.count("SELECT count(*) FROM attempts WHERE operation = 'charge'"))
}

func TestAProcessKilledAroundACallIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	// Each step arranges for the server to stop there, and returns the wait for it and its end.
	for step, hold := range map[string]func(*site) (reached, release func()){
		"before the call": func(s *site) (func(), func()) {
			s.alipay.Inject(sandbox.Rule{Faults: []sandbox.Fault{sandbox.LoseRequest}})
			return func() { eventually(s.t, func() bool { return s.count("SELECT count(*) FROM attempts") > 0 }) }, func() {}
		},
		"during the call": func(s *site) (func(), func()) {
			arrived, proceed := make(chan struct{}), make(chan struct{})
			s.alipay.OnRequest(func(sandbox.Request, sandbox.Stage) {
				s.alipay.OnRequest(nil)
				close(arrived)
				<-proceed
			})
			return func() { <-arrived }, func() { close(proceed) }
		},
		"after the call": func(s *site) (func(), func()) {
			locked := make(chan func(), 1)
			s.alipay.OnRequest(func(sandbox.Request, sandbox.Stage) {
				s.alipay.OnRequest(nil)
				locked <- s.lockOrders()
			})
			return s.awaitBlockedWrite, func() { (<-locked)() }
		},
	} {
		t.Run(step, func(t *testing.T) {
			s := newSite(t)
			s.alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
			reached, release := hold(s)
			doomed, merchant := s.serve()
			cutOff := make(chan error)
			go func() {
				_, err := merchant.Try(http.MethodPost, "/v1/orders", apptest.Request("a", gateway.MethodAgreement))
				cutOff <- err
			}()
			reached()
			doomed.kill()
			release()
			require.Error(t, <-cutOff)

			_, merchant = s.serve()
			s.requirePaidOnce(merchant)
		})
	}
}

func TestAProcessKilledBeforeItsAcknowledgementGrantsOnce(t *testing.T) {
	t.Parallel()
	for _, committed := range []bool{false, true} {
		t.Run(fmt.Sprint("committed ", committed), func(t *testing.T) {
			s := newSite(t)
			var current atomic.Pointer[process]
			var cutAnswer, acknowledged atomic.Bool
			front := httptest.NewServer(&httputil.ReverseProxy{
				Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: current.Load().Listen}) },
				ModifyResponse: func(response *http.Response) error {
					if cutAnswer.Swap(false) {
						current.Load().kill()
						return errors.New("the acknowledgement never left")
					}
					acknowledged.Store(response.StatusCode == http.StatusOK)
					return nil
				},
				ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
			})
			t.Cleanup(front.Close)
			s.installation = s.with("PAYONCE_PUBLIC_URL=" + front.URL)

			doomed, merchant := s.serve()
			current.Store(doomed)
			order := merchant.Create(apptest.Request("a", gateway.MethodQR))
			if committed {
				cutAnswer.Store(true)
				require.NoError(t, s.alipay.Pay(order.PayURL))
				require.Error(t, doomed.wait())
			} else {
				unlock := s.lockOrders()
				require.NoError(t, s.alipay.Pay(order.PayURL))
				s.awaitBlockedWrite()
				doomed.kill()
				unlock()
			}
			assert.Equal(t, committed, s.count("SELECT count(*) FROM receipts") == 1)
			// A webhook that was being sent at the kill is rescued only once it is old enough.
			_, err := s.database.Exec(t.Context(), "UPDATE river_job SET attempted_at = now() - interval '1 minute' WHERE state = 'running'")
			require.NoError(t, err)

			next, merchant := s.serve()
			current.Store(next)
			eventually(t, acknowledged.Load)
			s.requirePaidOnce(merchant)
		})
	}
}

func TestShutdownFinishesTheCallsInFlight(t *testing.T) {
	s := newSite(t)
	s.alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	server, merchant := s.serve()
	stopped := make(chan error, 1)
	s.alipay.OnRequest(func(_ sandbox.Request, stage sandbox.Stage) {
		if stage == sandbox.Before {
			go func() { stopped <- server.stop() }()
			time.Sleep(300 * time.Millisecond)
		}
	})
	assert.Equal(t, payment.Paid, merchant.Create(apptest.Request("a", gateway.MethodAgreement)).Status)
	require.NoError(t, <-stopped)
}
