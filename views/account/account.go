// Package account holds a buyer's pages for what outlives one order: an agreement, a subscription, an auto top-up or a mandate.
package account

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/a-h/templ"

	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/input"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/views/msg"
	"payonce/views/ui"
)

// Page is any of these pages.
type Page interface {
	// Revision changes whenever the page would.
	Revision() string
	Show() templ.Component
}

// Frame is what every page has.
type Frame struct {
	Merchant, Contact string
	// Number is the merchant's for the record, and BackURL is where its page links back to.
	Number, BackURL string
	Now             time.Time
}

// Action ends the path that a form posts to.
type Action string

// The actions.
const (
	Unsign  Action = "unsign"
	Pay     Action = "pay"
	Cancel  Action = "cancel"
	Resume  Action = "resume"
	Renew   Action = "renew"
	Pause   Action = "pause"
	Confirm Action = "confirm"
	Approve Action = "approve"
	Decline Action = "decline"
	Revoke  Action = "revoke"
)

func (a Action) path(ctx context.Context) string { return ui.VisitOf(ctx).Here.Path + "/" + string(a) }

// RefusedParam carries the code of a refusal to the page after the action.
const RefusedParam = "refused"

var refusals = map[problem.Code]msg.ID{
	problem.OrderInProgress:    "myrefusal.in_progress",
	problem.NeedsReview:        "myrefusal.in_review",
	problem.RecentlyPaid:       "myrefusal.recently_paid",
	problem.AgreementNotActive: "myrefusal.no_agreement",
	problem.MandateNotActive:   "myrefusal.no_mandate",
	problem.BeyondMandate:      "myrefusal.beyond_mandate",
	problem.TooManyRequests:    "myrefusal.busy",
	problem.Invalid:            "myrefusal.not_offered",
	problem.GatewayUnavailable: "myrefusal.held_back",
	problem.Stopped:            "myrefusal.held_back",
	problem.Unavailable:        "myrefusal.unfinished",
}

// refusal is the sentence for the last action's refusal, if there was one.
func refusal(ctx context.Context) string {
	code := problem.Code(ui.Param(ctx, RefusedParam))
	if id, known := refusals[code]; known {
		return msg.T(ctx, id)
	} else if code != "" {
		return msg.T(ctx, "myrefusal.outdated")
	}
	return ""
}

// A page asks for news often while a gateway may bring some, and seldom while only a person or an agent can.
const often, seldom, never = 2 * time.Second, 15 * time.Second, time.Duration(0)

func paceFor(signed *agreement.Agreement, chargeOpen bool, otherwise time.Duration) time.Duration {
	if chargeOpen || statusOf(signed) == agreement.Pending || statusOf(signed) == agreement.Ending {
		return often
	}
	return otherwise
}

func statusOf(signed *agreement.Agreement) agreement.Status {
	if signed == nil {
		return ""
	}
	return signed.Status
}

// revisionOf digests a record's state with that of its agreement and its charges.
func revisionOf[State any](state State, signed *agreement.Agreement, charges []desk.BuyerCharge) string {
	parts := []string{input.Digest(state), string(statusOf(signed))}
	for _, charge := range charges {
		parts = append(parts, string(charge.Stage))
	}
	return input.Digest(parts)
}

// state is a short message with its tone.
type state struct {
	tone ui.Tone
	says msg.ID
}

var (
	confirming = state{ui.Busy, "mine.confirming"}
	notCharged = state{ui.Quiet, "mine.not_charged"}
	paid       = state{ui.Good, "mine.paid"}
	refunded   = state{ui.Quiet, "mine.refunded"}
	partRefund = state{ui.Quiet, "mine.partly_refunded"}
)

func stateOf(charge desk.BuyerCharge) state {
	switch charge.Stage {
	case desk.StagePayable:
		return state{ui.Busy, "mine.payable"}
	case desk.StagePaid, desk.StageDelivering:
		return paid
	case desk.StageClosed, desk.StageFailed:
		return notCharged
	case desk.StageWithdrawn, desk.StageSuperseded:
		return state{ui.Quiet, "mine.closed"}
	case desk.StageReview:
		return state{ui.Warn, "mine.in_review"}
	case desk.StageKept:
		return state{ui.Warn, "mine.kept"}
	case desk.StageRefunding:
		return state{ui.Busy, "mine.refunding"}
	case desk.StagePartlyRefunded:
		return partRefund
	case desk.StageRefunded, desk.StageReturned:
		return refunded
	default:
		return confirming
	}
}

func anyConfirming(charges []desk.BuyerCharge) bool {
	return slices.ContainsFunc(charges, func(c desk.BuyerCharge) bool { return stateOf(c) == confirming })
}

func orderPath(token payment.StatusToken) string { return payment.Links("").Status(token) }

func price(amount money.Amount) string { return amount.Format(money.CNY) }

func day(at time.Time) string { return string(clock.DayOf(at)) }

func minute(at time.Time) string { return at.In(clock.Business).Format("2006-01-02 15:04") }

var datePattern = regexp.MustCompile(`\d{4}-\d\d-\d\d( \d\d:\d\d)?`)

// sentence shows text with each date kept on one line.
func sentence(text string) templ.Component {
	return templ.Raw(datePattern.ReplaceAllString(templ.EscapeString(text), "<time>$0</time>"))
}

// minuteOf is empty for no moment.
func minuteOf(at *time.Time) string {
	if at == nil {
		return ""
	}
	return minute(*at)
}

func every(ctx context.Context, interval clock.Interval) string {
	one, several := msg.ID("mine.every_month"), msg.ID("mine.every_months")
	if interval.Unit == clock.Days {
		one, several = "mine.every_day", "mine.every_days"
	}
	if interval.Count == 1 {
		return msg.T(ctx, one)
	}
	return msg.Fill(ctx, several, msg.Args{"Count": strconv.Itoa(interval.Count)})
}
