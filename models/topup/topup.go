// Package topup is Token Pay's auto top-up: when usage takes a balance under a signed threshold, the signed amount is deducted.
//
// Locks are taken in this order: an order, the agreement, the balance, the top-up.
package topup

import (
	"time"

	"github.com/shopspring/decimal"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/webhook"
)

const (
	// ForTopUp is the purpose of a top-up's order. Its Part counts the tries.
	ForTopUp payment.PurposeKind = "top_up"
	// Page is the kind of the buyer's page.
	Page payment.PageKind = "top-up"
	// MaxRefusals is how many top-ups in a row may fail before they are paused.
	MaxRefusals = 3
)

// ID identifies an auto top-up. It is derived from the merchant's number for it.
type ID string

// Status is where an auto top-up stands.
type Status string

// The statuses.
const (
	// Pending waits for the buyer to sign.
	Pending Status = "pending"
	Active  Status = "active"
	Paused  Status = "paused"
	Ended   Status = "ended"
)

// Statuses lists every Status.
var Statuses = []Status{Pending, Active, Paused, Ended}

// PauseReason is why top-ups wait for a person to resume them.
type PauseReason string

// The reasons.
const (
	OnRequest PauseReason = "on_request"
	Refunded  PauseReason = "refunded"
	Refused   PauseReason = "refused"
	// InDoubt means that a top-up took the wrong amount, or was released by staff with its outcome unknown.
	InDoubt PauseReason = "in_doubt"
)

// PauseReasons lists every PauseReason.
var PauseReasons = []PauseReason{OnRequest, Refunded, Refused, InDoubt}

// The events. Each carries a TopUpView.
const (
	EventActivated webhook.EventType = "auto_top_up.activated"
	// EventCharged is sent once a top-up is paid and its credit is in the balance.
	EventCharged webhook.EventType = "auto_top_up.charged"
	EventFailed  webhook.EventType = "auto_top_up.failed"
	// EventCapped is sent as the day's last top-up starts.
	EventCapped  webhook.EventType = "auto_top_up.capped"
	EventPaused  webhook.EventType = "auto_top_up.paused"
	EventResumed webhook.EventType = "auto_top_up.resumed"
	EventEnded   webhook.EventType = "auto_top_up.ended"

	// NoteCreated is on the trail alone.
	NoteCreated webhook.EventType = "auto_top_up.created"
)

// Happenings lists all that an auto top-up's trail can hold.
var Happenings = []webhook.EventType{NoteCreated, EventActivated, EventCharged, EventFailed, EventCapped, EventPaused, EventResumed, EventEnded}

// TopUp is one customer's standing instruction to be topped up.
type TopUp struct {
	ID          ID
	Seq         int64 `gorm:"->"`
	ledger.Key  `gorm:"embedded"`
	ChannelID   account.ChannelID
	TopUpNo     string
	Digest      string
	AgreementID agreement.ID
	Threshold   decimal.Decimal
	// Amount buys Credit.
	Amount   money.Amount
	Credit   decimal.Decimal
	Subject  string
	DailyCap int
	// CoolDown is in seconds.
	CoolDown  int
	Token     payment.StatusToken
	ReturnURL string
	CreatedAt time.Time

	State `gorm:"embedded"`
}

// State is all that changes about an auto top-up.
type State struct {
	Status      Status
	PauseReason PauseReason
	// WantedAt is when usage asked for a top-up that has not been started. The ledger sets it.
	WantedAt *time.Time
	Tries    int
	TriedAt  *time.Time
	// DayTries counts the tries on the business day of TriedAt. Refusals counts failures in a row.
	DayTries, Refusals int
	// OrderID is the latest try. OrderOpen lasts until its credit is delivered, or it is proved unpaid.
	OrderID   *payment.OrderID
	OrderOpen bool
	EndedAt   *time.Time
	DueAt     *time.Time
}

// TriesOn returns how many top-ups have been started on the business day of a moment.
func (t *TopUp) TriesOn(now time.Time) int {
	if t.TriedAt == nil || clock.DayOf(*t.TriedAt) != clock.DayOf(now) {
		return 0
	}
	return t.DayTries
}

// NotBefore is when the cool-down and the daily cap next allow a top-up.
func (t *TopUp) NotBefore(now time.Time) time.Time {
	if t.TriedAt == nil {
		return now
	}
	at := clock.Latest(now, t.TriedAt.Add(time.Duration(t.CoolDown)*time.Second))
	if t.TriesOn(at) >= t.DailyCap {
		return clock.DayOf(at).End()
	}
	return at
}

// TopUpView is an auto top-up as its merchant sees it.
type TopUpView struct {
	ID          ID                      `json:"id"`
	TopUpNo     string                  `json:"top_up_no"`
	Customer    ledger.Customer         `json:"customer"`
	Unit        ledger.Unit             `json:"unit"`
	Threshold   ledger.Quantity         `json:"threshold"`
	Amount      money.Amount            `json:"amount" doc:"In fen."`
	Credit      ledger.Quantity         `json:"credit"`
	DailyCap    int                     `json:"daily_cap"`
	CoolDown    int                     `json:"cool_down"`
	Status      Status                  `json:"status" enum:"pending,active,paused,ended"`
	PauseReason PauseReason             `json:"pause_reason,omitempty" enum:"on_request,refunded,refused,in_doubt"`
	Today       int                     `json:"today" doc:"Top-ups started in this Beijing day."`
	OrderID     *payment.OrderID        `json:"order_id,omitempty" doc:"The latest order."`
	OrderOpen   bool                    `json:"order_open" doc:"Whether that order's outcome is unknown, or its credit undelivered. No other starts meanwhile."`
	Agreement   agreement.AgreementView `json:"agreement"`
	StatusURL   string                  `json:"status_url" doc:"The buyer's page, where they sign, pause and stop. Anyone who has this URL can."`
	CreatedAt   time.Time               `json:"created_at"`
	EndedAt     *time.Time              `json:"ended_at,omitempty"`
}

// View returns the auto top-up as its merchant sees it.
func (s *Service) View(t *TopUp, signed *agreement.Agreement) TopUpView {
	return TopUpView{
		ID: t.ID, TopUpNo: t.TopUpNo, Customer: t.Customer, Unit: t.Unit, Threshold: ledger.QuantityOf(t.Threshold), Amount: t.Amount,
		Credit: ledger.QuantityOf(t.Credit), DailyCap: t.DailyCap, CoolDown: t.CoolDown, Status: t.Status, PauseReason: t.PauseReason,
		Today: t.TriesOn(s.payments.Clock.Now()), OrderID: t.OrderID, OrderOpen: t.OrderOpen, Agreement: s.agreements.View(signed),
		StatusURL: s.payments.Links.Page(Page, t.Token), CreatedAt: t.CreatedAt.UTC(), EndedAt: clock.UTC(t.EndedAt),
	}
}
