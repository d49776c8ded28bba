package sandbox

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"payonce/models/clock"
	"payonce/models/money"
)

const (
	day                      = 24 * time.Hour
	longestLife              = 15 * day
	qrLife                   = 2 * time.Hour
	maxSubject               = 256
	maxAmount   money.Amount = 100_000_000_00
)

var (
	outTradeNoForm = regexp.MustCompile(`^\w{1,64}$`)
	timeoutForm    = regexp.MustCompile(`^([1-9]\d{0,4})([mhd])$`)
	timeoutUnits   = map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": day}
)

// product is how one way of paying differs from the others.
type product struct {
	// codes are the accepted values of product_code, with "" where it may be left out.
	codes []string
	life  time.Duration
	// mobile products count a relative timeout from the buyer's arrival, and also notify
	// TRADE_CLOSED and TRADE_FINISHED.
	mobile bool
}

var products = map[method]product{
	methodPrecreate: {codes: []string{"", "FACE_TO_FACE_PAYMENT", "QR_CODE_OFFLINE"}, life: 3 * time.Hour},
	methodPage:      {codes: []string{"FAST_INSTANT_TRADE_PAY"}, life: longestLife},
	methodWap:       {codes: []string{"", "QUICK_WAP_WAY"}, life: longestLife, mobile: true},
	methodApp:       {codes: []string{"", "QUICK_MSECURITY_PAY"}, life: longestLife, mobile: true},
	methodDeduct:    {codes: []string{"GENERAL_WITHHOLDING", "CYCLE_PAY_AUTH"}, life: longestLife},
}

// content is what must not change when a number is used again. Alipay does not say which fields
// it compares, so the simulator takes the strict reading.
type content struct {
	Method              method
	AppID               string
	Amount              money.Amount
	Subject, TimeExpire string
}

// offer is one code, link or deduction request. Several can be live under one number.
type offer struct {
	content
	SellerID, OutTradeNo          string
	AgreementNo, Passback         string
	NotifyURL, ReturnURL, QuitURL string
	// ExpiresAt is zero while Life has yet to start.
	ExpiresAt time.Time
	Life      time.Duration
	// ScanBy is zero except for a QR code.
	ScanBy time.Time
	// Signs is the agreement that paying signs.
	Signs *proposal `json:",omitempty"`
}

func readOffer(o order, now time.Time) (offer, error) {
	terms := offer{
		content:  content{Method: o.method(), AppID: o.app.ID, Subject: o.biz.Subject, TimeExpire: o.biz.TimeExpire},
		SellerID: o.app.SellerID, OutTradeNo: o.biz.OutTradeNo,
		AgreementNo: o.biz.Agreement.No, Passback: o.biz.Passback,
		NotifyURL: o.text("notify_url"), QuitURL: o.biz.QuitURL,
	}
	if terms.Method.opensInBrowser() {
		terms.ReturnURL = o.text("return_url")
	}
	var err error
	terms.Amount, err = money.Parse(o.biz.TotalAmount.String())
	switch {
	case err != nil || terms.Amount == 0:
		return terms, badParameter("total_amount")
	case terms.Amount > maxAmount:
		return terms, errTooMuch
	case !outTradeNoForm.MatchString(terms.OutTradeNo):
		return terms, badParameter("out_trade_no")
	case !validSubject(terms.Subject):
		return terms, badParameter("subject")
	case !slices.Contains(products[terms.Method].codes, o.biz.ProductCode):
		return terms, badParameter("product_code")
	case terms.Method == methodDeduct && terms.AgreementNo == "":
		return terms, badParameter("agreement_no")
	}
	if terms.Method == methodPrecreate {
		scanWindow, valid := readTimeout(o.biz.QRTimeout, now)
		if !valid {
			return terms, badParameter("qr_code_timeout_express")
		}
		terms.ScanBy = now.Add(min(cmp.Or(scanWindow, qrLife), qrLife))
	}
	if terms.Method == methodApp && o.biz.Signing != nil {
		signs, err := readProposal(o, *o.biz.Signing)
		if err != nil {
			return terms, err
		}
		terms.Signs = &signs
	}
	err = terms.readExpiry(o.biz, now)
	return terms, err
}

func validSubject(subject string) bool {
	return strings.TrimSpace(subject) != "" && utf8.RuneCountInString(subject) <= maxSubject &&
		!strings.ContainsAny(subject, "/=&")
}

func (o *offer) readExpiry(biz bizContent, now time.Time) error {
	if biz.TimeExpire != "" {
		at, err := parseTime(biz.TimeExpire)
		if err != nil || at.Sub(now) > longestLife {
			return badParameter("time_expire")
		}
		if !at.After(now) {
			return ErrExpired
		}
		o.ExpiresAt = at
		return nil
	}
	life, valid := readTimeout(biz.TimeoutExpress, now)
	if !valid {
		return badParameter("timeout_express")
	}
	o.Life = cmp.Or(life, products[o.Method].life)
	if !products[o.Method].mobile {
		o.ExpiresAt = now.Add(o.Life)
	}
	return nil
}

// readTimeout reads "90m", "2h", "15d" or "1c", which is the coming midnight. No text is zero.
func readTimeout(text string, now time.Time) (timeout time.Duration, valid bool) {
	if text == "1c" {
		year, month, today := now.In(clock.Business).Date()
		return time.Date(year, month, today+1, 0, 0, 0, 0, clock.Business).Sub(now), true
	}
	parts := timeoutForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, text == ""
	}
	count, err := strconv.Atoi(parts[1])
	timeout = time.Duration(count) * timeoutUnits[parts[2]]
	return timeout, err == nil && timeout <= longestLife
}

// reached reports whether a deadline is set and has come.
func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
