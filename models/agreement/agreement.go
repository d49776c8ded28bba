// Package agreement holds buyers' consents to deductions: offering, confirming and ending them.
//
// Locks are taken in this order: an order, its agreement, then whatever holds the agreement.
package agreement

import (
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/webhook"
)

// Page is the kind of the buyer's page at which an agreement is signed.
const Page payment.PageKind = "agreement"

// ID identifies an agreement. It is derived from its merchant and reference.
type ID string

// Status is where an agreement stands.
type Status string

// The statuses. Only an active agreement is charged.
const (
	Pending Status = "pending"
	Active  Status = "active"
	Paused  Status = "paused"
	// Ending is ended here, and not yet confirmed by the gateway.
	Ending Status = "ending"
	Ended  Status = "ended"
)

// Statuses lists every Status.
var Statuses = []Status{Pending, Active, Paused, Ending, Ended}

// EndReason is who or what ended an agreement.
type EndReason string

// The reasons.
const (
	// Unsigned was done through PayOnce; AtGateway, in the wallet or by expiry.
	Unsigned    EndReason = "unsigned"
	AtGateway   EndReason = "at_gateway"
	NeverSigned EndReason = "never_signed"
)

// EndReasons lists every EndReason.
var EndReasons = []EndReason{Unsigned, AtGateway, NeverSigned}

// The events. Each carries a AgreementView.
const (
	EventSigned  webhook.EventType = "agreement.signed"
	EventPaused  webhook.EventType = "agreement.paused"
	EventResumed webhook.EventType = "agreement.resumed"
	// EventEnded is sent when deductions stop.
	EventEnded webhook.EventType = "agreement.ended"
)

// These are on the trail alone.
const (
	NoteOffered     webhook.EventType = "agreement.offered"
	NoteRescheduled webhook.EventType = "agreement.rescheduled"
	NoteReleased    webhook.EventType = "agreement.released"
)

// Happenings lists all that an agreement's trail can hold.
var Happenings = []webhook.EventType{NoteOffered, EventSigned, EventPaused, EventResumed, NoteRescheduled, EventEnded, NoteReleased}

// Agreement is one customer's consent to deductions on one channel.
type Agreement struct {
	ID            ID
	Seq           int64 `gorm:"->"`
	ledger.Holder `gorm:"embedded"`
	ChannelID     account.ChannelID
	Reference     string
	Digest        string
	OutNo         gateway.OutAgreementNo
	Rule          gateway.Rule `gorm:"serializer:json"`
	// HeldBy is the id of the subscription or top-up that alone may charge it, if there is one.
	HeldBy    string
	Token     payment.StatusToken
	ReturnURL string
	SignURL   string
	SignQR    string
	CreatedAt time.Time
	SignBy    time.Time

	State `gorm:"embedded"`
}

// State is all that changes about an agreement.
type State struct {
	Status    Status
	No        gateway.AgreementNo
	Payer     string
	NextDay   *clock.Day
	SignedAt  *time.Time
	EndedAt   *time.Time
	EndReason EndReason

	// CheckedAt is when the gateway was last called, with LastOutcome. Checks counts the calls since it began to end.
	CheckedAt   time.Time
	Checks      int
	LastOutcome gateway.Outcome
	LastCode    string
	DueAt       *time.Time
}

// Live reports whether the agreement is in force, or may come to be.
func (a *Agreement) Live() bool { return a != nil && a.EndedAt == nil }

// Chargeable reports whether a deduction may be started.
func (a *Agreement) Chargeable() bool { return a != nil && a.Status == Active }

// Signable reports whether the buyer should be shown the way to sign.
func (a *Agreement) Signable() bool { return a != nil && a.Status == Pending && a.SignURL != "" }

// AgreementView is an agreement as its merchant sees it.
type AgreementView struct {
	ID          ID                  `json:"id"`
	Reference   string              `json:"reference"`
	Customer    ledger.Customer     `json:"customer"`
	Status      Status              `json:"status" enum:"pending,active,paused,ending,ended" doc:"Only an active agreement is charged. ending is ended here, and not yet confirmed by the gateway."`
	AgreementNo gateway.AgreementNo `json:"agreement_no" doc:"The gateway's number, for an order with the method agreement. Empty until it is signed."`
	Rule        gateway.Rule        `json:"rule"`
	HeldBy      string              `json:"held_by,omitempty" doc:"The subscription or auto top-up that alone may charge it."`
	SignURL     string              `json:"sign_url,omitempty" doc:"The gateway's signing page, while the agreement is pending."`
	SignQR      string              `json:"sign_qr,omitempty" doc:"The same as the text of a QR code."`
	StatusURL   string              `json:"status_url" doc:"The buyer's page, where they sign and unsign. Anyone who has this URL can."`
	EndReason   EndReason           `json:"end_reason,omitempty" enum:"unsigned,at_gateway,never_signed"`
	CreatedAt   time.Time           `json:"created_at"`
	SignedAt    *time.Time          `json:"signed_at,omitempty"`
	EndedAt     *time.Time          `json:"ended_at,omitempty"`
}

// View returns the agreement as its merchant sees it.
func (s *Service) View(a *Agreement) AgreementView {
	view := AgreementView{
		ID: a.ID, Reference: a.Reference, Customer: a.Customer, Status: a.Status, AgreementNo: a.No, Rule: a.Rule, HeldBy: a.HeldBy,
		StatusURL: s.payments.Links.Page(Page, a.Token), EndReason: a.EndReason,
		CreatedAt: a.CreatedAt.UTC(), SignedAt: clock.UTC(a.SignedAt), EndedAt: clock.UTC(a.EndedAt),
	}
	if a.Signable() {
		view.SignURL, view.SignQR = a.SignURL, a.SignQR
	}
	return view
}
