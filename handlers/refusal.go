// Package handlers holds what the API, console, buyer and notification handlers share.
package handlers

import (
	"errors"
	"net/http"

	"payonce/models/problem"
)

// Remedy is how a refusal is answered over HTTP, and what its caller should do.
type Remedy struct {
	Code   problem.Code
	Status int
	// RetrySafe means that the same request may be sent again as it is, and may then succeed.
	RetrySafe bool
	Advice    string
}

// Remedies is the one mapping from codes to HTTP. The first code of a status is that status's general one.
var Remedies = []Remedy{
	{problem.Malformed, http.StatusBadRequest, false, "Nothing was done. Mend the request before you send it again."},
	{problem.Unauthorized, http.StatusUnauthorized, false, "Nothing was done. Send a valid API key."},
	{problem.Forbidden, http.StatusForbidden, false, "Nothing was done, and a retry will be refused too."},
	{problem.SamePerson, http.StatusForbidden, false, "Nothing was done. Someone else must approve."},
	{problem.NotFound, http.StatusNotFound, false, "Nothing was done. Check the path and the id."},
	{problem.MethodNotAllowed, http.StatusMethodNotAllowed, false, "Nothing was done. Check the HTTP method."},
	{problem.TooSlow, http.StatusRequestTimeout, true, "Nothing was done. Send the same request again."},
	{problem.AlreadyExists, http.StatusConflict, false, "Nothing was changed, and a retry will be refused too."},
	{problem.IdempotencyConflict, http.StatusConflict, false, "Nothing was changed. Read the first record, such as the order named by order_id; do not send this request again."},
	{problem.OrderInProgress, http.StatusConflict, false, "Nothing was stored. The order named by order_id may yet be paid: use it, or close it before you order again."},
	{problem.RecentlyPaid, http.StatusConflict, false, "Nothing was charged. The order named by order_id is paid, and is probably this same purchase."},
	{problem.NotRetryable, http.StatusConflict, false, "Nothing was sent. Read the order: wait if it is open, and order again only if it is failed or closed."},
	{problem.RefundExceedsPayment, http.StatusConflict, false, "Nothing was stored. Ask for no more than was paid, less the refunds made and waiting."},
	{problem.InsufficientBalance, http.StatusConflict, false, "Nothing was held. The same request can succeed once the customer has more credit."},
	{problem.AgreementNotActive, http.StatusConflict, false, "Nothing was charged. The buyer must sign an agreement, or pay another way."},
	{problem.NeedsReview, http.StatusConflict, false, "Nothing was charged. Staff must first find out whether this period is already paid; the console lists it."},
	{problem.MandateNotActive, http.StatusForbidden, false, "Nothing was charged. The customer has not confirmed the mandate, or it is revoked or has expired."},
	{problem.BeyondMandate, http.StatusForbidden, false, "Nothing was charged. The detail names the limit; only the customer can give a wider mandate."},
	{problem.ProofRefused, http.StatusPaymentRequired, false, "Do not hand over the resource. Answer the agent with a new challenge."},
	{problem.Outdated, http.StatusConflict, false, "Nothing was done. Look at the record again."},
	{problem.NotDeliverable, http.StatusConflict, false, "Nothing was sent, and a retry will be refused too."},
	{problem.TooLarge, http.StatusRequestEntityTooLarge, false, "Nothing was done. Send a smaller request."},
	{problem.UnsupportedMedia, http.StatusUnsupportedMediaType, false, "Nothing was done. Send JSON with Content-Type: application/json."},
	{problem.Invalid, http.StatusUnprocessableEntity, false, "Nothing was done. Mend the named field and send the request again."},
	{problem.TooManyRequests, http.StatusTooManyRequests, true, "Nothing was done. Wait, then send the same request again."},
	{problem.Unavailable, http.StatusServiceUnavailable, true, "The request may or may not have been carried out. Send it again unchanged, with the same order_no, refund_no or id: that cannot charge, refund or count twice."},
	{problem.GatewayUnavailable, http.StatusServiceUnavailable, true, "Nothing was stored or charged. Send the same request again after Retry-After."},
	{problem.Stopped, http.StatusServiceUnavailable, true, "Nothing was stored or charged. Send the same request again later."},

	{problem.ModelNotServed, http.StatusNotFound, false, "Nothing was sent or charged. Check the model's name, or add a provider that serves it."},
	{problem.ModelNotPriced, http.StatusUnprocessableEntity, false, "Nothing was sent or charged. Give the model prices for input_tokens and output_tokens."},
	{problem.DuplicateCall, http.StatusConflict, false, "Nothing was sent or charged again. The error holds the first call's status and usage. A new key makes a new call, with a new charge."},
	{problem.ProviderRefused, http.StatusBadRequest, false, "Nothing was charged. The message is the model provider's: mend the request."},
	{problem.ProviderUnavailable, http.StatusBadGateway, true, "Nothing was charged. Send the same request again later, with the same key."},
	{problem.ProviderTimeout, http.StatusGatewayTimeout, true, "The customer was not charged. Send the same request again, with the same key."},
	{problem.ProviderBlocked, http.StatusBadGateway, false, "Nothing was charged. Somebody must see to the model provider's quota, bill, key or address; the console says which."},
	{problem.ReplyBroken, http.StatusBadGateway, false, "Staff will charge or waive what was used. To ask again, use a new key."},
}

var errUnavailable = problem.New(problem.Unavailable, "PayOnce could not finish the request")

// Refusal returns what a caller may be told of an error. Anything but a problem.Error
// is our own failure: it becomes problem.Unavailable, and its text is for the log alone.
func Refusal(err error) (*problem.Error, Remedy) {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		for _, remedy := range Remedies {
			if remedy.Code == refusal.Code {
				return refusal, remedy
			}
		}
	}
	return Refusal(errUnavailable)
}

// FromStatus turns a router's or decoder's refusal into ours.
func FromStatus(status int, message string) *problem.Error {
	for _, remedy := range Remedies {
		if remedy.Status == status {
			return problem.New(remedy.Code, message)
		}
	}
	if status < http.StatusInternalServerError {
		return problem.New(problem.Malformed, message)
	}
	return errUnavailable
}
