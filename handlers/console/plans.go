package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/views/pages"
)

const secondsInDay = 24 * 60 * 60

// Plans lists plans.
func (h *Handler) Plans(c echo.Context) error {
	merchants, err := h.Desk.Merchants(c.Request().Context())
	if err != nil {
		return err
	}
	p := &params{c: c}
	filter := desk.PlanFilter{State: oneOf(p, "state", desk.PlanStates), Merchant: positive[account.MerchantID](p, "merchant")}
	return serveList(h, p, filter, h.Desk.Plans, pages.PlanSheet, func(page desk.Page[desk.PlanRow]) templ.Component { return pages.Plans(page, merchants) })
}

// OnPlan makes a handler of a page about the plan that the path's merchant and the query's code pick.
func (h *Handler) OnPlan(act func(echo.Context, *desk.PlanRow) error) echo.HandlerFunc {
	return h.OnMerchant(func(c echo.Context, merchant *account.Merchant) error {
		plan, err := h.Desk.Plan(c.Request().Context(), merchant.ID, subscription.PlanCode(c.QueryParam("plan")))
		if err != nil {
			return err
		}
		return act(c, plan)
	})
}

// Plan shows one plan.
func (h *Handler) Plan(c echo.Context, plan *desk.PlanRow) error {
	return handlers.Render(c, http.StatusOK, pages.Plan(plan))
}

// ReviewRetirement shows what retiring a plan will do.
func (h *Handler) ReviewRetirement(c echo.Context, plan *desk.PlanRow) error {
	return handlers.Render(c, http.StatusOK, pages.RetirePlan(plan))
}

// RetirePlan closes a plan to new subscribers.
func (h *Handler) RetirePlan(c echo.Context, plan *desk.PlanRow) error {
	_, err := h.Subscriptions.RetirePlan(c.Request().Context(), &plan.Plan, actor(c))
	return h.saved(c, err, pages.PlanPath(plan.MerchantID, plan.Code), "plans.retired")
}

// AddPlan asks for a plan's terms, shows them for review, and then stores them.
func (h *Handler) AddPlan(c echo.Context) (err error) {
	ctx := c.Request().Context()
	form := pages.PlanForm{Typed: func(name string) string { return strings.TrimSpace(typed(c, name)) }}
	if form.Merchants, err = h.Desk.Merchants(ctx); err != nil {
		return err
	}
	if c.Request().Method == http.MethodGet || form.Typed("step") == "change" {
		return handlers.Render(c, http.StatusOK, pages.NewPlan(form))
	}
	plan, err := typedPlan(form)
	if err == nil && form.Typed("step") != "add" {
		return handlers.Render(c, http.StatusOK, pages.ReviewPlan(form, plan))
	}
	if err == nil {
		_, _, err = h.Subscriptions.AddPlan(ctx, plan.MerchantID, actor(c), plan.PlanTerms)
	}
	if refusal, refused := errors.AsType[*problem.Error](err); refused && (refusal.Code == problem.Invalid || refusal.Code == problem.IdempotencyConflict) {
		form.BadField, form.Taken = refusal.Field, refusal.Code == problem.IdempotencyConflict
		return handlers.Render(c, http.StatusUnprocessableEntity, pages.NewPlan(form))
	}
	return h.saved(c, err, pages.PlanPath(plan.MerchantID, plan.Code), "plans.added")
}

// typedPlan reads the form, whose fields are named as the API's are.
func typedPlan(form pages.PlanForm) (plan desk.PlanRow, err error) {
	count := func(name string) int {
		value, unread := strconv.ParseUint(cmp.Or(input.Figure(form.Typed(name)), "0"), 10, 16)
		err = cmp.Or(err, input.Expect(unread == nil, name, "must be a whole number"))
		return int(value)
	}
	at := slices.IndexFunc(form.Merchants, func(m account.Merchant) bool { return strconv.FormatInt(int64(m.ID), 10) == form.Typed("merchant") })
	if at < 0 {
		return plan, problem.InField("merchant", "must be one of the list")
	}
	amount, unread := money.ParseTyped(form.Typed("amount"))
	err = input.Expect(unread == nil, "amount", "must be in yuan")
	terms := subscription.PlanTerms{
		Code: subscription.PlanCode(form.Typed("code")), Name: form.Typed("name"), Product: subscription.Product(form.Typed("product")), Amount: amount,
		Every: clock.Interval{Unit: clock.IntervalUnit(form.Typed("every.unit")), Count: count("every.count")}, TrialDays: count("trial_days"),
	}
	grant := ledger.Grant{
		Unit: ledger.Unit(form.Typed("grants[0].unit")), Amount: ledger.TypedQuantity(form.Typed("grants[0].amount")),
		ExpiresIn: count("grants[0].expires_in") * secondsInDay,
	}
	if grant != (ledger.Grant{}) {
		terms.Grants = ledger.Grants{grant}
	}
	terms, refusal := terms.Reviewed()
	plan.MerchantID, plan.Merchant, plan.PlanTerms = form.Merchants[at].ID, form.Merchants[at].Name, terms
	return plan, cmp.Or(err, refusal)
}
