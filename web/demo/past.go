package demo

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/payment"
	"payonce/models/refund"
)

const (
	// pastGlance is short, since visitors are waiting.
	pastGlance = 5 * time.Millisecond
	// firstPastPlace keeps the episodes' tags and customers apart from the scenarios'.
	firstPastPlace = 500
)

// relativeDay counts from the day of the first start.
type relativeDay int

// episode is a scenario that begins at a time of a past day.
type episode struct {
	day relativeDay
	at  time.Duration
	scenario
}

func (d *Demo) day(day relativeDay) clock.Day { return d.folder.record.FirstDay.Plus(int(day)) }

func (d *Demo) momentOf(e episode) time.Time { return d.day(e.day).Start().Add(e.at) }

// unplayed is where the history goes on, or -1 once all of it is played.
func (d *Demo) unplayed() int {
	kept := d.folder.record
	return slices.IndexFunc(history, func(e episode) bool { return !kept.Seeded && !slices.Contains(kept.Played, e.name) })
}

// rewind puts the clock back to the next episode, before anything has read it.
func (d *Demo) rewind() {
	if next := d.unplayed(); next >= 0 {
		d.clock.MoveTo(d.momentOf(history[next]))
	}
}

// playPast plays what is left of the history, and brings the clock to the present.
func (d *Demo) playPast(ctx context.Context) error {
	if err := d.playUsageMonth(ctx); err != nil {
		return err
	}
	if err := d.playSubscribers(ctx); err != nil {
		return err
	}
	if next := d.unplayed(); next >= 0 {
		if err := d.playWithJobs(ctx, next); err != nil {
			return err
		}
		d.clock.Shift(0)
	}
	if !d.folder.record.Seeded {
		// River has run the daily job for this period already, when it was days ago.
		if err := d.app.Recon.FetchDue(ctx); err != nil {
			return err
		}
	}
	if err := d.exportBill(); err != nil {
		return err
	}
	// This channel can fetch no bill, so with a past it would have missing days from the start.
	return d.connectChannel(ctx, retiredChannel, retiredAppID, retiredSellerID)
}

// playWithJobs leaves the engine for the steps to run, so that the clock cannot jump in the middle of a call.
func (d *Demo) playWithJobs(ctx context.Context, first int) error {
	// What a bill reveals is dated when it is found, and would leave the day to upload open.
	release := d.gateway.WithholdBill(d.day(differencesDay))
	defer release()
	running, stop := context.WithCancel(ctx)
	var jobs errgroup.Group
	jobs.Go(func() error { d.gateway.Run(running); return nil })
	jobs.Go(func() error {
		defer stop()
		return d.app.RunJobs(running)
	})
	err := d.playEpisodes(running, first)
	stop()
	return cmp.Or(jobs.Wait(), err)
}

func (d *Demo) playEpisodes(ctx context.Context, first int) error {
	for place := first; place < len(history); place++ {
		e := history[place]
		if err := d.walkTo(ctx, d.momentOf(e)); err != nil {
			return err
		}
		e.steps = append(slices.Clip(e.steps), webhooksSent)
		if err := d.playOnce(ctx, e.scenario, e.request(d.folder.record.Seedings, firstPastPlace+place)); err != nil {
			return err
		}
	}
	return nil
}

// skipTo never moves the clock back.
func (d *Demo) skipTo(moment time.Time) {
	if moment.After(d.clock.Now()) {
		d.clock.MoveTo(moment)
	}
}

// glance is a step's wait between two looks.
func (d *Demo) glance(ctx context.Context) error {
	select {
	case <-d.present:
		return pause(ctx, glanceEvery)
	default:
		_, err := d.app.Engine.RunDue(ctx)
		return cmp.Or(err, pause(ctx, pastGlance))
	}
}

// webhooksSent keeps the clock from jumping between an event and its delivery.
func webhooksSent(ctx context.Context, p *play) error {
	if p.order == nil || !p.order.Settled() {
		return nil
	}
	last := payment.EventPaid
	if p.refund != nil {
		last = refund.EventSucceeded
	}
	for {
		file, err := p.records.Dossier(ctx, p.order.ID)
		if err != nil || slices.ContainsFunc(file.Deliveries, func(sent desk.DeliveryRow) bool { return sent.Type == last }) {
			return err
		}
		if err := pause(ctx, pastGlance); err != nil {
			return err
		}
	}
}

// runOutOfQueries skips from each of an order's queries to the next, until the engine gives up.
func runOutOfQueries(ctx context.Context, p *play) (err error) {
	for p.order.Attention != payment.QueriesExhausted && p.order.DueAt != nil {
		p.skipTo(*p.order.DueAt)
		if _, err := p.app.Engine.RunDue(ctx); err != nil {
			return err
		}
		if p.order, err = p.app.Payments.Order(ctx, p.order.ID); err != nil {
			return err
		}
	}
	return nil
}

// awaitPresent holds a visitor's request while the clock is in the past, unless it is the demo's own or its answer depends on no time.
// It reports false if the demo stops first.
func (d *Demo) awaitPresent(working context.Context, r *http.Request) bool {
	path := r.URL.Path
	if path == webhookPath || r.UserAgent() == shopAgent || (r.Method == http.MethodGet && (path == "/login" || path == "/healthz" || strings.HasPrefix(path, "/static/"))) {
		return true
	}
	select {
	case <-d.present:
		return true
	case <-working.Done():
		return false
	}
}
