package desk

import (
	"context"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/input"
	"payonce/models/store"
	"payonce/models/subscription"
)

// PlanState is whether a plan takes new subscribers.
type PlanState string

// The states.
const (
	PlanOnOffer PlanState = "on_offer"
	PlanRetired PlanState = "retired"
)

// PlanStates lists every PlanState.
var PlanStates = []PlanState{PlanOnOffer, PlanRetired}

// PlanRow is a plan in a list. Subscribers counts the subscriptions that have not ended, and renew on it.
type PlanRow struct {
	subscription.Plan
	Merchant    string
	State       PlanState
	Subscribers int64
}

func (r PlanRow) position() Position { return Position(r.Seq) }

const planState = "CASE WHEN retired_at IS NULL THEN 'on_offer' ELSE 'retired' END"

func planRows(tx *store.Tx) *gorm.DB {
	return tx.Table("plans").Select("*, " + merchantName + ", " + planState + ` AS state, (SELECT count(*) FROM subscriptions s
		WHERE (s.merchant_id, next_plan) = (plans.merchant_id, code) AND ended_at IS NULL) AS subscribers`)
}

// PlanFilter narrows the plans.
type PlanFilter struct {
	State    PlanState
	Merchant account.MerchantID
}

// Plans lists plans.
func (d *Desk) Plans(ctx context.Context, filter PlanFilter, at Cursor) (Page[PlanRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[PlanRow], error) {
		query := matching(planRows(tx), planState+" = @value", filter.State)
		return pageOf[PlanRow](matching(query, "merchant_id = @value", filter.Merchant), "seq", at)
	})
}

// Plan reads one plan.
func (d *Desk) Plan(ctx context.Context, merchant account.MerchantID, code subscription.PlanCode) (*PlanRow, error) {
	return read(ctx, d, func(tx *store.Tx) (*PlanRow, error) {
		return store.One[PlanRow](planRows(tx).Where("merchant_id = ? AND code = ?", merchant, input.Mended(code)), subscription.ErrNoPlan)
	})
}
