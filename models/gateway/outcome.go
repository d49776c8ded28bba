package gateway

import "time"

// Outcome is the class of a call's result. It alone decides what the engine does next.
type Outcome string

// The outcome classes.
const (
	// OK is a verified reply that tells the trade's state, "no such trade" included.
	OK Outcome = "ok"
	// NotSent means no byte of the request left.
	NotSent Outcome = "not_sent"
	// Throttled means the gateway turned the request away for its rate.
	Throttled Outcome = "throttled"
	// Unknown means the request may or may not have been carried out.
	Unknown Outcome = "unknown"
	// NumberInUse means the trade is in a state that the request does not fit; it may be paid.
	NumberInUse Outcome = "number_in_use"
	// Refused is a verified refusal of this request. It says nothing of earlier ones.
	Refused Outcome = "refused"
	// Misconfigured is a refusal of the channel's keys, app or permissions.
	Misconfigured Outcome = "misconfigured"
)

// Outcomes lists every Outcome.
var Outcomes = []Outcome{OK, NotSent, Throttled, Unknown, NumberInUse, Refused, Misconfigured}

// Phase is how far a call got.
type Phase string

// The phases, in order. PhaseLocal is a link signed here, with no network call.
const (
	PhaseLocal   Phase = "local"
	PhaseConnect Phase = "connect"
	PhaseWrite   Phase = "write"
	PhaseWait    Phase = "wait"
	PhaseRead    Phase = "read"
	PhaseDone    Phase = "done"
)

// Result is all that is known of one call. Its text is valid UTF-8 with no NUL, and holds no secret.
type Result struct {
	Outcome Outcome
	// Trade is set when the Outcome of a charge, query or close is OK.
	Trade Trade
	// Refund is set when the Outcome of a refund or refund query is OK.
	Refund RefundReport
	// Agreement, Permission and Resource are set by an OK call about an agreement, Permit and Verify.
	Agreement  Agreement
	Permission Permission
	Resource   ResourceID
	// NoFunds marks a refund refused because the merchant's account is short. It may be sent again unchanged.
	NoFunds bool
	// RetryAfter is the wait that the gateway asked for, if any.
	RetryAfter time.Duration
	Phase      Phase
	HTTPStatus int
	// Code is the gateway's most specific code. Message is its text, or the network error's.
	Code    string
	Message string
	// Reply is the reply, redacted and cut to a few kilobytes.
	Reply string
	// GatewayTime is the gateway's clock when it replied: unsigned, to the second, and zero if not given.
	GatewayTime time.Time
}

// Timeouts bound one call.
type Timeouts struct {
	// Connect covers DNS, TCP and TLS.
	Connect time.Duration
	// Read runs from the request's last byte to the reply's last byte.
	Read  time.Duration
	Total time.Duration
}
