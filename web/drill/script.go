package drill

import (
	"fmt"
	"math/rand/v2"

	"payonce/models/money"
)

// Kind is a way of buying.
type Kind string

// The kinds.
const (
	Deduction Kind = "deduction"
	QR        Kind = "qr"
	// Abandoned is a QR code that nobody pays, and Unreachable a deduction that never gets through. Both must expire.
	Abandoned   Kind = "abandoned"
	Unreachable Kind = "unreachable"
	// Subscription is a first payment and one renewal.
	Subscription Kind = "subscription"
	TopUp        Kind = "top_up"
	Agent        Kind = "agent_purchase"
	Proof        Kind = "http_402"
)

const (
	// credits is what every payment but a Proof grants.
	credits = 1000
	// expiryLead is how many orders take about as long as an expiry. Those that must expire are placed so long before the end, or first.
	expiryLead = 10_000
)

var (
	// mix is in thousandths; the rest are deductions. Reordering it changes what every seed means.
	mix = []struct {
		kind  Kind
		share int
	}{{QR, 120}, {Subscription, 5}, {TopUp, 5}, {Agent, 5}, {Proof, 10}, {Abandoned, 3}, {Unreachable, 2}}
	prices = []money.Amount{990, 1990, 4990, 9900}
)

// intent is one thing that one customer means to buy, however many requests and order numbers it takes.
// Its name is the customer's, and the subject that the gateway sees.
type intent struct {
	name   string
	kind   Kind
	amount money.Amount
	// refund is how much of it is asked back.
	refund money.Amount
	// tokens is the size of each usage event, if it reports any.
	tokens int64

	// announced means that its merchant takes webhooks.
	announced bool
	// doubleClick sends each request twice at once. freshNumber orders again under another number.
	doubleClick, freshNumber bool
	// forged posts a false notice of payment. redelivered has staff deliver it again. chats calls the model relay.
	forged, redelivered, chats bool

	outcome
}

// outcome is what the merchant's side saw of an intent.
type outcome struct {
	// failure is an answer that the docs do not allow, or a wait that ran out.
	failure error
	// paidByBuyer, refundApproved, usageReported and replied mark the steps that were reached.
	paidByBuyer, refundApproved, usageReported, replied bool
}

// charges is how many payments the customer agreed to.
func (i *intent) charges() int {
	if i.kind == Subscription {
		return 2
	}
	return 1
}

func (o Options) script() []intent {
	dice := rand.New(rand.NewPCG(o.Seed, 0))
	intents := make([]intent, o.Orders)
	for n := range intents {
		// The first orders are one of each sort, so that even a small drill has them all.
		sample := n - len(mix)
		chance := func(share float64, place int) bool { return dice.Float64() < share || sample == place }
		i := intent{name: fmt.Sprintf("c%07d", n), kind: o.kindOf(n, dice), amount: prices[dice.IntN(len(prices))]}
		i.doubleClick, i.chats = chance(0.05, 0), chance(0.01, 1)
		if chance(0.02, 2) {
			i.tokens = 1 + dice.Int64N(1000)
		}
		if i.kind == Deduction || i.kind == QR {
			i.announced = dice.Float64() < 0.05 && o.full()
			i.forged, i.redelivered = chance(o.FaultRate/10, 3), chance(0.01, 4)
			i.freshNumber = chance(0.03, 5) && i.kind == Deduction
			if chance(0.02, 6) {
				i.refund = i.amount / money.Amount(1+dice.IntN(2))
			}
		}
		i.forged = i.forged || i.kind == Abandoned
		intents[n] = i
	}
	return intents
}

func (o Options) kindOf(n int, dice *rand.Rand) Kind {
	kind, roll := Deduction, dice.IntN(1000)
	for _, part := range mix {
		if roll >= 0 && roll < part.share {
			kind = part.kind
		}
		roll -= part.share
	}
	expiresInTime := o.full() && (n < len(mix) || n < o.Orders-expiryLead)
	switch {
	case n < len(mix):
		kind = mix[n].kind
	case n < 2*len(mix):
		kind = Deduction
	}
	if (kind == Abandoned || kind == Unreachable) && !expiresInTime {
		return Deduction
	}
	return kind
}

// blows gives the blows by the order at whose start they fall.
func (o Options) blows() map[int][]blow {
	dice := rand.New(rand.NewPCG(o.Seed, 1))
	blows := map[int][]blow{}
	add := func(next blow) {
		at := o.Orders/10 + dice.IntN(o.Orders*8/10+1)
		blows[at] = append(blows[at], next)
	}
	add((*drill).crashDatabase)
	if o.FaultRate > 0 {
		add((*drill).cutOffGateway)
	}
	for range o.Kills {
		add(killServer(dice.IntN(serverCount)))
	}
	return blows
}
