// Package relaytest tests the model relay over HTTP, against a simulated provider.
package relaytest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
	"payonce/models/store/storetest"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	customer = "u_42"
	words    = "tell me of the confidential aardvark"
	opening  = 100_000
)

// world has a provider, prices of 1 a token in and 2 out, and a customer with the opening credit.
// When its test ends no hold is left, no payment was called for, and nothing that was said is kept.
type world struct {
	*apptest.World
	provider *sandbox.ModelProvider
	log      *transcript
}

type transcript struct {
	sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(line []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.text.Write(line)
}

func (t *transcript) String() string {
	t.Lock()
	defer t.Unlock()
	return t.text.String()
}

func newWorld(t *testing.T, options sandbox.ModelOptions, settings account.ProviderDraft) world {
	t.Parallel()
	w := world{log: &transcript{}}
	w.World = apptest.New(t, apptest.Options{Configure: func(config *app.Config) {
		config.Log = slog.New(slog.NewTextHandler(w.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}})
	w.provider = w.AddProvider(options, settings)
	w.Price(usage.InputTokens, "1", 1)
	w.Price(usage.OutputTokens, "2", 1)
	w.Give("opening", customer, ledger.Quantity(strconv.Itoa(opening)))
	t.Cleanup(func() {
		w.Verify()
		assert.Zero(t, w.Count("SELECT count(*) FROM holds WHERE status = 'held'"))
		assert.Zero(t, w.Count("SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM attempts)"))
		var everything string
		require.NoError(t, w.DB.With(context.Background()).Raw(`SELECT string_agg(query_to_xml(format('SELECT t::text FROM %I t', tablename), true, false, '')::text, '')
			FROM pg_tables WHERE schemaname = current_schema()`).Scan(&everything).Error)
		require.Contains(t, everything, customer)
		assert.False(t, spoken.MatchString(everything+w.log.String()), "%q is kept", spoken.FindString(everything+w.log.String()))
		if t.Failed() {
			t.Log(w.log)
		}
	})
	return w
}

var spoken = regexp.MustCompile(`aardvark|Good question|simple plan|It depends|Happy to|` + apptest.ProviderKey)

func (w world) send(key string, body []byte) apptest.Answer {
	w.T.Helper()
	answer, err := w.Chat(key, body)
	require.NoError(w.T, err)
	return answer
}

func (w world) ask(key string, stream bool) apptest.Answer {
	w.T.Helper()
	return w.send(key, apptest.Prompt(customer, words, stream))
}

// with is a body with further members, which replace any of the same name.
func with(members string) []byte {
	return fmt.Appendf(bytes.TrimSuffix(apptest.Prompt(customer, words, false), []byte("}")), ",%s}", members)
}

func (w world) refusal(answer apptest.Answer, status int, code problem.Code, retry bool) api.ChatProblem {
	w.T.Helper()
	refusal := apptest.Decode[api.ChatError](w.T, answer, status).Error
	assert.Equal(w.T, code, refusal.Code, refusal.Message)
	assert.Equal(w.T, strconv.FormatBool(retry), answer.Header.Get("X-Should-Retry"))
	assert.NotContains(w.T, refusal.Message, apptest.ProviderKey)
	return refusal
}

// latest returns the newest call, and the outcomes of its tries.
func (w world) latest() (call relay.Call, outcomes []relay.Outcome) {
	w.T.Helper()
	db := w.DB.With(w.T.Context())
	require.NoError(w.T, db.Order("seq DESC").Take(&call).Error)
	require.NoError(w.T, db.Model(relay.Try{}).Where("call_id = ?", call.ID).Order("number").Pluck("outcome", &outcomes).Error)
	return call, outcomes
}

func (w world) await(condition string) {
	w.T.Helper()
	require.Eventually(w.T, func() bool { return w.Count("SELECT count(*) FROM model_calls WHERE "+condition) == 1 }, time.Minute, 5*time.Millisecond)
}

func (w world) spent() int {
	left, err := strconv.Atoi(string(w.Credits(customer)))
	require.NoError(w.T, err)
	return opening - left
}

func cost(call sandbox.ModelCall) int { return call.PromptTokens + 2*call.CompletionTokens }

// lastCost is what the provider's own book says that its latest call used.
func (w world) lastCost() int {
	calls := w.provider.Calls()
	return cost(calls[len(calls)-1])
}

func (w world) change(draft account.ProviderDraft) {
	w.T.Helper()
	_, err := w.Directory.ChangeProvider(w.T.Context(), account.Change{By: apptest.Operator}, w.Account(), "ark", draft)
	require.NoError(w.T, err)
}

// replaceProvider points the provider at a server of the test's own.
func (w world) replaceProvider(serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(serve)
	w.T.Cleanup(server.Close)
	w.change(account.ProviderDraft{account.ProviderBaseURL: server.URL, account.ProviderAPIKey: apptest.ProviderKey})
	return server
}

const (
	firstChunk = `data: {"choices":[{"delta":{"content":"one"}}]}` + "\n\n"
	// lastChunks end a stream that costs 20.
	lastChunks = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n" +
		`data: {"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":5}}` + "\n\ndata: [DONE]\n\n"
)

// holdStreams has the provider send one chunk, and the rest only after resume.
func (w world) holdStreams() (resume func()) {
	resumed := make(chan struct{})
	w.replaceProvider(func(to http.ResponseWriter, _ *http.Request) {
		to.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(to, firstChunk)
		_ = http.NewResponseController(to).Flush()
		<-resumed
		_, _ = io.WriteString(to, lastChunks)
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	w.T.Cleanup(resume)
	return resume
}

// openStream starts a stream at a server, and reads its first chunk.
func (w world) openStream(server, key string) io.ReadCloser {
	w.T.Helper()
	request, err := http.NewRequest(http.MethodPost, server+api.ChatPath, bytes.NewReader(apptest.Prompt(customer, words, true)))
	require.NoError(w.T, err)
	request.Header = http.Header{"Authorization": {"Bearer " + w.APIKey}, "Idempotency-Key": {key}}
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // closed when the test ends
	require.NoError(w.T, err)
	w.T.Cleanup(func() { _ = response.Body.Close() })
	first := make([]byte, len(firstChunk))
	_, err = io.ReadFull(response.Body, first)
	require.NoError(w.T, err)
	require.Equal(w.T, firstChunk, string(first))
	return response.Body
}

func (w world) rest(stream io.Reader) string {
	w.T.Helper()
	text, err := io.ReadAll(stream)
	require.NoError(w.T, err)
	return string(text)
}
