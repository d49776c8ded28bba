package sandbox

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"payonce/models/clock"
)

// node is the signed part of a reply.
type node struct {
	Code            string       `json:"code"`
	Msg             string       `json:"msg"`
	SubCode         string       `json:"sub_code,omitempty"`
	SubMsg          string       `json:"sub_msg,omitempty"`
	BillDownloadURL string       `json:"bill_download_url,omitempty"`
	BillFileCode    billFileCode `json:"bill_file_code,omitempty"`
	BuyerLogonID    string       `json:"buyer_logon_id,omitempty"`
	BuyerPayAmount  string       `json:"buyer_pay_amount,omitempty"`
	BuyerUserID     string       `json:"buyer_user_id,omitempty"`
	FundChange      fundChange   `json:"fund_change,omitempty"`
	GmtPayment      string       `json:"gmt_payment,omitempty"`
	GmtRefundPay    string       `json:"gmt_refund_pay,omitempty"`
	OutRequestNo    string       `json:"out_request_no,omitempty"`
	OutTradeNo      string       `json:"out_trade_no,omitempty"`
	QRCode          string       `json:"qr_code,omitempty"`
	ReceiptAmount   string       `json:"receipt_amount,omitempty"`
	RefundAmount    string       `json:"refund_amount,omitempty"`
	RefundFee       string       `json:"refund_fee,omitempty"`
	RefundStatus    refundStatus `json:"refund_status,omitempty"`
	SendPayDate     string       `json:"send_pay_date,omitempty"`
	TotalAmount     string       `json:"total_amount,omitempty"`
	TradeNo         string       `json:"trade_no,omitempty"`
	TradeStatus     tradeStatus  `json:"trade_status,omitempty"`

	Active     *bool  `json:"active,omitempty"`
	Amount     string `json:"amount,omitempty"`
	ResourceID string `json:"resource_id,omitempty"`
	agreementNode
}

// agreementNode is the part of a node that is about an agreement.
type agreementNode struct {
	AgreementNo     string          `json:"agreement_no,omitempty"`
	ExternalNo      string          `json:"external_agreement_no,omitempty"`
	PersonalProduct string          `json:"personal_product_code,omitempty"`
	Scene           string          `json:"sign_scene,omitempty"`
	Status          agreementStatus `json:"status,omitempty"`
	LogonID         string          `json:"alipay_logon_id,omitempty"`
	PrincipalID     string          `json:"principal_id,omitempty"`
	SignTime        string          `json:"sign_time,omitempty"`
	ValidTime       string          `json:"valid_time,omitempty"`
	InvalidTime     string          `json:"invalid_time,omitempty"`
	NextDeductTime  clock.Day       `json:"next_deduct_time,omitempty"`
	DeductTime      clock.Day       `json:"deduct_time,omitempty"`
	Permission      string          `json:"deduct_permission,omitempty"`
	EffectiveFrom   string          `json:"effective_time_start,omitempty"`
	EffectiveUntil  string          `json:"effective_time_end,omitempty"`
}

type alipayReply struct {
	name            string
	node            node
	charset, certSN string
	// key is nil for an unsigned reply.
	key *rsa.PrivateKey
}

// replyTo answers with result, or with err if there is one.
func (a *Alipay) replyTo(e envelope, app enrolledApp, result node, err error) reply {
	answer := alipayReply{name: "error_response", node: result, charset: charsetGBK, certSN: app.alipaySN, key: a.options.Key}
	if _, known := serverMethods[e.method()]; known {
		answer.name = strings.ReplaceAll(string(e.method()), ".", "_") + "_response"
	}
	if strings.EqualFold(e.charset, charsetUTF8) {
		answer.charset = charsetUTF8
	}
	if err != nil {
		refused := errSystem
		errors.As(err, &refused)
		answer.node = node{Code: refused.code, SubCode: refused.subCode, SubMsg: refused.subMsg}
		if refused.unsigned {
			answer.key = nil
		}
	}
	answer.node.Code = cmp.Or(answer.node.Code, codeSuccess)
	answer.node.Msg = codeMessages[answer.node.Code]
	return answer
}

func (r alipayReply) encode(spoilSignature bool) (message, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false) // the & of a link stays as it is
	if err := encoder.Encode(r.node); err != nil {
		return message{}, err
	}
	// Alipay escapes slashes and signs the escaped bytes.
	escaped := bytes.ReplaceAll(bytes.TrimSpace(plain.Bytes()), []byte("/"), []byte(`\/`))
	signed, err := encodingOf(r.charset).NewEncoder().Bytes(escaped)
	if err != nil {
		return message{}, err
	}
	body := fmt.Appendf(nil, `{%q:%s`, r.name, signed)
	if r.key != nil {
		if spoilSignature {
			signed = append(signed, ' ')
		}
		signature, err := sign(r.key, signed)
		if err != nil {
			return message{}, err
		}
		if r.certSN != "" {
			body = fmt.Appendf(body, `,"alipay_cert_sn":%q`, r.certSN)
		}
		body = fmt.Appendf(body, `,"sign":%q`, signature)
	}
	return message{contentType: "text/html;charset=" + r.charset, body: append(body, '}')}, nil
}
