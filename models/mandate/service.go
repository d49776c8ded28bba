package mandate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

const tokenPrefix = "po_agent_"

// The refusals for records that do not exist, or are someone else's.
var (
	ErrNoMandate  = problem.New(problem.NotFound, "there is no such mandate")
	ErrNoPurchase = problem.New(problem.NotFound, "there is no such purchase")
	errNoAgent    = problem.New(problem.Unauthorized, "send a mandate's agent token as Authorization: Bearer TOKEN")
)

// Service is every operation on mandates and their purchases.
type Service struct {
	payments   *payment.Service
	agreements *agreement.Service
}

// NewService returns the service.
func NewService(payments *payment.Service, agreements *agreement.Service) *Service {
	s := &Service{payments: payments, agreements: agreements}
	payments.Own(ForPurchase, steward{s})
	agreements.Watch(gateway.OnDemand, s.followAgreement)
	return s
}

// Mandate returns any merchant's mandate.
func (s *Service) Mandate(ctx context.Context, id ID) (*Mandate, error) {
	return store.One[Mandate](s.payments.DB.With(ctx).Where("id = ?", input.Mended(id)), ErrNoMandate)
}

// MandateOf returns one of a merchant's own mandates.
func (s *Service) MandateOf(ctx context.Context, merchant account.MerchantID, id ID) (*Mandate, error) {
	return store.One[Mandate](s.payments.DB.With(ctx).Where("id = ? AND merchant_id = ?", input.Mended(id), merchant), ErrNoMandate)
}

// MandateAt returns the mandate that a customer's page shows.
func (s *Service) MandateAt(ctx context.Context, token payment.StatusToken) (*Mandate, error) {
	return store.One[Mandate](s.payments.DB.With(ctx).Where("token = ?", input.Mended(token)), ErrNoMandate)
}

// Authenticate returns the mandate of an agent's token, as it stands now. A revoked one can still read its purchases.
func (s *Service) Authenticate(ctx context.Context, token string) (*Mandate, error) {
	return store.One[Mandate](s.payments.DB.With(ctx).Where("agent_digest = ?", input.Digest(token)), errNoAgent)
}

// MandateRequest asks for a mandate.
type MandateRequest struct {
	MandateNo   string          `json:"mandate_no" example:"M20261001001" doc:"Your number for it, up to 64 characters. Send the same one whenever you repeat the request."`
	Customer    ledger.Customer `json:"customer" example:"u_42"`
	AgreementID agreement.ID    `json:"agreement_id" doc:"One of this customer's from POST /v1/agreements. It may still be pending: the customer's page then leads to it."`
	Limits
	ReturnURL string `json:"return_url,omitempty" doc:"Where the customer's page links back to."`
}

// Create stores a mandate for its customer to confirm, and returns its agent's token. A repeat returns it as it stands, with no token.
func (s *Service) Create(ctx context.Context, caller account.Caller, request MandateRequest) (m *Mandate, token string, err error) {
	request.PerMinute, request.ExpiresAt = cmp.Or(request.PerMinute, defaultPerMinute), request.ExpiresAt.UTC().Truncate(time.Second)
	err = cmp.Or(payment.CheckNumber("mandate_no", request.MandateNo), request.Customer.Validate(), request.validate(), payment.CheckReturnURL(request.ReturnURL))
	if err != nil {
		return nil, "", err
	}
	merchant, now, token := caller.Merchant, s.payments.Clock.Now(), tokenPrefix+rand.Text()
	m = &Mandate{
		ID: ID("mnd_" + merchant.DeriveName(26, "mandate", request.MandateNo)), Holder: ledger.Holder{MerchantID: merchant.ID, Customer: request.Customer},
		MandateNo: request.MandateNo, Digest: input.Digest(request), AgreementID: request.AgreementID, Limits: request.Limits,
		Token: payment.StatusToken(merchant.DeriveName(32, "mandate page", request.MandateNo)), ReturnURL: request.ReturnURL, CreatedAt: now,
		State: State{AgentDigest: input.Digest(token), PeriodStart: request.Period.Start(now)},
	}
	var created bool
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		created, err = m.insert(history.Act{Tx: tx, Merchant: merchant, Actor: caller.Actor, Now: now})
		return err
	})
	if err != nil || created {
		return m, token, err
	}
	stored, err := s.Mandate(ctx, m.ID)
	if err == nil && stored.Digest != m.Digest {
		return nil, "", problem.Conflict("mandate_no", "mandate")
	}
	return stored, "", err
}

func (m *Mandate) insert(act history.Act) (created bool, err error) {
	signed, err := store.One[agreement.Agreement](act.Tx.Raw(
		"SELECT * FROM agreements WHERE id = ? AND merchant_id = ? AND customer = ? AND held_by = '' FOR SHARE", input.Mended(m.AgreementID), m.MerchantID, m.Customer),
		problem.InField("agreement_id", "must be one of this customer's on-demand agreements"))
	if err != nil {
		return false, err
	}
	if stored := act.Tx.Clauses(clause.OnConflict{DoNothing: true}).Create(m); stored.RowsAffected == 0 {
		return false, stored.Error
	}
	// These change with time, so a repeat is not judged by them.
	return true, cmp.Or(
		input.Expect(signed.Live(), "agreement_id", "names an agreement that has ended"),
		input.Expect(m.ExpiresAt.After(act.Now) && m.ExpiresAt.Sub(act.Now) <= maxLife, "expires_at", "must be in the future, up to a year ahead"),
		act.Note(history.Entry{RecordID: string(m.ID), What: NoteCreated}),
	)
}

// within runs work on the mandate under its lock, and stores it.
func within(act history.Act, id ID, work func(*Mandate) error) error {
	m, err := store.Locked[Mandate](act.Tx, "mandates", id)
	if err != nil {
		return err
	}
	if err := work(m); err != nil {
		return err
	}
	return store.Save(act.Tx, "mandates", id, &m.State)
}

// change is within, in a transaction of its own.
func (s *Service) change(ctx context.Context, m *Mandate, act history.Act, work func(history.Act, *Mandate) error) (_ *Mandate, err error) {
	if act.Merchant, err = s.payments.Directory.Merchant(ctx, m.MerchantID); err != nil {
		return nil, err
	}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		act.Tx, act.Now = tx, s.payments.Clock.Now()
		return within(act, m.ID, func(locked *Mandate) error { m = locked; return work(act, locked) })
	})
	return m, err
}

// TheCustomer is whoever has the mandate's page.
var TheCustomer = audit.Actor{Kind: audit.Buyer}

// Confirm is the customer's yes. Nobody else can give it.
func (s *Service) Confirm(ctx context.Context, m *Mandate) (*Mandate, error) {
	return s.change(ctx, m, history.Act{Actor: TheCustomer}, func(act history.Act, m *Mandate) error {
		if m.StatusAt(act.Now) != Pending {
			return m.checkActive(act.Now)
		}
		m.ConfirmedAt = &act.Now
		return history.Tell(act, history.Entry{RecordID: string(m.ID), What: EventConfirmed, Once: "once"}, s.View(m))
	})
}

// Revoke takes effect at once: when it returns, no charge is started or resent. The engine closes those in flight if it can.
func (s *Service) Revoke(ctx context.Context, m *Mandate, by audit.Actor, reason string) (*Mandate, error) {
	m, err := s.change(ctx, m, history.Act{Actor: by, Reason: reason}, func(act history.Act, m *Mandate) error { return s.revoke(act, m, "") })
	if err != nil {
		return nil, err
	}
	var open []payment.OrderID
	err = s.payments.DB.With(ctx).Raw(`SELECT o.id FROM orders AS o JOIN purchases AS p ON p.order_id = o.id
		WHERE o.merchant_id = ? AND o.customer = ? AND o.status IN ('processing', 'pending', 'unconfirmed') AND o.released_by IS NULL AND p.mandate_id = ?`,
		m.MerchantID, m.Customer, m.ID).Scan(&open).Error
	for _, id := range open {
		err = errors.Join(err, s.payments.Withdraw(ctx, id, by))
	}
	return m, err
}

func (s *Service) revoke(act history.Act, m *Mandate, detail string) error {
	if m.RevokedAt != nil {
		return nil
	}
	m.RevokedAt = &act.Now
	return history.Tell(act, history.Entry{RecordID: string(m.ID), What: EventRevoked, Detail: detail, Once: "once"}, s.View(m))
}

// followAgreement revokes the mandates of an agreement that has ended.
func (s *Service) followAgreement(act history.Act, signed *agreement.Agreement) error {
	if signed.Live() {
		return nil
	}
	var ids []ID
	err := act.Tx.Raw("SELECT id FROM mandates WHERE agreement_id = ? AND revoked_at IS NULL AND expires_at > ? ORDER BY id", signed.ID, act.Now).Scan(&ids).Error
	for i := 0; err == nil && i < len(ids); i++ {
		err = within(act, ids[i], func(m *Mandate) error { return s.revoke(act, m, string(signed.EndReason)) })
	}
	return err
}

// ReplaceToken returns a new token for the agent. The old one stops working at once.
func (s *Service) ReplaceToken(ctx context.Context, m *Mandate, by audit.Actor) (_ *Mandate, token string, err error) {
	token = tokenPrefix + rand.Text()
	m, err = s.change(ctx, m, history.Act{Actor: by}, func(act history.Act, m *Mandate) error {
		m.AgentDigest = input.Digest(token)
		return act.Note(history.Entry{RecordID: string(m.ID), What: NoteNewToken})
	})
	return m, token, err
}

// countCall is the rate limit, which all processes share.
func (s *Service) countCall(ctx context.Context, m *Mandate) error {
	now := s.payments.Clock.Now()
	counted := s.payments.DB.With(ctx).Exec(`UPDATE mandates SET
			minute_calls = CASE WHEN minute_start > @ago THEN minute_calls + 1 ELSE 1 END,
			minute_start = CASE WHEN minute_start > @ago THEN minute_start ELSE @now END
		WHERE id = @id AND (minute_start <= @ago OR minute_calls < per_minute)`, map[string]any{"id": m.ID, "now": now, "ago": now.Add(-time.Minute)})
	if counted.Error == nil && counted.RowsAffected == 0 {
		return problem.New(problem.TooManyRequests, fmt.Sprintf("this agent may ask for %d purchases a minute", m.PerMinute))
	}
	return counted.Error
}
