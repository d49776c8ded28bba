package buyer

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/agreement"
	"payonce/models/gateway"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/views/account"
)

// mandateCookie brings a browser that left a mandate's page to sign back to it.
// The agreement's page cannot link there: whoever may sign need not be the one who may confirm purchases.
const mandateCookie = "payonce_mandate"

func (h Handler) agreementPages() recordPages[*agreement.Agreement] {
	return recordPages[*agreement.Agreement]{
		kind: agreement.Page, find: h.Agreements.AgreementAt, show: h.showAgreement,
		actions: map[account.Action]func(echo.Context, *agreement.Agreement) error{
			account.Unsign: func(c echo.Context, a *agreement.Agreement) error {
				return failure(h.Agreements.Unsign(c.Request().Context(), a, theBuyer, ""))
			},
		},
	}
}

func (h Handler) showAgreement(c echo.Context, a *agreement.Agreement) error {
	ctx := c.Request().Context()
	if elsewhere, err := h.pageInstead(c, a); err != nil {
		return err
	} else if elsewhere != "" {
		return handlers.Redirect(c, elsewhere)
	}
	h.lookAt(ctx, a)
	frame, err := h.frame(ctx, a.Holder, a.Reference, a.ReturnURL)
	if err != nil {
		return err
	}
	return render(c, account.Agreement{Frame: frame, Signed: a})
}

// pageInstead is the page of what the agreement is signed for, if there is one.
func (h Handler) pageInstead(c echo.Context, a *agreement.Agreement) (string, error) {
	ctx := c.Request().Context()
	switch a.Rule.Kind {
	case gateway.Periodic:
		sub, err := h.Subscriptions.Subscription(ctx, subscription.ID(a.HeldBy))
		if err != nil {
			return "", err
		}
		return pathOf(subscription.Page, sub.Token), nil
	case gateway.TopUp:
		t, err := h.TopUps.TopUp(ctx, topup.ID(a.HeldBy))
		if err != nil {
			return "", err
		}
		return pathOf(topup.Page, t.Token), nil
	default:
		return h.mandateToConfirm(c, a)
	}
}

func (h Handler) mandateToConfirm(c echo.Context, a *agreement.Agreement) (string, error) {
	cookies := c.Request().CookiesNamed(mandateCookie)
	if len(cookies) == 0 {
		return "", nil
	}
	m, err := h.Mandates.MandateAt(c.Request().Context(), payment.StatusToken(cookies[0].Value))
	switch {
	case errors.Is(err, mandate.ErrNoMandate):
		return "", nil
	case err != nil || m.AgreementID != a.ID || m.StatusAt(h.Config.Clock.Now()) != mandate.Pending:
		return "", err
	}
	return pathOf(mandate.Page, m.Token), nil
}

func (h Handler) rememberMandate(c echo.Context, m *mandate.Mandate, a *agreement.Agreement) {
	c.SetCookie(&http.Cookie{
		Name: mandateCookie, Value: string(m.Token), Path: pathOf(agreement.Page, a.Token),
		HttpOnly: true, Secure: strings.HasPrefix(h.Config.PublicURL, "https:"), SameSite: http.SameSiteLaxMode,
	})
}
