// Package demo is PayOnce with a simulated gateway, sample orders and a shop, all on one port.
//
// It writes nothing to the database by itself: every record comes from the models, as in production.
//
//	folder.go     what the demo keeps in its data folder
//	install.go    the merchant, its channels and the logins
//	gateway.go    the sandbox, kept on disk
//	webhooks.go   the merchant's endpoint
//	seed.go       plays the scenarios of scenarios.go, once; steps.go and refunds.go hold their steps
//	past.go       plays the days before the first start, which history.go scripts; books.go holds finance's steps
//	usage.go      a month of usage, with its prices and bills
//	chat.go       the model provider, and the chat box
//	shop.go       the shop's pages; till.go buys, and story.go tells what happened
//	counters.go   its pages for subscriptions, top-ups, agents and 402; errands.go holds their buttons, and client.go calls the API
//	standing.go   the samples of those
//	clock.go      moving the clock
package demo

import (
	"context"
	"crypto/rsa"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"payonce/handlers/notify"
	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/staff"
	"payonce/web"
	"payonce/web/sandbox"
)

// Demo is one demo's data folder, open for one process.
type Demo struct {
	app *app.App
	// clock is that of the app and of the sandbox.
	clock *clock.Shifted
	// present is closed once the past has been played.
	present  chan struct{}
	mover    mover
	folder   *folder
	gateway  *keptGateway
	provider *sandbox.ModelProvider
	caller   account.Caller
	appKey   *rsa.PublicKey
	inbox    *inbox
	records  *desk.Desk
	// funds keeps other sample refunds waiting while one empties the merchant's account, which all of them share.
	funds sync.RWMutex
}

// Open sets the demo up in dataDir, which holds config's database, or takes up the one that is there.
// It runs on a clock of its own, and refuses a database that is in use for anything else.
func Open(ctx context.Context, config app.Config, dataDir string) (_ *Demo, err error) {
	d := &Demo{clock: new(clock.Shifted), present: make(chan struct{}), mover: mover{asked: make(chan move, 1)}}
	config.Clock = d.clock
	if d.app, err = app.Open(ctx, config); err != nil {
		return nil, err
	}
	d.app.Staff = staff.NewService(d.app.DB, config.Key, neverAhead{d.clock})
	if d.folder, err = openFolder(ctx, d.app, dataDir); err != nil {
		return nil, errors.Join(err, d.app.Close())
	}
	d.records = desk.New(d.app.DB, d.clock)
	if err := d.setUp(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close leaves the folder to the next demo.
func (d *Demo) Close() error { return errors.Join(d.app.Close(), d.folder.lock.Close()) }

// Serve answers on the listener, runs the workers and seeds the sample orders, until ctx ends.
func (d *Demo) Serve(ctx context.Context, listener net.Listener, options web.Options) error {
	// The workers call the sandbox and the merchant's endpoint, so the server outlives them.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	group, ctx := errgroup.WithContext(ctx)
	till := newTill(d)
	handler := d.routes(ctx, till, options)
	group.Go(func() error {
		defer web.BeatWhileAnswering(serving, d.app, listener)()
		return web.Serve(serving, d.app, hangUpListener{listener, serving}, handler)
	})
	group.Go(func() error {
		defer stopServing()
		return d.work(ctx)
	})
	err := group.Wait()
	till.calls.Wait()
	return errors.Join(err, d.gateway.save())
}

func (d *Demo) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { d.gateway.keepSaving(ctx); return nil })
	group.Go(func() error {
		if err := d.playPast(ctx); err != nil {
			return unlessStopped(ctx, err)
		}
		close(d.present)
		group.Go(func() error { return d.app.RunJobs(ctx) })
		group.Go(func() error { d.app.Alerts.Watch(ctx); return nil })
		// The samples wait for their outcomes in real time, so no move begins until they are played.
		if err := d.ticking(ctx, d.seed); err != nil {
			return err
		}
		d.serveMoves(ctx)
		return nil
	})
	return group.Wait()
}

func unlessStopped(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// routes keeps the sandbox clear of Echo, whose middleware would answer the calls that it means to drop.
func (d *Demo) routes(working context.Context, till *till, options web.Options) http.Handler {
	options.TestMode = true
	payonce := web.New(d.app, options)
	payonce.POST(webhookPath, d.inbox.receive)
	page := web.PublicPage(d.app, options)
	till.register(payonce, page)
	newCounters(d).register(payonce, page)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, sandboxPath) {
			d.gateway.serveUntil(working, w, r)
			return
		}
		if strings.HasPrefix(r.URL.Path, providerPath) {
			d.provider.ServeHTTP(w, r)
			return
		}
		if strings.HasPrefix(r.URL.Path, notify.Prefix) {
			d.gateway.checkpoint()
		} else if !d.awaitPresent(working, r) {
			http.Error(w, "the demo is stopping", http.StatusServiceUnavailable)
			return
		}
		payonce.ServeHTTP(w, r)
	})
}

// hangUpListener stops reading from its connections when serving ends. The demo's own clients keep
// spare connections that have carried no request, and http.Server would wait five seconds for those.
type hangUpListener struct {
	net.Listener
	serving context.Context
}

func (l hangUpListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		context.AfterFunc(l.serving, func() { _ = tcp.CloseRead() }) // it may be closed already
	}
	return conn, err
}
