package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/halt"
	"payonce/models/problem"
	"payonce/views/oncall"
	"payonce/views/ui"
)

// Switches shows the stop switches and the breakers.
func (h *Handler) Switches(c echo.Context) error {
	return h.showSwitches(c, http.StatusOK, oncall.Board{})
}

func (h *Handler) showSwitches(c echo.Context, status int, board oncall.Board) (err error) {
	ctx := c.Request().Context()
	if board.Stops, err = h.Halts.Stops(ctx); err != nil {
		return err
	}
	if board.Breakers, err = h.Desk.Breakers(ctx); err != nil {
		return err
	}
	return handlers.Render(c, status, oncall.Switches(board))
}

// Flip stops or starts the switch that the form names. The form says which, so one posted twice acts once.
func (h *Handler) Flip(c echo.Context) error {
	which, reason := halt.Switch(typed(c, "switch")), strings.TrimSpace(typed(c, "reason"))
	flip, done := h.Halts.Stop, ui.Flash{Tone: ui.Warn, Message: "switches.stopped_now"}
	if typed(c, "to") == "start" {
		flip, done = h.Halts.Start, ui.Flash{Tone: ui.Good, Message: "switches.started_now"}
	}
	_, err := flip(c.Request().Context(), actor(c), which, reason)
	if problem.CodeOf(err) == problem.Invalid && slices.Contains(halt.Switches, which) {
		return h.showSwitches(c, http.StatusUnprocessableEntity, oncall.Board{Refused: which, Reason: reason})
	} else if err != nil {
		return err
	}
	return h.finish(c, oncall.SwitchesPath, done)
}

// QueryOrders previews a query of many orders on a GET, and starts it on a POST.
func (h *Handler) QueryOrders(c echo.Context) error {
	return serveSweep(h, c, oncall.Query, h.Desk.SweptOrders, h.Payments.QueryMany)
}

// ReplayEvents previews a replay of many webhooks on a GET, and starts it on a POST.
func (h *Handler) ReplayEvents(c echo.Context) error {
	return serveSweep(h, c, oncall.Replay, h.Desk.SweptEvents, h.Outbox.ReplayMany)
}

// sweepDays is how many days back a sweep looks, unless told otherwise.
const sweepDays = 3

func serveSweep[ID ~string](h *Handler, c echo.Context, kind oncall.Bulk,
	find func(context.Context, desk.Sweep) (desk.Swept[ID], error), act func(context.Context, []ID, audit.Actor) error,
) error {
	ctx, p, today := c.Request().Context(), &params{c: c}, clock.DayOf(h.Config.Clock.Now())
	pick := desk.Sweep{
		Merchant: positive[account.MerchantID](p, "merchant"), First: cmp.Or(p.day("first"), today.Plus(-sweepDays)), Last: cmp.Or(p.day("last"), today),
		Everything: oneOf(p, "which", []string{oncall.Everything}) != "", From: positive[desk.Position](p, "from"), Until: positive[desk.Position](p, "until"),
	}
	posted := c.Request().Method == http.MethodPost
	if posted && pick.Until == 0 {
		return problem.New(problem.Malformed, "look at the preview first")
	}
	if p.err != nil {
		return p.err
	}
	swept, err := find(ctx, pick)
	if err != nil {
		return err
	}
	if !posted {
		merchants, err := h.Desk.Merchants(ctx)
		if err != nil {
			return err
		}
		return handlers.Render(c, http.StatusOK, oncall.Preview(kind, pick, swept, merchants))
	}
	if len(swept.Rows) > 0 {
		if err := act(ctx, swept.IDs(), actor(c)); err != nil {
			return err
		}
	}
	return h.finish(c, kind.Afterwards, ui.Flash{Tone: ui.Good, Message: kind.Done})
}
