package desk

import (
	"context"
	"time"

	"gorm.io/gorm"

	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/subscription"
)

// These bound the lists on a buyer's page.
const buyerCharges, buyerPeriods = 10, 24

// BuyerCharge is an order with its stage.
type BuyerCharge struct {
	*payment.Order
	Stage Stage
}

// BuyerCharges returns the latest orders of a subscription or an auto top-up, newest first.
func (d *Desk) BuyerCharges(ctx context.Context, purposeID string) ([]BuyerCharge, error) {
	return d.withStages(ctx, d.db.With(ctx).Where("purpose_id = ? AND purpose_id <> ''", purposeID).Order("purpose_part DESC, seq DESC").Limit(buyerCharges))
}

func (d *Desk) withStages(ctx context.Context, query *gorm.DB) ([]BuyerCharge, error) {
	var orders []*payment.Order
	err := query.Find(&orders).Error
	charges := make([]BuyerCharge, len(orders))
	for i := 0; err == nil && i < len(orders); i++ {
		charges[i].Order = orders[i]
		charges[i].Stage, err = d.BuyerStage(ctx, orders[i])
	}
	return charges, err
}

// BuyerPeriod is a settled period as its buyer is told.
type BuyerPeriod struct {
	Name             string
	StartsAt, EndsAt time.Time
	Amount, Refunded money.Amount
	// StatusToken is empty if the period was paid outside PayOnce.
	StatusToken payment.StatusToken
}

// BuyerPeriods returns a subscription's latest settled periods, newest first.
func (d *Desk) BuyerPeriods(ctx context.Context, sub *subscription.Subscription) (periods []BuyerPeriod, err error) {
	err = d.db.With(ctx).Raw(`SELECT plans.name, p.starts_at, p.ends_at, plans.amount,
			coalesce(o.refunded_amount, 0) AS refunded, coalesce(o.status_token, '') AS status_token
		FROM subscription_periods AS p JOIN plans ON plans.merchant_id = ? AND plans.code = p.plan LEFT JOIN orders AS o ON o.id = p.settled_by
		WHERE p.subscription_id = ? ORDER BY p.no DESC LIMIT ?`, sub.MerchantID, sub.ID, buyerPeriods).Scan(&periods).Error
	return periods, err
}

// BuyerPurchase is an agent's purchase, with its order if it has one.
type BuyerPurchase struct {
	*mandate.Purchase
	Charge *BuyerCharge
}

// BuyerPurchases returns the purchases that await a mandate's customer, oldest first, and the latest of the rest, newest first.
func (d *Desk) BuyerPurchases(ctx context.Context, m *mandate.Mandate) (awaiting []*mandate.Purchase, recent []BuyerPurchase, err error) {
	const awaits = "(? AND order_id IS NULL AND declined_at IS NULL AND confirm_by > ?)"
	now := d.clock.Now()
	active := m.StatusAt(now) == mandate.Active
	all := func() *gorm.DB { return d.db.With(ctx).Table("purchases").Where("mandate_id = ?", m.ID) }
	if err := all().Where(awaits, active, now).Order("seq").Find(&awaiting).Error; err != nil {
		return nil, nil, err
	}
	var rest []*mandate.Purchase
	if err := all().Where("NOT "+awaits, active, now).Order("seq DESC").Limit(buyerCharges).Find(&rest).Error; err != nil {
		return nil, nil, err
	}
	var ids []payment.OrderID
	for _, p := range rest {
		if p.OrderID != nil {
			ids = append(ids, *p.OrderID)
		}
	}
	charges, err := d.withStages(ctx, d.db.With(ctx).Where("id IN ?", ids))
	if err != nil {
		return nil, nil, err
	}
	chargeOf := map[mandate.PurchaseID]*BuyerCharge{}
	for _, charge := range charges {
		chargeOf[mandate.PurchaseID(charge.Purpose.ID)] = &charge
	}
	for _, p := range rest {
		recent = append(recent, BuyerPurchase{p, chargeOf[p.ID]})
	}
	return awaiting, recent, nil
}
