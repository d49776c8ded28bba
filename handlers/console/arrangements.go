package console

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/views/pages"
	"payonce/views/ui"
)

// Arrangements makes the list of one kind of record.
func (h *Handler) Arrangements(kind desk.ArrangementKind) echo.HandlerFunc {
	return func(c echo.Context) error {
		merchants, err := h.Desk.Merchants(c.Request().Context())
		if err != nil {
			return err
		}
		p := &params{c: c}
		filter := desk.ArrangementFilter{
			Kind: kind, Status: oneOf(p, "status", pages.StatusesOf(kind)),
			Merchant: positive[account.MerchantID](p, "merchant"), Customer: identifier[ledger.Customer](p, "customer"),
		}
		return serveList(h, p, filter, h.Desk.Arrangements, pages.ArrangementSheet(kind), func(page desk.Page[desk.Arrangement]) templ.Component {
			return pages.Arrangements(kind, page, merchants)
		})
	}
}

// ArrangementHandler handles a page about one record.
type ArrangementHandler = func(echo.Context, *desk.ArrangementFile) error

// OnArrangement makes a handler of a page about the record that the path names.
func (h *Handler) OnArrangement(kind desk.ArrangementKind, act ArrangementHandler) echo.HandlerFunc {
	return func(c echo.Context) error {
		file, err := h.Desk.Arrangement(c.Request().Context(), kind, desk.ArrangementID(c.Param(string(kind))))
		if err != nil {
			return err
		}
		return act(c, file)
	}
}

// Arrangement shows one record, with a page of its orders or purchases.
func (h *Handler) Arrangement(c echo.Context, file *desk.ArrangementFile) error {
	p, view := &params{c: c}, pages.ArrangementPage{ArrangementFile: file}
	// No other kind's link is shown: a mandate's and an agreement's give the customer's consent.
	if file.Subscription != nil && ui.Can(c.Request().Context(), staff.StopCharges) {
		view.BuyerLink = h.Payments.Links.Page(subscription.Page, file.Subscription.Token)
	}
	if file.Mandate != nil {
		return serveList(h, p, file, h.Desk.Purchases, pages.PurchaseSheet(file), func(page desk.Page[desk.PurchaseRow]) templ.Component {
			view.Purchases = page
			return pages.Arrangement(view)
		})
	}
	return serveList(h, p, file, h.Desk.ArrangementOrders, pages.OrderSheet, func(page desk.Page[desk.OrderRow]) templ.Component {
		view.Orders = page
		return pages.Arrangement(view)
	})
}

// QueryAgreement asks the gateway about an agreement now.
func (h *Handler) QueryAgreement(c echo.Context, file *desk.ArrangementFile) error {
	after, outcome, err := h.Agreements.Query(c.Request().Context(), file.Agreement, actor(c))
	if err != nil {
		return err
	}
	flash := ui.Flash{Tone: ui.Quiet, Message: "flash.query_same"}
	switch {
	case after.Status != file.Agreement.Status:
		flash = ui.Flash{Tone: ui.Busy, Message: "standing.query_changed"}
	case outcome == gateway.Throttled:
		flash = ui.Flash{Tone: ui.Warn, Message: "flash.query_throttled"}
	case outcome == gateway.Unknown || outcome == gateway.NotSent:
		flash = ui.Flash{Tone: ui.Warn, Message: "flash.query_unanswered"}
	case outcome != gateway.OK:
		flash = ui.Flash{Tone: ui.Warn, Message: "standing.query_refused"}
	}
	return h.finish(c, pages.ArrangementPath(file.ID), flash)
}

// Intervene makes the handler of an act that is reviewed on a GET, and done on a POST.
func (h *Handler) Intervene(act desk.Intervention) ArrangementHandler {
	return func(c echo.Context, file *desk.ArrangementFile) error {
		back, form := pages.ArrangementPath(file.ID), pages.InterventionForm{ArrangementFile: file, Act: act}
		outdated := ui.Flash{Tone: ui.Warn, Message: "standing.outdated"}
		if !file.Admits(act) {
			return h.finish(c, back, outdated)
		}
		if c.Request().Method == http.MethodGet {
			return handlers.Render(c, http.StatusOK, pages.Intervene(form))
		}
		reason := strings.TrimSpace(c.Request().PostFormValue("reason"))
		form.Choice, form.Reason = typed(c, "choice"), pages.GivenReason{Text: input.Mended(reason), Refused: input.Line("reason", reason, payment.MaxReasonLength) != nil}
		choices := form.Choices(c.Request().Context())
		form.BadChoice = len(choices) > 0 && !slices.ContainsFunc(choices, func(choice pages.Alternative) bool { return choice.Value == form.Choice })
		if form.Reason.Refused || form.BadChoice {
			return handlers.Render(c, http.StatusUnprocessableEntity, pages.Intervene(form))
		}
		err := h.intervene(c, form)
		if code := problem.CodeOf(err); slices.Contains([]problem.Code{problem.Outdated, problem.OrderInProgress, problem.NeedsReview}, code) {
			return h.finish(c, back, outdated)
		}
		return h.saved(c, err, back, "standing.done")
	}
}

func (h *Handler) intervene(c echo.Context, form pages.InterventionForm) (err error) {
	ctx, by, reason := c.Request().Context(), actor(c), form.Reason.Text
	switch form.Act {
	case desk.ReviewPeriod:
		period, _ := strconv.Atoi(typed(c, "period")) // no period is numbered 0, so Review refuses it
		_, err = h.Subscriptions.Review(ctx, form.Subscription, by, period, subscription.Finding(form.Choice), reason)
	case desk.ChangePlan:
		_, err = h.Subscriptions.ChangePlan(ctx, form.Subscription, by, subscription.PlanCode(form.Choice), reason)
	case desk.CancelSubscription:
		_, err = h.Subscriptions.Cancel(ctx, form.Subscription, by, subscription.When(form.Choice), reason)
	case desk.PauseTopUps:
		_, err = h.TopUps.Pause(ctx, form.TopUp, by, reason)
	case desk.ResumeTopUps:
		_, err = h.TopUps.Resume(ctx, form.TopUp, by, reason)
	case desk.EndTopUps:
		_, err = h.TopUps.Cancel(ctx, form.TopUp, by, reason)
	case desk.RevokeMandate:
		_, err = h.Mandates.Revoke(ctx, form.Mandate, by, reason)
	case desk.Unsign:
		_, err = h.Agreements.Unsign(ctx, form.Agreement, by, reason)
	default:
		err = errors.ErrUnsupported
	}
	return err
}
