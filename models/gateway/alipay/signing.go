package alipay

import (
	"net/url"
	"regexp"
	"strings"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/problem"
)

// scene is the use that an agreement is signed for.
type scene string

const (
	defaultScene scene = "INDUSTRY|DIGITAL_MEDIA"
	topUpScene   scene = "INDUSTRY|AUTO_RENEWAL_SCENE"

	generalWithholding product = "GENERAL_WITHHOLDING"
	// The buyer's side of a contract has a product code of its own.
	personalWithholding product = "GENERAL_WITHHOLDING_P"
	personalCycle       product = "CYCLE_PAY_AUTH_P"

	// walletSignLink opens the signing page in the Alipay app. Its appId is Alipay's own.
	walletSignLink = "alipays://platformapi/startapp?appId=60000157&appClearTop=false&startMultApp=YES&sign_params="
)

var (
	sceneForm   = regexp.MustCompile(`^\w{1,23}\|\w{1,40}$`)
	periodTypes = map[clock.IntervalUnit]string{clock.Days: "DAY", clock.Months: "MONTH"}
)

func chooseScene(text string) (scene, error) {
	switch chosen := scene(strings.ToUpper(strings.TrimSpace(text))); {
	case chosen == "":
		return defaultScene, nil
	case !sceneForm.MatchString(string(chosen)):
		return "", problem.InField("sign-scene", "must be a code like "+string(defaultScene)+", as the contract with Alipay says")
	case chosen == topUpScene:
		return "", problem.InField("sign-scene", "must be the scene of other agreements: top-ups use "+string(topUpScene)+" by themselves")
	default:
		return chosen, nil
	}
}

// purpose is what tells one kind of agreement from another on the wire.
type purpose struct {
	Personal product `json:"personal_product_code,omitempty"`
	Scene    scene   `json:"sign_scene,omitempty"`
}

func (a account) purposeOf(kind gateway.AgreementKind) purpose {
	switch kind {
	case gateway.Periodic:
		return purpose{personalCycle, a.signScene}
	case gateway.TopUp:
		return purpose{personalWithholding, topUpScene}
	default:
		return purpose{personalWithholding, a.signScene}
	}
}

// kindIn is empty if the product and scene are none of this channel's.
func (a account) kindIn(f fields) gateway.AgreementKind {
	stated := purpose{product(f["personal_product_code"]), scene(f["sign_scene"])}
	for _, kind := range gateway.AgreementKinds {
		if a.purposeOf(kind) == stated {
			return kind
		}
	}
	return ""
}

type signParams struct {
	purpose
	Product product                `json:"product_code"`
	No      gateway.OutAgreementNo `json:"external_agreement_no"`
	Access  struct {
		Channel string `json:"channel"`
	} `json:"access_params"`
	Period periodRule `json:"period_rule_params,omitzero"`
	TopUp  topUpRule  `json:"specified_deduct_rule_params,omitzero"`
	// NotifyURL is for pay-and-sign, whose own notify_url hears of the payment.
	NotifyURL string `json:"sign_notify_url,omitempty"`
}

type periodRule struct {
	Type     string    `json:"period_type"`
	Count    int       `json:"period"`
	FirstDay clock.Day `json:"execute_time"`
	Most     string    `json:"single_amount"`
}

type topUpRule struct {
	Threshold string `json:"specified_pay_trigger_amount"`
	Unit      string `json:"specified_pay_trigger_unit"`
	Amount    string `json:"specified_pay_amount"`
}

func (a account) signParams(signing gateway.Signing) signParams {
	rule := signing.Rule
	params := signParams{purpose: a.purposeOf(rule.Kind), Product: generalWithholding, No: signing.No}
	params.Access.Channel = "ALIPAYAPP"
	switch rule.Kind {
	case gateway.Periodic:
		params.Product = a.deductionProduct
		params.Period = periodRule{periodTypes[rule.Every.Unit], rule.Every.Count, rule.FirstDay, rule.Amount.Decimal()}
	case gateway.TopUp:
		params.TopUp = topUpRule{rule.Threshold, rule.Unit, rule.Amount.Decimal()}
	case gateway.OnDemand:
	}
	return params
}

// SignLinks implements gateway.Signer.
func (c *Client) SignLinks(signing gateway.Signing) (gateway.SignLinks, error) {
	params := c.commonParameters(signAgreement, contentOf(c.signParams(signing)))
	params["notify_url"], params["return_url"] = signing.NotifyURL, signing.ReturnURL
	if err := c.sign(params); err != nil {
		return gateway.SignLinks{}, err
	}
	query := params.encode()
	return gateway.SignLinks{URL: c.endpoint + "?" + query, QR: walletSignLink + url.QueryEscape(query)}, nil
}
