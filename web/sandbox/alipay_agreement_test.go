package sandbox_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/web/sandbox"
)

func TestSigningRefusesRulesThatAlipayWould(t *testing.T) {
	p := newPairing(t)
	for field, spoil := range map[string]func(*gateway.Rule){
		"execute_time":  func(r *gateway.Rule) { r.FirstDay = "2026-03-29" },
		"period":        func(r *gateway.Rule) { r.Every = clock.Interval{Unit: clock.Days, Count: 6} },
		"single_amount": func(r *gateway.Rule) { r.Amount = 0 },
	} {
		rule := monthly
		spoil(&rule)
		_, err := p.Sign(p.links(p.signing(rule)).URL)
		require.ErrorContains(t, err, field)
		request := p.charge(gateway.MethodApp, "N1", 100)
		request.Terms.Signing = new(p.signing(rule))
		require.ErrorContains(t, p.Pay(p.do(request).Trade.PayURL), field)
	}
	_, err := p.Sign(strings.Replace(p.links(p.signing(monthly)).URL, "19.90", "99.90", 1))
	require.ErrorContains(t, err, "invalid-signature")
	_, err = p.Sign(p.payURL("page.pay", "N2"))
	require.ErrorIs(t, err, sandbox.ErrUnknownLink)

	weekly := gateway.Rule{Kind: gateway.Periodic, Amount: 1, Every: clock.Interval{Unit: clock.Days, Count: 7}, FirstDay: "2026-03-31"}
	no := p.sign(weekly)
	p.SpendPeriod(no)
	assert.Equal(t, "2026-04-07", p.record(no).NextDay)
}

func TestAPeriodIsDeductedOnceInsideItsWindow(t *testing.T) {
	p := newPairing(t)
	no := p.sign(monthly)
	p.moveTo("2026-03-14")
	assert.Equal(t, wrongDate, p.deduct(no, "N1", 1990, ""))
	assert.Equal(t, "ACQ.TRADE_NOT_EXIST", p.state("N1"))
	p.moveTo("2026-03-15")
	assert.Equal(t, "ACQ.CYCLE_PAY_SINGLE_FEE_EXCEED", p.deduct(no, "N2", 1991, ""))
	p.SetAgreement(no, sandbox.AgreementNoFunds)
	assert.Equal(t, "ACQ.BUYER_BALANCE_NOT_ENOUGH", p.deduct(no, "N3", 1990, ""))
	p.SetAgreement(no, sandbox.AgreementFunded)
	assert.Equal(t, "paid", p.deduct(no, "N4", 1990, ""))
	assert.Equal(t, "ACQ.TRADE_HAS_SUCCESS", p.deduct(no, "N4", 1990, ""))
	assert.Equal(t, wrongDate, p.deduct(no, "N5", 1990, ""))
	assert.EqualValues(t, "2026-04-20", p.ask(gateway.QueryAgreement, no, "").Agreement.NextDay)

	p.moveTo("2026-04-21")
	assert.Equal(t, wrongDate, p.deduct(no, "N6", 1990, ""))
	p.moveTo("2026-05-20")
	assert.Equal(t, wrongDate, p.deduct(no, "N7", 1990, ""), "a missed window blocks the later ones")
	assert.Equal(t, gateway.Refused, p.ask(gateway.Reschedule, no, "2026-05-29").Outcome)
	for range 2 {
		assert.EqualValues(t, "2026-05-22", p.ask(gateway.Reschedule, no, "2026-05-22").Agreement.NextDay)
	}
	assert.Equal(t, gateway.Refused, p.ask(gateway.Reschedule, no, "2026-05-21").Outcome)
	p.moveTo("2026-05-22")
	assert.Equal(t, "paid", p.deduct(no, "N8", 1000, ""))
	assert.Equal(t, sandbox.SignedAgreement{ExternalNo: "X1", Active: true, NextDay: "2026-06-22", Deductions: 2}, p.record(no))

	p.SetAgreement(no, sandbox.AgreementEnded)
	assert.Equal(t, gateway.AgreementEnded, p.ask(gateway.QueryAgreement, no, "").Agreement.State)
}

func TestASlowDeductionHoldsItsPeriodUntilItEnds(t *testing.T) {
	p := newPairing(t)
	no := p.sign(monthly)
	p.moveTo("2026-03-20")
	p.SetAgreement(no, sandbox.AgreementSlow)
	assert.Equal(t, "waiting", p.deduct(no, "N1", 1990, ""))
	assert.Equal(t, "waiting", p.deduct(no, "N1", 1990, ""))
	assert.Equal(t, wrongDate, p.deduct(no, "N2", 1990, ""))
	p.call("close", "N1")
	assert.Equal(t, "waiting", p.deduct(no, "N3", 1990, ""))
	p.clock.Advance(time.Minute)
	assert.Equal(t, wrongDate, p.deduct(no, "N4", 1990, ""))
	assert.Equal(t, 1, p.record(no).Deductions)
}

func TestUnsigningInTheAppTellsOnlyTheApplicationGateway(t *testing.T) {
	const signed, unsigned = "dut_user_sign", "dut_user_unsign"
	for fault, want := range map[sandbox.NoticeFault][]string{
		sandbox.NoNoticeFault: {signed, unsigned},
		sandbox.Lost:          {signed},
		sandbox.Late:          {signed},
		sandbox.Repeated:      {signed, unsigned, unsigned, unsigned},
		sandbox.OutOfOrder:    {signed, unsigned, signed},
	} {
		p := newPairing(t)
		no := p.sign(onDemand)
		p.SetApplicationGateway(appID, p.merchant.URL)
		p.Inject(sandbox.Rule{OutTradeNo: no, Notice: fault})
		require.NoError(t, p.UnsignInApp(no))
		require.NoError(t, p.UnsignInApp(no))
		p.pass(0)
		assert.Equal(t, want, p.notified("notify_type"), fault)
		if p.pass(time.Minute); fault != sandbox.Lost {
			assert.Equal(t, gateway.AgreementEnded, p.heard()[1].State)
			assert.Equal(t, "GBK", p.notified("charset")[1])
		}
	}

	p := newPairing(t)
	require.NoError(t, p.UnsignInApp(p.sign(onDemand)))
	assert.Len(t, p.heard(), 1, "no application gateway is set")
	require.ErrorIs(t, p.UnsignInApp("other"), sandbox.ErrNotSigned)
}

func TestFaultsStrikeCallsAboutAgreementsAndProofs(t *testing.T) {
	p := newPairing(t)
	no := p.sign(topUp)
	proof, err := p.PayChallenge(p.challenge("N2", "/report"))
	require.NoError(t, err)
	for _, c := range []struct {
		operation sandbox.Operation
		loggedAs  string
		call      func() gateway.Result
	}{
		{sandbox.AgreementQuery, no, func() gateway.Result { return p.ask(gateway.QueryAgreement, no, "") }},
		{sandbox.Reschedule, "X1", func() gateway.Result { return p.ask(gateway.Reschedule, no, "2026-04-01") }},
		{sandbox.Permit, "N1", func() gateway.Result { return p.permit(no, "N1", 1990) }},
		{sandbox.Unsign, no, func() gateway.Result { return p.ask(gateway.Unsign, no, "") }},
		{sandbox.Verify, "N2", func() gateway.Result { return p.verify(proof) }},
		{sandbox.Fulfil, "N2", func() gateway.Result {
			return p.do(gateway.Request{Operation: gateway.Fulfil, TradeNo: gateway.TradeNo(p.Book()[0].TradeNo)})
		}},
	} {
		p.Inject(sandbox.Rule{Operation: c.operation, Faults: []sandbox.Fault{sandbox.Status502After}})
		assert.Equal(t, gateway.Unknown, c.call().Outcome, c.operation)
		requests := p.Requests(c.loggedAs)
		require.NotEmpty(t, requests)
		assert.Equal(t, c.operation, requests[len(requests)-1].Operation)
	}
	assert.False(t, p.record(no).Active)
	assert.Equal(t, 1, p.Fulfilments("N2"))
}

func TestAChallengeMustBeGenuineAndInTime(t *testing.T) {
	p := newPairing(t)
	needed := p.challenge("N1", "/report")
	text, err := base64.RawURLEncoding.DecodeString(needed)
	require.NoError(t, err)
	_, err = p.PayChallenge(base64.URLEncoding.EncodeToString([]byte(strings.Replace(string(text), `"0.10"`, `"0.01"`, 1))))
	require.ErrorContains(t, err, "invalid-signature")
	assert.Equal(t, http.StatusBadRequest, p.submit(p.base+sandbox.AgentPayPath, nil).status)
	late := p.challenge("N2", "/report")
	_, err = p.PayChallenge(needed)
	require.NoError(t, err)
	p.pass(time.Hour)
	_, err = p.PayChallenge(late)
	require.ErrorIs(t, err, sandbox.ErrExpired)

	p.moveTo("2026-03-10")
	billed := p.billed("2026-03-08")
	require.Len(t, billed, 1)
	assert.Contains(t, billed[0], "N1")
}

func TestABuyerSignsAndUnsignsInABrowser(t *testing.T) {
	p := newPairing(t)
	signing := p.signing(topUp)
	signing.ReturnURL = "https://shop.example/back?mine=1"
	links := p.links(signing)
	follow := func(got answer) string {
		require.Equal(t, http.StatusSeeOther, got.status)
		return strings.TrimSuffix(p.base, prefix) + got.header.Get("Location")
	}
	page := follow(p.get(links.URL, "en"))
	assert.Contains(t, p.get(page, "").body, "19.90 CNY whenever the balance is under 100.5 积分")
	assert.Contains(t, p.get(follow(p.get(p.AppCashierURL(links.QR), "zh")), "").body, "余额低于 100.5 积分 时扣款 19.90 CNY")
	assert.Empty(t, p.heard(), "looking signs nothing")

	back, err := url.Parse(p.submit(page, nil).header.Get("Location"))
	require.NoError(t, err)
	returned := back.Query()
	assert.Equal(t, "1", returned.Get("mine"))
	returned.Del("mine")
	assert.True(t, formVerifies(returned))
	no := returned.Get("agreement_no")
	assert.Contains(t, p.get(page, "").body, "<h1>Signed</h1>")

	wallet := p.base + sandbox.AgreementsPath
	assert.Contains(t, p.get(wallet, "en").body, no)
	assert.NotContains(t, p.get(follow(p.submit(wallet, url.Values{"agreement": {no}})), "en").body, no)
	assert.False(t, p.record(no).Active)
	assert.Contains(t, p.get(page, "").body, "This agreement has ended")
	assert.Contains(t, p.get(strings.Replace(page, "19.90", "1.90", 1), "").body, "isv.invalid-signature")
}
