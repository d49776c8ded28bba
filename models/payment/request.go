package payment

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/problem"
)

const (
	defaultExpiresIn = 15 * 60
	minExpiresIn     = 60
	maxExpiresIn     = 15 * 24 * 60 * 60
	maxAmount        = 100_000_000_00
	maxNameLength    = 64
	maxSubjectLength = 256
)

// OrderRequest is a merchant's request for a payment.
type OrderRequest struct {
	OrderNo     OrderNo             `json:"order_no" example:"A20261001001" doc:"Your number for this purchase, up to 64 characters. Send the same one whenever you repeat the request."`
	Scene       Scene               `json:"scene" example:"pro_monthly" doc:"What is being bought, up to 64 characters. A customer has at most one open order in a scene."`
	Customer    ledger.Customer     `json:"customer" example:"u_42" doc:"Your name for the buyer, up to 128 characters."`
	Amount      money.Amount        `json:"amount" example:"1990" doc:"In fen, from 1 to 10,000,000,000."`
	Currency    money.Currency      `json:"currency,omitempty" example:"CNY" doc:"CNY, which is the default."`
	Subject     string              `json:"subject" example:"Pro plan" doc:"Shown to the buyer. Up to 256 characters."`
	Channel     string              `json:"channel" example:"alipay" doc:"The name of one of your channels."`
	Method      gateway.Method      `json:"method" enum:"qr,page,wap,app,agreement" example:"qr" doc:"agreement is a deduction, made with no buyer present."`
	AgreementNo gateway.AgreementNo `json:"agreement_no,omitempty" doc:"For a deduction. An agreement belongs to the first customer that it is used for."`
	Grants      ledger.Grants       `json:"grants,omitempty" doc:"Added to the customer's balances, once, when the order is paid. Up to 20."`
	ExpiresIn   *int                `json:"expires_in,omitempty" example:"900" doc:"Seconds, from 60 to 1,296,000 (15 days). The default is 900."`
	ReturnURL   string              `json:"return_url,omitempty" doc:"Where the buyer's page links back to."`
	Repeat      bool                `json:"repeat,omitempty" doc:"Marks a deduction as deliberate, although one like it was paid in the last ten minutes."`
}

// content checks the request and fills in its defaults.
func (r OrderRequest) content(commission Commission) (Content, error) {
	content := Content{
		OrderNo: r.OrderNo, Scene: r.Scene, Customer: r.Customer, Amount: r.Amount, Currency: cmp.Or(r.Currency, money.CNY),
		Subject: r.Subject, Method: r.Method, AgreementNo: r.AgreementNo, Grants: append(ledger.Grants{}, r.Grants...),
		ExpiresIn: *cmp.Or(r.ExpiresIn, new(defaultExpiresIn)), ReturnURL: r.ReturnURL,
		Purpose: commission.Purpose, Terms: commission.Terms, SingleTry: commission.Admit != nil,
	}
	challenge := r.Method == gateway.MethodChallenge && commission.Terms != nil
	return content, cmp.Or(
		CheckNumber("order_no", r.OrderNo),
		CheckNumber("scene", r.Scene),
		r.Customer.Validate(),
		CheckAmount("amount", r.Amount),
		CheckSubject("subject", r.Subject),
		CheckNumber("channel", r.Channel),
		input.Expect(slices.Contains(gateway.Methods, r.Method) || challenge, "method", "must be qr, page, wap, app or agreement"),
		r.validateAgreement(),
		r.Grants.Validate(),
		input.Expect(content.ExpiresIn >= minExpiresIn && content.ExpiresIn <= maxExpiresIn, "expires_in", "must be from 60 to 1296000 seconds"),
		CheckReturnURL(r.ReturnURL),
	)
}

func (r OrderRequest) validateAgreement() error {
	if r.Method == gateway.MethodAgreement {
		return CheckNumber("agreement_no", r.AgreementNo)
	}
	return input.Expect(r.AgreementNo == "", "agreement_no", "goes only with the method agreement")
}

// CheckAmount checks an amount that an order is to be made for.
func CheckAmount(field string, amount money.Amount) error {
	return input.Expect(amount >= 1 && amount <= maxAmount, field, "must be a whole number of fen from 1 to 10000000000")
}

// CheckSubject checks what an order is to be called.
func CheckSubject(field, subject string) error { return input.Line(field, subject, maxSubjectLength) }

// CheckNumber checks a merchant's own number or name for a record.
func CheckNumber[Number ~string](field string, number Number) error {
	return input.Identifier(field, string(number), maxNameLength)
}

// CheckReturnURL checks an optional return_url.
func CheckReturnURL(address string) error {
	if address == "" {
		return nil
	}
	return input.WebURL("return_url", address)
}

func (c Content) suits(channel *account.Channel) error {
	if channel.Gateway.Supports(c.Method, c.Currency) {
		return nil
	}
	if channel.Gateway.Supports(c.Method, money.CNY) {
		return problem.InField("currency", fmt.Sprintf("must be %s on channel %q", money.CNY, channel.Name))
	}
	return problem.InField("method", fmt.Sprintf("is not offered by channel %q", channel.Name))
}

// firstDifference names the first field in which a repeat differs, or "" if it is a true repeat.
func (c Content) firstDifference(repeat Content) string {
	for _, field := range []struct {
		name string
		same bool
	}{
		{"scene", c.Scene == repeat.Scene},
		{"customer", c.Customer == repeat.Customer},
		{"amount", c.Amount == repeat.Amount},
		{"currency", c.Currency == repeat.Currency},
		{"subject", c.Subject == repeat.Subject},
		{"channel", c.ChannelID == repeat.ChannelID},
		{"method", c.Method == repeat.Method},
		{"agreement_no", c.AgreementNo == repeat.AgreementNo},
		{"grants", c.Grants.Equal(repeat.Grants)},
		{"expires_in", c.ExpiresIn == repeat.ExpiresIn},
		{"return_url", c.ReturnURL == repeat.ReturnURL},
		{"agreement or resource", reflect.DeepEqual(c.Terms, repeat.Terms)},
	} {
		if !field.same {
			return field.name
		}
	}
	return ""
}
