package desk

import (
	"context"
	"errors"
	"slices"
	"time"

	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/subscription"
	"payonce/models/topup"
)

var errNoArrangement = problem.New(problem.NotFound, "there is no such record")

// ArrangementFile is all that is on record about one Arrangement. Only the parts of its kind are set.
type ArrangementFile struct {
	Arrangement
	Now time.Time

	Subscription *subscription.Subscription
	TopUp        *topup.TopUp
	Mandate      *mandate.Mandate
	Challenge    *challenge.Challenge
	// Agreement is the record itself, or the one that it charges. A subscription may have none.
	Agreement *agreement.Agreement
	// Order is the latest try of a subscription or top-up, or a challenge's own.
	Order *payment.Order

	// Plans are those of a subscription's product.
	Plans   []subscription.Plan
	Periods []subscription.Period
	// Reserved is the part of a mandate's used budget whose orders are not settled.
	Reserved money.Amount
	// Related are the record's agreements, or what charges an agreement.
	Related []Arrangement
	// Trail is newest first. Abridged means that older entries, or periods, were left out.
	Trail    []TrailEntry
	Abridged bool
}

// TrailEntry is one entry of a record's trail. Exactly one of its records is set.
type TrailEntry struct {
	At           time.Time
	Entry        *history.Entry
	Notification *payment.Notification
}

// Arrangement reads one record of a kind.
func (d *Desk) Arrangement(ctx context.Context, kind ArrangementKind, id ArrangementID) (*ArrangementFile, error) {
	return read(ctx, d, func(tx *store.Tx) (*ArrangementFile, error) {
		now := d.clock.Now()
		row, err := store.One[Arrangement](arrangementRows(tx, kind, now).Where("id = ?", input.Mended(id)), errNoArrangement)
		if err != nil {
			return nil, err
		}
		file := &ArrangementFile{Arrangement: *row, Now: now}
		if err := file.gather(tx); err != nil {
			return nil, err
		}
		file.Related, err = arrangementsWhere(tx, now, `SELECT id FROM agreements WHERE held_by = @id
			UNION ALL SELECT held_by FROM agreements WHERE id = @id
			UNION ALL SELECT agreement_id FROM mandates WHERE id = @id
			UNION ALL (SELECT id FROM mandates WHERE agreement_id = @id ORDER BY seq + 0 DESC LIMIT @limit)`, map[string]any{"id": id, "limit": PageSize})
		return file, errors.Join(err, file.gatherTrail(tx))
	})
}

func (f *ArrangementFile) gather(tx *store.Tx) (err error) {
	var signed *agreement.ID
	var latest *payment.OrderID
	switch f.ID.Kind() {
	case Subscriptions:
		if f.Subscription, err = byID[subscription.Subscription](tx, f.ID, errNoArrangement); err == nil {
			signed, latest = f.Subscription.AgreementID, f.Subscription.OrderID
			err = errors.Join(
				tx.Where("merchant_id = ? AND product = ?", f.MerchantID, f.Subscription.Product).Order("seq").Find(&f.Plans).Error,
				tx.Where("subscription_id = ?", f.ID).Order("no DESC").Limit(maxRecords).Find(&f.Periods).Error,
			)
		}
	case TopUps:
		if f.TopUp, err = byID[topup.TopUp](tx, f.ID, errNoArrangement); err == nil {
			signed, latest = &f.TopUp.AgreementID, f.TopUp.OrderID
		}
	case Mandates:
		if f.Mandate, err = byID[mandate.Mandate](tx, f.ID, errNoArrangement); err == nil {
			signed = &f.Mandate.AgreementID
			err = tx.Raw(`SELECT coalesce(sum(p.amount), 0) FROM purchases p JOIN orders o ON o.id = order_id
				WHERE mandate_id = ? AND reserved_at IS NOT NULL AND settled_by IS NULL`, f.ID).Scan(&f.Reserved).Error
		}
	case Challenges:
		if f.Challenge, err = byID[challenge.Challenge](tx, f.ID, errNoArrangement); err == nil {
			latest = &f.Challenge.OrderID
		}
	case Agreements:
		signed = new(agreement.ID(f.ID))
	}
	if err == nil && signed != nil {
		f.Agreement, err = agreement.Read(tx, *signed)
	}
	if err == nil && latest != nil {
		f.Order, err = byID[payment.Order](tx, *latest, payment.ErrNoOrder)
	}
	return err
}

func (f *ArrangementFile) gatherTrail(tx *store.Tx) error {
	var entries []history.Entry
	var heard []payment.Notification
	err := errors.Join(
		tx.Where("record_id = ?", f.ID).Order("id DESC").Limit(maxRecords+1).Find(&entries).Error,
		tx.Where("agreement_id = ?", f.ID).Order("seq + 0 DESC").Limit(maxRecords+1).Find(&heard).Error,
	)
	for i := range entries {
		f.Trail = append(f.Trail, TrailEntry{At: entries[i].At, Entry: &entries[i]})
	}
	for i := range heard {
		f.Trail = append(f.Trail, TrailEntry{At: heard[i].ReceivedAt, Notification: &heard[i]})
	}
	// The sort is stable, so what a notification did stays above it.
	slices.SortStableFunc(f.Trail, func(a, b TrailEntry) int { return b.At.Compare(a.At) })
	if f.Abridged = len(f.Trail) > maxRecords; f.Abridged {
		f.Trail = f.Trail[:maxRecords]
	}
	return err
}

// PlansOnOffer are those that a subscription can be moved to.
func (f *ArrangementFile) PlansOnOffer() []subscription.Plan {
	return slices.DeleteFunc(slices.Clone(f.Plans), func(plan subscription.Plan) bool {
		return plan.RetiredAt != nil || plan.Code == f.Subscription.NextPlan
	})
}

// Plan returns one of a subscription's plans.
func (f *ArrangementFile) Plan(code subscription.PlanCode) subscription.Plan {
	return f.Plans[slices.IndexFunc(f.Plans, func(plan subscription.Plan) bool { return plan.Code == code })]
}

// ArrangementOrders lists the orders that were made for a record, or on an agreement. A mandate has Purchases instead.
func (d *Desk) ArrangementOrders(ctx context.Context, of *ArrangementFile, at Cursor) (Page[OrderRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[OrderRow], error) {
		if of.ID.Kind() == Agreements {
			return pageOf[OrderRow](heldBy(orderRows(tx), of.Holder).
				Where("channel_id = ? AND agreement_no = ? AND agreement_no <> ''", of.Agreement.ChannelID, of.Agreement.No), "seq", at)
		}
		return pageOf[OrderRow](orderRows(tx).Where("purpose_id = ? AND purpose_id <> ''", of.ID), "seq + 0", at)
	})
}

// PurchaseRow is an agent's purchase in a list.
type PurchaseRow struct{ mandate.Purchase }

func (r PurchaseRow) position() Position { return Position(r.Seq) }

// Purchases lists a mandate's purchases.
func (d *Desk) Purchases(ctx context.Context, of *ArrangementFile, at Cursor) (Page[PurchaseRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[PurchaseRow], error) {
		return pageOf[PurchaseRow](mandate.WithOrders(tx.DB).Where("mandate_id = ?", of.ID), "seq", at)
	})
}

// Origin is the Arrangement that an order was made for.
type Origin struct {
	Arrangement
	// Try is the order's place among those for its period.
	Try int
	// Purchase is set for a mandate's order.
	Purchase *mandate.Purchase
}

func (d *Dossier) gatherOrigin(tx *store.Tx) (err error) {
	purpose := d.Order.Purpose
	origin, id := Origin{}, ArrangementID(purpose.ID)
	switch purpose.Kind {
	case mandate.ForPurchase:
		if origin.Purchase, err = store.One[mandate.Purchase](tx.Where("order_id = ?", d.Order.ID), nil); origin.Purchase != nil {
			id = ArrangementID(origin.Purchase.MandateID)
		}
	case subscription.ForPeriod:
		err = tx.Raw("SELECT count(*) FROM orders WHERE purpose_id = ? AND purpose_id <> '' AND purpose_part = ? AND seq + 0 <= ?",
			purpose.ID, purpose.Part, d.Order.Seq).Scan(&origin.Try).Error
	}
	if err != nil {
		return err
	}
	found, err := arrangementsNamed(tx, []ArrangementID{id}, d.Now)
	if len(found) > 0 {
		origin.Arrangement, d.Origin = found[0], &origin
	}
	return err
}
