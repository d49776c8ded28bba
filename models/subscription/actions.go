package subscription

import (
	"cmp"
	"context"

	"payonce/models/audit"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/payment"
	"payonce/models/problem"
)

var errEnded = problem.New(problem.Outdated, "the subscription has ended; make a new one")

// When is the moment at which a cancellation ends membership.
type When string

// The moments.
const (
	AtPeriodEnd When = "period_end"
	AtOnce      When = "now"
)

// Cancel stops renewals and ends the agreement. Once it returns, no charge is started or resent. One already
// in flight is seen through: if it is paid, it buys its period, or after AtOnce is surplus, with a refund drafted.
func (s *Service) Cancel(ctx context.Context, sub *Subscription, by audit.Actor, when When, reason string) (Dossier, error) {
	if err := input.Expect(when == AtPeriodEnd || when == AtOnce, "when", "must be period_end or now"); err != nil {
		return Dossier{}, err
	}
	d, err := s.change(ctx, sub, history.Act{Actor: by, Reason: reason}, func(c *change) error {
		if c.cancel(Cancelled); when == AtOnce && c.EndedAt == nil {
			c.end(c.EndReason)
		}
		return nil
	})
	if err != nil || !d.OrderOpen {
		return d, err
	}
	return d, s.payments.Withdraw(ctx, *d.OrderID, by)
}

// Resume takes back a cancellation, and sets how the subscription renews. Automatic offers a new agreement if one is needed.
func (s *Service) Resume(ctx context.Context, sub *Subscription, by audit.Actor, renewal Renewal) (Dossier, error) {
	channel, err := s.payments.Directory.Channel(ctx, sub.ChannelID)
	if err := cmp.Or(renewal.validate(), err); err != nil {
		return Dossier{}, err
	}
	return s.change(ctx, sub, history.Act{Actor: by}, func(c *change) error {
		if c.advance(); !c.Renewing() && !c.Resumable() {
			return errEnded
		}
		if c.Renewing() && c.covered() == (renewal == Automatic) {
			return nil
		}
		c.CancelledAt, c.EndReason, c.Agreement, c.AgreementID = nil, "", nil, nil
		c.tell(EventResumed, string(renewal))
		if renewal == Manual {
			return nil
		}
		return c.offerAgreement(channel)
	})
}

// ChangePlan sets the plan of the periods that are not yet paid. If the agreement does not cover it, a new one is offered.
func (s *Service) ChangePlan(ctx context.Context, sub *Subscription, by audit.Actor, code PlanCode, reason string) (Dossier, error) {
	plan, err := s.planOnOffer(ctx, sub.MerchantID, code)
	if err != nil {
		return Dossier{}, err
	}
	channel, err := s.payments.Directory.Channel(ctx, sub.ChannelID)
	if err := cmp.Or(err, input.Expect(plan.Product == sub.Product, "plan", "must be a plan of the same product")); err != nil {
		return Dossier{}, err
	}
	return s.change(ctx, sub, history.Act{Actor: by, Reason: reason}, func(c *change) error {
		switch c.advance(); {
		case c.NextPlan == code:
			return nil
		case !c.Renewing():
			return problem.New(problem.Outdated, "the subscription is cancelled or has ended")
		case c.OrderOpen:
			return stillPayable(&payment.Order{ID: *c.OrderID})
		case c.ReviewSince != nil:
			return errInReview
		}
		c.switchTo(plan)
		if c.Agreement.Live() && !c.covered() && c.Deductible() {
			return c.offerAgreement(channel)
		}
		return nil
	})
}

func (c *change) switchTo(plan *Plan) {
	if c.Anchor == nil {
		c.Plan, c.PaidPlan = plan.Code, plan.Code
	} else if plan.Every != c.Next.Every {
		dates := c.calendar(c.Now).changedTo(plan.Every, c.Period)
		c.Anchor, c.AnchorPeriod, c.AnchorMonths = &dates.anchor, dates.first, dates.months
	}
	// A new price needs a new notice.
	c.Next, c.NextPlan, c.Notice = plan, plan.Code, ""
	c.tell(EventPlanChanged, string(plan.Code))
}

// Finding is what staff found out about a period that the gateway would not charge for its date.
type Finding string

// The findings.
const (
	// NotCharged lets the buyer pay the period by hand.
	NotCharged Finding = "not_charged"
	// ChargedElsewhere gives the period with no order, and so with no grants.
	ChargedElsewhere Finding = "charged_elsewhere"
)

// Findings lists every Finding.
var Findings = []Finding{NotCharged, ChargedElsewhere}

// Review records what staff found out about the period that they were shown.
func (s *Service) Review(ctx context.Context, sub *Subscription, by audit.Actor, period int, finding Finding, reason string) (Dossier, error) {
	err := cmp.Or(
		input.Expect(finding == NotCharged || finding == ChargedElsewhere, "finding", "must be not_charged or charged_elsewhere"),
		input.Line("reason", reason, payment.MaxReasonLength),
	)
	if err != nil {
		return Dossier{}, err
	}
	return s.change(ctx, sub, history.Act{Actor: by, Reason: reason}, func(c *change) error {
		if c.ReviewSince == nil || c.Period != period {
			return errChanged
		}
		c.ReviewSince, c.Deductions = nil, c.policy.MaxDeductions
		c.tell(EventReviewed, string(finding))
		if finding == NotCharged || c.EndedAt != nil {
			c.allowTimeToPay()
			return nil
		}
		return c.settle(nil)
	})
}
