package buyer

import (
	"context"

	"github.com/labstack/echo/v4"

	"payonce/models/mandate"
	"payonce/models/problem"
	"payonce/views/account"
)

var errUnsigned = problem.New(problem.AgreementNotActive, "the agreement must be signed first")

func (h Handler) mandatePages() recordPages[*mandate.Mandate] {
	return recordPages[*mandate.Mandate]{
		kind: mandate.Page, find: h.Mandates.MandateAt, show: h.showMandate,
		actions: map[account.Action]func(echo.Context, *mandate.Mandate) error{
			account.Confirm: h.confirmMandate,
			account.Approve: h.decide(h.Mandates.Approve, func(p *mandate.Purchase) bool { return p.OrderID != nil }),
			account.Decline: h.decide(h.Mandates.Decline, func(p *mandate.Purchase) bool { return p.DeclinedAt != nil }),
			account.Revoke: func(c echo.Context, m *mandate.Mandate) error {
				return failure(h.Mandates.Revoke(c.Request().Context(), m, theBuyer, ""))
			},
		},
	}
}

func (h Handler) showMandate(c echo.Context, m *mandate.Mandate) (err error) {
	ctx, page := c.Request().Context(), account.Mandate{Terms: m}
	if page.Frame, err = h.frame(ctx, m.Holder, m.MandateNo, m.ReturnURL); err != nil {
		return err
	}
	if page.Signed, err = h.Agreements.Agreement(ctx, m.AgreementID); err != nil {
		return err
	}
	if page.Awaiting, page.Recent, err = h.Desk.BuyerPurchases(ctx, m); err != nil {
		return err
	}
	if page.Signed.Signable() {
		h.rememberMandate(c, m, page.Signed)
	}
	h.lookAt(ctx, page.Signed)
	return render(c, page)
}

func (h Handler) confirmMandate(c echo.Context, m *mandate.Mandate) error {
	ctx := c.Request().Context()
	signed, err := h.Agreements.Agreement(ctx, m.AgreementID)
	if err != nil {
		return err
	}
	if !signed.Chargeable() {
		return errUnsigned
	}
	return failure(h.Mandates.Confirm(ctx, m))
}

type decision func(context.Context, *mandate.Mandate, mandate.PurchaseID) (*mandate.Purchase, error)

// decide does not tell the loser of a double click that nothing was done, when its twin has done it.
func (h Handler) decide(answer decision, done func(*mandate.Purchase) bool) func(echo.Context, *mandate.Mandate) error {
	return func(c echo.Context, m *mandate.Mandate) error {
		ctx, id := c.Request().Context(), mandate.PurchaseID(c.FormValue("purchase"))
		refusal := failure(answer(ctx, m, id))
		if refusal == nil {
			return nil
		}
		if p, err := h.Mandates.Purchase(ctx, m, id); err == nil && done(p) {
			return nil
		}
		return refusal
	}
}
