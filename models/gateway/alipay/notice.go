package alipay

import (
	"cmp"
	"fmt"
	"net/http"

	"payonce/models/gateway"
	"payonce/models/money"
)

const (
	tradeNotifyType  = "trade_status_sync"
	signNotifyType   = "dut_user_sign"
	unsignNotifyType = "dut_user_unsign"
)

// ReadNotice implements gateway.Gateway.
func (c *Client) ReadNotice(header http.Header, body []byte) (gateway.Notice, error) {
	encoded := string(body[:min(len(body), gateway.MaxNoticeBytes+1)])
	form, err := c.readSignedForm(encoded, charsetOf(header))
	payload := cmp.Or(string(form.signedText(keepEmpty)), encoded)
	notice := gateway.Notice{
		ID:      form.id("notify_id"),
		Trade:   gateway.Trade{OutTradeNo: gateway.OutTradeNo(form.id("out_trade_no"))},
		Payload: redact(payload, gateway.MaxPayloadBytes),
	}
	if err != nil {
		return notice, err
	}
	if notice.ID == "" {
		return notice, reject(gateway.Malformed, "notify_id is missing")
	}
	switch form["notify_type"] {
	case signNotifyType, unsignNotifyType:
		if notice.Agreement, err = c.notifiedAgreement(form); err != nil {
			return notice, reject(gateway.Malformed, err.Error())
		}
	case tradeNotifyType:
		if err := c.checkOurTrade(form); err != nil {
			return notice, err
		}
		trade, err := form.notifiedTrade()
		if err != nil {
			return notice, reject(gateway.Malformed, err.Error())
		}
		notice.Trade = trade
		// A time of payment on a closed trade suggests a refund, but a refund's notice has a fee.
		if fee, _ := money.Parse(form["refund_fee"]); fee == 0 && trade.Refunded > 0 {
			notice.Trade, notice.Unclear = form.trade(gateway.TradeClosed), true
		}
	}
	notice.SentAt = parseTime(form["notify_time"])
	return notice, nil
}

// ReadReturn implements gateway.Gateway. A return names a trade, and says nothing of its state.
func (c *Client) ReadReturn(rawQuery string) (gateway.OutTradeNo, error) {
	form, err := c.readSignedForm(rawQuery, "")
	if err != nil {
		return "", err
	}
	if err := c.checkOurTrade(form); err != nil {
		return "", err
	}
	return gateway.OutTradeNo(form.id("out_trade_no")), nil
}

// Answer implements gateway.Gateway. Alipay redelivers until it reads exactly "success".
func (c *Client) Answer(accepted bool) gateway.Answer {
	const plainText = "text/plain; charset=utf-8"
	if accepted {
		return gateway.Answer{Status: http.StatusOK, ContentType: plainText, Body: "success"}
	}
	return gateway.Answer{Status: http.StatusBadRequest, ContentType: plainText, Body: "fail"}
}

// readSignedForm verifies a form from Alipay to this app. With an error, the fields are only claims.
func (c *Client) readSignedForm(encoded string, headerCharset charset) (fields, error) {
	raw, err := parseForm(encoded[:min(len(encoded), gateway.MaxNoticeBytes)])
	declared := cmp.Or(charset(raw["charset"]), headerCharset)
	form := make(fields, len(raw))
	for name, value := range raw {
		form[name] = declared.decode(value)
	}
	switch {
	case len(encoded) > gateway.MaxNoticeBytes:
		return form, reject(gateway.Malformed, fmt.Sprintf("the message is larger than %d bytes", gateway.MaxNoticeBytes))
	case err != nil:
		return form, reject(gateway.Malformed, err.Error())
	case raw["sign"] == "" && raw["app_id"] == "":
		return form, reject(gateway.Malformed, "the message has neither sign nor app_id")
	case raw["sign"] == "":
		return form, reject(gateway.BadSignature, "the message is not signed")
	case !c.keys.verifiesForm(raw):
		return form, reject(gateway.BadSignature, errBadSignature.Error())
	case form["app_id"] != c.appID:
		return form, reject(gateway.WrongApp, fmt.Sprintf("app_id is %q, not %q", form.id("app_id"), c.appID))
	case form["seller_id"] != "" && form["seller_id"] != c.sellerID:
		return form, reject(gateway.WrongSeller, fmt.Sprintf("seller_id is %q, not %q", form.id("seller_id"), c.sellerID))
	}
	return form, nil
}

// checkOurTrade requires the fields that only messages about a trade must have.
func (c *Client) checkOurTrade(form fields) error {
	if form["seller_id"] != c.sellerID {
		return reject(gateway.WrongSeller, "seller_id is missing")
	}
	if form["out_trade_no"] == "" {
		return reject(gateway.Malformed, "out_trade_no is missing")
	}
	return nil
}

// verifiesForm tries both ways that Alipay's SDKs treat empty values.
func (k keyring) verifiesForm(raw fields) bool {
	verifiesWith := func(empty emptyRule) bool {
		return k.verifies(raw.signedText(empty, "sign", "sign_type"), raw["sign"])
	}
	return verifiesWith(dropEmpty) || verifiesWith(keepEmpty)
}

func reject(reason gateway.RejectReason, detail string) error {
	return &gateway.Rejection{Reason: reason, Detail: detail}
}
