package pages

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"payonce/models/agreement"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/models/webhook"
	"payonce/views/msg"
	"payonce/views/ui"
)

// kindLook is all that differs between the lists of the kinds of desk.Arrangement.
type kindLook struct {
	path  string
	glyph ui.Glyph
	// These title the columns whose meaning depends on the kind.
	subject, amount, milestone msg.ID
	statuses                   statusLook
	acts                       []desk.Intervention
}

type statusLook struct {
	values []desk.ArrangementStatus
	name   func(desk.ArrangementStatus) msg.ID
	tone   func(desk.ArrangementStatus) ui.Tone
}

func lookOf[Status ~string](statuses []Status, tones palette[Status]) statusLook {
	look := statusLook{
		name: func(status desk.ArrangementStatus) msg.ID { return msg.Of(Status(status)) },
		tone: func(status desk.ArrangementStatus) ui.Tone { return tones.tone(Status(status)) },
	}
	for _, status := range statuses {
		look.values = append(look.values, desk.ArrangementStatus(status))
	}
	return look
}

var kindLooks = map[desk.ArrangementKind]kindLook{
	desk.Subscriptions: {
		path: "/subscriptions", glyph: ui.Cycle, subject: "standing.plan", amount: "plans.price", milestone: "standing.next_charge",
		acts: []desk.Intervention{desk.ReviewPeriod, desk.ChangePlan, desk.CancelSubscription},
		statuses: lookOf(subscription.Statuses, palette[subscription.Status]{
			subscription.Incomplete: ui.Busy, subscription.Trialing: ui.Good, subscription.Active: ui.Good, subscription.PastDue: ui.Warn, subscription.Unpaid: ui.Warn,
		}),
	},
	desk.TopUps: {
		path: "/auto-top-ups", glyph: ui.Plus, subject: "order.subject", amount: "order.amount", milestone: "standing.last_top_up",
		acts:     []desk.Intervention{desk.PauseTopUps, desk.ResumeTopUps, desk.EndTopUps},
		statuses: lookOf(topup.Statuses, palette[topup.Status]{topup.Pending: ui.Busy, topup.Active: ui.Good, topup.Paused: ui.Warn}),
	},
	desk.Mandates: {
		path: "/mandates", glyph: ui.Shield, subject: "standing.agent", amount: "standing.used", milestone: "order.expires",
		acts:     []desk.Intervention{desk.RevokeMandate},
		statuses: lookOf(mandate.Statuses, palette[mandate.Status]{mandate.Pending: ui.Busy, mandate.Active: ui.Good}),
	},
	desk.Agreements: {
		path: "/agreements", glyph: ui.Pen, subject: "standing.kind", amount: "standing.charge_limit", milestone: "standing.signed",
		acts: []desk.Intervention{desk.Unsign},
		statuses: lookOf(agreement.Statuses, palette[agreement.Status]{
			agreement.Pending: ui.Busy, agreement.Active: ui.Good, agreement.Paused: ui.Warn, agreement.Ending: ui.Busy,
		}),
	},
	desk.Challenges: {
		path: "/payment-challenges", glyph: ui.Lock, subject: "standing.resource", amount: "order.amount", milestone: "standing.redeemed",
		statuses: lookOf(desk.ChallengeStatuses, palette[desk.ChallengeStatus]{
			desk.ChallengeOpen: ui.Busy, desk.ChallengePaid: ui.Busy, desk.ChallengeRedeemed: ui.Busy, desk.ChallengeFulfilled: ui.Good,
		}),
	},
}

// ArrangementsPath is the list of a kind.
func ArrangementsPath(kind desk.ArrangementKind) string { return kindLooks[kind].path }

// ArrangementPath is the page of a record of any desk.ArrangementKind.
func ArrangementPath[ID ~string](id ID) string {
	return ArrangementsPath(desk.ArrangementID(id).Kind()) + "/" + string(id)
}

// StatusesOf lists the statuses of a kind.
func StatusesOf(kind desk.ArrangementKind) []desk.ArrangementStatus {
	return kindLooks[kind].statuses.values
}

// InterventionsOn lists what staff can do to the records of a kind.
func InterventionsOn(kind desk.ArrangementKind) []desk.Intervention { return kindLooks[kind].acts }

// PermissionFor is ManageRenewals for what can lead to a charge or a free period. Stopping takes less.
func PermissionFor(act desk.Intervention) staff.Permission {
	if act == desk.ReviewPeriod || act == desk.ChangePlan || act == desk.ResumeTopUps {
		return staff.ManageRenewals
	}
	return staff.StopCharges
}

var happenings = slices.Concat(agreement.Happenings, subscription.Happenings, topup.Happenings, mandate.Happenings)

// isHappening reports whether an action is one on the trail of the record that is its target.
func isHappening[Action ~string](action Action) bool {
	return slices.Contains(happenings, webhook.EventType(action))
}

func arrangementStatus(ctx context.Context, a desk.Arrangement) string {
	return msg.T(ctx, kindLooks[a.ID.Kind()].statuses.name(a.Status))
}

func arrangementSubject(ctx context.Context, a desk.Arrangement) string {
	if a.ID.Kind() == desk.Agreements {
		return msg.Name(ctx, gateway.AgreementKind(a.Subject))
	}
	return a.Subject
}

func hasAmount(a desk.Arrangement) bool { return a.Amount > 0 || a.ID.Kind() == desk.Mandates }

// cnyText writes an amount of a plan, top-up or mandate, which have no other currency.
func cnyText(amount money.Amount) string { return amount.Format(money.CNY) }

func withCount(ctx context.Context, id msg.ID, count int) string {
	return msg.Fill(ctx, id, msg.Args{"Count": strconv.Itoa(count)})
}

func intervalText(ctx context.Context, every clock.Interval) string {
	switch every.Count {
	case 0:
		return ""
	case 1:
		return msg.T(ctx, map[clock.IntervalUnit]msg.ID{clock.Days: "plans.daily", clock.Months: "plans.monthly"}[every.Unit])
	}
	return withCount(ctx, msg.DetailOf(every.Unit), every.Count)
}

// happeningDetail words the code that an entry of a trail carries. Any other text is left as it is.
func happeningDetail(ctx context.Context, what webhook.EventType, detail string) string {
	if detail == "" {
		return ""
	}
	switch what {
	case agreement.EventEnded, topup.EventEnded, mandate.EventRevoked:
		return msg.Name(ctx, agreement.EndReason(detail))
	case subscription.EventCancelled, subscription.EventEnded:
		return msg.Name(ctx, subscription.EndReason(detail))
	case subscription.EventUpcoming, subscription.EventResumed:
		return msg.Name(ctx, subscription.Renewal(detail))
	case subscription.EventReviewed:
		return msg.Name(ctx, subscription.Finding(detail))
	case topup.EventPaused:
		return msg.Name(ctx, topup.PauseReason(detail))
	case subscription.EventStarted, subscription.EventRenewed, subscription.EventRefunded:
		return msg.Fill(ctx, "standing.period_no", msg.Args{"Count": detail})
	case subscription.EventSkipped:
		return msg.Fill(ctx, "standing.skipped", msg.Args{"Count": detail})
	default:
		return detail
	}
}

// buyerLink matches a link to a buyer's page, however often it has been escaped to go inside another link.
var buyerLink = regexp.MustCompile(strings.ReplaceAll(`(/pay/)([a-z-]+/)?[A-Za-z0-9]{20,}`, "/", `(?:\\*/|%(?:25)*2[Ff])`))

// payload is ui.Payload without the links that act for a customer. An order's own link can lead back to
// a subscription's, so it too is kept from those who may not stop charges.
func payload(ctx context.Context, label msg.ID, text string) templ.Component {
	return ui.Payload(label, buyerLink.ReplaceAllStringFunc(text, func(link string) string {
		parts := buyerLink.FindStringSubmatch(link)
		if parts[2] == "" && ui.Can(ctx, staff.StopCharges) {
			return link
		}
		return parts[1] + parts[2] + "***"
	}))
}
