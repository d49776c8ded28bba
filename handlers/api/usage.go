package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"golang.org/x/sync/semaphore"

	"payonce/models/account"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/usage"
)

const (
	maxBatchBytes = 4 << 20
	// batchRoom bounds the bodies that are being read, parsed or committed. Each takes about ten times its size in memory.
	batchRoom = 5 << 20
	// smallBody is too small to wait for room, so single events go on while batches are refused.
	smallBody = 4 << 10
)

// UsageEvents is one request's events.
type UsageEvents struct {
	Events []usage.Event `json:"events" minItems:"1" maxItems:"1000" nullable:"false"`
}

// UsageResults has a result for each event, in order.
type UsageResults struct {
	Results []usage.Result `json:"results" nullable:"false"`
}

// rawEvents is not decoded by huma, which would refuse a whole batch for one bad event.
type rawEvents struct {
	RawBody []byte `contentType:"application/json"`
}

type eventPath struct {
	ID escaped[usage.EventID] `path:"id" doc:"Your id for the event, percent-encoded."`
}

type correctionInput struct {
	ID   escaped[usage.EventID] `path:"id" doc:"Your id for the event, percent-encoded."`
	Body usage.Correction
}

func (h *handler) registerUsage() {
	tags := []string{"Usage"}
	register(h, huma.Operation{
		OperationID: "record-usage", Method: http.MethodPost, Path: "/v1/usage-events", Tags: tags, Summary: "Record usage",
		Description: "Counts each event once, for ever. When the answer comes they are durable and in the balance. " +
			"A bad event fails alone. If you get no answer, send the same events again.",
		SkipValidateBody: true, MaxBodyBytes: maxBatchBytes, Errors: []int{http.StatusTooManyRequests}, Middlewares: huma.Middlewares{admitBatches()},
	}, h.recordUsage)
	h.api.OpenAPI().Paths["/v1/usage-events"].Post.RequestBody.Content["application/json"].Schema =
		h.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[UsageEvents](), true, "")

	register(h, huma.Operation{
		OperationID: "get-usage-event", Method: http.MethodGet, Path: "/v1/usage-events/{id}", Tags: tags, Summary: "Read a usage event",
		Description: "The event with its prices, charges and corrections.", Errors: []int{http.StatusNotFound},
	}, func(ctx context.Context, caller account.Caller, in *eventPath) (*reply[usage.EventView], error) {
		history, err := h.Usage.History(ctx, caller.Merchant.ID, in.ID.in(ctx))
		return replyOf(http.StatusOK, err, func() usage.EventView { return history.View() })
	})
	register(h, huma.Operation{
		OperationID: "correct-usage-event", Method: http.MethodPost, Path: "/v1/usage-events/{id}/corrections", Tags: tags, Summary: "Correct a usage event",
		Description: "Reverses what the event was charged, and charges its true quantities at the prices now on record for its time. " +
			"An issued bill gets a new version if no order for it is open, still payable or paid; otherwise the next bill is adjusted.",
		DefaultStatus: http.StatusCreated, Errors: []int{http.StatusNotFound, http.StatusConflict}, Responses: repeatResponse[usage.EventView](h),
	}, func(ctx context.Context, caller account.Caller, in *correctionInput) (*reply[usage.EventView], error) {
		history, made, err := h.Usage.Correct(ctx, caller.Actor, caller.Merchant.ID, in.ID.in(ctx), in.Body)
		return replyOf(createdOrRepeat(made), err, func() usage.EventView { return history.View() })
	})
}

// admitBatches refuses a batch before it is read, so that overload costs neither memory nor parsing.
func admitBatches() func(huma.Context, func(huma.Context)) {
	room := semaphore.NewWeighted(batchRoom)
	return func(ctx huma.Context, next func(huma.Context)) {
		c := humaecho.UnwrapV4(ctx)
		if size := min(c.Request().ContentLength, maxBatchBytes); size < 0 {
			// With no length to go by, it is counted as it comes.
			arriving := upload{room: room, free: smallBody}
			defer arriving.release()
			body, err := arriving.readAll(c.Response(), c.Request(), maxBatchBytes)
			if err != nil {
				c.Error(err)
				return
			}
			c.Request().Body = io.NopCloser(bytes.NewReader(body))
		} else if size > smallBody {
			// A brief wait smooths a burst, where a refusal would have the whole batch sent again.
			waiting, stop := context.WithTimeout(ctx.Context(), time.Second)
			defer stop()
			if room.Acquire(waiting, size) != nil {
				c.Error(usage.ErrOverloaded)
				return
			}
			defer room.Release(size)
		}
		next(ctx)
	}
}

func (h *handler) recordUsage(_ context.Context, caller account.Caller, in *rawEvents) (*reply[UsageResults], error) {
	events, faults, err := decodeEvents(in.RawBody)
	if err != nil {
		return nil, err
	}
	results, err := h.Usage.Record(caller.Merchant.ID, events)
	for at, fault := range faults {
		results[at] = fault
	}
	return &reply[UsageResults]{http.StatusOK, UsageResults{results}}, err
}

var errNotEvents = problem.InField("events", fmt.Sprintf("must be the body's one field, and a list of 1 to %d events", usage.MaxBatch))

// decodeEvents leaves an event that does not fit its type empty, with its result in faults.
func decodeEvents(body []byte) (events []usage.Event, faults map[int]usage.Result, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := expectTokens(decoder, json.Delim('{'), "events", json.Delim('[')); err != nil {
		return nil, nil, err
	}
	for decoder.More() {
		if len(events) == usage.MaxBatch {
			return nil, nil, errNotEvents
		}
		events = append(events, usage.Event{})
		event, start := &events[len(events)-1], decoder.InputOffset()
		if err := decoder.Decode(event); malformed(err) {
			return nil, nil, errNotJSON
		} else if err != nil {
			if faults == nil {
				faults = map[int]usage.Result{}
			}
			faults[len(events)-1], *event = usage.Refused(idOf(body[start:decoder.InputOffset()]), eventFault(err)), usage.Event{}
		}
	}
	if err := expectTokens(decoder, json.Delim(']'), json.Delim('}')); err != nil {
		return nil, nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, nil, errNotJSON
	}
	if len(events) == 0 {
		return nil, nil, errNotEvents
	}
	return events, faults, nil
}

// idOf reads a refused event's id by itself, as decoding stops at a bad time. The text may begin with the list's comma.
func idOf(event []byte) usage.EventID {
	var named struct{ ID usage.EventID }
	_ = json.Unmarshal(bytes.TrimLeft(event, ", \t\r\n"), &named) // with no id that can be read, the result has none
	return named.ID
}

var errNotJSON = problem.New(problem.Malformed, "the body is not valid JSON")

func malformed(err error) bool {
	_, syntax := errors.AsType[*json.SyntaxError](err)
	return syntax || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

func expectTokens(decoder *json.Decoder, tokens ...json.Token) error {
	for _, want := range tokens {
		if got, err := decoder.Token(); malformed(err) {
			return errNotJSON
		} else if got != want {
			return errNotEvents
		}
	}
	return nil
}

func eventFault(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := strings.TrimPrefix(wrong.Field, "Measure.")
		switch field {
		case "":
			return problem.New(problem.Invalid, "an event must be an object")
		case "quantities":
			return problem.InField(field, "must be an object of whole numbers, with no decimal point or exponent")
		}
		return problem.InField(field, "must be a string")
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return problem.InField(input.Storable(strings.Trim(name, `"`), maxMessageBytes), "is not a field of an event")
	}
	return problem.InField("time", "must be an RFC 3339 time, such as 2027-01-04T10:00:00+08:00")
}
