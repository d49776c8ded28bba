// Package apptest runs PayOnce for a test: real PostgreSQL, real HTTP and the sandbox gateway.
package apptest

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"log/slog"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"payonce/models/alert"
	"payonce/models/app"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/payment"
	"payonce/models/secret"
	"payonce/models/store"
	"payonce/models/store/storetest"
	"payonce/models/subscription"
	"payonce/models/verify"
	"payonce/models/webhook"
	"payonce/views/alerts"
	"payonce/web"
	"payonce/web/sandbox"
)

// midday starts every clock that a test moves, so that no test depends on the hour or day at which it is run.
var midday = time.Date(2026, time.June, 17, 12, 0, 0, 0, clock.Business)

// Operator is the actor behind a test's set-up.
var Operator = audit.Actor{Kind: audit.Command}

// AppKey is every merchant's key. It is made once, as that is slow.
var AppKey = sync.OnceValue(newKey)

var gatewayKey = sync.OnceValue(newKey)

func newKey() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
}

// AppKeyText is AppKey as a merchant pastes it.
func AppKeyText() string {
	return base64.StdEncoding.EncodeToString(x509.MarshalPKCS1PrivateKey(AppKey()))
}

// Options change a World from its defaults.
type Options struct {
	// RealTime runs the engine and the sandbox by themselves, on the system clock.
	// Otherwise nothing happens in the background until Advance is called.
	RealTime bool
	// Seed decides the jitter.
	Seed uint64
	// Configure may change the settings before PayOnce starts.
	Configure func(*app.Config)
	// Hang is how long the sandbox holds a call whose request or reply it loses.
	Hang time.Duration
}

// World is PayOnce on a database of its own, with one merchant on the sandbox's Alipay.
type World struct {
	*app.App
	*Merchant
	T testing.TB
	// URL is PayOnce's address.
	URL string
	// Clock is nil in real time.
	Clock  *clock.Manual
	Alipay *sandbox.Alipay
	// GatewayServer serves Alipay.
	GatewayServer *httptest.Server
}

// New starts a World, which stops when the test ends.
func New(t testing.TB, options Options) *World {
	t.Helper()
	w := &World{T: t}
	var now clock.Clock = clock.System{}
	if !options.RealTime {
		w.Clock = clock.NewManual(midday)
		now = w.Clock
	}
	w.GatewayServer, w.Alipay = StartAlipay(t, sandbox.Options{Clock: now, Hang: options.Hang})

	server := httptest.NewUnstartedServer(nil)
	w.URL = "http://" + server.Listener.Addr().String()
	config := app.Config{
		DatabaseURL: storetest.URL(t), Connections: store.DefaultConnections, Key: secret.NewKey(), PublicURL: w.URL,
		Payments: payment.DefaultPolicy(), Webhooks: webhook.DefaultPolicy(), Renewals: subscription.DefaultPolicy(), Breakers: halt.DefaultPolicy(),
		Alerts: alert.DefaultPolicy(), AlertWording: alerts.Wording,
		Clock: now, Jitter: seededJitter(options.Seed),
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	}
	if options.Configure != nil {
		options.Configure(&config)
	}
	var err error
	w.App, err = app.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	server.Config.Handler = web.New(w.App, web.Options{})
	server.Start()
	t.Cleanup(server.Close)

	w.Merchant = w.AddMerchant("acme")
	if options.RealTime {
		Background(t, w.Work)
		Background(t, func(ctx context.Context) error { w.Alipay.Run(ctx); return nil })
	}
	return w
}

// StartAlipay serves a sandbox on a port of its own.
func StartAlipay(t testing.TB, options sandbox.Options) (*httptest.Server, *sandbox.Alipay) {
	server := httptest.NewUnstartedServer(nil)
	options.BaseURL, options.Key = "http://"+server.Listener.Addr().String(), gatewayKey()
	alipay := sandbox.NewAlipay(options)
	server.Config.Handler = alipay
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server, alipay
}

// Background runs work until the test ends.
func Background(t testing.TB, work func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- work(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-done) })
}

func seededJitter(seed uint64) payment.Jitter {
	return func(_ gateway.OutTradeNo, send int, limit time.Duration) time.Duration {
		return time.Duration(mathrand.New(mathrand.NewPCG(seed, uint64(send))).Int64N(int64(limit) + 1))
	}
}

// SendWebhooks starts the job workers in a World that is not in real time.
func (w *World) SendWebhooks() { Background(w.T, w.RunJobs) }

// Advance moves the clock, doing at its proper time each thing that the engine and the sandbox have due.
func (w *World) Advance(by time.Duration) {
	w.T.Helper()
	const paceStep = 10 * time.Millisecond
	end := w.Clock.Now().Add(by)
	for {
		steps, err := w.Engine.RunDue(w.T.Context())
		require.NoError(w.T, err)
		if steps+w.Alipay.RunDue(w.T.Context()) > 0 {
			continue
		}
		now := w.Clock.Now()
		if !now.Before(end) {
			return
		}
		due, err := w.Engine.NextDue(w.T.Context(), end)
		require.NoError(w.T, err)
		if next, ok := w.Alipay.NextDue(); ok && next.Before(due) {
			due = next
		}
		if due.After(now) {
			w.Clock.Advance(due.Sub(now))
		} else {
			// What is due is waiting for the rate limit.
			w.Clock.Advance(min(paceStep, end.Sub(now)))
		}
	}
}

// Count returns the one number that a query selects.
func (w *World) Count(query string, args ...any) (count int) {
	w.T.Helper()
	require.NoError(w.T, w.DB.With(context.Background()).Raw(query, args...).Scan(&count).Error)
	return count
}

// Exec runs a statement behind PayOnce's back.
func (w *World) Exec(statement string, args ...any) {
	w.T.Helper()
	require.NoError(w.T, w.DB.With(context.Background()).Exec(statement, args...).Error)
}

// Verify fails the test if any promise is breached.
func (w *World) Verify() {
	w.T.Helper()
	report, err := verify.Run(context.Background(), w.DB)
	require.NoError(w.T, err)
	require.Empty(w.T, report.Breached())
}

// client keeps enough connections for tests that send many requests at once.
var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
