package payment

import (
	"cmp"
	"context"
	"time"

	"payonce/models/halt"
)

// Agenda is a table of records other than orders that have steps of their own, such as renewals.
// The engine takes them under the channel's rate limit, with what the orders leave of it.
type Agenda struct {
	// Table has the columns id, channel_id and due_at.
	Table string
	// Calls is how many gateway calls one step counts as.
	Calls int
	// BeforeOrders is for the few steps that no backlog of orders may delay.
	BeforeOrders bool
	// Switch is set if the steps lead to charges. They then wait while it, or a breaker, holds charges back.
	Switch halt.Switch
	// ClaimFor, if set, replaces ClaimTime as the wait after a step that was lost.
	ClaimFor time.Duration
	// Step sets the record's next due_at. If it fails or its process dies, the record comes up again after ClaimTime.
	// Two steps of one record may overlap, so each must be safe to repeat.
	Step func(ctx context.Context, id string) error
}

// clear is the condition on which a channel's steps are taken. channel is SQL.
func (a Agenda) clear(channel string) string {
	if a.Switch == "" {
		return "true"
	}
	return halt.ClearSQL(channel, halt.Charges, a.Switch)
}

// Attend completes the service with an agenda. Those added first are served first.
func (s *Service) Attend(agenda Agenda) { s.agendas = append(s.agendas, agenda) }

// ClaimTime is how long an agenda's step may take: up to three gateway calls.
func (p Policy) ClaimTime() time.Duration { return 3 * p.Lease() }

func (c *claim) records(agenda Agenda) error {
	if c.calls >= c.allowed {
		return nil
	}
	var ids []string
	err := c.tx.Raw("UPDATE "+agenda.Table+" SET due_at = @until WHERE id = ANY (ARRAY (SELECT id FROM "+agenda.Table+
		" WHERE channel_id = @channel AND due_at <= @now AND "+agenda.clear("@channel")+" ORDER BY due_at LIMIT @most FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id",
		map[string]any{
			"until": c.now.Add(cmp.Or(agenda.ClaimFor, c.Policy.ClaimTime())), "channel": c.channel, "now": c.now,
			"most": (c.allowed - c.calls + agenda.Calls - 1) / agenda.Calls,
		}).Scan(&ids).Error
	c.calls += len(ids) * agenda.Calls
	for _, id := range ids {
		c.tasks = append(c.tasks, task{agenda.Calls, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Policy.ClaimTime())
			defer cancel()
			if err := agenda.Step(ctx, id); err != nil {
				c.Log.Error("take a due step", "record_id", id, "error", err)
			}
		}})
	}
	return err
}
