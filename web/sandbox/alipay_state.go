package sandbox

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
)

type alipayState struct {
	sharedState
	Agreements map[string]Agreement
	Signed     map[string]*agreement
	Offers     map[string]offer
	Trades     []trade
	Refunding  refundConditions
}

// Save writes the trades, the agreements, the book, the requests, the conditions of refunds, and all
// unfinished work as JSON. The key, apps, application gateways, rules, plan and whatever is set for bills are
// configuration: give them to the next simulator again.
func (a *Alipay) Save(w io.Writer) error {
	a.mu.Lock()
	state := alipayState{sharedState: a.sharedState(), Agreements: a.agreements, Signed: a.signed, Offers: a.offers, Refunding: a.refunding}
	for _, t := range a.trades {
		state.Trades = append(state.Trades, *t)
	}
	encoded, err := json.Marshal(state)
	a.mu.Unlock()
	if err == nil {
		_, err = w.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("save the sandbox: %w", err)
	}
	return nil
}

// Load replaces the state with what Save wrote. On an error, nothing changes.
func (a *Alipay) Load(r io.Reader) error {
	var state alipayState
	if err := json.NewDecoder(r).Decode(&state); err != nil {
		return fmt.Errorf("load the sandbox: %w", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.restore(state.sharedState)
	a.resetTrades()
	a.refunding = state.Refunding
	maps.Copy(a.agreements, state.Agreements)
	maps.Copy(a.offers, state.Offers)
	for _, g := range state.Signed {
		a.indexAgreement(g)
	}
	for _, t := range state.Trades {
		a.index(&t)
	}
	return nil
}

func (a *Alipay) resetTrades() {
	a.agreements = map[string]Agreement{}
	a.signed = map[string]*agreement{}
	a.signedByKey = map[agreementKey]*agreement{}
	a.offers = map[string]offer{}
	a.trades = map[string]*trade{}
	a.byNumber = map[string][]*trade{}
}
