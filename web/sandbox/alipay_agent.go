package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"payonce/models/money"
)

// AgentPayPath is PayChallenge over HTTP, under BaseURL. POST the value of a Payment-Needed header as the
// whole body. A 200's body is the value for Payment-Proof; a 400's is the reason. Both are plain text.
const AgentPayPath = "/agent/pay"

// agentPayment is what a trade paid over HTTP 402 has besides.
type agentPayment struct {
	ResourceID, Proof, Session string
	Fulfilments                int
}

type headerParts struct {
	Protocol map[string]string `json:"protocol"`
	Method   map[string]string `json:"method"`
}

// PayChallenge pays as an agent would, and returns the value of its Payment-Proof header. A repeat takes
// nothing and gives the same proof. Nobody is notified. Its errors include ErrExpired and ErrChangedContent.
func (a *Alipay) PayChallenge(paymentNeeded string) (proofHeader string, err error) {
	terms, resourceID, err := a.readChallenge(paymentNeeded)
	if err != nil {
		return "", err
	}
	err = a.change(context.Background(), func(now time.Time) error {
		t, err := a.tradeFor(terms, now)
		switch {
		case err == nil:
			t.Agent = &agentPayment{ResourceID: resourceID, Proof: rand.Text(), Session: base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
			a.takePayment(t, now)
		case !errors.Is(err, ErrAlreadyPaid) || t.Agent == nil:
			return err
		case t.content != terms.content || t.Agent.ResourceID != resourceID:
			return ErrChangedContent
		}
		proofHeader = base64.URLEncoding.EncodeToString(must(json.Marshal(headerParts{
			Protocol: map[string]string{"payment_proof": t.Agent.Proof, "trade_no": t.TradeNo},
			Method:   map[string]string{"client_session": t.Agent.Session},
		})))
		return nil
	})
	return proofHeader, err
}

func (a *Alipay) readChallenge(header string) (terms offer, resourceID string, err error) {
	var needed headerParts
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(header), "="))
	if err != nil || json.Unmarshal(text, &needed) != nil {
		return terms, "", badParameter("Payment-Needed")
	}
	protocol, seller := needed.Protocol, needed.Method
	app, found := a.app(seller["seller_app_id"])
	if !found {
		return terms, "", errUnknownApp
	}
	signed := url.Values{"sign": {protocol["seller_signature"]}}
	for name, part := range map[string]map[string]string{
		"amount": protocol, "currency": protocol, "out_trade_no": protocol, "pay_before": protocol, "resource_id": protocol,
		"goods_name": seller, "seller_id": seller, "service_id": seller,
	} {
		if part[name] == "" {
			return terms, "", badParameter(name)
		}
		signed.Set(name, part[name])
	}
	terms = offer{
		content: content{
			Method: methodChallenge, AppID: app.ID, Amount: positiveAmount(json.Number(protocol["amount"])),
			Subject: seller["goods_name"], TimeExpire: protocol["pay_before"],
		},
		SellerID: app.SellerID, OutTradeNo: protocol["out_trade_no"],
	}
	terms.ExpiresAt, err = time.Parse(time.RFC3339, terms.TimeExpire)
	switch {
	case protocol["seller_sign_type"] != signType || !signedBy(app.PublicKey, signed):
		err = errSignature
	case err != nil:
		err = badParameter("pay_before")
	case seller["seller_id"] != app.SellerID || protocol["seller_unique_id"] != app.SellerID || seller["seller_unique_id_key"] != "seller_id":
		err = badParameter("seller_id")
	case terms.Amount == 0 || protocol["currency"] != string(money.CNY):
		err = badParameter("amount")
	case !outTradeNoForm.MatchString(terms.OutTradeNo):
		err = badParameter("out_trade_no")
	}
	return terms, protocol["resource_id"], err
}

func (a *Alipay) serveAgent(w http.ResponseWriter, r *http.Request) {
	needed, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBody))
	var proof string
	if err == nil {
		proof, err = a.PayChallenge(string(needed))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, proof) // an agent that has left can ask again
}

// Fulfilments counts the confirmations of fulfilment that were carried out under a number, repeats included.
func (a *Alipay) Fulfilments(outTradeNo string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	count := 0
	for _, t := range a.byNumber[outTradeNo] {
		count += cmp.Or(t.Agent, &agentPayment{}).Fulfilments
	}
	return count
}

func (a *Alipay) agentTrade(o order, now time.Time) (*trade, error) {
	if o.biz.TradeNo == "" {
		return nil, badParameter("trade_no")
	}
	t, err := a.namedTrade(o, now)
	if err == nil && t.Agent == nil {
		return nil, ErrNoTrade
	}
	return t, err
}

// verifyProof finds a proof active until its trade is fulfilled, or refunded in full.
func (a *Alipay) verifyProof(o order, now time.Time) (node, error) {
	t, err := a.agentTrade(o, now)
	if err != nil {
		return node{}, err
	}
	if o.biz.Proof != t.Agent.Proof || o.biz.Session != t.Agent.Session {
		return node{}, errFalseProof
	}
	return node{
		TradeNo: t.TradeNo, OutTradeNo: t.OutTradeNo, Amount: t.Amount.Decimal(), ResourceID: t.Agent.ResourceID,
		Active: new(t.Status.paid() && t.Agent.Fulfilments == 0),
	}, nil
}

func (a *Alipay) confirmFulfilment(o order, now time.Time) (node, error) {
	t, err := a.agentTrade(o, now)
	if err != nil {
		return node{}, err
	}
	t.Agent.Fulfilments++
	return node{TradeNo: t.TradeNo}, nil
}
