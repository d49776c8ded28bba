package subscription

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/history"
	"payonce/models/input"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

var (
	errChanged  = problem.New(problem.Outdated, "the subscription has changed since; read it again")
	errInReview = problem.New(problem.NeedsReview, "the gateway says that this period may already have been charged; staff must look first")
	errOverCaps = problem.New(problem.TooManyRequests, "the customer's periodic deductions have reached the gateway's cap")
)

// step is the engine's: it brings the subscription up to date, and starts the deduction that is due.
func (s *Service) step(ctx context.Context, id string) error {
	sub, err := s.Subscription(ctx, ID(id))
	if err != nil {
		return err
	}
	engine := history.Act{Actor: payment.TheEngine}
	claimTime := s.payments.Policy.ClaimTime()
	d, err := s.change(ctx, sub, engine, func(c *change) error { c.putOff = claimTime; return nil })
	if err != nil || d.NextChargeAt == nil || d.NextChargeAt.After(s.payments.Clock.Now()) {
		return err
	}
	switch err = s.deduct(ctx, d); {
	case errors.Is(err, errOverCaps):
		// It waits as after a refusal, and uses up no try.
		_, err = s.change(ctx, sub, engine, func(c *change) error { c.DeductedAt = &c.Now; return nil })
	case problem.CodeOf(err) != "":
		s.payments.Log.Info("renewal not started", "subscription_id", id, "why", err)
		// The waits grow, or in an outage the renewals would use up the channel's rate limit.
		_, err = s.change(ctx, sub, engine, func(c *change) error {
			overdue := c.Now.Sub(c.calendar(c.Now).firstTry(c.Period))
			c.putOff = max(claimTime, min(overdue, longestPutOff))
			return nil
		})
	}
	return err
}

func (s *Service) deduct(ctx context.Context, d Dossier) error {
	signed, err := s.agreements.Confirm(ctx, *d.AgreementID)
	if err != nil {
		return err
	}
	if err := s.agreements.MoveTo(ctx, signed, d.calendar(s.payments.Clock.Now()).dueDay(d.Period)); err != nil {
		return err
	}
	_, _, err = s.try(ctx, d, account.Caller{Actor: payment.TheEngine}, payment.OrderRequest{Method: gateway.MethodAgreement, AgreementNo: signed.No})
	return err
}

// PayRequest asks for an order with which the buyer pays a period.
type PayRequest struct {
	Period    int            `json:"period" example:"2" doc:"The next.period that the buyer was shown, so that a repeat cannot pay a further one."`
	Method    gateway.Method `json:"method" enum:"qr,page,wap,app" example:"qr" doc:"app also signs an agreement that is pending."`
	ExpiresIn *int           `json:"expires_in,omitempty"`
}

func checkMethod(method gateway.Method) error {
	return input.Expect(method != gateway.MethodAgreement && slices.Contains(gateway.Methods, method), "method", "must be qr, page, wap or app")
}

// Pay makes an order for the buyer to pay. While one can be paid, or once one has settled the period, that one is returned.
// It is refused while any other is open or could still be paid.
func (s *Service) Pay(ctx context.Context, caller account.Caller, sub *Subscription, request PayRequest) (order *payment.Order, created bool, err error) {
	if err := checkMethod(request.Method); err != nil {
		return nil, false, err
	}
	if request.Period != sub.Period {
		order, err = store.One[payment.Order](s.payments.DB.With(ctx).Where(
			"id = (SELECT settled_by FROM subscription_periods WHERE subscription_id = ? AND no = CAST(? AS bigint))", sub.ID, request.Period),
			problem.New(problem.Outdated, fmt.Sprintf("the period to be paid is %d", sub.Period)))
		return order, false, err
	}
	if sub.OrderOpen {
		if order, err = s.payments.Order(ctx, *sub.OrderID); err != nil {
			return nil, false, err
		}
		if order.Purpose.Part != sub.Period || order.Deduction() || !order.Status.Open() || order.CloseWanted {
			return nil, false, stillPayable(order)
		}
		return order, false, nil
	}
	d, err := s.Dossier(ctx, sub)
	if err != nil {
		return nil, false, err
	}
	order, created, err = s.try(ctx, d, caller, payment.OrderRequest{Method: request.Method, ExpiresIn: request.ExpiresIn})
	if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code == problem.IdempotencyConflict {
		// Another try took this one's number.
		return nil, false, stillPayable(&payment.Order{ID: payment.OrderID(refusal.OrderID)})
	}
	return order, created, err
}

func stillPayable(order *payment.Order) error {
	return &problem.Error{
		Code: problem.OrderInProgress, OrderID: string(order.ID),
		Message: "an earlier order of this subscription may yet be paid; nothing else can be done about the period until its outcome is known",
	}
}

// try makes the period's next order. Its number is derived, so two callers who saw the same state make one order.
func (s *Service) try(ctx context.Context, d Dossier, caller account.Caller, request payment.OrderRequest) (_ *payment.Order, _ bool, err error) {
	if caller.Merchant, err = s.payments.Directory.Merchant(ctx, d.MerchantID); err != nil {
		return nil, false, err
	}
	channel, err := s.payments.Directory.Channel(ctx, d.ChannelID)
	if err != nil {
		return nil, false, err
	}
	request.OrderNo = payment.OrderNo(fmt.Sprintf("%s-p%d-t%d", d.ID, d.Period, d.Tries+1))
	request.Customer, request.Channel, request.ReturnURL = d.Customer, channel.Name, s.payments.Links.Page(Page, d.Token)
	request.Amount, request.Subject, request.Grants = d.Next.Amount, d.Next.Name, d.Next.Grants
	// The period's own guards stand in for the one against repeats.
	request.Repeat = true
	commission := payment.Commission{
		Purpose: payment.Purpose{Kind: ForPeriod, ID: string(d.ID), Part: d.Period},
		Admit: func(order payment.Locked) error {
			return s.within(history.Under(order), d.ID, func(c *change) error { return c.admit(order.Order, d) })
		},
	}
	if request.Method == gateway.MethodApp && d.Agreement.Signable() {
		commission.Terms = &gateway.Terms{Signing: s.agreements.Signing(d.Agreement)}
	}
	return s.payments.CreateFor(ctx, caller, commission, request)
}

func (c *change) admit(order *payment.Order, seen Dossier) error {
	switch c.advance(); {
	case c.OrderOpen:
		return stillPayable(&payment.Order{ID: *c.OrderID})
	case c.ReviewSince != nil:
		return errInReview
	case c.Period != seen.Period || c.Tries != seen.Tries || c.NextPlan != seen.NextPlan:
		return errChanged
	case !c.Renewing():
		return problem.New(problem.Outdated, "the subscription is cancelled or has ended")
	case !order.Deduction() && !c.Payable(c.Now):
		return problem.New(problem.Outdated, "this period cannot be paid before the one that precedes it, or the trial, has begun")
	}
	if order.Deduction() {
		if c.NextChargeAt == nil || c.NextChargeAt.After(c.Now) || c.Agreement.No != order.AgreementNo {
			return errChanged
		}
		if err := c.checkCaps(); err != nil {
			return err
		}
		c.Deductions, c.DeductedAt = c.Deductions+1, &c.Now
	}
	c.Tries, c.OrderID, c.OrderOpen = c.Tries+1, &order.ID, true
	return nil
}

// checkCaps counts the new order too, which is already stored.
func (c *change) checkCaps() error {
	// A customer's subscriptions to several products may fall due together.
	holder := fmt.Sprintf("deductions/%d/%s", c.MerchantID, c.Customer)
	if err := c.Tx.Exec("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", holder).Error; err != nil {
		return err
	}
	var taken struct{ Today, ThisMonth money.Amount }
	err := c.Tx.Raw(`SELECT coalesce(sum(amount) FILTER (WHERE created_at >= ?), 0) AS today, coalesce(sum(amount), 0) AS this_month FROM orders
		WHERE customer = ? AND merchant_id = ? AND purpose_kind = ? AND method = ? AND status NOT IN ('failed', 'closed') AND created_at >= ?`,
		clock.DayOf(c.Now).Start(), c.Customer, c.MerchantID, ForPeriod, gateway.MethodAgreement, clock.MonthStart(c.Now)).Scan(&taken).Error
	if err == nil && (taken.Today > c.policy.DayCap || taken.ThisMonth > c.policy.MonthCap) {
		return errOverCaps
	}
	return err
}

// settle gives the period to be paid, and turns to the next. by is nil if it was paid outside PayOnce.
func (c *change) settle(by *payment.OrderID) error {
	what := EventRenewed
	if c.Anchor == nil {
		c.StartedAt, c.Anchor, what = &c.Now, &c.Now, EventStarted
	}
	dates := c.calendar(c.Now)
	period := &Period{
		SubscriptionID: c.ID, No: c.Period, Plan: c.NextPlan, StartsAt: dates.start(c.Period), EndsAt: dates.start(c.Period + 1),
		SettledBy: by, SettledAt: c.Now,
	}
	c.Plan, c.PaidPlan, c.PaidFrom, c.PaidUntil = c.PlanAt(c.Now), c.NextPlan, &period.StartsAt, &period.EndsAt
	c.Due = Due{Period: c.Period + 1}
	c.tellOnce(what, strconv.Itoa(period.No), strconv.Itoa(period.No))
	return c.Tx.Create(period).Error
}

// steward implements payment.Steward.
type steward struct{ *Service }

func (s steward) Wants(order payment.Locked) (bool, error) {
	o := order.Order
	c, err := s.lock(history.Under(order), ID(o.Purpose.ID))
	return err == nil && c.EndedAt == nil && c.Period == o.Purpose.Part && c.Next.Amount == o.Amount && c.Next.Grants.Equal(o.Grants), err
}

func (s steward) Settle(order payment.Locked) error {
	o := order.Order
	return s.within(history.Under(order), ID(o.Purpose.ID), func(c *change) error {
		c.OrderOpen = c.OrderOpen && *c.OrderID != o.ID
		return c.settle(&o.ID)
	})
}

func (steward) Deliver(payment.Locked) error { return nil }

func (s steward) Allows(order payment.Locked) error {
	sub, err := store.Locked[Subscription](order.Tx, "subscriptions", order.Order.Purpose.ID)
	if err == nil && (!sub.Renewing() || sub.Period != order.Order.Purpose.Part) {
		return errChanged
	}
	return err
}

func (s steward) Follow(order payment.Locked, _ payment.Standing) error {
	o, standing := order.Order, order.Order.Standing()
	switch {
	case standing.Status == payment.Refunded:
		return s.within(history.Under(order), ID(o.Purpose.ID), func(c *change) error { return c.refunded(o) })
	case !o.Settled() && (standing.Void || standing.Released):
		return s.within(history.Under(order), ID(o.Purpose.ID), func(c *change) error { c.over(order); return nil })
	}
	return nil
}

// over notes that the latest try will not pay its period.
func (c *change) over(order payment.Locked) {
	o := order.Order
	if !c.OrderOpen || *c.OrderID != o.ID {
		return
	}
	// Beside money that is under review or may yet be taken, only the buyer may choose to pay.
	moneyInDoubt := o.ReleasedBy != nil || o.HasSurplus
	if c.OrderOpen = false; (!o.Deduction() && !moneyInDoubt) || o.Purpose.Part != c.Period || c.Anchor == nil || c.EndedAt != nil {
		return
	}
	refusal := gateway.RefusedOtherwise
	if signer, ok := order.Gateway.(gateway.Signer); ok {
		refusal = signer.Refusal(o.FailureCode)
	}
	if refusal == gateway.RefusedDate {
		c.ReviewSince = &c.Now
		c.tellOnce(EventNeedsReview, o.FailureCode, string(o.ID))
		return
	}
	if refusal == gateway.RefusedCap || moneyInDoubt {
		c.Deductions = c.policy.MaxDeductions
	}
	if o.Deduction() {
		c.allowTimeToPay()
	}
	if c.Renewing() {
		c.tellOnce(EventFailed, cmp.Or(o.FailureCode, string(o.Status)), string(o.ID))
	}
}

// refunded ends the period that the order settled. If that is the last one paid, nothing renews.
func (c *change) refunded(order *payment.Order) error {
	period, err := store.One[Period](c.Tx.Raw(
		"UPDATE subscription_periods SET refunded_at = ? WHERE settled_by = ? AND refunded_at IS NULL RETURNING *", c.Now, order.ID), nil)
	if period == nil {
		return err
	}
	c.tellOnce(EventRefunded, strconv.Itoa(period.No), string(order.ID))
	switch {
	case !period.EndsAt.After(c.Now):
	case period.EndsAt.Before(*c.PaidUntil):
		c.EntitledFrom = &period.EndsAt
	default:
		// The period before it may still be running, and stands if it was paid.
		if c.PaidUntil = &c.Now; period.StartsAt.After(c.Now) && (c.EntitledFrom == nil || !c.EntitledFrom.After(c.Now)) {
			c.PaidUntil = &period.StartsAt
		} else {
			// A payment of the next period may be in flight, and must not bring this one back.
			c.EntitledFrom = &period.EndsAt
		}
		if c.cancel(Refunded); c.EndedAt == nil {
			c.EndReason = Refunded
		}
	}
	return nil
}

func (steward) Switch() halt.Switch { return halt.Renewals }
