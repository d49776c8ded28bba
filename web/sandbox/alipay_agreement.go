package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"payonce/models/clock"
)

// agreementStatus is Alipay's word for the state of a signed agreement.
type agreementStatus string

const (
	statusNormal   agreementStatus = "NORMAL"
	statusStopped  agreementStatus = "STOP"
	statusUnsigned agreementStatus = "UNSIGN"

	// neverInvalid is the end that Alipay gives to an agreement with none.
	neverInvalid = "2115-02-01 00:00:00"
)

// agreement is a proposal that the buyer has signed.
type agreement struct {
	proposal
	No                   string
	SignedAt, UnsignedAt time.Time
	Paused               bool
	Deductions           int
	// Slow is the trade_no of the last deduction that was left in progress.
	Slow string
	// Permissions are by out_request_no.
	Permissions map[string]*permission
}

// SignedAgreement is the simulator's own record of an agreement.
type SignedAgreement struct {
	ExternalNo string
	// Active is false once it has ended, and while it is paused.
	Active, Paused bool
	// NextDay is the due date of a periodic agreement, as yyyy-MM-dd.
	NextDay string
	// Deductions counts those paid. The payment of a pay-and-sign is not one.
	Deductions int
}

// Signed returns an agreement that a buyer has signed, even if it has ended since.
func (a *Alipay) Signed(agreementNo string) (SignedAgreement, bool) {
	var record SignedAgreement
	err := a.changeAgreement(agreementNo, func(g *agreement, _ time.Time) {
		record = SignedAgreement{
			ExternalNo: g.ExternalNo, Active: !a.ended(g) && !g.Paused, Paused: g.Paused, NextDay: string(g.NextDay), Deductions: g.Deductions,
		}
	})
	return record, err == nil
}

// SetApplicationGateway sets the address in Alipay's console that hears what no request gave a notify_url for.
func (a *Alipay) SetApplicationGateway(appID, url string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.appGateways[appID] = url
}

// UnsignInApp ends an agreement as its buyer would in the Alipay app. Only the application gateway
// is told, in GBK; with none set, nobody is. Doing it again changes nothing.
func (a *Alipay) UnsignInApp(agreementNo string) error {
	return a.changeAgreement(agreementNo, func(g *agreement, now time.Time) { a.endAgreement(g, "", now) })
}

// PauseAgreement stops an agreement or resumes it, and tells nobody. It panics on a number that was never signed.
func (a *Alipay) PauseAgreement(agreementNo string, paused bool) {
	must(agreementNo, a.changeAgreement(agreementNo, func(g *agreement, _ time.Time) { g.Paused = paused }))
}

// SpendPeriod moves a periodic agreement's date on, as if another system had made this period's
// deduction. The book gains nothing. It panics on a number that was never signed.
func (a *Alipay) SpendPeriod(agreementNo string) {
	must(agreementNo, a.changeAgreement(agreementNo, func(g *agreement, _ time.Time) { g.spendPeriod() }))
}

// Requests is that of every simulator, and also finds the calls about a signed agreement,
// its permissions and deductions included, by either of its numbers.
func (a *Alipay) Requests(number string) []Request { return a.simulator.Requests(a.loggedAs(number)) }

// Inject is that of every simulator. A rule's OutTradeNo may also be either number of an agreement.
func (a *Alipay) Inject(rule Rule) (remove func()) {
	rule.OutTradeNo = a.loggedAs(rule.OutTradeNo)
	return a.simulator.Inject(rule)
}

// loggedAs turns an agreement's number into its external one, which it has even before it is signed.
func (a *Alipay) loggedAs(number string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g := a.signed[number]; g != nil {
		return g.ExternalNo
	}
	return number
}

func (a *Alipay) changeAgreement(agreementNo string, edit func(*agreement, time.Time)) error {
	return a.change(context.Background(), func(now time.Time) error {
		g := a.signed[agreementNo]
		if g == nil {
			return ErrNotSigned
		}
		a.catchUpAgreement(g, now)
		edit(g, now)
		return nil
	})
}

// The functions from here on run inside change.

func (a *Alipay) indexAgreement(g *agreement) { a.signed[g.No], a.signedByKey[g.agreementKey] = g, g }

func (a *Alipay) ended(g *agreement) bool {
	return !g.UnsignedAt.IsZero() || a.agreements[g.No] == AgreementEnded
}

func (a *Alipay) endAgreement(g *agreement, notifyURL string, now time.Time) {
	if g.UnsignedAt.IsZero() {
		g.UnsignedAt = now
		a.notifyAgreement(g, cmp.Or(notifyURL, a.appGateways[g.AppID]), now)
	}
}

func (g *agreement) spendPeriod() {
	if g.periodic() {
		g.NextDay = clock.DayOf(g.Every.After(g.NextDay.Start(), 1))
	}
}

func (a *Alipay) catchUpAgreement(g *agreement, now time.Time) {
	if slow := a.trades[g.Slow]; slow != nil {
		a.catchUp(slow, now)
	}
}

// liveAgreement finds the app's agreement that a request names, unless it has ended.
func (a *Alipay) liveAgreement(o order, now time.Time) (*agreement, error) {
	g := a.signed[o.biz.AgreementNo]
	if o.biz.AgreementNo == "" {
		if o.biz.ExternalNo == "" || o.biz.PersonalProduct == "" || o.biz.Scene == "" {
			return nil, errAgreementParameter
		}
		g = a.signedByKey[agreementKey{o.app.ID, o.biz.PersonalProduct, o.biz.Scene, o.biz.ExternalNo}]
	}
	switch {
	case g == nil || g.AppID != o.app.ID:
		return nil, ErrNotSigned
	case a.ended(g):
		return nil, ErrUnsigned
	}
	a.catchUpAgreement(g, now)
	return g, nil
}

func (a *Alipay) queryAgreement(o order, now time.Time) (node, error) {
	g, err := a.liveAgreement(o, now)
	if err != nil {
		return node{}, err
	}
	result := agreementNode{
		AgreementNo: g.No, ExternalNo: g.ExternalNo, PersonalProduct: g.PersonalProduct, Scene: g.Scene, Status: statusNormal,
		SignTime: formatTime(g.SignedAt), ValidTime: formatTime(g.SignedAt), InvalidTime: neverInvalid,
		NextDeductTime: g.NextDay, LogonID: buyerLogonID, PrincipalID: buyerID,
	}
	if g.Paused {
		result.Status = statusStopped
	}
	return node{agreementNode: result}, nil
}

func (a *Alipay) unsign(o order, now time.Time) (node, error) {
	g, err := a.liveAgreement(o, now)
	if err != nil {
		return node{}, errNothingToUnsign
	}
	a.endAgreement(g, o.text("notify_url"), now)
	return node{}, nil
}

func (a *Alipay) reschedule(o order, now time.Time) (node, error) {
	g, err := a.liveAgreement(o, now)
	switch date := o.biz.DeductTime; {
	case err != nil:
		return node{}, err
	case g.Paused:
		return node{}, errAgreementStopped
	case !g.periodic() || o.biz.Memo == "" || !g.allowsDate(date) || date < g.NextDay:
		return node{}, errAgreementParameter
	}
	g.NextDay = o.biz.DeductTime
	return node{agreementNode: agreementNode{AgreementNo: g.No, DeductTime: g.NextDay}}, nil
}

// notifyAgreement queues a notification of the agreement as it now stands.
func (a *Alipay) notifyAgreement(g *agreement, url string, now time.Time) {
	if url == "" {
		return
	}
	a.post(now, a.agreementNotice(*g, url), func() delivery {
		asSigned := *g
		asSigned.UnsignedAt = time.Time{}
		return a.agreementNotice(asSigned, url)
	})
}

// commonFields are those of both a notification and a return. They name no seller.
func (g *agreement) commonFields() map[string]string {
	return map[string]string{
		"app_id": g.AppID, "auth_app_id": g.AppID, "agreement_no": g.No, "external_agreement_no": g.ExternalNo,
		"personal_product_code": g.PersonalProduct, "sign_scene": g.Scene, "status": string(statusNormal),
		"alipay_user_id": buyerID, "alipay_logon_id": buyerLogonID,
		"charset": charsetUTF8, "version": apiVersion, "sign_type": signType,
	}
}

func (a *Alipay) agreementNotice(g agreement, url string) delivery {
	fields := g.commonFields()
	fields["notify_id"] = rand.Text()
	if g.UnsignedAt.IsZero() {
		fields["notify_type"], fields["invalid_time"] = "dut_user_sign", neverInvalid
		fields["sign_time"], fields["valid_time"] = formatTime(g.SignedAt), formatTime(g.SignedAt)
	} else {
		fields["notify_type"], fields["status"] = "dut_user_unsign", string(statusUnsigned)
		fields["unsign_time"] = formatTime(g.UnsignedAt)
	}
	if !g.UnsignedAt.IsZero() || a.apps[g.AppID].GBK {
		fields["charset"] = charsetGBK
	}
	return delivery{OutTradeNo: g.ExternalNo, URL: url, Fields: fields}
}
