package alipay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/money"
)

const (
	tradeFacts = `"trade_no":"T1","total_amount":"19.90","receipt_amount":"0.00"`
	paidTime   = `"send_pay_date":"2026-03-09 00:05:09"`
)

var (
	qrRequest        = chargeRequest(gateway.MethodQR)
	deductionRequest = chargeRequest(gateway.MethodAgreement)

	paidNode    = success(status("TRADE_SUCCESS"), tradeFacts, paidTime)
	waitingNode = success(status("WAIT_BUYER_PAY"), tradeFacts)
	paidTrade   = gateway.Trade{State: gateway.TradePaid, OutTradeNo: ourNumber, TradeNo: "T1", Amount: 1990, Currency: money.CNY, PaidAt: now}
)

func status(word string) string { return `"trade_status":"` + word + `"` }

func success(members ...string) string {
	return `{"code":"10000","msg":"Success","out_trade_no":"PO123",` + strings.Join(members, ",") + `}`
}

func failure(general, specific string) string {
	return fmt.Sprintf(`{"code":"%s","msg":"Failed","sub_code":"%s","sub_msg":"原因"}`, general, specific)
}

func TestVerifiedTrades(t *testing.T) {
	unpaid := func(state gateway.TradeState, number gateway.TradeNo, amount money.Amount) gateway.Trade {
		return gateway.Trade{State: state, OutTradeNo: ourNumber, TradeNo: number, Amount: amount, Currency: money.CNY}
	}
	refunded, inDollars, withPayer, offered := paidTrade, paidTrade, paidTrade, unpaid(gateway.TradeOffered, "", 0)
	refunded.Refunded, inDollars.Currency, withPayer.Payer, offered.PayURL = 1990, "USD", buyerID, "https://qr.example/1"

	for name, c := range map[string]struct {
		request gateway.Request
		node    string
		want    gateway.Trade
	}{
		"paid":          {queryRequest, paidNode, paidTrade},
		"finished":      {queryRequest, success(status("TRADE_FINISHED"), tradeFacts, paidTime), paidTrade},
		"number amount": {queryRequest, strings.Replace(paidNode, `"19.90"`, "19.9", 1), paidTrade},
		"nested":        {queryRequest, success(status("TRADE_SUCCESS"), tradeFacts, paidTime, `"list":[{"sign":"}","total_amount":"1"}]`), paidTrade},
		"payer":         {queryRequest, success(status("TRADE_SUCCESS"), tradeFacts, paidTime, `"buyer_user_id":"`+buyerID+`"`), withPayer},
		"currency":      {queryRequest, success(status("TRADE_SUCCESS"), tradeFacts, paidTime, `"trans_currency":"USD"`), inDollars},
		"refunded":      {queryRequest, success(status("TRADE_CLOSED"), tradeFacts, paidTime), refunded},
		"expired":       {queryRequest, success(status("TRADE_CLOSED"), tradeFacts), unpaid(gateway.TradeClosed, "T1", 1990)},
		"waiting":       {queryRequest, waitingNode, unpaid(gateway.TradeWaiting, "T1", 1990)},
		"absent":        {queryRequest, failure("40004", "ACQ.TRADE_NOT_EXIST"), unpaid(gateway.TradeAbsent, "", 0)},
		"close absent":  {closeRequest, failure("40004", "ACQ.TRADE_NOT_EXIST"), unpaid(gateway.TradeAbsent, "", 0)},
		"closed":        {closeRequest, success(`"trade_no":"T1"`), unpaid(gateway.TradeClosed, "T1", 0)},
		"qr":            {qrRequest, success(`"qr_code":"https:\/\/qr.example\/1"`), offered},
		"deducted":      {deductionRequest, success(tradeFacts, `"gmt_payment":"2026-03-09 00:05:09"`), paidTrade},
		"queued":        {deductionRequest, `{"code":"10003","out_trade_no":"PO123","trade_no":"T1"}`, unpaid(gateway.TradeWaiting, "T1", 0)},
		"renamed node":  {deductionRequest, waitingNode, unpaid(gateway.TradeWaiting, "T1", 1990)},
	} {
		t.Run(name, func(t *testing.T) {
			result := callWithReply(t, c.request, signedReply(c.request, c.node))
			assert.Equal(t, gateway.OK, result.Outcome, result.Message)
			assert.Equal(t, c.want, result.Trade)
			assert.Contains(t, result.Reply, `"sign":"[redacted]"}`)
			assert.NotContains(t, result.Reply, buyerID)

			assertUnknown(t, callWithReply(t, c.request, unsignedReply(c.request, c.node)), "not signed")
		})
	}
}

func assertUnknown(t *testing.T, result gateway.Result, why string) {
	t.Helper()
	assert.Equal(t, gateway.Unknown, result.Outcome)
	assert.Zero(t, result.Trade)
	assert.Zero(t, result.Refund)
	assert.Contains(t, result.Message, why)
}

func TestSignedButUnusableReplies(t *testing.T) {
	for _, c := range []struct {
		request   gateway.Request
		node, why string
	}{
		{queryRequest, strings.Replace(paidNode, ourNumber, "OTHER", 1), "not about this trade"},
		{queryRequest, `{"code":"40004","sub_code":"ACQ.TRADE_NOT_EXIST","out_trade_no":"OTHER"}`, "not about this trade"},
		{closeRequest, `{"code":"10000"}`, "not about this trade"},
		{closeRequest, paidNode, "other than closed"},
		{qrRequest, success(`"qr_code":""`), "qr_code"},
		{queryRequest, success(tradeFacts), "trade_status"},
		{queryRequest, strings.Replace(paidNode, "T1", "", 1), "trade_no"},
		{queryRequest, strings.Replace(paidNode, "T1", `T\u0000`, 1), "trade_no"},
		{queryRequest, strings.Replace(paidNode, "19.90", "0.00", 1), "total_amount"},
		{queryRequest, strings.Replace(paidNode, "19.90", "19.901", 1), "total_amount"},
		{deductionRequest, success(`"trade_no":"T1"`), "total_amount"},
	} {
		assertUnknown(t, callWithReply(t, c.request, signedReply(c.request, c.node)), c.why)
	}
}

func TestErrorCodes(t *testing.T) {
	all := []gateway.Request{qrRequest, deductionRequest, queryRequest, closeRequest, refundRequest, refundQueryRequest}
	trades, charges, refunds := all[:4], all[:2], all[4:]
	for _, c := range []struct {
		requests           []gateway.Request
		general, specifics string
		want               gateway.Outcome
	}{
		{all, "20000", "isp.unknow-error aop.unknow-error ACQ.TRADE_NOT_EXIST", gateway.Unknown},
		{all, "40004", "ACQ.SYSTEM_ERROR AQC.SYSTEM_ERROR SYSTEM_ERROR UNKNOWN_ERROR ACQ.BRAND_NEW", gateway.Unknown},
		{all, "77777", "ACQ.INVALID_PARAMETER", gateway.Unknown},
		{all, "40005", "isv.app-call-limited isv.method-call-limited", gateway.Throttled},
		{all, "20001", "aop.invalid-auth-token", gateway.Misconfigured},
		{all, "40001", "isv.missing-signature", gateway.Misconfigured},
		{all, "40002", "isv.invalid-signature isv.invalid-app-id isv.invalid-timestamp isv.invalid-parameter", gateway.Misconfigured},
		{all, "40003", "isv.missing-signature-config", gateway.Misconfigured},
		{all, "40006", "isv.insufficient-isv-permissions", gateway.Misconfigured},
		{all, "40004", "ACQ.ACCESS_FORBIDDEN ACQ.PARTNER_ERROR", gateway.Misconfigured},
		{all, "40004", "ACQ.INVALID_PARAMETER ACQ.TOTAL_FEE_EXCEED ACQ.EXIST_FORBIDDEN_WORD ACQ.NOW_TIME_AFTER_EXPIRE_TIME_ERROR", gateway.Refused},
		{trades, "40004", `ACQ.TRADE_HAS_SUCCESS ACQ.TRADE_HAS_CLOSE ACQ.CONTEXT_INCONSISTENT ACQ.TRADE_BUYER_NOT_MATCH
			ACQ.APPLY_PC_MERCHANT_CODE_ERROR`, gateway.NumberInUse},
		{trades[3:], "40004", "ACQ.TRADE_STATUS_ERROR ACQ.REASON_TRADE_STATUS_INVALID ACQ.REASON_ILLEGAL_STATUS", gateway.NumberInUse},
		{charges, "40004", `ACQ.BUYER_BALANCE_NOT_ENOUGH ACQ.NO_PAYMENT_INSTRUMENTS_AVAILABLE ACQ.PAYMENT_FAIL
			ACQ.PAYMENT_REQUEST_HAS_RISK ACQ.AGREEMENT_NOT_EXIST ACQ.AGREEMENT_INVALID ACQ.AGREEMENT_STATUS_NOT_NORMAL
			ACQ.CYCLE_PAY_DATE_NOT_MATCH ACQ.CYCLE_PAY_SINGLE_FEE_EXCEED ACQ.CYCLE_PAY_TOTAL_FEE_EXCEED
			ACQ.CYCLE_PAY_TOTAL_TIMES_EXCEED`, gateway.Refused},
		{charges, "40004", "ACQ.TRADE_NOT_EXIST", gateway.Unknown},
		{all[2:], "40004", "ACQ.PAYMENT_FAIL", gateway.Unknown},
		{all[2:], "10003", "none", gateway.Unknown},
		{refunds, "40004", "ACQ.TRADE_NOT_EXIST TRADE_NOT_EXIST ACQ.TRADE_HAS_CLOSE", gateway.Refused},
		{refunds, "40004", "ACQ.TRADE_HAS_SUCCESS ACQ.CONTEXT_INCONSISTENT", gateway.Unknown},
		{refunds[:1], "40004", `ACQ.TRADE_HAS_FINISHED ACQ.TRADE_NOT_ALLOW_REFUND ACQ.REASON_TRADE_REFUND_FEE_ERR
			ACQ.REFUND_AMT_NOT_EQUAL_TOTAL ACQ.NOT_ALLOW_PARTIAL_REFUND ACQ.TRADE_STATUS_ERROR`, gateway.Refused},
		{refunds[:1], "40004", "ACQ.DISCORDANT_REPEAT_REQUEST", gateway.NumberInUse},
		{refunds[1:], "40004", "ACQ.SELLER_BALANCE_NOT_ENOUGH ACQ.DISCORDANT_REPEAT_REQUEST", gateway.Unknown},
	} {
		wantUnsigned := gateway.Unknown
		if c.want == gateway.Misconfigured || c.want == gateway.Throttled {
			wantUnsigned = c.want
		}
		client := offline(t, keyMode())
		for specific := range strings.FieldsSeq(c.specifics) {
			for _, request := range c.requests {
				node := failure(c.general, specific)
				assert.Equal(t, gateway.Result{Outcome: c.want, Code: specific, Message: "原因"}, read(client, request, signedReply(request, node), ""))
				assert.Equal(t, wantUnsigned, read(client, request, unsignedReply(request, node), "").Outcome, specific)
			}
		}
	}
}

func read(client *Client, request gateway.Request, body string, charset charset) (result gateway.Result) {
	api, _ := apiFor(request)
	client.readReply(api, []byte(body), charset, interpreter(api, request)).fill(&result)
	return result
}

func TestEnvelopeLayouts(t *testing.T) {
	node := success(status("TRADE_SUCCESS"), tradeFacts, paidTime, `"store_name":"a/b"`)
	layout := strings.NewReplacer("NAME", `"alipay_trade_query_response"`, "ESCAPED", strings.ReplaceAll(node, "/", `\/`),
		"NODE", node, "SIGN", `"sign":"`+strings.ReplaceAll(signature(alipayKey, node), "/", `\/`)+`"`)
	for _, body := range []string{
		`{SIGN,NAME:NODE}`, `{NAME:NODE,"alipay_cert_sn":"abc",SIGN}`, "\ufeff {\n NAME : NODE ,\n SIGN\n}\r\n", `{NAME:ESCAPED,SIGN}`,
	} {
		assert.Equal(t, paidTrade, callWithReply(t, queryRequest, layout.Replace(body)).Trade, body)
	}
}

func TestUnsignedBytesAreNeverBelieved(t *testing.T) {
	layout := strings.NewReplacer("NAME", `"alipay_trade_query_response"`, "REAL", waitingNode, "FORGED", paidNode,
		"FAULT", failure("40002", "isv.invalid-app-id"), "SIGN", `"sign":"`+signature(alipayKey, waitingNode)+`"`)
	for _, body := range []string{
		`{NAME:FORGED,SIGN}`, `{NAME:REAL,NAME:FORGED,SIGN}`, `{NAME:FORGED,NAME:REAL,SIGN}`, `{NAME:REAL,SIGN,NAME:FORGED}`,
		`{"error_response":REAL,NAME:FORGED,SIGN}`, `{"x":{NAME:REAL},NAME:FORGED,SIGN}`, `{NAME:FORGED,SIGN,"sign":""}`,
		`{NAME:REAL,SIGN}{NAME:FORGED}`, `{"alipay_trade_close_response":REAL,SIGN}`, `{NAME:FAULT,SIGN}`, `{NAME:FAULT,"sign":"%"}`,
		"", "{}", "}{", "null", "<html>busy</html>", `{NAME:REAL,SIGN`, strings.Repeat(`{"a":`, 50000) + strings.Repeat("}", 50000),
	} {
		assertUnknown(t, callWithReply(t, queryRequest, layout.Replace(body)), "the ")
	}
	rotated := layout.Replace(`{NAME:FORGED,"alipay_cert_sn":"newer",SIGN}`)
	assertUnknown(t, read(offline(t, certMode()), queryRequest, rotated, ""), "names certificate newer")
}

func TestGBKReplies(t *testing.T) {
	// In GBK these three characters end in "{", "}" and a backslash.
	const awkward = "余额不足亄亇乗"
	require.True(t, strings.HasSuffix(gbk(awkward), "\x81{\x81}\x81\\"))
	refusal := func(message string) string {
		return signedReply(deductionRequest, gbk(strings.Replace(failure("40004", "ACQ.PAYMENT_FAIL"), "原因", message, 1)))
	}
	result := call(t, served(t, keyMode(), answering("text/html;charset=GBK", refusal(awkward))), deductionRequest)
	assert.Equal(t, gateway.Refused, result.Outcome)
	assert.Equal(t, awkward, result.Message)
	assert.Contains(t, result.Reply, awkward)

	mislabelled := callWithReply(t, deductionRequest, refusal(awkward))
	assert.Equal(t, gateway.Refused, mislabelled.Outcome)
	assert.Equal(t, awkward, mislabelled.Message)
}

func FuzzReadReply(f *testing.F) {
	client := offline(f, keyMode())
	genuine := signedReply(queryRequest, waitingNode)
	want := read(client, queryRequest, genuine, "").Trade
	// Each fuzzing process has its own keys, so inputs hold a marker for the signature.
	sign := signature(alipayKey, waitingNode)
	genuine = strings.Replace(genuine, sign, "SIGN", 1)
	f.Add(genuine, "utf-8")
	f.Add(genuine+unsignedReply(queryRequest, paidNode), "")
	f.Add(unsignedReply(queryRequest, gbk(failure("40002", "isv.invalid-app-id"))), "GBK")
	f.Fuzz(func(t *testing.T, body, label string) {
		result := read(client, queryRequest, strings.ReplaceAll(body, "SIGN", sign), charset(label))
		requireStorable(t, result.Code, result.Message, redact(body, gateway.MaxPayloadBytes))
		if result.Outcome == gateway.OK {
			require.Equal(t, want, result.Trade, "only one node was ever signed")
			return
		}
		require.Contains(t, []gateway.Outcome{gateway.Unknown, gateway.Misconfigured, gateway.Throttled}, result.Outcome)
		require.Zero(t, result.Trade)
	})
}

func BenchmarkReadReply(b *testing.B) {
	client, body := offline(b, keyMode()), signedReply(queryRequest, paidNode)
	for b.Loop() {
		read(client, queryRequest, body, "utf-8")
		redact(body, gateway.MaxPayloadBytes)
	}
}
