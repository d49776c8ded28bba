package desk

import (
	"context"
	"slices"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gauge"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/store"
)

// DiscrepancyRow is a discrepancy in a list. OrderNo is empty if it has no order.
type DiscrepancyRow struct {
	payment.Discrepancy
	OrderNo  payment.OrderNo
	Channel  string
	Merchant string
}

func (r DiscrepancyRow) position() Position { return Position(r.ID) }

func discrepancyRows(tx *store.Tx) *gorm.DB {
	return tx.Table("discrepancies").Select("*, " + orderNumber + `, (SELECT name FROM channels WHERE channels.id = channel_id) AS channel,
		(SELECT m.name FROM channels c JOIN merchants m ON m.id = c.merchant_id WHERE c.id = channel_id) AS merchant`)
}

// DiscrepancyState is whether a discrepancy still needs a person.
type DiscrepancyState string

// The states.
const (
	DiscrepancyOpen   DiscrepancyState = "open"
	DiscrepancyClosed DiscrepancyState = "closed"
)

// DiscrepancyStates lists every DiscrepancyState.
var DiscrepancyStates = []DiscrepancyState{DiscrepancyOpen, DiscrepancyClosed}

// State says whether it is open.
func (r DiscrepancyRow) State() DiscrepancyState {
	if r.ResolvedAt == nil {
		return DiscrepancyOpen
	}
	return DiscrepancyClosed
}

// Nobody is the DiscrepancyFilter.Owner of those that have none.
const Nobody = "nobody"

// DiscrepancyFilter narrows the discrepancies.
type DiscrepancyFilter struct {
	State   DiscrepancyState
	Kind    payment.DiscrepancyKind
	Channel account.ChannelID
	Day     clock.Day
	// Owner is an email, or Nobody.
	Owner  string
	Figure gauge.Pick
}

func (f DiscrepancyFilter) rows(tx *store.Tx) *gorm.DB {
	query := matching(behind(discrepancyRows(tx), "id", f.Figure), "kind = @value", f.Kind)
	query = matching(query, "channel_id = @value", f.Channel)
	query = matching(query, "day = @value", f.Day)
	query = matching(query, "owner = CASE @value WHEN '"+Nobody+"' THEN '' ELSE @value END", f.Owner)
	switch f.State {
	case DiscrepancyOpen:
		return query.Where("resolved_at IS NULL")
	case DiscrepancyClosed:
		return query.Where("resolved_at IS NOT NULL")
	}
	return query
}

// Discrepancies lists discrepancies.
func (d *Desk) Discrepancies(ctx context.Context, filter DiscrepancyFilter, at Cursor) (Page[DiscrepancyRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[DiscrepancyRow], error) {
		return pageOf[DiscrepancyRow](filter.rows(tx), "id", at)
	})
}

// Batch is the discrepancies of one bulk query, newest first.
type Batch struct {
	Rows []DiscrepancyRow
	// Rest is where the filter's further rows begin, if there are too many for one batch.
	Rest *Cursor
	// LastQueries holds the latest query of each order that has had one. Only ChosenBatch reads it.
	LastQueries map[payment.OrderID]*payment.Attempt
}

// FilteredBatch reads as many of a filter's open discrepancies as one bulk query takes.
func (d *Desk) FilteredBatch(ctx context.Context, filter DiscrepancyFilter, at Cursor) (Batch, error) {
	at.size = recon.MaxQueried
	return read(ctx, d, func(tx *store.Tx) (Batch, error) {
		page, err := pageOf[DiscrepancyRow](filter.rows(tx).Where("resolved_at IS NULL"), "id", at)
		return Batch{Rows: page.Rows, Rest: page.Older}, err
	})
}

// ChosenBatch reads some discrepancies, and refuses them all if any is out of sight.
func (d *Desk) ChosenBatch(ctx context.Context, ids []payment.DiscrepancyID) (Batch, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	return read(ctx, d, func(tx *store.Tx) (batch Batch, err error) {
		if err := discrepancyRows(tx).Where("id IN ?", ids).Order("id DESC").Find(&batch.Rows).Error; err != nil {
			return batch, err
		}
		if len(batch.Rows) < len(ids) {
			return batch, recon.ErrNoDiscrepancy
		}
		err = batch.readQueries(tx)
		return batch, err
	})
}

func (b *Batch) readQueries(tx *store.Tx) error {
	var orders []payment.OrderID
	for _, row := range b.Rows {
		if row.OrderID != nil {
			orders = append(orders, *row.OrderID)
		}
	}
	var latest []*payment.Attempt
	err := tx.Raw(`SELECT * FROM attempts WHERE id IN (
		SELECT DISTINCT ON (order_id) id FROM attempts WHERE order_id IN ? AND operation IN ? ORDER BY order_id, seq DESC)`,
		orders, queryOperations).Scan(&latest).Error
	b.LastQueries = map[payment.OrderID]*payment.Attempt{}
	for _, attempt := range latest {
		b.LastQueries[attempt.OrderID] = attempt
	}
	return err
}

// ToQuery groups by channel the ids of those that a query would do something for.
func (b Batch) ToQuery() map[account.ChannelID][]payment.DiscrepancyID {
	groups := map[account.ChannelID][]payment.DiscrepancyID{}
	for _, row := range b.Rows {
		if recon.Queryable(&row.Discrepancy) {
			groups[row.ChannelID] = append(groups[row.ChannelID], row.ID)
		}
	}
	return groups
}
