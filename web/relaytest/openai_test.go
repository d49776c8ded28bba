package relaytest

import (
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/problem"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestTheOfficialClientWorksAgainstTheRelay(t *testing.T) {
	w := newWorld(t, sandbox.ModelOptions{}, account.ProviderDraft{account.ProviderTries: "1"})
	requests := 0
	chat := openai.NewChatCompletionService(option.WithBaseURL(w.URL+"/v1"), option.WithAPIKey(w.APIKey),
		option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) { requests++; return next(r) }))
	params := openai.ChatCompletionNewParams{
		Model: string(apptest.Model), User: openai.String(customer), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("你好")},
	}

	w.provider.Inject("", sandbox.Model503)
	keyed := option.WithHeader("Idempotency-Key", "k")
	reply, err := chat.New(t.Context(), params, keyed)
	require.NoError(t, err)
	assert.Equal(t, 2, requests, "the client retried a failed call under its key")
	assert.Regexp(t, `^\p{Han}`, reply.Choices[0].Message.Content)
	once := int(reply.Usage.PromptTokens + 2*reply.Usage.CompletionTokens)
	assert.Equal(t, once, w.spent())

	stream := func() (whole openai.ChatCompletionAccumulator, err error) {
		chunks := chat.NewStreaming(t.Context(), params)
		defer chunks.Close()
		for chunks.Next() {
			require.True(t, whole.AddChunk(chunks.Current()))
		}
		return whole, chunks.Err()
	}
	for _, want := range []int64{0, reply.Usage.TotalTokens} {
		whole, err := stream()
		require.NoError(t, err)
		assert.Equal(t, reply.Choices[0].Message.Content, whole.Choices[0].Message.Content)
		assert.Equal(t, want, whole.Usage.TotalTokens)
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	assert.Equal(t, 3*once, w.spent())
	w.provider.Inject("", sandbox.ModelBrokenStream, sandbox.ModelQuota)
	_, err = stream()
	assert.ErrorContains(t, err, string(problem.ReplyBroken))

	params.StreamOptions = openai.ChatCompletionStreamOptionsParam{}
	for key, code := range map[string]problem.Code{"k": problem.DuplicateCall, "new": problem.ProviderBlocked} {
		var refusal *openai.Error
		requests = 0
		_, err = chat.New(t.Context(), params, option.WithHeader("Idempotency-Key", key))
		require.ErrorAs(t, err, &refusal)
		assert.EqualValues(t, code, refusal.Code)
		assert.Equal(t, 1, requests, "the client was told not to retry")
	}
}
