package desk

import (
	"encoding/json"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/webhook"
)

// Topic is what a webhook's event is about, when that is not an order.
type Topic struct {
	Event      webhook.EventID    `json:"-"`
	Type       webhook.EventType  `json:"-"`
	MerchantID account.MerchantID `json:"-"`
	// ID is that of the bill, hold, purchase or Arrangement. A balance has none.
	ID       string          `json:"id"`
	Customer ledger.Customer `json:"customer"`
	// MandateID is a purchase's.
	MandateID ArrangementID `json:"mandate_id"`
}

// TopicOf reads an event's topic from its body.
func TopicOf(event webhook.Event) Topic {
	message := webhook.Message[Topic]{Data: Topic{Event: event.ID, Type: event.Type, MerchantID: event.MerchantID}}
	_ = json.Unmarshal([]byte(event.Body), &message) // a body of another shape names nothing, and the event stands for itself
	return message.Data
}

// Topic is that of the row's event.
func (r DeliveryRow) Topic() Topic {
	return TopicOf(webhook.Event{ID: r.EventID, Type: r.Type, MerchantID: r.MerchantID, Body: r.Body})
}

// Topic is that of a FailingWebhook's event.
func (t Task) Topic() Topic {
	return TopicOf(webhook.Event{ID: t.Event(), Type: webhook.EventType(t.Subject), MerchantID: t.MerchantID, Body: t.Body})
}
