// Package app puts the models together, as every command and test uses them.
package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"golang.org/x/sync/errgroup"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/alert"
	"payonce/models/challenge"
	"payonce/models/checkup"
	"payonce/models/clock"
	"payonce/models/download"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/models/invoice"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/recovery"
	"payonce/models/refund"
	"payonce/models/relay"
	"payonce/models/retention"
	"payonce/models/secret"
	"payonce/models/staff"
	"payonce/models/store"
	"payonce/models/subscription"
	"payonce/models/support"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/models/webhook"
)

const pruneInterval = 5 * time.Minute

// Config is all that an App needs to be told.
type Config struct {
	DatabaseURL string
	Connections int
	// Pooler means that DatabaseURL names a pooler in transaction mode.
	Pooler    bool
	Retention retention.Days
	Key       secret.Key
	// PublicURL is the base of notification and buyer links, with no trailing slash.
	PublicURL string
	Payments  payment.Policy
	Webhooks  webhook.Policy
	Renewals  subscription.Policy
	Breakers  halt.Policy
	Clock     clock.Clock
	Jitter    payment.Jitter
	Log       *slog.Logger

	Alerts       alert.Policy
	AlertWording alert.Wording
}

// App is one process's view of one database.
type App struct {
	Config    Config
	DB        *store.DB
	Directory *account.Directory
	Staff     *staff.Service
	Payments  *payment.Service
	Engine    *payment.Engine
	Halts     *halt.Service
	Gauges    *gauge.Service
	Refunds   *refund.Service
	Recon     *recon.Service
	Recovery  *recovery.Service
	Support   *support.Service
	Ledger    *ledger.Book
	Usage     *usage.Service
	Relay     *relay.Service
	Outbox    *webhook.Outbox
	Checker   *checkup.Checker
	Downloads *download.Service
	Invoices  *invoice.Service
	Alerts    *alert.Service

	Agreements    *agreement.Service
	TopUps        *topup.Service
	Subscriptions *subscription.Service
	Mandates      *mandate.Service
	Challenges    *challenge.Service

	transport *gateway.Transport
}

// Open connects to the database and brings it up to date.
func Open(ctx context.Context, config Config) (*App, error) {
	open := store.Open
	if config.Pooler {
		open = store.OpenPooled
	}
	db, err := open(ctx, config.DatabaseURL, config.Connections)
	if err != nil {
		return nil, err
	}
	a := &App{Config: config, DB: db, transport: gateway.NewTransport(config.Payments.Timeouts)}
	if a.Directory, err = account.NewDirectory(ctx, db, config.Key, config.Clock, a.transport); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	a.Staff = staff.NewService(db, config.Key, config.Clock)
	a.Ledger = ledger.NewBook(db, config.Clock)
	a.Outbox = webhook.NewOutbox(db, a.Directory, config.Clock, config.Webhooks, config.Log)
	a.Halts = halt.NewService(db, config.Clock, config.Breakers, config.Log)
	a.Gauges = gauge.NewService(db, config.Clock, config.Log)
	a.Payments = payment.NewService(payment.Deps{
		DB: db, Directory: a.Directory, Outbox: a.Outbox, Halts: a.Halts, Clock: config.Clock, Jitter: config.Jitter,
		Policy: config.Payments, Links: payment.Links(config.PublicURL), Gauges: a.Gauges, Log: config.Log,
	})
	a.Refunds = refund.NewService(a.Payments)
	a.Support = support.NewService(a.Payments)
	a.Checker = &checkup.Checker{
		DB: db, Directory: a.Directory, Key: config.Key, Clock: config.Clock, Links: a.Payments.Links, Policy: config.Payments,
	}
	a.Recon = recon.NewService(a.Payments, a.Refunds)
	a.Alerts = alert.NewService(alert.Deps{
		DB: db, Directory: a.Directory, Key: config.Key, Clock: config.Clock, Policy: config.Alerts, Wording: config.AlertWording,
		PublicURL: config.PublicURL, Log: config.Log,
	})
	a.Downloads = download.NewService(db, config.Clock)
	a.Invoices = invoice.NewService(db, config.Clock)
	a.Usage = usage.NewService(a.Payments, a.Ledger)
	a.Relay = relay.NewService(relay.Deps{DB: db, Directory: a.Directory, Usage: a.Usage, Ledger: a.Ledger, Clock: config.Clock, Log: config.Log})
	// The engine serves these in this order, so that no wave of renewals delays a top-up.
	a.Agreements = agreement.NewService(a.Payments)
	a.TopUps = topup.NewService(a.Payments, a.Agreements)
	a.Subscriptions = subscription.NewService(a.Payments, a.Agreements, config.Renewals)
	a.Mandates = mandate.NewService(a.Payments, a.Agreements)
	a.Challenges = challenge.NewService(a.Payments)
	a.Engine = payment.NewEngine(a.Payments)
	a.Recovery = recovery.NewService(a.Payments, a.Refunds, a.Agreements, a.Recon)
	if err := a.Recovery.BeginIfRestored(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Close releases the App's connections.
func (a *App) Close() error {
	a.Relay.Stop()
	a.transport.Close()
	return a.DB.Close()
}

// Work runs the retry engine and the jobs until ctx ends, then lets what is under way finish.
func (a *App) Work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { a.Engine.Run(ctx); return nil })
	group.Go(func() error { return a.RunJobs(ctx) })
	return group.Wait()
}

// RunJobs is Work without the retry engine.
func (a *App) RunJobs(ctx context.Context) error {
	heart := a.Gauges.StartHeart(ctx, gauge.Jobs)
	defer heart.Stop()
	jobs := store.Jobs{Workers: river.NewWorkers(), Fetched: heart.Beat}
	retention.Sweeper{DB: a.DB, Clock: a.Config.Clock, Keep: a.Config.Retention}.Register(&jobs)
	a.Outbox.Register(&jobs)
	a.Alerts.Register(&jobs)
	a.Recon.Register(&jobs)
	a.Recovery.Register(&jobs)
	a.Usage.Register(&jobs)
	a.Relay.Register(&jobs)
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[pruneJob]) error {
		return errors.Join(a.Payments.Prune(ctx), a.Support.Prune(ctx), a.Staff.Prune(ctx), a.Gauges.Prune(ctx))
	}))
	jobs.Periodic = append(jobs.Periodic, river.NewPeriodicJob(river.PeriodicInterval(pruneInterval),
		func() (river.JobArgs, *river.InsertOpts) { return pruneJob{}, &river.InsertOpts{MaxAttempts: 1} }, nil))
	return a.DB.RunJobs(ctx, jobs, a.Config.Log)
}

type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }
