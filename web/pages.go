package web

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/handlers/api"
	"payonce/handlers/buyer"
	"payonce/handlers/console"
	"payonce/handlers/reference"
	"payonce/models/app"
	"payonce/models/desk"
	"payonce/models/problem"
	"payonce/models/staff"
	"payonce/static"
	"payonce/views/pages"
)

// mountPages registers everything that is for people. Its middleware is put on each route, and touches no other.
func mountPages(e *echo.Echo, a *app.App, options Options, document *huma.OpenAPI) errorPage {
	for _, asset := range static.Assets {
		e.GET(asset.Path, echo.WrapHandler(asset))
	}

	site := newSite(a, options)
	jar := newCookies(a.Config.Key, site.secure)
	staffPages := &console.Handler{App: a, Desk: desk.New(a.DB, a.Config.Clock), Cookies: jar}
	for _, route := range ConsoleRoutes(staffPages) {
		e.Add(route.Method, route.Path, route.Handle, site.page, guard(staffPages, jar, route.Needs))
	}

	buyerPages := buyer.Handler{App: a, Desk: staffPages.Desk}
	e.GET(console.LoginPath, staffPages.LoginForm, site.page)
	e.POST(console.LoginPath, staffPages.LogIn, site.page)
	e.GET(console.CodePath, staffPages.LoginCode, site.page)
	e.POST(console.CodePath, staffPages.LoginCode, site.page)
	e.GET(staff.LinkPrefix+":token", staffPages.ChoosePassword, site.page)
	e.POST(staff.LinkPrefix+":token", staffPages.ChoosePassword, site.page)
	e.POST("/logout", staffPages.LogOut, site.page)
	e.GET("/setup/:token", staffPages.SetupForm, site.page)
	e.POST("/setup/:token", staffPages.SetUp, site.page)
	e.GET("/language/:tag", site.switchLanguage, site.page)
	e.GET(buyer.Prefix+":token", buyerPages.Page, site.page)
	e.GET(buyer.Prefix+":token/return", buyerPages.Return, site.page)
	buyerPages.MountAccounts(e, site.page)
	e.GET(api.ReferencePath, reference.Page(document), site.page)
	return site.showError
}

func (s *site) showError(c echo.Context, status int, _ *problem.Error) error {
	if c.Get(dressedKey) == nil {
		s.dress(c)
	}
	trouble := pages.TroubleOf(status)
	if strings.HasPrefix(c.Request().URL.Path, buyer.Prefix) {
		if trouble = pages.NoPayment; status >= http.StatusInternalServerError {
			trouble = pages.NoStatus
		}
	}
	return handlers.Render(c, status, pages.Error(trouble))
}
