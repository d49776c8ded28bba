package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/subscription"
)

// Cancellation says when membership ends.
type Cancellation struct {
	When subscription.When `json:"when" enum:"period_end,now" example:"period_end" doc:"now refunds nothing by itself."`
}

// Resumption says how a subscription is to renew.
type Resumption struct {
	Renewal subscription.Renewal `json:"renewal" enum:"automatic,manual" example:"automatic"`
}

// PlanChange names the next period's plan.
type PlanChange struct {
	Plan subscription.PlanCode `json:"plan" example:"pro_yearly"`
}

// Periods are a subscription's settled periods, oldest first.
type Periods struct {
	Periods []subscription.Period `json:"periods" nullable:"false"`
}

type membershipQuery struct {
	Customer escaped[ledger.Customer] `path:"customer"`
	Product  subscription.Product     `query:"product" default:"membership"`
}

type subscriptionAnswer = reply[subscription.SubscriptionView]

func (h *handler) subscriptionAnswer(d subscription.Dossier, err error) (*subscriptionAnswer, error) {
	return replyOf(http.StatusOK, err, func() subscription.SubscriptionView { return h.Subscriptions.View(d) })
}

func (h *handler) registerSubscriptions() {
	subs := records[subscription.ID, subscription.Subscription, subscription.SubscriptionView]{
		handler: h, tag: "Subscriptions", path: "/v1/subscriptions", find: h.Subscriptions.SubscriptionOf,
		view: func(ctx context.Context, sub *subscription.Subscription) (view subscription.SubscriptionView, err error) {
			d, err := h.Subscriptions.Dossier(ctx, sub)
			if err == nil {
				view = h.Subscriptions.View(d)
			}
			return view, err
		},
	}
	creates(subs, huma.Operation{
		OperationID: "create-subscription", Summary: "Create a subscription",
		Description: "Send the buyer to status_url, where they make the first payment and sign for renewals. A customer has one subscription to a product at a time.",
	}, h.Subscriptions.Create)
	subs.list("list-subscriptions", "List subscriptions")
	subs.get("get-subscription", "Read a subscription")
	actsWith(subs, creation[payment.OrderView](h, huma.Operation{
		OperationID: "pay-period", Path: "/orders", Summary: "Pay a period by hand",
		Description: "Makes an order for the buyer. While one can be paid, or once one has settled the period, that one is returned. " +
			"Refused with order_in_progress while a deduction's outcome is unknown, and with needs_review while staff must look.",
	}), func(ctx context.Context, caller account.Caller, sub *subscription.Subscription, request subscription.PayRequest) (*orderAnswer, error) {
		order, created, err := h.Subscriptions.Pay(ctx, caller, sub, request)
		if err != nil {
			return nil, err
		}
		return h.answer(ctx, createdOrRepeat(created), order)
	})
	actsWith(subs, huma.Operation{
		OperationID: "cancel-subscription", Path: "/cancel", Summary: "Cancel a subscription",
		Description: "Once this is answered, no charge is started or resent, and the agreement is ended. order_open tells of a charge already in flight.",
	}, func(ctx context.Context, caller account.Caller, sub *subscription.Subscription, body Cancellation) (*subscriptionAnswer, error) {
		return h.subscriptionAnswer(h.Subscriptions.Cancel(ctx, sub, caller.Actor, body.When, ""))
	})
	actsWith(subs, huma.Operation{
		OperationID: "resume-subscription", Path: "/resume", Summary: "Resume, or change how it renews",
		Description: "Takes back a cancellation before the period ends. automatic offers a new agreement if there is none; manual ends it.",
	}, func(ctx context.Context, caller account.Caller, sub *subscription.Subscription, body Resumption) (*subscriptionAnswer, error) {
		return h.subscriptionAnswer(h.Subscriptions.Resume(ctx, sub, caller.Actor, body.Renewal))
	})
	actsWith(subs, huma.Operation{
		OperationID: "change-plan", Path: "/plan", Summary: "Change the plan",
		Description: "From the first period that is not yet paid. A higher price or another length needs a new agreement: renewal is manual until the buyer signs it.",
	}, func(ctx context.Context, caller account.Caller, sub *subscription.Subscription, body PlanChange) (*subscriptionAnswer, error) {
		return h.subscriptionAnswer(h.Subscriptions.ChangePlan(ctx, sub, caller.Actor, body.Plan, ""))
	})
	register(h, subs.on(huma.Operation{
		OperationID: "list-periods", Method: http.MethodGet, Path: "/periods", Summary: "List the settled periods", Description: "Oldest first.",
	}), func(ctx context.Context, caller account.Caller, in *recordPath[subscription.ID]) (*reply[Periods], error) {
		sub, err := subs.find(ctx, caller.Merchant.ID, in.ID)
		if err != nil {
			return nil, err
		}
		periods, err := h.Subscriptions.Periods(ctx, sub.ID)
		return &reply[Periods]{http.StatusOK, Periods{periods}}, err
	})
	register(h, huma.Operation{
		OperationID: "get-membership", Method: http.MethodGet, Path: "/v1/customers/{customer}/membership", Tags: []string{subs.tag},
		Summary: "Is this customer a member?", Description: "One read, with no gateway call. A customer with no subscription is not entitled.",
	}, func(ctx context.Context, caller account.Caller, in *membershipQuery) (*reply[subscription.Membership], error) {
		membership, err := h.Subscriptions.Membership(ctx, ledger.Holder{MerchantID: caller.Merchant.ID, Customer: in.Customer.in(ctx)}, in.Product)
		return &reply[subscription.Membership]{http.StatusOK, membership}, err
	})
}

// Plans are all of a merchant's plans, oldest first.
type Plans struct {
	Plans []subscription.Plan `json:"plans" nullable:"false"`
}

func (h *handler) registerPlans() {
	plans := records[escaped[subscription.PlanCode], subscription.Plan, subscription.Plan]{
		handler: h, tag: "Plans", path: "/v1/plans",
		find: func(ctx context.Context, merchant account.MerchantID, code escaped[subscription.PlanCode]) (*subscription.Plan, error) {
			return h.Subscriptions.Plan(ctx, merchant, code.in(ctx))
		},
		view: func(_ context.Context, plan *subscription.Plan) (subscription.Plan, error) { return *plan, nil },
	}
	creates(plans, huma.Operation{
		OperationID: "create-plan", Summary: "Create a plan", Description: "Its code is its id. A plan never changes: for a new price, add another.",
	}, func(ctx context.Context, caller account.Caller, terms subscription.PlanTerms) (*subscription.Plan, bool, error) {
		return h.Subscriptions.AddPlan(ctx, caller.Merchant.ID, caller.Actor, terms)
	})
	register(h, huma.Operation{
		OperationID: "list-plans", Method: http.MethodGet, Path: plans.path, Tags: []string{plans.tag}, Summary: "List plans", Description: "Retired ones too.",
	}, func(ctx context.Context, caller account.Caller, _ *struct{}) (*reply[Plans], error) {
		all, err := h.Subscriptions.Plans(ctx, caller.Merchant.ID)
		return &reply[Plans]{http.StatusOK, Plans{all}}, err
	})
	plans.get("get-plan", "Read a plan")
	plans.act(huma.Operation{
		OperationID: "retire-plan", Path: "/retire", Summary: "Retire a plan", Description: "Nobody new can take it. Its subscribers renew as before.",
	}, func(ctx context.Context, caller account.Caller, plan *subscription.Plan) (*subscription.Plan, error) {
		return h.Subscriptions.RetirePlan(ctx, plan, caller.Actor)
	})
}
