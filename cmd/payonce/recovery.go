package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/sheet"
)

const forgotten = `Everyone is logged out. No gateway can tell what else was done since, so now:
  - revoke again any API key or mandate, disable any member and cancel any subscription or top-up;
  - have each merchant repeat its requests since then, under the same numbers.
`

type recoveryCommand struct {
	Show    recoveryShowCommand    `cmd:"" default:"1" help:"Show what is left to recover."`
	Begin   recoveryBeginCommand   `cmd:"" help:"Begin the recovery of a database that was restored by other means. Run it before serving."`
	Step    recoveryStepCommand    `cmd:"" help:"Do now what is due of it. A running server does this every minute."`
	Abandon recoveryAbandonCommand `cmd:"" help:"End a recovery that cannot finish, and lift its stops."`
}

func changeRecovery(ctx context.Context, s *settings, preface string, change func(*app.App) error) error {
	return s.withApp(ctx, func(a *app.App) error {
		if err := change(a); err != nil {
			return asFlag(err)
		}
		return printRecovery(ctx, s, a, preface)
	})
}

type recoveryShowCommand struct{}

func (recoveryShowCommand) Run(ctx context.Context, s *settings) error {
	return s.withApp(ctx, func(a *app.App) error { return printRecovery(ctx, s, a, "") })
}

type recoveryBeginCommand struct {
	Since string `required:"" placeholder:"TIME" help:"The moment to which it was restored, such as \"2027-01-04 03:00\". Beijing time, unless it has an offset."`
}

func (c recoveryBeginCommand) Run(ctx context.Context, s *settings) error {
	readings := sheet.AppendTimes(nil, strings.TrimSpace(c.Since), clock.Business)
	if len(readings) != 1 {
		return errors.New(`--since must be a date and time, such as "2027-01-04 03:00" (Beijing) or 2027-01-03T19:00:00Z`)
	}
	return changeRecovery(ctx, s, forgotten, func(a *app.App) error { return a.Recovery.Begin(ctx, readings[0]) })
}

type recoveryStepCommand struct{}

func (recoveryStepCommand) Run(ctx context.Context, s *settings) error {
	return changeRecovery(ctx, s, "", func(a *app.App) error { return a.Recovery.Pass(ctx) })
}

type recoveryAbandonCommand struct {
	Reason string `required:"" help:"Why, for the audit log."`
}

func (c recoveryAbandonCommand) Run(ctx context.Context, s *settings) error {
	return changeRecovery(ctx, s, "", func(a *app.App) error { return a.Recovery.Abandon(ctx, operator, c.Reason) })
}

func printRecovery(ctx context.Context, s *settings, a *app.App, preface string) error {
	progress, err := a.Recovery.Progress(ctx)
	if err != nil {
		return err
	}
	r := progress.Recovery
	if r == nil {
		return s.print(progress, "This database has had no recovery.\n")
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%sLost interval: %s to %s.\n", preface, businessTime(r.LostFrom), businessTime(r.LostUntil))
	if progress.Unfinished {
		fmt.Fprintf(&text, "Its stops on renewals, agents and refunds are lifted when `payonce serve` has recovered it.\n"+
			"Still to query: orders %d, refunds %d, agreements %d.\n", progress.Orders, progress.Refunds, progress.Agreements)
	} else {
		fmt.Fprintf(&text, "The recovery ended at %s.\n", businessTime(*r.FinishedAt))
	}
	for _, bill := range progress.Bills {
		fmt.Fprintf(&text, "Awaiting the bill of %s for %s/%s.\n", bill.Day, bill.Merchant, bill.Channel)
	}
	if len(progress.Bills) > 0 {
		text.WriteString("A bill is fetched the morning after its day. To finish sooner, export it and run `payonce reconcile --file`.\n")
	}
	if progress.Discrepancies > 0 {
		fmt.Fprintf(&text, "Open discrepancies of those days, for a person: %d. See %s/discrepancies\n", progress.Discrepancies, a.Config.PublicURL)
	}
	return s.print(progress, text.String())
}
