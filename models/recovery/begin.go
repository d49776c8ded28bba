package recovery

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/halt"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/recon"
	"payonce/models/store"
)

// MarkTable exists from just before a restore until its recovery has begun. It is in no migration,
// because it must be there before the backup's tables are, whatever their version.
const MarkTable = "restore_mark"

// Mark notes, in a database that is about to be restored, when its backup was taken.
func Mark(ctx context.Context, conn *pgx.Conn, takenAt time.Time) error {
	_, err := conn.Exec(ctx, "DROP TABLE IF EXISTS "+MarkTable+"; CREATE TABLE "+MarkTable+" AS SELECT $1::timestamptz AS taken_at",
		pgx.QueryExecModeSimpleProtocol, takenAt)
	return err
}

// BeginIfRestored turns a restore's mark into a recovery. Every process calls it before it does anything else.
func (s *Service) BeginIfRestored(ctx context.Context) error {
	const isMarked = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = '" + MarkTable + "')"
	var marked bool
	if err := s.payments.DB.With(ctx).Raw(isMarked).Scan(&marked).Error; !marked {
		return err
	}
	return s.change(ctx, func(tx *store.Tx, unfinished *Recovery) error {
		if err := tx.Raw(isMarked).Scan(&marked).Error; err != nil || !marked {
			return err
		}
		var takenAt time.Time
		if err := tx.Raw("SELECT taken_at FROM " + MarkTable).Scan(&takenAt).Error; err != nil {
			return err
		}
		tx.LaterSQL("DROP TABLE " + MarkTable)
		return s.begin(tx, unfinished, takenAt)
	})
}

// Begin starts the recovery of a database that was restored by other means, and holds nothing later than since.
func (s *Service) Begin(ctx context.Context, since time.Time) error {
	if err := input.Expect(clock.DayOf(since).Valid() && !since.After(s.payments.Clock.Now()), "since", "must be a moment in the past"); err != nil {
		return err
	}
	return s.change(ctx, func(tx *store.Tx, unfinished *Recovery) error { return s.begin(tx, unfinished, since) })
}

// change runs one at a time. work is given nil if no recovery is unfinished.
func (s *Service) change(ctx context.Context, work func(*store.Tx, *Recovery) error) error {
	return s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.Exec("LOCK recoveries IN EXCLUSIVE MODE").Error; err != nil {
			return err
		}
		unfinished, err := store.One[Recovery](tx.Where("finished_at IS NULL"), nil)
		if err != nil {
			return err
		}
		return work(tx, unfinished)
	})
}

// listTasks takes the time now, and the interval's start. An order that could still be retried then may have been.
// A refund that was never sent cannot be asked about: if it left, the bill shows it.
const listTasks = `INSERT INTO recovery_tasks (channel_id, kind, subject, due_at) SELECT *, $1::timestamptz FROM (
		SELECT channel_id, 'order', id FROM orders WHERE settled_by IS NULL
			AND (status IN ('processing', 'pending', 'unconfirmed') OR reach NOT IN ('none', 'ended') OR payable_until > $2)
		UNION ALL SELECT r.channel_id, 'refund', f.id FROM refunds f JOIN receipts r ON r.id = f.receipt_id
			WHERE f.sent_at IS NOT NULL AND (f.status IN ('approved', 'unconfirmed') OR (f.status = 'failed' AND NOT f.withdrawn))
		UNION ALL SELECT channel_id, 'agreement', id FROM agreements WHERE ended_at IS NULL
	) AS tasks ON CONFLICT DO NOTHING`

// begin widens a recovery that is unfinished, as when the backup was taken during one.
func (s *Service) begin(tx *store.Tx, unfinished *Recovery, since time.Time) error {
	now := s.payments.Clock.Now()
	r := cmp.Or(unfinished, &Recovery{LostFrom: now})
	r.LostFrom, r.LostUntil = clock.Earliest(r.LostFrom, since), now
	if err := tx.Save(r).Error; err != nil {
		return err
	}
	for _, which := range Switches {
		stop := halt.Stop{Switch: which, Reason: "restored from a backup; recovering " + r.interval(), Actor: actor, Since: now}
		if _, err := halt.StopIn(tx, stop); err != nil {
			return err
		}
	}
	tx.LaterSQL(listTasks, now, r.LostFrom)
	// The gateway may date a payment near midnight on the day before.
	for day := clock.DayOf(r.LostFrom.Add(-recon.Midnight)); day <= clock.DayOf(now); day = day.Plus(1) {
		tx.LaterSQL(`INSERT INTO recovery_tasks (channel_id, kind, subject, due_at) SELECT id, 'day', $1::text, $2::timestamptz
			FROM channels WHERE created_at < $3 ON CONFLICT DO NOTHING`, string(day), now, day.End())
	}
	// Logins that were ended and links that were used would work again, and the heartbeats are of processes long gone.
	for _, table := range []string{"staff_logins", "staff_links", "staff_setup_tokens", "heartbeats"} {
		tx.LaterSQL("DELETE FROM " + table)
	}
	return audit.Record(tx, audit.Entry{At: now, Actor: actor, Action: ActionBegin, Detail: r.interval()})
}

// Abandon ends a recovery that cannot finish, as when a channel's account is closed.
func (s *Service) Abandon(ctx context.Context, by audit.Actor, reason string) error {
	if err := input.Line("reason", reason, maxReasonLength); err != nil {
		return err
	}
	return s.change(ctx, func(tx *store.Tx, r *Recovery) error {
		if r == nil {
			return problem.New(problem.Outdated, "no recovery is under way")
		}
		tx.LaterSQL("DELETE FROM recovery_tasks")
		return s.end(tx, r, audit.Entry{Actor: by, Action: ActionAbandon, Reason: reason})
	})
}

const maxReasonLength = 500

// end lifts the recovery's own stops. One that a person set stays.
func (s *Service) end(tx *store.Tx, r *Recovery, entry audit.Entry) error {
	entry.At, entry.Detail = s.payments.Clock.Now(), r.interval()
	tx.LaterSQL("UPDATE recoveries SET finished_at = $2 WHERE id = $1", r.ID, entry.At)
	// A payment that is still nobody's may be a renewal or top-up, which would be charged again under another try's number.
	err := tx.Exec(`UPDATE stops SET actor_name = '', reason = ? WHERE switch = ? AND actor_kind = ? AND actor_name = ?
		AND EXISTS (SELECT FROM discrepancies WHERE kind = 'unknown_order' AND resolved_at IS NULL AND opened_at >= ?)`,
		"payments from before the restore have no order; see to their discrepancies, then start this", halt.Renewals, actor.Kind, actor.Name, r.LostFrom).Error
	if err != nil {
		return err
	}
	var lifted []halt.Switch
	if err := tx.Raw("DELETE FROM stops WHERE actor_kind = ? AND actor_name = ? RETURNING switch", actor.Kind, actor.Name).Scan(&lifted).Error; err != nil {
		return err
	}
	for _, which := range lifted {
		if err := s.payments.Halts.Started(tx, which, entry.At); err != nil {
			return err
		}
		tx.Later(&audit.Entry{At: entry.At, Actor: entry.Actor, Action: halt.ActionStart, Target: string(which), Reason: entry.Reason})
	}
	return audit.Record(tx, entry)
}
