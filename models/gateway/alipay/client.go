// Package alipay speaks Alipay's gateway.do protocol, signed with RSA2 in key or certificate mode.
package alipay

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/money"
)

// Kind names this gateway.
const Kind gateway.Kind = "alipay"

// Client is the gateway.Gateway of one Alipay app. It is safe for concurrent use.
type Client struct {
	account
	keys      keyring
	transport *gateway.Transport
	clock     clock.Clock
}

var (
	_ gateway.Gateway    = (*Client)(nil)
	_ gateway.Signer     = (*Client)(nil)
	_ gateway.ProofTaker = (*Client)(nil)
)

// New checks the settings and loads the keys, with no network call.
// Its error is a *problem.Error that names the setting at fault.
func New(settings Settings, transport *gateway.Transport, clock clock.Clock) (*Client, error) {
	account, err := settings.account()
	if err != nil {
		return nil, err
	}
	keys, err := settings.keyring(account.hostedByAlipay)
	if err != nil {
		return nil, err
	}
	return &Client{account: account, keys: keys, transport: transport, clock: clock}, nil
}

// Supports implements gateway.Gateway.
func (c *Client) Supports(method gateway.Method, currency money.Currency) bool {
	_, known := chargeAPIs[method]
	return (known || method == gateway.MethodChallenge) && currency == money.CNY
}

// Call implements gateway.Gateway. Page, wap, app and challenge charges are only signed: the buyer carries them to Alipay.
func (c *Client) Call(ctx context.Context, request gateway.Request, content gateway.Content) gateway.Result {
	if isChallenge(request) {
		return c.offerChallenge(request, content)
	}
	api, known := apiFor(request)
	if !known {
		return localResult(gateway.Refused, "Alipay has no such operation or payment method")
	}
	params := c.parameters(api, request, content)
	switch api {
	case pagePay, wapPay:
		return c.offerSigned(request, c.endpoint+"?", params)
	case appPay:
		return c.offerSigned(request, "", params)
	default:
		return c.post(ctx, api, params, interpreter(api, request))
	}
}

func (c *Client) offerSigned(request gateway.Request, prefix string, params fields) gateway.Result {
	if err := c.sign(params); err != nil {
		return localResult(gateway.Misconfigured, err.Error())
	}
	return offer(request, prefix+params.encode())
}

func (c *Client) commonParameters(api api, content gateway.Content) fields {
	params := maps.Clone(c.endpointQuery)
	maps.Copy(params, fields{
		"app_id":              c.appID,
		"method":              string(api),
		"format":              "JSON",
		"charset":             "utf-8",
		"sign_type":           "RSA2",
		"timestamp":           formatTime(c.clock.Now()),
		"version":             "1.0",
		"app_cert_sn":         string(c.keys.appCertSN),
		"alipay_root_cert_sn": string(c.keys.rootCertSN),
		"biz_content":         string(content),
	})
	return params
}

func (c *Client) parameters(api api, request gateway.Request, content gateway.Content) fields {
	params := c.commonParameters(api, content)
	if request.Operation == gateway.Charge {
		params["notify_url"] = request.NotifyURL
	}
	if api == pagePay || api == wapPay {
		params["return_url"] = request.ReturnURL
	}
	return params
}

func (c *Client) sign(params fields) (err error) {
	if params["sign"], err = c.keys.sign(params.signedText(dropEmpty)); err != nil {
		return fmt.Errorf("the private key cannot sign: %w", err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, params fields) (gateway.HTTPReply, gateway.Result) {
	form := fields{"biz_content": params["biz_content"]}
	delete(params, "biz_content")
	return c.transport.Send(ctx, gateway.HTTPRequest{
		Method: http.MethodPost,
		URL:    c.endpoint + "?" + params.encode(),
		Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded;charset=utf-8"}},
		Body:   form.encode(),
	})
}

// post signs and sends a request, and has its reply's node interpreted.
func (c *Client) post(ctx context.Context, api api, params fields, interpret func(fields) reading) gateway.Result {
	if err := c.sign(params); err != nil {
		return localResult(gateway.Misconfigured, err.Error())
	}
	reply, result := c.send(ctx, params)
	charset := replyCharset(reply.Body)
	result.Reply = redact(charset.decode(string(reply.Body)), gateway.MaxPayloadBytes)
	if result.Outcome == gateway.OK {
		c.readReply(api, reply.Body, charset, interpret).fill(&result)
	}
	return result
}

func offer(request gateway.Request, payURL string) gateway.Result {
	result := localResult(gateway.OK, "")
	result.Trade = gateway.Trade{State: gateway.TradeOffered, OutTradeNo: request.OutTradeNo, Currency: money.CNY, PayURL: payURL}
	return result
}

func localResult(outcome gateway.Outcome, message string) gateway.Result {
	return gateway.Result{Outcome: outcome, Phase: gateway.PhaseLocal, Message: message}
}
