package sandbox

import (
	"payonce/models/clock"
	"payonce/models/money"
)

// PeriodicAgreement is an agreement that was signed before the simulator started.
type PeriodicAgreement struct {
	AppID, No, ExternalNo string
	// Amount is the most that a period takes.
	Amount  money.Amount
	Every   clock.Interval
	NextDay clock.Day
}

// AddSigned puts an agreement on record with no link and no notification. Its rule holds like any other's.
func (a *Alipay) AddSigned(signed PeriodicAgreement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.indexAgreement(&agreement{No: signed.No, SignedAt: a.options.Clock.Now(), proposal: proposal{
		agreementKey: agreementKey{AppID: signed.AppID, PersonalProduct: cycleProduct, ExternalNo: signed.ExternalNo},
		Amount:       signed.Amount, Every: signed.Every, NextDay: signed.NextDay,
	}})
}
