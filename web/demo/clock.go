package demo

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"payonce/models/clock"
)

// neverAhead is the clock of staff's logins. A move would end every session, and no authenticator app would agree with it.
type neverAhead struct{ demo clock.Clock }

func (c neverAhead) Now() time.Time {
	shown, actual := c.demo.Now(), clock.System{}.Now()
	if shown.After(actual) {
		return actual
	}
	return shown
}

// move is a visitor's wish for a later time. done is closed when the clock is there.
type move struct {
	to   time.Time
	done chan struct{}
}

// mover takes one move at a time.
type mover struct {
	asked  chan move
	moving atomic.Bool
}

// ask does nothing while a move is under way, so that a double click is one move.
func (m *mover) ask(to time.Time) (done <-chan struct{}) {
	wish := move{to, make(chan struct{})}
	if m.moving.CompareAndSwap(false, true) {
		m.asked <- wish
	} else {
		close(wish.done)
	}
	return wish.done
}

// ticking runs the engine and the sandbox by themselves while work lasts, then waits for their calls.
func (d *Demo) ticking(ctx context.Context, work func(context.Context) error) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	workers.Go(func() { d.app.Engine.Run(running) })
	workers.Go(func() { d.gateway.Run(running) })
	return work(ctx)
}

// serveMoves stops the engine and the sandbox for each move, so that the clock cannot jump in the middle of their calls.
func (d *Demo) serveMoves(ctx context.Context) {
	var next move
	awaitMove := func(ctx context.Context) error {
		select {
		case next = <-d.mover.asked:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for d.ticking(ctx, awaitMove) == nil {
		if err := unlessStopped(ctx, d.liveUntil(ctx, next.to)); err != nil {
			d.app.Config.Log.Error("move the clock", "error", err)
		}
		d.mover.moving.Store(false)
		close(next.done)
	}
}

// liveUntil is walkTo with the periodic jobs, whose own timers keep real time. They run as each day's bill is ready, and at the end.
func (d *Demo) liveUntil(ctx context.Context, end time.Time) error {
	d.enrolRetiredApp()
	channel, err := d.channel(ctx, mainChannel)
	if err != nil {
		return err
	}
	stopAt := func(moment time.Time) error {
		if err := d.walkTo(ctx, moment); err != nil {
			return err
		}
		return errors.Join(d.app.Usage.Sweep(ctx), d.app.Recon.FetchDue(ctx))
	}
	for day := clock.DayOf(d.clock.Now()).Plus(-1); channel.Gateway.BillDue(day).Before(end); day = day.Plus(1) {
		if err := stopAt(channel.Gateway.BillDue(day)); err != nil {
			return err
		}
	}
	return errors.Join(stopAt(end), d.app.Recon.Pass(ctx))
}

// walkTo moves the clock forward, doing at its proper time each thing that the engine and the sandbox have due.
func (d *Demo) walkTo(ctx context.Context, end time.Time) error {
	for {
		d.gateway.RunDue(ctx)
		due, err := d.app.Engine.NextDue(ctx, end.Add(time.Second))
		if err != nil {
			return err
		}
		if next, waiting := d.gateway.NextDue(); waiting && next.Before(due) {
			due = next
		}
		if due.After(end) {
			return d.hopTo(end)
		}
		if err := d.hopTo(due); err != nil {
			return err
		}
		if steps, err := d.app.Engine.RunDue(ctx); err != nil {
			return err
		} else if steps == 0 {
			// What is due may be waiting for the rate limit.
			time.Sleep(time.Millisecond)
		}
	}
}

// hopTo is skipTo for a clock that may pass the real time. The distance is stored first, so no restart can go back.
func (d *Demo) hopTo(moment time.Time) error {
	if ahead := time.Until(moment); ahead > 0 && moment.After(d.clock.Now()) {
		if err := d.folder.update(func(r *record) { r.Ahead = ahead }); err != nil {
			return err
		}
		d.clock.Shift(ahead)
	}
	d.skipTo(moment)
	return nil
}
