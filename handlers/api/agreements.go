package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/payment"
)

func (h *handler) registerAgreements() {
	agreements := records[agreement.ID, agreement.Agreement, agreement.AgreementView]{
		handler: h, tag: "Agreements", path: "/v1/agreements", find: h.Agreements.AgreementOf,
		view: func(_ context.Context, a *agreement.Agreement) (agreement.AgreementView, error) {
			return h.Agreements.View(a), nil
		},
	}
	creates(agreements, huma.Operation{
		OperationID: "create-agreement", Summary: "Offer an agreement",
		Description: "An on-demand agreement, for your own deductions and for mandates. Send the buyer to status_url within a day. " +
			"Subscriptions and auto top-ups make their own.",
	}, h.Agreements.Create)
	agreements.list("list-agreements", "List agreements")
	agreements.get("get-agreement", "Read an agreement")
	agreements.act(huma.Operation{
		OperationID: "query-agreement", Path: "/query", Summary: "Ask the gateway about an agreement",
		Description: "Answers with the agreement as it then stands. PayOnce does this by itself before each charge that it starts.",
	}, func(ctx context.Context, caller account.Caller, a *agreement.Agreement) (*agreement.Agreement, error) {
		a, _, err := h.Agreements.Query(ctx, a, caller.Actor)
		return a, err
	})
	agreements.act(huma.Operation{
		OperationID: "unsign-agreement", Path: "/unsign", Summary: "End an agreement",
		Description: "Once this is answered, no deduction is started or resent. Its subscription is cancelled, its auto top-up ends and its mandates are revoked.",
	}, func(ctx context.Context, caller account.Caller, a *agreement.Agreement) (*agreement.Agreement, error) {
		return h.Agreements.Unsign(ctx, a, caller.Actor, "")
	})
	actsWith(agreements, creation[payment.OrderView](h, huma.Operation{
		OperationID: "pay-and-sign", Path: "/orders", Summary: "Pay and sign in one step",
		Description: "Makes an ordinary order, by the method app, that also signs this pending agreement. The buyer may pay and not sign: read both.",
	}), func(ctx context.Context, caller account.Caller, a *agreement.Agreement, request payment.OrderRequest) (*orderAnswer, error) {
		order, created, err := h.Agreements.PayAndSign(ctx, caller, a, request)
		if err != nil {
			return nil, err
		}
		return h.answer(ctx, createdOrRepeat(created), order)
	})
}
