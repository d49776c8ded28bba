// Package retention clears old payloads, which are bulky and which only people read. It deletes no row.
package retention

import (
	"context"
	"fmt"
	"time"

	"payonce/models/clock"
	"payonce/models/store"
)

// Cleared stands in place of a payload. It begins with a noncharacter, which no real message does.
const Cleared = "\uFDD0cleared"

// Days is how long payloads are kept.
type Days int

// The default, and the value that clears nothing.
const (
	DefaultDays Days = 180
	ForEver     Days = 0
)

const (
	batchRows  = 500
	sweepEvery = time.Hour
)

// payload is a column to clear. Its table is walked once, in the order of a serial column.
type payload struct {
	table, column, serial, time string
	// needed is true of a row, named t, that a person has yet to look at. It stays for good.
	needed string
}

const orderInQuestion = `EXISTS (SELECT FROM orders WHERE id = t.order_id AND (attention <> '' OR due_at IS NOT NULL))
	OR EXISTS (SELECT FROM discrepancies WHERE order_id = t.order_id AND resolved_at IS NULL)`

var payloads = []payload{
	{"attempts", "reply", "seq", "started_at", orderInQuestion},
	{"notifications", "payload", "seq", "received_at", orderInQuestion},
	// The last try says why an event was never delivered.
	{"webhook_deliveries", "reply", "id", "at", "NOT EXISTS (SELECT FROM webhook_deliveries WHERE event_id = t.event_id AND id > t.id)"},
}

// Sweeper clears the payloads that are older than Keep.
type Sweeper struct {
	DB    *store.DB
	Clock clock.Clock
	Keep  Days
}

type sweepJob struct{}

func (sweepJob) Kind() string { return "retention" }

// Register adds the hourly sweep.
func (s Sweeper) Register(jobs *store.Jobs) { store.Every(jobs, sweepEvery, sweepJob{}, s.Sweep) }

// Sweep takes up where the last one ended. Each batch is a transaction of its own, so no payment waits for it.
func (s Sweeper) Sweep(ctx context.Context) error {
	if s.Keep == ForEver {
		return nil
	}
	cutoff := s.Clock.Now().AddDate(0, 0, -int(s.Keep))
	for _, p := range payloads {
		for passed := batchRows; passed == batchRows; {
			err := s.DB.Transact(ctx, func(tx *store.Tx) (err error) {
				passed, err = p.clearBatch(tx, cutoff)
				return err
			})
			if err != nil {
				return fmt.Errorf("clear %s.%s: %w", p.table, p.column, err)
			}
		}
	}
	return nil
}

// clearBatch moves the table's mark up to the first row that is too young, and returns how many rows it passed.
func (p payload) clearBatch(tx *store.Tx, cutoff time.Time) (passed int, err error) {
	var mark int64
	// The update locks the mark against another process's sweep.
	err = tx.Raw(`INSERT INTO retention_marks VALUES (?, 0)
		ON CONFLICT (table_name) DO UPDATE SET through = retention_marks.through RETURNING through`, p.table).Scan(&mark).Error
	if err != nil {
		return 0, err
	}
	var rows []struct {
		Serial int64
		Old    bool
	}
	next := fmt.Sprintf("SELECT %[2]s AS serial, %[3]s < ? AS old FROM %[1]s WHERE %[2]s > ? ORDER BY %[2]s LIMIT ?", p.table, p.serial, p.time)
	if err := tx.Raw(next, cutoff, mark, batchRows).Scan(&rows).Error; err != nil {
		return 0, err
	}
	for passed < len(rows) && rows[passed].Old {
		passed++
	}
	if passed > 0 {
		through := rows[passed-1].Serial
		tx.LaterSQL(fmt.Sprintf("UPDATE %[1]s AS t SET %[2]s = $1 WHERE %[3]s > $2 AND %[3]s <= $3 AND %[2]s <> '' AND NOT (%[4]s)",
			p.table, p.column, p.serial, p.needed), Cleared, mark, through)
		tx.LaterSQL("UPDATE retention_marks SET through = $1 WHERE table_name = $2", through, p.table)
	}
	return passed, nil
}
