package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"payonce/models/clock"
	"payonce/models/money"
)

const (
	walletSignLink = "alipays://platformapi/startapp?appId=60000157&appClearTop=false&startMultApp=YES&sign_params="

	cycleProduct   = "CYCLE_PAY_AUTH_P"
	generalProduct = "GENERAL_WITHHOLDING_P"
	topUpScene     = "INDUSTRY|AUTO_RENEWAL_SCENE"

	fewestPeriodDays = 7
	lastMonthlyDate  = 28
)

var externalNoForm = regexp.MustCompile(`^[A-Za-z0-9]{1,32}$`)

// signContent is the biz_content of a signing link, or the agreement_sign_params of a payment.
type signContent struct {
	PersonalProduct string `json:"personal_product_code"`
	ProductCode     string `json:"product_code"`
	Scene           string `json:"sign_scene"`
	ExternalNo      string `json:"external_agreement_no"`
	NotifyURL       string `json:"sign_notify_url"`
	Access          struct {
		Channel string `json:"channel"`
	} `json:"access_params"`
	Period struct {
		Type     string      `json:"period_type"`
		Count    json.Number `json:"period"`
		FirstDay clock.Day   `json:"execute_time"`
		Most     json.Number `json:"single_amount"`
	} `json:"period_rule_params"`
	TopUp struct {
		Threshold json.Number `json:"specified_pay_trigger_amount"`
		Unit      string      `json:"specified_pay_trigger_unit"`
		Amount    json.Number `json:"specified_pay_amount"`
	} `json:"specified_deduct_rule_params"`
}

// agreementKey is how a merchant names an agreement before it knows Alipay's number.
type agreementKey struct{ AppID, PersonalProduct, Scene, ExternalNo string }

// proposal is an agreement that a buyer is asked to sign.
type proposal struct {
	agreementKey
	// Amount is the most that a period takes, or exactly what a top-up takes.
	Amount money.Amount
	Every  clock.Interval
	// NextDay moves on once the agreement is signed.
	NextDay              clock.Day
	Threshold, Unit      string
	NotifyURL, ReturnURL string
}

func (p proposal) periodic() bool { return p.PersonalProduct == cycleProduct }
func (p proposal) topsUp() bool   { return !p.periodic() && p.Scene == topUpScene }

func (p proposal) allowsDate(date clock.Day) bool {
	return date.Valid() && (p.Every.Unit != clock.Months || date.Start().Day() <= lastMonthlyDate)
}

func readProposal(o order, asked signContent) (proposal, error) {
	p := proposal{
		agreementKey: agreementKey{o.app.ID, asked.PersonalProduct, asked.Scene, asked.ExternalNo},
		NotifyURL:    cmp.Or(asked.NotifyURL, o.text("notify_url")), ReturnURL: o.text("return_url"),
	}
	var err error
	switch {
	case !p.periodic() && p.PersonalProduct != generalProduct:
		err = badParameter("personal_product_code")
	case !slices.Contains(products[methodDeduct].codes, asked.ProductCode):
		err = badParameter("product_code")
	case !strings.Contains(p.Scene, "|"):
		err = badParameter("sign_scene")
	case !externalNoForm.MatchString(p.ExternalNo):
		err = badParameter("external_agreement_no")
	case asked.Access.Channel == "":
		err = badParameter("access_params")
	case p.periodic():
		err = p.readPeriod(asked)
	case p.topsUp():
		p.Threshold, p.Unit = asked.TopUp.Threshold.String(), asked.TopUp.Unit
		if p.Amount = positiveAmount(asked.TopUp.Amount); p.Amount == 0 || p.Threshold == "" || p.Unit == "" {
			err = badParameter("specified_deduct_rule_params")
		}
	}
	return p, err
}

func (p *proposal) readPeriod(asked signContent) error {
	count, err := strconv.Atoi(asked.Period.Count.String())
	p.Every = clock.Interval{Unit: map[string]clock.IntervalUnit{"DAY": clock.Days, "MONTH": clock.Months}[asked.Period.Type], Count: count}
	p.NextDay, p.Amount = asked.Period.FirstDay, positiveAmount(asked.Period.Most)
	switch {
	case p.Every.Unit == "":
		return badParameter("period_type")
	case err != nil || count < 1 || p.Every.Unit == clock.Days && count < fewestPeriodDays:
		return badParameter("period")
	case !p.allowsDate(p.NextDay):
		return badParameter("execute_time")
	case p.Amount == 0:
		return badParameter("single_amount")
	}
	return nil
}

// positiveAmount is zero for text that is no amount.
func positiveAmount(text json.Number) money.Amount {
	amount, err := money.Parse(text.String())
	if err != nil || amount > maxAmount {
		return 0
	}
	return amount
}

// Sign agrees to what a signing link, or the text of its QR code, asks. Signing again gives the
// same number, or ErrUnsigned once the agreement has ended.
func (a *Alipay) Sign(linkOrQR string) (agreementNo string, err error) {
	e, isSigning := a.signingEnvelope(linkOrQR)
	if !isSigning {
		return "", ErrUnknownLink
	}
	seen, err := a.atSigning(context.Background(), e, true)
	return seen.No, err
}

func (a *Alipay) signingEnvelope(linkOrQR string) (e envelope, isSigning bool) {
	query, found := strings.CutPrefix(linkOrQR, a.GatewayURL()+"?")
	if escaped, isQR := strings.CutPrefix(linkOrQR, walletSignLink); isQR {
		var err error
		query, err = url.QueryUnescape(escaped)
		found = err == nil
	}
	e = readEnvelope(query, "")
	return e, found && e.method() == methodSign
}

// atSigning returns the agreement behind a link, which has no number until the buyer agrees.
func (a *Alipay) atSigning(ctx context.Context, e envelope, agree bool) (seen agreement, err error) {
	_, err = a.accept(ctx, e, func(o order, now time.Time) error {
		var asked signContent
		if json.Unmarshal([]byte(o.text("biz_content")), &asked) != nil {
			return badParameter("biz_content")
		}
		p, err := readProposal(o, asked)
		if err != nil {
			return err
		}
		if agree {
			a.signUp(p, now)
		}
		seen.proposal = p
		if signed := a.signedByKey[p.agreementKey]; signed != nil {
			if seen = *signed; a.ended(signed) {
				return ErrUnsigned
			}
		}
		return nil
	})
	return seen, err
}

// signUp runs inside change. The number is derived, so that a seeded run gives the same one again.
func (a *Alipay) signUp(p proposal, now time.Time) {
	if a.signedByKey[p.agreementKey] != nil {
		return
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", p.agreementKey))
	signed := &agreement{proposal: p, No: fmt.Sprintf("%s%012d", compactDate(now), binary.BigEndian.Uint64(digest[:])%1e12), SignedAt: now}
	a.indexAgreement(signed)
	a.notifyAgreement(signed, cmp.Or(p.NotifyURL, a.appGateways[p.AppID]), now)
}
