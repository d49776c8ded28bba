package sandbox

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// serveLink takes a browser from a signed page or wap link to its cashier.
func (a *Alipay) serveLink(w http.ResponseWriter, r *http.Request, e envelope) {
	token, err := a.registerLink(r.Context(), e)
	a.enterCashier(w, r, token, err)
}

// serveWallet stands in for the Alipay app: it takes an app payment's signed string.
func (a *Alipay) serveWallet(w http.ResponseWriter, r *http.Request) {
	pasted := strings.TrimSpace(r.URL.Query().Get("order"))
	if pasted == "" {
		renderCashier(w, r, cashierPage{BasePath: a.basePath, State: stateWallet})
		return
	}
	if e, isSigning := a.signingEnvelope(pasted); isSigning {
		a.showSigning(w, r, e)
		return
	}
	token, err := a.resolve(r.Context(), pasted)
	a.enterCashier(w, r, token, err)
}

func (a *Alipay) enterCashier(w http.ResponseWriter, r *http.Request, token string, err error) {
	if err != nil {
		renderCashier(w, r, a.pageOf(visit{}, err))
		return
	}
	a.showCashier(w, r, token)
}

func (a *Alipay) showCashier(w http.ResponseWriter, r *http.Request, token string) {
	http.Redirect(w, r, a.basePath+cashierPath+url.PathEscape(token)+"?lang="+wordsFor(r).Lang, http.StatusSeeOther)
}

// serveCashier counts as the scan of a QR code. A link has no trade until its buyer pays.
func (a *Alipay) serveCashier(w http.ResponseWriter, r *http.Request) {
	seen, err := a.atCashier(r.Context(), r.PathValue("token"), func(t *trade, now time.Time) {
		if t.Method == methodPrecreate {
			a.wait(t, now)
		}
	})
	renderCashier(w, r, a.pageOf(seen, err))
}

func (a *Alipay) serveChoice(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
	if r.PostFormValue("choice") == choicePay {
		a.servePayment(w, r)
		return
	}
	// Giving up closes nothing: the order stays payable until it expires.
	seen, err := a.atCashier(r.Context(), r.PathValue("token"), justLook)
	page := a.pageOf(seen, err)
	if err == nil {
		if quit, valid := webAddress(seen.terms.QuitURL); valid {
			http.Redirect(w, r, quit.String(), http.StatusSeeOther)
			return
		}
		page.State = stateGaveUp
	}
	renderCashier(w, r, page)
}

func (a *Alipay) servePayment(w http.ResponseWriter, r *http.Request) {
	token := r.PathValue("token")
	seen, err := a.atCashier(r.Context(), token, a.takePayment)
	back, valid := webAddress(seen.terms.ReturnURL)
	// A second press of the button ends where the first did.
	if !valid || err != nil && !errors.Is(err, ErrAlreadyPaid) {
		a.showCashier(w, r, token)
		return
	}
	fields := seen.trade.commonFields()
	fields["method"], fields["timestamp"] = string(seen.terms.Method)+".return", formatTime(a.options.Clock.Now())
	a.returnTo(w, r, back, fields)
}

// returnTo sends the browser back to the merchant, with the fields signed.
func (a *Alipay) returnTo(w http.ResponseWriter, r *http.Request, back *url.URL, fields map[string]string) {
	signed, err := a.signForm(fields)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// The merchant's own parameters stay, outside the signature.
	back.RawQuery = strings.TrimPrefix(back.RawQuery+"&"+signed, "&")
	http.Redirect(w, r, back.String(), http.StatusSeeOther)
}

func webAddress(text string) (*url.URL, bool) {
	address, err := url.Parse(text)
	return address, err == nil && (address.Scheme == "http" || address.Scheme == "https")
}

func (a *Alipay) pageOf(seen visit, err error) cashierPage {
	page := cashierPage{
		BasePath: a.basePath, Subject: seen.terms.Subject, Amount: seen.terms.Amount, OutTradeNo: seen.terms.OutTradeNo,
	}
	if seen.terms.Signs != nil {
		page.Agreement = &agreement{proposal: *seen.terms.Signs}
	}
	var refused refusal
	switch {
	case err == nil:
		page.State, page.PayBy = statePayable, formatTime(cmp.Or(seen.trade.ExpiresAt, seen.terms.ExpiresAt))
	case errors.Is(err, ErrAlreadyPaid):
		page.State, page.TradeNo = statePaid, seen.trade.TradeNo
		page.Subject, page.Amount = seen.trade.Subject, seen.trade.Amount // another link may have been the one paid
	case errors.Is(err, ErrExpired):
		page.State = stateExpired
	case errors.Is(err, ErrClosed):
		page.State = stateClosed
	case errors.As(err, &refused):
		page.State, page.Code = stateRefused, refused.subCode
	default:
		page.State = stateUnknown
	}
	return page
}
