package demo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/web/sandbox"
)

const (
	// seedGap spaces the scenarios out, which leaves the processors to a newcomer's first pages.
	seedGap       = 50 * time.Millisecond
	scenarioLimit = 3 * time.Minute
	glanceEvery   = 200 * time.Millisecond
	// longLife keeps an order that is left open on show for a week, in seconds.
	longLife = 7 * 24 * 60 * 60
)

// scenarioName is the number of a scenario's order, so that the console's search finds it.
type scenarioName string

// scenario is one sample order, and what befalls it.
type scenario struct {
	name   scenarioName
	method gateway.Method
	faults sandbox.Rule
	// steps end by waiting for the outcome, since the faults would not outlive a restart.
	steps []step
}

// step is one thing that the merchant, the buyer, staff or the gateway does.
type step func(context.Context, *play) error

// play is one run of a scenario.
type play struct {
	*Demo
	request payment.OrderRequest
	// order is set by the step create.
	order *payment.Order
	// refund is the latest that a step has asked for.
	refund *refund.Refund
}

// seed plays each scenario that has not been played to its end. One that a stop cut short is
// played again with a new order and customer; its first order is the engine's to finish, like any other.
func (d *Demo) seed(ctx context.Context) error {
	before := d.folder.record
	if before.Seeded {
		return nil
	}
	for place, s := range standingScenarios {
		if slices.Contains(before.Played, s.name) {
			continue
		}
		if err := d.playOnce(ctx, s, s.request(before.Seedings, firstStandingPlace+place)); err != nil {
			return unlessStopped(ctx, err)
		}
	}
	var plays errgroup.Group
	for place, s := range scenarios() {
		if slices.Contains(before.Played, s.name) || pause(ctx, seedGap) != nil {
			continue
		}
		plays.Go(func() error { return unlessStopped(ctx, d.playOnce(ctx, s, s.request(before.Seedings, place))) })
	}
	if err := plays.Wait(); err != nil {
		return err
	}
	return d.folder.update(func(r *record) { r.Seeded = ctx.Err() == nil })
}

// playOnce plays a scenario and notes that it did, unless a stop cut it short.
func (d *Demo) playOnce(ctx context.Context, s scenario, request payment.OrderRequest) error {
	err := d.play(ctx, s, request)
	if stopped := ctx.Err(); stopped != nil {
		return stopped
	}
	if err != nil {
		d.app.Config.Log.Error("a sample order did not go as scripted", "scenario", s.name, "error", err)
	}
	return d.folder.update(func(r *record) { r.Played = append(r.Played, s.name) })
}

func (s scenario) request(seeding, place int) payment.OrderRequest {
	number, tag := string(s.name), strconv.Itoa(1000*seeding+place)
	if seeding > 1 {
		number = fmt.Sprintf("%s-%d", number, seeding)
	}
	request := catalogue[place%len(catalogue)].tagged(tag).order(payment.OrderNo(number), ledger.Customer("u_"+tag), s.method)
	request.ExpiresIn = new(longLife)
	return request
}

func (d *Demo) play(ctx context.Context, s scenario, request payment.OrderRequest) error {
	ctx, cancel := context.WithTimeout(ctx, scenarioLimit)
	defer cancel()
	s.faults.Subject = request.Subject
	d.gateway.Inject(s.faults)
	return (&play{Demo: d, request: request}).take(ctx, s.steps...)
}

func (p *play) take(ctx context.Context, steps ...step) error {
	for _, next := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := next(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
