package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"golang.org/x/sync/errgroup"

	"payonce/models/app"
	"payonce/models/rekey"
	"payonce/models/staff"
	"payonce/web"
)

// role is the part of the work that one process does.
type role string

const (
	webRole    role = "web"
	workerRole role = "worker"
)

type serveCommand struct {
	Role role `env:"PAYONCE_ROLE" enum:"all,web,worker" default:"all" help:"web answers requests; worker runs retries, webhooks and jobs; all does both."`
}

func (c serveCommand) Run(ctx context.Context, s *settings) error {
	s.LogLevel = cmp.Or(s.LogLevel, "info")
	listener, err := s.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	return s.withApp(ctx, func(a *app.App) error {
		stopMetrics, err := s.Metrics.serve(a)
		if err != nil {
			return err
		}
		defer stopMetrics()
		if err := c.announce(ctx, s, a); err != nil {
			return err
		}
		if c.Role == workerRole {
			return c.serve(ctx, a, listener, web.Probes(a))
		}
		proxies, err := s.proxies()
		if err != nil {
			return err
		}
		return c.serve(ctx, a, listener, web.New(a, web.Options{TrustedProxies: proxies}))
	})
}

// listen opens the port, and notes which one it is if the system chose it.
func (s *settings) listen() (net.Listener, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return nil, badSetting("listen", fmt.Errorf("cannot be used: %w", err))
	}
	host, _, _ := net.SplitHostPort(s.Listen)
	s.Listen = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	return web.LimitConnections(listener.(*net.TCPListener), s.Deployment.MaxConnections), nil
}

func (c serveCommand) announce(ctx context.Context, s *settings, a *app.App) error {
	started := struct {
		URL      string `json:"url"`
		Listen   string `json:"listen"`
		SetupURL string `json:"setup_url,omitempty"`
	}{URL: a.Config.PublicURL, Listen: s.Listen}
	if c.Role == workerRole {
		return s.print(started, fmt.Sprintf("PayOnce is working. It answers only /healthz and /readyz, at %s\n", s.Listen))
	}
	text := fmt.Sprintf("PayOnce is at %s\n", started.URL)
	token, needed, err := a.Staff.SetupToken(ctx)
	if err != nil {
		return err
	}
	if needed {
		started.SetupURL = started.URL + "/setup/" + string(token)
		text += fmt.Sprintf("Nobody can log in yet. Make the first admin within %.0f minutes at\n  %s\n", staff.SetupLifetime.Minutes(), started.SetupURL)
	}
	return s.print(started, text)
}

// serve runs the HTTP server and the workers until ctx ends or one of them fails, then drains both.
func (c serveCommand) serve(ctx context.Context, a *app.App, listener net.Listener, handler http.Handler) error {
	a.Config.Log.Info("serving", "role", c.Role, "listen", listener.Addr().String(), "public_url", a.Config.PublicURL)
	defer a.Config.Log.Info("stopped")
	if c.Role != workerRole {
		defer web.BeatWhileAnswering(ctx, a, listener)()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { a.Alerts.Watch(ctx); return nil })
	group.Go(func() error { return rekey.Watch(ctx, a.DB, a.Config.Key) })
	group.Go(func() error { return web.Serve(ctx, a, listener, handler) })
	if c.Role != webRole {
		group.Go(func() error { return a.Work(ctx) })
	}
	return group.Wait()
}
