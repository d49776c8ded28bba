package relaytest

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestACallIsChargedWhatTheProviderCounted(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	total := 0
	for _, stream := range []bool{false, true} {
		answer := w.ask("", stream)
		require.Equal(t, http.StatusOK, answer.Status, "%s", answer.Body)
		total += w.lastCost()
		assert.Equal(t, total, w.spent(), "the charge is in the balance when the reply ends")
		assert.Equal(t, !stream, strings.Contains(string(answer.Body), "prompt_tokens"), "a stream's usage was not asked for")
		assert.Equal(t, stream, strings.HasSuffix(string(answer.Body), "\n\ndata: [DONE]\n\n"))

		event := apptest.Decode[usage.EventView](t, w.Call(http.MethodGet, "/v1/usage-events/"+answer.Header.Get(api.CallHeader), nil), http.StatusOK)
		assert.Equal(t, answer.Header.Get(api.CallHeader)+"-1", w.provider.Calls()[len(w.provider.Calls())-1].ClientRequestID)
		assert.Equal(t, w.provider.Calls()[len(w.provider.Calls())-1].RequestID, event.Entries[0].Details.RequestID)
	}
	assert.Equal(t, 2, w.Count("SELECT count(*) FROM holds WHERE status = 'settled'"))
	assert.Equal(t, 2, w.Count("SELECT count(*) FROM model_calls WHERE status = 'charged' AND NOT caller_left"))
}

func TestOtherFieldsPassThroughAndNoHeaderDoes(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	seen := make(chan string, 1)
	w.replaceProvider(func(to http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- r.Header.Get("Authorization") + r.Header.Get(relay.KeyHeader) + " " + string(body)
		to.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		_, _ = io.WriteString(to, strings.ReplaceAll(": waiting\n\n"+firstChunk+lastChunks, "\n", "\r\n"))
	})
	const extra = `"thinking":{"seed": 12345678901234567890, "x":"<\u00e9>"}`
	answer := w.send("k", with(extra+`,"stream":true,"stream_options":{"chunk_include_usage":true,"include_usage":true}`))
	assert.Equal(t, firstChunk+lastChunks, string(answer.Body))
	assert.Equal(t, "Bearer "+apptest.ProviderKey+` {"messages":[{"content":"`+words+`","role":"user"}],"model":"m1","stream":true,`+
		`"stream_options":{"chunk_include_usage":true,"include_usage":true},`+extra+`,"user":"u_42"}`, <-seen)
	assert.Equal(t, 20, w.spent())
}

func TestTheCustomerIsNamedByTheHeaderOrTheBody(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	assert.Equal(t, http.StatusOK, w.send("", with(`"user":null,"safety_identifier":"u_42"`)).Status)
	assert.Equal(t, http.StatusOK, w.send("", with(`"safety_identifier":"a-hash"`)).Status)
	answer, err := apptest.Send(http.MethodPost, w.URL+api.ChatPath, http.Header{"Authorization": {"Bearer " + w.APIKey}, relay.CustomerHeader: {customer}}, with(`"user":"a-hash"`))
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, answer.Status)
	assert.Equal(t, 3*w.lastCost(), w.spent())
}

func TestARefusalSendsNothingUpstream(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, account.ProviderDraft{account.ProviderModels: "m1，unpriced"})
	for members, field := range map[string]string{
		`"model":""`: "model", `"model":7`: "model", `"messages":[]`: "messages", `"messages":"hi"`: "messages", `"user":""`: "user", `"user":42`: "user",
		`"user":"a\u0000"`: "user", `"stream":"yes"`: "stream", `"max_tokens":-1`: "max_tokens", `"max_completion_tokens":1e30`: "max_completion_tokens", `"n":1.5`: "n",
	} {
		assert.Equal(t, &field, w.refusal(w.send("k", with(members)), http.StatusUnprocessableEntity, problem.Invalid, false).Param, members)
	}
	for _, body := range []string{"", "null", "[]", "{", "{\"model\":\"\xff\"}"} {
		w.refusal(w.send("k", []byte(body)), http.StatusBadRequest, problem.Malformed, false)
	}
	w.refusal(w.send(strings.Repeat("k", 256), with(`"n":1`)), http.StatusUnprocessableEntity, problem.Invalid, false)
	w.refusal(w.send("k", make([]byte, relay.MaxRequestBytes+1)), http.StatusRequestEntityTooLarge, problem.TooLarge, false)
	w.refusal(w.send("k", with(`"model":"other"`)), http.StatusNotFound, problem.ModelNotServed, false)
	w.refusal(w.send("k", with(`"model":"unpriced"`)), http.StatusUnprocessableEntity, problem.ModelNotPriced, false)
	w.refusal(w.send("k", with(`"user":"penniless"`)), http.StatusConflict, problem.InsufficientBalance, false)
	assert.Contains(t, w.refusal(w.send("k", with(`"max_tokens":30000,"n":2`)), http.StatusConflict, problem.InsufficientBalance, false).Message, "60000 tokens")

	call := func(key string) apptest.Answer {
		return apptest.NewMerchant(t, w.URL, account.Credentials{APIKey: key}).Call(http.MethodPost, api.ChatPath, with(`"n":1`))
	}
	w.refusal(call("wrong"), http.StatusUnauthorized, problem.Unauthorized, false)
	w.refusal(call(w.AddMerchant("other").APIKey), http.StatusNotFound, problem.ModelNotServed, false)
	reader, err := w.Directory.AddKey(t.Context(), account.Change{By: apptest.Operator}, w.Account(), "reader", account.Scopes{account.ScopeRead})
	require.NoError(t, err)
	w.refusal(call(reader.Text), http.StatusForbidden, problem.Forbidden, false)

	assert.Empty(t, w.provider.Calls())
	assert.Zero(t, w.Count("SELECT count(*) FROM model_calls"))
	assert.Equal(t, http.StatusOK, w.ask("k", false).Status, "no refusal used the key up")
}

func TestASmallBalanceIsServedOnceWithNoMaximum(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	w.Give("small", "small", "20")
	w.refusal(w.send("", apptest.Prompt("small", strings.Repeat("long ", 100), false)), http.StatusConflict, problem.InsufficientBalance, false)
	body := apptest.Prompt("small", words, false)
	assert.Equal(t, http.StatusOK, w.send("first", body).Status)
	assert.EqualValues(t, 20-w.lastCost(), w.Credits("small").Exact().IntPart())
	assert.Greater(t, w.lastCost(), 20)
	w.refusal(w.send("second", body), http.StatusConflict, problem.InsufficientBalance, false)
	w.refusal(w.send("first", body), http.StatusConflict, problem.DuplicateCall, false)

	w.Give("picture", "picture", "2000")
	picture := `"user":"picture","messages":[{"content":[{"type":"image_url","image_url":{"url":"` + strings.Repeat("A", 100_000) + `"}}]}]`
	assert.Equal(t, http.StatusOK, w.send("", with(picture)).Status, "an image's bytes are not text")
}

func TestEachUnitOfAModelIsHeld(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	price := func(meter usage.Meter, unit ledger.Unit, amount ledger.Quantity) {
		require.Equal(t, http.StatusCreated, w.Call(http.MethodPost, "/v1/prices", usage.PriceRequest{Model: apptest.Model, Meter: meter, Unit: unit, Amount: amount}).Status)
	}
	price(usage.OutputTokens, "points", "1")
	w.refusal(w.ask("", false), http.StatusConflict, problem.InsufficientBalance, false)
	w.Call(http.MethodPost, "/v1/customers/"+customer+"/gifts", ledger.GiftRequest{ID: "points", Grant: ledger.Grant{Unit: "points", Amount: "500"}})
	assert.Equal(t, http.StatusOK, w.ask("", false).Status)
	assert.Equal(t, w.provider.Calls()[0].PromptTokens, w.spent())

	price(usage.OutputTokens, "credits", "0")
	price(usage.InputTokens, "credits", "0")
	assert.Equal(t, http.StatusOK, w.send("", with(`"user":"penniless"`)).Status, "a free model needs no credit")
}

func TestEqualKeysAtOnceMakeOneCall(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	answers := make([]apptest.Answer, 24)
	var callers sync.WaitGroup
	for i := range answers {
		callers.Go(func() { answers[i], _ = w.Chat("k", apptest.Prompt(customer, words, i%2 == 0)) })
	}
	callers.Wait()
	call, _ := w.latest()
	served := 0
	for _, answer := range answers {
		if answer.Status == http.StatusOK {
			served++
		} else {
			assert.Equal(t, call.ID, w.refusal(answer, http.StatusConflict, problem.DuplicateCall, false).Call.ID)
		}
	}
	assert.Equal(t, []int{1, 1, w.lastCost()}, []int{served, len(w.provider.Calls()), w.spent()})

	first := w.refusal(w.ask("k", false), http.StatusConflict, problem.DuplicateCall, false).Call
	assert.Equal(t, relay.Charged, first.Status)
	assert.Equal(t, call.ID.Event(), first.EventID)
	assert.EqualValues(t, w.provider.Calls()[0].CompletionTokens, first.Quantities[usage.OutputTokens])
	assert.Contains(t, string(first.Usage), "total_tokens")
}

func TestAProvidersLimitsRefuseAtOnce(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, account.ProviderDraft{account.ProviderConcurrency: "1", account.ProviderCallsPerMinute: "2"})
	resume := w.holdStreams()
	stream := w.openStream(w.URL, "k")
	w.refusal(w.ask("", true), http.StatusTooManyRequests, problem.TooManyRequests, true)
	assert.Equal(t, relay.Running, w.refusal(w.ask("k", true), http.StatusConflict, problem.DuplicateCall, false).Call.Status)
	resume()
	w.rest(stream)
	assert.Equal(t, http.StatusOK, w.ask("", true).Status)
	answer := w.ask("", true)
	w.refusal(answer, http.StatusTooManyRequests, problem.TooManyRequests, true)
	assert.Equal(t, "30", answer.Header.Get("Retry-After"))
	w.change(account.ProviderDraft{account.ProviderCallsPerMinute: ""})
	assert.Equal(t, http.StatusOK, w.ask("", true).Status)
}

func TestAProviderThatNamesTheModelComesFirst(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	address, named := apptest.StartProvider(t, sandbox.ModelOptions{})
	change := account.Change{By: apptest.Operator}
	_, err := w.Directory.AddProvider(t.Context(), change, w.Account(), "named", account.ProviderDraft{
		account.ProviderBaseURL: " " + address + "/chat/completions/", account.ProviderAPIKey: "\ufeffBearer " + apptest.ProviderKey + "\r\n", account.ProviderModels: "m0, m1",
	})
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, w.ask("", false).Status)
	assert.Equal(t, []int{0, 1}, []int{len(w.provider.Calls()), len(named.Calls())})
	require.NoError(t, w.Directory.RemoveProvider(t.Context(), change, w.Account(), "named"))
	assert.Equal(t, http.StatusOK, w.ask("", false).Status)
	assert.Equal(t, []int{1, 1}, []int{len(w.provider.Calls()), len(named.Calls())})
}
