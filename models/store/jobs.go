package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
)

const (
	// JobTimeout bounds one run of a job.
	JobTimeout = 12 * time.Second
	// River's default leaves a job that was running at a kill for an hour.
	rescueJobsAfter = JobTimeout + time.Second
	fetchCooldown   = 20 * time.Millisecond
	jobWorkers      = 200
)

// Jobs is what a process does in the background through River.
type Jobs struct {
	Workers  *river.Workers
	Periodic []*river.PeriodicJob
	// Fetched, if set, is called each time the queue has been asked for work: every second, unless all workers are busy.
	Fetched func()
}

// noteFetch relies on River emitting a metric after each fetch.
func (j Jobs) noteFetch(context.Context, *rivertype.HookMetricEmitParams) {
	if j.Fetched != nil {
		j.Fetched()
	}
}

// newQueue returns a client that only inserts, and only in a transaction.
func newQueue() (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(nil), &river.Config{Logger: slog.New(slog.DiscardHandler), FetchCooldown: fetchCooldown})
}

// Enqueue adds a job that commits or rolls back with the transaction.
func (tx *Tx) Enqueue(job river.JobArgs) error {
	return tx.native(func(conn *pgx.Conn) error {
		_, err := tx.queue.InsertTx(tx.Statement.Context, openTx{conn: conn}, job, nil)
		return err
	})
}

// EnqueueBehind is Enqueue for many jobs, which wait for all others.
func (tx *Tx) EnqueueBehind(jobs []river.JobArgs) error {
	const lowest = 4
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i] = river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{Priority: lowest}}
	}
	return tx.native(func(conn *pgx.Conn) error {
		_, err := tx.queue.InsertManyTx(tx.Statement.Context, openTx{conn: conn}, params)
		return err
	})
}

// openTx lends River a connection whose transaction we begin and end ourselves. An insert only runs statements.
type openTx struct {
	pgx.Tx
	conn *pgx.Conn
}

func (t openTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return t.conn.Exec(ctx, sql, args...)
}

func (t openTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return t.conn.Query(ctx, sql, args...)
}

func (t openTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return t.conn.QueryRow(ctx, sql, args...)
}

func (t openTx) Conn() *pgx.Conn { return t.conn }

// RunJobs works jobs until ctx ends, then lets the running ones finish.
func (db *DB) RunJobs(ctx context.Context, jobs Jobs, log *slog.Logger) error {
	listenerConfig, err := pgxpool.ParseConfig(db.config.ConnString())
	if err != nil {
		return ErrBadURL
	}
	listenerConfig.MaxConns = 1
	listener, err := pgxpool.NewWithConfig(ctx, listenerConfig)
	if err != nil {
		return err
	}
	defer listener.Close()

	client, err := river.NewClient(riverdatabasesql.NewWithPgxListener(db.pool, listener), &river.Config{
		Logger:                      slog.New(warningsOnly{log.Handler()}),
		Workers:                     jobs.Workers,
		Hooks:                       []rivertype.Hook{river.HookMetricEmitFunc(jobs.noteFetch)},
		PeriodicJobs:                jobs.Periodic,
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobWorkers}},
		FetchCooldown:               fetchCooldown,
		PollOnly:                    db.pooled,
		JobTimeout:                  JobTimeout,
		RescueStuckJobsAfter:        rescueJobsAfter,
		CompletedJobRetentionPeriod: time.Minute,
	})
	if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	if err := client.Start(lasting); err != nil {
		return err
	}
	<-ctx.Done()
	stopping, cancel := context.WithTimeout(lasting, JobTimeout)
	defer cancel()
	if client.Stop(stopping) == nil {
		return nil
	}
	// Only a job with a longer timeout of its own is left, and those can be started afresh.
	return client.StopAndCancel(lasting)
}

// warningsOnly drops River's job counts, which it would log every five seconds.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
