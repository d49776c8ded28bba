package desk

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/payment"
	"payonce/models/store"
	"payonce/models/webhook"
)

const (
	// MaxSwept bounds the records of one bulk action.
	MaxSwept = 10_000
	// SweepSample is how many of them its preview shows.
	SweepSample = 20
)

// Sweep picks the records of a bulk action.
type Sweep struct {
	Merchant    account.MerchantID
	First, Last clock.Day
	// Everything takes in unpaid orders that are not in doubt, or events that were delivered.
	Everything bool
	// From and Until bound the records' positions. Until keeps out those made after the preview.
	From, Until Position
}

// Swept is the records that a Sweep picks, oldest first.
type Swept[ID ~string] struct {
	Rows []SweptRow[ID]
	// Rest is where the next batch begins, or zero if these are all.
	Rest Position
}

// SweptRow is one order or event.
type SweptRow[ID ~string] struct {
	ID        ID
	Seq       Position
	Merchant  string
	Label     string
	CreatedAt time.Time
	// Status, ChannelID and RateLimit are an order's.
	Status    payment.Status
	ChannelID account.ChannelID
	RateLimit int
}

// IDs returns the records' ids.
func (s Swept[ID]) IDs() []ID {
	ids := make([]ID, len(s.Rows))
	for i, row := range s.Rows {
		ids[i] = row.ID
	}
	return ids
}

// Takes is how long the busiest channel needs to query its orders.
func (s Swept[ID]) Takes() (longest time.Duration) {
	spent := map[account.ChannelID]time.Duration{}
	for _, row := range s.Rows {
		spent[row.ChannelID] += time.Second / time.Duration(max(row.RateLimit, 1))
		longest = max(longest, spent[row.ChannelID])
	}
	return longest
}

func sweep[ID ~string](query *gorm.DB, pick Sweep) (swept Swept[ID], err error) {
	query = matching(matching(query, "merchant_id = @value", pick.Merchant), "seq <= @value", pick.Until)
	err = matching(query, "seq >= @value", pick.From).Order("seq + 0").Limit(MaxSwept + 1).Find(&swept.Rows).Error
	if len(swept.Rows) > MaxSwept {
		swept.Rest, swept.Rows = swept.Rows[MaxSwept].Seq, slices.Clip(swept.Rows[:MaxSwept])
	}
	return swept, err
}

// SweptOrders returns the orders that a bulk query would ask about.
func (d *Desk) SweptOrders(ctx context.Context, pick Sweep) (Swept[payment.OrderID], error) {
	return read(ctx, d, func(tx *store.Tx) (Swept[payment.OrderID], error) {
		query := tx.Table("orders").Select("id, seq, order_no AS label, created_at, status, channel_id, "+
			"(SELECT rate_limit FROM channels WHERE channels.id = channel_id), "+merchantName).
			Where(orderDay+" BETWEEN ? AND ? AND settled_by IS NULL", pick.First, pick.Last)
		if !pick.Everything {
			query = query.Where("status IN ('processing', 'unconfirmed') AND (due_at IS NOT NULL OR attention <> '')")
		}
		return sweep[payment.OrderID](query, pick)
	})
}

// SweptEvents returns the events that a bulk replay would send. A merchant with no webhook has none.
func (d *Desk) SweptEvents(ctx context.Context, pick Sweep) (Swept[webhook.EventID], error) {
	return read(ctx, d, func(tx *store.Tx) (Swept[webhook.EventID], error) {
		query := tx.Table("events").Select("id, seq, type AS label, created_at, "+merchantName).
			Where("created_at >= ? AND created_at < ? AND merchant_id IN (SELECT id FROM merchants WHERE webhook_url <> '')", pick.First.Start(), pick.Last.End())
		if !pick.Everything {
			query = query.Where("NOT EXISTS (SELECT FROM webhook_deliveries WHERE event_id = events.id AND outcome = 'delivered')")
		}
		return sweep[webhook.EventID](query, pick)
	})
}
