package payment

import (
	"context"

	"payonce/models/audit"
	"payonce/models/store"
)

// ActionQueryMany is the audited act of a bulk query. Its detail is the number of orders.
const ActionQueryMany audit.Action = "order.query_many"

// QueryMany has the engine query these orders at their channels' rates, each with a fresh allowance of queries.
// One that is locked is being seen to, and is passed over.
func (s *Service) QueryMany(ctx context.Context, ids []OrderID, by audit.Actor) error {
	return s.DB.Transact(ctx, func(tx *store.Tx) error {
		now := s.Clock.Now()
		tx.LaterSQL(`WITH prompted AS (
				UPDATE orders SET prompted_at = $2, checks = 0, next_step = 'query', due_at = coalesce(lease_until, $2)
				WHERE id = ANY (ARRAY (SELECT id FROM orders WHERE id = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)) RETURNING merchant_id)
			`+audit.PerMerchant("prompted"), ids, now, by.Kind, by.Name, ActionQueryMany)
		return nil
	})
}
