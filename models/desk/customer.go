package desk

import (
	"context"
	"errors"

	"github.com/shopspring/decimal"
	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/approval"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/support"
	"payonce/models/usage"
)

// CustomerRow is a customer in a list.
type CustomerRow struct {
	ledger.Holder
	Merchant string
}

// EntryRow is a ledger entry in a list. OrderNo is empty for a gift.
type EntryRow struct {
	ledger.Entry
	OrderNo payment.OrderNo
}

// HoldRow is a hold in a list.
type HoldRow struct{ usage.Hold }

func (r HoldRow) position() Position { return Position(r.Seq) }

// Unpriced totals a customer's usage of one meter that waits for a price.
type Unpriced struct {
	Model    usage.Model
	Meter    usage.Meter
	Quantity decimal.Decimal
}

// Customer is one merchant's customer, and what staff should know before they act.
type Customer struct {
	ledger.Holder
	Merchant  *account.Merchant
	Balances  []ledger.Balance
	Unpriced  []Unpriced
	HasOrders bool
	// Arrangements has the latest MaxHeld of each kind.
	Arrangements []Arrangement
	// Waiting is oldest first, and Notes newest first.
	Waiting []ApprovalRow
	Notes   []support.Note
	// Abridged means that older notes were left out.
	Abridged bool
}

// TermsIn returns the customer's terms in a unit. In one that they have never held, they are prepaid.
func (c *Customer) TermsIn(unit ledger.Unit) ledger.TermsRequest {
	for _, balance := range c.Balances {
		if balance.Unit == unit {
			return balance.Request(unit)
		}
	}
	return ledger.Terms{}.Request(unit)
}

var errNoCustomer = problem.New(problem.NotFound, "there is no such customer")

func heldBy(query *gorm.DB, holder ledger.Holder) *gorm.DB {
	return query.Where("merchant_id = ? AND customer = ?", holder.MerchantID, holder.Customer)
}

// Customer reads a customer who has an order, a balance, usage or an Arrangement. Any other name is taken for a slip, which must not be given credit.
func (d *Desk) Customer(ctx context.Context, merchant *account.Merchant, name ledger.Customer) (*Customer, error) {
	if name.Validate() != nil {
		return nil, errNoCustomer
	}
	return read(ctx, d, func(tx *store.Tx) (found *Customer, err error) {
		found = &Customer{Holder: ledger.Holder{MerchantID: merchant.ID, Customer: name}, Merchant: merchant}
		var ordered []payment.OrderID
		var used []usage.Seq
		found.Waiting, err = approvalRows(tx, func(query *gorm.DB) *gorm.DB {
			return heldBy(query, found.Holder).Where("status = ?", approval.Waiting).Order("requested_at, id").Limit(maxRecords)
		})
		err = errors.Join(err,
			heldBy(tx.Table("orders"), found.Holder).Order("seq").Limit(1).Pluck("id", &ordered).Error,
			heldBy(tx.Table("usage_entries"), found.Holder).Order("customer, merchant_id, seq").Limit(1).Pluck("seq", &used).Error,
			heldBy(tx.Table("usage_unrated"), found.Holder).Select("model, meter, sum(quantity) AS quantity").
				Group("model, meter").Order("model, meter").Limit(PageSize).Find(&found.Unpriced).Error,
			heldBy(tx.Table("balances"), found.Holder).Order("unit").Find(&found.Balances).Error,
			heldBy(tx.DB, found.Holder).Order("at DESC, id").Limit(maxRecords+1).Find(&found.Notes).Error,
		)
		if err == nil {
			found.Arrangements, err = arrangementsWhere(tx, d.clock.Now(), arrangementsByHolder, map[string]any{"merchant": merchant.ID, "customer": name, "limit": MaxHeld})
		}
		if err == nil && len(ordered)+len(used)+len(found.Balances)+len(found.Arrangements) == 0 {
			return nil, errNoCustomer
		}
		found.HasOrders = len(ordered) > 0
		if found.Abridged = len(found.Notes) > maxRecords; found.Abridged {
			found.Notes = found.Notes[:maxRecords]
		}
		return found, err
	})
}

// CustomerOrders lists a customer's orders.
func (d *Desk) CustomerOrders(ctx context.Context, holder ledger.Holder, at Cursor) (Page[OrderRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[OrderRow], error) {
		return pageOf[OrderRow](heldBy(orderRows(tx), holder), "seq", at)
	})
}

// CustomerHolds lists a customer's holds that are live or have expired. The others are too many, and changed nothing that their events do not show.
func (d *Desk) CustomerHolds(ctx context.Context, holder ledger.Holder, at Cursor) (Page[HoldRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[HoldRow], error) {
		return pageOf[HoldRow](heldBy(tx.Table("holds"), holder).Where("(status = 'held' OR status = 'expired')"), "seq + 0", at)
	})
}

// Allowance is where a customer stands for goodwill in one unit.
type Allowance struct {
	Cap decimal.Decimal
	// Given is the total within support.GoodwillWindow, and Waiting the total that awaits approval.
	Given, Waiting decimal.Decimal
	// Balance is not valid if the customer has never held the unit.
	Balance decimal.NullDecimal
}

// Exceeded reports whether a gift of this much needs a second person.
func (a Allowance) Exceeded(by decimal.Decimal) bool { return a.Given.Add(by).GreaterThan(a.Cap) }

// Allowance reads where a customer stands for goodwill in one valid unit.
func (d *Desk) Allowance(ctx context.Context, holder ledger.Holder, unit ledger.Unit) (Allowance, error) {
	return read(ctx, d, func(tx *store.Tx) (Allowance, error) { return d.allowance(tx, holder, unit) })
}

func (d *Desk) allowance(tx *store.Tx, holder ledger.Holder, unit ledger.Unit) (found Allowance, err error) {
	held := func(table string) *gorm.DB { return heldBy(tx.Table(table), holder).Where("unit = ?", unit) }
	err = tx.Raw("SELECT goodwill_cap AS cap, (?) AS given, (?) AS waiting, (?) AS balance FROM merchants WHERE id = ?",
		held("ledger_entries").Select("coalesce(sum(amount), 0)").Where("kind = ? AND at > ?", ledger.KindGoodwill, d.clock.Now().Add(-support.GoodwillWindow)),
		held("approvals").Select("coalesce(sum(quantity), 0)").Where("status = ?", approval.Waiting),
		held("balances").Select("amount"), holder.MerchantID).Scan(&found).Error
	return found, err
}

// Gift is goodwill that has been credited, with where its customer stands now.
type Gift struct {
	ledger.Entry
	Merchant  string
	Allowance Allowance `gorm:"-"`
}

// Gift reads a credited gift. It returns approval.ErrNone if there is none.
func (d *Desk) Gift(ctx context.Context, id approval.ID) (*Gift, error) {
	return read(ctx, d, func(tx *store.Tx) (*Gift, error) {
		var gift Gift
		err := tx.Table("ledger_entries").Select("*, (SELECT name FROM merchants WHERE merchants.id = merchant_id) AS merchant").
			Where("kind = ? AND reference = ?", ledger.KindGoodwill, input.Mended(id)).Take(&gift).Error
		if store.Missing(err) {
			return nil, approval.ErrNone
		} else if err != nil {
			return nil, err
		}
		gift.Allowance, err = d.allowance(tx, gift.Holder, gift.Unit)
		return &gift, err
	})
}
