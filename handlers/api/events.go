package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/challenge"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/models/webhook"
)

type feedQuery struct {
	After webhook.EventID `query:"after" doc:"The next value of your previous call. Leave it out to start from the first event."`
	Limit int             `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// OrderEvent is the body of an order's event, in the feed and in a webhook.
type OrderEvent webhook.Message[payment.OrderView]

// RefundEvent is the body of an event whose type begins with "refund.".
type RefundEvent webhook.Message[Refund]

// BalanceEvent is the body of balance.low.
type BalanceEvent webhook.Message[ledger.LowBalance]

// HoldEvent is the body of hold.expired.
type HoldEvent webhook.Message[usage.HoldView]

// BillEvent is the body of bill.issued and bill.paid.
type BillEvent webhook.Message[usage.BillView]

// AgreementEvent is the body of an event whose type begins with "agreement.".
type AgreementEvent webhook.Message[agreement.AgreementView]

// SubscriptionEvent is the body of an event whose type begins with "subscription.".
type SubscriptionEvent webhook.Message[subscription.SubscriptionView]

// TopUpEvent is the body of an event whose type begins with "auto_top_up.".
type TopUpEvent webhook.Message[topup.TopUpView]

// MandateEvent is the body of an event whose type begins with "mandate.".
type MandateEvent webhook.Message[mandate.MandateView]

// PurchaseEvent is the body of an event whose type begins with "purchase.".
type PurchaseEvent webhook.Message[mandate.PurchaseNews]

// ChallengeEvent is the body of payment_challenge.redeemed.
type ChallengeEvent webhook.Message[challenge.ChallengeView]

var eventShapes = []reflect.Type{
	reflect.TypeFor[OrderEvent](), reflect.TypeFor[RefundEvent](), reflect.TypeFor[BalanceEvent](), reflect.TypeFor[HoldEvent](), reflect.TypeFor[BillEvent](),
	reflect.TypeFor[AgreementEvent](), reflect.TypeFor[SubscriptionEvent](), reflect.TypeFor[TopUpEvent](),
	reflect.TypeFor[MandateEvent](), reflect.TypeFor[PurchaseEvent](), reflect.TypeFor[ChallengeEvent](),
}

// storedEvent is passed on as it was stored and signed.
type storedEvent string

func (e storedEvent) MarshalJSON() ([]byte, error) { return []byte(e), nil }

func (storedEvent) Schema(registry huma.Registry) *huma.Schema {
	schema := &huma.Schema{}
	for _, shape := range eventShapes {
		schema.AnyOf = append(schema.AnyOf, registry.Schema(shape, true, ""))
	}
	return schema
}

// Feed is one page of events, oldest first.
type Feed struct {
	Events  []storedEvent   `json:"events" nullable:"false"`
	Next    webhook.EventID `json:"next" doc:"Send this as after in your next call, even if events is empty."`
	HasMore bool            `json:"has_more" doc:"Whether more events are waiting now."`
}

func (h *handler) registerEvents() {
	register(h, huma.Operation{
		OperationID: "list-events", Method: http.MethodGet, Path: "/v1/events", Tags: []string{"Events"}, Summary: "Poll for events",
		Description: "The same events as the webhooks, oldest first. Following next never skips one.",
	}, func(ctx context.Context, caller account.Caller, in *feedQuery) (*struct{ Body Feed }, error) {
		events, more, err := h.Outbox.Feed(ctx, caller.Merchant.ID, in.After, in.Limit)
		feed := Feed{Events: make([]storedEvent, len(events)), Next: in.After, HasMore: more}
		for i, event := range events {
			feed.Events[i], feed.Next = storedEvent(event.Body), event.ID
		}
		return &struct{ Body Feed }{feed}, err
	})

	h.api.OpenAPI().Webhooks = map[string]*huma.PathItem{"event": {Post: &huma.Operation{
		OperationID: "receive-event", Summary: "An event, posted to your webhook URL", Tags: []string{"Events"},
		Description: "Signed as Standard Webhooks describes. Answer 2xx; anything else is tried again for three days.",
		RequestBody: &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/json": {Schema: storedEvent("").Schema(h.api.OpenAPI().Components.Schemas)},
		}},
		Responses: map[string]*huma.Response{"200": {Description: "Received"}},
	}}}
}
