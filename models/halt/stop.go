// Package halt is the two ways in which calls that move money are held back: a person's stop switch, and a channel's breaker.
// Both are rows, so all processes share them and they outlast a restart. Neither holds back a query or a notification.
package halt

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm/clause"

	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/input"
	"payonce/models/store"
)

// The audited acts.
const (
	ActionStop  audit.Action = "switch.stop"
	ActionStart audit.Action = "switch.start"
)

const maxReasonLength = 500

// Switch is one kind of work that can be stopped, for every merchant.
type Switch string

// The switches.
const (
	// Charges is every new order, PayOnce's own too.
	Charges Switch = "charges"
	Resends Switch = "resends"
	Refunds Switch = "refunds"
	// Renewals is subscriptions' deductions, and top-ups.
	Renewals Switch = "renewals"
	// Agents is purchases under a mandate.
	Agents Switch = "agents"
)

// Switches lists every Switch.
var Switches = []Switch{Charges, Resends, Refunds, Renewals, Agents}

// Stop is a switch that is stopped.
type Stop struct {
	Switch Switch
	Reason string
	Actor  audit.Actor `gorm:"embedded;embeddedPrefix:actor_"`
	Since  time.Time
}

// Service is every operation on switches and breakers.
type Service struct {
	Policy Policy
	// Started runs in the transaction that starts a switch again.
	Started func(*store.Tx, Switch, time.Time) error

	db    *store.DB
	clock clock.Clock
	log   *slog.Logger

	mu      sync.Mutex
	windows map[BreakerID]*window
}

// NewService returns the service.
func NewService(db *store.DB, clk clock.Clock, policy Policy, log *slog.Logger) *Service {
	return &Service{Policy: policy, db: db, clock: clk, log: log, windows: map[BreakerID]*window{}}
}

// Stops returns the switches that are stopped, oldest first.
func (s *Service) Stops(ctx context.Context) (stops []Stop, err error) {
	err = s.db.With(ctx).Order("since, switch").Find(&stops).Error
	return stops, err
}

func check(which Switch, reason string) error {
	return cmp.Or(
		input.Expect(slices.Contains(Switches, which), "switch", "must be charges, resends, refunds, renewals or agents"),
		input.Line("reason", reason, maxReasonLength),
	)
}

// Stop takes effect in every process as it returns. changed is false if the switch was stopped already.
func (s *Service) Stop(ctx context.Context, by audit.Actor, which Switch, reason string) (changed bool, err error) {
	err = s.db.Transact(ctx, func(tx *store.Tx) error {
		changed, err = StopIn(tx, Stop{Switch: which, Reason: reason, Actor: by, Since: s.clock.Now()})
		return err
	})
	return changed, err
}

// StopIn is Stop in a caller's transaction.
func StopIn(tx *store.Tx, stop Stop) (changed bool, err error) {
	if err := check(stop.Switch, stop.Reason); err != nil {
		return false, err
	}
	if stored := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&stop); stored.RowsAffected == 0 {
		return false, stored.Error
	}
	return true, audit.Record(tx, audit.Entry{At: stop.Since, Actor: stop.Actor, Action: ActionStop, Target: string(stop.Switch), Reason: stop.Reason})
}

// Start lets the work go on. What waited is taken up under each channel's rate limit.
func (s *Service) Start(ctx context.Context, by audit.Actor, which Switch, reason string) (changed bool, err error) {
	if err := check(which, reason); err != nil {
		return false, err
	}
	err = s.db.Transact(ctx, func(tx *store.Tx) error {
		lifted, now := tx.Exec("DELETE FROM stops WHERE switch = ?", which), s.clock.Now()
		if changed = lifted.RowsAffected == 1; !changed {
			return lifted.Error
		}
		if err := s.Started(tx, which, now); err != nil {
			return err
		}
		return audit.Record(tx, audit.Entry{At: now, Actor: by, Action: ActionStart, Target: string(which), Reason: reason})
	})
	return changed, err
}
