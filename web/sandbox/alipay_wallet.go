package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"payonce/models/clock"
	"payonce/models/money"
)

// AgreementsPath is the buyer's list of agreements, under BaseURL, where they can be ended as in the Alipay app.
const AgreementsPath = "/agreements"

const (
	signingPath = "/sign"
	mostListed  = 100
)

// showSigning takes a browser to the signing page, which carries its signed link and so needs no state.
func (a *Alipay) showSigning(w http.ResponseWriter, r *http.Request, e envelope) {
	query := url.Values{"link": {e.params.Encode()}, "lang": {wordsFor(r).Lang}}
	http.Redirect(w, r, a.basePath+signingPath+"?"+query.Encode(), http.StatusSeeOther)
}

// serveSigning shows the page, and signs on a POST.
func (a *Alipay) serveSigning(w http.ResponseWriter, r *http.Request) {
	e, isSigning := a.signingEnvelope(a.GatewayURL() + "?" + r.URL.Query().Get("link"))
	if !isSigning {
		renderCashier(w, r, a.pageOf(visit{}, ErrUnknownLink))
		return
	}
	agrees := r.Method == http.MethodPost
	seen, err := a.atSigning(r.Context(), e, agrees)
	page := cashierPage{BasePath: a.basePath, State: stateSignable, Agreement: &seen}
	back, returns := webAddress(seen.ReturnURL)
	var refused refusal
	switch {
	case errors.Is(err, ErrUnsigned):
		page.State = stateUnsigned
	case errors.As(err, &refused):
		page.State, page.Code, page.Agreement = stateSignRefused, refused.Error(), nil
	case agrees && returns:
		a.returnTo(w, r, back, seen.commonFields())
		return
	case agrees:
		a.showSigning(w, r, e)
		return
	case seen.No != "":
		page.State = stateSigned
	}
	renderCashier(w, r, page)
}

// serveAgreements lists the newest agreements that have not ended.
func (a *Alipay) serveAgreements(w http.ResponseWriter, r *http.Request) {
	page := cashierPage{BasePath: a.basePath, State: stateAgreements}
	a.mu.Lock()
	for _, g := range a.signed {
		if !a.ended(g) {
			page.Agreements = append(page.Agreements, *g)
		}
	}
	a.mu.Unlock()
	slices.SortFunc(page.Agreements, func(g, h agreement) int { return cmp.Or(h.SignedAt.Compare(g.SignedAt), cmp.Compare(g.No, h.No)) })
	page.Agreements = page.Agreements[:min(len(page.Agreements), mostListed)]
	renderCashier(w, r, page)
}

func (a *Alipay) serveUnsigning(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
	if err := a.UnsignInApp(r.PostFormValue("agreement")); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	http.Redirect(w, r, a.basePath+AgreementsPath+"?lang="+wordsFor(r).Lang, http.StatusSeeOther)
}

// describe says what the buyer lets the merchant take.
func (w agreementWords) describe(p proposal) string {
	amount := p.Amount.Format(money.CNY)
	switch {
	case p.topsUp():
		return fmt.Sprintf(w.TopUp, amount, p.Threshold, p.Unit)
	case !p.periodic():
		return w.OnDemand
	case p.Every.Unit == clock.Days:
		return fmt.Sprintf(w.EveryDays, amount, p.Every.Count)
	case p.Every.Count == 1:
		return fmt.Sprintf(w.Monthly, amount)
	default:
		return fmt.Sprintf(w.EveryMonths, amount, p.Every.Count)
	}
}
