package desk

import (
	"context"

	"payonce/models/halt"
	"payonce/models/store"
)

// BreakerRow is a breaker that is open or trying.
type BreakerRow struct {
	halt.Breaker
	Merchant, Channel string
}

// Breakers lists those that are open or trying, oldest first.
func (d *Desk) Breakers(ctx context.Context) ([]BreakerRow, error) {
	return read(ctx, d, func(tx *store.Tx) (rows []BreakerRow, err error) {
		err = tx.Raw(`SELECT breakers.*, channels.name AS channel, `+merchantName+` FROM breakers JOIN channels ON channels.id = channel_id
			WHERE state <> ? ORDER BY opened_at, breakers.id`, halt.Closed).Scan(&rows).Error
		return rows, err
	})
}
