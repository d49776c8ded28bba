package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"

	"payonce/web/drill"
)

const (
	maxKills = 1000
	// seedRange keeps a chosen seed short enough to type.
	seedRange = 1_000_000
)

type drillCommand struct {
	Seed      *uint64 `placeholder:"N" help:"Decides the purchases, the faults and the kills. Unset: a random one."`
	Orders    int     `default:"3000" help:"Purchases to make."`
	Faults    float64 `default:"0.3" help:"Share of calls and notifications that go wrong."`
	Kills     int     `default:"3" help:"Times that a server is killed."`
	ServerLog string  `placeholder:"FILE" help:"Append the servers' warnings and errors to this file."`
}

func (c drillCommand) check() error {
	switch {
	case c.Orders < 1 || c.Orders > drill.MaxOrders:
		return fmt.Errorf("--orders must be from 1 to %d", drill.MaxOrders)
	case c.Faults < 0 || c.Faults > drill.MaxFaultRate || math.IsNaN(c.Faults):
		return fmt.Errorf("--faults must be a share from 0 to %v, such as 0.3", drill.MaxFaultRate)
	case c.Kills < 0 || c.Kills > maxKills:
		return fmt.Errorf("--kills must be from 0 to %d", maxKills)
	}
	return nil
}

// Run uses no setting but --json: the others may name a real database.
func (c drillCommand) Run(ctx context.Context, s *settings) (err error) {
	if err := c.check(); err != nil {
		return err
	}
	options := drill.Options{Seed: rand.Uint64N(seedRange), Orders: c.Orders, Kills: c.Kills, FaultRate: c.Faults, Progress: os.Stderr, ServerLog: io.Discard}
	if c.Seed != nil {
		options.Seed = *c.Seed
	}
	if options.Executable, err = os.Executable(); err != nil {
		return err
	}
	if c.ServerLog != "" {
		file, err := os.OpenFile(c.ServerLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("--server-log: %w", err)
		}
		defer file.Close()
		options.ServerLog = file
	}
	// The sandbox's book outgrows the limit that suits a server.
	debug.SetMemoryLimit(math.MaxInt64)
	debug.SetGCPercent(100)

	report, err := drill.Run(ctx, options)
	if err != nil && ctx.Err() != nil {
		return errors.New("the drill was interrupted, and has no verdict")
	} else if err != nil {
		return err
	}
	if err := s.print(report, report.Text()); err != nil || report.OK {
		return err
	}
	return fmt.Errorf("the drill failed on seed %d", report.Seed)
}
