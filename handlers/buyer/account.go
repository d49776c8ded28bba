package buyer

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/views/account"
	"payonce/views/ui"
)

// theBuyer is whoever has a page's URL.
var theBuyer = audit.Actor{Kind: audit.Buyer}

// MountAccounts registers the pages of agreements, subscriptions, auto top-ups and mandates.
func (h Handler) MountAccounts(router *echo.Echo, page echo.MiddlewareFunc) {
	h.agreementPages().mount(h, router, page)
	h.subscriptionPages().mount(h, router, page)
	h.topUpPages().mount(h, router, page)
	h.mandatePages().mount(h, router, page)
}

// recordPages are the page of one kind of record, and what its forms do.
type recordPages[Record any] struct {
	kind payment.PageKind
	find func(context.Context, payment.StatusToken) (Record, error)
	show func(echo.Context, Record) error
	// An action that has not answered by itself leads back to the page.
	actions map[account.Action]func(echo.Context, Record) error
}

func (r recordPages[Record]) mount(h Handler, router *echo.Echo, page echo.MiddlewareFunc) {
	route := pathOf(r.kind, ":token")
	router.Add(http.MethodGet, route, r.with(r.show), page)
	for name, act := range r.actions {
		router.Add(http.MethodPost, route+"/"+string(name), r.with(func(c echo.Context, record Record) error {
			return h.leadBack(c, pathOf(r.kind, tokenOf(c)), act(c, record))
		}), page)
	}
}

func (r recordPages[Record]) with(handle func(echo.Context, Record) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		record, err := r.find(c.Request().Context(), tokenOf(c))
		if err != nil {
			return err
		}
		return handle(c, record)
	}
}

// leadBack ends an action on its page, which puts any refusal into words.
func (h Handler) leadBack(c echo.Context, page string, err error) error {
	if c.Response().Committed {
		return err
	}
	if err == nil {
		return handlers.Redirect(c, page)
	}
	refusal, _ := handlers.Refusal(err)
	if problem.CodeOf(err) == "" && c.Request().Context().Err() == nil {
		h.Config.Log.Error("a buyer's action", "route", c.Path(), "error", err)
	}
	return handlers.Redirect(c, ui.Link(page, account.RefusedParam, refusal.Code))
}

func tokenOf(c echo.Context) payment.StatusToken { return payment.StatusToken(c.Param("token")) }

func pathOf(kind payment.PageKind, token payment.StatusToken) string {
	return payment.Links("").Page(kind, token)
}

// failure keeps only the error of an action, whose result the next page reads afresh.
func failure[Result any](_ Result, err error) error { return err }

// render gives a poll the page only if it has changed.
func render(c echo.Context, page account.Page) error {
	if handlers.FromHTMX(c) && c.QueryParam("shown") == page.Revision() {
		return c.NoContent(http.StatusNoContent)
	}
	return handlers.Render(c, http.StatusOK, page.Show())
}

func (h Handler) frame(ctx context.Context, of ledger.Holder, number, backURL string) (account.Frame, error) {
	merchant, err := h.Directory.Merchant(ctx, of.MerchantID)
	if err != nil {
		return account.Frame{}, err
	}
	return account.Frame{Merchant: merchant.Name, Contact: merchant.Contact, Number: number, BackURL: backURL, Now: h.Config.Clock.Now()}, nil
}

// lookAt has a pending agreement queried sooner. A failure is only logged: the buyer must still see what is known.
func (h Handler) lookAt(ctx context.Context, signed *agreement.Agreement) {
	if err := h.Agreements.Looking(ctx, signed); err != nil && ctx.Err() == nil {
		h.Config.Log.Warn("prompt a query for a buyer", "agreement_id", signed.ID, "error", err)
	}
}
