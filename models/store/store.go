// Package store is the database: connections, migrations, transactions and jobs.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// DefaultConnections is the size of one process's pool.
const DefaultConnections = 20

const connectTimeout = 5 * time.Second

// DB is an open database whose schema is up to date.
type DB struct {
	orm    *gorm.DB
	pool   *sql.DB
	config *pgx.ConnConfig
	queue  *river.Client[pgx.Tx]
	// pooled means that nothing may outlast a transaction: no setting, named statement or LISTEN.
	pooled bool
}

// ErrBadURL hides the parser's own message, which may quote a password.
var ErrBadURL = errors.New("is not a PostgreSQL URL, such as postgres://user:password@host:5432/payonce")

// Open connects with a pool of the given size and applies any pending migration.
func Open(ctx context.Context, url string, connections int) (*DB, error) {
	return new(DB).open(ctx, url, connections)
}

// OpenPooled is Open through a pooler, such as PgBouncer, that may give each transaction another session.
func OpenPooled(ctx context.Context, url string, connections int) (*DB, error) {
	return (&DB{pooled: true}).open(ctx, url, connections)
}

func (db *DB) open(ctx context.Context, url string, connections int) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, ErrBadURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if db.pooled {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	db.pool, db.config = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(db.limitIdling), stdlib.OptionResetSession(dropIfReadOnly)), config
	db.pool.SetMaxOpenConns(connections)
	db.pool.SetMaxIdleConns(connections)
	db.pool.SetConnMaxIdleTime(5 * time.Minute)
	if err := db.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// idleLimit has the server free the locks of a process that froze, or vanished, in mid-transaction.
const idleLimit = "idle_in_transaction_session_timeout = '20s'"

func (db *DB) limitIdling(ctx context.Context, conn *pgx.Conn) error {
	if db.pooled {
		return nil // each transaction sets it
	}
	_, err := conn.Exec(ctx, "SET "+idleLimit)
	return err
}

// dropIfReadOnly keeps a connection that was opened read-only from being used again, since it may stay so for good.
func dropIfReadOnly(_ context.Context, conn *pgx.Conn) error {
	if conn.PgConn().ParameterStatus("default_transaction_read_only") == "on" || conn.PgConn().ParameterStatus("in_hot_standby") == "on" {
		return driver.ErrBadConn
	}
	return nil
}

func (db *DB) prepare(ctx context.Context) (err error) {
	if err := db.pool.PingContext(ctx); err != nil {
		return err
	}
	if err := db.migrate(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	db.orm, err = gorm.Open(postgres.New(postgres.Config{Conn: db.pool}), &gorm.Config{
		SkipDefaultTransaction: true,
		// Errors are returned and logged by the caller; GORM's log would print values.
		Logger: logger.Discard,
	})
	if err != nil {
		return err
	}
	db.queue, err = newQueue()
	return err
}

// Close releases the pool.
func (db *DB) Close() error { return db.pool.Close() }

// With starts a statement outside any transaction.
func (db *DB) With(ctx context.Context) *gorm.DB { return db.orm.WithContext(ctx) }

// Busy reports whether most of the pool is in use, so that work which can wait should.
func (db *DB) Busy() bool {
	stats := db.pool.Stats()
	return stats.InUse > stats.MaxOpenConnections*3/4
}

// Writable returns an error unless the database answers and would take a write.
func (db *DB) Writable(ctx context.Context) error {
	var readOnly bool
	err := db.pool.QueryRowContext(ctx, "SELECT current_setting('transaction_read_only')::boolean").Scan(&readOnly)
	if err == nil && readOnly {
		return errors.New("the database is read-only")
	}
	return err
}

// Missing reports whether Take found no row.
func Missing(err error) bool { return errors.Is(err, gorm.ErrRecordNotFound) }

// Violates reports whether err is a breach of the named constraint or unique index.
func Violates(err error, constraint string) bool {
	breach, ok := errors.AsType[*pgconn.PgError](err)
	return ok && breach.ConstraintName == constraint
}

func stateOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// Raced reports whether a transaction lost to another, by a unique key or a deadlock, and may do better next time.
func Raced(err error) bool { return stateOf(err) == "23505" || stateOf(err) == "40P01" }

// RefusedData reports whether the database refused some row, by a type, constraint, limit or trigger, and would take others.
func RefusedData(err error) bool {
	state := stateOf(err)
	return state != "" && slices.Contains([]string{"22", "23", "54", "P0"}, state[:2])
}
