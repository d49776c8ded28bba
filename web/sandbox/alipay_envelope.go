package sandbox

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"payonce/models/clock"
)

// method is the name of an Alipay API.
type method string

const (
	methodPrecreate method = "alipay.trade.precreate"
	methodPage      method = "alipay.trade.page.pay"
	methodWap       method = "alipay.trade.wap.pay"
	methodApp       method = "alipay.trade.app.pay"
	methodDeduct    method = "alipay.trade.pay"
	methodQuery     method = "alipay.trade.query"
	methodClose     method = "alipay.trade.close"

	methodRefund      method = "alipay.trade.refund"
	methodRefundQuery method = "alipay.trade.fastpay.refund.query"

	methodBillQuery method = "alipay.data.dataservice.bill.downloadurl.query"

	methodSign           method = "alipay.user.agreement.page.sign"
	methodAgreementQuery method = "alipay.user.agreement.query"
	methodUnsign         method = "alipay.user.agreement.unsign"
	methodReschedule     method = "alipay.user.agreement.executionplan.modify"
	methodPermit         method = "alipay.user.agreement.permission.create"

	methodVerify method = "alipay.aipay.agent.payment.verify"
	methodFulfil method = "alipay.aipay.agent.fulfillment.confirm"
	// methodChallenge is ours, not Alipay's: it marks a trade that an agent paid.
	methodChallenge method = "challenge"
)

// envelope is a request as it arrived, not yet trusted.
type envelope struct {
	// params holds the query and the body together, in the bytes that were signed.
	params url.Values
	// charset comes from the URL alone. Without it there, Alipay assumes GBK.
	charset    string
	unreadable bool
}

// bizContent is every field of biz_content that a simulated method reads.
type bizContent struct {
	OutTradeNo     string      `json:"out_trade_no"`
	TradeNo        string      `json:"trade_no"`
	TotalAmount    json.Number `json:"total_amount"`
	Subject        string      `json:"subject"`
	ProductCode    string      `json:"product_code"`
	TimeExpire     string      `json:"time_expire"`
	TimeoutExpress string      `json:"timeout_express"`
	QRTimeout      string      `json:"qr_code_timeout_express"`
	Passback       string      `json:"passback_params"`
	QuitURL        string      `json:"quit_url"`
	RequestNo      string      `json:"out_request_no"`
	RefundAmount   json.Number `json:"refund_amount"`
	QueryOptions   []string    `json:"query_options"`
	BillType       billType    `json:"bill_type"`
	BillDate       string      `json:"bill_date"`
	Agreement      struct {
		No         string `json:"agreement_no"`
		Permission string `json:"deduct_permission"`
	} `json:"agreement_params"`
	Signing *signContent `json:"agreement_sign_params"`

	AgreementNo     string    `json:"agreement_no"`
	ExternalNo      string    `json:"external_agreement_no"`
	PersonalProduct string    `json:"personal_product_code"`
	Scene           string    `json:"sign_scene"`
	DeductTime      clock.Day `json:"deduct_time"`
	Memo            string    `json:"memo"`
	Proof           string    `json:"payment_proof"`
	Session         string    `json:"client_session"`
}

func readEnvelope(query, body string) envelope {
	inURL, queryErr := url.ParseQuery(query)
	params, bodyErr := url.ParseQuery(query + "&" + body)
	return envelope{params: params, charset: inURL.Get("charset"), unreadable: errors.Join(queryErr, bodyErr) != nil}
}

func (e envelope) method() method { return method(e.params.Get("method")) }

// text returns a parameter in UTF-8.
func (e envelope) text(name string) string {
	// The decoder substitutes for bad bytes, so it has no error to report.
	decoded, _ := encodingOf(e.params.Get("charset")).NewDecoder().String(e.params.Get(name))
	return decoded
}

func (e envelope) content() (bizContent, error) {
	var content bizContent
	if json.Unmarshal([]byte(e.text("biz_content")), &content) != nil {
		return content, badParameter("biz_content")
	}
	return content, nil
}

// authenticate checks the common parameters and the signature. It returns the app whenever that
// is known, as even a refusal is signed for it.
func (a *Alipay) authenticate(e envelope) (enrolledApp, error) {
	if e.unreadable {
		return enrolledApp{}, errUnreadable
	}
	if !e.params.Has("app_id") {
		return enrolledApp{}, missing("app-id").withoutSignature()
	}
	app, found := a.app(e.params.Get("app_id"))
	if !found {
		return app, errUnknownApp
	}
	for _, check := range commonChecks(app) {
		switch value := e.params.Get(check.param); {
		case value == "":
			return app, missing(check.codeName)
		case !check.accepts(value):
			return app, invalid(check.codeName)
		}
	}
	if e.charset == "" {
		return app, errSignature
	}
	if !strings.EqualFold(e.charset, charsetUTF8) && !strings.EqualFold(e.charset, charsetGBK) {
		return app, invalid("charset")
	}
	if e.params.Get("sign") == "" {
		return app, missing("signature")
	}
	if !signedBy(app.PublicKey, e.params) {
		return app, errSignature
	}
	return app, nil
}

type commonCheck struct {
	param, codeName string
	accepts         func(string) bool
}

func commonChecks(app enrolledApp) []commonCheck {
	is := func(want string) func(string) bool {
		return func(value string) bool { return value == want }
	}
	checks := []commonCheck{
		{"sign_type", "signature-type", is(signType)},
		{"version", "version", is(apiVersion)},
		// Alipay does not say how much clock skew it allows, so only the form is checked.
		{"timestamp", "timestamp", func(value string) bool {
			_, err := parseTime(value)
			return err == nil
		}},
	}
	if app.appSN != "" {
		checks = append(checks,
			commonCheck{"app_cert_sn", "app-cert-sn", is(app.appSN)},
			commonCheck{"alipay_root_cert_sn", "alipay-root-cert-sn", is(app.rootSN)})
	}
	return checks
}

func parseTime(text string) (time.Time, error) {
	return time.ParseInLocation(time.DateTime, text, clock.Business)
}

func compactDate(at time.Time) string { return at.In(clock.Business).Format("20060102") }

// formatTime gives the zero time no text, which leaves its field out.
func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.In(clock.Business).Format(time.DateTime)
}
