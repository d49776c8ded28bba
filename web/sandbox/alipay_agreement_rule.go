package sandbox

import (
	"crypto/rand"
	"time"

	"payonce/models/clock"
)

const (
	earlyDays      = 5
	permissionLife = 30 * day
)

// permission is leave for one top-up.
type permission struct {
	Token    string
	IssuedAt time.Time
	// UsedBy is the trade_no of the deduction that was paid, or left in progress, with it.
	UsedBy string
}

func (a *Alipay) permit(o order, now time.Time) (node, error) {
	g, err := a.liveAgreement(o, now)
	switch {
	case err != nil || g.Paused:
		return node{}, ErrNotSigned
	case !g.topsUp() || !outTradeNoForm.MatchString(o.biz.RequestNo) || positiveAmount(o.biz.TotalAmount) != g.Amount:
		return node{}, errPermitParameter
	}
	if g.Permissions == nil {
		g.Permissions = map[string]*permission{}
	}
	leave := g.Permissions[o.biz.RequestNo]
	if leave == nil {
		leave = &permission{Token: rand.Text(), IssuedAt: now}
		g.Permissions[o.biz.RequestNo] = leave
	}
	return node{agreementNode: agreementNode{
		Permission: leave.Token, EffectiveFrom: formatTime(leave.IssuedAt), EffectiveUntil: formatTime(leave.IssuedAt.Add(permissionLife)),
	}}, nil
}

func (g *agreement) permissionFor(token string) *permission {
	for _, leave := range g.Permissions {
		if leave.Token == token {
			return leave
		}
	}
	return nil
}

// checkRule refuses a deduction that its agreement does not allow. A number that was never signed has no rule.
func (a *Alipay) checkRule(t *trade, token string, now time.Time) error {
	g := a.signed[t.AgreementNo]
	if g == nil {
		return nil
	}
	a.catchUpAgreement(g, now)
	switch {
	case g.AppID != t.AppID || a.ended(g):
		return errNoAgreement
	case g.Paused:
		return errDeductionStopped
	case !t.PaysAt.IsZero(): // it was allowed, and is in progress
		return nil
	case g.periodic():
		return a.checkPeriod(g, t, clock.DayOf(now))
	case g.topsUp():
		if leave := g.permissionFor(token); leave == nil || leave.UsedBy != "" || reached(leave.IssuedAt.Add(permissionLife), now) {
			return badParameter("deduct_permission")
		}
		if t.Amount != g.Amount {
			return badParameter("total_amount")
		}
	}
	return nil
}

func (a *Alipay) checkPeriod(g *agreement, t *trade, today clock.Day) error {
	slow := a.trades[g.Slow]
	switch {
	case today < g.NextDay.Plus(-a.options.EarlyDays), today > g.NextDay, slow != nil && slow.Status == statusWaiting:
		return errWrongDate
	case t.Amount > g.Amount:
		return errOverSingleAmount
	}
	return nil
}

// startDeduction uses up the permission, and holds the period while the payment is slow.
func (a *Alipay) startDeduction(t *trade, token string) {
	g := a.signed[t.AgreementNo]
	if g == nil {
		return
	}
	if leave := g.permissionFor(token); leave != nil {
		leave.UsedBy = t.TradeNo
	}
	if !t.PaysAt.IsZero() {
		g.Slow = t.TradeNo
	}
}

// applyToAgreement does what a payment means for an agreement: it signs one, or counts against one.
func (a *Alipay) applyToAgreement(t *trade, at time.Time) {
	if t.Signs != nil {
		a.signUp(*t.Signs, at)
	}
	if g := a.signed[t.AgreementNo]; g != nil && t.Method == methodDeduct && !t.Duplicate {
		g.Deductions++
		g.spendPeriod()
	}
}
