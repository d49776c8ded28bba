package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/challenge"
)

func (h *handler) registerChallenges() {
	challenges := records[challenge.ID, challenge.Challenge, challenge.ChallengeView]{
		handler: h, tag: "Payment challenges", path: "/v1/payment-challenges", find: h.Challenges.ChallengeOf,
		view: func(ctx context.Context, c *challenge.Challenge) (view challenge.ChallengeView, err error) {
			order, err := h.Payments.Order(ctx, c.OrderID)
			if err == nil {
				view = c.View(order)
			}
			return view, err
		},
	}
	creates(challenges, huma.Operation{
		OperationID: "create-challenge", Summary: "Create a challenge",
		Description: "Stores an order and signs a demand for it, with no gateway call. Answer the agent with 402 and payment_needed.",
	}, h.Challenges.Create)
	challenges.get("get-challenge", "Read a challenge")
	register(h, huma.Operation{
		OperationID: "redeem-proof", Method: http.MethodPost, Path: challenges.path + "/redeem", Tags: []string{challenges.tag}, Summary: "Redeem a proof",
		Description: "Verifies the proof with the gateway, settles its order once and confirms the fulfilment. " +
			"A repeat returns the first result, with repeat true. Hand over the resource only on a 200.",
		Errors: []int{http.StatusPaymentRequired, http.StatusTooManyRequests},
	}, func(ctx context.Context, caller account.Caller, in *struct{ Body challenge.Claim }) (*reply[challenge.Redeemed], error) {
		result, err := h.Challenges.Redeem(ctx, caller, in.Body)
		return &reply[challenge.Redeemed]{http.StatusOK, result}, err
	})
}
