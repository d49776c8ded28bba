package relaytest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
	"payonce/models/usage"
	"payonce/web"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

var impatient = account.ProviderDraft{account.ProviderReadTimeout: "750ms"}

func TestATimeoutAndRetryGivesOneChargeAndNoPaymentCall(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, impatient)
	w.provider.Inject(customer, sandbox.ModelTimeout)
	assert.Equal(t, http.StatusOK, w.ask("k", true).Status)
	_, tries := w.latest()
	assert.Equal(t, []relay.Outcome{relay.TimedOut, relay.Answered}, tries)
	assert.Equal(t, w.lastCost(), w.spent())

	// Now the retry is the app's.
	w.change(account.ProviderDraft{account.ProviderTries: "1"})
	w.provider.Inject(customer, sandbox.ModelTimeout)
	w.refusal(w.ask("again", false), http.StatusGatewayTimeout, problem.ProviderTimeout, true)
	assert.Equal(t, http.StatusOK, w.ask("again", false).Status)
	w.refusal(w.ask("again", false), http.StatusConflict, problem.DuplicateCall, false)

	w.Advance(time.Hour)
	assert.Equal(t, []int{4, 2, 2 * w.lastCost()}, []int{len(w.provider.Calls()), w.Count("SELECT count(*) FROM usage_entries"), w.spent()})
	assert.Empty(t, w.Alipay.Requests(""))
}

func TestPassingFaultsAreRetriedAndEachTryIsLogged(t *testing.T) {
	for fault, outcome := range map[sandbox.ModelFault]relay.Outcome{
		sandbox.ModelThrottled: relay.Throttled, sandbox.Model500: relay.ServerError, sandbox.ModelBrokenStream: relay.Broken,
	} {
		t.Run(string(fault), func(t *testing.T) {
			w := newWorld(t, sandbox.ModelOptions{RetryAfter: 600 * time.Millisecond}, nil)
			w.provider.Inject("", fault)
			began := time.Now()
			assert.Equal(t, http.StatusOK, w.ask("", false).Status)
			if fault == sandbox.ModelThrottled {
				assert.GreaterOrEqual(t, time.Since(began), 600*time.Millisecond)
			}
			_, tries := w.latest()
			assert.Equal(t, []relay.Outcome{outcome, relay.Answered}, tries)
			for i, booked := range w.provider.Calls() {
				assert.Equal(t, 1, w.Count("SELECT count(*) FROM model_tries WHERE number = ? AND request_id = ?", i+1, booked.RequestID))
			}
			assert.Equal(t, w.lastCost(), w.spent())
		})
	}
}

func TestACallThatGetsNoReplyIsNotCharged(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{RetryAfter: 90 * time.Second}, account.ProviderDraft{account.ProviderTries: "2"})
	w.provider.Inject("", sandbox.Model500, sandbox.Model503, sandbox.ModelThrottled, sandbox.ModelRefusal)
	assert.Equal(t, relay.Failed, w.refusal(w.ask("k", true), http.StatusBadGateway, problem.ProviderUnavailable, true).Call.Status)
	answer := w.ask("k", true)
	w.refusal(answer, http.StatusTooManyRequests, problem.TooManyRequests, true)
	assert.Equal(t, "90", answer.Header.Get("Retry-After"), "a long wait is the caller's")
	refusal := w.refusal(w.ask("k", true), http.StatusBadRequest, problem.ProviderRefused, false)
	assert.Contains(t, refusal.Message, words)
	assert.Equal(t, "SensitiveContentDetected", refusal.ProviderCode)
	assert.Len(t, w.provider.Calls(), 4)

	w.replaceProvider(func(to http.ResponseWriter, _ *http.Request) {
		to.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(to, "<p>Log in")
	})
	w.change(account.ProviderDraft{account.ProviderTries: "1"})
	w.refusal(w.ask("k", false), http.StatusBadGateway, problem.ProviderUnavailable, true)
	w.replaceProvider(http.NotFound).Close()
	w.refusal(w.ask("k", false), http.StatusBadGateway, problem.ProviderUnavailable, true)
	_, tries := w.latest()
	assert.Equal(t, []relay.Outcome{relay.Unreachable}, tries)
	assert.Zero(t, w.spent())
}

func TestAFaultThatNeedsAPersonIsNotRetriedAndStandsUntilACallSucceeds(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	standing := func() (kinds []relay.Outcome) {
		require.NoError(t, w.DB.With(t.Context()).Model(relay.Fault{}).Order("kind").Pluck("kind", &kinds).Error)
		return kinds
	}
	w.provider.Inject("", sandbox.ModelQuota, sandbox.ModelOverdue, sandbox.ModelQuota)
	for range 3 {
		w.refusal(w.ask("k", false), http.StatusBadGateway, problem.ProviderBlocked, false)
	}
	assert.Len(t, w.provider.Calls(), 3)
	assert.Equal(t, []relay.Outcome{relay.Overdue, relay.OutOfQuota}, standing())
	assert.Equal(t, http.StatusOK, w.ask("k", false).Status)
	assert.Empty(t, standing())

	w.change(account.ProviderDraft{account.ProviderAPIKey: apptest.ProviderKey + "-old"})
	w.refusal(w.ask("", false), http.StatusBadGateway, problem.ProviderBlocked, false)
	assert.Equal(t, []relay.Outcome{relay.BadKey}, standing())
	w.replaceProvider(func(to http.ResponseWriter, r *http.Request) {
		http.Redirect(to, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	w.refusal(w.ask("", false), http.StatusBadGateway, problem.ProviderBlocked, false)
	assert.Equal(t, []relay.Outcome{relay.WrongAddress}, standing())
}

func TestAReplyWithoutFinalUsageIsUnknown(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, impatient)
	for i, each := range []struct {
		fault   sandbox.ModelFault
		members string
		outcome relay.Outcome
	}{
		{sandbox.ModelBrokenStream, `"stream":true`, relay.Broken},
		{sandbox.ModelBrokenStream, `"stream":true,"stream_options":{"chunk_include_usage":true}`, relay.Broken},
		{sandbox.ModelStall, `"stream":true`, relay.TimedOut},
		{sandbox.ModelNoUsage, `"stream":true`, relay.NoUsage},
		{sandbox.ModelNoUsage, `"stream":false`, relay.NoUsage},
	} {
		w.provider.Inject("", each.fault)
		answer := w.send(fmt.Sprint(i), with(each.members))
		assert.Equal(t, http.StatusOK, answer.Status)
		assert.Equal(t, each.outcome != relay.NoUsage, strings.Contains(string(answer.Body), `"code":"reply_broken"`), "%s", answer.Body)
		call, tries := w.latest()
		assert.Equal(t, []relay.Outcome{each.outcome}, tries, "no try follows the first byte")
		assert.Positive(t, call.Estimate[usage.OutputTokens])
		assert.Equal(t, relay.Unknown, w.refusal(w.ask(fmt.Sprint(i), false), http.StatusConflict, problem.DuplicateCall, false).Call.Status)
	}
	for _, counts := range []string{`{"prompt_tokens":0,"completion_tokens":0}`, `{"prompt_tokens":-1,"completion_tokens":4}`, `{}`} {
		w.replaceProvider(func(to http.ResponseWriter, _ *http.Request) { fmt.Fprintf(to, `{"choices":[],"usage":%s}`, counts) })
		assert.Equal(t, http.StatusOK, w.ask("", false).Status)
	}
	assert.Equal(t, 8, w.Count("SELECT count(*) FROM model_calls WHERE status = 'unknown'"))
	assert.Zero(t, w.spent())
}

func TestACallerWhoLeavesIsChargedTheTrueUsage(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	resume, left := w.holdStreams(), make(chan struct{})
	site := web.New(w.App, web.Options{})
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		context.AfterFunc(r.Context(), func() { close(left) })
		site.ServeHTTP(to, r)
	}))
	defer server.Close()
	require.NoError(t, w.openStream(server.URL, "").Close())
	<-left
	resume()
	w.await("status = 'charged' AND caller_left")
	assert.Equal(t, 20, w.spent())
}

func TestTheServersTimeoutsDoNotCutAStream(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	const limit = 300 * time.Millisecond
	resume, server := w.holdStreams(), httptest.NewUnstartedServer(web.New(w.App, web.Options{}))
	server.Config.ReadTimeout, server.Config.WriteTimeout = limit, limit
	server.Start()
	defer server.Close()
	stream := w.openStream(server.URL, "")
	time.AfterFunc(2*limit, resume)
	assert.Contains(t, w.rest(stream), "[DONE]")
	w.await("status = 'charged' AND NOT caller_left")
}

func TestStoppingMarksTheCallsUnderWay(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	w.holdStreams()
	stream := w.openStream(w.URL, "")
	w.Relay.Stop()
	call, _ := w.latest()
	assert.Equal(t, []any{relay.Unknown, relay.Interrupted}, []any{call.Status, call.Outcome})
	assert.Contains(t, w.rest(stream), "reply_broken")
	w.refusal(w.ask("", false), http.StatusServiceUnavailable, problem.Unavailable, true)
}

func TestUsageThatComesAfterTheLeaseReplacesUnknown(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	resume := w.holdStreams()
	stream := w.openStream(w.URL, "")
	require.NoError(t, w.Relay.Sweep(t.Context()))
	w.await("status = 'running'")
	w.Clock.Advance(11 * time.Minute)
	require.NoError(t, w.Relay.Sweep(t.Context()))
	w.await("status = 'unknown'")
	assert.Zero(t, w.Count("SELECT held FROM balances"))
	resume()
	w.rest(stream)
	assert.Equal(t, 20, w.spent())
}

func TestUsageSurvivesAFailureToStoreIt(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, nil)
	w.Exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'`)
	w.Exec("CREATE TRIGGER fail BEFORE UPDATE ON model_calls EXECUTE FUNCTION fail()")
	w.Exec("CREATE TRIGGER fail BEFORE INSERT ON usage_entries EXECUTE FUNCTION fail()")
	resume := w.holdStreams()
	stream := w.openStream(w.URL, "")
	resume()
	require.Eventually(t, func() bool { return strings.Contains(w.log.String(), "output_tokens:5") }, time.Minute, 5*time.Millisecond)
	w.Exec("DROP TRIGGER fail ON model_calls")
	assert.Contains(t, w.rest(stream), "[DONE]")
	w.await("status = 'charging'")
	assert.Zero(t, w.spent())

	w.Exec("DROP TRIGGER fail ON usage_entries")
	for range 2 {
		require.NoError(t, w.Relay.Sweep(t.Context()))
	}
	w.await("status = 'charged'")
	assert.Equal(t, 20, w.spent())
}

func TestUnderSeededFaultsTheLedgerAgreesWithTheProvidersBook(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{Plan: sandbox.Plan{Seed: 5, CallFaultRate: 0.5}, Hang: time.Millisecond, RetryAfter: time.Millisecond},
		account.ProviderDraft{account.ProviderTries: "2"})
	var callers sync.WaitGroup
	for n := range 40 {
		name := ledger.Customer(fmt.Sprint("c", n))
		w.Give(string(name), name, "10000")
		callers.Go(func() {
			for range 2 {
				_, err := w.Chat(string(name), apptest.Prompt(name, words, n%2 == 0))
				assert.NoError(t, err)
			}
		})
	}
	callers.Wait()
	owed := map[string]int{}
	for _, call := range w.provider.Calls() {
		if call.Fault == sandbox.NoModelFault {
			assert.NotContains(t, owed, call.User, "a key was answered twice")
			owed[call.User] = cost(call)
		}
	}
	for name, amount := range owed {
		assert.EqualValues(t, 10000-amount, w.Credits(ledger.Customer(name)).Exact().IntPart())
	}
	assert.Equal(t, len(owed), w.Count("SELECT count(*) FROM usage_entries"))
	assert.Equal(t, len(w.provider.Calls()), w.Count("SELECT count(*) FROM model_tries WHERE outcome <> ''"))
	assert.Equal(t, 3, w.Count("SELECT count(DISTINCT status) FROM model_calls"), "charged, failed and unknown")
}
