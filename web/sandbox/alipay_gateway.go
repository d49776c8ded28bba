package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"time"
)

const (
	gatewayPath    = "/gateway.do"
	maxRequestBody = 1 << 20
	// noAmount is what Alipay's own sandbox reports as received for a paid trade.
	noAmount = "0.00"
)

// order is an authenticated request.
type order struct {
	envelope
	app App
	biz bizContent
}

// serverMethods are the APIs that a merchant's server calls. They run inside change.
var serverMethods = map[method]struct {
	operation Operation
	run       func(*Alipay, order, time.Time) (node, error)
}{
	methodPrecreate: {Charge, (*Alipay).precreate},
	methodDeduct:    {Charge, (*Alipay).deduct},
	methodQuery:     {Query, (*Alipay).query},
	methodClose:     {Close, (*Alipay).close},

	methodRefund:      {Refund, (*Alipay).refund},
	methodRefundQuery: {RefundQuery, (*Alipay).queryRefund},

	methodBillQuery: {BillQuery, (*Alipay).queryBill},

	methodAgreementQuery: {AgreementQuery, (*Alipay).queryAgreement},
	methodUnsign:         {Unsign, (*Alipay).unsign},
	methodReschedule:     {Reschedule, (*Alipay).reschedule},
	methodPermit:         {Permit, (*Alipay).permit},
	methodVerify:         {Verify, (*Alipay).verifyProof},
	methodFulfil:         {Fulfil, (*Alipay).confirmFulfilment},
}

func (a *Alipay) serveGateway(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c := call{Query: r.URL.RawQuery, Body: string(body)}
	e := readEnvelope(c.Query, c.Body)
	if e.method().opensInBrowser() {
		a.serveLink(w, r, e)
		return
	}
	if e.method() == methodSign {
		a.showSigning(w, r, e)
		return
	}
	c.Request = a.describe(e)
	a.serveCall(w, r, c)
}

func (a *Alipay) describe(e envelope) Request {
	biz, _ := e.content() // a malformed request is logged too, with whatever could be read
	a.mu.Lock()
	defer a.mu.Unlock()
	if named := a.trades[biz.TradeNo]; named != nil {
		biz.OutTradeNo = named.OutTradeNo
	}
	if e.method() == methodPermit {
		biz.OutTradeNo = biz.RequestNo
	}
	if g := a.signed[cmp.Or(biz.AgreementNo, biz.Agreement.No)]; g != nil {
		biz.ExternalNo = g.ExternalNo
	}
	return Request{
		OutTradeNo: cmp.Or(biz.OutTradeNo, biz.ExternalNo, biz.AgreementNo), Agreement: biz.ExternalNo,
		Subject: biz.Subject, Operation: serverMethods[e.method()].operation,
		Method: string(e.method()), BizContent: e.text("biz_content"),
	}
}

func (a *Alipay) answer(ctx context.Context, c call) reply {
	e := readEnvelope(c.Query, c.Body)
	api, known := serverMethods[e.method()]
	if !known {
		return a.replyTo(e, enrolledApp{}, node{}, errUnknownCall)
	}
	var result node
	app, err := a.accept(ctx, e, func(o order, now time.Time) (err error) {
		result, err = api.run(a, o, now)
		return err
	})
	return a.replyTo(e, app, result, err)
}

// accept authenticates a request and runs it inside change.
func (a *Alipay) accept(ctx context.Context, e envelope, run func(order, time.Time) error) (enrolledApp, error) {
	app, err := a.authenticate(e)
	if err != nil {
		return app, err
	}
	biz, err := e.content()
	if err != nil {
		return app, err
	}
	return app, a.change(ctx, func(now time.Time) error { return run(order{e, app.App, biz}, now) })
}

func (a *Alipay) refuse(c call, as faultAnswer) reply {
	e := readEnvelope(c.Query, c.Body)
	app, _ := a.app(e.params.Get("app_id"))
	return a.replyTo(e, app, node{}, faultedRefusals[as])
}

func (a *Alipay) precreate(o order, now time.Time) (node, error) {
	terms, err := readOffer(o, now)
	if err != nil {
		return node{}, err
	}
	if _, err := a.tradeFor(terms, now); err != nil {
		return node{}, err
	}
	token := rand.Text()
	a.offers[token] = terms
	return node{OutTradeNo: terms.OutTradeNo, QRCode: a.options.BaseURL + cashierPath + token}, nil
}

func (a *Alipay) query(o order, now time.Time) (node, error) {
	t, err := a.namedTrade(o, now)
	if err != nil {
		return node{}, err
	}
	result := t.summary()
	result.TradeStatus, result.SendPayDate = t.Status, formatTime(t.PaidAt)
	return result, nil
}

func (a *Alipay) close(o order, now time.Time) (node, error) {
	t, err := a.namedTrade(o, now)
	if err != nil {
		return node{}, err
	}
	if t.Status != statusWaiting {
		return node{}, ErrTradeStatus
	}
	a.closeTrade(t, now)
	return node{OutTradeNo: t.OutTradeNo, TradeNo: t.TradeNo}, nil
}

// namedTrade finds the seller's trade. An order that no buyer has opened is not one yet.
func (a *Alipay) namedTrade(o order, now time.Time) (*trade, error) {
	var t *trade
	switch {
	case o.biz.TradeNo != "":
		t = a.trades[o.biz.TradeNo]
	case o.biz.OutTradeNo != "":
		t = a.sellersTrade(o.app.SellerID, o.biz.OutTradeNo)
	default:
		return nil, badParameter("out_trade_no")
	}
	if t == nil || t.SellerID != o.app.SellerID || t.Status == statusOffered {
		return nil, ErrNoTrade
	}
	a.catchUp(t, now)
	return t, nil
}

func (t *trade) summary() node {
	return node{
		OutTradeNo: t.OutTradeNo, TradeNo: t.TradeNo, TotalAmount: t.Amount.Decimal(),
		ReceiptAmount: noAmount, BuyerPayAmount: noAmount, BuyerLogonID: buyerLogonID, BuyerUserID: buyerID,
	}
}
