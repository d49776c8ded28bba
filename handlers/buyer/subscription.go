package buyer

import (
	"context"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	accounts "payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/views/account"
)

var (
	errNotOffered = problem.New(problem.Invalid, "the page does not offer this")
	errInReview   = problem.New(problem.NeedsReview, "a payment of this period is under review")
	errCancelled  = problem.New(problem.Outdated, "the subscription is cancelled or has ended")
)

func (h Handler) subscriptionPages() recordPages[*subscription.Subscription] {
	return recordPages[*subscription.Subscription]{
		kind: subscription.Page, find: h.Subscriptions.SubscriptionAt, show: h.showSubscription,
		actions: map[account.Action]func(echo.Context, *subscription.Subscription) error{
			account.Pay: h.payPeriod, account.Resume: h.resume, account.Renew: h.renewAutomatically,
			account.Cancel: func(c echo.Context, sub *subscription.Subscription) error {
				return failure(h.Subscriptions.Cancel(c.Request().Context(), sub, theBuyer, subscription.AtPeriodEnd, ""))
			},
		},
	}
}

func (h Handler) showSubscription(c echo.Context, sub *subscription.Subscription) error {
	ctx := c.Request().Context()
	page, err := h.subscriptionPage(ctx, sub)
	if err != nil {
		return err
	}
	h.lookAt(ctx, page.Sub.Agreement)
	if sub.OrderOpen && len(page.Charges) > 0 {
		open := page.Charges[0].Order
		h.notePrompt(c, open, h.Payments.Looking(ctx, open))
	}
	return render(c, page)
}

func (h Handler) subscriptionPage(ctx context.Context, sub *subscription.Subscription) (page account.Subscription, err error) {
	if page.Frame, err = h.frame(ctx, sub.Holder, sub.SubscriptionNo, sub.ReturnURL); err != nil {
		return page, err
	}
	if page.Sub, err = h.Subscriptions.Dossier(ctx, sub); err != nil {
		return page, err
	}
	if page.Plan, err = h.Subscriptions.Plan(ctx, sub.MerchantID, sub.PlanAt(page.Now)); err != nil {
		return page, err
	}
	if page.Charges, err = h.Desk.BuyerCharges(ctx, string(sub.ID)); err != nil {
		return page, err
	}
	if page.Periods, err = h.Desk.BuyerPeriods(ctx, sub); err != nil {
		return page, err
	}
	channel, err := h.Directory.Channel(ctx, sub.ChannelID)
	if err != nil {
		return page, err
	}
	if next := h.Subscriptions.View(page.Sub).Next; next != nil {
		page.NextStart = next.StartsAt
	}
	for _, method := range account.PayMethods {
		if channel.Gateway.Supports(method, money.CNY) {
			page.Methods = append(page.Methods, method)
		}
	}
	_, signs := channel.Gateway.(gateway.Signer)
	page.CanRenew, page.WindowDays = signs && page.Sub.Deductible(), h.Subscriptions.Policy.WindowDays
	return page, nil
}

// payPeriod leads to the order's page. A repeat leads to the same order, paid or not.
func (h Handler) payPeriod(c echo.Context, sub *subscription.Subscription) error {
	ctx := c.Request().Context()
	page, err := h.subscriptionPage(ctx, sub)
	if err != nil {
		return err
	}
	method := gateway.Method(c.FormValue("method"))
	period, err := strconv.Atoi(c.FormValue("period"))
	switch {
	case err != nil || !slices.Contains(page.Methods, method):
		return errNotOffered
	case page.InReview():
		return errInReview
	}
	order, _, err := h.Subscriptions.Pay(ctx, accounts.Caller{Actor: theBuyer}, sub, subscription.PayRequest{Period: period, Method: method})
	if err != nil {
		return err
	}
	return handlers.Redirect(c, Prefix+string(order.StatusToken))
}

// resume offers a new agreement to a buyer who has been offered one before.
func (h Handler) resume(c echo.Context, sub *subscription.Subscription) error {
	ctx := c.Request().Context()
	page, err := h.subscriptionPage(ctx, sub)
	if err != nil || sub.Renewing() {
		return err
	}
	renewal := subscription.Manual
	if page.CanRenew && sub.Agreements > 0 {
		renewal = subscription.Automatic
	}
	return failure(h.Subscriptions.Resume(ctx, sub, theBuyer, renewal))
}

// renewAutomatically does not let a stale page take back a cancellation.
func (h Handler) renewAutomatically(c echo.Context, sub *subscription.Subscription) error {
	if !sub.Renewing() {
		return errCancelled
	}
	return failure(h.Subscriptions.Resume(c.Request().Context(), sub, theBuyer, subscription.Automatic))
}
