// Package gateway is the port that every payment gateway stands behind.
// Nothing outside a gateway's own sub-package names its fields or codes.
package gateway

import (
	"context"
	"net/http"
	"time"

	"payonce/models/money"
)

// Gateway speaks one gateway's protocol for one merchant account.
type Gateway interface {
	Inspector
	Biller
	// Supports reports whether the gateway takes this method in this currency.
	Supports(Method, money.Currency) bool
	// Compose writes a request's business content. It is stored before the call,
	// and a resend carries it byte for byte.
	Compose(Request) Content
	// Call makes at most one network request, and reports whatever happened as a Result.
	Call(context.Context, Request, Content) Result
	// ReadNotice verifies a notification's signature, app and seller. Its error is a *Rejection;
	// the Notice then holds only the payload and what the message claims, for the log.
	ReadNotice(header http.Header, body []byte) (Notice, error)
	// ReadReturn verifies the query string that a buyer's browser comes back with.
	// Its error is a *Rejection.
	ReadReturn(rawQuery string) (OutTradeNo, error)
	// RefundPace is how slowly the gateway must be asked about refunds.
	RefundPace() RefundPace
	// Answer is the reply that ends a notification's redelivery or, if not accepted, asks for it.
	Answer(accepted bool) Answer
}

// Kind names a gateway's protocol, such as "alipay".
type Kind string

// OutTradeNo is our number for a trade.
type OutTradeNo string

// TradeNo is the gateway's number for a trade.
type TradeNo string

// AgreementNo is the gateway's number for a buyer's consent to deductions.
type AgreementNo string

// Method is the way a buyer pays.
type Method string

// The methods. MethodAgreement is a deduction, made with no buyer present. MethodChallenge is an agent's, over HTTP 402.
const (
	MethodQR        Method = "qr"
	MethodPage      Method = "page"
	MethodWap       Method = "wap"
	MethodApp       Method = "app"
	MethodAgreement Method = "agreement"
	MethodChallenge Method = "challenge"
)

// Methods lists those that a merchant may order by. A challenge is made only with its resource.
var Methods = []Method{MethodQR, MethodPage, MethodWap, MethodApp, MethodAgreement}

// Operation is what a call asks of the gateway.
type Operation string

// The operations.
const (
	Charge      Operation = "charge"
	Query       Operation = "query"
	Close       Operation = "close"
	Refund      Operation = "refund"
	RefundQuery Operation = "refund_query"
	// Permit asks leave for a top-up's deduction. It moves no money, and is safe to repeat.
	Permit Operation = "permit"
	// Verify checks an agent's proof. It goes through ProofTaker, since the order is known only from its answer.
	Verify Operation = "verify"
	// Fulfil tells the gateway that a challenge's resource was handed over. It is safe to repeat.
	Fulfil Operation = "fulfil"
)

// Operations lists every Operation.
var Operations = []Operation{Charge, Query, Close, Refund, RefundQuery, Permit, Verify, Fulfil}

// Request is one operation on one trade. Query and Close read only OutTradeNo;
// Refund and RefundQuery read that and the RefundRequest; Permit, that, the AgreementNo and the Amount; Fulfil, the TradeNo.
type Request struct {
	Operation  Operation
	OutTradeNo OutTradeNo
	// TradeNo, on a query, picks one of the trades that share an OutTradeNo.
	TradeNo     TradeNo
	Method      Method
	Amount      money.Amount
	Subject     string
	ExpiresAt   time.Time
	AgreementNo AgreementNo
	NotifyURL   string
	// ReturnURL is where the browser goes after paying; QuitURL, after giving up.
	ReturnURL string
	QuitURL   string

	Terms Terms
	// Permission is the answer to Permit, for the charge that follows.
	Permission Permission

	Refund RefundRequest
}

// Terms are what some charges carry beyond a plain payment.
type Terms struct {
	// Signing makes a MethodApp charge sign an agreement too.
	Signing *Signing `json:"signing,omitempty"`
	// Resource goes with MethodChallenge.
	Resource *Resource `json:"resource,omitempty"`
	// NeedsPermission marks a deduction that must follow a Permit.
	NeedsPermission bool `json:"needs_permission,omitempty"`
}

// Permission is the gateway's leave for one deduction.
type Permission string

// Content is the exact business content of a request, in the gateway's format. It holds no secret.
type Content string

// TradeState is what the gateway says of a trade.
type TradeState string

// The trade states.
const (
	// TradeAbsent is a verified "no such trade". The trade may still appear until it expires.
	TradeAbsent TradeState = "absent"
	// TradeOffered means a link was issued; the gateway may not know the trade until it is opened.
	TradeOffered TradeState = "offered"
	// TradeWaiting means the trade exists and is unpaid.
	TradeWaiting TradeState = "waiting"
	// TradePaid means money was taken, whether or not it has been refunded since.
	TradePaid TradeState = "paid"
	// TradeClosed means the trade ended and money was never taken.
	TradeClosed TradeState = "closed"
)

// Trade is a verified statement about one trade.
type Trade struct {
	State      TradeState
	OutTradeNo OutTradeNo
	// TradeNo, Amount and Currency are always set on a paid trade.
	TradeNo  TradeNo
	Amount   money.Amount
	Currency money.Currency
	// Refunded is the total returned so far, where the statement tells it.
	Refunded money.Amount
	// RefundNo is set if the statement was made because of one refund, and names it.
	RefundNo RefundNo
	// PaidAt is zero if the gateway gave no time.
	PaidAt time.Time
	// Payer is the buyer's account as the gateway gave it. Whoever shows it must mask it.
	Payer string
	// PayURL is the QR text, link or app string of an offered trade.
	PayURL string
}
