package console

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gauge"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
	"payonce/models/usage"
	"payonce/views/msg"
	"payonce/views/pages"
	"payonce/views/ui"
)

// ModelCalls lists the relay's calls, under the providers' alerts.
func (h *Handler) ModelCalls(c echo.Context) error {
	ctx, p := c.Request().Context(), &params{c: c}
	filter := desk.ModelCallFilter{
		Status: oneOf(p, "status", relay.Statuses), Merchant: positive[account.MerchantID](p, "merchant"),
		Customer: identifier[ledger.Customer](p, "customer"), Model: identifier[usage.Model](p, "model"), Reference: identifier[string](p, "id"),
		Figure: p.figure(gauge.ModelCallList),
	}
	merchants, err := h.Desk.Merchants(ctx)
	if err != nil {
		return err
	}
	alerts, err := h.Desk.ProviderAlerts(ctx, filter.Merchant)
	if err != nil {
		return err
	}
	return serveList(h, p, filter, h.Desk.ModelCalls, pages.ModelCallSheet, func(page desk.Page[desk.ModelCallRow]) templ.Component {
		return pages.ModelCalls(page, merchants, alerts)
	})
}

// OnModelCall makes a handler of a page about the call that the path names.
func (h *Handler) OnModelCall(act func(echo.Context, *desk.ModelCallFile) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		file, err := h.Desk.ModelCall(c.Request().Context(), relay.CallID(c.Param("call")))
		if err != nil {
			return err
		}
		return act(c, file)
	}
}

// ModelCall shows a call, with the forms that decide unknown usage.
func (h *Handler) ModelCall(c echo.Context, file *desk.ModelCallFile) error {
	return handlers.Render(c, http.StatusOK, pages.ModelCall(pages.ModelCallPage{ModelCallFile: file}))
}

// ChargeModelCall charges a call of unknown usage for the typed quantities.
func (h *Handler) ChargeModelCall(c echo.Context, file *desk.ModelCallFile) error {
	quantities := usage.Quantities{}
	for _, meter := range pages.ReviewMeters {
		count, err := strconv.ParseUint(cmp.Or(input.Figure(c.FormValue(string(meter))), "0"), 10, 64)
		if err != nil || count > relay.MaxTokens {
			return h.reviewedCall(c, file, problem.InField(string(meter), "must be a whole number"), "")
		}
		quantities[meter] = int64(count)
	}
	err := h.Relay.Charge(c.Request().Context(), actor(c), file.ID, quantities, strings.TrimSpace(c.FormValue("reason")))
	return h.reviewedCall(c, file, err, "calls.charged")
}

// WaiveModelCall closes a call of unknown usage with no charge.
func (h *Handler) WaiveModelCall(c echo.Context, file *desk.ModelCallFile) error {
	err := h.Relay.Waive(c.Request().Context(), actor(c), file.ID, strings.TrimSpace(c.FormValue(pages.WaiverField)))
	if problem.CodeOf(err) == problem.Invalid {
		err = problem.InField(pages.WaiverField, "must be one line")
	}
	return h.reviewedCall(c, file, err, "calls.waived")
}

func (h *Handler) reviewedCall(c echo.Context, file *desk.ModelCallFile, err error, done msg.ID) error {
	back := pages.ModelCallPath(file.ID)
	if errors.Is(err, relay.ErrDecided) {
		return h.finish(c, back, ui.Flash{Tone: ui.Warn, Message: "calls.decided"})
	}
	if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code == problem.Invalid {
		return handlers.Render(c, http.StatusUnprocessableEntity, pages.ModelCall(pages.ModelCallPage{ModelCallFile: file, Typed: c.Request().PostForm, Fault: refusal.Field}))
	}
	return h.saved(c, err, back, done)
}
