package sandbox_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/money"
	"payonce/web/sandbox"
)

// pairing is a rig with PayOnce's own client for its merchant.
type pairing struct {
	*rig
	ours *alipay.Client
}

func newPairing(t *testing.T) pairing {
	r := newRig(t)
	transport := gateway.NewTransport(gateway.Timeouts{Connect: time.Minute, Read: time.Minute, Total: time.Minute})
	t.Cleanup(transport.Close)
	client, err := alipay.New(alipay.Settings{
		AppID: appID, SellerID: sellerID, GatewayURL: r.GatewayURL(), AlipayPublicKey: r.PublicKeyPEM(),
		PrivateKey: base64.StdEncoding.EncodeToString(x509.MarshalPKCS1PrivateKey(appKey)),
	}, transport, r.clock)
	require.NoError(t, err)
	return pairing{r, client}
}

var (
	monthly  = gateway.Rule{Kind: gateway.Periodic, Amount: 1990, Every: clock.Interval{Unit: clock.Months, Count: 1}, FirstDay: "2026-03-20"}
	topUp    = gateway.Rule{Kind: gateway.TopUp, Amount: 1990, Threshold: "100.5", Unit: "积分"}
	onDemand = gateway.Rule{Kind: gateway.OnDemand}
)

func (p pairing) signing(rule gateway.Rule) gateway.Signing {
	return gateway.Signing{No: "X1", Rule: rule, NotifyURL: p.merchant.URL}
}

func (p pairing) links(signing gateway.Signing) gateway.SignLinks {
	links, err := p.ours.SignLinks(signing)
	require.NoError(p.t, err)
	return links
}

func (p pairing) sign(rule gateway.Rule) string {
	no, err := p.Sign(p.links(p.signing(rule)).URL)
	require.NoError(p.t, err)
	return no
}

func (p pairing) do(request gateway.Request) gateway.Result {
	return p.ours.Call(p.t.Context(), request, p.ours.Compose(request))
}

func (p pairing) ask(operation gateway.AgreementOperation, no string, day clock.Day) gateway.Result {
	return p.ours.CallAgreement(p.t.Context(), gateway.AgreementRequest{Operation: operation, No: gateway.AgreementNo(no), OutNo: "X1", Day: day})
}

func (p pairing) charge(method gateway.Method, number string, amount money.Amount) gateway.Request {
	return gateway.Request{
		Operation: gateway.Charge, Method: method, OutTradeNo: gateway.OutTradeNo(number), Amount: amount, Subject: subject,
		ExpiresAt: p.clock.Now().Add(time.Hour),
	}
}

// deduct returns the trade's state, or else the code of the refusal.
func (p pairing) deduct(no, number string, amount money.Amount, permission gateway.Permission) string {
	request := p.charge(gateway.MethodAgreement, number, amount)
	request.AgreementNo, request.Permission = gateway.AgreementNo(no), permission
	result := p.do(request)
	if result.Outcome == gateway.OK {
		return string(result.Trade.State)
	}
	return result.Code
}

func (p pairing) permit(no, number string, amount money.Amount) gateway.Result {
	return p.do(gateway.Request{Operation: gateway.Permit, OutTradeNo: gateway.OutTradeNo(number), AgreementNo: gateway.AgreementNo(no), Amount: amount})
}

func (p pairing) moveTo(day clock.Day) { p.clock.Advance(day.Start().Sub(p.clock.Now())) }

// heard delivers what is due, and returns all that the client has made of notices about agreements.
func (p pairing) heard() (agreements []gateway.Agreement) {
	p.pass(0)
	for _, form := range p.received() {
		notice, err := p.ours.ReadNotice(nil, []byte(form.Encode()))
		require.NoError(p.t, err)
		if notice.Agreement.State != "" {
			agreements = append(agreements, notice.Agreement)
		}
	}
	return agreements
}

func (p pairing) record(no string) sandbox.SignedAgreement {
	record, found := p.Signed(no)
	require.True(p.t, found)
	return record
}

func (p pairing) restart() {
	var saved bytes.Buffer
	require.NoError(p.t, p.Save(&saved))
	require.NoError(p.t, p.Load(&saved))
}

const wrongDate = "ACQ.CYCLE_PAY_DATE_NOT_MATCH"

func TestEachKindIsSignedQueriedAndUnsigned(t *testing.T) {
	for _, rule := range []gateway.Rule{monthly, topUp, onDemand} {
		t.Run(string(rule.Kind), func(t *testing.T) {
			p := newPairing(t)
			lookUp := gateway.AgreementRequest{Operation: gateway.QueryAgreement, OutNo: "X1", Kind: rule.Kind}
			assert.Equal(t, gateway.AgreementAbsent, p.ours.CallAgreement(t.Context(), lookUp).Agreement.State)

			no, err := p.Sign(p.links(p.signing(rule)).QR)
			require.NoError(t, err)
			assert.Equal(t, no, p.sign(rule), "the link signs the same agreement")
			p.restart()
			found := p.ours.CallAgreement(t.Context(), lookUp).Agreement
			assert.Equal(t, gateway.Agreement{
				State: gateway.AgreementActive, No: gateway.AgreementNo(no), OutNo: "X1", Kind: rule.Kind, NextDay: rule.FirstDay,
				Payer: "buy***@sandbox.example", ValidUntil: clock.Day("2115-02-01").Start().UTC(),
			}, found)
			found.NextDay = ""
			assert.Equal(t, []gateway.Agreement{found}, p.heard())

			p.PauseAgreement(no, true)
			assert.Equal(t, gateway.AgreementPaused, p.ask(gateway.QueryAgreement, no, "").Agreement.State)
			assert.Equal(t, gateway.RefusedAgreement, p.ours.Refusal(p.deduct(no, "N1", 1990, "")))
			for _, operation := range []gateway.AgreementOperation{gateway.Unsign, gateway.Unsign, gateway.QueryAgreement} {
				assert.Equal(t, gateway.AgreementEnded, p.ask(operation, no, "").Agreement.State)
			}
			assert.Equal(t, "ACQ.AGREEMENT_NOT_EXIST", p.deduct(no, "N2", 1990, ""))
			_, err = p.Sign(p.links(p.signing(rule)).URL)
			require.ErrorIs(t, err, sandbox.ErrUnsigned)
			assert.Len(t, p.Requests(no), 8)
			assert.Equal(t, p.Requests(no), p.Requests("X1"))
			assert.Empty(t, p.Book())
		})
	}
}

func TestPayingAndSigningUsesNoPeriod(t *testing.T) {
	p := newPairing(t)
	request := p.charge(gateway.MethodApp, "N1", 100)
	request.Terms.Signing = new(p.signing(monthly))
	order := p.do(request).Trade.PayURL
	cashier, err := p.Visit(order)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)Up to 19.90 CNY every month.*Sign and pay`, p.get(cashier, "en").body)
	assert.Empty(t, p.heard())

	p.restart()
	require.NoError(t, p.Pay(order))
	heard := p.heard()
	require.Len(t, heard, 1)
	assert.Equal(t, sandbox.SignedAgreement{ExternalNo: "X1", Active: true, NextDay: "2026-03-20"}, p.record(string(heard[0].No)))
}

func TestATopUpNeedsItsOwnPermission(t *testing.T) {
	p := newPairing(t)
	no := p.sign(topUp)
	const refused = "ACQ.INVALID_PARAMETER"
	assert.Equal(t, refused, p.deduct(no, "N0", 1990, ""))
	assert.Equal(t, gateway.Refused, p.permit(no, "N1", 1991).Outcome)
	leave := p.permit(no, "N1", 1990)
	require.NotEmpty(t, leave.Permission)
	assert.Zero(t, leave.Trade)
	p.restart()
	assert.Equal(t, leave.Permission, p.permit(no, "N1", 1990).Permission)
	assert.Equal(t, refused, p.deduct(no, "N0", 1000, leave.Permission))
	assert.Equal(t, "paid", p.deduct(no, "N1", 1990, leave.Permission))
	assert.Equal(t, "ACQ.TRADE_HAS_SUCCESS", p.deduct(no, "N1", 1990, leave.Permission))
	assert.Equal(t, refused, p.deduct(no, "N2", 1990, leave.Permission), "used")

	old := p.permit(no, "N3", 1990).Permission
	p.clock.Advance(30 * 24 * time.Hour)
	assert.Equal(t, refused, p.deduct(no, "N3", 1990, old), "expired")
	require.NoError(t, p.UnsignInApp(no))
	ended := p.permit(no, "N4", 1990)
	assert.Equal(t, gateway.Refused, ended.Outcome)
	assert.Equal(t, gateway.RefusedAgreement, p.ours.Refusal(ended.Code))
	assert.Len(t, p.Book(), 1)
}

func (p pairing) challenge(number string, resource gateway.ResourceID) string {
	request := p.charge(gateway.MethodChallenge, number, 10)
	request.NotifyURL, request.Terms.Resource = p.merchant.URL, &gateway.Resource{ID: resource, Service: "S1", Seller: "示例"}
	return p.do(request).Trade.PayURL
}

func (p pairing) verify(header string) gateway.Result {
	proof, err := p.ours.ReadProof(header)
	require.NoError(p.t, err)
	return p.ours.VerifyProof(p.t.Context(), proof)
}

func TestAnAgentPaysAChallengeOnce(t *testing.T) {
	p := newPairing(t)
	needed := p.challenge("N1", "/report?id=1&kind=年报")
	assert.Equal(t, "ACQ.TRADE_NOT_EXIST", p.state("N1"))
	paid := read(p.client.Post(p.base+sandbox.AgentPayPath, "text/plain", strings.NewReader(needed+"\n"))) //nolint:bodyclose // read closes it
	require.Equal(t, http.StatusOK, paid.status, paid.body)
	_, err := p.PayChallenge(p.challenge("N1", "/other"))
	require.ErrorIs(t, err, sandbox.ErrChangedContent)
	p.restart()
	p.pass(2 * time.Hour)
	again, err := p.PayChallenge(needed)
	require.NoError(t, err)
	assert.Equal(t, paid.body, again)
	require.Len(t, p.Book(), 1)
	assert.Empty(t, p.received())

	verified := p.verify(again)
	tradeNo := gateway.TradeNo(p.Book()[0].TradeNo)
	assert.Equal(t, gateway.Trade{State: gateway.TradePaid, OutTradeNo: "N1", TradeNo: tradeNo, Amount: 10, Currency: money.CNY}, verified.Trade)
	assert.EqualValues(t, "/report?id=1&kind=年报", verified.Resource)
	guessed := `{"protocol":{"payment_proof":"a guess","trade_no":"` + string(tradeNo) + `"}}`
	assert.Equal(t, gateway.Refused, p.verify(base64.StdEncoding.EncodeToString([]byte(guessed))).Outcome)

	fulfilled := p.do(gateway.Request{Operation: gateway.Fulfil, TradeNo: tradeNo})
	assert.Equal(t, gateway.OK, fulfilled.Outcome)
	assert.Zero(t, fulfilled.Trade)
	assert.Equal(t, 1, p.Fulfilments("N1"))
	assert.Equal(t, gateway.Refused, p.verify(again).Outcome)
	assert.Equal(t, "TRADE_SUCCESS", p.state("N1"))
	assert.Equal(t, "Y", p.call("refund", "N1", fields{"refund_amount": "0.10", "out_request_no": "R1"})["fund_change"])
}
