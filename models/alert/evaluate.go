package alert

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"payonce/models/input"
	"payonce/models/store"
	"payonce/models/verify"
)

const (
	// Interval is the time between evaluations.
	Interval = 30 * time.Second

	maxDetailBytes = 300
	keptFor        = 90 * 24 * time.Hour
	verifyPoll     = 10 * time.Minute
	// verifySoon is the wait for the first verify, and for the next after one that failed or found a breach.
	verifySoon = time.Hour
)

// Watch evaluates the rules until ctx ends. It needs no worker, so a process that only serves HTTP can report that they are gone.
func (s *Service) Watch(ctx context.Context) {
	for ticks := time.Tick(Interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		round, cancel := context.WithTimeout(ctx, 4*Interval)
		err := errors.Join(s.evaluate(round, Interval/2), s.SendDue(round, Interval))
		if cancel(); err != nil && ctx.Err() == nil {
			s.Log.Error("evaluate alerts", "error", err)
		}
	}
}

// Evaluate runs every rule, and queues a message of each change for each destination.
// A rule that fails leaves its alerts as they are, and does not hold up the others.
func (s *Service) Evaluate(ctx context.Context) error { return s.evaluate(ctx, 0) }

// evaluate does nothing if another process is at it, or has been within gap.
func (s *Service) evaluate(ctx context.Context, gap time.Duration) error {
	var changed []Alert
	var failures error
	err := s.DB.Transact(ctx, func(tx *store.Tx) error {
		now := s.Clock.Now()
		turn := tx.Exec(`UPDATE alert_watch SET evaluated_at = ? WHERE only_row IN (SELECT only_row FROM alert_watch
			WHERE evaluated_at IS NULL OR evaluated_at <= ? OR evaluated_at > ? FOR UPDATE SKIP LOCKED)`, now, now.Add(-gap), now.Add(gap))
		if turn.RowsAffected == 0 {
			return turn.Error
		}
		if err := tx.Exec("SELECT set_config('statement_timeout', '5s', true), set_config('jit', 'off', true)").Error; err != nil {
			return err
		}
		for _, rule := range s.rules() {
			var news []Alert
			failure, err := tx.Try(func() (err error) {
				news, err = s.apply(tx, rule, now)
				return err
			})
			switch {
			case err != nil:
				return err
			case failure != nil:
				failures = errors.Join(failures, fmt.Errorf("rule %s: %w", rule.kind, failure))
			default:
				changed = append(changed, news...)
			}
		}
		tx.LaterSQL("DELETE FROM alerts WHERE resolved_at < $1", now.Add(-keptFor))
		return queueMessages(tx, now)
	})
	if err != nil {
		return err
	}
	for _, a := range changed {
		if a.ResolvedAt == nil {
			s.Log.Warn("alert firing", "alert", a.Kind, "subject", a.Subject, "records", a.Records, "detail", a.Detail, "since", a.Since)
		} else {
			s.Log.Info("alert recovered", "alert", a.Kind, "subject", a.Subject)
		}
	}
	return failures
}

// apply brings a rule's alerts into line with its findings, and returns those that fired or recovered.
func (s *Service) apply(tx *store.Tx, rule rule, now time.Time) (changed []Alert, err error) {
	findings, err := rule.find(tx, now)
	if err != nil {
		return nil, err
	}
	var open []Alert
	if err := tx.Where("kind = ? AND resolved_at IS NULL", rule.kind).Find(&open).Error; err != nil {
		return nil, err
	}
	unseen := map[string]Alert{}
	for _, a := range open {
		unseen[a.Subject] = a
	}
	for _, finding := range findings {
		a, known := unseen[finding.Subject]
		delete(unseen, finding.Subject)
		if !known {
			a = Alert{Kind: rule.kind, Finding: finding}
		}
		before := a
		a.Records, a.Detail, a.ClearSince = finding.Records, input.Storable(finding.Detail, maxDetailBytes), nil
		if a.FiredAt == nil && (rule.hold == 0 || now.Sub(a.Since) >= rule.hold) {
			a.FiredAt = &now
			changed = append(changed, a)
		}
		if !known {
			tx.Later(&a)
		} else if a != before {
			tx.LaterSQL("UPDATE alerts SET records = $2, detail = $3, fired_at = $4, clear_since = NULL WHERE id = $1", a.ID, a.Records, a.Detail, a.FiredAt)
		}
	}
	for _, a := range unseen {
		switch {
		case a.FiredAt == nil:
			tx.LaterSQL("DELETE FROM alerts WHERE id = $1", a.ID)
		case a.ClearSince == nil:
			tx.LaterSQL("UPDATE alerts SET clear_since = $2 WHERE id = $1", a.ID, now)
		case now.Sub(*a.ClearSince) >= s.Policy.ClearFor:
			tx.LaterSQL("UPDATE alerts SET resolved_at = $2 WHERE id = $1", a.ID, now)
			a.ResolvedAt = &now
			changed = append(changed, a)
		}
	}
	return changed, nil
}

// queueMessages tells each destination of what is firing, a new destination too, and of the recovery of what it was told.
func queueMessages(tx *store.Tx, now time.Time) error {
	var ids []MessageID
	err := tx.Raw(`WITH destinations AS (SELECT id, name FROM alert_destinations FOR KEY SHARE)
		INSERT INTO alert_messages (alert_id, destination_id, destination, news, created_at, due_at)
		SELECT a.id, d.id, d.name, CASE WHEN resolved_at IS NULL THEN 'firing' ELSE 'recovered' END, CAST(@now AS timestamptz), CAST(@now AS timestamptz)
		FROM alerts a, destinations d WHERE (resolved_at IS NULL AND fired_at IS NOT NULL OR resolved_at = @now)
		AND (resolved_at IS NOT NULL) = EXISTS (SELECT FROM alert_messages WHERE alert_id = a.id AND destination_id = d.id)
		ORDER BY a.id, d.id ON CONFLICT DO NOTHING RETURNING id`, map[string]any{"now": now}).Scan(&ids).Error
	for _, id := range ids {
		err = errors.Join(err, tx.Enqueue(sendJob{MessageID: id}))
	}
	return err
}

type verifyJob struct{}

func (verifyJob) Kind() string { return "alert_verify" }

// VerifyIfDue runs verify when its time has come, and keeps the result for the next evaluation.
// The time is in the database, so that neither a restart nor a second process runs it again.
func (s *Service) VerifyIfDue(ctx context.Context) error {
	db, now, every := s.DB.With(ctx), s.Clock.Now(), s.Policy.VerifyEvery
	if every == 0 {
		return db.Exec("UPDATE alert_watch SET verify_due_at = NULL, breaches = 0, breached = '' WHERE verify_due_at IS NOT NULL").Error
	}
	soon := now.Add(min(every, verifySoon))
	if err := db.Exec("UPDATE alert_watch SET verify_due_at = ? WHERE verify_due_at IS NULL OR verify_due_at > ?", soon, now.Add(every)).Error; err != nil {
		return err
	}
	if claimed := db.Exec("UPDATE alert_watch SET verify_due_at = ? WHERE verify_due_at <= ?", soon, now); claimed.RowsAffected == 0 {
		return claimed.Error
	}
	report, err := verify.Run(ctx, s.DB)
	if err != nil {
		return err
	}
	var breaches int
	var checks []string
	next := now.Add(every)
	for _, result := range report.Breached() {
		breaches, checks, next = breaches+result.Breaches, append(checks, string(result.Check)), soon
	}
	return db.Exec("UPDATE alert_watch SET verify_due_at = ?, verified_at = ?, breaches = ?, breached = ?", next, now, breaches, strings.Join(checks, ", ")).Error
}
