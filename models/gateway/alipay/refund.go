package alipay

import (
	"errors"
	"time"

	"payonce/models/gateway"
)

var (
	errOtherRefund  = errors.New("the reply is not about this refund")
	errRefundAmount = errors.New("refund_amount or refund_fee is not an amount")
)

// RefundPace implements gateway.Gateway.
func (*Client) RefundPace() gateway.RefundPace {
	return gateway.RefundPace{Gap: 3 * time.Second, QueryDelay: 10 * time.Second}
}

// refundContent has no refund_reason, because Alipay shows it to the buyer.
func refundContent(request gateway.Request) bizContent {
	content := bizContent{OutTradeNo: request.OutTradeNo, TradeNo: request.Refund.TradeNo, RefundNo: request.Refund.No}
	if request.Operation == gateway.Refund {
		content.RefundAmount = request.Refund.Amount.Decimal()
	} else {
		content.QueryOptions = []string{"gmt_refund_pay"}
	}
	return content
}

// interpretRefund reads the reply to a refund or a refund query.
func interpretRefund(request gateway.Request, node fields) reading {
	named, contradicted := node.compare(fields{
		"out_trade_no":   string(request.OutTradeNo),
		"trade_no":       string(request.Refund.TradeNo),
		"out_request_no": string(request.Refund.No),
	})
	if contradicted {
		return doubted(node, errOtherRefund)
	}
	if general, specific := code(node["code"]), subCode(node["sub_code"]); general != codeSuccess {
		outcome := classifyError(request.Operation, general, specific)
		return reading{outcome: outcome, noFunds: outcome == gateway.Refused && specific == subCodeNoMerchantFunds, node: node}
	}
	done := node.provesRefund(request.Operation)
	// Only a query that found nothing may leave out every id.
	if !named && (done || request.Operation == gateway.Refund) {
		return doubted(node, errOtherRefund)
	}
	if !done {
		return reading{outcome: gateway.OK, node: node}
	}
	amount, amountErr := node.optionalAmount("refund_amount")
	total, totalErr := node.optionalAmount("refund_fee")
	if amountErr != nil || totalErr != nil {
		return doubted(node, errRefundAmount)
	}
	report := gateway.RefundReport{Done: true, Amount: amount, Total: total, At: parseTime(node["gmt_refund_pay"])}
	return reading{outcome: gateway.OK, refund: report, node: node}
}

// provesRefund reports whether money went back. Code 10000 alone says only that the call was understood.
func (f fields) provesRefund(operation gateway.Operation) bool {
	if operation == gateway.Refund {
		return f["fund_change"] == "Y"
	}
	return f["refund_status"] == "REFUND_SUCCESS"
}
