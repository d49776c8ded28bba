package buyer

import (
	"context"

	"github.com/labstack/echo/v4"

	"payonce/models/audit"
	"payonce/models/topup"
	"payonce/views/account"
)

func (h Handler) topUpPages() recordPages[*topup.TopUp] {
	action := func(act func(context.Context, *topup.TopUp, audit.Actor, string) (*topup.TopUp, error)) func(echo.Context, *topup.TopUp) error {
		return func(c echo.Context, t *topup.TopUp) error {
			return failure(act(c.Request().Context(), t, theBuyer, ""))
		}
	}
	return recordPages[*topup.TopUp]{
		kind: topup.Page, find: h.TopUps.TopUpAt, show: h.showTopUp,
		actions: map[account.Action]func(echo.Context, *topup.TopUp) error{
			account.Pause: action(h.TopUps.Pause), account.Resume: action(h.TopUps.Resume), account.Cancel: action(h.TopUps.Cancel),
		},
	}
}

func (h Handler) showTopUp(c echo.Context, t *topup.TopUp) (err error) {
	ctx, page := c.Request().Context(), account.TopUp{Rule: t}
	if page.Frame, err = h.frame(ctx, t.Holder, t.TopUpNo, t.ReturnURL); err != nil {
		return err
	}
	if page.Signed, err = h.Agreements.Agreement(ctx, t.AgreementID); err != nil {
		return err
	}
	if page.Charges, err = h.Desk.BuyerCharges(ctx, string(t.ID)); err != nil {
		return err
	}
	h.lookAt(ctx, page.Signed)
	return render(c, page)
}
