package subscription

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/agreement"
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

// ErrNoSubscription is the refusal for a subscription that does not exist, or is another merchant's.
var ErrNoSubscription = problem.New(problem.NotFound, "there is no such subscription")

// Service is every operation on plans and subscriptions.
type Service struct {
	Policy     Policy
	payments   *payment.Service
	agreements *agreement.Service
}

// NewService returns the service, and has the payment engine take its steps.
func NewService(payments *payment.Service, agreements *agreement.Service, policy Policy) *Service {
	s := &Service{Policy: policy, payments: payments, agreements: agreements}
	payments.Own(ForPeriod, steward{s})
	// A renewal makes two calls, or three if its date must move. Counting four leaves the gateway, and this machine, room for buyers.
	payments.Attend(payment.Agenda{Table: "subscriptions", Switch: halt.Renewals, Calls: 4, Step: s.step})
	agreements.Watch(gateway.Periodic, func(act history.Act, a *agreement.Agreement) error {
		return s.within(act, ID(a.HeldBy), func(*change) error { return nil })
	})
	return s
}

// Subscription returns any merchant's subscription.
func (s *Service) Subscription(ctx context.Context, id ID) (*Subscription, error) {
	return store.One[Subscription](s.payments.DB.With(ctx).Where("id = ?", input.Mended(id)), ErrNoSubscription)
}

// SubscriptionOf returns one of a merchant's own subscriptions.
func (s *Service) SubscriptionOf(ctx context.Context, merchant account.MerchantID, id ID) (*Subscription, error) {
	return store.One[Subscription](s.payments.DB.With(ctx).Where("id = ? AND merchant_id = ?", input.Mended(id), merchant), ErrNoSubscription)
}

// SubscriptionAt returns the subscription that a buyer's page shows.
func (s *Service) SubscriptionAt(ctx context.Context, token payment.StatusToken) (*Subscription, error) {
	return store.One[Subscription](s.payments.DB.With(ctx).Where("token = ?", input.Mended(token)), ErrNoSubscription)
}

// SubscriptionRequest asks for a subscription.
type SubscriptionRequest struct {
	SubscriptionNo string          `json:"subscription_no" example:"S20261001001" doc:"Your number for it, up to 64 characters. Send the same one whenever you repeat the request."`
	Customer       ledger.Customer `json:"customer" example:"u_42"`
	Plan           PlanCode        `json:"plan" example:"pro_monthly"`
	Channel        string          `json:"channel" example:"alipay"`
	Renewal        Renewal         `json:"renewal,omitempty" enum:"automatic,manual" doc:"The default is automatic, which offers the buyer an agreement."`
	Method         gateway.Method  `json:"method,omitempty" enum:"qr,page,wap,app" doc:"Makes the first order now; app pays and signs in one step. Left out, the buyer chooses on their page. A trial has no first order."`
	ReturnURL      string          `json:"return_url,omitempty" doc:"Where the buyer's page links back to."`
}

func (r SubscriptionRequest) validate() error {
	err := cmp.Or(payment.CheckNumber("subscription_no", r.SubscriptionNo), r.Customer.Validate(), r.Renewal.validate(), payment.CheckReturnURL(r.ReturnURL))
	if r.Method == "" {
		return err
	}
	return cmp.Or(err, checkMethod(r.Method))
}

func (r Renewal) validate() error {
	return input.Expect(r == Automatic || r == Manual, "renewal", "must be automatic or manual")
}

// Create stores a subscription, with its agreement and its first order. A repeat returns it as it stands, with created false.
func (s *Service) Create(ctx context.Context, caller account.Caller, request SubscriptionRequest) (sub *Subscription, created bool, err error) {
	request.Renewal = cmp.Or(request.Renewal, Automatic)
	if err := request.validate(); err != nil {
		return nil, false, err
	}
	id := ID("sub_" + caller.Merchant.DeriveName(26, "subscription", request.SubscriptionNo))
	if sub, err = s.Subscription(ctx, id); errors.Is(err, ErrNoSubscription) {
		if created, err = s.insert(ctx, caller, id, request); err == nil {
			sub, err = s.Subscription(ctx, id)
		}
	}
	switch {
	case err != nil:
		return nil, false, err
	case sub.Digest != input.Digest(request):
		return nil, false, problem.Conflict("subscription_no", "subscription")
	case request.Method == "" || sub.Status != Incomplete || sub.TrialDays > 0 || sub.Tries > 0:
		return sub, created, nil
	}
	if _, _, err := s.Pay(ctx, caller, sub, PayRequest{Period: 1, Method: request.Method}); err != nil {
		return nil, false, err
	}
	sub, err = s.Subscription(ctx, id)
	return sub, created, err
}

func (s *Service) insert(ctx context.Context, caller account.Caller, id ID, request SubscriptionRequest) (created bool, err error) {
	merchant := caller.Merchant
	plan, err := s.planOnOffer(ctx, merchant.ID, request.Plan)
	if err != nil {
		return false, err
	}
	channel, err := s.payments.ChannelNamed(ctx, merchant, request.Channel)
	if err != nil {
		return false, err
	}
	if request.Method != "" && !channel.Gateway.Supports(request.Method, money.CNY) {
		return false, problem.InField("method", fmt.Sprintf("is not offered by channel %q", channel.Name))
	}
	sub := &Subscription{
		ID: id, Holder: ledger.Holder{MerchantID: merchant.ID, Customer: request.Customer}, ChannelID: channel.ID,
		SubscriptionNo: request.SubscriptionNo, Digest: input.Digest(request), Product: plan.Product, ReturnURL: request.ReturnURL,
		Token: payment.StatusToken(merchant.DeriveName(32, "subscription page", request.SubscriptionNo)), CreatedAt: s.payments.Clock.Now(),
		State: State{Status: Incomplete, Plan: plan.Code, PaidPlan: plan.Code, NextPlan: plan.Code, AnchorPeriod: 1, Due: Due{Period: 1}},
	}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		if created, err = sub.insert(tx, plan.TrialDays); !created {
			return err
		}
		return s.within(history.Act{Tx: tx, Merchant: merchant, Actor: caller.Actor, Now: sub.CreatedAt}, id, func(c *change) error {
			if err := c.Note(history.Entry{RecordID: string(id), What: NoteCreated, Detail: string(plan.Code)}); err != nil || request.Renewal == Manual {
				return err
			}
			return c.offerAgreement(channel)
		})
	})
	return created, err
}

// insert is the guard against a fresh subscription_no after a timeout. It gives a trial only to one who was never a member.
func (s *Subscription) insert(tx *store.Tx, trialDays int) (created bool, err error) {
	const alike = "SELECT id FROM subscriptions WHERE merchant_id = ? AND customer = ? AND product = ? AND "
	var earlier ID
	if err := tx.Raw(alike+"started_at IS NOT NULL LIMIT 1", s.MerchantID, s.Customer, s.Product).Scan(&earlier).Error; err != nil {
		return false, err
	} else if earlier == "" {
		s.TrialDays = trialDays
	}
	if stored := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(s); stored.Error != nil || stored.RowsAffected == 1 {
		return stored.Error == nil, stored.Error
	}
	var live ID
	if err := tx.Raw(alike+"ended_at IS NULL AND id <> ?", s.MerchantID, s.Customer, s.Product, s.ID).Scan(&live).Error; err != nil || live == "" {
		return false, err
	}
	return false, &problem.Error{
		Code: problem.AlreadyExists, Field: "customer",
		Message: fmt.Sprintf("this customer already has the subscription %s to %q; resume it, change its plan, or cancel it first", live, s.Product),
	}
}

// offerAgreement replaces the agreement with one that fits the next plan. Renewal is by hand until it is signed.
func (c *change) offerAgreement(channel *account.Channel) (err error) {
	if err := c.policy.deductible(c.Next); err != nil {
		return err
	}
	dates, period := c.calendar(c.Now), c.Period
	if c.Anchor == nil && c.TrialDays == 0 {
		period++
	}
	for !c.Now.Before(dates.windowEnd(period)) {
		period++
	}
	c.Agreements++
	c.Agreement, err = c.service.agreements.Offer(c.Act, agreement.Offer{
		Customer: c.Customer, Channel: channel, HeldBy: string(c.ID), Reference: c.SubscriptionNo + "#" + strconv.Itoa(c.Agreements),
		Rule:      gateway.Rule{Kind: gateway.Periodic, Amount: c.Next.Amount, Every: c.Next.Every, FirstDay: dates.dueDay(period)},
		ReturnURL: c.service.payments.Links.Page(Page, c.Token),
	})
	if c.Agreement == nil {
		return cmp.Or[error](err, errChanged)
	}
	c.AgreementID = &c.Agreement.ID
	return err
}
