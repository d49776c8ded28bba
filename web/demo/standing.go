package demo

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/models/clock"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/web/sandbox"
)

const (
	subscribers scenarioName = "subscribers"
	// joinedDay makes the first period end yesterday, so its renewal is first tried on the day that finance signs.
	joinedDay relativeDay = -31
	// firstStandingPlace keeps these samples' customers apart from the others'.
	firstStandingPlace = 400
)

// samplePlan is not monthly, so that the samples fall on the same days whatever the date.
var samplePlan = subscription.PlanTerms{
	Code: "pro_30_days", Name: "Pro 会员 30 天", Amount: monthlyPlan.Amount, Every: clock.Interval{Unit: clock.Days, Count: 30}, Grants: monthlyPlan.Grants,
}

func (d *Demo) sampleErrand(customer ledger.Customer) errand {
	return errand{Demo: d, api: d.merchant(), customer: customer, key: "sample", memory: new(memory)}
}

// playSubscribers signs three members up a month ago. The engine renews them as the history is played. It can be repeated after a kill.
func (d *Demo) playSubscribers(ctx context.Context) error {
	if kept := d.folder.record; kept.Seeded || slices.Contains(kept.Played, subscribers) {
		return nil
	}
	d.clock.MoveTo(d.day(joinedDay).Start().Add(11 * time.Hour))
	return d.playOnce(ctx, scenario{name: subscribers, steps: []step{signMembersUp}}, payment.OrderRequest{Subject: string(subscribers)})
}

func signMembersUp(ctx context.Context, p *play) error {
	// Without this, a kill could lose what befalls the last member.
	defer p.gateway.checkpoint()
	var members errgroup.Group
	for _, member := range []struct {
		customer ledger.Customer
		befalls  func(agreementNo string)
	}{
		{"member_renewed", func(string) {}},
		{"member_past_due", func(agreementNo string) { p.gateway.SetAgreement(agreementNo, sandbox.AgreementNoFunds) }},
		{"member_in_review", p.gateway.SpendPeriod},
	} {
		members.Go(func() error {
			e := p.sampleErrand(member.customer)
			if err := e.subscribe(ctx, samplePlan); err != nil {
				return err
			}
			if err := e.payAndSign(ctx); err != nil {
				return err
			}
			return e.inWallet(ctx, member.befalls)
		})
	}
	if err := members.Wait(); err != nil {
		return err
	}
	return p.walkTo(ctx, p.day(signedDay).Start())
}

// standingScenarios need no past. They need prompt answers, so they are played before the rest crowd the sandbox.
var standingScenarios = []scenario{
	{name: "auto-top-up", steps: []step{runs(errand.offerTopUp, errand.signTopUp, errand.useCredits)}},
	{name: "mandate", steps: []step{runs(errand.offerMandate, errand.confirmMandate, errand.buySmall, errand.buyLarge, errand.buyInLoop)}},
	{name: "challenge", steps: []step{runs(errand.askResource, errand.payChallenge, errand.redeem)}},
}

func runs(each ...func(errand, context.Context) error) step {
	return func(ctx context.Context, p *play) error {
		e := p.sampleErrand(p.request.Customer)
		for _, run := range each {
			if err := run(e, ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
