package drill

import (
	"errors"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
)

// cleanCase is a purchase of 19.90 that was half refunded, with 30 tokens of usage and a model call of 7.
func cleanCase() (*intent, *record) {
	return &intent{
			name: "c", kind: Deduction, amount: 1990, refund: 995, tokens: 10, chats: true, announced: true,
			outcome: outcome{refundApproved: true, usageReported: true, replied: true},
		}, &record{
			taken: []movement{{"T1", 1990}}, returned: []movement{{"T1", 995}}, answers: []int64{7, 7},
			orders:  []storedOrder{{ID: "o1", OutTradeNo: "T1", Amount: 1990, RefundedAmount: 995, Paid: true, Announcements: 1}},
			credits: decimal.NewFromInt(500), tokens: decimal.NewFromInt(allowance - 37),
		}
}

func TestTheJudgeCountsEachPlantedBreachInItsColumn(t *testing.T) {
	type scene struct {
		*intent
		r *record
		e *evidence
	}
	secondOrder := func(s scene) {
		s.r.taken, s.r.credits = append(s.r.taken, movement{"T2", 1990}), decimal.NewFromInt(1500)
		s.r.orders = append(s.r.orders, storedOrder{ID: "o2", OutTradeNo: "T2", Amount: 1990, Paid: true, Announcements: 1})
	}
	spend := func(tokens int64) func(scene) {
		return func(s scene) { s.r.tokens = decimal.NewFromInt(allowance - tokens) }
	}
	for name, c := range map[string]struct {
		plant func(scene)
		want  Errors
	}{
		"nothing":                    {func(scene) {}, Errors{}},
		"a second order number":      {secondOrder, Errors{ChargedTwice: 1}},
		"a renewal":                  {func(s scene) { s.kind = Subscription; secondOrder(s) }, Errors{}},
		"one number charged twice":   {func(s scene) { s.r.taken = append(s.r.taken, s.r.taken[0]) }, Errors{ChargedTwice: 1, TakenNotPaid: 1, WrongGrants: 1}},
		"a payment never found":      {func(s scene) { s.r.orders[0].Paid, s.r.orders[0].Announcements = false, 0 }, Errors{TakenNotPaid: 1}},
		"a charge of nobody's":       {func(s scene) { s.e.of("other").taken = s.r.taken }, Errors{TakenNotPaid: 1}},
		"another amount":             {func(s scene) { s.r.orders[0].Amount++ }, Errors{TakenNotPaid: 1, PaidNotTaken: 1}},
		"a grant too many":           {func(s scene) { s.r.credits = decimal.NewFromInt(1500) }, Errors{WrongGrants: 1}},
		"no grant":                   {func(s scene) { s.r.credits = decimal.Zero }, Errors{WrongGrants: 1}},
		"a second refund":            {func(s scene) { s.r.returned = append(s.r.returned, s.r.returned[0]) }, Errors{RefundedTwice: 1, WrongGrants: 1}},
		"a refund never approved":    {func(s scene) { s.refundApproved = false }, Errors{WrongRefunds: 1}},
		"a refund never recorded":    {func(s scene) { s.r.orders[0].RefundedAmount = 0 }, Errors{WrongRefunds: 1}},
		"an event counted twice":     {spend(47), Errors{UsageMiscounted: 1}},
		"both model tries charged":   {spend(44), Errors{UsageMiscounted: 1}},
		"a reply never charged":      {spend(30), Errors{UsageMiscounted: 1}},
		"a reply that awaits review": {func(s scene) { s.r.callInReview = true; spend(30)(s) }, Errors{}},
		"no webhook":                 {func(s scene) { s.r.orders[0].Announcements = 0 }, Errors{WrongWebhooks: 1}},
		"two webhook ids":            {func(s scene) { s.r.orders[0].Announcements = 2 }, Errors{WrongWebhooks: 1}},
		"a forgery acknowledged":     {func(s scene) { s.e.forgeriesAccepted = 1 }, Errors{ForgeriesAccepted: 1}},
		"an open order":              {func(s scene) { s.e.unfinished = []string{"c"} }, Errors{LeftOpen: 1}},
		"a refused request":          {func(s scene) { s.failure = errors.New("422") }, Errors{FailedRequests: 1}},
		"a discrepancy":              {func(s scene) { s.e.discrepancies = []string{"c"} }, Errors{OpenDiscrepancies: 1}},
		"a breach":                   {func(s scene) { s.e.breaches = []string{"c"} }, Errors{VerifyBreaches: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			i, r := cleanCase()
			e := &evidence{records: map[string]*record{i.name: r}}
			c.plant(scene{i, r, e})
			verdict := judge([]intent{*i}, e)
			assert.Equal(t, c.want, verdict.Errors)
			assert.Equal(t, c.want == Errors{}, verdict.Clean())
		})
	}
}

func TestASeedDecidesTheScript(t *testing.T) {
	options := Options{Seed: 1, Orders: fullRun, FaultRate: 0.3, Kills: 50}
	script := options.script()
	assert.Equal(t, script, options.script())
	kinds := map[Kind]bool{}
	for _, i := range script {
		kinds[i.kind] = true
	}
	assert.Len(t, kinds, len(mix)+1)

	options.Seed++
	assert.NotEqual(t, script, options.script())
	for _, options.Orders = range []int{1, 2, 9, fullRun} {
		dealt := 0
		for at, blows := range options.blows() {
			assert.Less(t, at, options.Orders)
			dealt += len(blows)
		}
		assert.Equal(t, 52, dealt)
	}
}
