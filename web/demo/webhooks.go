package demo

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/labstack/echo/v4"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/webhook"
	"payonce/views/shop"
)

const (
	webhookPath     = shop.Path + "/webhooks"
	maxWebhookBytes = 64 << 10
	keptWebhooks    = 10
)

// inbox is the demo merchant's webhook endpoint. It accepts only what is rightly signed.
type inbox struct {
	directory *account.Directory
	merchant  account.MerchantID

	mu sync.Mutex
	// refusals is how many more of an order's webhooks are turned away.
	refusals map[payment.OrderNo]int
	// heard is each customer's latest events, newest first. A restart forgets them.
	heard map[ledger.Customer][]shop.Webhook
}

func newInbox(directory *account.Directory, merchant account.MerchantID) *inbox {
	return &inbox{directory: directory, merchant: merchant, refusals: map[payment.OrderNo]int{}, heard: map[ledger.Customer][]shop.Webhook{}}
}

// verifier holds the secret as it is now, since the console can rotate it.
func (i *inbox) verifier(ctx context.Context) (*standardwebhooks.Webhook, error) {
	merchant, err := i.directory.Merchant(ctx, i.merchant)
	if err != nil {
		return nil, err
	}
	key, err := i.directory.WebhookKey(merchant)
	if err != nil {
		return nil, err
	}
	return standardwebhooks.NewWebhookRaw(key)
}

func (i *inbox) receive(c echo.Context) error {
	verifier, err := i.verifier(c.Request().Context())
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(c.Request().Body, maxWebhookBytes))
	if err != nil || verifier.Verify(body, c.Request().Header) != nil {
		return c.String(http.StatusUnauthorized, "the signature does not verify")
	}
	// An event with no order_no is never refused.
	var event webhook.Message[struct {
		OrderNo  payment.OrderNo `json:"order_no"`
		Customer ledger.Customer `json:"customer"`
	}]
	if err := json.Unmarshal(body, &event); err != nil {
		return err
	}
	if i.takeRefusal(event.Data.OrderNo) {
		return c.String(http.StatusServiceUnavailable, "the demo shop refuses this webhook on purpose")
	}
	i.keep(event.Data.Customer, shop.Webhook{ID: c.Request().Header.Get("webhook-id"), Type: event.Type, At: event.Timestamp})
	return c.NoContent(http.StatusNoContent)
}

func (i *inbox) keep(customer ledger.Customer, event shop.Webhook) {
	i.mu.Lock()
	defer i.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(i.heard[customer]), func(earlier shop.Webhook) bool { return earlier.ID == event.ID })
	all := slices.Insert(others, 0, event)
	slices.SortStableFunc(all, func(a, b shop.Webhook) int { return b.At.Compare(a.At) })
	i.heard[customer] = all[:min(len(all), keptWebhooks)]
}

func (i *inbox) heardOf(customer ledger.Customer) []shop.Webhook {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.heard[customer]
}

func (i *inbox) refuse(number payment.OrderNo, times int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.refusals[number] = times
}

func (i *inbox) takeRefusal(number payment.OrderNo) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.refusals[number] == 0 {
		return false
	}
	i.refusals[number]--
	return true
}
