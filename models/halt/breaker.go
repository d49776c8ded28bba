package halt

import (
	"context"
	"time"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/store"
)

// Policy holds the breakers' numbers.
type Policy struct {
	// A breaker opens when UnansweredPercent of at least LeastCalls within Window go unanswered.
	Window                        time.Duration
	LeastCalls, UnansweredPercent int
	ProbeEvery                    time.Duration
}

// DefaultPolicy returns the numbers that PayOnce runs with unless told otherwise.
func DefaultPolicy() Policy {
	return Policy{Window: 30 * time.Second, LeastCalls: 20, UnansweredPercent: 50, ProbeEvery: 5 * time.Second}
}

// BreakerID names the breaker of one channel and operation.
type BreakerID string

func idOf(channel account.ChannelID, operation gateway.Operation) BreakerID {
	return BreakerID(string(channel) + "/" + string(operation))
}

// State is where a breaker stands.
type State string

// The states.
const (
	// Open lets no call through. A query of a number that no order has is the probe.
	Open State = "open"
	// Trying follows an answered probe. One real call at a time is let through, and the first outcome decides.
	Trying State = "trying"
	// Closed lasts until the engine has made due what waited.
	Closed State = "closed"
)

// Breaker is one that has opened.
type Breaker struct {
	ID          BreakerID
	ChannelID   account.ChannelID
	Operation   gateway.Operation
	State       State
	OpenedAt    time.Time
	TryingSince *time.Time
	TrialUntil  *time.Time
	DueAt       time.Time
}

// Breakers returns those that are open or trying, oldest first.
func (s *Service) Breakers(ctx context.Context) (breakers []Breaker, err error) {
	err = s.db.With(ctx).Where("state <> ?", Closed).Order("opened_at, id").Find(&breakers).Error
	return breakers, err
}

// Answered reports whether the gateway gave a call any answer. A refusal, or a word to slow down, is one.
func Answered(outcome gateway.Outcome) bool {
	return outcome != gateway.NotSent && outcome != gateway.Unknown
}

// windowSlots is how finely a window slides.
const windowSlots = 30

// window counts one process's recent calls. It runs on the injected clock, which no breaker library takes.
type window [windowSlots]struct {
	slot              int64
	calls, unanswered int
}

// trips counts a call, and reports whether the breaker should open.
func (s *Service) trips(id BreakerID, answered bool, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.windows[id] == nil {
		s.windows[id] = &window{}
	}
	recent, slot := s.windows[id], now.UnixNano()/int64(s.Policy.Window/windowSlots)
	current := &recent[slot%windowSlots]
	if current.slot != slot {
		current.slot, current.calls, current.unanswered = slot, 0, 0
	}
	if current.calls++; !answered {
		current.unanswered++
	}
	var calls, unanswered int
	for _, counted := range recent {
		if slot-counted.slot < windowSlots {
			calls, unanswered = calls+counted.calls, unanswered+counted.unanswered
		}
	}
	if calls < s.Policy.LeastCalls || unanswered*100 < calls*s.Policy.UnansweredPercent {
		return false
	}
	delete(s.windows, id)
	return true
}

// Call is a gateway call that has ended.
type Call struct {
	ChannelID account.ChannelID
	Operation gateway.Operation
	StartedAt time.Time
	gateway.Result
}

// Count has a call's outcome open its breaker, or decide one that is trying, as the transaction commits.
func (s *Service) Count(tx *store.Tx, call Call, now time.Time) {
	id, answered := idOf(call.ChannelID, call.Operation), Answered(call.Outcome)
	const onTrial = " WHERE id = $1 AND state = 'trying' AND trying_since <= $2"
	switch {
	// A link that was signed here, or a call cut off by a kill, says nothing of the gateway.
	case call.Phase == gateway.PhaseLocal || call.Phase == "":
		tx.LaterSQL("UPDATE breakers SET trial_until = NULL"+onTrial, id, call.StartedAt)
		return
	case answered:
		tx.LaterSQL("UPDATE breakers SET state = 'closed', due_at = $3"+onTrial, id, call.StartedAt, now)
	default:
		tx.LaterSQL("UPDATE breakers SET state = 'open', trial_until = NULL, due_at = $3"+onTrial, id, call.StartedAt, now.Add(s.Policy.ProbeEvery))
	}
	if s.trips(id, answered, now) {
		s.log.Warn("too many gateway calls go unanswered; the breaker is open", "channel_id", call.ChannelID, "operation", call.Operation)
		tx.LaterSQL(`INSERT INTO breakers (id, channel_id, operation, state, opened_at, due_at) VALUES ($1, $2, $3, 'open', $4, $5)
			ON CONFLICT (id) DO NOTHING`, id, call.ChannelID, call.Operation, now, now.Add(s.Policy.ProbeEvery))
	}
}

// Mend is a breaker's due step. probe asks the gateway something harmless. wake makes due all that waited, or one order as a trial.
func (s *Service) Mend(ctx context.Context, id BreakerID, probe func(account.ChannelID) (gateway.Outcome, error), wake func(*store.Tx, Breaker, time.Time) error) error {
	// The next probe is timed from this one's start, and is made even if this one hangs.
	b, err := store.One[Breaker](s.db.With(ctx).Raw("UPDATE breakers SET due_at = ? WHERE id = ? RETURNING *", s.clock.Now().Add(s.Policy.ProbeEvery), id), nil)
	if b == nil {
		return err
	}
	seen := b.State
	if seen == Open {
		if outcome, err := probe(b.ChannelID); err != nil || !Answered(outcome) {
			return err
		}
	}
	return s.db.Transact(ctx, func(tx *store.Tx) error {
		b, err := store.One[Breaker](tx.Raw("SELECT * FROM breakers WHERE id = ? AND state = ? FOR UPDATE", id, seen), nil)
		if b == nil {
			return err
		}
		now := s.clock.Now()
		switch {
		// The probe is itself a query.
		case seen == Open && b.Operation != gateway.Query:
			b.State = Trying
			tx.LaterExec("UPDATE breakers SET state = 'trying', trying_since = ?, due_at = ? WHERE id = ?", now, now.Add(s.Policy.Window), id)
		case seen == Trying && b.TrialUntil != nil && b.TrialUntil.After(now):
			return nil
		default:
			b.State = Closed
			tx.LaterExec("DELETE FROM breakers WHERE id = ?", id)
			s.log.Info("the breaker is closed", "channel_id", b.ChannelID, "operation", b.Operation)
		}
		return wake(tx, *b, now)
	})
}
