package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/app"
	"payonce/models/audit"
	"payonce/models/halt"
)

type switchCommand struct {
	List  switchListCommand  `cmd:"" default:"1" help:"Show each switch, and any breaker that is open."`
	Stop  switchStopCommand  `cmd:"" help:"Stop one kind of work in every process, until it is started."`
	Start switchStartCommand `cmd:"" help:"Let it go on."`
}

type switchChange struct {
	Switch halt.Switch `arg:"" enum:"charges,resends,refunds,renewals,agents" help:"charges, resends, refunds, renewals (with top-ups) or agents."`
	Reason string      `required:"" help:"Why, for the audit log."`
}

func (c switchChange) run(ctx context.Context, s *settings, change func(*halt.Service, context.Context, audit.Actor, halt.Switch, string) (bool, error)) error {
	return s.withApp(ctx, func(a *app.App) error {
		if _, err := change(a.Halts, ctx, operator, c.Switch, c.Reason); err != nil {
			return asFlag(err)
		}
		return printSwitches(ctx, s, a)
	})
}

type switchStopCommand struct{ switchChange }

func (c switchStopCommand) Run(ctx context.Context, s *settings) error {
	return c.run(ctx, s, (*halt.Service).Stop)
}

type switchStartCommand struct{ switchChange }

func (c switchStartCommand) Run(ctx context.Context, s *settings) error {
	return c.run(ctx, s, (*halt.Service).Start)
}

type switchListCommand struct{}

func (switchListCommand) Run(ctx context.Context, s *settings) error {
	return s.withApp(ctx, func(a *app.App) error { return printSwitches(ctx, s, a) })
}

func printSwitches(ctx context.Context, s *settings, a *app.App) error {
	type standing struct {
		Name    string    `json:"name"`
		Stopped bool      `json:"stopped"`
		Since   time.Time `json:"since,omitzero"`
		Reason  string    `json:"reason,omitempty"`
	}
	document := struct {
		Switches []standing `json:"switches"`
		Breakers []standing `json:"open_breakers"`
	}{Breakers: []standing{}}
	stops, stopsErr := a.Halts.Stops(ctx)
	breakers, err := a.Halts.Breakers(ctx)
	if err := cmp.Or(stopsErr, err); err != nil {
		return err
	}
	var text strings.Builder
	for _, which := range halt.Switches {
		row, words := standing{Name: string(which)}, "running"
		if at := slices.IndexFunc(stops, func(stop halt.Stop) bool { return stop.Switch == which }); at >= 0 {
			row.Stopped, row.Since, row.Reason = true, stops[at].Since, stops[at].Reason
			words = fmt.Sprintf("STOPPED since %s: %s", businessTime(row.Since), row.Reason)
		}
		document.Switches = append(document.Switches, row)
		fmt.Fprintf(&text, "%-9s %s\n", which, words)
	}
	for _, breaker := range breakers {
		document.Breakers = append(document.Breakers, standing{Name: string(breaker.ID), Stopped: true, Since: breaker.OpenedAt})
		fmt.Fprintf(&text, "The breaker %s is open since %s.\n", breaker.ID, businessTime(breaker.OpenedAt))
	}
	return s.print(document, text.String())
}

type breakerSettings struct {
	BreakerWindow     time.Duration `env:"PAYONCE_BREAKER_WINDOW" default:"${breakerWindow}" help:"How far back a breaker counts calls."`
	BreakerCalls      int           `env:"PAYONCE_BREAKER_CALLS" default:"${breakerCalls}" help:"The fewest calls in that window on which it opens."`
	BreakerPercent    int           `env:"PAYONCE_BREAKER_PERCENT" default:"${breakerPercent}" help:"The share of them that must go unanswered."`
	BreakerProbeEvery time.Duration `env:"PAYONCE_BREAKER_PROBE_EVERY" default:"${breakerProbe}" help:"Gap between probes while it is open."`
}

func breakerDefaults() kong.Vars {
	p := halt.DefaultPolicy()
	return kong.Vars{
		"breakerWindow": p.Window.String(), "breakerCalls": strconv.Itoa(p.LeastCalls),
		"breakerPercent": strconv.Itoa(p.UnansweredPercent), "breakerProbe": p.ProbeEvery.String(),
	}
}

func (s breakerSettings) policy() halt.Policy {
	return halt.Policy{Window: s.BreakerWindow, LeastCalls: s.BreakerCalls, UnansweredPercent: s.BreakerPercent, ProbeEvery: s.BreakerProbeEvery}
}

func (s breakerSettings) check() error {
	return cmp.Or(
		need(s.BreakerWindow >= time.Second, "breaker-window", "must be 1s or more"),
		need(s.BreakerCalls >= 1, "breaker-calls", "must be 1 or more"),
		need(s.BreakerPercent >= 1 && s.BreakerPercent <= 100, "breaker-percent", "must be from 1 to 100"),
		need(s.BreakerProbeEvery > 0, "breaker-probe-every", "must be a duration above zero, such as 5s"),
	)
}
