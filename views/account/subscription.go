package account

import (
	"context"
	"slices"
	"strconv"
	"time"

	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/subscription"
	"payonce/views/msg"
	"payonce/views/ui"
)

// Subscription is a subscriber's page.
type Subscription struct {
	Frame
	Sub subscription.Dossier
	// Plan is the one in force. NextStart is when the period to be paid begins, if that is known.
	Plan      *subscription.Plan
	NextStart *time.Time
	// Charges are the latest orders, newest first.
	Charges []desk.BuyerCharge
	Periods []desk.BuyerPeriod
	// Methods are the ways to pay by hand. CanRenew means that the channel and the plan allow automatic renewal.
	Methods  []gateway.Method
	CanRenew bool
	// WindowDays is how long before its due date the agreement lets a deduction be made.
	WindowDays int
}

// Revision implements Page.
func (p Subscription) Revision() string { return revisionOf(p.Sub.State, p.Sub.Agreement, p.Charges) }

func (p Subscription) pace() time.Duration {
	if p.InReview() {
		return seldom
	}
	return paceFor(p.Sub.Agreement, p.Sub.OrderOpen, never)
}

// InReview reports whether staff must first find out whether the period is paid.
func (p Subscription) InReview() bool {
	return p.Sub.ReviewSince != nil || slices.ContainsFunc(p.Charges, func(c desk.BuyerCharge) bool {
		return c.Purpose.Part == p.Sub.Period && c.Stage == desk.StageReview
	})
}

// latest is the newest order, or has none.
func (p Subscription) latest() desk.BuyerCharge {
	if len(p.Charges) == 0 {
		return desk.BuyerCharge{}
	}
	return p.Charges[0]
}

// inDoubt reports whether an order that the buyer cannot go on to pay may yet turn out paid.
func (p Subscription) inDoubt() bool { return p.Sub.OrderOpen && p.latest().Stage != desk.StagePayable }

func (p Subscription) lapsed() bool { return p.Sub.PaidUntil != nil && !p.Now.Before(*p.Sub.PaidUntil) }

// trialOver reports whether the trial has run out and its first charge, which is not late, is still to come.
func (p Subscription) trialOver() bool {
	s := p.Sub
	return p.lapsed() && s.Status == subscription.Trialing && s.Automatic && s.EntitledUntil(p.Now) != nil
}

func (p Subscription) awaitsTrial() bool {
	return p.Sub.Status == subscription.Incomplete && p.Sub.TrialDays > 0
}

// mayPay reports whether to offer payment by hand: never beside a doubt, nor before a deduction has had its turn.
func (p Subscription) mayPay() bool {
	s := p.Sub
	return s.Payable(p.Now) && !s.OrderOpen && !p.InReview() && (s.NextChargeAt == nil || s.Deductions > 0 || (p.lapsed() && !p.trialOver()))
}

// payingEarly reports whether the period is so far off that a button in plain view would be pressed by mistake.
func (p Subscription) payingEarly() bool {
	return p.Sub.Anchor != nil && p.Sub.Notice == "" && p.Sub.Deductions == 0 && !p.lapsed()
}

func (p Subscription) state() state {
	switch s := p.Sub; {
	case s.Status == subscription.Ended:
		return state{ui.Quiet, "mysub.ended"}
	case s.CancelledAt != nil:
		return state{ui.Quiet, "mysub.cancelled"}
	case p.InReview() || p.inDoubt():
		return state{ui.Busy, "mysub.confirming"}
	case p.awaitsTrial():
		return state{ui.Busy, "mysub.awaits_trial"}
	case s.Status == subscription.Incomplete:
		return state{ui.Busy, "mysub.incomplete"}
	case s.EntitledUntil(p.Now) == nil && p.lapsed():
		return state{ui.Warn, "mysub.unpaid"}
	case p.lapsed() && !p.trialOver():
		return state{ui.Warn, "mysub.past_due"}
	case s.Status == subscription.Trialing:
		return state{ui.Good, "mysub.trialing"}
	}
	return state{ui.Good, "mysub.active"}
}

var endings = map[subscription.EndReason]msg.ID{
	subscription.Cancelled: "mysub.ended_cancelled", subscription.Unsigned: "mysub.ended_unsigned", subscription.Refunded: "mysub.ended_refunded",
	subscription.NotRenewed: "mysub.ended_not_renewed", subscription.NeverStarted: "mysub.ended_never_started",
}

// membership says what the buyer has, and until when.
func (p Subscription) membership() msg.ID {
	switch s := p.Sub; {
	case s.EndedAt != nil:
		return endings[s.EndReason]
	case p.awaitsTrial():
		return "mysub.trial_terms"
	case s.PaidUntil == nil:
		return "mysub.starts_when_paid"
	case p.trialOver():
		return "mysub.trial_over"
	case p.lapsed() && s.EntitledUntil(p.Now) != nil:
		return "mysub.grace"
	case p.lapsed():
		return "mysub.ran_out"
	case s.EntitledUntil(p.Now) == nil:
		return "mysub.gap"
	case s.CancelledAt != nil:
		return "mysub.remains"
	case s.Status == subscription.Trialing:
		return "mysub.trial_until"
	}
	return "mysub.paid_until"
}

// heed is why the buyer must not pay now, if there is a reason.
func (p Subscription) heed() msg.ID {
	deduction := p.latest().Order != nil && p.latest().Deduction()
	switch {
	case p.InReview():
		return "mysub.in_review"
	case !p.inDoubt():
		return ""
	case deduction && !p.Sub.Renewing():
		return "mysub.in_flight"
	case deduction:
		return "mysub.deduction_unknown"
	}
	return "mysub.payment_unknown"
}

// news is how the latest deduction ended, where the buyer would not expect it.
func (p Subscription) news() msg.ID {
	s, last := p.Sub, p.latest()
	if last.Order == nil || !last.Deduction() || p.heed() != "" {
		return ""
	}
	unpaid := stateOf(last) == notCharged && last.Purpose.Part == s.Period
	switch {
	case last.Stage == desk.StageReleased:
		return "mysub.released"
	case unpaid && s.Renewing():
		return "mysub.refused"
	case unpaid && s.CancelledAt != nil:
		return "mysub.in_flight_unpaid"
	case s.CancelledAt != nil && stateOf(last) == paid && last.SettledAt.After(*s.CancelledAt):
		return "mysub.in_flight_paid"
	}
	return ""
}

// next says what will be charged, and when.
func (p Subscription) next() msg.ID {
	switch s := p.Sub; {
	case !s.Renewing() || s.Anchor == nil || s.OrderOpen || p.InReview():
		return ""
	case s.NextChargeAt != nil:
		return "mysub.next_charge"
	}
	return "mysub.no_next_charge"
}

// whySign introduces a pending agreement.
func (p Subscription) whySign() msg.ID {
	switch s := p.Sub; {
	case s.Anchor == nil && s.TrialDays == 0:
		return "mysub.sign_besides"
	case s.Agreements > 1 && s.NextPlan != s.PaidPlan:
		return "mysub.sign_again"
	}
	return "mysub.sign_to_renew"
}

// signEmphasis lets a payment that is due come first.
func (p Subscription) signEmphasis() ui.Emphasis {
	if p.Sub.OrderOpen || (p.mayPay() && !p.payingEarly()) {
		return ui.Ordinary
	}
	return ui.Primary
}

func (p Subscription) cancelHint() msg.ID {
	if p.Sub.PaidUntil == nil || p.lapsed() {
		return "mysub.cancel_ends"
	}
	return "mysub.cancel_keeps"
}

// unsettled are the orders that no period accounts for.
func (p Subscription) unsettled() []desk.BuyerCharge {
	return slices.DeleteFunc(slices.Clone(p.Charges), desk.BuyerCharge.Settled)
}

func (p Subscription) say(ctx context.Context, id msg.ID) string {
	s := p.Sub
	args := msg.Args{
		"Merchant": p.Merchant, "Plan": s.Next.Name, "Amount": price(s.Next.Amount), "Every": every(ctx, s.Next.Every),
		"Until": minuteOf(s.PaidUntil), "Grace": minuteOf(s.GraceUntil), "From": minuteOf(s.EntitledFrom), "Ended": minuteOf(s.EndedAt),
		"ChargeAt": minuteOf(s.NextChargeAt), "Start": minuteOf(p.NextStart), "PayBy": minuteOf(s.PayBy),
		"Days": strconv.Itoa(s.TrialDays), "TrialEnd": day(p.Now.AddDate(0, 0, s.TrialDays)),
	}
	if last := p.latest(); last.Order != nil {
		args["Tried"] = price(last.Amount)
	}
	return msg.Fill(ctx, id, args)
}

func (p Subscription) rule(ctx context.Context) string {
	rule := p.Sub.Agreement.Rule
	return msg.Fill(ctx, "mysub.rule", msg.Args{
		"Merchant": p.Merchant, "Amount": price(rule.Amount), "Every": every(ctx, rule.Every),
		"First": string(rule.FirstDay), "Window": strconv.Itoa(p.WindowDays),
	})
}

func periodState(period desk.BuyerPeriod) state {
	switch {
	case period.Refunded >= period.Amount:
		return refunded
	case period.Refunded > 0:
		return partRefund
	}
	return paid
}

// PayMethods are those that a buyer can choose on the page, if the channel has them.
var PayMethods = []gateway.Method{gateway.MethodWap, gateway.MethodQR}

var payLabels = map[gateway.Method]msg.ID{gateway.MethodWap: "mysub.pay_on_phone", gateway.MethodQR: "mysub.pay_by_code"}
