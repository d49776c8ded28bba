// Package drill is the acceptance test that anyone can run: real serve processes on a throw-away
// database, under faults and kills, judged by the sandbox's own book.
//
// script.go turns a seed into purchases and blows. buy.go and extras.go act the purchases out,
// blows.go deals the blows, evidence.go collects both sides' records, and judge.go compares them.
package drill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/models/payment"
)

const (
	// MaxOrders bounds a run, whose whole book is in memory.
	MaxOrders = 1_000_000
	// MaxFaultRate is the share above which too little gets through for a run to end.
	MaxFaultRate = 0.5
	// fullRun is the least number of orders for which a drill includes what takes a minute to settle.
	fullRun = 1000

	mostBuyers    = 72
	progressEvery = 5 * time.Second
	// patience bounds one purchase, and the wait for quiet.
	patience = 3 * time.Minute
)

// Options describe a drill.
type Options struct {
	Seed          uint64
	Orders, Kills int
	// FaultRate is the share of gateway calls, notifications and model calls that go wrong.
	FaultRate float64
	// Executable is the payonce whose serve is tested.
	Executable string
	// Progress gets a line now and then. ServerLog gets the servers' warnings and errors.
	Progress, ServerLog io.Writer
}

func (o Options) full() bool { return o.Orders >= fullRun }

// drill is one run.
type drill struct {
	Options
	*stage
	began   time.Time
	intents []intent

	finished, kills, restarts, outages            atomic.Int64
	repeats, doubleClicks, forged, forgedAccepted atomic.Int64
}

// Run makes a drill. Its error means that there is no verdict; a breach is in the Report.
func Run(ctx context.Context, options Options) (report Report, err error) {
	d := &drill{Options: options, began: time.Now(), intents: options.script()}
	d.say("seed %d: starting a throw-away database and %d servers", d.Seed, serverCount)
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	d.stage = &stage{abort: abort, inbox: inbox{paid: map[payment.OrderID][]string{}}}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = errors.Join(err, d.strike())
	}()
	if err := d.build(ctx, options); err != nil {
		return Report{}, err
	}
	if err := d.setPrices(ctx); err != nil {
		return Report{}, err
	}

	var contrast Contrast
	both, running := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		contrast, err = d.runPlainClient(running)
		return err
	})
	both.Go(func() error {
		if err := d.trade(running); err != nil {
			return err
		}
		return d.awaitQuiet(running)
	})
	if err := both.Wait(); err != nil {
		return Report{}, err
	}

	d.say("reconciling, verifying and judging")
	report = d.summary()
	found, err := d.gather(ctx)
	if err != nil {
		return Report{}, err
	}
	report.Verdict, report.Contrast = judge(d.intents, found), contrast
	report.OK, report.Seconds = report.Clean(), int(time.Since(d.began).Seconds())
	return report, nil
}

// trade acts out every purchase, and deals each blow as its purchase begins.
func (d *drill) trade(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	struck := make(chan blow)
	group.Go(func() error {
		for next := range struck {
			if err := next(d, ctx); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(struck)
		var buyers sync.WaitGroup
		defer buyers.Wait()
		room := make(chan struct{}, min(mostBuyers, d.Orders/3+1))
		blows, said := d.blows(), time.Now()
		for n := range d.intents {
			room <- struct{}{}
			if ctx.Err() != nil {
				break
			}
			buyers.Go(func() {
				d.act(ctx, &d.intents[n])
				d.finished.Add(1)
				<-room
			})
			for _, next := range blows[n] {
				select {
				case struck <- next:
				case <-ctx.Done():
				}
			}
			if time.Since(said) >= progressEvery {
				said = time.Now()
				d.say("%d of %d orders, %d faults, %d kills", d.finished.Load(), d.Orders, d.summary().Faults, d.kills.Load())
			}
		}
		return ctx.Err()
	})
	return group.Wait()
}

// awaitQuiet gives PayOnce time to finish by itself, with the faults still on. What is left then, the judge counts.
func (d *drill) awaitQuiet(ctx context.Context) error {
	var said time.Time
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := d.skipWaits(ctx); err != nil {
			return err
		}
		left, err := d.unfinished(ctx)
		if err != nil {
			return err
		}
		if d.full() && len(left) == 0 {
			if left, err = d.unannounced(ctx); err != nil {
				return err
			}
		}
		if len(left) == 0 {
			break
		}
		if time.Since(said) >= progressEvery {
			said = time.Now()
			d.say("all orders placed; waiting for %d to settle, such as %s", len(left), left[0])
		}
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// skipWaits makes due the renewals and top-ups that an unanswered call has put off, which may be by half an hour.
// It is the only write behind PayOnce's back, and changes when a step runs, never what it decides.
func (d *drill) skipWaits(ctx context.Context) error {
	db := d.app.DB.With(ctx)
	return errors.Join(
		db.Exec("UPDATE subscriptions SET due_at = now() WHERE next_charge_at <= now() AND due_at > now()").Error,
		db.Exec("UPDATE top_ups SET due_at = now() WHERE due_at > now()").Error,
	)
}

func (d *drill) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Progress, "%4.0fs  %s\n", time.Since(d.began).Seconds(), fmt.Sprintf(format, args...))
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// until tries at growing gaps until it is done, fails or ctx ends.
func until(ctx context.Context, try func() (done bool, err error)) error {
	for gap := 100 * time.Millisecond; ; gap = min(2*gap, time.Second) {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := pause(ctx, gap); err != nil {
			return err
		}
	}
}
