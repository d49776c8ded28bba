package topup

import (
	"cmp"
	"context"
	"errors"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

const (
	defaultDailyCap, maxDailyCap              = 3, 100
	defaultCoolDown, minCoolDown, maxCoolDown = 600, 60, 24 * 60 * 60
)

// ErrNoTopUp is the refusal for an auto top-up that does not exist, or is another merchant's.
var ErrNoTopUp = problem.New(problem.NotFound, "there is no such auto top-up")

// Service is every operation on auto top-ups.
type Service struct {
	payments   *payment.Service
	agreements *agreement.Service
}

// NewService returns the service, and has the payment engine take its steps.
func NewService(payments *payment.Service, agreements *agreement.Service) *Service {
	s := &Service{payments: payments, agreements: agreements}
	payments.Own(ForTopUp, steward{s})
	// A step is a query of the agreement, and the permission. The charge is its order's own step.
	payments.Attend(payment.Agenda{Table: "top_ups", Switch: halt.Renewals, Calls: 2, Step: s.step})
	agreements.Watch(gateway.TopUp, s.followAgreement)
	return s
}

// TopUp returns any merchant's auto top-up.
func (s *Service) TopUp(ctx context.Context, id ID) (*TopUp, error) {
	return store.One[TopUp](s.payments.DB.With(ctx).Where("id = ?", input.Mended(id)), ErrNoTopUp)
}

// TopUpOf returns one of a merchant's own auto top-ups.
func (s *Service) TopUpOf(ctx context.Context, merchant account.MerchantID, id ID) (*TopUp, error) {
	return store.One[TopUp](s.payments.DB.With(ctx).Where("id = ? AND merchant_id = ?", input.Mended(id), merchant), ErrNoTopUp)
}

// TopUpAt returns the auto top-up that a buyer's page shows.
func (s *Service) TopUpAt(ctx context.Context, token payment.StatusToken) (*TopUp, error) {
	return store.One[TopUp](s.payments.DB.With(ctx).Where("token = ?", input.Mended(token)), ErrNoTopUp)
}

// TopUpRequest asks for an auto top-up.
type TopUpRequest struct {
	TopUpNo   string          `json:"top_up_no" example:"T20261001001" doc:"Your number for it, up to 64 characters. Send the same one whenever you repeat the request."`
	Customer  ledger.Customer `json:"customer" example:"u_42"`
	Channel   string          `json:"channel" example:"alipay"`
	Unit      ledger.Unit     `json:"unit" example:"credits"`
	Threshold ledger.Quantity `json:"threshold" example:"100" doc:"A top-up starts when usage, or a hold, finds the balance under this."`
	Amount    money.Amount    `json:"amount" example:"1990" doc:"In fen, for each top-up."`
	Credit    ledger.Quantity `json:"credit" example:"1000" doc:"What each top-up adds to the balance."`
	Subject   string          `json:"subject" example:"1,000 credits" doc:"Shown to the buyer. Up to 256 characters."`
	DailyCap  int             `json:"daily_cap,omitempty" doc:"Top-ups in a Beijing day, failed ones too: 1 to 100. The default is 3."`
	CoolDown  int             `json:"cool_down,omitempty" doc:"Seconds from one top-up to the next: 60 to 86,400. The default is 600."`
	ReturnURL string          `json:"return_url,omitempty" doc:"Where the buyer's page links back to."`
}

func (r TopUpRequest) validate() error {
	_, badThreshold := r.Threshold.Positive("threshold")
	_, badCredit := r.Credit.Positive("credit")
	return cmp.Or(
		payment.CheckNumber("top_up_no", r.TopUpNo), r.Customer.Validate(), r.Unit.Validate("unit"), badThreshold,
		payment.CheckAmount("amount", r.Amount), badCredit, payment.CheckSubject("subject", r.Subject),
		input.Expect(r.DailyCap >= 1 && r.DailyCap <= maxDailyCap, "daily_cap", "must be from 1 to 100"),
		input.Expect(r.CoolDown >= minCoolDown && r.CoolDown <= maxCoolDown, "cool_down", "must be from 60 to 86400 seconds"),
		payment.CheckReturnURL(r.ReturnURL),
	)
}

// Create stores an auto top-up, with its agreement to be signed. A repeat returns it as it stands, with created false.
func (s *Service) Create(ctx context.Context, caller account.Caller, request TopUpRequest) (t *TopUp, created bool, err error) {
	request.DailyCap, request.CoolDown = cmp.Or(request.DailyCap, defaultDailyCap), cmp.Or(request.CoolDown, defaultCoolDown)
	if err := request.validate(); err != nil {
		return nil, false, err
	}
	merchant := caller.Merchant
	channel, err := s.payments.ChannelNamed(ctx, merchant, request.Channel)
	if err != nil {
		return nil, false, err
	}
	t = &TopUp{
		ID:  ID("top_" + merchant.DeriveName(26, "top-up", request.TopUpNo)),
		Key: ledger.Key{Holder: ledger.Holder{MerchantID: merchant.ID, Customer: request.Customer}, Unit: request.Unit}, ChannelID: channel.ID,
		TopUpNo: request.TopUpNo, Digest: input.Digest(request), Threshold: request.Threshold.Exact(), Amount: request.Amount,
		Credit: request.Credit.Exact(), Subject: request.Subject, DailyCap: request.DailyCap, CoolDown: request.CoolDown,
		Token: payment.StatusToken(merchant.DeriveName(32, "top-up page", request.TopUpNo)), ReturnURL: request.ReturnURL,
		CreatedAt: s.payments.Clock.Now(), State: State{Status: Pending},
	}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		created, err = s.insert(history.Act{Tx: tx, Merchant: merchant, Actor: caller.Actor, Now: t.CreatedAt}, t, channel)
		return err
	})
	if store.Violates(err, "top_ups_one_live") {
		return nil, false, &problem.Error{Code: problem.AlreadyExists, Field: "customer", Message: "this customer already has an auto top-up; cancel it first"}
	} else if err != nil || created {
		return t, created, err
	}
	stored, err := s.TopUp(ctx, t.ID)
	if err == nil && stored.Digest != t.Digest {
		return nil, false, problem.Conflict("top_up_no", "auto top-up")
	}
	return stored, false, err
}

func (s *Service) insert(act history.Act, t *TopUp, channel *account.Channel) (created bool, err error) {
	offered, err := s.agreements.Offer(act, agreement.Offer{
		Customer: t.Customer, Channel: channel, HeldBy: string(t.ID), Reference: t.TopUpNo, ReturnURL: s.payments.Links.Page(Page, t.Token),
		Rule: gateway.Rule{Kind: gateway.TopUp, Amount: t.Amount, Threshold: t.Threshold.String(), Unit: string(t.Unit)},
	})
	if offered == nil || err != nil {
		return false, err
	}
	t.AgreementID = offered.ID
	if err := ledger.TopUpUnder(act.Tx, t.Key, &t.Threshold); err != nil {
		return false, err
	}
	return true, errors.Join(act.Tx.Create(t).Error, act.Note(history.Entry{RecordID: string(t.ID), What: NoteCreated}))
}

// followAgreement starts and ends the auto top-up with its agreement.
func (s *Service) followAgreement(act history.Act, signed *agreement.Agreement) error {
	t, err := store.One[TopUp](act.Tx.Where("id = ? AND ended_at IS NULL", signed.HeldBy), nil)
	if t == nil {
		return err
	}
	if !signed.Live() {
		if err := ledger.TopUpUnder(act.Tx, t.Key, nil); err != nil {
			return err
		}
	}
	return s.within(act, t.ID, func(c *change) error {
		if !signed.Live() {
			c.Status, c.PauseReason, c.EndedAt = Ended, "", &c.Now
			c.tell(EventEnded, string(signed.EndReason), "end")
		} else if c.Status == Pending && signed.Chargeable() {
			c.Status = Active
			c.tell(EventActivated, "", "start")
		}
		return nil
	})
}

// Cancel ends the auto top-up and its agreement. Once it returns, no charge is started or resent.
func (s *Service) Cancel(ctx context.Context, t *TopUp, by audit.Actor, reason string) (*TopUp, error) {
	signed, err := s.agreements.Agreement(ctx, t.AgreementID)
	if err != nil {
		return nil, err
	}
	if _, err := s.agreements.Unsign(ctx, signed, by, reason); err != nil {
		return nil, err
	}
	return s.TopUp(ctx, t.ID)
}

// Pause stops top-ups, resends too, until they are resumed.
func (s *Service) Pause(ctx context.Context, t *TopUp, by audit.Actor, reason string) (*TopUp, error) {
	return s.change(ctx, t, history.Act{Actor: by, Reason: reason}, func(c *change) error {
		if c.Status == Pending {
			return problem.New(problem.Outdated, "the auto top-up is not signed yet; cancel it instead")
		}
		c.pause(OnRequest)
		return nil
	})
}

// Resume lets the next usage start a top-up again.
func (s *Service) Resume(ctx context.Context, t *TopUp, by audit.Actor, reason string) (*TopUp, error) {
	return s.change(ctx, t, history.Act{Actor: by, Reason: reason}, func(c *change) error {
		switch c.Status {
		case Paused:
			c.Status, c.PauseReason, c.Refusals = Active, "", 0
			c.tell(EventResumed, "", "")
		case Ended:
			return problem.New(problem.Outdated, "the auto top-up has ended; make a new one")
		default:
		}
		return nil
	})
}
