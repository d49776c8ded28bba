package recovery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/refund"
	"payonce/models/store"
)

const (
	passInterval = time.Minute
	// billInterval is the wait for a bill that should have been ready.
	billInterval = 10 * time.Minute
	// These leave most of the database's connections to buyers.
	channelsAtOnce = 2
	callsAtOnce    = 4
	// batchSize is also how many calls may all go unanswered before a channel is left for the next pass.
	batchSize = 24
)

type taskKind string

const (
	askOrder     taskKind = "order"
	askRefund    taskKind = "refund"
	askAgreement taskKind = "agreement"
	awaitBill    taskKind = "day"
)

type task struct {
	Kind    taskKind
	Subject string
}

type passJob struct{}

func (passJob) Kind() string { return "recovery" }

// Register adds the job that carries a recovery on.
func (s *Service) Register(jobs *store.Jobs) { store.Every(jobs, passInterval, passJob{}, s.Pass) }

// Pass does what is due of the recovery, and ends it if nothing is left. Any number of processes may run it.
func (s *Service) Pass(ctx context.Context) error {
	db := s.payments.DB.With(ctx)
	r, err := store.One[Recovery](db.Where("finished_at IS NULL"), nil)
	if r == nil {
		return err
	}
	var channels []account.ChannelID
	if err := db.Raw("SELECT DISTINCT channel_id FROM recovery_tasks").Scan(&channels).Error; err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(channelsAtOnce)
	for _, id := range channels {
		group.Go(func() error {
			channel, err := s.payments.Directory.Channel(ctx, id)
			if err != nil {
				return err
			}
			return errors.Join(s.askAll(ctx, channel), s.reconcileAll(ctx, channel, r))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.change(ctx, func(tx *store.Tx, r *Recovery) error {
		var left bool
		if err := tx.Raw("SELECT EXISTS (SELECT FROM recovery_tasks)").Scan(&left).Error; err != nil || left || r == nil {
			return err
		}
		return s.end(tx, r, audit.Entry{Actor: actor, Action: ActionFinish, Reason: "the lost interval has been recovered"})
	})
}

// askAll queries within the channel's rate limit. Claiming a task books its next try.
func (s *Service) askAll(ctx context.Context, channel *account.Channel) error {
	limiter, began := rate.NewLimiter(rate.Limit(channel.RateLimit), 1), s.payments.Clock.Now()
	var failures error
	for {
		var tasks []task
		err := s.payments.DB.With(ctx).Raw(`WITH due AS MATERIALIZED (SELECT channel_id, kind, subject FROM recovery_tasks
				WHERE channel_id = ? AND kind <> 'day' AND due_at <= ? ORDER BY due_at LIMIT ? FOR UPDATE SKIP LOCKED)
			UPDATE recovery_tasks SET due_at = ? WHERE (channel_id, kind, subject) IN (TABLE due) RETURNING kind, subject`,
			channel.ID, began, batchSize, s.payments.Clock.Now().Add(passInterval/2)).Scan(&tasks).Error
		if err != nil {
			return errors.Join(failures, err)
		}
		var answered atomic.Bool
		var calls errgroup.Group
		calls.SetLimit(callsAtOnce)
		for _, t := range tasks {
			calls.Go(func() error {
				if err := limiter.Wait(ctx); err != nil {
					return err
				}
				if known, err := s.ask(ctx, t); err != nil || !known {
					return err
				}
				answered.Store(true)
				return s.done(ctx, channel, t)
			})
		}
		if failures = errors.Join(failures, calls.Wait()); !answered.Load() {
			return failures
		}
	}
}

// ask reports whether the gateway has now said how the task's subject stands.
func (s *Service) ask(ctx context.Context, t task) (known bool, err error) {
	switch t.Kind {
	case askOrder:
		order, err := s.payments.Order(ctx, payment.OrderID(t.Subject))
		if err != nil || order.Settled() {
			return true, err
		}
		_, outcome, err := s.payments.Query(ctx, order, actor)
		return outcome == gateway.OK, err
	case askRefund:
		sent, err := s.refunds.Refund(ctx, refund.ID(t.Subject))
		if err != nil || !sent.Queryable() {
			return true, err
		}
		_, outcome, err := s.refunds.Recheck(ctx, sent, actor)
		return outcome == gateway.OK, err
	case askAgreement:
		a, err := s.agreements.Agreement(ctx, agreement.ID(t.Subject))
		if err != nil || !a.Live() {
			return true, err
		}
		_, outcome, err := s.agreements.Query(ctx, a, actor)
		return outcome == gateway.OK, err
	default:
		return false, nil
	}
}

func (s *Service) done(ctx context.Context, channel *account.Channel, t task) error {
	return s.payments.DB.With(ctx).Exec("DELETE FROM recovery_tasks WHERE channel_id = ? AND kind = ? AND subject = ?", channel.ID, t.Kind, t.Subject).Error
}

func (s *Service) reconcileAll(ctx context.Context, channel *account.Channel, r *Recovery) error {
	var days []string
	err := s.payments.DB.With(ctx).Raw("SELECT subject FROM recovery_tasks WHERE channel_id = ? AND kind = 'day' ORDER BY subject", channel.ID).Scan(&days).Error
	for _, day := range days {
		err = errors.Join(err, s.reconcile(ctx, channel, clock.Day(day), r))
	}
	return err
}

// reconcile is done with a day once any bill, uploaded or downloaded, covers its part of the interval.
func (s *Service) reconcile(ctx context.Context, channel *account.Channel, date clock.Day, r *Recovery) error {
	day, err := s.recon.Day(ctx, channel, date)
	if err != nil {
		return err
	}
	if day.CoveredUntil == nil || day.CoveredUntil.Before(clock.Earliest(date.End(), r.LostUntil)) {
		now := s.payments.Clock.Now()
		if now.Before(channel.Gateway.BillDue(date)) {
			return nil
		}
		claimed := s.payments.DB.With(ctx).Exec("UPDATE recovery_tasks SET due_at = ? WHERE channel_id = ? AND kind = 'day' AND subject = ? AND due_at <= ?",
			now.Add(billInterval), channel.ID, string(date), now)
		if claimed.RowsAffected == 0 {
			return claimed.Error
		}
		report, err := s.recon.Run(ctx, recon.Request{Channel: channel, Day: date, By: actor})
		if errors.Is(err, gateway.ErrNoBill) {
			return nil
		} else if err != nil || !report.Day.Whole() {
			return err
		}
	}
	return s.done(ctx, channel, task{awaitBill, string(date)})
}
