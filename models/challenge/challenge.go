// Package challenge is AI Pay over HTTP 402: a signed demand for payment, and the agent's proof that redeems it.
package challenge

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/webhook"
)

const (
	// ForResource is the purpose of a challenge's order.
	ForResource payment.PurposeKind = "challenge"
	// EventRedeemed is sent when a proof is first accepted. It carries a ChallengeView.
	EventRedeemed webhook.EventType = "payment_challenge.redeemed"
	// Anonymous is the customer of a challenge that names none.
	Anonymous ledger.Customer = "anonymous"

	defaultExpiresIn  = 5 * 60
	maxResourceLength = 512
)

// ErrNoChallenge is the refusal for a challenge that does not exist, or is another merchant's.
var ErrNoChallenge = problem.New(problem.NotFound, "there is no such payment challenge")

// ID identifies a challenge. It is derived from the merchant's number for it.
type ID string

// Challenge is one order for one use of one resource.
type Challenge struct {
	ID          ID
	Seq         int64 `gorm:"->"`
	MerchantID  account.MerchantID
	ChallengeNo string
	OrderID     payment.OrderID
	ResourceID  gateway.ResourceID

	Redemption `gorm:"embedded"`
}

// Redemption is the first proof that was accepted, and its answer.
type Redemption struct {
	ProofDigest *string
	Validation  string
	RedeemedAt  *time.Time
}

// Service is every operation on challenges.
type Service struct {
	payments *payment.Service

	mu       sync.Mutex
	limiters map[account.ChannelID]*rate.Limiter
}

// NewService returns the service.
func NewService(payments *payment.Service) *Service {
	payments.Own(ForResource, owner{})
	return &Service{payments: payments, limiters: map[account.ChannelID]*rate.Limiter{}}
}

// owner implements payment.Owner. A payment settles its order however it is found out; only a proof redeems it.
type owner struct{}

func (owner) Wants(payment.Locked) (bool, error) { return true, nil }
func (owner) Settle(payment.Locked) error        { return nil }
func (owner) Deliver(payment.Locked) error       { return nil }

// ChallengeOf returns one of a merchant's own challenges.
func (s *Service) ChallengeOf(ctx context.Context, merchant account.MerchantID, id ID) (*Challenge, error) {
	return store.One[Challenge](s.payments.DB.With(ctx).Where("id = ? AND merchant_id = ?", input.Mended(id), merchant), ErrNoChallenge)
}

// ChallengeRequest asks for a challenge.
type ChallengeRequest struct {
	ChallengeNo string             `json:"challenge_no" example:"C20261001001" doc:"Your number for it, up to 64 characters. Use a new one for each 402 that you answer."`
	ResourceID  gateway.ResourceID `json:"resource_id" example:"/reports/42" doc:"What the payment opens. Up to 512 characters."`
	Amount      money.Amount       `json:"amount" example:"10" doc:"In fen."`
	Subject     string             `json:"subject" example:"Market report" doc:"Shown to the agent's user. Up to 256 characters."`
	Channel     string             `json:"channel" example:"alipay"`
	ServiceID   string             `json:"service_id" example:"svc_1" doc:"The gateway's number for your listed service."`
	Customer    ledger.Customer    `json:"customer,omitempty" doc:"If you know who is asking. The default is anonymous."`
	ExpiresIn   *int               `json:"expires_in,omitempty" doc:"Seconds, from 60. The default is 300."`
}

func takerOf(channel *account.Channel) (gateway.ProofTaker, error) {
	taker, ok := channel.Gateway.(gateway.ProofTaker)
	return taker, input.Expect(ok, "channel", "does not take payments over HTTP 402")
}

// Create stores a challenge and its order, and calls no gateway. A repeat returns it as it stands, with created false.
func (s *Service) Create(ctx context.Context, caller account.Caller, request ChallengeRequest) (_ *Challenge, created bool, err error) {
	err = cmp.Or(payment.CheckNumber("challenge_no", request.ChallengeNo),
		input.Identifier("resource_id", string(request.ResourceID), maxResourceLength), payment.CheckNumber("service_id", request.ServiceID))
	if err != nil {
		return nil, false, err
	}
	merchant := caller.Merchant
	id := ID("chl_" + merchant.DeriveName(26, "challenge", request.ChallengeNo))
	_, created, err = s.payments.CreateFor(ctx, caller, payment.Commission{
		Purpose: payment.Purpose{Kind: ForResource, ID: string(id)},
		Terms:   &gateway.Terms{Resource: &gateway.Resource{ID: request.ResourceID, Service: request.ServiceID, Seller: merchant.Name}},
		Admit: func(order payment.Locked) error {
			order.Tx.Later(&Challenge{ID: id, MerchantID: merchant.ID, ChallengeNo: request.ChallengeNo, OrderID: order.Order.ID, ResourceID: request.ResourceID})
			return nil
		},
	}, payment.OrderRequest{
		OrderNo: payment.OrderNo(id), Customer: cmp.Or(request.Customer, Anonymous), Amount: request.Amount, Subject: request.Subject,
		Channel: request.Channel, Method: gateway.MethodChallenge, ExpiresIn: cmp.Or(request.ExpiresIn, new(defaultExpiresIn)),
	})
	if problem.CodeOf(err) == problem.IdempotencyConflict {
		err = problem.Conflict("challenge_no", "challenge")
	}
	if err != nil {
		return nil, false, err
	}
	stored, err := s.ChallengeOf(ctx, merchant.ID, id)
	return stored, created, err
}

// ChallengeView is a challenge as its merchant sees it.
type ChallengeView struct {
	ID            ID                 `json:"id"`
	ChallengeNo   string             `json:"challenge_no"`
	ResourceID    gateway.ResourceID `json:"resource_id"`
	Amount        money.Amount       `json:"amount" doc:"In fen."`
	Customer      ledger.Customer    `json:"customer"`
	PaymentNeeded string             `json:"payment_needed" doc:"The value of the Payment-Needed header of your 402."`
	OrderID       payment.OrderID    `json:"order_id"`
	Status        payment.Status     `json:"status" doc:"Its order's."`
	ExpiresAt     time.Time          `json:"expires_at"`
	RedeemedAt    *time.Time         `json:"redeemed_at,omitempty" doc:"When a proof was first accepted."`
	FulfilledAt   *time.Time         `json:"fulfilled_at,omitempty" doc:"When the gateway acknowledged the fulfilment."`
}

// View returns the challenge, with its order, as its merchant sees it.
func (c *Challenge) View(order *payment.Order) ChallengeView {
	return ChallengeView{
		ID: c.ID, ChallengeNo: c.ChallengeNo, ResourceID: c.ResourceID, Amount: order.Amount, Customer: order.Customer, PaymentNeeded: order.PayURL,
		OrderID: order.ID, Status: order.Status, ExpiresAt: order.ExpiresAt.UTC(), RedeemedAt: clock.UTC(c.RedeemedAt), FulfilledAt: clock.UTC(order.FulfilledAt),
	}
}
