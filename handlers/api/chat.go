package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"golang.org/x/sync/semaphore"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
)

const (
	// ChatPath is the model relay, whose errors are not problem documents.
	ChatPath = Prefix + "chat/completions"
	// CallHeader carries the call's id, which is also its usage event's.
	CallHeader = "PayOnce-Call-Id"

	eventStream = "text/event-stream"
	// stalled is how long a caller may leave one write unread before it counts as gone.
	stalled = 30 * time.Second
)

// ChatRequest describes the fields that the relay reads. It is not what decodes them.
type ChatRequest struct {
	_                   struct{}      `additionalProperties:"true"`
	Model               string        `json:"model" example:"m1" doc:"It needs a provider, and prices for input_tokens and output_tokens."`
	Messages            []ChatMessage `json:"messages" nullable:"false"`
	User                string        `json:"user,omitempty" example:"u_42" doc:"The customer who pays."`
	SafetyIdentifier    string        `json:"safety_identifier,omitempty" doc:"The customer, if there is no user."`
	Stream              bool          `json:"stream,omitempty"`
	MaxTokens           int           `json:"max_tokens,omitempty" doc:"Credit for this much output is held."`
	MaxCompletionTokens int           `json:"max_completion_tokens,omitempty" doc:"As max_tokens."`
}

// ChatMessage describes one message of a ChatRequest.
type ChatMessage struct {
	_       struct{}        `additionalProperties:"true"`
	Role    string          `json:"role" example:"user"`
	Content json.RawMessage `json:"content,omitempty" doc:"Text, or a list of parts."`
}

// ChatError is an error as OpenAI's clients read it.
type ChatError struct {
	Error ChatProblem `json:"error"`
}

// ChatProblem is the inside of a ChatError.
type ChatProblem struct {
	Message      string          `json:"message"`
	Type         string          `json:"type" enum:"invalid_request_error,authentication_error,rate_limit_error,server_error"`
	Param        *string         `json:"param" doc:"The input at fault."`
	Code         problem.Code    `json:"code" doc:"Stable. Branch on this, not on the text."`
	ProviderCode string          `json:"provider_code,omitempty" doc:"The provider's own code, such as context_length_exceeded."`
	Call         *relay.CallView `json:"call,omitempty" doc:"This call, or for duplicate_call the first one with its key."`
}

func newChatError(err error) (ChatError, int, http.Header) {
	general := newProblem(err)
	inner := ChatProblem{Message: general.Detail, Type: "invalid_request_error", Code: general.Code}
	switch {
	case general.Status == http.StatusUnauthorized:
		inner.Type = "authentication_error"
	case general.Status == http.StatusTooManyRequests:
		inner.Type = "rate_limit_error"
	case general.Status >= http.StatusInternalServerError:
		inner.Type = "server_error"
	}
	if general.Field != "" {
		inner.Param = &general.Field
	}
	// Left to themselves, the clients retry every 409 and 5xx.
	header := http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {strconv.FormatBool(general.RetrySafe)}}
	maps.Copy(header, general.GetHeaders())
	if failure, ok := errors.AsType[*relay.Failure](err); ok {
		if inner.Call, inner.ProviderCode = failure.Call, failure.ProviderCode; failure.Call != nil {
			nameCall(header, failure.Call.ID)
		}
		if general.RetrySafe && failure.RetryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int((failure.RetryAfter+time.Second-1)/time.Second)))
		}
	}
	return ChatError{inner}, general.Status, header
}

func nameCall(header http.Header, id relay.CallID) {
	header.Set(CallHeader, string(id))
	header.Set("X-Request-Id", string(id))
}

// WriteChatError is WriteProblem for ChatPath.
func WriteChatError(w http.ResponseWriter, err error) error {
	document, status, header := newChatError(err)
	maps.Copy(w.Header(), header)
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(document)
}

func (h *handler) registerChat() {
	schemas := h.api.OpenAPI().Components.Schemas
	asJSON := func(body reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(body, true, "")}}
	}
	text := &huma.Schema{Type: huma.TypeString}
	operation := &huma.Operation{
		OperationID: "create-chat-completion", Method: http.MethodPost, Path: ChatPath, Tags: []string{"Usage"}, Summary: "Call a model",
		Description: "OpenAI's chat completions, relayed to the merchant's provider. It holds credit, calls, and charges the usage once. " +
			"Other fields pass through untouched. Prompts and replies are not stored. Needs a key with the scope `usage`.",
		Parameters: []*huma.Param{
			{Name: relay.KeyHeader, In: "header", Schema: text, Description: "Up to 255 characters. Unless its call failed, a repeat is not sent on, and gets 409 duplicate_call."},
			{Name: relay.CustomerHeader, In: "header", Schema: text, Description: "The customer who pays, whatever the body says."},
		},
		RequestBody: &huma.RequestBody{Required: true, Content: asJSON(reflect.TypeFor[ChatRequest]())},
		Responses: map[string]*huma.Response{"200": {
			Description: "The provider's reply, or its stream. A stream that breaks ends with an error event",
			Headers:     map[string]*huma.Param{CallHeader: {Schema: text, Description: "The id of the call, and of its usage event."}},
			Content:     map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject}}, eventStream: {Schema: text}},
		}},
	}
	schemas.Map()["ChatMessage"].Properties["content"].Examples = []any{"Hello"}
	for _, status := range []int{400, 401, 403, 404, 409, 413, 422, 429, 502, 503, 504} {
		operation.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: asJSON(reflect.TypeFor[ChatError]())}
	}
	h.api.OpenAPI().AddOperation(operation)
	room := semaphore.NewWeighted(relay.RequestRoom)
	h.api.Adapter().Handle(operation, huma.Middlewares{h.authenticate, requireScope(account.ScopeUsage)}.Handler(func(ctx huma.Context) {
		c := humaecho.UnwrapV4(ctx)
		if err := h.chat(c.Response(), c.Request(), callerOf(ctx.Context()), room); err != nil {
			c.Error(err)
		}
	}))
}

// chat answers the relay's refusals itself. What it returns is for the server's error handler.
func (h *handler) chat(w http.ResponseWriter, r *http.Request, caller account.Caller, room *semaphore.Weighted) error {
	// The room is held to the end of the call, as the body is.
	arriving := upload{room: room, free: maxBodyBytes}
	defer arriving.release()
	body, err := arriving.readAll(w, r, relay.MaxRequestBytes)
	if err != nil {
		return err
	}
	reply := &chatReply{w: w, control: http.NewResponseController(w)}
	// The server's write timeout is for a whole answer. Here each write has its own.
	if err := reply.control.SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	request := relay.Request{Body: body, IdempotencyKey: r.Header.Get(relay.KeyHeader), Customer: ledger.Customer(r.Header.Get(relay.CustomerHeader))}
	err = h.Relay.Complete(r.Context(), caller.Merchant.ID, request, reply)
	switch {
	case problem.CodeOf(err) == "":
		return err
	case reply.begun:
		document, _, _ := newChatError(err)
		encoded, _ := json.Marshal(document) // it is made of strings and numbers
		_ = reply.Send(fmt.Appendf(nil, "data: %s\n\n", encoded))
	default:
		_ = WriteChatError(w, err) // it fails only if the caller has left
	}
	return nil
}

// chatReply is a relay.Caller. It sets no Content-Length, so a reply ends only once it has been charged.
type chatReply struct {
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool
}

func (c *chatReply) Begin(call relay.CallID, stream bool) {
	header := c.w.Header()
	nameCall(header, call)
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Type", "application/json")
	if stream {
		header.Set("Content-Type", eventStream)
		header.Set("X-Accel-Buffering", "no")
	}
	c.begun = true
}

func (c *chatReply) Send(part []byte) error {
	deadline := c.control.SetWriteDeadline(time.Now().Add(stalled))
	_, err := c.w.Write(part)
	return errors.Join(deadline, err, c.control.Flush())
}
