package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"payonce/handlers/api"
	"payonce/models/ledger"
	"payonce/views/shop"
)

// shopAgent marks the shop's own calls, which are also answered in the past.
const shopAgent = "payonce-demo-shop"

// client calls PayOnce over HTTP, as a merchant's server or an agent does.
type client struct {
	url, token string
	// calls collects each POST and its answer, for the visitor to read.
	calls *[]shop.Call
}

func (d *Demo) merchant() client {
	return client{url: d.app.Config.PublicURL, token: d.folder.record.APIKey, calls: new([]shop.Call)}
}

// as returns a client with an agent's token.
func (c client) as(token string) client {
	c.token = token
	return c
}

func get[Answer any](ctx context.Context, c client, path string) (answer Answer, err error) {
	answer, _, err = send[Answer](ctx, c, http.MethodGet, path, nil)
	return answer, err
}

// newest returns a customer's latest record of a list, or nil.
func newest[View any](ctx context.Context, c client, path string, customer ledger.Customer) (*View, error) {
	page, err := get[api.Page[View]](ctx, c, path+"?limit=1&customer="+string(customer))
	if len(page.Items) == 0 {
		return nil, err
	}
	return &page.Items[0], err
}

// post returns a refusal as an *api.Problem.
func post[Answer, Body any](ctx context.Context, c client, path string, body Body) (answer Answer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	answer, status, err := send[Answer](ctx, c, http.MethodPost, path, encoded)
	call := shop.Call{Request: "POST " + path, Status: status, Times: 1}
	if refusal, refused := errors.AsType[*api.Problem](err); refused {
		call.Refusal, call.Detail = refusal.Code, refusal.Detail
	}
	c.note(call)
	return answer, err
}

// note counts a call that is like the one before it.
func (c client) note(call shop.Call) {
	if calls := *c.calls; len(calls) > 0 {
		if last := &calls[len(calls)-1]; last.Request == call.Request && last.Status == call.Status && last.Refusal == call.Refusal {
			last.Times++
			return
		}
	}
	*c.calls = append(*c.calls, call)
}

func send[Answer any](ctx context.Context, c client, method, path string, body []byte) (answer Answer, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return answer, 0, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "User-Agent": {shopAgent}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		err = json.NewDecoder(response.Body).Decode(&answer)
		return answer, response.StatusCode, err
	}
	refusal := new(api.Problem)
	if err = json.NewDecoder(response.Body).Decode(refusal); err == nil {
		err = refusal
	}
	return answer, response.StatusCode, err
}

// unlessRefused drops a refusal, which the client has noted for the visitor.
func unlessRefused(err error) error {
	if _, refused := errors.AsType[*api.Problem](err); refused {
		return nil
	}
	return err
}
