package alipay

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"payonce/models/gateway"
	"payonce/models/money"
)

// challenge is the JSON of a Payment-Needed header. It is composed without its signature.
type challenge struct {
	Protocol fields `json:"protocol"`
	Method   fields `json:"method"`
}

func (c *Client) challengeFor(request gateway.Request) challenge {
	var resource gateway.Resource
	if request.Terms.Resource != nil {
		resource = *request.Terms.Resource
	}
	return challenge{
		Protocol: fields{
			"out_trade_no": string(request.OutTradeNo), "amount": request.Amount.Decimal(), "currency": string(money.CNY),
			"resource_id": string(resource.ID), "pay_before": request.ExpiresAt.In(alipayZone).Format(time.RFC3339),
			"seller_sign_type": "RSA2", "seller_unique_id": c.sellerID,
		},
		Method: fields{
			"seller_name": resource.Seller, "seller_id": c.sellerID, "seller_app_id": c.appID,
			"goods_name": subjectOf(request), "seller_unique_id_key": "seller_id", "service_id": resource.Service,
		},
	}
}

// offerChallenge signs a composed challenge, which the agent carries to Alipay.
func (c *Client) offerChallenge(request gateway.Request, content gateway.Content) gateway.Result {
	var needed challenge
	if json.Unmarshal([]byte(content), &needed) != nil || needed.Protocol["resource_id"] == "" {
		return localResult(gateway.Refused, "the challenge names no resource")
	}
	signed := fields{}
	for _, name := range []string{"amount", "currency", "out_trade_no", "pay_before", "resource_id"} {
		signed[name] = needed.Protocol[name]
	}
	for _, name := range []string{"goods_name", "seller_id", "service_id"} {
		signed[name] = needed.Method[name]
	}
	if err := c.sign(signed); err != nil {
		return localResult(gateway.Misconfigured, err.Error())
	}
	needed.Protocol["seller_signature"] = signed["sign"]
	return offer(request, headerValue(contentOf(needed)))
}

// Validation implements gateway.ProofTaker.
func (*Client) Validation(trade gateway.Trade, resource gateway.ResourceID) string {
	return headerValue(contentOf(struct {
		TradeNo    gateway.TradeNo    `json:"trade_no"`
		OutTradeNo gateway.OutTradeNo `json:"out_trade_no"`
		Validated  bool               `json:"validated"`
		Resource   gateway.ResourceID `json:"resource_id"`
	}{trade.TradeNo, trade.OutTradeNo, true, resource}))
}

func headerValue(content gateway.Content) string {
	return base64.RawURLEncoding.EncodeToString([]byte(content))
}

// interpretFulfilment reads the reply to a confirmation of fulfilment.
func interpretFulfilment(request gateway.Request, node fields) reading {
	if _, contradicted := node.compare(fields{"trade_no": string(request.TradeNo)}); contradicted {
		return doubted(node, errOtherTrade)
	}
	if general := code(node["code"]); general != codeSuccess {
		return reading{outcome: classifyError(gateway.Fulfil, general, subCode(node["sub_code"])), node: node}
	}
	return reading{outcome: gateway.OK, node: node}
}
