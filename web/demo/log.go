package demo

import (
	"context"
	"log/slog"

	"payonce/models/gateway"
)

// WithoutStagedFaults returns a log that leaves out what the demo causes on purpose:
// a call on its misconfigured channel, and alerts. The console shows those.
func WithoutStagedFaults(log *slog.Logger) *slog.Logger { return slog.New(unstaged{log.Handler()}) }

type unstaged struct{ slog.Handler }

func (u unstaged) Handle(ctx context.Context, entry slog.Record) error {
	for attribute := range entry.Attrs {
		if attribute.Value.Any() == gateway.Misconfigured || attribute.Key == "alert" {
			return nil
		}
	}
	return u.Handler.Handle(ctx, entry)
}
