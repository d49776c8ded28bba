package alipay

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"payonce/models/problem"
)

// ProductionURL is Alipay's live gateway.
const ProductionURL = "https://openapi.alipay.com/gateway.do"

// Settings describe one Alipay app. Keys and certificates are the text as pasted.
// Key mode takes AlipayPublicKey; certificate mode takes AppCert, AlipayCert and RootCert.
// Printing or logging Settings leaves the keys out; their JSON is secret.
type Settings struct {
	AppID    string `json:"app_id"`
	SellerID string `json:"seller_id"`
	// GatewayURL defaults to ProductionURL.
	GatewayURL      string `json:"gateway_url,omitempty"`
	PrivateKey      string `json:"private_key"`
	AlipayPublicKey string `json:"alipay_public_key,omitempty"`
	AppCert         string `json:"app_cert,omitempty"`
	AlipayCert      string `json:"alipay_cert,omitempty"`
	RootCert        string `json:"root_cert,omitempty"`
	// QRProduct is FACE_TO_FACE_PAYMENT (the default) or QR_CODE_OFFLINE, by contract.
	QRProduct string `json:"qr_product,omitempty"`
	// DeductionProduct is GENERAL_WITHHOLDING (the default) or CYCLE_PAY_AUTH, by contract.
	DeductionProduct string `json:"deduction_product,omitempty"`
	// SignScene is the contract's scene for periodic and on-demand agreements. The default is INDUSTRY|DIGITAL_MEDIA.
	SignScene string `json:"sign_scene,omitempty"`
}

// String names the app, and no key.
func (s Settings) String() string {
	return fmt.Sprintf("Alipay app %s of seller %s", s.AppID, s.SellerID)
}

// Format keeps the keys out of every fmt verb, %#v included.
func (s Settings) Format(out fmt.State, _ rune) { _, _ = fmt.Fprint(out, s.String()) }

// LogValue keeps the keys out of structured logs.
func (s Settings) LogValue() slog.Value { return slog.StringValue(s.String()) }

// product is the code of a contract with Alipay.
type product string

// The products that a contract may name; the first is the default.
var (
	qrProducts        = []product{"FACE_TO_FACE_PAYMENT", "QR_CODE_OFFLINE"}
	deductionProducts = []product{generalWithholding, "CYCLE_PAY_AUTH"}
)

// account is the checked form of the settings, apart from the keys.
type account struct {
	appID, sellerID string
	endpoint        string
	// endpointQuery came with the gateway URL; Alipay expects it signed like any parameter.
	endpointQuery               fields
	hostedByAlipay              bool
	qrProduct, deductionProduct product
	signScene                   scene
}

func (s Settings) account() (checked account, err error) {
	if checked.appID, err = identifier("app-id", s.AppID); err != nil {
		return account{}, err
	}
	if checked.sellerID, err = identifier("seller-id", s.SellerID); err != nil {
		return account{}, err
	}
	if checked.qrProduct, err = chooseProduct("qr-product", s.QRProduct, qrProducts); err != nil {
		return account{}, err
	}
	if checked.deductionProduct, err = chooseProduct("deduction-product", s.DeductionProduct, deductionProducts); err != nil {
		return account{}, err
	}
	if checked.signScene, err = chooseScene(s.SignScene); err != nil {
		return account{}, err
	}
	if err = checked.setEndpoint(cmp.Or(strings.TrimSpace(s.GatewayURL), ProductionURL)); err != nil {
		return account{}, err
	}
	return checked, nil
}

func (a *account) setEndpoint(text string) error {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return problem.InField("gateway-url", "must be an http or https address, such as "+ProductionURL)
	}
	if address.User != nil {
		return problem.InField("gateway-url", "must not hold a user name or password: buyers see it in their pay links")
	}
	if a.endpointQuery, err = parseForm(address.RawQuery); err != nil {
		return problem.InField("gateway-url", "has a query string that cannot be read")
	}
	a.endpoint = address.Scheme + "://" + address.Host + address.EscapedPath()
	host := "." + strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
	a.hostedByAlipay = strings.HasSuffix(host, ".alipay.com") || strings.HasSuffix(host, ".alipaydev.com")
	return nil
}

func identifier(field, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", problem.InField(field, "is required")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return "", problem.InField(field, "must not contain spaces or invisible characters")
	}
	return text, nil
}

func chooseProduct(field, text string, choices []product) (product, error) {
	chosen := cmp.Or(product(strings.ToUpper(strings.TrimSpace(text))), choices[0])
	if !slices.Contains(choices, chosen) {
		return "", problem.InField(field, fmt.Sprintf("must be %s or %s, as the contract with Alipay says", choices[0], choices[1]))
	}
	return chosen, nil
}
