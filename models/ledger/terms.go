package ledger

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shopspring/decimal"

	"payonce/models/audit"
	"payonce/models/money"
	"payonce/models/problem"
	"payonce/models/store"
)

// ActionTerms is the audited act of changing a customer's terms.
const ActionTerms audit.Action = "customer.terms"

// Billing is when a customer pays for usage.
type Billing string

// The ways of billing.
const (
	Prepaid  Billing = "prepaid"
	Postpaid Billing = "postpaid"
)

// Billings lists every Billing.
var Billings = []Billing{Prepaid, Postpaid}

// Terms are how one balance is paid for. The zero value is prepaid.
type Terms struct {
	Postpaid    bool
	CreditLimit decimal.NullDecimal
	// UnitPrice is what a bill charges for one unit, in CNY.
	UnitPrice decimal.Decimal
	// LowBalance is null to use the merchant's.
	LowBalance decimal.NullDecimal
}

// Billing names the terms' way of billing.
func (t Terms) Billing() Billing {
	if t.Postpaid {
		return Postpaid
	}
	return Prepaid
}

// TermsRequest is a customer's whole terms in one unit.
type TermsRequest struct {
	Unit        Unit     `json:"unit" example:"credits"`
	Billing     Billing  `json:"billing" enum:"prepaid,postpaid" example:"postpaid"`
	UnitPrice   Quantity `json:"unit_price,omitempty" example:"0.01" doc:"What a bill charges for one unit, in CNY. Postpaid needs it, unless the unit is CNY. A change applies from the next bill."`
	CreditLimit Quantity `json:"credit_limit,omitempty" example:"50000" doc:"How far below zero holds may reach, in the unit. Left out, a postpaid customer has no limit."`
	LowBalance  Quantity `json:"low_balance,omitempty" doc:"balance.low is sent when the balance falls to this or under. It may be below zero. Left out, it is the merchant's."`
}

// Request returns the terms as a caller would send them.
func (t Terms) Request(unit Unit) TermsRequest {
	request := TermsRequest{Unit: unit, Billing: t.Billing()}
	if t.Postpaid {
		request.UnitPrice = QuantityOf(t.UnitPrice)
	}
	if t.CreditLimit.Valid {
		request.CreditLimit = QuantityOf(t.CreditLimit.Decimal)
	}
	if t.LowBalance.Valid {
		request.LowBalance = QuantityOf(t.LowBalance.Decimal)
	}
	return request
}

func (r TermsRequest) String() string {
	text := string(r.Billing)
	for _, term := range [][2]Quantity{{"unit_price", r.UnitPrice}, {"credit_limit", r.CreditLimit}, {"low_balance", r.LowBalance}} {
		if term[1] != "" {
			text += fmt.Sprintf(", %s %s", term[0], term[1])
		}
	}
	return text
}

func (r TermsRequest) terms() (terms Terms, err error) {
	switch terms.Postpaid = r.Billing == Postpaid; {
	case !terms.Postpaid && r.Billing != Prepaid:
		err = problem.InField("billing", "must be prepaid or postpaid")
	case !terms.Postpaid && r.CreditLimit != "":
		err = problem.InField("credit_limit", "goes only with postpaid billing")
	case !terms.Postpaid && r.UnitPrice != "":
		err = problem.InField("unit_price", "goes only with postpaid billing")
	case terms.Postpaid && r.UnitPrice == "" && r.Unit == Unit(money.CNY):
		terms.UnitPrice = decimal.NewFromInt(1)
	case terms.Postpaid:
		terms.UnitPrice, err = r.UnitPrice.Positive("unit_price")
	}
	if err == nil && r.CreditLimit != "" {
		terms.CreditLimit.Valid = true
		terms.CreditLimit.Decimal, err = r.CreditLimit.Unsigned("credit_limit")
	}
	if err == nil && r.LowBalance != "" {
		terms.LowBalance.Valid = true
		terms.LowBalance.Decimal, err = r.LowBalance.Signed("low_balance")
	}
	return terms, cmp.Or(r.Unit.Validate("unit"), err)
}

// SetTerms replaces a customer's terms in one unit, and returns the balance. What is owed stays owed, and is still billed.
func (b *Book) SetTerms(ctx context.Context, by audit.Actor, of Holder, request TermsRequest) (balance Balance, err error) {
	terms, err := request.terms()
	if err := cmp.Or(of.Customer.Validate(), err); err != nil {
		return balance, err
	}
	now, key := b.clock.Now(), Key{of, request.Unit}
	err = b.db.Transact(ctx, func(tx *store.Tx) error {
		if _, err := Lock(tx, now, key); err != nil {
			return err
		}
		const ofKey = "merchant_id = ? AND customer = ? AND unit = ?"
		if err := tx.Where(ofKey, of.MerchantID, of.Customer, key.Unit).Take(&balance).Error; err != nil {
			return err
		}
		before, after := balance.Request(key.Unit), terms.Request(key.Unit)
		if before == after {
			return nil
		}
		if !terms.Postpaid {
			// A correction may yet need a bill.
			terms.UnitPrice = balance.UnitPrice
		}
		balance.Terms = terms
		if err := tx.Table("balances").Where(ofKey, of.MerchantID, of.Customer, key.Unit).Select("*").Updates(&terms).Error; err != nil {
			return err
		}
		return audit.Record(tx, audit.Entry{
			At: now, Actor: by, Action: ActionTerms, MerchantID: new(int64(of.MerchantID)), Target: string(of.Customer),
			Detail: string(key.Unit), Before: before.String(), After: after.String(),
		})
	})
	return balance, err
}

// TopUpUnder locks a balance, and sets the threshold under which usage asks for its customer's auto top-up. Nil is none.
func TopUpUnder(tx *store.Tx, key Key, threshold *decimal.Decimal) error {
	return tx.Exec(`INSERT INTO balances (merchant_id, customer, unit, top_up_under) VALUES (?, ?, ?, ?)
		ON CONFLICT (merchant_id, customer, unit) DO UPDATE SET top_up_under = excluded.top_up_under`, key.MerchantID, key.Customer, key.Unit, threshold).Error
}
