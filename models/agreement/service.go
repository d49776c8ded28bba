package agreement

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

// SignWithin is how long a buyer has to sign.
const SignWithin = 24 * time.Hour

// ErrNoAgreement is the refusal for an agreement that does not exist, or is another merchant's.
var ErrNoAgreement = problem.New(problem.NotFound, "there is no such agreement")

// Watcher hears that an agreement's status has changed, in the transaction that changed it. It must lock no other agreement.
type Watcher func(history.Act, *Agreement) error

// Service is every operation on agreements.
type Service struct {
	payments *payment.Service
	watchers map[gateway.AgreementKind]Watcher
}

// NewService returns the service, and has the payment engine take its steps.
func NewService(payments *payment.Service) *Service {
	s := &Service{payments: payments, watchers: map[gateway.AgreementKind]Watcher{}}
	payments.UseAgreements(hooks{s})
	payments.Attend(payment.Agenda{Table: "agreements", Calls: 1, Step: s.step})
	return s
}

// Watch completes the service with the model that holds the agreements of a kind.
func (s *Service) Watch(kind gateway.AgreementKind, watcher Watcher) { s.watchers[kind] = watcher }

// Agreement returns any merchant's agreement.
func (s *Service) Agreement(ctx context.Context, id ID) (*Agreement, error) {
	return store.One[Agreement](s.payments.DB.With(ctx).Where("id = ?", input.Mended(id)), ErrNoAgreement)
}

// AgreementOf returns one of a merchant's own agreements.
func (s *Service) AgreementOf(ctx context.Context, merchant account.MerchantID, id ID) (*Agreement, error) {
	return store.One[Agreement](s.payments.DB.With(ctx).Where("id = ? AND merchant_id = ?", input.Mended(id), merchant), ErrNoAgreement)
}

// AgreementAt returns the agreement that a buyer's page shows.
func (s *Service) AgreementAt(ctx context.Context, token payment.StatusToken) (*Agreement, error) {
	return store.One[Agreement](s.payments.DB.With(ctx).Where("token = ?", input.Mended(token)), ErrNoAgreement)
}

// Read returns an agreement as a transaction sees it, with no lock.
func Read(tx *store.Tx, id ID) (*Agreement, error) {
	return store.One[Agreement](tx.Where("id = ?", id), ErrNoAgreement)
}

// LockHeld locks the agreements of a subscription or top-up that have not ended.
func LockHeld(tx *store.Tx, holder string) (held []*Agreement, err error) {
	err = tx.Raw("SELECT * FROM agreements WHERE held_by = ? AND ended_at IS NULL ORDER BY id FOR NO KEY UPDATE", holder).Scan(&held).Error
	return held, err
}

// SignerOf returns a channel's gateway, or refuses a channel that has no agreements.
func SignerOf(channel *account.Channel) (gateway.Signer, error) {
	signer, ok := channel.Gateway.(gateway.Signer)
	return signer, input.Expect(ok, "channel", "has no agreements, so the buyer must make each payment")
}

// Offer is an agreement to be put to a buyer.
type Offer struct {
	Customer  ledger.Customer
	Channel   *account.Channel
	Reference string
	Rule      gateway.Rule
	HeldBy    string
	ReturnURL string
	// SignedAs is the gateway's number of an agreement that was signed elsewhere.
	SignedAs gateway.AgreementNo
	digest   string
}

// Offer stores a pending agreement. If its reference is taken, it returns nil.
func (s *Service) Offer(act history.Act, offer Offer) (*Agreement, error) {
	signer, err := SignerOf(offer.Channel)
	if err != nil {
		return nil, err
	}
	merchant := act.Merchant
	a := &Agreement{
		ID: idOf(merchant, offer.HeldBy, offer.Reference), Holder: ledger.Holder{MerchantID: merchant.ID, Customer: offer.Customer},
		ChannelID: offer.Channel.ID, Reference: offer.Reference, Digest: offer.digest, Rule: offer.Rule, HeldBy: offer.HeldBy,
		OutNo:     gateway.OutAgreementNo((merchant.NumberPrefix + "A" + merchant.Derive("agreement number", offer.HeldBy, offer.Reference))[:32]),
		Token:     payment.StatusToken(merchant.DeriveName(32, "agreement page", offer.HeldBy, offer.Reference)),
		ReturnURL: offer.ReturnURL, CreatedAt: act.Now, SignBy: act.Now.Add(SignWithin),
		State: State{Status: Pending, No: offer.SignedAs, CheckedAt: act.Now},
	}
	if offer.Rule.FirstDay != "" {
		a.NextDay = &offer.Rule.FirstDay
	}
	if offer.SignedAs == "" {
		links, err := signer.SignLinks(*s.Signing(a))
		if err != nil {
			return nil, err
		}
		a.SignURL, a.SignQR = links.URL, links.QR
	}
	s.plan(a)
	if stored := act.Tx.Clauses(clause.OnConflict{DoNothing: true}).Create(a); stored.RowsAffected == 0 {
		return nil, stored.Error
	}
	return a, act.Note(history.Entry{RecordID: string(a.ID), What: NoteOffered})
}

func idOf(merchant *account.Merchant, holder, reference string) ID {
	return ID("agr_" + merchant.DeriveName(26, "agreement", holder, reference))
}

// Signing is the agreement as a gateway is told of it.
func (s *Service) Signing(a *Agreement) *gateway.Signing {
	links := s.payments.Links
	return &gateway.Signing{No: a.OutNo, Rule: a.Rule, NotifyURL: links.Notify(a.ChannelID), ReturnURL: links.Page(Page, a.Token)}
}

// AgreementRequest asks for an on-demand agreement.
type AgreementRequest struct {
	Reference   string              `json:"reference" example:"G20261001001" doc:"Your number for this agreement, up to 64 characters. Send the same one whenever you repeat the request."`
	Customer    ledger.Customer     `json:"customer" example:"u_42"`
	Channel     string              `json:"channel" example:"alipay"`
	AgreementNo gateway.AgreementNo `json:"agreement_no,omitempty" doc:"Puts on record an agreement that was signed elsewhere. The gateway is asked whether it is in force."`
	ReturnURL   string              `json:"return_url,omitempty" doc:"Where the buyer's page links back to."`
}

// Create stores an on-demand agreement. A repeat returns it as it stands, with created false.
func (s *Service) Create(ctx context.Context, caller account.Caller, request AgreementRequest) (a *Agreement, created bool, err error) {
	err = cmp.Or(payment.CheckNumber("reference", request.Reference), request.Customer.Validate(), payment.CheckReturnURL(request.ReturnURL))
	if request.AgreementNo != "" {
		err = cmp.Or(err, payment.CheckNumber("agreement_no", request.AgreementNo))
	}
	if err != nil {
		return nil, false, err
	}
	channel, err := s.payments.ChannelNamed(ctx, caller.Merchant, request.Channel)
	if err != nil {
		return nil, false, err
	}
	offer := Offer{
		Customer: request.Customer, Channel: channel, Reference: request.Reference, Rule: gateway.Rule{Kind: gateway.OnDemand},
		ReturnURL: request.ReturnURL, SignedAs: request.AgreementNo, digest: input.Digest(request),
	}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		a, err = s.Offer(history.Act{Tx: tx, Merchant: caller.Merchant, Actor: caller.Actor, Now: s.payments.Clock.Now()}, offer)
		if a == nil || err != nil || a.No == "" {
			return err
		}
		own, err := payment.ClaimAgreement(tx, a.ChannelID, a.No, a.Customer)
		return cmp.Or(err, input.Expect(own, "agreement_no", "belongs to another customer"))
	})
	switch {
	case err != nil:
		return nil, false, err
	case a == nil:
		a, err = s.repeated(ctx, caller.Merchant, offer)
		return a, false, err
	case a.No != "":
		a, _, err = s.Query(ctx, a, caller.Actor)
	}
	return a, true, err
}

func (s *Service) repeated(ctx context.Context, merchant *account.Merchant, offer Offer) (*Agreement, error) {
	taken := &problem.Error{Code: problem.AlreadyExists, Field: "agreement_no", Message: "this agreement_no is already on record under another reference"}
	stored, err := store.One[Agreement](s.payments.DB.With(ctx).Where("id = ?", idOf(merchant, "", offer.Reference)), taken)
	if err == nil && stored.Digest != offer.digest {
		return nil, problem.Conflict("reference", "agreement")
	}
	return stored, err
}

// PayAndSign makes an ordinary order that signs a pending agreement as it is paid.
func (s *Service) PayAndSign(ctx context.Context, caller account.Caller, a *Agreement, request payment.OrderRequest) (*payment.Order, bool, error) {
	channel, err := s.payments.Directory.Channel(ctx, a.ChannelID)
	if err != nil {
		return nil, false, err
	}
	err = cmp.Or(
		input.Expect(request.Method == gateway.MethodApp, "method", "must be app, the one method that can sign as it pays"),
		input.Expect(request.Customer == a.Customer, "customer", "must be the agreement's"),
		input.Expect(request.Channel == channel.Name, "channel", "must be the agreement's"),
	)
	if err != nil {
		return nil, false, err
	}
	return s.payments.CreateFor(ctx, caller, payment.Commission{
		Terms: &gateway.Terms{Signing: s.Signing(a)},
		Admit: func(payment.Locked) error {
			if a.Signable() {
				return nil
			}
			return problem.New(problem.Outdated, fmt.Sprintf("the agreement is %s, so there is nothing to sign", a.Status))
		},
	}, request)
}
