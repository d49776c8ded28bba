// Package web is the HTTP server: its routes, middleware, logins and error pages.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"payonce/handlers/api"
	"payonce/handlers/notify"
	"payonce/models/app"
)

const (
	readyTimeout = 2 * time.Second
	// drainSlack is how much longer than a gateway call a request may take to finish at shutdown.
	drainSlack = 5 * time.Second
)

// Options are what the server needs beyond the App.
type Options struct {
	// TestMode marks every page as showing no real money.
	TestMode bool
	// TrustedProxies may name the client in X-Forwarded-For.
	TrustedProxies []*net.IPNet
}

// New returns the handler of every route.
func New(a *app.App, options Options) *echo.Echo {
	e := echo.New()
	e.IPExtractor = clientAddress(options.TrustedProxies)
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{
		DisableStackAll: true,
		LogErrorFunc: func(c echo.Context, err error, stack []byte) error {
			a.Config.Log.Error("panic", "route", c.Path(), "error", err, "stack", string(stack))
			return err
		},
	}))

	if strings.HasPrefix(a.Config.PublicURL, "https:") {
		e.Use(stayOnTLS)
	}

	mountProbes(e, a)
	notify.Register(e, a)
	document := api.Register(e, a)
	e.HTTPErrorHandler = errorHandler(a, mountPages(e, a, options, document))
	return e
}

// Probes returns the handler of a process that only works in the background.
func Probes(a *app.App) *echo.Echo {
	e := echo.New()
	mountProbes(e, a)
	return e
}

func mountProbes(e *echo.Echo, a *app.App) {
	methods := []string{http.MethodGet, http.MethodHead}
	e.Match(methods, "/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.Match(methods, "/readyz", readiness(a))
}

// stayOnTLS leaves subdomains out, since they may not be ours.
func stayOnTLS(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set(echo.HeaderStrictTransportSecurity, "max-age=31536000")
		return next(c)
	}
}

func clientAddress(proxies []*net.IPNet) echo.IPExtractor {
	trusted := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range proxies {
		trusted = append(trusted, echo.TrustIPRange(proxy))
	}
	return echo.ExtractIPFromXFFHeader(trusted...)
}

func readiness(a *app.App) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), readyTimeout)
		defer cancel()
		if err := a.DB.Writable(ctx); err != nil {
			a.Config.Log.Warn("not ready", "error", err)
			return c.String(http.StatusServiceUnavailable, "the database is not writable\n")
		}
		return c.String(http.StatusOK, "ready\n")
	}
}

// Serve answers on the listener until ctx ends, then lets the requests under way finish.
func Serve(ctx context.Context, a *app.App, listener net.Listener, handler http.Handler) error {
	lease := a.Config.Payments.Lease()
	server := &http.Server{
		Handler:           keepingPlace(handler),
		ConnContext:       withConn,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		// A close makes up to three gateway calls.
		WriteTimeout:   4 * lease,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(a.Config.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease+drainSlack)
	defer cancel()
	// A model call can outlast any drain. One that does is cut short in time to be marked, and for its caller to be told.
	time.AfterFunc(lease, a.Relay.Stop)
	return errors.Join(server.Shutdown(draining), server.Close())
}
