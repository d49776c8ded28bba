package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"gorm.io/gorm"
)

// LockClass is the first key of a two-key advisory lock. The classes are listed here so that no two uses share one.
type LockClass int32

// The lock classes.
const (
	// FeedLock is held while a merchant's events are given their places.
	FeedLock LockClass = iota + 1
	// ClaimLock is held while a channel's due orders are claimed.
	ClaimLock
	// GoodwillLock is held while a gift is counted against a customer's cap.
	GoodwillLock
	// ReconLock is held while a channel's days are matched, judged or signed.
	ReconLock
	// PriceLock is held while a price is added.
	PriceLock
)

// Tx is one transaction. Inside Transact, touch only the Tx: the pool may have no second connection.
type Tx struct {
	*gorm.DB
	conn  *sql.Conn
	queue *river.Client[pgx.Tx]

	later      pgx.Batch
	laterErr   error
	savepoints int
}

// Transact commits if work returns nil, and rolls back otherwise.
func (db *DB) Transact(ctx context.Context, work func(*Tx) error) error {
	return db.transact(ctx, "BEGIN", nil, work)
}

// TransactAfter is Transact with first statements that share a round trip with its start. first only queues them.
func (db *DB) TransactAfter(ctx context.Context, first func(*Tx, *pgx.Batch), work func(*Tx) error) error {
	return db.transact(ctx, "BEGIN", first, work)
}

// Snapshot runs reads that all see the database as it was at one moment.
func (db *DB) Snapshot(ctx context.Context, work func(*Tx) error) error {
	return db.transact(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", nil, work)
}

// transact keeps clear of database/sql's own transaction, so that the commit can share a round trip with the last writes.
func (db *DB) transact(ctx context.Context, begin string, first func(*Tx, *pgx.Batch), work func(*Tx) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx := &Tx{DB: db.With(ctx), conn: conn, queue: db.queue}
	tx.Statement.ConnPool = conn
	defer tx.rollBackIfOpen(ctx)
	var opening pgx.Batch
	if opening.Queue(begin); db.pooled {
		opening.Queue("SET LOCAL " + idleLimit)
	}
	if first != nil {
		first(tx, &opening)
	}
	if err := tx.Pipeline(&opening); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	tx.later.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() == "ROLLBACK" {
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	return tx.Flush()
}

func (tx *Tx) rollBackIfOpen(ctx context.Context) {
	// If this fails, the pool drops the connection, which ends the transaction too.
	_ = tx.native(func(conn *pgx.Conn) error {
		if conn.PgConn().TxStatus() == 'I' {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
		defer cancel()
		if _, err := conn.Exec(ctx, "ROLLBACK"); err != nil {
			return driver.ErrBadConn
		}
		return nil
	})
}

// Later inserts a row just before the commit. Such writes keep their order and share one
// round trip; the transaction's own reads do not see them, and the row's id is not filled in.
func (tx *Tx) Later(row any) {
	tx.LaterDo(func(draft *gorm.DB) *gorm.DB { return draft.Create(row) })
}

// LaterExec is Later for a statement.
func (tx *Tx) LaterExec(statement string, args ...any) {
	tx.LaterDo(func(draft *gorm.DB) *gorm.DB { return draft.Exec(statement, args...) })
}

// LaterDo is Later for any write that GORM can draft.
func (tx *Tx) LaterDo(write func(draft *gorm.DB) *gorm.DB) {
	drafted := write(tx.Session(&gorm.Session{DryRun: true}))
	tx.laterErr = errors.Join(tx.laterErr, drafted.Error)
	tx.later.Queue(drafted.Statement.SQL.String(), drafted.Statement.Vars...)
}

// LaterSQL is LaterExec with PostgreSQL's own $1 placeholders, which take a slice as an array.
func (tx *Tx) LaterSQL(statement string, args ...any) { tx.later.Queue(statement, args...) }

// Flush makes the writes that were left for later.
func (tx *Tx) Flush() error {
	if tx.laterErr != nil || tx.later.Len() == 0 {
		return tx.laterErr
	}
	defer func() { tx.later = pgx.Batch{} }()
	return tx.Pipeline(&tx.later)
}

// Pipeline runs statements in one round trip. Each sees what was committed before it began.
func (tx *Tx) Pipeline(batch *pgx.Batch) error {
	return tx.native(func(conn *pgx.Conn) error { return conn.SendBatch(tx.Statement.Context, batch).Close() })
}

// fewRows is the most for which a round trip costs more than COPY saves.
const fewRows = 48

// Insert adds count rows, whose values row appends to a slice: with COPY, or later if they are few.
func (tx *Tx) Insert(table string, columns []string, count int, row func(values []any, n int) []any) error {
	if count > fewRows {
		return tx.Copy(table, columns, func(yield func([]any) bool) {
			var values []any
			for n := range count {
				if values = row(values[:0], n); !yield(values) {
					return
				}
			}
		})
	}
	values, statement := make([]any, 0, count*len(columns)), []byte("INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES ")
	for n := range count {
		values, statement = row(values, n), append(statement, '(')
		for i := range columns {
			statement = append(strconv.AppendInt(append(statement, '$'), int64(n*len(columns)+i+1), 10), ',')
		}
		statement = append(statement[:len(statement)-1], "),"...)
	}
	if count > 0 {
		tx.LaterSQL(string(statement[:len(statement)-1]), values...)
	}
	return nil
}

// Copy loads rows into a table with COPY. Each row is read before the next is asked for.
func (tx *Tx) Copy(table string, columns []string, rows iter.Seq[[]any]) error {
	next, stop := iter.Pull(rows)
	defer stop()
	return tx.native(func(conn *pgx.Conn) error {
		_, err := conn.CopyFrom(tx.Statement.Context, pgx.Identifier{table}, columns, pgx.CopyFromFunc(func() ([]any, error) {
			row, _ := next()
			return row, nil
		}))
		return err
	})
}

func (tx *Tx) native(work func(*pgx.Conn) error) error {
	return tx.conn.Raw(func(driverConn any) error { return work(driverConn.(*stdlib.Conn).Conn()) })
}

// Try runs work under a savepoint. If work fails, its writes are undone and the transaction
// goes on: that error is failure. err means that the transaction is lost. What work leaves for later is written as it ends.
func (tx *Tx) Try(work func() error) (failure, err error) {
	// Each has its own name, or an outer Try would roll back only as far as an inner one.
	tx.savepoints++
	savepoint := fmt.Sprintf("SAVEPOINT try_%d", tx.savepoints)
	if err := tx.Exec(savepoint).Error; err != nil {
		return nil, err
	}
	outer, outerErr := tx.later, tx.laterErr
	tx.later, tx.laterErr = pgx.Batch{}, nil
	defer func() { tx.later, tx.laterErr = outer, outerErr }()
	if failure = work(); failure == nil {
		failure = tx.Flush()
	}
	if failure != nil {
		return failure, tx.Exec("ROLLBACK TO " + savepoint).Error
	}
	return nil, nil
}
