package sandbox

import (
	"embed"
	"net/http"

	"github.com/a-h/templ"

	"payonce/models/money"
)

const (
	stylesheetPath = "/cashier.css"
	choicePay      = "pay"
	// There is no form-action, since browsers would apply it to the redirect back to the merchant.
	cashierPolicy = "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed cashier.css
var stylesheet embed.FS

// cashierState is also the page's CSS class.
type cashierState string

const (
	stateWallet  cashierState = "wallet"
	statePayable cashierState = "payable"
	stateGaveUp  cashierState = "gave-up"
	statePaid    cashierState = "paid"
	stateExpired cashierState = "expired"
	stateClosed  cashierState = "closed"
	stateRefused cashierState = "refused"
	stateUnknown cashierState = "unknown"

	stateSignable    cashierState = "signable"
	stateSigned      cashierState = "signed"
	stateUnsigned    cashierState = "unsigned"
	stateSignRefused cashierState = "sign-refused"
	stateAgreements  cashierState = "agreements"
)

// cashierPage is what a buyer sees. Empty fields are left out.
type cashierPage struct {
	BasePath                                  string
	State                                     cashierState
	Amount                                    money.Amount
	Subject, OutTradeNo, TradeNo, PayBy, Code string
	// Agreement is the one to sign, alone or with the payment. Agreements are those of the wallet.
	Agreement  *agreement
	Agreements []agreement
}

func (p cashierPage) status() int {
	if p.State == stateUnknown {
		return http.StatusNotFound
	}
	return http.StatusOK
}

func renderCashier(w http.ResponseWriter, r *http.Request, page cashierPage) {
	w.Header().Set("Content-Security-Policy", cashierPolicy)
	w.Header().Set("Cache-Control", "no-store")
	words := wordsFor(r)
	switched := r.URL.Query()
	switched.Set("lang", words.OtherLang)
	view := cashierView(page, words, "?"+switched.Encode())
	templ.Handler(view, templ.WithStatus(page.status())).ServeHTTP(w, r)
}

func serveStylesheet(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, stylesheet, stylesheetPath)
}
