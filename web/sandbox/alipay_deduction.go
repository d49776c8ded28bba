package sandbox

import "time"

// Agreement is how a deduction under one agreement number turns out.
type Agreement string

// The states of an agreement.
const (
	// AgreementFunded pays at once. Every number is funded until set otherwise.
	AgreementFunded Agreement = "funded"
	// AgreementNoFunds refuses and leaves no trade.
	AgreementNoFunds Agreement = "no_funds"
	// AgreementNoFundsLeavesTrade refuses, but leaves a waiting trade that a resend can still pay.
	AgreementNoFundsLeavesTrade Agreement = "no_funds_leaves_trade"
	// AgreementSlow answers 10003 and pays after Options.SlowPayment, unless closed or expired first.
	AgreementSlow Agreement = "slow"
	// AgreementEnded refuses as an agreement that does not exist.
	AgreementEnded Agreement = "ended"
)

// SetAgreement decides how later deductions under an agreement number turn out,
// once they have passed the rule of a signed agreement.
func (a *Alipay) SetAgreement(agreementNo string, state Agreement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.agreements[agreementNo] = state
}

func (a *Alipay) deduct(o order, now time.Time) (node, error) {
	terms, err := readOffer(o, now)
	if err != nil {
		return node{}, err
	}
	t, err := a.tradeFor(terms, now)
	if err != nil {
		return node{}, err
	}
	if err := a.checkRule(t, o.biz.Agreement.Permission, now); err != nil {
		return node{}, err
	}
	result := t.summary()
	switch a.agreements[terms.AgreementNo] {
	case AgreementEnded:
		return node{}, errNoAgreement
	case AgreementNoFunds:
		return node{}, errNoFunds
	case AgreementNoFundsLeavesTrade:
		a.wait(t, now)
		return node{}, errNoFunds
	case AgreementSlow:
		a.wait(t, now)
		if t.PaysAt.IsZero() {
			t.PaysAt = now.Add(a.options.SlowPayment)
			a.schedule(task{Due: t.PaysAt, Review: t.TradeNo})
		}
		result.Code = codeInProgress
	default:
		a.takePayment(t, now)
		result.GmtPayment = formatTime(now)
	}
	a.startDeduction(t, o.biz.Agreement.Permission)
	return result, nil
}
