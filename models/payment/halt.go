package payment

import (
	"context"
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/problem"
	"payonce/models/store"
)

// parkFor is how long a call that is held back waits before it asks again, unless it is woken.
const parkFor = 30 * time.Second

// pass refuses the order's next send if a switch or a breaker holds it back.
func (c *change) pass(resend bool) (trial bool, err error) {
	gate := halt.Gate{ChannelID: c.order.ChannelID, Operation: c.order.sending(), Switches: []halt.Switch{halt.Charges}}
	if resend {
		gate.Switches[0] = halt.Resends
	}
	if steward, ok := c.owner().(Steward); ok && c.order.Deduction() {
		gate.Switches = append(gate.Switches, steward.Switch())
	}
	return c.Halts.Pass(c.tx.DB, gate, c.now, c.Policy.Lease())
}

// park has a send wait, at no cost to its resends or their deadline. An order in doubt goes on being queried.
func (c *change) park() {
	order := c.order
	// The deadline starts again at the next send.
	order.SendingSince = order.ExpiresAt
	if order.Reach.Before(ReachUnknown) {
		order.ResendAt = new(clock.Earliest(c.now.Add(parkFor), order.ExpiresAt))
	} else {
		order.Heard = ""
	}
}

// dropLateResend gives up a resend whose deadline has passed, unless an outage is what made it wait.
func (c *change) dropLateResend() error {
	order := c.order
	if order.ResendAt == nil || c.maySendAt(c.now) {
		return nil
	}
	troubled, err := halt.Troubled(c.tx.DB, order.ChannelID)
	if troubled && c.now.Before(order.ExpiresAt) {
		order.SendingSince = order.ExpiresAt
	} else {
		order.ResendAt = nil
	}
	return err
}

// PassRefund returns when to ask again if a switch or a breaker holds refunds back. Otherwise the refund
// may be sent, and trial says whether it is the breaker's, which uses up no resend.
func (l Locked) PassRefund() (heldUntil *time.Time, trial bool, err error) {
	gate := halt.Gate{ChannelID: l.Order.ChannelID, Operation: gateway.Refund, Switches: []halt.Switch{halt.Refunds}}
	if trial, err = l.c.Halts.Pass(l.Tx.DB, gate, l.Now, l.c.Policy.Lease()); problem.CodeOf(err) != "" {
		return new(l.Now.Add(parkFor)), false, nil
	}
	return nil, trial, err
}

// mend is a breaker's step.
func (s *Service) mend(ctx context.Context, id string) error {
	probe := func(id account.ChannelID) (gateway.Outcome, error) {
		channel, err := s.Directory.Channel(ctx, id)
		if err != nil {
			return "", err
		}
		_, result := channel.Gateway.Probe(ctx, gateway.OutTradeNo(newID("PROBE", s.Clock.Now())))
		return result.Outcome, nil
	}
	return s.Halts.Mend(ctx, halt.BreakerID(id), probe, func(tx *store.Tx, breaker halt.Breaker, now time.Time) error {
		if breaker.State == halt.Trying {
			return wake(tx, now, "channel_id = @channel AND resend_at IS NOT NULL LIMIT 1", breaker.ChannelID)
		}
		return wake(tx, now, "channel_id = @channel", breaker.ChannelID)
	})
}

func wakeAfterStop(tx *store.Tx, _ halt.Switch, now time.Time) error {
	return wake(tx, now, "resend_at IS NOT NULL", "")
}

// wake makes due the orders in doubt that a condition picks, with fresh allowances of queries and of time.
// The engine then takes them at the channel's rate. One that is locked is being seen to.
func wake(tx *store.Tx, now time.Time, which string, channel account.ChannelID) error {
	return tx.Exec(`UPDATE orders SET checks = 0, sending_since = expires_at, due_at = coalesce(lease_until, @now),
			resend_at = CASE WHEN resend_at IS NOT NULL THEN least(resend_at, @now) END
		WHERE id = ANY (ARRAY (SELECT id FROM orders WHERE ((urgent AND due_at IS NOT NULL) OR attention <> '')
			AND status IN ('processing', 'unconfirmed') AND `+which+` FOR NO KEY UPDATE SKIP LOCKED))`,
		map[string]any{"now": now, "channel": channel}).Error
}
