package drill

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"payonce/handlers/api"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/models/usage"
)

const (
	model     usage.Model = "drill"
	tokenUnit ledger.Unit = "tokens"
	// allowance is the gift of tokens that usage draws on.
	allowance = 100_000
	// usageEvents is how many distinct events an intent with usage reports.
	usageEvents = 3
)

// forgeNotice posts a notice of payment that was changed after it was signed.
func (b buyer) forgeNotice(ctx context.Context, number gateway.OutTradeNo) {
	url, body, err := b.gateway.Notice(string(number), map[string]string{"trade_status": "TRADE_SUCCESS"})
	if err != nil {
		return // the gateway has not heard of the order, so there is nothing to copy
	}
	body = bytes.Replace(body, []byte("notify_id="), []byte("notify_id=X"), 1)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	reply, err := b.api.exchange(ctx, http.MethodPost, url, header, body)
	b.api.forged.Add(1)
	if err == nil && string(reply.body) == "success" {
		b.api.forgedAccepted.Add(1)
	}
}

// afterSale delivers a paid order again, or refunds it, if the script says so.
func (b buyer) afterSale(ctx context.Context, order payment.OrderView) error {
	if !b.redelivered && b.refund == 0 {
		return nil
	}
	order, err := b.watch(ctx, order, func(payment.OrderView) bool { return false })
	if err != nil || order.Status != payment.Paid {
		return err
	}
	if b.redelivered {
		payments := b.api.app.Payments
		err = persist(ctx, func() error {
			stored, err := payments.Order(ctx, order.ID)
			if err == nil {
				_, err = payments.Deliver(ctx, stored, operator)
			}
			return err
		})
	}
	if err != nil || b.refund == 0 {
		return err
	}
	return b.askBack(ctx, order.ID)
}

// askBack has the merchant's server request a refund, and finance approve it.
func (b buyer) askBack(ctx context.Context, order payment.OrderID) error {
	asked, err := post[struct{ ID refund.ID }](ctx, b.api, "/v1/refunds", refund.Request{RefundNo: refund.No(b.name), OrderID: order, Amount: b.refund, Reason: "Drill"})
	if err != nil {
		return err
	}
	refunds := b.api.app.Refunds
	err = persist(ctx, func() error {
		stored, err := refunds.Refund(ctx, asked.ID)
		if err == nil {
			_, err = refunds.Approve(ctx, b.api.approver, stored, refund.Consent{Shown: b.refund})
		}
		return err
	})
	b.refundApproved = err == nil
	return err
}

// use reports usage in batches that overlap, and calls the relay twice under one key.
func (b buyer) use(ctx context.Context) error {
	if b.tokens == 0 && !b.chats {
		return nil
	}
	gift := ledger.GiftRequest{ID: b.name, Grant: ledger.Grant{Unit: tokenUnit, Amount: ledger.Quantity(strconv.Itoa(allowance))}}
	if _, err := post[json.RawMessage](ctx, b.api, "/v1/customers/"+b.name+"/gifts", gift); err != nil {
		return err
	}
	if b.tokens > 0 {
		var batch api.UsageEvents
		for n := range usageEvents {
			batch.Events = append(batch.Events, usage.Event{
				ID: usage.EventID(fmt.Sprint(b.name, "-", n)), Customer: b.customer, Model: model,
				Measure: usage.Measure{Quantities: usage.Quantities{usage.InputTokens: b.tokens}},
			})
			if _, err := post[api.UsageResults](ctx, b.api, "/v1/usage-events", batch); err != nil {
				return err
			}
		}
		b.usageReported = true
	}
	if !b.chats {
		return nil
	}
	return b.chat(ctx)
}

func (b buyer) chat(ctx context.Context) error {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	prompt := struct {
		Model    usage.Model `json:"model"`
		User     string      `json:"user"`
		Messages []message   `json:"messages"`
	}{model, b.name, []message{{"user", "Hello"}}}
	keyed := b.api
	keyed.key = b.name
	for range 2 {
		_, err := post[json.RawMessage](ctx, keyed, api.ChatPath, prompt)
		if err != nil && !refusedAs(err, "duplicate_call") {
			return err
		}
		b.replied = b.replied || err == nil
	}
	return nil
}
