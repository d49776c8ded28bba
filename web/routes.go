package web

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/handlers/console"
	"payonce/models/desk"
	"payonce/models/problem"
	"payonce/models/staff"
	"payonce/views/pages"
	"payonce/views/ui"
)

// Route is one page or action of the console.
type Route struct {
	Method, Path string
	Needs        staff.Permission
	Handle       echo.HandlerFunc
}

const get, post = http.MethodGet, http.MethodPost

// ConsoleRoutes is the table of every route that needs a login.
func ConsoleRoutes(h *console.Handler) []Route {
	return slices.Concat(
		orderRoutes(h), refundRoutes(h), dayRoutes(h), discrepancyRoutes(h), invoiceRoutes(h),
		standingRoutes(h), usageRoutes(h), billRoutes(h), relayRoutes(h), staffRoutes(h), settingRoutes(h),
		watchRoutes(h),
		onCallRoutes(h), alertRoutes(h),
	)
}

// guard is the one place where a login and a permission are checked.
func guard(h *console.Handler, jar *cookies, needs staff.Permission) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			ctx := c.Request().Context()
			member, err := h.Staff.Authenticate(ctx, jar.Token(c))
			if problem.CodeOf(err) == problem.Unauthorized {
				return handlers.Redirect(c, loginFor(c))
			} else if err != nil {
				return err
			}

			if member.MustEnrol && c.Path() != pages.EnrolPath {
				return handlers.Redirect(c, pages.EnrolPath)
			}

			ctx = desk.LimitedTo(ctx, member.Merchants)
			visit := ui.VisitOf(ctx)
			visit.Member = &member
			if visit.Counts, err = h.Desk.Counts(ctx); err != nil {
				return err
			}
			if c.Request().Method == http.MethodGet {
				if visit.Flash, err = jar.takeFlash(c); err != nil {
					return err
				}
			}
			c.SetRequest(c.Request().WithContext(ui.WithVisit(ctx, visit)))

			if !member.Role.Can(needs) {
				return problem.New(problem.Forbidden, "your role does not allow this")
			}
			return next(c)
		}
	}
}

// loginFor is the login page that leads back here. An action is not repeated: it leads back to the page of its button.
func loginFor(c echo.Context) string {
	next := ui.Here(c.Request().Context())
	if c.Request().Method != http.MethodGet {
		next = handlers.LocalPath(c.Request().PostFormValue("next"))
	}
	return console.LeadingTo(console.LoginPath, next)
}
