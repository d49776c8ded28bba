package demo

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/usage"
)

const (
	usageMonth scenarioName = "usage-month"
	// firstUsageDay is over a month before the first past order, so that a bill falls due by itself in between.
	firstUsageDay relativeDay = -36
	credits       ledger.Unit = "credits"

	liteModel  usage.Model = "demo-lite"
	proModel   usage.Model = "demo-pro"
	imageModel usage.Model = "demo-image"
	// imagePrice is in credits.
	imagePrice = 20
	// newModel has no price, so its usage waits for one.
	newModel usage.Model = "demo-preview"

	// correctedCustomer's first bill gets a second version. payingCustomer's is paid.
	correctedCustomer ledger.Customer = "team_studio"
	payingCustomer    ledger.Customer = "team_school"
)

var samplePrices = []usage.PriceRequest{
	{Model: liteModel, Meter: usage.InputTokens, Amount: "0.6", Steps: []usage.Step{{Above: 32_000, Amount: "0.9"}}},
	{Model: liteModel, Meter: usage.CachedInputTokens, Amount: "0.12"},
	{Model: liteModel, Meter: usage.OutputTokens, Amount: "3.6"},
	{Model: proModel, Meter: usage.InputTokens, Amount: "2"},
	{Model: proModel, Meter: usage.CachedInputTokens, Amount: "0.4"},
	{Model: proModel, Meter: usage.OutputTokens, Amount: "10"},
	{Model: imageModel, Meter: "images", Amount: ledger.Quantity(strconv.Itoa(imagePrice)), Per: new(int64(1))},
}

// user is a sample customer, with how many calls they make on a busy day.
type user struct {
	name  ledger.Customer
	calls int
	// trial is the credit given to one who is not postpaid.
	trial ledger.Grant
}

var users = []user{
	{name: correctedCustomer, calls: 24},
	{name: payingCustomer, calls: 12},
	{"trial_writer", 5, ledger.Grant{Unit: credits, Amount: "3000"}},
	{"trial_lapsed", 0, ledger.Grant{Unit: credits, Amount: "500", ExpiresIn: 14 * 24 * 60 * 60}},
	{"trial_coder", 3, ledger.Grant{Unit: credits, Amount: "5000", ExpiresIn: 90 * 24 * 60 * 60}},
}

// playUsageMonth plays the days before the first past order. Each step can be repeated after a kill.
func (d *Demo) playUsageMonth(ctx context.Context) error {
	if kept := d.folder.record; kept.Seeded || slices.Contains(kept.Played, usageMonth) {
		return nil
	}
	defer d.rewind()
	d.clock.MoveTo(d.day(firstUsageDay).Start())
	if err := d.openAccounts(ctx); err != nil {
		return err
	}
	for day := firstUsageDay; day < history[0].day; day++ {
		d.clock.MoveTo(d.day(day).End().Add(-time.Minute))
		if err := cmp.Or(d.app.Usage.Sweep(ctx), d.use(day, users...)); err != nil {
			return err
		}
	}
	// The first day's first call was reported with ten times its tokens.
	_, _, err := d.app.Usage.Correct(ctx, d.caller.Actor, d.caller.Merchant.ID, eventID(correctedCustomer, firstUsageDay, 0), usage.Correction{
		ID: "miscount", Reason: "上游重复计数，按实际用量更正", Measure: usage.Measure{Quantities: usage.Quantities{usage.InputTokens: 18_000, usage.OutputTokens: 900}},
	})
	if err != nil {
		return err
	}
	return d.folder.update(func(r *record) { r.Played = append(r.Played, usageMonth) })
}

func (d *Demo) openAccounts(ctx context.Context) error {
	merchant := d.caller.Merchant.ID
	stored, err := d.app.Usage.Prices(ctx, merchant, "")
	if err != nil {
		return err
	}
	for _, price := range samplePrices[len(stored):] {
		price.Unit, price.Per = credits, cmp.Or(price.Per, new(int64(1000)))
		if _, err := d.app.Usage.AddPrice(ctx, d.caller.Actor, merchant, price); err != nil {
			return err
		}
	}
	for _, u := range users {
		if u.trial.Amount != "" {
			_, err = d.app.Ledger.Give(ctx, d.caller, u.name, ledger.GiftRequest{ID: "trial-" + string(u.name), Grant: u.trial, Reason: "Sign-up bonus"})
		} else {
			terms := ledger.TermsRequest{Unit: credits, Billing: ledger.Postpaid, UnitPrice: "0.02", CreditLimit: "50000"}
			_, err = d.app.Ledger.SetTerms(ctx, d.caller.Actor, ledger.Holder{MerchantID: merchant, Customer: u.name}, terms)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eventID(customer ledger.Customer, day relativeDay, call int) usage.EventID {
	return usage.EventID(fmt.Sprintf("%s-d%d-%d", customer, day-firstUsageDay+1, call+1))
}

// use reports a day's calls, the same ones each time.
func (d *Demo) use(day relativeDay, users ...user) error {
	dice, start := rand.New(rand.NewPCG(everydaySeed, uint64(day))), d.day(day).Start()
	var events []usage.Event
	for _, u := range users {
		calls := u.calls - dice.IntN(u.calls/2+1)
		if weekday := start.Weekday(); weekday == time.Saturday || weekday == time.Sunday {
			calls = (calls + 2) / 3
		}
		for call := range calls {
			event := usage.Event{ID: eventID(u.name, day, call), Customer: u.name, Model: liteModel}
			event.Time = new(start.Add(8*time.Hour + time.Duration(dice.IntN(14*3600))*time.Second))
			event.Quantities = usage.Quantities{usage.InputTokens: 200 + dice.Int64N(6000), usage.CachedInputTokens: dice.Int64N(4000), usage.OutputTokens: 50 + dice.Int64N(1500)}
			switch roll := dice.IntN(10); {
			case event.ID == eventID(correctedCustomer, firstUsageDay, 0):
				event.Model, event.Quantities = proModel, usage.Quantities{usage.InputTokens: 180_000, usage.OutputTokens: 9000}
			case roll == 0:
				event.Model, event.Quantities = imageModel, usage.Quantities{"images": 1 + dice.Int64N(3)}
			case roll < 4:
				event.Model = proModel
			}
			events = append(events, event)
		}
	}
	return d.record(events...)
}

func (d *Demo) record(events ...usage.Event) error {
	results, err := d.app.Usage.Record(d.caller.Merchant.ID, events)
	for _, result := range results {
		if result.Detail != "" {
			return fmt.Errorf("event %s: %s", result.ID, result.Detail)
		}
	}
	return err
}

// usageScenarios bring the month up to the present.
var usageScenarios = []scenario{
	{"usage-prepaid", deduction, noFault, []step{sellCredits, create, paid, spendCredits, chatThroughMishaps}},
	{"usage-bill-paid", deduction, noFault, []step{payFirstBill, paid}},
}

func sellCredits(_ context.Context, p *play) error {
	p.request.Scene, p.request.Amount, p.request.Subject = "credits_3k", 49_00, "3000 AI credits"
	p.request.Grants = ledger.Grants{{Unit: credits, Amount: "3000"}}
	return nil
}

// spendCredits also reports the days of the past orders, leaves a hold to expire, and uses a model that has no price.
func spendCredits(_ context.Context, p *play) error {
	for day := history[0].day; day < 0; day++ {
		if err := p.use(day, users...); err != nil {
			return err
		}
	}
	customer := p.order.Customer
	hold := usage.HoldRequest{ID: usage.HoldID("abandoned-" + customer), Customer: customer, Unit: credits, Amount: "50", ExpiresIn: new(1)}
	if _, _, err := p.app.Usage.Hold(p.caller.Merchant.ID, hold); err != nil {
		return err
	}
	var events []usage.Event
	for call, model := range []usage.Model{proModel, proModel, liteModel, newModel, newModel} {
		tokens := usage.Quantities{usage.InputTokens: int64(4100 + 730*call), usage.OutputTokens: int64(620 + 95*call)}
		events = append(events, usage.Event{ID: eventID(customer, 0, call), Customer: customer, Model: model, Measure: usage.Measure{Quantities: tokens}})
	}
	return p.record(events...)
}

func payFirstBill(ctx context.Context, p *play) error {
	bills, err := p.app.Usage.Bills(ctx, ledger.Holder{MerchantID: p.caller.Merchant.ID, Customer: payingCustomer}, "", 10)
	if err != nil {
		return err
	}
	first := bills[len(bills)-1]
	p.order, _, err = p.app.Usage.Pay(ctx, p.caller, first, usage.PaymentRequest{
		Version: first.Version, Channel: mainChannel, Method: deduction, AgreementNo: gateway.AgreementNo("agr_" + payingCustomer),
	})
	return err
}
