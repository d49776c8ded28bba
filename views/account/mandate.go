package account

import (
	"context"
	"time"

	"payonce/models/agreement"
	"payonce/models/desk"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/views/msg"
	"payonce/views/ui"
)

// Mandate is the page at which a customer confirms, watches and revokes an agent's mandate.
type Mandate struct {
	Frame
	Terms    *mandate.Mandate
	Signed   *agreement.Agreement
	Awaiting []*mandate.Purchase
	Recent   []desk.BuyerPurchase
}

func (p Mandate) status() mandate.Status { return p.Terms.StatusAt(p.Now) }

func (p Mandate) live() bool { return p.status() == mandate.Pending || p.status() == mandate.Active }

func (p Mandate) charges() (charges []desk.BuyerCharge) {
	for _, purchase := range p.Recent {
		if purchase.Charge != nil {
			charges = append(charges, *purchase.Charge)
		}
	}
	return charges
}

// Revision implements Page.
func (p Mandate) Revision() string {
	return revisionOf(struct {
		Status           mandate.Status
		Used, PeriodUsed money.Amount
		Awaiting         []*mandate.Purchase
	}{p.status(), p.Terms.Used, p.Terms.UsedIn(p.Now), p.Awaiting}, p.Signed, p.charges())
}

func (p Mandate) pace() time.Duration {
	if !p.live() {
		return paceFor(nil, anyConfirming(p.charges()), never)
	}
	return paceFor(p.Signed, anyConfirming(p.charges()), seldom)
}

var (
	mandateStates = map[mandate.Status]state{
		mandate.Pending: {ui.Busy, "mymandate.pending"}, mandate.Active: {ui.Good, "mymandate.active"},
		mandate.Revoked: {ui.Quiet, "mymandate.revoked"}, mandate.Expired: {ui.Quiet, "mymandate.expired"},
	}
	periodCaps = map[mandate.Period]msg.ID{mandate.Daily: "mymandate.a_day", mandate.Weekly: "mymandate.a_week", mandate.Monthly: "mymandate.a_month"}
	periodUses = map[mandate.Period]msg.ID{mandate.Daily: "mymandate.today", mandate.Weekly: "mymandate.this_week", mandate.Monthly: "mymandate.this_month"}
)

func (p Mandate) state() state {
	if len(p.Awaiting) > 0 {
		return state{ui.Warn, "mymandate.asks"}
	}
	return mandateStates[p.status()]
}

// asking says which purchases the customer is asked about.
func (p Mandate) asking() msg.ID {
	switch m := p.Terms; {
	case m.ConfirmAbove == 0:
		return "mymandate.asked_always"
	case m.ConfirmAbove >= m.PurchaseCap:
		return "mymandate.asked_never"
	}
	return "mymandate.asked_above"
}

func (p Mandate) say(ctx context.Context, id msg.ID) string {
	return msg.Fill(ctx, id, msg.Args{"Merchant": p.Merchant, "Agent": p.Terms.Agent, "Above": price(p.Terms.ConfirmAbove)})
}

func (p Mandate) subjectOf(purchase *mandate.Purchase) string {
	return p.Terms.Allowed(purchase.Scene).Subject
}

func purchaseState(purchase desk.BuyerPurchase) state {
	switch {
	case purchase.Charge != nil:
		return stateOf(*purchase.Charge)
	case purchase.DeclinedAt != nil:
		return state{ui.Quiet, "mymandate.declined"}
	}
	return state{ui.Quiet, "mymandate.lapsed"}
}

func outOf(ctx context.Context, used, limit money.Amount) string {
	return msg.Fill(ctx, "mymandate.out_of", msg.Args{"Used": price(used), "Cap": price(limit)})
}
