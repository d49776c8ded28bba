package drill

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"payonce/models/money"
)

const maxExamples = 20

// Errors are the columns that must all be zero.
type Errors struct {
	ChargedTwice      int `json:"charged_twice"`
	TakenNotPaid      int `json:"taken_not_paid"`
	PaidNotTaken      int `json:"paid_not_taken"`
	WrongGrants       int `json:"wrong_grants"`
	RefundedTwice     int `json:"refunded_twice"`
	WrongRefunds      int `json:"wrong_refunds"`
	UsageMiscounted   int `json:"usage_miscounted"`
	WrongWebhooks     int `json:"wrong_webhooks"`
	ForgeriesAccepted int `json:"forgeries_accepted"`
	LeftOpen          int `json:"left_open"`
	FailedRequests    int `json:"failed_requests"`
	OpenDiscrepancies int `json:"open_discrepancies"`
	VerifyBreaches    int `json:"verify_breaches"`
}

// Clean reports whether every column is zero.
func (e Errors) Clean() bool { return e == Errors{} }

// Verdict is what the books show.
type Verdict struct {
	Errors
	// Examples describe the first errors.
	Examples []string `json:"examples,omitempty"`
	// Payments and Refunds are the rows in the gateway's book, and PaymentsByKind divides the first.
	Payments       int          `json:"payments"`
	PaymentsByKind map[Kind]int `json:"payments_by_kind"`
	Refunds        int          `json:"refunds"`
	// Unpaid counts the purchases for which nothing was taken.
	Unpaid      int `json:"unpaid"`
	FoundByBill int `json:"found_by_bill"`
	// CallsInReview counts the model calls that were cut short, and wait uncharged for staff.
	CallsInReview int `json:"model_calls_in_review"`
}

func (v *Verdict) count(column *int, format string, args ...any) {
	*column++
	if len(v.Examples) < maxExamples {
		v.Examples = append(v.Examples, fmt.Sprintf(format, args...))
	}
}

// judge holds PayOnce's records to the gateway's and the provider's, intent by intent.
func judge(intents []intent, e *evidence) Verdict {
	v := Verdict{PaymentsByKind: map[Kind]int{}, FoundByBill: e.foundByBill, Errors: Errors{ForgeriesAccepted: e.forgeriesAccepted}}
	meant := make(map[string]bool, len(intents))
	for n := range intents {
		i, r := &intents[n], e.of(intents[n].name)
		meant[i.name] = true
		if i.failure != nil {
			v.count(&v.FailedRequests, "%s (%s): %v", i.name, i.kind, i.failure)
		}
		v.judgePayments(i, r)
		v.judgeRefunds(i, r)
		v.judgeGrants(i, r)
		v.judgeUsage(i, r)
	}
	for name, r := range e.records {
		if !meant[name] && len(r.taken) > 0 {
			v.count(&v.TakenNotPaid, "%q was charged, and is no purchase of the drill", name)
		}
	}
	for column, found := range map[*int][]string{&v.LeftOpen: e.unfinished, &v.OpenDiscrepancies: e.discrepancies, &v.VerifyBreaches: e.breaches} {
		for _, description := range found {
			v.count(column, "%s", description)
		}
	}
	return v
}

func (v *Verdict) judgePayments(i *intent, r *record) {
	v.Payments += len(r.taken)
	v.PaymentsByKind[i.kind] += len(r.taken)
	if len(r.taken) == 0 {
		v.Unpaid++
	}
	if len(r.taken) > i.charges() || total(r.taken) > i.amount*money.Amount(i.charges()) {
		v.count(&v.ChargedTwice, "%s (%s) was charged %d times, %s in all", i.name, i.kind, len(r.taken), total(r.taken).Decimal())
	}
	unmatched := slices.Clone(r.taken)
	for _, order := range r.orders {
		if i.announced && order.Announcements != map[bool]int{true: 1}[order.Paid] {
			v.count(&v.WrongWebhooks, "%s: %s had %d order.paid webhooks", i.name, order.ID, order.Announcements)
		}
		if !order.Paid {
			continue
		}
		if at := slices.Index(unmatched, movement{order.OutTradeNo, order.Amount}); at >= 0 {
			unmatched = slices.Delete(unmatched, at, at+1)
		} else {
			v.count(&v.PaidNotTaken, "%s: %s is paid, and not in the gateway's book", i.name, order.ID)
		}
	}
	for _, taken := range unmatched {
		v.count(&v.TakenNotPaid, "%s (%s): the gateway took %s under %s, and no order is paid by it", i.name, i.kind, taken.amount.Decimal(), taken.number)
	}
}

func (v *Verdict) judgeRefunds(i *intent, r *record) {
	v.Refunds += len(r.returned)
	var approved, recorded money.Amount
	if i.refundApproved {
		approved = i.refund
	}
	for _, order := range r.orders {
		recorded += order.RefundedAmount
	}
	switch returned := total(r.returned); {
	case len(r.returned) > 1:
		v.count(&v.RefundedTwice, "%s was refunded %d times", i.name, len(r.returned))
	case returned != approved || returned != recorded:
		v.count(&v.WrongRefunds, "%s: %s approved, %s returned, %s recorded", i.name, approved.Decimal(), returned.Decimal(), recorded.Decimal())
	}
}

// judgeGrants expects credit in proportion to the money that the gateway kept.
func (v *Verdict) judgeGrants(i *intent, r *record) {
	var due int64
	if i.kind != Proof {
		due = credits * int64(total(r.taken)-total(r.returned)) / int64(i.amount)
	}
	if !r.credits.Equal(decimal.NewFromInt(due)) {
		v.count(&v.WrongGrants, "%s (%s) has %s credits, and paid for %d", i.name, i.kind, r.credits, due)
	}
}

// judgeUsage expects each event once, and at most one of the provider's replies: exactly one if the customer got it.
func (v *Verdict) judgeUsage(i *intent, r *record) {
	if !i.usageReported && !i.chats {
		return
	}
	forCall := decimal.NewFromInt(allowance - usageEvents*i.tokens).Sub(r.tokens)
	right := slices.ContainsFunc(r.answers, func(tokens int64) bool { return forCall.Equal(decimal.NewFromInt(tokens)) })
	if r.callInReview {
		v.CallsInReview++
	}
	if forCall.IsZero() {
		right = !i.replied || r.callInReview
	}
	if !right {
		v.count(&v.UsageMiscounted, "%s was charged %s tokens beyond its events; the provider's replies had %v", i.name, forCall, r.answers)
	}
}

func total(movements []movement) (sum money.Amount) {
	for _, moved := range movements {
		sum += moved.amount
	}
	return sum
}
