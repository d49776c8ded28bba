package gauge

import (
	"context"
	"time"

	"payonce/models/account"
	"payonce/models/store"
)

type repeat struct {
	at      time.Time
	order   string
	channel account.ChannelID
}

// Repeated counts a request that met its order already stored. It reaches the database with the next heartbeat.
func (s *Service) Repeated(order string, channel account.ChannelID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repeats[repeat{s.clock.Now().Truncate(finestStep), order, channel}]++
}

// flushRepeats keeps what it cannot write for the next time. That stays small, as no repeat is met without the database.
func (s *Service) flushRepeats(ctx context.Context) {
	s.mu.Lock()
	taken := s.repeats
	s.repeats = map[repeat]int64{}
	s.mu.Unlock()
	if len(taken) == 0 {
		return
	}
	err := s.db.Transact(ctx, func(tx *store.Tx) error {
		return tx.Copy("order_repeats", []string{"at", "order_id", "channel_id", "repeats"}, func(yield func([]any) bool) {
			for each, count := range taken {
				if !yield([]any{each.at, each.order, string(each.channel), count}) {
					return
				}
			}
		})
	})
	if err == nil {
		return
	}
	s.log.Warn("write the count of repeats", "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for each, count := range taken {
		s.repeats[each] += count
	}
}
