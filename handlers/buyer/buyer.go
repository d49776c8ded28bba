// Package buyer handles the buyers' pages. A page's unguessable URL is all that lets one see it.
package buyer

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/app"
	"payonce/models/desk"
	"payonce/models/payment"
	"payonce/views/pages"
)

// Prefix begins the path of every buyer's page.
const Prefix = "/pay/"

// Handler has a method for each of the buyer's routes.
type Handler struct {
	*app.App
	Desk *desk.Desk
}

// Page shows where an order stands. To a poll it gives the live part alone, and only if that has changed.
func (h Handler) Page(c echo.Context) error {
	ctx := c.Request().Context()
	order, err := h.order(c)
	if err != nil {
		return err
	}
	merchant, err := h.Directory.Merchant(ctx, order.MerchantID)
	if err != nil {
		return err
	}
	h.notePrompt(c, order, h.Payments.Looking(ctx, order))

	purchase := pages.Purchase{Order: order, Merchant: merchant}
	if purchase.Stage, err = h.Desk.BuyerStage(ctx, order); err != nil {
		return err
	}
	if purchase.Refunds, err = h.Desk.BuyerRefunds(ctx, order); err != nil {
		return err
	}
	if purchase.Bill, err = h.Desk.OrderedBill(ctx, order); err != nil {
		return err
	}
	switch {
	case !handlers.FromHTMX(c):
		return handlers.Render(c, http.StatusOK, pages.Buyer(purchase))
	case purchase.PollEvery() == 0:
		return handlers.Render(c, handlers.StopPolling, pages.BuyerStanding(purchase))
	case c.QueryParam("shown") == purchase.Revision():
		return c.NoContent(http.StatusNoContent)
	}
	return handlers.Render(c, http.StatusOK, pages.BuyerStanding(purchase))
}

// Return takes a buyer back from the gateway to their page.
func (h Handler) Return(c echo.Context) error {
	order, err := h.order(c)
	if err != nil {
		return err
	}
	h.notePrompt(c, order, h.Payments.Returned(c.Request().Context(), order, c.Request().URL.RawQuery))
	return handlers.Redirect(c, Prefix+string(order.StatusToken))
}

func (h Handler) order(c echo.Context) (*payment.Order, error) {
	return h.Payments.OrderAt(c.Request().Context(), tokenOf(c))
}

// notePrompt only logs a failure to hasten a query: the buyer must still see what is known.
func (h Handler) notePrompt(c echo.Context, order *payment.Order, err error) {
	if err != nil && c.Request().Context().Err() == nil {
		h.Config.Log.Warn("prompt a query for a buyer", "order_id", order.ID, "error", err)
	}
}
