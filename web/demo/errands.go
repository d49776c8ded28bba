package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"payonce/handlers/api"
	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/views/shop"
	"payonce/web/sandbox"
)

const (
	subscriptionsPath = "/v1/subscriptions"
	topUpsPath        = "/v1/auto-top-ups"
	mandatesPath      = "/v1/mandates"
	challengesPath    = "/v1/payment-challenges"
	purchasesPath     = "/v1/agent/purchases"

	agentCallsAMinute = 6
	// loopTurns meets the rate limit even if a minute turns in the middle.
	loopTurns     = 2*agentCallsAMinute + 2
	keptPurchases = 8

	searchScene, reportScene payment.Scene = "web_search", "industry_report"
	reportPrice              money.Amount  = 29_90

	soldResource  gateway.ResourceID = "/reports/weekly"
	resourcePrice money.Amount       = 10
)

var (
	aMonth      = clock.Interval{Unit: clock.Months, Count: 1}
	monthlyPlan = subscription.PlanTerms{Code: "pro_monthly", Name: "Pro 连续包月", Amount: 49_00, Every: aMonth, Grants: ledger.Grants{{Unit: credits, Amount: "3000"}}}
	trialPlan   = subscription.PlanTerms{Code: "plus_monthly", Name: "Plus 连续包月", Amount: 19_90, Every: aMonth, TrialDays: 7, Grants: ledger.Grants{{Unit: credits, Amount: "1000"}}}
)

// errand is one thing that the shop, its customer or the customer's agent does.
type errand struct {
	*Demo
	api      client
	customer ledger.Customer
	// key numbers what the errand makes, so that a repeat makes nothing more.
	key       string
	returnURL string
	*memory
}

// memory is what the shop and the agent know that PayOnce does not give back. A restart forgets it.
type memory struct {
	// agentToken is for the mandate tokenFor.
	agentToken string
	tokenFor   mandate.ID
	purchases  []mandate.PurchaseID
	walk       shop.Walk
}

var errands = map[shop.Errand]func(errand, context.Context) error{
	shop.Subscribe:   func(e errand, ctx context.Context) error { return e.subscribe(ctx, monthlyPlan) },
	shop.StartTrial:  func(e errand, ctx context.Context) error { return e.subscribe(ctx, trialPlan) },
	shop.PayAndSign:  errand.payAndSign,
	shop.EmptyWallet: func(e errand, ctx context.Context) error { return e.setWallet(ctx, sandbox.AgreementNoFunds) },
	shop.FillWallet:  func(e errand, ctx context.Context) error { return e.setWallet(ctx, sandbox.AgreementFunded) },

	shop.OfferTopUp: errand.offerTopUp,
	shop.SignTopUp:  errand.signTopUp,
	shop.UseCredits: errand.useCredits,
	shop.UseUp:      errand.useUp,

	shop.OfferMandate:   errand.offerMandate,
	shop.ConfirmMandate: errand.confirmMandate,
	shop.BuySmall:       errand.buySmall,
	shop.BuyLarge:       errand.buyLarge,
	shop.BuyInLoop:      errand.buyInLoop,

	shop.AskResource:  errand.askResource,
	shop.PayChallenge: errand.payChallenge,
	shop.Redeem:       errand.redeem,
	shop.RedeemAgain:  errand.redeem,
	shop.RedeemOther:  func(e errand, ctx context.Context) error { return e.redeemFor(ctx, "/reports/yearly") },
}

// number is the same for each repeat of the errand, and differs between customers.
func (e errand) number(kind string) string { return fmt.Sprintf("%s-%s-%s", kind, e.customer, e.key) }

// withNewest does nothing if the customer has no such record, as when a page has gone stale.
func withNewest[View any](ctx context.Context, e errand, path string, work func(*View) error) error {
	view, err := newest[View](ctx, e.api, path, e.customer)
	if view == nil {
		return err
	}
	return work(view)
}

func (e errand) subscribe(ctx context.Context, plan subscription.PlanTerms) error {
	if _, err := post[subscription.Plan](ctx, e.api, "/v1/plans", plan); err != nil {
		return err
	}
	_, err := post[subscription.SubscriptionView](ctx, e.api, subscriptionsPath, subscription.SubscriptionRequest{
		SubscriptionNo: e.number("S"), Customer: e.customer, Plan: plan.Code, Channel: mainChannel, ReturnURL: e.returnURL,
	})
	return err
}

// payAndSign does what the buyer would on their page and in the wallet.
func (e errand) payAndSign(ctx context.Context) error {
	return withNewest(ctx, e, subscriptionsPath, func(sub *subscription.SubscriptionView) error {
		// Signing starts a trial, which has nothing to pay.
		if err := e.sign(ctx, sub.Agreement); err != nil {
			return err
		}
		path := subscriptionsPath + "/" + string(sub.ID)
		signed, err := get[subscription.SubscriptionView](ctx, e.api, path)
		if err != nil || signed.Status != subscription.Incomplete {
			return err
		}
		order, err := post[payment.OrderView](ctx, e.api, path+"/orders", subscription.PayRequest{Period: 1, Method: qr})
		if err != nil {
			return err
		}
		if err := e.gateway.Pay(e.gateway.presentLink(order.PayURL)); err != nil && !errors.Is(err, sandbox.ErrAlreadyPaid) {
			return err
		}
		_, err = post[payment.OrderView](ctx, e.api, "/v1/orders/"+string(order.ID)+"/query", struct{}{})
		return err
	})
}

// sign has PayOnce ask at once, so that the next page need not wait for the notification.
func (e errand) sign(ctx context.Context, offered *agreement.AgreementView) error {
	if offered == nil || offered.SignURL == "" {
		return nil
	}
	if _, err := e.gateway.Sign(e.gateway.presentLink(offered.SignURL)); err != nil {
		return err
	}
	_, err := post[agreement.AgreementView](ctx, e.api, "/v1/agreements/"+string(offered.ID)+"/query", struct{}{})
	return err
}

// inWallet changes the agreement of the customer's subscription at the gateway, if it is signed.
func (e errand) inWallet(ctx context.Context, change func(agreementNo string)) error {
	return withNewest(ctx, e, subscriptionsPath, func(sub *subscription.SubscriptionView) error {
		if sub.Agreement != nil && sub.Agreement.AgreementNo != "" {
			change(string(sub.Agreement.AgreementNo))
		}
		return nil
	})
}

func (e errand) setWallet(ctx context.Context, state sandbox.Agreement) error {
	return e.inWallet(ctx, func(agreementNo string) { e.gateway.SetAgreement(agreementNo, state) })
}

func (e errand) offerTopUp(ctx context.Context) error {
	gift := ledger.GiftRequest{ID: "welcome-" + string(e.customer), Grant: ledger.Grant{Unit: credits, Amount: "500"}}
	if _, err := post[struct{}](ctx, e.api, "/v1/customers/"+string(e.customer)+"/gifts", gift); err != nil {
		return err
	}
	_, err := post[topup.TopUpView](ctx, e.api, topUpsPath, topup.TopUpRequest{
		TopUpNo: e.number("T"), Customer: e.customer, Channel: mainChannel, Unit: credits, Threshold: "200", Amount: onSale.amount,
		Credit: onSale.quantity, Subject: "1000 AI credits", CoolDown: 60, ReturnURL: e.returnURL,
	})
	return err
}

func (e errand) signTopUp(ctx context.Context) error {
	return withNewest(ctx, e, topUpsPath, func(t *topup.TopUpView) error { return e.sign(ctx, &t.Agreement) })
}

func (e errand) useCredits(ctx context.Context) error { return e.drawImages(ctx, 400/imagePrice) }

func (e errand) useUp(ctx context.Context) error {
	left, err := e.credit(ctx, e.customer)
	if err != nil {
		return err
	}
	return e.drawImages(ctx, max(1, left.IntPart()/imagePrice))
}

func (e errand) drawImages(ctx context.Context, count int64) error {
	_, err := post[api.UsageResults](ctx, e.api, "/v1/usage-events", api.UsageEvents{Events: []usage.Event{{
		ID: usage.EventID(e.number("U")), Customer: e.customer, Model: imageModel, Measure: usage.Measure{Quantities: usage.Quantities{"images": count}},
	}}})
	return err
}

func (e errand) offerMandate(ctx context.Context) error {
	offered, err := post[agreement.AgreementView](ctx, e.api, "/v1/agreements", agreement.AgreementRequest{
		Reference: e.number("G"), Customer: e.customer, Channel: mainChannel, ReturnURL: e.returnURL,
	})
	if err != nil {
		return err
	}
	given, err := post[mandate.MandateView](ctx, e.api, mandatesPath, mandate.MandateRequest{
		MandateNo: e.number("M"), Customer: e.customer, AgreementID: offered.ID, ReturnURL: e.returnURL,
		Limits: mandate.Limits{
			Agent: "研究助手 Research agent", PurchaseCap: 50_00, PeriodCap: 60_00, Period: mandate.Daily, TotalCap: 200_00, ConfirmAbove: 10_00,
			PerMinute: agentCallsAMinute, ExpiresAt: clock.DayOf(offered.CreatedAt).Plus(90).End(),
			Scenes: []mandate.Scene{{Scene: searchScene, Subject: "联网搜索 Web search"}, {Scene: reportScene, Subject: "行业报告 Industry report", Amount: reportPrice}},
		},
	})
	if given.AgentToken != "" {
		e.agentToken, e.tokenFor, e.purchases = given.AgentToken, given.ID, nil
	}
	return err
}

// confirmMandate does what the customer would on their page. No API key can.
func (e errand) confirmMandate(ctx context.Context) error {
	return withNewest(ctx, e, mandatesPath, func(view *mandate.MandateView) error {
		offered, err := get[agreement.AgreementView](ctx, e.api, "/v1/agreements/"+string(view.AgreementID))
		if err != nil {
			return err
		}
		if err := e.sign(ctx, &offered); err != nil {
			return err
		}
		stored, err := e.app.Mandates.Mandate(ctx, view.ID)
		if err == nil {
			_, err = e.app.Mandates.Confirm(ctx, stored)
		}
		return err
	})
}

func (e errand) buySmall(ctx context.Context) error {
	return e.agentBuys(ctx, mandate.Wish{PurchaseNo: e.number("small"), Scene: searchScene, Amount: 50, Purpose: "Look up this week's GPU prices"})
}

func (e errand) buyLarge(ctx context.Context) error {
	return e.agentBuys(ctx, mandate.Wish{PurchaseNo: e.number("large"), Scene: reportScene, Amount: reportPrice, Purpose: "The report has the figures that you asked for"})
}

// buyInLoop is an agent that never reads an answer, and takes a new number each time.
func (e errand) buyInLoop(ctx context.Context) error {
	var wishes []mandate.Wish
	for turn := range loopTurns {
		wishes = append(wishes, mandate.Wish{PurchaseNo: e.number(fmt.Sprint("loop", turn+1)), Scene: searchScene, Amount: 1_00, Purpose: "Search once more"})
	}
	return e.agentBuys(ctx, wishes...)
}

func (e errand) agentBuys(ctx context.Context, wishes ...mandate.Wish) error {
	return withNewest(ctx, e, mandatesPath, func(view *mandate.MandateView) error {
		if e.tokenFor != view.ID {
			renewed, err := post[mandate.MandateView](ctx, e.api, mandatesPath+"/"+string(view.ID)+"/token", struct{}{})
			if err != nil {
				return err
			}
			e.agentToken, e.tokenFor, e.purchases = renewed.AgentToken, view.ID, nil
		}
		for _, wish := range wishes {
			bought, err := post[mandate.PurchaseView](ctx, e.api.as(e.agentToken), purchasesPath, wish)
			if unlessRefused(err) != nil {
				return err
			} else if err == nil && !slices.Contains(e.purchases, bought.ID) {
				e.purchases = append([]mandate.PurchaseID{bought.ID}, e.purchases[:min(len(e.purchases), keptPurchases-1)]...)
			}
		}
		return nil
	})
}

func (e errand) askResource(ctx context.Context) error {
	demand, err := post[challenge.ChallengeView](ctx, e.api, challengesPath, challenge.ChallengeRequest{
		ChallengeNo: e.number("C"), ResourceID: soldResource, Amount: resourcePrice, Subject: "Weekly market report",
		Channel: mainChannel, ServiceID: "demo_reports", Customer: e.customer,
	})
	if err == nil {
		e.walk = shop.Walk{Challenge: &demand}
	}
	return err
}

// payChallenge is the agent's wallet. Its refusal, of an expired challenge say, is shown like one of PayOnce's.
func (e errand) payChallenge(context.Context) error {
	if e.walk.Challenge == nil {
		return nil
	}
	call := shop.Call{Request: "POST " + sandboxPath + sandbox.AgentPayPath, Status: http.StatusOK, Times: 1}
	if proof, err := e.gateway.PayChallenge(e.walk.Challenge.PaymentNeeded); err != nil {
		call.Status, call.Detail = http.StatusBadRequest, err.Error()
	} else {
		e.walk.Proof = proof
	}
	e.api.note(call)
	return nil
}

func (e errand) redeem(ctx context.Context) error { return e.redeemFor(ctx, soldResource) }

func (e errand) redeemFor(ctx context.Context, resource gateway.ResourceID) error {
	redeemed, err := post[challenge.Redeemed](ctx, e.api, challengesPath+"/redeem", challenge.Claim{
		PaymentProof: e.walk.Proof, ResourceID: resource, Amount: resourcePrice, Channel: mainChannel,
	})
	if err == nil {
		e.walk.Redeemed = &redeemed
	}
	return err
}
