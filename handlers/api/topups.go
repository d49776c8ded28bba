package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/topup"
)

func (h *handler) registerTopUps() {
	topUps := records[topup.ID, topup.TopUp, topup.TopUpView]{
		handler: h, tag: "Auto top-ups", path: "/v1/auto-top-ups", find: h.TopUps.TopUpOf,
		view: func(ctx context.Context, t *topup.TopUp) (view topup.TopUpView, err error) {
			signed, err := h.Agreements.Agreement(ctx, t.AgreementID)
			if err == nil {
				view = h.TopUps.View(t, signed)
			}
			return view, err
		},
	}
	creates(topUps, huma.Operation{
		OperationID: "create-auto-top-up", Summary: "Create an auto top-up",
		Description: "Send the buyer to status_url to sign. A customer has one at a time; to change its terms, cancel it and make another.",
	}, h.TopUps.Create)
	topUps.list("list-auto-top-ups", "List auto top-ups")
	topUps.get("get-auto-top-up", "Read an auto top-up")
	action := func(verb, summary, description string, act func(context.Context, *topup.TopUp, audit.Actor, string) (*topup.TopUp, error)) {
		topUps.act(huma.Operation{OperationID: verb + "-auto-top-up", Path: "/" + verb, Summary: summary, Description: description},
			func(ctx context.Context, caller account.Caller, t *topup.TopUp) (*topup.TopUp, error) {
				return act(ctx, t, caller.Actor, "")
			})
	}
	action("pause", "Pause top-ups", "None is started or resent until they are resumed.", h.TopUps.Pause)
	action("resume", "Resume top-ups", "The next usage under the threshold starts one.", h.TopUps.Resume)
	action("cancel", "Cancel an auto top-up", "Ends it and its agreement. order_open tells of a charge already in flight.", h.TopUps.Cancel)
}
