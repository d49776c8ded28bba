package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/app"
	"payonce/web"
	"payonce/web/demo"
)

// demoReadTimeout is short enough to sit through.
const demoReadTimeout = 2 * time.Second

// demoBreakerCalls is more than the sample orders make, whose staged faults would otherwise open the breaker.
const demoBreakerCalls = 500

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context, s *settings, parsed *kong.Context) error {
	if s.DatabaseURL != "" {
		fmt.Fprintln(os.Stderr, badSetting("database-url", "is ignored, and its secret key too: the demo keeps its sample data in a database of its own."))
		s.DatabaseURL, s.SecretKey = "", ""
	}
	if !chosen(parsed, "gateway-read-timeout") && !chosen(parsed, "gateway-total-timeout") {
		s.GatewayReadTimeout, s.GatewayTotalTimeout = demoReadTimeout, s.GatewayConnectTimeout+demoReadTimeout
	}
	if !chosen(parsed, "breaker-calls") {
		s.Breakers.BreakerCalls = demoBreakerCalls
	}
	quiet := s.LogLevel == ""
	s.LogLevel = cmp.Or(s.LogLevel, "error")
	if err := s.defaultDataDir("payonce-demo"); err != nil {
		return err
	}
	listen := s.listenAnywhere
	if chosen(parsed, "listen") {
		listen = s.listen
	}
	listener, err := listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	if !s.JSON {
		fmt.Println("Starting the demo's database. The first start downloads PostgreSQL if none is installed.")
	}
	return s.withApp(ctx, func(a *app.App) error {
		config := a.Config
		if quiet {
			config.Log = demo.WithoutStagedFaults(config.Log)
		}
		return serveDemo(ctx, s, config, listener)
	})
}

func serveDemo(ctx context.Context, s *settings, config app.Config, listener net.Listener) (err error) {
	proxies, err := s.proxies()
	if err != nil {
		return err
	}
	d, err := demo.Open(ctx, config, s.DataDir)
	if errors.Is(err, demo.ErrNotADemo) || errors.Is(err, demo.ErrRunning) {
		return badSetting("data-dir", fmt.Errorf("%s %w", s.DataDir, err))
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	welcome, err := d.Welcome(s.Listen)
	if err != nil {
		return err
	}
	if err := s.print(welcome, welcome.String()); err != nil {
		return err
	}
	return d.Serve(ctx, listener, web.Options{TrustedProxies: proxies})
}

// listenAnywhere is listen, on a free port if its own is taken.
func (s *settings) listenAnywhere() (net.Listener, error) {
	if listener, err := s.listen(); err == nil {
		return listener, nil
	}
	s.Listen = "127.0.0.1:0"
	return s.listen()
}

// chosen reports whether the user gave a setting, as a flag or in the environment.
func chosen(parsed *kong.Context, name string) bool {
	given := func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == name }
	exported := func(flag *kong.Flag) bool { return flag.Name == name && os.Getenv(flag.Envs[0]) != "" }
	return slices.ContainsFunc(parsed.Path, given) || slices.ContainsFunc(parsed.Flags(), exported)
}
