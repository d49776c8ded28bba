package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/mandate"
)

// agentPrefix begins the path of each operation that takes an agent's token, and no API key.
const agentPrefix = "/v1/agent/"

type mandateAnswer = reply[mandate.MandateView]

func (h *handler) registerMandates() {
	mandates := records[mandate.ID, mandate.Mandate, mandate.MandateView]{
		handler: h, tag: "Mandates", path: "/v1/mandates", find: h.Mandates.MandateOf,
		view: func(ctx context.Context, m *mandate.Mandate) (mandate.MandateView, error) {
			view := h.Mandates.View(m)
			// The page approves purchases, which a key that only reads must not.
			if callerOf(ctx).Scopes.Has(account.ScopeOrders) {
				view.StatusURL = h.Payments.Links.Page(mandate.Page, m.Token)
			}
			return view, nil
		},
	}
	withToken := func(ctx context.Context, status int, m *mandate.Mandate, token string, err error) (*mandateAnswer, error) {
		answer, err := mandates.answer(ctx, status, m, err)
		if err == nil {
			answer.Body.AgentToken = token
		}
		return answer, err
	}
	register(h, creation[mandate.MandateView](h, huma.Operation{
		OperationID: "create-mandate", Path: mandates.path, Tags: []string{mandates.tag}, Summary: "Create a mandate",
		Description: "Send the customer to status_url to confirm it, and give the agent agent_token. A repeat has no token: replace it if you missed the first.",
	}), func(ctx context.Context, caller account.Caller, in *struct{ Body mandate.MandateRequest }) (*mandateAnswer, error) {
		m, token, err := h.Mandates.Create(ctx, caller, in.Body)
		return withToken(ctx, createdOrRepeat(token != ""), m, token, err)
	})
	mandates.list("list-mandates", "List mandates")
	mandates.get("get-mandate", "Read a mandate")
	mandates.act(huma.Operation{
		OperationID: "revoke-mandate", Path: "/revoke", Summary: "Revoke a mandate", Description: "Once this is answered, no purchase is started or resent.",
	}, func(ctx context.Context, caller account.Caller, m *mandate.Mandate) (*mandate.Mandate, error) {
		return h.Mandates.Revoke(ctx, m, caller.Actor, "")
	})
	register(h, mandates.on(huma.Operation{
		OperationID: "replace-agent-token", Path: "/token", Summary: "Replace the agent's token", Description: "The old one stops working at once.",
	}), func(ctx context.Context, caller account.Caller, in *recordPath[mandate.ID]) (*mandateAnswer, error) {
		m, err := mandates.find(ctx, caller.Merchant.ID, in.ID)
		if err != nil {
			return nil, err
		}
		m, token, err := h.Mandates.ReplaceToken(ctx, m, caller.Actor)
		return withToken(ctx, http.StatusOK, m, token, err)
	})
	h.registerAgent()
}

type purchaseAnswer = reply[mandate.PurchaseView]

func (h *handler) registerAgent() {
	forAgent(h, huma.Operation{
		OperationID: "get-own-mandate", Method: http.MethodGet, Path: "mandate", Summary: "Read your mandate", Description: "Its limits, and how much is used.",
	}, func(_ context.Context, m *mandate.Mandate, _ *struct{}) (*reply[mandate.AgentView], error) {
		return &reply[mandate.AgentView]{http.StatusOK, h.Mandates.View(m).AgentView}, nil
	})
	forAgent(h, creation[mandate.PurchaseView](h, huma.Operation{
		OperationID: "buy", Path: "purchases", Summary: "Buy", Errors: []int{http.StatusTooManyRequests},
		Description: "Read the status. If you get no answer, send the same request again. A purchase like one that is open, or was paid in the last ten minutes, is refused.",
	}), func(ctx context.Context, m *mandate.Mandate, in *struct{ Body mandate.Wish }) (*purchaseAnswer, error) {
		p, created, err := h.Mandates.Buy(ctx, m, in.Body)
		return replyOf(createdOrRepeat(created), err, func() mandate.PurchaseView { return h.Mandates.PurchaseView(p) })
	})
	forAgent(h, huma.Operation{
		OperationID: "get-purchase", Method: http.MethodGet, Path: "purchases/{id}", Summary: "Read a purchase", Errors: []int{http.StatusNotFound},
		Description: "It can still be read after the mandate has ended.",
	}, func(ctx context.Context, m *mandate.Mandate, in *recordPath[mandate.PurchaseID]) (*purchaseAnswer, error) {
		p, err := h.Mandates.Purchase(ctx, m, in.ID)
		return replyOf(http.StatusOK, err, func() mandate.PurchaseView { return h.Mandates.PurchaseView(p) })
	})
}

// forAgent adds an operation whose handler is given the mandate of the caller's token.
func forAgent[In, Out any](h *handler, operation huma.Operation, handle func(context.Context, *mandate.Mandate, *In) (*Out, error)) {
	operation.Path, operation.Tags, operation.Security = agentPrefix+operation.Path, []string{"Agents"}, []map[string][]string{{agentScheme: {}}}
	operation.Description += " Needs a mandate's agent token in place of an API key."
	serve(h, operation, func(ctx context.Context, in *In) (*Out, error) { return handle(ctx, visitOf(ctx).mandate, in) })
}
