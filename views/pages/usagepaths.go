package pages

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/challenge"
	"payonce/models/desk"
	"payonce/models/ledger"
	"payonce/models/usage"
	"payonce/views/ui"
)

// The lists of usage and prices.
const (
	UsagePath    = "/usage"
	UnratedPath  = "/usage/unrated"
	HoldsPath    = "/usage/holds"
	PricesPath   = "/prices"
	newPricePath = "/prices/new"
)

func serial[ID ~int64](id ID) string { return strconv.FormatInt(int64(id), 10) }

// UsageEventPath is an event's page. Its id is the merchant's text, so it goes in the query.
func UsageEventPath(merchant account.MerchantID, id usage.EventID) string {
	return ui.Link("/usage/events/"+serial(merchant), "id", id)
}

func correctionPath(event *desk.UsageEvent) string {
	return ui.Link("/usage/events/"+serial(event.Merchant.ID)+"/correct", "id", event.First().EventID)
}

// CorrectionReceiptPath is an event's page, topped with what one correction did.
func CorrectionReceiptPath(event *desk.UsageEvent, id string) string {
	return UsageEventPath(event.Merchant.ID, event.First().EventID) + "&correction=" + url.QueryEscape(id)
}

// PricePath is the page of one version of a price.
func PricePath(id usage.PriceID) string { return PricesPath + "/" + serial(id) }

// HoldPath lists one hold.
func HoldPath(merchant account.MerchantID, id usage.HoldID) string {
	return merchantList(HoldsPath, merchant, "id", id)
}

// WebhookEventPath lists the tries at one event.
func WebhookEventPath[ID ~string](id ID) string { return ui.Link("/webhooks", "event", id) }

func merchantList[Value ~string](list string, merchant account.MerchantID, name string, value Value) string {
	return ui.Link(list, name, value) + "&merchant=" + serial(merchant)
}

// priceFormPath opens the form on a meter, with a time that covers what has waited since then. A zero time is left out.
func priceFormPath(merchant account.MerchantID, model usage.Model, meter usage.Meter, since time.Time) string {
	query := url.Values{"merchant": {serial(merchant)}, "model": {string(model)}, "meter": {string(meter)}}
	if !since.IsZero() {
		query.Set("effective_at", ui.Stamp(since))
	}
	return newPricePath + "?" + query.Encode()
}

// narrowed is the first page of the list at hand, with some filters set, or removed if empty.
func narrowed(ctx context.Context, filters map[string]string) string {
	list := ui.WholeList(ctx)
	query := list.Query()
	for name, value := range filters {
		if query.Del(name); value != "" {
			query.Set(name, value)
		}
	}
	list.RawQuery = query.Encode()
	return list.RequestURI()
}

// topicPath is the page of what an event with no order is about.
func topicPath(topic desk.Topic) string {
	switch {
	case strings.HasPrefix(string(topic.Type), "bill."):
		return UsageBillPath(usage.BillID(topic.ID))
	case topic.MandateID != "":
		return ArrangementPath(topic.MandateID)
	case isHappening(topic.Type), topic.Type == challenge.EventRedeemed:
		return ArrangementPath(topic.ID)
	case topic.Type == usage.EventHoldExpired:
		return HoldPath(topic.MerchantID, usage.HoldID(topic.ID))
	case topic.Type == ledger.EventLow:
		return CustomerPath(ledger.Holder{MerchantID: topic.MerchantID, Customer: topic.Customer})
	}
	return WebhookEventPath(topic.Event)
}
