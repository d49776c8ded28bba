// Package mandate lets an agent buy on a customer's agreement, within limits that the customer has confirmed.
//
// Locks are taken in this order: an order, the agreement, the mandate. A mandate's lock covers its purchases.
package mandate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/webhook"
)

const (
	// ForPurchase is the purpose of an agent's order.
	ForPurchase payment.PurposeKind = "purchase"
	// Page is the kind of the customer's page. Its URL confirms purchases, so the agent must never see it.
	Page payment.PageKind = "mandate"

	maxScenes, maxAgentLength      = 50, 128
	defaultPerMinute, maxPerMinute = 10, 600
	maxLife                        = 366 * 24 * time.Hour
)

// ID identifies a mandate. It is derived from the merchant's number for it.
type ID string

// Status is where a mandate stands.
type Status string

// The statuses.
const (
	// Pending waits for the customer to confirm it.
	Pending Status = "pending"
	Active  Status = "active"
	Revoked Status = "revoked"
	Expired Status = "expired"
)

// Statuses lists every Status.
var Statuses = []Status{Pending, Active, Revoked, Expired}

// Period is the span of the Beijing calendar that a period cap covers.
type Period string

// The periods. A week starts on Monday.
const (
	Daily   Period = "day"
	Weekly  Period = "week"
	Monthly Period = "month"
)

// Periods lists every Period.
var Periods = []Period{Daily, Weekly, Monthly}

// Start returns the start of the period that a moment falls in.
func (p Period) Start(moment time.Time) time.Time {
	today := clock.DayOf(moment)
	switch p {
	case Monthly:
		return clock.MonthStart(moment)
	case Weekly:
		return today.Plus(-(int(today.Start().Weekday()) + 6) % 7).Start()
	default:
		return today.Start()
	}
}

// The events of a mandate carry a MandateView; those of a purchase, a PurchaseNews.
const (
	EventConfirmed webhook.EventType = "mandate.confirmed"
	EventRevoked   webhook.EventType = "mandate.revoked"

	// EventAwaiting asks the merchant to bring the customer to the mandate's page.
	EventAwaiting webhook.EventType = "purchase.awaiting_confirmation"
	EventDeclined webhook.EventType = "purchase.declined"
	EventPaid     webhook.EventType = "purchase.paid"
	EventFailed   webhook.EventType = "purchase.failed"
)

// These are on the trail alone.
const (
	NoteCreated  webhook.EventType = "mandate.created"
	NoteNewToken webhook.EventType = "mandate.token_replaced"
	NoteOrdered  webhook.EventType = "purchase.ordered"
)

// Happenings lists all that a mandate's trail can hold.
var Happenings = []webhook.EventType{NoteCreated, EventConfirmed, NoteNewToken, EventAwaiting, EventDeclined, NoteOrdered, EventPaid, EventFailed, EventRevoked}

// Scene is one thing that an agent may buy.
type Scene struct {
	Scene   payment.Scene `json:"scene" example:"credits_1000"`
	Subject string        `json:"subject" example:"1,000 credits" doc:"Shown to the customer, and on each order. Up to 256 characters."`
	Amount  money.Amount  `json:"amount,omitempty" example:"1990" doc:"A fixed price, in fen. Left out, the agent names the amount, and you must check it before you deliver."`
	Grants  ledger.Grants `json:"grants,omitempty" doc:"Given for each purchase. They need a fixed price."`
}

// Limits are what the customer confirms. They never change.
type Limits struct {
	Agent        string       `json:"agent" example:"Research assistant" doc:"The agent's name, as the customer knows it. Up to 128 characters."`
	PurchaseCap  money.Amount `json:"purchase_cap" example:"2000" doc:"The most for one purchase, in fen."`
	PeriodCap    money.Amount `json:"period_cap" example:"5000" doc:"The most in one period."`
	Period       Period       `json:"period" enum:"day,week,month" example:"day" doc:"Of the Beijing calendar. A week starts on Monday."`
	TotalCap     money.Amount `json:"total_cap" example:"20000" doc:"The most in all. A refund gives no budget back."`
	ConfirmAbove money.Amount `json:"confirm_above" example:"1000" doc:"The customer confirms each purchase above this. 0 means every one."`
	Scenes       []Scene      `json:"scenes" nullable:"false" gorm:"serializer:json" doc:"What the agent may buy: 1 to 50."`
	PerMinute    int          `json:"per_minute,omitempty" doc:"New purchases that the agent may ask for in a minute, refused ones too: 1 to 600. The default is 10."`
	ExpiresAt    time.Time    `json:"expires_at" doc:"Up to a year ahead."`
}

func (l Limits) validate() error {
	err := cmp.Or(
		input.Line("agent", l.Agent, maxAgentLength), payment.CheckAmount("purchase_cap", l.PurchaseCap),
		payment.CheckAmount("period_cap", l.PeriodCap), payment.CheckAmount("total_cap", l.TotalCap),
		input.Expect(slices.Contains(Periods, l.Period), "period", "must be day, week or month"),
		input.Expect(l.ConfirmAbove >= 0, "confirm_above", "must be 0 or more"),
		input.Expect(len(l.Scenes) >= 1 && len(l.Scenes) <= maxScenes, "scenes", "must have from 1 to 50 items"),
		input.Expect(l.PerMinute >= 1 && l.PerMinute <= maxPerMinute, "per_minute", "must be from 1 to 600"),
	)
	for i := 0; err == nil && i < len(l.Scenes); i++ {
		scene, field := l.Scenes[i], fmt.Sprintf("scenes[%d].", i)
		err = cmp.Or(
			payment.CheckNumber(field+"scene", scene.Scene), payment.CheckSubject(field+"subject", scene.Subject),
			input.Expect(l.Allowed(scene.Scene) == &l.Scenes[i], field+"scene", "repeats an earlier scene"),
			input.Expect(scene.Amount >= 0 && scene.Amount <= l.PurchaseCap, field+"amount", "must be from 1 to the purchase_cap"),
			input.Expect(scene.Amount > 0 || len(scene.Grants) == 0, field+"amount", "is required with grants"),
			scene.Grants.Validate(),
		)
	}
	return err
}

// Allowed returns one of the mandate's scenes, or nil.
func (l Limits) Allowed(name payment.Scene) *Scene {
	if at := slices.IndexFunc(l.Scenes, func(s Scene) bool { return s.Scene == name }); at >= 0 {
		return &l.Scenes[at]
	}
	return nil
}

// Mandate is one customer's leave for one agent to buy.
type Mandate struct {
	ID            ID
	Seq           int64 `gorm:"->"`
	ledger.Holder `gorm:"embedded"`
	MandateNo     string
	Digest        string
	AgreementID   agreement.ID
	Limits        `gorm:"embedded"`
	Token         payment.StatusToken
	ReturnURL     string
	CreatedAt     time.Time

	State `gorm:"embedded"`
}

// State is all that changes about a mandate.
type State struct {
	// AgentDigest is the digest of the agent's token.
	AgentDigest string
	ConfirmedAt *time.Time
	RevokedAt   *time.Time
	// Used is what is paid, or reserved for orders that may yet be. PeriodUsed is the part of it since PeriodStart.
	Used        money.Amount
	PeriodStart time.Time
	PeriodUsed  money.Amount
}

// StatusAt returns where the mandate stands at a moment.
func (m *Mandate) StatusAt(now time.Time) Status {
	switch {
	case m.RevokedAt != nil:
		return Revoked
	case !now.Before(m.ExpiresAt):
		return Expired
	case m.ConfirmedAt == nil:
		return Pending
	}
	return Active
}

// UsedIn returns what counts against the cap of the period that a moment falls in.
func (m *Mandate) UsedIn(now time.Time) money.Amount {
	if m.Period.Start(now).After(m.PeriodStart) {
		return 0
	}
	return m.PeriodUsed
}

func (m *Mandate) checkActive(now time.Time) error {
	if status := m.StatusAt(now); status != Active {
		return problem.New(problem.MandateNotActive, fmt.Sprintf("the mandate is %s", status))
	}
	return nil
}

func beyond(field, format string, args ...any) error {
	return &problem.Error{Code: problem.BeyondMandate, Field: field, Message: fmt.Sprintf(format, args...)}
}

// permits checks a purchase against every limit.
func (m *Mandate) permits(p *Purchase, now time.Time) error {
	switch scene := m.Allowed(p.Scene); {
	case m.StatusAt(now) != Active:
		return m.checkActive(now)
	case scene == nil:
		return beyond("scene", "the mandate does not allow the scene %q", p.Scene)
	case scene.Amount != 0 && scene.Amount != p.Amount:
		return beyond("amount", "the price in this scene is %d fen", scene.Amount)
	case p.Amount > m.PurchaseCap:
		return beyond("amount", "one purchase may be at most %d fen", m.PurchaseCap)
	}
	return m.affords(p.Amount, now)
}

func (m *Mandate) affords(amount money.Amount, now time.Time) error {
	if left := m.TotalCap - m.Used; amount > left {
		return beyond("amount", "%d fen are left of the total cap", left)
	}
	if left := m.PeriodCap - m.UsedIn(now); amount > left {
		return beyond("amount", "%d fen are left of this %s's cap", left, m.Period)
	}
	return nil
}

func (m *Mandate) reserve(p *Purchase, now time.Time) {
	m.Used, m.PeriodUsed = m.Used+p.Amount, m.UsedIn(now)+p.Amount
	// A process whose clock is behind must not reopen a period.
	m.PeriodStart = clock.Latest(m.PeriodStart, m.Period.Start(now))
	p.ReservedAt = new(clock.Latest(now, m.PeriodStart))
}

func (m *Mandate) release(p *Purchase) {
	if m.Used -= p.Amount; !p.ReservedAt.Before(m.PeriodStart) {
		m.PeriodUsed -= p.Amount
	}
	p.ReservedAt = nil
}

// AgentView is a mandate as its agent sees it.
type AgentView struct {
	ID ID `json:"id"`
	Limits
	Status     Status       `json:"status" enum:"pending,active,revoked,expired"`
	Used       money.Amount `json:"used" doc:"In fen: paid, or reserved for an order whose outcome is not known."`
	PeriodUsed money.Amount `json:"period_used" doc:"The part of that in this period."`
}

// MandateView is a mandate as its merchant sees it.
type MandateView struct {
	AgentView
	MandateNo   string          `json:"mandate_no"`
	Customer    ledger.Customer `json:"customer"`
	AgreementID agreement.ID    `json:"agreement_id"`
	StatusURL   string          `json:"status_url,omitempty" doc:"The customer's page, where they confirm and revoke. Anyone who has this URL can, so never let the agent see it. It is in no event, and only a key with the scope orders is shown it."`
	AgentToken  string          `json:"agent_token,omitempty" doc:"The agent's bearer token. It is shown only in the answer that made it."`
	CreatedAt   time.Time       `json:"created_at"`
	ConfirmedAt *time.Time      `json:"confirmed_at,omitempty"`
	RevokedAt   *time.Time      `json:"revoked_at,omitempty"`
}

// View returns the mandate as its merchant sees it.
func (s *Service) View(m *Mandate) MandateView {
	now, limits := s.payments.Clock.Now(), m.Limits
	limits.ExpiresAt = limits.ExpiresAt.UTC()
	return MandateView{
		AgentView: AgentView{ID: m.ID, Limits: limits, Status: m.StatusAt(now), Used: m.Used, PeriodUsed: m.UsedIn(now)},
		MandateNo: m.MandateNo, Customer: m.Customer, AgreementID: m.AgreementID,
		CreatedAt: m.CreatedAt.UTC(), ConfirmedAt: clock.UTC(m.ConfirmedAt), RevokedAt: clock.UTC(m.RevokedAt),
	}
}
