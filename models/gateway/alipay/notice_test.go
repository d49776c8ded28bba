package alipay

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/money"
)

func signedForm(form url.Values) string {
	form.Set("sign", signature(alipayKey, joined(form)))
	form.Set("sign_type", "RSA2")
	return form.Encode()
}

// signedNotice is a payment's notification, less some fields and with others changed.
func signedNotice(changes string, without ...string) string {
	form := must(url.ParseQuery("notify_type=trade_status_sync&notify_id=N1&notify_time=2026-03-09+00:05:10&charset=utf-8" +
		"&app_id=" + appID + "&seller_id=" + sellerID + "&buyer_id=" + buyerID + "&out_trade_no=PO123&trade_no=T1&subject=专业版+100%25" +
		"&trade_status=TRADE_SUCCESS&total_amount=19.90&receipt_amount=10.00&gmt_payment=2026-03-09+00:05:09"))
	maps.Copy(form, must(url.ParseQuery(changes)))
	for _, name := range without {
		form.Del(name)
	}
	return signedForm(form)
}

func assertRejected(t *testing.T, err error, want gateway.RejectReason) {
	t.Helper()
	var rejection *gateway.Rejection
	require.ErrorAs(t, err, &rejection)
	assert.Equal(t, want, rejection.Reason, rejection.Detail)
}

func TestPaymentNotices(t *testing.T) {
	client, want := offline(t, certMode()), paidTrade
	want.Payer = buyerID
	inGBK := "subject=" + url.QueryEscape(gbk("专业版 100%"))
	for name, c := range map[string]struct{ body, contentType string }{
		"utf-8":                {body: signedNotice("")},
		"gbk":                  {body: signedNotice(inGBK + "&charset=GBK")},
		"gbk in the header":    {signedNotice(inGBK, "charset"), "application/x-www-form-urlencoded; charset=GBK"},
		"unknown field":        {body: signedNotice("brand_new=1")},
		"empty value signed":   {body: signedNotice("body=")},
		"empty value unsigned": {body: signedNotice("") + "&body="},
	} {
		t.Run(name, func(t *testing.T) {
			notice, err := client.ReadNotice(http.Header{"Content-Type": {c.contentType}}, []byte(c.body))
			require.NoError(t, err)
			assert.Equal(t, gateway.Notice{ID: "N1", Trade: want, SentAt: now.Add(time.Second), Payload: notice.Payload}, notice)
			assert.Contains(t, notice.Payload, "&sign=[redacted]&sign_type=RSA2&subject=专业版 100%&")
			assert.NotContains(t, notice.Payload, buyerID)
		})
	}
}

func TestNoticeStates(t *testing.T) {
	client := offline(t, keyMode())
	for name, c := range map[string]struct {
		body     string
		state    gateway.TradeState
		refunded money.Amount
	}{
		"waiting":          {signedNotice("trade_status=WAIT_BUYER_PAY", "gmt_payment"), gateway.TradeWaiting, 0},
		"finished":         {signedNotice("trade_status=TRADE_FINISHED"), gateway.TradePaid, 0},
		"partly refunded":  {signedNotice("refund_fee=5.00"), gateway.TradePaid, 500},
		"closed, no fee":   {signedNotice("trade_status=TRADE_CLOSED"), gateway.TradeClosed, 0},
		"closed, refunded": {signedNotice("trade_status=TRADE_CLOSED&refund_fee=19.90", "gmt_payment"), gateway.TradePaid, 1990},
		"closed, unpaid":   {signedNotice("trade_status=TRADE_CLOSED&refund_fee=0.00", "gmt_payment"), gateway.TradeClosed, 0},
		"not a trade":      {signedNotice("notify_type=open_app_auth_notify", "seller_id", "out_trade_no"), "", 0},
	} {
		notice, err := client.ReadNotice(nil, []byte(c.body))
		require.NoError(t, err, name)
		assert.Equal(t, c.state, notice.Trade.State, name)
		assert.Equal(t, c.refunded, notice.Trade.Refunded, name)
	}
}

func TestRefundNotices(t *testing.T) {
	const partial, full = "out_biz_no=R1&refund_fee=5.00", "out_biz_no=R2&refund_fee=19.90&trade_status=TRADE_CLOSED"
	client := offline(t, keyMode())
	for name, c := range map[string]struct {
		body     string
		number   gateway.RefundNo
		refunded money.Amount
		paidAt   time.Time
	}{
		"partial":                  {signedNotice(partial), "R1", 500, now},
		"partial, no payment time": {signedNotice(partial, "gmt_payment"), "R1", 500, time.Time{}},
		"full":                     {signedNotice(full), "R2", 1990, now},
		"full, no payment time":    {signedNotice(full, "gmt_payment"), "R2", 1990, time.Time{}},
		"closed below the total":   {signedNotice(partial + "&trade_status=TRADE_CLOSED"), "R1", 500, now},
		"number with no fee":       {signedNotice(partial, "refund_fee"), "", 0, now},
		"number with a zero fee":   {signedNotice("out_biz_no=R1&refund_fee=0.00"), "", 0, now},
	} {
		want := paidTrade
		want.Payer, want.RefundNo, want.Refunded, want.PaidAt = buyerID, c.number, c.refunded, c.paidAt
		notice, err := client.ReadNotice(nil, []byte(c.body))
		require.NoError(t, err, name)
		assert.Equal(t, want, notice.Trade, name)
	}
}

func TestRejectedNoticesKeepOnlyTheirClaims(t *testing.T) {
	client, genuine := offline(t, keyMode()), signedNotice("")
	for name, c := range map[string]struct {
		body string
		want gateway.RejectReason
	}{
		"changed amount":  {strings.Replace(genuine, "19.90", "99.90", 1), gateway.BadSignature},
		"added field":     {genuine + "&refund_fee=1.00", gateway.BadSignature},
		"unsigned":        {strings.Replace(genuine, "&sign=", "&other=", 1), gateway.BadSignature},
		"another app":     {signedNotice("app_id=1"), gateway.WrongApp},
		"no app":          {signedNotice("", "app_id"), gateway.WrongApp},
		"another seller":  {signedNotice("seller_id=1"), gateway.WrongSeller},
		"no seller":       {signedNotice("", "seller_id"), gateway.WrongSeller},
		"repeated field":  {genuine + "&total_amount=99.90", gateway.Malformed},
		"merged fields":   {strings.Replace(genuine, "charset=utf-8&gmt_payment", "charset%3Dutf-8%26gmt_payment", 1), gateway.Malformed},
		"bad escape":      {genuine + "&x=%zz", gateway.Malformed},
		"oversized":       {genuine + "&x=" + strings.Repeat("x", gateway.MaxNoticeBytes), gateway.Malformed},
		"no trade number": {signedNotice("", "trade_no"), gateway.Malformed},
		"negative amount": {signedNotice("total_amount=-19.90"), gateway.Malformed},
		"excess refund":   {signedNotice("refund_fee=20.00"), gateway.Malformed},
		"bad refund":      {signedNotice("refund_fee=some"), gateway.Malformed},
		"unknown status":  {signedNotice("trade_status=TRADE_NEW"), gateway.Malformed},
	} {
		t.Run(name, func(t *testing.T) {
			notice, err := client.ReadNotice(nil, []byte(c.body))
			assertRejected(t, err, c.want)
			assert.Equal(t, gateway.Notice{ID: "N1", Trade: gateway.Trade{OutTradeNo: ourNumber}, Payload: notice.Payload}, notice)
			assert.Contains(t, notice.Payload, "out_trade_no=PO123")
			requireStorable(t, notice.Payload)
		})
	}
	for _, body := range []string{"", "\x00\xff", `{"json":true}`, signedNotice("", "notify_id"), signedNotice("", "out_trade_no")} {
		_, err := client.ReadNotice(nil, []byte(body))
		assertRejected(t, err, gateway.Malformed)
	}
}

func TestReadReturn(t *testing.T) {
	client := offline(t, keyMode())
	comeBack := func(app, seller string) string {
		return signedForm(url.Values{
			"method": {"alipay.trade.page.pay.return"}, "out_trade_no": {ourNumber}, "app_id": {app}, "seller_id": {seller},
		})
	}
	number, err := client.ReadReturn(comeBack(appID, sellerID))
	require.NoError(t, err)
	assert.EqualValues(t, ourNumber, number)

	for want, query := range map[gateway.RejectReason]string{
		gateway.Malformed:    "",
		gateway.BadSignature: strings.Replace(comeBack(appID, sellerID), ourNumber, "OTHER", 1),
		gateway.WrongApp:     comeBack("1", sellerID),
		gateway.WrongSeller:  comeBack(appID, "1"),
	} {
		number, err := client.ReadReturn(query)
		assertRejected(t, err, want)
		assert.Empty(t, number)
	}
}

func TestAnswer(t *testing.T) {
	client := offline(t, keyMode())
	assert.Equal(t, gateway.Answer{Status: 200, ContentType: "text/plain; charset=utf-8", Body: "success"}, client.Answer(true))
	assert.Equal(t, gateway.Answer{Status: 400, ContentType: "text/plain; charset=utf-8", Body: "fail"}, client.Answer(false))
}

func FuzzReadNotice(f *testing.F) {
	client, genuine := offline(f, keyMode()), signedNotice("")
	want := must(client.ReadNotice(nil, []byte(genuine))).Trade
	// Each fuzzing process has its own keys, so inputs hold a marker for the signature.
	sign := url.QueryEscape(must(url.ParseQuery(genuine)).Get("sign"))
	f.Add(strings.Replace(genuine, sign, "SIGN", 1))
	f.Add(strings.Replace(genuine, sign, "SIGN", 1) + "&out_biz_no=R1&refund_fee=5.00&gmt_refund=2026-03-09+00:05:09.000")
	f.Add("charset=GBK&notify_id=%81%00&out_trade_no=%ff&sign=AAAA&buyer_id=%40")
	f.Fuzz(func(t *testing.T, body string) {
		notice, err := client.ReadNotice(nil, []byte(strings.ReplaceAll(body, "SIGN", sign)))
		requireStorable(t, notice.ID, notice.Payload, string(notice.Trade.OutTradeNo))
		if err == nil {
			require.Equal(t, want, notice.Trade, "only one notice was ever signed")
			return
		}
		require.ErrorAs(t, err, new(*gateway.Rejection))
		requireStorable(t, err.Error())
		require.Empty(t, notice.Trade.State)
	})
}

func BenchmarkReadNotice(b *testing.B) {
	client, body := offline(b, keyMode()), []byte(signedNotice(""))
	for b.Loop() {
		must(client.ReadNotice(nil, body))
	}
}
