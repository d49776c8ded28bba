package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/web/sandbox"
)

const (
	qr        = gateway.MethodQR
	page      = gateway.MethodPage
	wap       = gateway.MethodWap
	inApp     = gateway.MethodApp
	deduction = gateway.MethodAgreement

	everydayOrders = 36
	everydaySeed   = 2026
)

var (
	noFault = sandbox.Rule{}
	paid    = becomes(payment.Paid)
	// bought is an order that is made and, if it needs its buyer, paid.
	bought = []step{create, buy, paid}
)

// scripted shows each status of an order and of a refund, and each kind of task on the console's home. The slowest come first.
var scripted = []scenario{
	{"out-of-resends", deduction, sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.ResetBefore}, Forever: true},
		[]step{create, needs(payment.ResendsExhausted)}},
	{"refund-reply-lost", qr, noFault, paidThen(
		fromNowOn(sandbox.Rule{Operation: sandbox.Refund, Faults: []sandbox.Fault{sandbox.LoseReply}, Notice: sandbox.Lost}),
		supportAsks(2, "服务中断半天，按半价补偿"), refundEnds(refund.Unconfirmed))},
	{"webhook-failing", qr, noFault, []step{refuseWebhooks(math.MaxInt), create, buy, paid}},
	{"webhook-retried", wap, noFault, []step{refuseWebhooks(1), create, buy, paid}},
	{"reply-lost", deduction, unannounced(sandbox.LoseReply), bought},
	{"request-lost", deduction, onCharge(sandbox.LoseRequest), bought},
	{"request-late", deduction, onCharge(sandbox.LandLate), bought},
	{"throttled", qr, onCharge(sandbox.Status429Before), bought},
	{"throttled-for-an-hour", deduction, sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.Status429Before}, RetryAfter: time.Hour},
		[]step{create, needs(payment.ResendsExhausted)}},
	{"notification-lost", qr, onNotice(sandbox.Lost), bought},
	{"notification-repeated", page, onNotice(sandbox.Repeated), bought},
	{"notification-out-of-order", inApp, onNotice(sandbox.OutOfOrder), bought},
	{"notification-forged", qr, noFault, []step{create, scan, forgeNotification}},
	{"pending", page, noFault, []step{create, becomes(payment.Pending)}},
	{"closed", qr, noFault, []step{create, scan, withdraw}},
	{"no-funds", deduction, noFault, []step{emptyWallet, create, becomes(payment.Failed)}},
	{"parameter-error", qr, onCharge(sandbox.ParameterError), []step{create, becomes(payment.Failed)}},
	{"channel-misconfigured", qr, noFault, []step{useRetiredChannel, create, becomes(payment.Failed)}},
	{"paid-after-close", page, noFault, []step{create, withdraw, pay, paid}},
	{"paid-twice", qr, noFault, []step{create, withdraw, buyReplacement, pay, underReview}},
	{"wrong-amount", page, noFault, []step{create, payOneYuanLess, underReview}},
	{"unknown-order", page, noFault, []step{payWithNoOrder}},
	{"refunded-in-portal", wap, noFault, []step{create, buy, paid, refundInPortal(1), becomes(payment.Refunded)}},
	{"half-refunded-in-portal", qr, noFault, []step{create, buy, paid, refundInPortal(2)}},
	{"refund-requested", qr, noFault, paidThen(supportAsks(2, "买家误购，申请退还未使用的部分"))},
	{"refund-above-threshold", page, noFault, []step{sellDearest, create, buy, paid, merchantAsks("The customer's project was cancelled")}},
	{"refund-rejected", wap, noFault, paidThen(merchantAsks("Changed their mind"), financeRejects("已超过七天退款期限"))},
	{"refund-partial", qr, noFault, paidThen(supportAsks(4, "Several generations failed"), refundEnds(refund.Succeeded))},
	{"refund-whole", deduction, noFault, paidThen(merchantAsks("续费前已取消订阅"), refundEnds(refund.Succeeded))},
	{"refund-no-funds", inApp, noFault, paidThen(supportAsks(1, "Bought the wrong plan"), refundLacksFunds)},
	// The gateway stops answering, so the first refund stays unconfirmed and the second waits behind it.
	{"refund-unconfirmed", qr, noFault, paidThen(
		fromNowOn(sandbox.Rule{Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true}),
		supportAsks(2, "重复购买了同类套餐"), refundEnds(refund.Unconfirmed), supportAsks(4, "The rest of the unused share"), financeApproves)},
}

func paidThen(steps ...step) []step { return slices.Concat(bought, steps) }

func onCharge(fault sandbox.Fault) sandbox.Rule {
	return sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{fault}}
}

func onNotice(fault sandbox.NoticeFault) sandbox.Rule { return sandbox.Rule{Notice: fault} }

// unannounced also loses the notification, which would otherwise tell PayOnce before it had to ask.
func unannounced(fault sandbox.Fault) sandbox.Rule {
	rule := onCharge(fault)
	rule.Notice = sandbox.Lost
	return rule
}

func scenarios() []scenario {
	return slices.Concat(scripted, hardCases, usageScenarios, everyday())
}

// everyday is ordinary trade under a seeded plan of faults. The plan is dealt here, order by
// order, because the sandbox's own would strike a newcomer's orders too.
func everyday() []scenario {
	dice := rand.New(rand.NewPCG(everydaySeed, 0))
	callFaults := []sandbox.Fault{
		sandbox.LoseRequest, sandbox.LoseReply, sandbox.ResetAfter, sandbox.Status408After, sandbox.Status429Before,
		sandbox.Status502After, sandbox.Status503Before, sandbox.SystemErrorAfter, sandbox.RateLimited, sandbox.BadSignature,
	}
	noticeFaults := []sandbox.NoticeFault{sandbox.Lost, sandbox.Repeated, sandbox.Late, sandbox.Early, sandbox.OutOfOrder}
	orders := make([]scenario, everydayOrders)
	for i := range orders {
		faults := onCharge(everyOther(dice, callFaults))
		faults.Notice = everyOther(dice, noticeFaults)
		orders[i] = scenario{scenarioName(fmt.Sprintf("A%d", 10001+i)), gateway.Methods[i%len(gateway.Methods)], faults, bought}
	}
	return orders
}

// everyOther deals one of the faults half of the time, and otherwise none.
func everyOther[Fault sandbox.Fault | sandbox.NoticeFault](dice *rand.Rand, faults []Fault) Fault {
	if dealt := dice.IntN(2 * len(faults)); dealt < len(faults) {
		return faults[dealt]
	}
	return ""
}
