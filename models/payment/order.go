package payment

import (
	"slices"
	"time"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/money"
)

// OrderID identifies an order. It is derived from the order's key.
type OrderID string

// OrderNo is the merchant's number for an order.
type OrderNo string

// Scene is what is being bought, such as "pro_monthly". A customer has one open order in each.
type Scene string

// StatusToken is the unguessable part of the buyer's page's URL.
type StatusToken string

// Order is one intent to pay: one key and one gateway number, for ever.
type Order struct {
	ID          OrderID
	Seq         int64 `gorm:"->"`
	MerchantID  account.MerchantID
	Content     `gorm:"embedded"`
	OutTradeNo  gateway.OutTradeNo
	StatusToken StatusToken
	CreatedAt   time.Time
	ExpiresAt   time.Time
	// PayableUntil is the expiry plus a margin for the gateway's clock. Only after it is "no such trade" final.
	PayableUntil time.Time

	State `gorm:"embedded"`
}

// Content is what the merchant asked for. It never changes.
type Content struct {
	OrderNo     OrderNo
	Scene       Scene
	Customer    ledger.Customer
	Amount      money.Amount
	Currency    money.Currency
	Subject     string
	ChannelID   account.ChannelID
	Method      gateway.Method
	AgreementNo gateway.AgreementNo
	Grants      ledger.Grants `gorm:"serializer:json"`
	ExpiresIn   int
	ReturnURL   string
	Purpose     Purpose        `gorm:"embedded;embeddedPrefix:purpose_"`
	Terms       *gateway.Terms `gorm:"serializer:json"`
	// SingleTry means that a further try is an order of its own.
	SingleTry bool
}

// State is all that changes about an order.
type State struct {
	Status    Status
	UpdatedAt time.Time `gorm:"autoUpdateTime:false"`
	PayURL    string
	TradeNo   gateway.TradeNo
	// FailureCode and FailureMessage are the gateway's words for its refusal of a charge.
	FailureCode    string
	FailureMessage string
	SettledBy      *ReceiptID
	// SupersededBy is the order, this one's replacement or the one it replaced, that was paid first.
	// Any payment of this order is then surplus.
	SupersededBy *OrderID
	// PaidAt is the gateway's time of payment; SettledAt is when we learned of it.
	PaidAt         *time.Time
	SettledAt      *time.Time
	DeliveredAt    *time.Time
	DeliveryError  string
	RefundedAmount money.Amount
	// HasSurplus means that the order has had a surplus receipt. UnderReview lasts until each is refunded or accepted.
	HasSurplus  bool
	UnderReview bool
	// ReleasedBy is the approval that let the customer order again while this order is open.
	ReleasedBy *string
	// RivalUntil is how long a new order like this one counts as its replacement.
	RivalUntil     time.Time
	Attention      Attention
	AttentionSince *time.Time

	FollowUp `gorm:"embedded"`
}

// FollowUp is the retry engine's notes on an order.
type FollowUp struct {
	Reach Reach
	// Heard is what the latest call said of the trade, if it said anything.
	Heard gateway.TradeState

	// NextStep, DueAt and Urgent are worked out from the rest after every change.
	NextStep Step
	DueAt    *time.Time
	Urgent   bool

	// LeaseAttempt is the one call that may act for the order until LeaseUntil.
	LeaseAttempt AttemptID
	LeaseUntil   *time.Time

	// Sends counts the charge calls since SendingSince. ResendAt is nil once no more may be made.
	Sends        int
	SendingSince time.Time
	ResendAt     *time.Time

	// Checks counts the engine's calls that have left the outcome in doubt.
	Checks    int
	CheckedAt time.Time
	// QuietUntil is the end of the gateway's Retry-After.
	QuietUntil *time.Time
	// PromptedAt stands until a query that began after it is answered.
	PromptedAt  *time.Time
	CloseWanted bool
	RedeliverAt *time.Time
	// RefundDueAt is when one of the order's refunds next needs a call.
	RefundDueAt *time.Time

	Permission gateway.Permission
	// FulfilAt is when the gateway is next told that a challenge's resource was handed over. Fulfils counts the calls.
	FulfilAt    *time.Time
	Fulfils     int
	FulfilledAt *time.Time
}

// Reach is the furthest that an order may have got at the gateway. It only grows.
type Reach string

// The reaches, in order.
const (
	// ReachNone means that the gateway provably holds nothing.
	ReachNone Reach = "none"
	// ReachThrottled means that it turned every request away. That may be a proxy's word, so it is checked.
	ReachThrottled Reach = "throttled"
	// ReachUnknown means that a request may have been, or may yet be, carried out.
	ReachUnknown Reach = "unknown"
	ReachOffered Reach = "offered"
	ReachWaiting Reach = "waiting"
	// ReachEnded means that the trade is paid, closed or expired, and needs no more watching.
	ReachEnded Reach = "ended"
)

var reaches = []Reach{ReachNone, ReachThrottled, ReachUnknown, ReachOffered, ReachWaiting, ReachEnded}

// Before reports whether r is less far than other.
func (r Reach) Before(other Reach) bool {
	return slices.Index(reaches, r) < slices.Index(reaches, other)
}

// Attention is why an order needs a person. It clears itself when the reason has gone.
type Attention string

// The reasons.
const (
	ResendsExhausted Attention = "resends_exhausted"
	QueriesExhausted Attention = "queries_exhausted"
	Undelivered      Attention = "undelivered"
)

// Attentions lists every Attention.
var Attentions = []Attention{ResendsExhausted, QueriesExhausted, Undelivered}

// Settled reports whether the order was paid, whatever has been refunded since.
func (o *Order) Settled() bool { return o.SettledBy != nil }

// Holder is whose balances the order's grants go to.
func (o *Order) Holder() ledger.Holder {
	return ledger.Holder{MerchantID: o.MerchantID, Customer: o.Customer}
}

// Releasable reports whether two staff may let the customer order again although the order is open.
func (o *Order) Releasable() bool {
	return o.Status.Open() && o.ReleasedBy == nil && (o.Status == Unconfirmed || o.Attention != "")
}

// Deduction reports whether the charge is taken with no buyer present.
func (o *Order) Deduction() bool { return o.Method == gateway.MethodAgreement }

// Watched reports whether the order is unpaid and a payment could still turn up.
func (o *Order) Watched() bool {
	return !o.Settled() && o.Reach != ReachNone && o.Reach != ReachEnded
}

// Payable reports whether the buyer should be shown the way to pay.
func (o *Order) Payable(now time.Time) bool {
	return o.Status == Pending && now.Before(o.ExpiresAt) && !o.CloseWanted && !o.HasSurplus
}

// Retryable reports whether the order stopped without the gateway ever accepting it, and may be sent again.
func (o *Order) Retryable(now time.Time) bool {
	stalled := o.Status == Processing && o.Attention == ResendsExhausted
	return (o.Status == Failed || stalled) && o.Reach.Before(ReachUnknown) &&
		o.SupersededBy == nil && !o.SingleTry && now.Before(o.ExpiresAt)
}

// sending is the call that sends the order: its charge, once it has any permission that it needs.
func (o *Order) sending() gateway.Operation {
	if o.Terms != nil && o.Terms.NeedsPermission && o.Permission == "" {
		return gateway.Permit
	}
	return gateway.Charge
}

func (o *Order) reach(next Reach) {
	if o.Reach.Before(next) {
		o.Reach = next
	}
}

func (o *Order) leased(now time.Time) bool { return o.LeaseUntil != nil && now.Before(*o.LeaseUntil) }
