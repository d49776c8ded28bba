// Package problem is the error that a caller can act on: a stable code and a message that is safe to show.
package problem

import (
	"errors"
	"fmt"
	"time"
)

// Code is a stable name for one kind of refusal.
type Code string

// The codes.
const (
	Malformed            Code = "malformed_request"
	Invalid              Code = "invalid_request"
	TooLarge             Code = "request_too_large"
	UnsupportedMedia     Code = "unsupported_media_type"
	MethodNotAllowed     Code = "method_not_allowed"
	Unauthorized         Code = "unauthorized"
	Forbidden            Code = "forbidden"
	NotFound             Code = "not_found"
	AlreadyExists        Code = "already_exists"
	IdempotencyConflict  Code = "idempotency_conflict"
	OrderInProgress      Code = "order_in_progress"
	RecentlyPaid         Code = "recently_paid"
	NotRetryable         Code = "not_retryable"
	RefundExceedsPayment Code = "refund_exceeds_payment"
	InsufficientBalance  Code = "insufficient_balance"
	AgreementNotActive   Code = "agreement_not_active"
	// NeedsReview means that a period may already have been charged, and waits for staff.
	NeedsReview      Code = "needs_review"
	MandateNotActive Code = "mandate_not_active"
	// BeyondMandate is a purchase outside a mandate's scenes or caps.
	BeyondMandate Code = "beyond_mandate"
	ProofRefused  Code = "proof_refused"
	// Outdated means that what a person was shown has changed since.
	Outdated Code = "outdated"
	// SamePerson is an approval by the one who asked for it.
	SamePerson      Code = "same_person"
	NotDeliverable  Code = "not_deliverable"
	TooManyRequests Code = "too_many_requests"
	TooSlow         Code = "request_timeout"
	Unavailable     Code = "unavailable"
	// GatewayUnavailable is an open breaker; Stopped, a stop switch. Nothing was stored.
	GatewayUnavailable Code = "gateway_unavailable"
	Stopped            Code = "stopped"

	ModelNotServed      Code = "model_not_found"
	ModelNotPriced      Code = "model_not_priced"
	DuplicateCall       Code = "duplicate_call"
	ProviderRefused     Code = "provider_refused"
	ProviderUnavailable Code = "provider_unavailable"
	ProviderTimeout     Code = "provider_timeout"
	// ProviderBlocked is a model provider's refusal that lasts until a person acts.
	ProviderBlocked Code = "provider_blocked"
	ReplyBroken     Code = "reply_broken"
)

// Error is a refusal. Nothing was changed by the request that got it.
type Error struct {
	Code    Code
	Message string
	// Field names the input at fault, if one is.
	Field string
	// OrderID names the earlier order that stands in the way, if one does.
	OrderID string
	// RetryAfter is how long to wait, if that is known.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal.
func New(code Code, message string) *Error { return &Error{Code: code, Message: message} }

// InField returns a refusal of one input; the complaint completes a sentence that starts with its name.
func InField(field, complaint string) *Error {
	return &Error{Code: Invalid, Field: field, Message: fmt.Sprintf("%s %s", field, complaint)}
}

// Conflict returns the refusal of an id that was first used for other content.
func Conflict(field, record string) *Error {
	return &Error{Code: IdempotencyConflict, Field: field, Message: fmt.Sprintf("this %s was first sent for another %s; repeat that one unchanged, or use a new %[1]s", field, record)}
}

// CodeOf returns the code of a refusal, or "" for any other error.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}
