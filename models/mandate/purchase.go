package mandate

import (
	"context"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/store"
)

// PurchaseID identifies a purchase. It is derived from its mandate and the agent's number for it.
type PurchaseID string

// PurchaseStatus is its order's status, or one of those that it has before there is an order.
type PurchaseStatus string

// The statuses of a purchase with no order.
const (
	Awaiting PurchaseStatus = "awaiting_confirmation"
	Declined PurchaseStatus = "declined"
	// Lapsed was not confirmed in time.
	Lapsed PurchaseStatus = "lapsed"
)

// Wish is what an agent asks to buy.
type Wish struct {
	PurchaseNo string        `json:"purchase_no" example:"P20261001001" doc:"Your number for this purchase, up to 64 characters. Send the same one whenever you repeat the request."`
	Scene      payment.Scene `json:"scene" example:"credits_1000" doc:"One of the mandate's."`
	Amount     money.Amount  `json:"amount" example:"1990" doc:"In fen."`
	Purpose    string        `json:"purpose" example:"Credits to finish the report" doc:"Why you are buying. The customer and staff read it. Up to 500 characters."`
}

// Purchase is one wish that was within its mandate.
type Purchase struct {
	ID         PurchaseID
	Seq        int64 `gorm:"->"`
	MerchantID account.MerchantID
	MandateID  ID
	Wish       `gorm:"embedded"`
	CreatedAt  time.Time
	// ConfirmBy is set if the purchase needs the customer's own yes.
	ConfirmBy *time.Time

	Progress `gorm:"embedded"`
	// OrderStatus is read from the order, if there is one.
	OrderStatus payment.Status `gorm:"->"`
}

// Progress is all that changes about a purchase.
type Progress struct {
	DeclinedAt *time.Time
	OrderID    *payment.OrderID
	// ReservedAt is set while the amount counts against the mandate.
	ReservedAt *time.Time
}

// StatusAt returns where the purchase stands at a moment.
func (p *Purchase) StatusAt(now time.Time) PurchaseStatus {
	switch {
	case p.OrderID != nil:
		return PurchaseStatus(p.OrderStatus)
	case p.DeclinedAt != nil:
		return Declined
	case now.Before(*p.ConfirmBy):
		return Awaiting
	}
	return Lapsed
}

// WithOrders starts a query of purchases that fills in OrderStatus.
func WithOrders(db *gorm.DB) *gorm.DB {
	return db.Table("purchases").Select("purchases.*, (SELECT status FROM orders WHERE id = order_id) AS order_status")
}

// Purchase returns one of a mandate's purchases.
func (s *Service) Purchase(ctx context.Context, m *Mandate, id PurchaseID) (*Purchase, error) {
	return store.One[Purchase](WithOrders(s.payments.DB.With(ctx)).Where("id = ? AND mandate_id = ?", input.Mended(id), m.ID), ErrNoPurchase)
}

// PurchaseView is a purchase as its agent sees it.
type PurchaseView struct {
	ID        PurchaseID `json:"id"`
	MandateID ID         `json:"mandate_id"`
	Wish
	Status    PurchaseStatus   `json:"status" enum:"awaiting_confirmation,declined,lapsed,processing,unconfirmed,paid,failed,closed,refunding,refunded" doc:"processing and unconfirmed may yet be paid: never buy again because of them."`
	OrderID   *payment.OrderID `json:"order_id,omitempty"`
	ConfirmBy *time.Time       `json:"confirm_by,omitempty" doc:"Set if the customer must confirm it."`
	CreatedAt time.Time        `json:"created_at"`
}

// PurchaseView returns the purchase as its agent sees it.
func (s *Service) PurchaseView(p *Purchase) PurchaseView {
	return PurchaseView{
		ID: p.ID, MandateID: p.MandateID, Wish: p.Wish, Status: p.StatusAt(s.payments.Clock.Now()), OrderID: p.OrderID,
		ConfirmBy: clock.UTC(p.ConfirmBy), CreatedAt: p.CreatedAt.UTC(),
	}
}

// PurchaseNews is a purchase as its merchant is told of it.
type PurchaseNews struct {
	PurchaseView
	Agent    string          `json:"agent"`
	Customer ledger.Customer `json:"customer"`
}
