package shop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"payonce/models/challenge"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/models/webhook"
)

// Counter is a page of the shop on which a visitor stays one customer.
type Counter string

// The counters.
const (
	Subscribing Counter = "subscription"
	ToppingUp   Counter = "top-up"
	Delegating  Counter = "agent"
	Challenging Counter = "402"
)

// Counters lists every Counter.
var Counters = []Counter{Subscribing, ToppingUp, Delegating, Challenging}

// Path is the counter's page, and takes its errands.
func (c Counter) Path() string { return Path + "/" + string(c) }

// ClockPath takes a Leap, and leads back to the counter.
func (c Counter) ClockPath() string { return c.Path() + "/clock" }

// AfreshPath makes the visitor a new customer.
func (c Counter) AfreshPath() string { return c.Path() + "/afresh" }

// Errand is a button at a counter.
type Errand string

// The errands.
const (
	Subscribe   Errand = "subscribe"
	StartTrial  Errand = "start_trial"
	PayAndSign  Errand = "pay_and_sign"
	EmptyWallet Errand = "empty_wallet"
	FillWallet  Errand = "fill_wallet"

	OfferTopUp Errand = "offer_top_up"
	SignTopUp  Errand = "sign_top_up"
	UseCredits Errand = "use_credits"
	UseUp      Errand = "use_up"

	OfferMandate   Errand = "offer_mandate"
	ConfirmMandate Errand = "confirm_mandate"
	BuySmall       Errand = "buy_small"
	BuyLarge       Errand = "buy_large"
	BuyInLoop      Errand = "buy_in_loop"

	AskResource  Errand = "ask_resource"
	PayChallenge Errand = "pay_challenge"
	Redeem       Errand = "redeem"
	RedeemAgain  Errand = "redeem_again"
	RedeemOther  Errand = "redeem_other"
)

// Leap is a way to move the demo's clock forward.
type Leap string

// The leaps.
const (
	AnHour    Leap = "hour"
	ADay      Leap = "day"
	AMonth    Leap = "month"
	ToRenewal Leap = "renewal"
)

var leaps = []Leap{AnHour, ADay, AMonth, ToRenewal}

// Call is a request to PayOnce and its answer, so many Times in a row.
type Call struct {
	Request       string
	Status, Times int
	Refusal       problem.Code
	Detail        string
}

// Webhook is an event that the shop has accepted.
type Webhook struct {
	ID   string
	Type webhook.EventType
	At   time.Time
}

// Walk is how far one 402 has got.
type Walk struct {
	Challenge *challenge.ChallengeView
	Proof     string
	// Redeemed is the latest answer to the proof.
	Redeemed *challenge.Redeemed
}

// Standing is what a counter shows a customer. Each counter fills in its own records.
type Standing struct {
	Counter  Counter
	Customer ledger.Customer
	// Key is new each time that the page is shown, and makes two presses of a button one.
	Key       string `json:"-"`
	WalletURL string

	// Now is the demo's time, to the minute. NextRenewal is zero if none is planned.
	Now, NextRenewal time.Time
	Moving           bool

	Calls    []Call
	Webhooks []Webhook

	Subscription *subscription.SubscriptionView
	Membership   subscription.Membership
	Periods      []subscription.Period
	TopUp        *topup.TopUpView
	Credits      decimal.Decimal
	Mandate      *mandate.MandateView
	Purchases    []mandate.PurchaseView
	Walk         Walk
}

// Revision changes whenever the page would.
func (s Standing) Revision() string {
	shown, _ := json.Marshal(s) // it holds nothing that JSON cannot
	digest := sha256.Sum256(shown)
	return fmt.Sprintf("%x", digest[:8])
}

// errands are those that make sense now, the likeliest first.
func (s Standing) errands() []Errand {
	switch s.Counter {
	case Subscribing:
		return s.subscriptionErrands()
	case ToppingUp:
		return s.topUpErrands()
	case Delegating:
		return s.agentErrands()
	default:
		return s.Walk.errands()
	}
}

func (s Standing) subscriptionErrands() []Errand {
	switch sub := s.Subscription; {
	case sub == nil || sub.Status == subscription.Ended:
		return []Errand{Subscribe, StartTrial}
	case sub.Status == subscription.Incomplete:
		return []Errand{PayAndSign}
	case sub.Renewal == subscription.Automatic:
		return []Errand{EmptyWallet, FillWallet}
	}
	return nil
}

func (s Standing) topUpErrands() []Errand {
	switch {
	case s.TopUp == nil || s.TopUp.Status == topup.Ended:
		return []Errand{OfferTopUp}
	case s.TopUp.Status == topup.Pending:
		return []Errand{SignTopUp}
	}
	return []Errand{UseCredits, UseUp}
}

func (s Standing) agentErrands() []Errand {
	switch {
	case s.Mandate == nil:
		return []Errand{OfferMandate}
	case s.Mandate.Status == mandate.Pending:
		return []Errand{ConfirmMandate, BuySmall}
	case s.Mandate.Status == mandate.Active:
		return []Errand{BuySmall, BuyLarge, BuyInLoop}
	}
	return []Errand{OfferMandate, BuySmall}
}

func (w Walk) errands() []Errand {
	switch {
	case w.Challenge == nil:
		return []Errand{AskResource}
	case w.Proof == "":
		return []Errand{PayChallenge, AskResource}
	case w.Redeemed == nil:
		return []Errand{Redeem, RedeemOther}
	}
	return []Errand{RedeemAgain, RedeemOther, AskResource}
}

// buyerURL is the customer's own page for the counter's record, if there is one.
func (s Standing) buyerURL() string {
	switch {
	case s.Subscription != nil:
		return s.Subscription.StatusURL
	case s.TopUp != nil:
		return s.TopUp.StatusURL
	case s.Mandate != nil:
		return s.Mandate.StatusURL
	}
	return ""
}

// consoleList is a list in the console.
type consoleList string

var consoleLists = map[Counter][]consoleList{
	Subscribing: {"subscriptions", "plans", "agreements"},
	ToppingUp:   {"auto-top-ups", "agreements"},
	Delegating:  {"mandates", "agreements"},
	Challenging: {"payment-challenges"},
}
