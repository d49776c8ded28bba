package drill

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/web/sandbox"
)

const (
	scene                      = "pack"
	creditUnit     ledger.Unit = "credits"
	shortestExpiry             = 60
)

var grants = ledger.Grants{{Unit: creditUnit, Amount: ledger.Quantity(strconv.Itoa(credits))}}

// buyer acts out one intent, as the customer and as the merchant's server.
type buyer struct {
	*intent
	api      client
	gateway  *sandbox.Alipay
	customer ledger.Customer
}

func (d *drill) act(ctx context.Context, i *intent) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b := buyer{i, client{drill: d, token: d.quiet.apiKey, doubleClick: i.doubleClick}, d.gateway, ledger.Customer(i.name)}
	if i.announced {
		b.api.token = d.announced.apiKey
	}
	buy := b.order
	switch i.kind {
	case Subscription:
		buy = b.subscribe
	case TopUp:
		buy = b.topUp
	case Agent:
		buy = b.sendAgent
	case Proof:
		buy = b.payChallenge
	case Unreachable:
		d.gateway.Inject(sandbox.Rule{Subject: i.name, Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.ResetBefore}, Forever: true})
	default:
	}
	i.failure = errors.Join(buy(ctx), b.use(ctx))
}

func (b buyer) order(ctx context.Context) error {
	request := payment.OrderRequest{
		OrderNo: payment.OrderNo(b.name), Scene: scene, Customer: b.customer, Amount: b.amount, Subject: b.name,
		Channel: channelName, Method: gateway.MethodQR, Grants: grants, ExpiresIn: new(shortestExpiry),
	}
	if b.kind == Deduction || b.kind == Unreachable {
		request.Method, request.AgreementNo = gateway.MethodAgreement, gateway.AgreementNo(b.name)
	}
	order, err := post[payment.OrderView](ctx, b.api, "/v1/orders", request)
	if err != nil {
		return err
	}
	if b.freshNumber {
		// The commonest mistake of a merchant. It may go through only if the first order ended unpaid.
		request.OrderNo += "-again"
		_, err := post[payment.OrderView](ctx, b.api, "/v1/orders", request)
		if err != nil && !refusedAs(err, problem.OrderInProgress, problem.RecentlyPaid) {
			return err
		}
	}
	if b.forged {
		b.forgeNotice(ctx, order.OutTradeNo)
	}
	if b.kind == QR {
		if err := b.scan(ctx, order); err != nil {
			return err
		}
	}
	return b.afterSale(ctx, order)
}

// watch reads an order again until it is ready or no longer open.
func (b buyer) watch(ctx context.Context, order payment.OrderView, ready func(payment.OrderView) bool) (payment.OrderView, error) {
	fresh := true
	err := until(ctx, func() (done bool, err error) {
		if !fresh {
			order, err = get[payment.OrderView](ctx, b.api, "/v1/orders/"+string(order.ID))
		}
		fresh = false
		return !order.Status.Open() || ready(order), err
	})
	return order, err
}

// scan pays an order's code once it has one, unless it has expired by then.
func (b buyer) scan(ctx context.Context, order payment.OrderView) error {
	order, err := b.watch(ctx, order, func(o payment.OrderView) bool { return o.PayURL != "" })
	if err != nil || order.PayURL == "" {
		return err
	}
	err = b.gateway.Pay(order.PayURL)
	if b.paidByBuyer = err == nil; errors.Is(err, sandbox.ErrExpired) {
		return nil
	}
	return err
}

// sign has the customer sign, and the merchant ask until PayOnce knows of it.
func (b buyer) sign(ctx context.Context, offered agreement.AgreementView) error {
	if _, err := b.gateway.Sign(offered.SignURL); err != nil {
		return err
	}
	return until(ctx, func() (bool, error) {
		now, err := post[agreement.AgreementView](ctx, b.api, "/v1/agreements/"+string(offered.ID)+"/query", struct{}{})
		return now.Status == agreement.Active, err
	})
}

// subscribe pays the first period and signs. The renewal is left to PayOnce.
func (b buyer) subscribe(ctx context.Context) error {
	plan := subscription.PlanTerms{
		Code: subscription.PlanCode(b.name), Name: b.name, Amount: b.amount, Every: clock.Interval{Unit: clock.Months, Count: 1}, Grants: grants,
	}
	if _, err := post[json.RawMessage](ctx, b.api, "/v1/plans", plan); err != nil {
		return err
	}
	sub, err := post[subscription.SubscriptionView](ctx, b.api, "/v1/subscriptions", subscription.SubscriptionRequest{
		SubscriptionNo: b.name, Customer: b.customer, Plan: plan.Code, Channel: channelName,
	})
	if err != nil {
		return err
	}
	if sub.Agreement == nil {
		return errors.New("the subscription has no agreement to sign")
	}
	first := subscription.PayRequest{Period: 1, Method: gateway.MethodQR, ExpiresIn: new(shortestExpiry)}
	var order payment.OrderView
	err = until(ctx, func() (done bool, err error) {
		order, err = post[payment.OrderView](ctx, b.api, "/v1/subscriptions/"+string(sub.ID)+"/orders", first)
		if refusedAs(err, problem.OrderInProgress, problem.Outdated) { // the other click was quicker
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if err := b.scan(ctx, order); err != nil || !b.paidByBuyer {
		return err
	}
	return b.sign(ctx, *sub.Agreement)
}

// topUp signs, then runs short. The charge is left to PayOnce.
func (b buyer) topUp(ctx context.Context) error {
	offered, err := post[topup.TopUpView](ctx, b.api, "/v1/auto-top-ups", topup.TopUpRequest{
		TopUpNo: b.name, Customer: b.customer, Channel: channelName, Unit: creditUnit, Threshold: "100", Amount: b.amount, Credit: grants[0].Amount, Subject: b.name,
	})
	if err != nil {
		return err
	}
	if err := b.sign(ctx, offered.Agreement); err != nil {
		return err
	}
	tooMuch := map[string]string{"id": b.name, "customer": b.name, "unit": string(creditUnit), "amount": strconv.Itoa(10 * credits)}
	if _, err = post[json.RawMessage](ctx, b.api, "/v1/holds", tooMuch); !refusedAs(err, problem.InsufficientBalance) {
		return errors.Join(errors.New("a hold above the balance was not refused"), err)
	}
	return nil
}

// sendAgent gives an agent a mandate with room for several purchases, of which it means to make one.
func (b buyer) sendAgent(ctx context.Context) error {
	signed, err := post[agreement.AgreementView](ctx, b.api, "/v1/agreements", agreement.AgreementRequest{Reference: b.name, Customer: b.customer, Channel: channelName})
	if err != nil {
		return err
	}
	if err := b.sign(ctx, signed); err != nil {
		return err
	}
	view, err := post[mandate.MandateView](ctx, b.api, "/v1/mandates", mandate.MandateRequest{
		MandateNo: b.name, Customer: b.customer, AgreementID: signed.ID, Limits: mandate.Limits{
			Agent: "Drill", PurchaseCap: b.amount, PeriodCap: 5 * b.amount, Period: mandate.Daily, TotalCap: 5 * b.amount, ConfirmAbove: b.amount,
			Scenes:    []mandate.Scene{{Scene: scene, Subject: b.name, Amount: b.amount, Grants: grants}},
			ExpiresAt: time.Now().Add(24 * time.Hour).Truncate(time.Second),
		},
	})
	if err != nil {
		return err
	}
	mandates := b.api.app.Mandates
	err = persist(ctx, func() error {
		stored, err := mandates.Mandate(ctx, view.ID)
		if err == nil {
			_, err = mandates.Confirm(ctx, stored)
		}
		return err
	})
	if err != nil {
		return err
	}
	if view.AgentToken == "" { // it is shown once, and that answer was lost
		if view, err = post[mandate.MandateView](ctx, client{drill: b.api.drill, token: b.api.token}, "/v1/mandates/"+string(view.ID)+"/token", struct{}{}); err != nil {
			return err
		}
	}
	agent := b.api
	agent.token = view.AgentToken
	_, err = post[mandate.PurchaseView](ctx, agent, "/v1/agent/purchases", mandate.Wish{PurchaseNo: b.name, Scene: scene, Amount: b.amount, Purpose: "Drill"})
	return err
}

func (b buyer) payChallenge(ctx context.Context) error {
	view, err := post[challenge.ChallengeView](ctx, b.api, "/v1/payment-challenges", challenge.ChallengeRequest{
		ChallengeNo: b.name, ResourceID: gateway.ResourceID("/" + b.name), Amount: b.amount, Subject: b.name, Channel: channelName, ServiceID: "drill", Customer: b.customer,
	})
	if err != nil {
		return err
	}
	proof, err := b.gateway.PayChallenge(view.PaymentNeeded)
	if err != nil {
		return err
	}
	_, err = post[json.RawMessage](ctx, b.api, "/v1/payment-challenges/redeem", challenge.Claim{
		PaymentProof: proof, ResourceID: view.ResourceID, Amount: b.amount, Channel: channelName,
	})
	return err
}
