package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/views/ui"
	"payonce/views/watch"
)

// Dashboard shows the figures of the member's merchants, or of one of them.
func (h *Handler) Dashboard(c echo.Context) (err error) {
	ctx, p := c.Request().Context(), &params{c: c}
	board := watch.Board{Span: cmp.Or(oneOf(p, "span", gauge.Spans), gauge.Hour), Merchant: positive[account.MerchantID](p, "merchant")}
	if p.err != nil {
		return p.err
	}
	if board.Merchants, err = h.Desk.Merchants(ctx); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(board.Merchants), func(m account.Merchant) bool { return board.Merchant != 0 && m.ID != board.Merchant })
	if board.Reading, err = h.Gauges.ReadOf(ctx, board.Span, chosen); err != nil {
		return err
	}
	if board.Health, err = h.Gauges.Health(ctx); err != nil {
		return err
	}
	if board.Stops, err = h.Halts.Stops(ctx); err != nil {
		return err
	}
	if board.Breakers, err = h.Desk.Breakers(ctx); err != nil {
		return err
	}
	return handlers.Render(c, http.StatusOK, watch.Dashboard(board))
}

// Health shows each process's heartbeats.
func (h *Handler) Health(c echo.Context) error {
	health, err := h.Gauges.Health(c.Request().Context())
	if err != nil {
		return err
	}
	return handlers.Render(c, http.StatusOK, watch.Health(health))
}

// figure reads what ui.FigureLink wrote.
func (p *params) figure(list gauge.List) gauge.Pick {
	measure := oneOf(p, ui.FigureParam, gauge.Measures(list))
	if measure == "" || p.err != nil {
		return gauge.Pick{}
	}
	return gauge.Pick{
		Measure: measure,
		Window:  gauge.Window{Since: p.moment(ui.FigureSince), Until: p.moment(ui.FigureUntil)},
		Place: gauge.Place{
			Merchant: positive[account.MerchantID](p, ui.FigureMerchant), Lane: identifier[gauge.Lane](p, ui.FigureLane),
			Operation: oneOf(p, ui.FigureOperation, gateway.Operations),
		},
	}
}
