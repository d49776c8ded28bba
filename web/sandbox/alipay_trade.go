package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"payonce/models/money"
)

// The simulator has one buyer.
const (
	buyerID      = "2088722000000001"
	buyerLogonID = "buy***@sandbox.example"
)

type tradeStatus string

const (
	// statusOffered is ours, not Alipay's: with no buyer attached, the API denies that the trade exists.
	statusOffered  tradeStatus = ""
	statusWaiting  tradeStatus = "WAIT_BUYER_PAY"
	statusSuccess  tradeStatus = "TRADE_SUCCESS"
	statusFinished tradeStatus = "TRADE_FINISHED"
	// statusClosed is unpaid and closed, or paid and fully refunded.
	statusClosed tradeStatus = "TRADE_CLOSED"
)

func (s tradeStatus) paid() bool { return s == statusSuccess || s == statusFinished }

// trade is one seller's order number. It holds the latest offer until a buyer takes one up.
// The functions in this file run inside change, except review.
type trade struct {
	offer
	TradeNo                     string
	Status                      tradeStatus
	CreatedAt, PaidAt, ClosedAt time.Time
	// PaysAt is when a slow deduction goes through.
	PaysAt time.Time
	// Refunds includes those still running. Refunded does not, and RefundNo and RefundedAt are of
	// the last one paid.
	Refunds    []*refund
	Refunded   money.Amount
	RefundedAt time.Time
	RefundNo   string
	// Duplicate marks a trade made by PayAgain, which only its trade_no can find.
	Duplicate bool
	Agent     *agentPayment `json:",omitempty"`
}

func (a *Alipay) sellersTrade(sellerID, outTradeNo string) *trade {
	for _, t := range a.byNumber[outTradeNo] {
		if t.SellerID == sellerID {
			return t
		}
	}
	return nil
}

func (a *Alipay) index(t *trade) {
	a.trades[t.TradeNo] = t
	if !t.Duplicate {
		a.byNumber[t.OutTradeNo] = append(a.byNumber[t.OutTradeNo], t)
	}
}

// tradeFor returns the trade under an offer's number, and the reason if the offer cannot be paid.
func (a *Alipay) tradeFor(terms offer, now time.Time) (*trade, error) {
	t := a.sellersTrade(terms.SellerID, terms.OutTradeNo)
	if t == nil {
		t = &trade{offer: terms, TradeNo: newTradeNo(terms, 0, now), CreatedAt: now}
		a.index(t)
		a.historyOf(t.OutTradeNo).Subject = t.Subject
	}
	a.catchUp(t, now)
	switch {
	case t.Status.paid():
		return t, ErrAlreadyPaid
	case t.PaidAt.IsZero() && reached(terms.ExpiresAt, now), t.Status == statusOffered && reached(terms.ScanBy, now):
		return t, ErrExpired
	case t.Status == statusClosed:
		return t, ErrClosed
	case t.Status == statusOffered:
		t.offer = terms
	case t.content != terms.content:
		return t, ErrChangedContent
	case t.AgreementNo != terms.AgreementNo:
		return t, errOtherBuyer
	}
	return t, nil
}

// newTradeNo derives Alipay's 28 digits, so that a seeded run gives the same numbers again.
// earlier counts the payments already taken under the order number.
func newTradeNo(terms offer, earlier int, now time.Time) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", terms.SellerID, terms.OutTradeNo))
	serial := binary.BigEndian.Uint64(digest[:]) + uint64(earlier)
	return fmt.Sprintf("%s22%018d", compactDate(now), serial%1e18)
}

// attachBuyer brings the trade into existence, if it is only offered.
func (a *Alipay) attachBuyer(t *trade, now time.Time) {
	if t.Status != statusOffered {
		return
	}
	t.Status, t.CreatedAt = statusWaiting, now
	if t.ExpiresAt.IsZero() {
		t.ExpiresAt = now.Add(t.Life)
	}
}

// wait leaves a trade waiting for its buyer. Only an expiry that notifies needs a timer; the
// others are noticed when someone next looks.
func (a *Alipay) wait(t *trade, now time.Time) {
	opened := t.Status == statusOffered
	a.attachBuyer(t, now)
	if opened && products[t.Method].mobile {
		a.schedule(task{Due: t.ExpiresAt, Review: t.TradeNo})
	}
}

func (a *Alipay) takePayment(t *trade, at time.Time) {
	a.attachBuyer(t, at)
	t.Status, t.PaidAt = statusSuccess, at
	if a.apps[t.AppID].NoRefunds {
		t.Status = statusFinished
	}
	a.book.take(Payment{AppID: t.AppID, OutTradeNo: t.OutTradeNo, TradeNo: t.TradeNo, Amount: t.Amount, PaidAt: at})
	a.notify(t, at)
	a.applyToAgreement(t, at)
}

func (a *Alipay) closeTrade(t *trade, at time.Time) { a.endTrade(t, statusClosed, at) }

func (a *Alipay) endTrade(t *trade, status tradeStatus, at time.Time) {
	t.Status, t.ClosedAt = status, at
	if products[t.Method].mobile {
		a.notify(t, at)
	}
}

// catchUp applies the slow refunds that have come due, or else the slow payment or the expiry,
// whichever came first.
func (a *Alipay) catchUp(t *trade, now time.Time) {
	switch {
	case t.Status != statusWaiting:
		a.payDueRefunds(t, now)
	case reached(t.PaysAt, now) && t.PaysAt.Before(t.ExpiresAt):
		a.takePayment(t, t.PaysAt)
	case reached(t.ExpiresAt, now):
		a.closeTrade(t, t.ExpiresAt)
	}
}

func (a *Alipay) review(ctx context.Context, tradeNo string) {
	_ = a.change(ctx, func(now time.Time) error { // catching up cannot fail
		if t := a.trades[tradeNo]; t != nil {
			a.catchUp(t, now)
		}
		return nil
	})
}
