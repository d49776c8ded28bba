package alipay

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/gateway"
)

const signedAgreement = `"code":"10000","agreement_no":"AG1","external_agreement_no":"X1"`

func businessError(specific string) string { return `"code":"40004","sub_code":"` + specific + `"` }

// replying returns a client whose every call gets a node with these members.
func replying(t *testing.T, api api, members string, signed bool) *Client {
	node := "{" + members + "}"
	if signed {
		node += fmt.Sprintf(`,"sign":%q`, signature(alipayKey, node))
	}
	return served(t, keyMode(), answering("text/html", fmt.Sprintf(`{%q:%s}`, api.nodeName(), node)))
}

func TestSignLinksCarryEachKindsRule(t *testing.T) {
	settings := keyMode()
	settings.SignScene, settings.DeductionProduct = " industry|mobile ", "CYCLE_PAY_AUTH"
	client := offline(t, settings)
	for want, rule := range map[string]gateway.Rule{
		`"personal_product_code":"CYCLE_PAY_AUTH_P","sign_scene":"INDUSTRY|MOBILE","product_code":"CYCLE_PAY_AUTH",
			"period_rule_params":{"period_type":"DAY","period":30,"execute_time":"2026-04-08","single_amount":"19.90"}`: {
			Kind: gateway.Periodic, Amount: 1990, Every: clock.Interval{Unit: clock.Days, Count: 30}, FirstDay: "2026-04-08",
		},
		`"personal_product_code":"GENERAL_WITHHOLDING_P","sign_scene":"INDUSTRY|AUTO_RENEWAL_SCENE","product_code":"GENERAL_WITHHOLDING",
			"specified_deduct_rule_params":{"specified_pay_trigger_amount":"100","specified_pay_trigger_unit":"积分 &+","specified_pay_amount":"50.00"}`: {
			Kind: gateway.TopUp, Amount: 5000, Threshold: "100", Unit: "积分 &+",
		},
		`"personal_product_code":"GENERAL_WITHHOLDING_P","sign_scene":"INDUSTRY|MOBILE","product_code":"GENERAL_WITHHOLDING"`: {Kind: gateway.OnDemand},
	} {
		want = `{"external_agreement_no":"X1","access_params":{"channel":"ALIPAYAPP"},` + want
		signing := gateway.Signing{No: "X1", Rule: rule, NotifyURL: "https://shop.example/signed", ReturnURL: "https://shop.example/back?a=1&b=2"}
		links := must(client.SignLinks(signing))
		link, code := must(url.Parse(links.URL)), must(url.Parse(links.QR))
		params := link.Query()
		assert.JSONEq(t, want+"}", params.Get("biz_content"))
		assert.Equal(t, "alipay.user.agreement.page.sign", params.Get("method"))
		assert.Equal(t, []string{signing.NotifyURL, signing.ReturnURL}, []string{params.Get("notify_url"), params.Get("return_url")})
		assert.Equal(t, signature(appKey, joined(params, "sign")), params.Get("sign"))
		assert.Equal(t, link.RawQuery, code.Query().Get("sign_params"))

		request := chargeRequest(gateway.MethodApp)
		request.Terms.Signing = &signing
		var content map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(client.Compose(request)), &content))
		assert.JSONEq(t, want+`,"sign_notify_url":"https://shop.example/signed"}`, string(content["agreement_sign_params"]))
	}

	topUp := chargeRequest(gateway.MethodAgreement)
	topUp.Permission = "P1"
	assert.Contains(t, client.Compose(topUp), `"product_code":"GENERAL_WITHHOLDING"`)
	assert.Contains(t, client.Compose(topUp), `"agreement_params":{"agreement_no":"AG1","deduct_permission":"P1"}`)
}

func TestASceneThatCannotWorkIsRefused(t *testing.T) {
	for _, typed := range []string{"DIGITAL_MEDIA", "INDUSTRY｜DIGITAL_MEDIA", "industry|auto_renewal_scene"} {
		settings := keyMode()
		settings.SignScene = typed
		_, err := New(settings, nil, clock.NewManual(now))
		assert.ErrorContains(t, err, "sign-scene", typed)
	}
}

func TestAgreementReplies(t *testing.T) {
	query := gateway.AgreementRequest{Operation: gateway.QueryAgreement, No: "AG1", OutNo: "X1"}
	lookUp := gateway.AgreementRequest{Operation: gateway.QueryAgreement, OutNo: "X1", Kind: gateway.Periodic}
	unsign := gateway.AgreementRequest{Operation: gateway.Unsign, No: "AG1"}
	move := gateway.AgreementRequest{Operation: gateway.Reschedule, No: "AG1", Day: "2026-04-09"}
	for _, c := range []struct {
		request gateway.AgreementRequest
		members string
		// want is a state, or else an outcome other than OK.
		want string
	}{
		{query, signedAgreement + `,"status":"NORMAL"`, "active"},
		{query, signedAgreement + `,"status":"STOP"`, "paused"},
		{lookUp, `"code":"10000","external_agreement_no":"X1","status":"TEMP"`, "absent"},
		{lookUp, businessError("USER_AGREEMENT_NOT_EXIST"), "absent"},
		{query, businessError("AGREEMENT_HAS_UNSIGNED"), "ended"},
		{query, signedAgreement + `,"status":"NEW"`, "unknown"},
		{query, `"code":"10000","agreement_no":"AG2","external_agreement_no":"X1","status":"NORMAL"`, "unknown"},
		{lookUp, `"code":"10000","agreement_no":"AG1","external_agreement_no":"X2","status":"NORMAL"`, "unknown"},
		{lookUp, `"code":"10000","agreement_no":"AG1","status":"NORMAL"`, "unknown"},
		{lookUp, `"code":"10000","external_agreement_no":"X1","status":"NORMAL"`, "unknown"},
		{query, businessError("AGREEMENT_HAS_UNSIGNED") + `,"agreement_no":"AG2"`, "unknown"},
		{query, `"code":"20000","sub_code":"AGREEMENT_HAS_UNSIGNED"`, "unknown"},
		{query, businessError("ACQ.TRADE_NOT_EXIST"), "unknown"},
		{query, businessError("SYSTEM_ERROR"), "unknown"},
		{query, businessError("PRODUCT_CODE_NOT_SUPPORTED_ERROR"), "misconfigured"},
		{query, `"code":"40005"`, "throttled"},
		{unsign, `"code":"10000"`, "ended"},
		{unsign, businessError("AGREEMENT_NOT_EXIST"), "ended"},
		{unsign, signedAgreement + `,"status":"NORMAL"`, "unknown"},
		{unsign, businessError("USER_AGREEMENT_STATUS_NOT_NORMAL"), "refused"},
		{move, signedAgreement + `,"deduct_time":"2026-04-09 00:00:00"`, "active"},
		{move, signedAgreement + `,"deduct_time":"2026-04-08"`, "unknown"},
		{move, businessError("USER_AGREEMENT_NOT_EXIST"), "refused"},
	} {
		ask := func(signed bool) gateway.Result {
			return replying(t, agreementAPIs[c.request.Operation], c.members, signed).CallAgreement(t.Context(), c.request)
		}
		result := ask(true)
		if result.Outcome != gateway.OK {
			assert.EqualValues(t, c.want, result.Outcome, c.members)
			assert.Zero(t, result.Agreement)
			continue
		}
		assert.EqualValues(t, c.want, result.Agreement.State, c.members)
		assert.Equal(t, c.request.No, result.Agreement.No)
		assert.Equal(t, c.request.Day, result.Agreement.NextDay)
		assert.Equal(t, gateway.Unknown, ask(false).Outcome, "unsigned: "+c.members)
	}
	unsign.No = ""
	assert.Equal(t, gateway.Refused, offline(t, keyMode()).CallAgreement(t.Context(), unsign).Outcome)
}

func TestPermitAndFulfilReplies(t *testing.T) {
	permit := gateway.Request{Operation: gateway.Permit, OutTradeNo: ourNumber, AgreementNo: "AG1", Amount: 5000}
	fulfil := gateway.Request{Operation: gateway.Fulfil, TradeNo: "T1"}
	assert.JSONEq(t, `{"out_request_no":"PO123","agreement_no":"AG1","total_amount":"50.00"}`, string(offline(t, keyMode()).Compose(permit)))
	assert.JSONEq(t, `{"trade_no":"T1"}`, string(offline(t, keyMode()).Compose(fulfil)))
	for _, c := range []struct {
		request gateway.Request
		members string
		want    gateway.Outcome
	}{
		{permit, `"code":"10000","deduct_permission":"P1"`, gateway.OK},
		{permit, `"code":"10000"`, gateway.Unknown},
		{permit, `"code":"10000","deduct_permission":"P1","agreement_no":"AG2"`, gateway.Unknown},
		{permit, businessError("ILLEGAL_PARAMS"), gateway.Refused},
		{permit, businessError("NOT_SUPPORT_MERCHANT"), gateway.Misconfigured},
		{fulfil, `"code":"10000"`, gateway.OK},
		{fulfil, `"code":"10000","trade_no":"T2"`, gateway.Unknown},
		{fulfil, businessError("SOMETHING_NEW"), gateway.Unknown},
		{fulfil, businessError("ACQ.TRADE_NOT_EXIST"), gateway.Refused},
	} {
		assert.Equal(t, c.want, callWithReply(t, c.request, signedReply(c.request, "{"+c.members+"}")).Outcome, c.members)
	}
}

func TestRefusalClasses(t *testing.T) {
	for code, want := range map[string]gateway.Refusal{
		"ACQ.AGREEMENT_INVALID": gateway.RefusedAgreement, "USER_AGREEMENT_NOT_EXIST": gateway.RefusedAgreement,
		"ACQ.CYCLE_PAY_DATE_NOT_MATCH": gateway.RefusedDate, "ACQ.CYCLE_PAY_TOTAL_TIMES_EXCEED": gateway.RefusedCap,
		"ACQ.BUYER_BALANCE_NOT_ENOUGH": gateway.RefusedOtherwise,
	} {
		assert.Equal(t, want, new(Client).Refusal(code), code)
	}
}

func TestAgreementNotices(t *testing.T) {
	client := offline(t, keyMode())
	read := func(changes ...string) (gateway.Notice, error) {
		form := "notify_id=N1&notify_type=dut_user_unsign&status=UNSIGN&charset=GBK&app_id=" + appID + "&agreement_no=AG1&external_agreement_no=X1" +
			"&personal_product_code=CYCLE_PAY_AUTH_P&sign_scene=INDUSTRY|DIGITAL_MEDIA&alipay_user_id=" + buyerID + "&alipay_logon_id=" + url.QueryEscape(gbk("张*三"))
		return client.ReadNotice(nil, []byte(signedForm(must(url.ParseQuery(strings.NewReplacer(changes...).Replace(form))))))
	}
	notice := must(read())
	assert.Equal(t, gateway.Agreement{State: gateway.AgreementEnded, No: "AG1", OutNo: "X1", Kind: gateway.Periodic, Payer: "张*三"}, notice.Agreement)
	assert.Zero(t, notice.Trade)
	assert.NotContains(t, notice.Payload, buyerID)
	assert.Equal(t, gateway.AgreementActive, must(read("unsign", "sign", "UNSIGN", "NORMAL")).Agreement.State)
	assert.Empty(t, must(read("DIGITAL_MEDIA", "CARRENTAL")).Agreement.Kind)

	for _, c := range []struct {
		from, to string
		want     gateway.RejectReason
	}{
		{"UNSIGN", "NORMAL", gateway.Malformed}, {"unsign", "sign", gateway.Malformed}, {"AG1", "", gateway.Malformed}, {appID, "2021", gateway.WrongApp},
	} {
		notice, err := read(c.from, c.to)
		assertRejected(t, err, c.want)
		assert.Zero(t, notice.Agreement)
	}
}
