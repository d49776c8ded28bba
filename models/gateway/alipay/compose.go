package alipay

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"

	"payonce/models/gateway"
	"payonce/models/input"
)

// api is one of Alipay's methods.
type api string

const (
	precreate  api = "alipay.trade.precreate"
	pagePay    api = "alipay.trade.page.pay"
	wapPay     api = "alipay.trade.wap.pay"
	appPay     api = "alipay.trade.app.pay"
	deduct     api = "alipay.trade.pay"
	queryTrade api = "alipay.trade.query"
	closeTrade api = "alipay.trade.close"

	refundTrade api = "alipay.trade.refund"
	queryRefund api = "alipay.trade.fastpay.refund.query"

	signAgreement       api = "alipay.user.agreement.page.sign"
	queryAgreement      api = "alipay.user.agreement.query"
	unsignAgreement     api = "alipay.user.agreement.unsign"
	rescheduleAgreement api = "alipay.user.agreement.executionplan.modify"
	createPermission    api = "alipay.user.agreement.permission.create"

	verifyProof       api = "alipay.aipay.agent.payment.verify"
	confirmFulfilment api = "alipay.aipay.agent.fulfillment.confirm"
)

var chargeAPIs = map[gateway.Method]api{
	gateway.MethodQR:        precreate,
	gateway.MethodPage:      pagePay,
	gateway.MethodWap:       wapPay,
	gateway.MethodApp:       appPay,
	gateway.MethodAgreement: deduct,
}

func apiFor(request gateway.Request) (found api, known bool) {
	switch request.Operation {
	case gateway.Query:
		return queryTrade, true
	case gateway.Close:
		return closeTrade, true
	case gateway.Refund:
		return refundTrade, true
	case gateway.RefundQuery:
		return queryRefund, true
	case gateway.Permit:
		return createPermission, true
	case gateway.Fulfil:
		return confirmFulfilment, true
	case gateway.Charge:
		found, known = chargeAPIs[request.Method]
	case gateway.Verify: // only VerifyProof has what it needs
	}
	return found, known
}

func isChallenge(request gateway.Request) bool {
	return request.Operation == gateway.Charge && request.Method == gateway.MethodChallenge
}

// nodeName is the key under which a reply carries its answer.
func (a api) nodeName() string { return strings.ReplaceAll(string(a), ".", "_") + "_response" }

type bizContent struct {
	OutTradeNo  gateway.OutTradeNo `json:"out_trade_no"`
	TotalAmount string             `json:"total_amount,omitempty"`
	Subject     string             `json:"subject,omitempty"`
	Product     product            `json:"product_code,omitempty"`
	TimeExpire  string             `json:"time_expire,omitempty"`
	QuitURL     string             `json:"quit_url,omitempty"`
	Agreement   agreementParams    `json:"agreement_params,omitzero"`
	Signing     signParams         `json:"agreement_sign_params,omitzero"`

	TradeNo      gateway.TradeNo  `json:"trade_no,omitempty"`
	RefundNo     gateway.RefundNo `json:"out_request_no,omitempty"`
	RefundAmount string           `json:"refund_amount,omitempty"`
	QueryOptions []string         `json:"query_options,omitempty"`
}

type agreementParams struct {
	AgreementNo gateway.AgreementNo `json:"agreement_no"`
	Permission  gateway.Permission  `json:"deduct_permission,omitempty"`
}

// Compose implements gateway.Gateway. The same request always gives the same bytes.
func (c *Client) Compose(request gateway.Request) gateway.Content {
	if isChallenge(request) {
		return contentOf(c.challengeFor(request))
	}
	switch request.Operation {
	case gateway.Charge:
		return contentOf(c.chargeContent(request))
	case gateway.Refund, gateway.RefundQuery:
		return contentOf(refundContent(request))
	case gateway.Permit:
		return contentOf(fields{
			"out_request_no": string(request.OutTradeNo), "agreement_no": string(request.AgreementNo), "total_amount": request.Amount.Decimal(),
		})
	case gateway.Fulfil:
		return contentOf(fields{"trade_no": string(request.TradeNo)})
	default:
		return contentOf(bizContent{OutTradeNo: request.OutTradeNo, TradeNo: request.TradeNo})
	}
}

func contentOf[Shape any](content Shape) gateway.Content {
	// Strings and whole numbers always marshal.
	encoded, _ := json.Marshal(content)
	return gateway.Content(encoded)
}

func (c *Client) chargeContent(request gateway.Request) bizContent {
	content := bizContent{
		OutTradeNo:  request.OutTradeNo,
		TotalAmount: request.Amount.Decimal(),
		Subject:     subjectOf(request),
		TimeExpire:  formatTime(request.ExpiresAt),
	}
	switch request.Method {
	case gateway.MethodQR:
		content.Product = c.qrProduct
	case gateway.MethodPage:
		content.Product = "FAST_INSTANT_TRADE_PAY"
	case gateway.MethodWap:
		content.Product, content.QuitURL = "QUICK_WAP_WAY", request.QuitURL
	case gateway.MethodApp:
		content.Product = "QUICK_MSECURITY_PAY"
		if signing := request.Terms.Signing; signing != nil {
			content.Signing = c.signParams(*signing)
			content.Signing.NotifyURL = signing.NotifyURL
		}
	case gateway.MethodAgreement:
		content.Product, content.Agreement = c.deductionProduct, agreementParams{request.AgreementNo, request.Permission}
		if request.Permission != "" { // top-ups have one product, whatever the contract for periods
			content.Product = generalWithholding
		}
	case gateway.MethodChallenge: // it has a format of its own
	}
	return content
}

func subjectOf(request gateway.Request) string {
	return cmp.Or(cleanSubject(request.Subject), string(request.OutTradeNo))
}

// Alipay's limit is 256, in a unit that it does not state; bytes are the safe reading.
const maxSubjectBytes = 256

// cleanSubject drops what Alipay forbids, and what would break the unquoted cells of its bill.
func cleanSubject(subject string) string {
	words := strings.FieldsFunc(subject, func(r rune) bool {
		return strings.ContainsRune(`/=&,"'\ `, r) || r == unicode.ReplacementChar || !unicode.IsPrint(r)
	})
	return strings.TrimSpace(input.Storable(strings.Join(words, " "), maxSubjectBytes))
}
