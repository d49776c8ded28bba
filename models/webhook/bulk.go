package webhook

import (
	"context"

	"github.com/riverqueue/river"

	"payonce/models/audit"
	"payonce/models/store"
)

// ActionReplayMany is the audited act of a bulk replay. Its detail is the number of events.
const ActionReplayMany audit.Action = "webhook.replay_many"

// ReplayMany is Replay for many events, all or none.
func (o *Outbox) ReplayMany(ctx context.Context, ids []EventID, by audit.Actor) error {
	now, jobs := o.clock.Now(), make([]river.JobArgs, len(ids))
	for i, id := range ids {
		jobs[i] = sendJob{EventID: id, Since: now, ReplayedBy: by.Name}
	}
	return o.db.Transact(ctx, func(tx *store.Tx) error {
		tx.LaterSQL("WITH replayed AS (SELECT merchant_id FROM events WHERE id = ANY ($1)) "+audit.PerMerchant("replayed"),
			ids, now, by.Kind, by.Name, ActionReplayMany)
		return tx.EnqueueBehind(jobs)
	})
}
