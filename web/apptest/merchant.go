package apptest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/webhook"
	"payonce/web/sandbox"
)

// Merchant is a merchant's server: it calls the API over HTTP.
type Merchant struct {
	account.Credentials
	AppID, SellerID string
	NotifyURL       string

	t       testing.TB
	baseURL string
}

// NewMerchant returns a client of the API at baseURL.
func NewMerchant(t testing.TB, baseURL string, credentials account.Credentials) *Merchant {
	return &Merchant{Credentials: credentials, t: t, baseURL: baseURL}
}

// AddMerchant adds a merchant with the channel "alipay", on an app of its own in the sandbox.
func (w *World) AddMerchant(name string) *Merchant {
	w.T.Helper()
	ctx := w.T.Context()
	credentials, err := w.Directory.AddMerchant(ctx, Operator, name, account.Profile{})
	require.NoError(w.T, err)
	stored, err := w.Directory.MerchantNamed(ctx, name)
	require.NoError(w.T, err)

	m := NewMerchant(w.T, w.URL, credentials)
	m.AppID, m.SellerID = fmt.Sprintf("2021%012d", stored.ID), fmt.Sprintf("2088%012d", stored.ID)
	w.Alipay.AddApp(sandbox.App{ID: m.AppID, SellerID: m.SellerID, PublicKey: &AppKey().PublicKey})
	channel, err := w.Directory.AddChannel(ctx, Operator, stored, "alipay", account.DefaultRateLimit, w.ChannelSettings(m))
	require.NoError(w.T, err)
	m.NotifyURL = w.Payments.Links.Notify(channel.ID)
	w.Alipay.SetApplicationGateway(m.AppID, m.NotifyURL)
	return m
}

// ChannelSettings are the settings with which a merchant reaches the sandbox.
func (w *World) ChannelSettings(m *Merchant) account.GatewaySettings {
	return account.GatewaySettings{Alipay: &alipay.Settings{
		AppID: m.AppID, SellerID: m.SellerID, GatewayURL: w.Alipay.GatewayURL(),
		PrivateKey: AppKeyText(), AlipayPublicKey: w.Alipay.PublicKeyPEM(),
	}}
}

// Account returns the stored record of the World's first merchant.
func (w *World) Account() *account.Merchant {
	w.T.Helper()
	stored, err := w.Directory.MerchantNamed(w.T.Context(), w.Name)
	require.NoError(w.T, err)
	return stored
}

// Request is an order for 19.90 CNY and 1000 credits. Its number, subject, customer and agreement are all called name.
func Request(name string, method gateway.Method) payment.OrderRequest {
	request := payment.OrderRequest{
		OrderNo: payment.OrderNo(name), Scene: "pro_monthly", Customer: ledger.Customer(name), Amount: 1990, Currency: "CNY",
		Subject: name, Channel: "alipay", Method: method, Grants: ledger.Grants{{Unit: "credits", Amount: "1000"}},
	}
	if method == gateway.MethodAgreement {
		request.AgreementNo = gateway.AgreementNo(name)
	}
	return request
}

// Answer is an HTTP reply.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes one HTTP request. It may be called from any goroutine.
func Send(method, url string, header http.Header, body []byte) (Answer, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	answer.Body, err = io.ReadAll(response.Body)
	return answer, err
}

// PostForm posts a notification.
func PostForm(url string, body []byte) (Answer, error) {
	return Send(http.MethodPost, url, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, body)
}

// Try calls the API with a body that is nil, bytes or a value to write as JSON. It may be called from any goroutine.
func (m *Merchant) Try(method, path string, body any) (answer Answer, err error) {
	raw, isRaw := body.([]byte)
	if !isRaw && body != nil {
		if raw, err = json.Marshal(body); err != nil {
			return Answer{}, err
		}
	}
	return Send(method, m.baseURL+path, http.Header{"Authorization": {"Bearer " + m.APIKey}, "Content-Type": {"application/json"}}, raw)
}

// Call is Try that fails the test if there is no answer.
func (m *Merchant) Call(method, path string, body any) Answer {
	m.t.Helper()
	answer, err := m.Try(method, path, body)
	require.NoError(m.t, err)
	return answer
}

// Decode requires a status and reads the JSON body.
func Decode[Body any](t testing.TB, answer Answer, status int) (body Body) {
	t.Helper()
	require.Equal(t, status, answer.Status, "%s", answer.Body)
	require.NoError(t, json.Unmarshal(answer.Body, &body), "%s", answer.Body)
	return body
}

// Create requires that the order is stored now.
func (m *Merchant) Create(request payment.OrderRequest) payment.OrderView {
	m.t.Helper()
	return Decode[payment.OrderView](m.t, m.Call(http.MethodPost, "/v1/orders", request), http.StatusCreated)
}

// Refused requires that the order is refused with this status.
func (m *Merchant) Refused(request payment.OrderRequest, status int) api.Problem {
	m.t.Helper()
	return Decode[api.Problem](m.t, m.Call(http.MethodPost, "/v1/orders", request), status)
}

// Get reads an order.
func (m *Merchant) Get(id payment.OrderID) payment.OrderView {
	m.t.Helper()
	return Decode[payment.OrderView](m.t, m.Call(http.MethodGet, "/v1/orders/"+string(id), nil), http.StatusOK)
}

// Act posts "query", "close" or "retry" for an order, and requires that it is taken.
func (m *Merchant) Act(id payment.OrderID, action string) payment.OrderView {
	m.t.Helper()
	return Decode[payment.OrderView](m.t, m.Call(http.MethodPost, "/v1/orders/"+string(id)+"/"+action, nil), http.StatusOK)
}

// Credits reads a customer's balance in credits.
func (m *Merchant) Credits(customer ledger.Customer) ledger.Quantity {
	m.t.Helper()
	answer := m.Call(http.MethodGet, customerPath(customer, "/balances"), nil)
	for _, balance := range Decode[api.Balances](m.t, answer, http.StatusOK).Balances {
		if balance.Unit == "credits" {
			return balance.Amount
		}
	}
	return "0"
}

// FeedPage is a page of the event feed.
type FeedPage struct {
	Events  []api.OrderEvent
	Next    string
	HasMore bool `json:"has_more"`
}

// Events reads the whole feed, and returns the types of one order's events.
func (m *Merchant) Events(id payment.OrderID) (types []webhook.EventType) {
	m.t.Helper()
	for page := (FeedPage{HasMore: true}); page.HasMore; {
		page = Decode[FeedPage](m.t, m.Call(http.MethodGet, "/v1/events?after="+page.Next, nil), http.StatusOK)
		for _, event := range page.Events {
			if event.Data.ID == id {
				types = append(types, event.Type)
			}
		}
	}
	return types
}
