package alipay

import (
	"cmp"
	"errors"
	"unicode/utf8"

	"payonce/models/gateway"
	"payonce/models/input"
)

const maxQRCodeBytes = 1 << 10

var (
	errUnsigned   = errors.New("the reply is not signed, so it proves nothing")
	errOtherTrade = errors.New("the reply is not about this trade")
	errNoQRCode   = errors.New("the reply has no usable qr_code")
	errNotClosed  = errors.New("the reply to a close names a status other than closed")
)

// reading is what a reply was found to say.
type reading struct {
	outcome gateway.Outcome
	trade   gateway.Trade
	refund  gateway.RefundReport
	noFunds bool

	agreement  gateway.Agreement
	permission gateway.Permission
	resource   gateway.ResourceID
	// node is set once the reply could be read, whether or not it was believed.
	node fields
	// doubt is why the reply was not believed, or why its success is a refusal.
	doubt error
}

func doubted(node fields, why error) reading {
	return reading{outcome: gateway.Unknown, node: node, doubt: why}
}

func (r reading) fill(result *gateway.Result) {
	result.Outcome, result.Trade = r.outcome, r.trade
	result.Refund, result.NoFunds = r.refund, r.noFunds
	result.Agreement, result.Permission, result.Resource = r.agreement, r.permission, r.resource
	result.Code = cmp.Or(r.node.id("sub_code"), r.node.id("code"))
	message := cmp.Or(r.node["sub_msg"], r.node["msg"])
	if r.doubt != nil {
		message = r.doubt.Error()
	}
	result.Message = redact(message, gateway.MaxMessageBytes)
}

// replyCharset goes by the bytes, since Alipay writes some errors in GBK whatever its header says.
func replyCharset(body []byte) charset {
	if utf8.Valid(body) {
		return "utf-8"
	}
	return "gb18030"
}

// openReply returns a reply's node. One that carries a signature has been verified.
func (c *Client) openReply(api api, body []byte, charset charset) (node fields, signed bool, err error) {
	reply, err := openEnvelope(body, api.nodeName())
	if err != nil {
		return nil, false, err
	}
	raw, signed := reply.node, reply.signature != ""
	if signed {
		if raw, err = c.keys.verifiedNode(reply); err != nil {
			return nil, false, err
		}
	}
	node, err = parseObject([]byte(charset.decode(string(raw))))
	return node, signed, err
}

func (c *Client) readReply(api api, body []byte, charset charset, interpret func(fields) reading) reading {
	node, signed, err := c.openReply(api, body, charset)
	if err != nil {
		return doubted(nil, err)
	}
	said := interpret(node)
	// Alipay cannot sign for an app that it does not know, or a call that it turns away at the door.
	if !signed && said.outcome != gateway.Misconfigured && said.outcome != gateway.Throttled {
		return doubted(node, errUnsigned)
	}
	return said
}

// interpreter returns what reads the reply to a request about a trade.
func interpreter(api api, request gateway.Request) func(fields) reading {
	return func(node fields) reading { return interpret(api, request, node) }
}

func interpret(api api, request gateway.Request, node fields) reading {
	switch request.Operation {
	case gateway.Refund, gateway.RefundQuery:
		return interpretRefund(request, node)
	case gateway.Permit:
		return interpretPermit(request, node)
	case gateway.Fulfil:
		return interpretFulfilment(request, node)
	default:
		return interpretTrade(api, request, node)
	}
}

func interpretTrade(api api, request gateway.Request, node fields) reading {
	general, about := code(node["code"]), gateway.OutTradeNo(node["out_trade_no"])
	// An error may leave the number out; a success may not.
	if about != request.OutTradeNo && (about != "" || general == codeSuccess) {
		return doubted(node, errOtherTrade)
	}
	var (
		trade gateway.Trade
		err   error
	)
	switch {
	case general == codeSuccess:
		trade, err = successfulTrade(api, node)
	case general == codePaymentQueued && api == deduct:
		trade = node.trade(gateway.TradeWaiting)
	default:
		if outcome := classifyError(request.Operation, general, subCode(node["sub_code"])); outcome != gateway.OK {
			return reading{outcome: outcome, node: node}
		}
		trade = node.trade(gateway.TradeAbsent)
	}
	if err != nil {
		return doubted(node, err)
	}
	trade.OutTradeNo = request.OutTradeNo
	return reading{outcome: gateway.OK, trade: trade, node: node}
}

// successfulTrade reads a reply with code 10000. The node's name is not signed, so where
// success implies a status, one that the node states outright still prevails.
func successfulTrade(api api, node fields) (gateway.Trade, error) {
	status := tradeStatus(node["trade_status"])
	switch api {
	case precreate:
		trade := node.trade(gateway.TradeOffered)
		trade.PayURL = input.Storable(node["qr_code"], maxQRCodeBytes)
		if trade.PayURL == "" || trade.PayURL != node["qr_code"] {
			return gateway.Trade{}, errNoQRCode
		}
		return trade, nil
	case deduct:
		return node.tradeIn(cmp.Or(status, statusSuccess))
	case closeTrade:
		if status != "" && status != statusClosed {
			return gateway.Trade{}, errNotClosed
		}
		return node.tradeIn(statusClosed)
	default:
		return node.tradeIn(status)
	}
}
