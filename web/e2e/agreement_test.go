package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/agreement"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/models/webhook"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// offered is one story of an agreement. Its reference and customer have one name.
type offered struct {
	world
	agreement.AgreementView
	// signedAs is the gateway's number, which PayOnce may not know.
	signedAs string
}

func agreementRequest(name string) agreement.AgreementRequest {
	return agreement.AgreementRequest{Reference: name, Customer: ledger.Customer(name), Channel: "alipay"}
}

func (w world) offered(name string, notices sandbox.NoticeFault) *offered {
	o := &offered{world: w, AgreementView: apptest.Created[agreement.AgreementView](w.Merchant, "/v1/agreements", agreementRequest(name))}
	w.Alipay.Inject(sandbox.Rule{OutTradeNo: column[string](w, "SELECT out_no FROM agreements WHERE id = ?", o.ID)[0], Notice: notices})
	return o
}

func (o *offered) signAt(link string) *offered {
	o.T.Helper()
	var err error
	o.signedAs, err = o.Alipay.Sign(link)
	require.NoError(o.T, err)
	o.Advance(0)
	return o
}

func (o *offered) signed() *offered { return o.signAt(o.SignURL) }

func (o *offered) path(rest string) string { return "/v1/agreements/" + string(o.ID) + rest }

func (o *offered) post(action string) agreement.Status {
	o.T.Helper()
	return apptest.Decode[agreement.AgreementView](o.T, o.Call(http.MethodPost, o.path(action), nil), http.StatusOK).Status
}

// is requires a status, and exactly these events.
func (o *offered) is(status agreement.Status, events ...webhook.EventType) agreement.AgreementView {
	o.T.Helper()
	view := apptest.Read[agreement.AgreementView](o.Merchant, o.path(""))
	assert.Equal(o.T, status, view.Status, o.Reference)
	assert.Equal(o.T, events, o.Events(payment.OrderID(o.ID)), o.Reference)
	return view
}

func (o *offered) deduction() payment.OrderRequest {
	request := deduction(o.Reference)
	request.AgreementNo = gateway.AgreementNo(o.signedAs)
	return request
}

func (o *offered) isOverAtTheGateway() {
	o.T.Helper()
	signed, known := o.Alipay.Signed(o.signedAs)
	assert.True(o.T, known && !signed.Active, o.Reference)
	assert.Equal(o.T, problem.AgreementNotActive, o.Refused(o.deduction(), http.StatusConflict).Code, o.Reference)
}

func TestEachWayOfSigningIsFoundOutOnce(t *testing.T) {
	w := newWorld(t)
	link, code := w.offered("link", sandbox.NoNoticeFault).signed(), w.offered("code", sandbox.Repeated)
	code.signAt(code.SignQR)
	unheard, ignored := w.offered("unheard", sandbox.Lost).signed(), w.offered("ignored", sandbox.NoNoticeFault)
	unheard.is(agreement.Pending)

	inApp := w.offered("in-app", sandbox.NoNoticeFault)
	request := apptest.Request("in-app", gateway.MethodApp)
	assert.Equal(t, "method", w.refusal(http.MethodPost, inApp.path("/orders"), qr("in-app"), http.StatusUnprocessableEntity).Field)
	assert.Equal(t, "customer", w.refusal(http.MethodPost, ignored.path("/orders"), request, http.StatusUnprocessableEntity).Field)
	order := apptest.Created[payment.OrderView](w.Merchant, inApp.path("/orders"), request)
	w.pay(order)
	w.Advance(time.Minute)
	w.paidOnce(order)
	assert.Equal(t, order.ID, apptest.Decode[payment.OrderView](t, w.Call(http.MethodPost, inApp.path("/orders"), request), http.StatusOK).ID)
	assert.Equal(t, problem.Outdated, w.refusal(http.MethodPost, inApp.path("/orders"), again(request), http.StatusConflict).Code)
	inApp.is(agreement.Active, agreement.EventSigned)

	for _, o := range []*offered{link, code, unheard} {
		view := o.is(agreement.Active, agreement.EventSigned)
		assert.Equal(t, []string{o.signedAs, ""}, []string{string(view.AgreementNo), view.SignURL})
		w.paidOnce(w.Create(o.deduction()))
	}
	borrowed := again(link.deduction())
	borrowed.Customer = "another"
	assert.Equal(t, "agreement_no", w.Refused(borrowed, http.StatusUnprocessableEntity).Field)

	repeat := agreementRequest("link")
	assert.Equal(t, link.ID, apptest.Decode[agreement.AgreementView](t, w.Call(http.MethodPost, "/v1/agreements", repeat), http.StatusOK).ID)
	repeat.Customer = "another"
	assert.Equal(t, problem.IdempotencyConflict, w.refusal(http.MethodPost, "/v1/agreements", repeat, http.StatusConflict).Code)

	w.Advance(agreement.SignWithin)
	assert.Equal(t, agreement.NeverSigned, ignored.is(agreement.Ended, agreement.EventEnded).EndReason)
	ignored.signed()
	w.Advance(time.Minute)
	ignored.is(agreement.Ended, agreement.EventEnded)
	ignored.isOverAtTheGateway()
	assert.Zero(t, w.Count("SELECT count(*) FROM agreements WHERE due_at IS NOT NULL"))
}

func TestEachWayOfUnsigningStopsDeductionsForGood(t *testing.T) {
	w := newWorld(t)
	plain, lostReply, down := w.offered("plain", sandbox.Repeated).signed(), w.offered("lost-reply", sandbox.Lost).signed(), w.offered("down", sandbox.NoNoticeFault).signed()
	inApp, unheard := w.offered("in-app", sandbox.OutOfOrder).signed(), w.offered("unheard", sandbox.Lost).signed()
	assert.Equal(t, agreement.Active, lostReply.post("/query"))
	w.Alipay.Inject(sandbox.Rule{OutTradeNo: lostReply.signedAs, Operation: sandbox.Unsign, Faults: []sandbox.Fault{sandbox.LoseReply}})
	mend := w.Alipay.Inject(sandbox.Rule{OutTradeNo: down.signedAs, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})

	assert.Equal(t, []agreement.Status{agreement.Ended, agreement.Ended, agreement.Ending, agreement.Ending},
		[]agreement.Status{plain.post("/unsign"), plain.post("/unsign"), lostReply.post("/unsign"), down.post("/unsign")})
	assert.Equal(t, problem.AgreementNotActive, w.Refused(down.deduction(), http.StatusConflict).Code)
	unheard.post("/unsign")
	require.NoError(t, w.Alipay.UnsignInApp(inApp.signedAs))
	w.Advance(time.Minute)
	mend()
	w.Advance(10 * time.Minute)

	for _, o := range []*offered{plain, lostReply, down, inApp} {
		o.is(agreement.Ended, agreement.EventSigned, agreement.EventEnded)
		o.isOverAtTheGateway()
	}
	assert.Equal(t, agreement.AtGateway, inApp.is(agreement.Ended, agreement.EventSigned, agreement.EventEnded).EndReason)
	unheard.is(agreement.Ended, agreement.EventEnded)
	unheard.isOverAtTheGateway()
	assert.Empty(t, w.Alipay.Book())
}

func TestAnAgreementSignedElsewhereIsPutOnRecordForOneCustomer(t *testing.T) {
	w := newWorld(t)
	// An agreement that PayOnce has lost stands in for one signed through another system.
	elsewhere := w.offered("elsewhere", sandbox.Lost).signed()
	w.Exec("UPDATE agreements SET status = 'ended', ended_at = created_at, end_reason = 'never_signed', due_at = NULL")
	request := agreementRequest("imported")
	request.AgreementNo = gateway.AgreementNo(elsewhere.signedAs)
	imported := &offered{w, apptest.Created[agreement.AgreementView](w.Merchant, "/v1/agreements", request), elsewhere.signedAs}
	imported.is(agreement.Active, agreement.EventSigned)
	w.paidOnce(w.Create(imported.deduction()))

	request.Reference, request.Customer = "second", "another"
	assert.Equal(t, problem.AlreadyExists, w.refusal(http.MethodPost, "/v1/agreements", request, http.StatusConflict).Code)
	request.AgreementNo = w.Create(deduction("used")).AgreementNo
	assert.Equal(t, "agreement_no", w.refusal(http.MethodPost, "/v1/agreements", request, http.StatusUnprocessableEntity).Field)
	request.AgreementNo = "never-signed"
	assert.Equal(t, agreement.Ended, apptest.Created[agreement.AgreementView](w.Merchant, "/v1/agreements", request).Status)

	require.NoError(t, w.Alipay.UnsignInApp(imported.signedAs))
	assert.Equal(t, agreement.Ended, imported.post("/query"))
}

func TestASubscriptionFollowsItsAgreement(t *testing.T) {
	w := newWorld(t)
	heard, unheard, paused, stopped := w.subscriber("heard"), w.subscriber("unheard"), w.subscriber("paused"), w.subscriber("stopped")
	own := deduction("heard")
	own.AgreementNo = gateway.AgreementNo(heard.agreementNo)
	assert.Equal(t, "agreement_no", w.Refused(own, http.StatusUnprocessableEntity).Field, "it pays for its subscription alone")

	w.Alipay.Inject(sandbox.Rule{OutTradeNo: unheard.agreementNo, Notice: sandbox.Lost})
	for _, s := range []*subscriber{heard, unheard} {
		require.NoError(t, w.Alipay.UnsignInApp(s.agreementNo))
	}
	w.Alipay.PauseAgreement(paused.agreementNo, true)
	w.Alipay.PauseAgreement(stopped.agreementNo, true)
	w.Advance(time.Minute)
	assert.Equal(t, subscription.Unsigned, heard.is(subscription.Active, true).EndReason)
	assert.Equal(t, subscription.Automatic, unheard.view().Renewal)

	w.runUntil("07-15 13:00")
	assert.Equal(t, subscription.Unsigned, unheard.is(subscription.Active, true).EndReason)
	assert.Equal(t, subscription.Manual, paused.view().Renewal)
	w.Alipay.PauseAgreement(paused.agreementNo, false)
	w.runUntil("07-21 12:00")
	paused.chargedOn("06-17", "07-16")
	for s, reason := range map[*subscriber]subscription.EndReason{heard: subscription.Unsigned, unheard: subscription.Unsigned, stopped: subscription.NotRenewed} {
		s.hasEnded(reason)
		assert.Zero(t, s.calls(sandbox.Charge), s.name)
	}
}
