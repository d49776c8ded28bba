package api

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"payonce/handlers"
	"payonce/models/input"
	"payonce/models/problem"
)

const (
	problemType     = "application/problem+json"
	maxMessageBytes = 400
)

// Problem is an RFC 9457 problem document.
type Problem struct {
	Type      string       `json:"type" doc:"A link to the code's entry in this reference."`
	Title     string       `json:"title"`
	Status    int          `json:"status"`
	Code      problem.Code `json:"code" doc:"Stable. Branch on this, not on the text."`
	Detail    string       `json:"detail"`
	Field     string       `json:"field,omitempty" doc:"The input at fault."`
	OrderID   string       `json:"order_id,omitempty" doc:"The earlier order that stands in the way."`
	RetrySafe bool         `json:"retry_safe" doc:"Whether to send the same request again as it is."`
	Advice    string       `json:"advice" doc:"Whether anything was done, and what to do next."`

	retryAfter time.Duration
}

func newProblem(err error) *Problem {
	refusal, remedy := handlers.Refusal(err)
	return &Problem{
		Type: ReferencePath + "#" + string(refusal.Code), Title: http.StatusText(remedy.Status), Status: remedy.Status,
		Code: refusal.Code, Detail: refusal.Message, Field: refusal.Field, OrderID: refusal.OrderID,
		RetrySafe: remedy.RetrySafe, Advice: remedy.Advice, retryAfter: max(refusal.RetryAfter, time.Second),
	}
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemType }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	switch {
	case p.RetrySafe:
		return http.Header{"Retry-After": {strconv.Itoa(int(p.retryAfter / time.Second))}}
	case p.Code == problem.Unauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	}
	return nil
}

// WriteProblem answers a request that reached no operation.
func WriteProblem(w http.ResponseWriter, err error) error {
	document := newProblem(err)
	for name, values := range document.GetHeaders() {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(document.Status)
	return json.NewEncoder(w).Encode(document)
}

// huma names the field only in the text of these two faults.
var (
	missingProperty = regexp.MustCompile(`^expected required property (\S+) to be present`)
	notAnInteger    = regexp.MustCompile(`^json: cannot unmarshal number \S+ into Go struct field \w+\.(\S+)`)
)

func describe(fault error) (field, complaint string) {
	detailer, ok := fault.(huma.ErrorDetailer)
	if !ok {
		return "", fault.Error()
	}
	detail := detailer.ErrorDetail()
	_, field, _ = strings.Cut(detail.Location, ".")
	if match := missingProperty.FindStringSubmatch(detail.Message); match != nil {
		return strings.TrimPrefix(field+"."+match[1], "."), "is required"
	}
	if match := notAnInteger.FindStringSubmatch(detail.Message); match != nil {
		return match[1], "expected an integer in range, with no decimal point or exponent"
	}
	return field, detail.Message
}

// decodingProblem replaces huma's error model, and reports the first fault that it found.
func decodingProblem(status int, message string, faults ...error) huma.StatusError {
	refusal := *handlers.FromStatus(status, message)
	if len(faults) == 0 || status >= http.StatusInternalServerError {
		return newProblem(&refusal)
	}
	refusal.Field, refusal.Message = describe(faults[0])
	if refusal.Field = input.Storable(refusal.Field, maxMessageBytes); refusal.Field != "" {
		refusal.Message = refusal.Field + ": " + refusal.Message
	}
	refusal.Message = input.Storable(refusal.Message, maxMessageBytes)
	return newProblem(&refusal)
}
