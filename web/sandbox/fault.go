package sandbox

import (
	"net/http"
	"time"
)

// Fault is something that goes wrong with one call. A name ending in Before strikes in place of
// carrying the call out; one ending in After strikes once it has been carried out.
type Fault string

// The faults of a call.
const (
	// NoFault lets a call through. In a rule, it skips one request.
	NoFault Fault = ""
	// LoseRequest neither carries the call out nor answers.
	LoseRequest Fault = "lose_request"
	// LoseReply carries the call out and does not answer.
	LoseReply Fault = "lose_reply"
	// LandLate does not answer, and carries the call out when Run or RunDue finds it due.
	// It is judged by the clock of that moment, so it can land too late to be accepted.
	LandLate Fault = "land_late"

	ResetBefore     Fault = "reset_before"
	ResetAfter      Fault = "reset_after"
	Status408Before Fault = "408_before"
	Status408After  Fault = "408_after"
	Status429Before Fault = "429_before"
	Status429After  Fault = "429_after"
	Status500Before Fault = "500_before"
	Status500After  Fault = "500_after"
	Status502Before Fault = "502_before"
	Status502After  Fault = "502_after"
	Status503Before Fault = "503_before"
	Status503After  Fault = "503_after"

	SystemErrorBefore Fault = "system_error_before"
	SystemErrorAfter  Fault = "system_error_after"
	// RateLimited refuses with the gateway's own limit code.
	RateLimited Fault = "rate_limited"
	// BadSignature carries the call out and signs the reply wrongly.
	BadSignature Fault = "bad_signature"
	// ParameterError is a signed refusal. Plans never deal it.
	ParameterError Fault = "parameter_error"
	// InvalidSignature is an unsigned configuration error. Plans never deal it.
	InvalidSignature Fault = "invalid_signature"
)

// NoticeFault is something that goes wrong with one notification.
type NoticeFault string

// The faults of a notification.
const (
	// NoNoticeFault delivers a notification as the gateway promises.
	NoNoticeFault NoticeFault = ""
	// Lost is never delivered, nor redelivered.
	Lost NoticeFault = "lost"
	// Repeated is delivered three times under one id, whatever the answers.
	Repeated NoticeFault = "repeated"
	// Late is first delivered after a delay on the clock.
	Late NoticeFault = "late"
	// Early is delivered and answered before whatever caused it gets its own reply.
	Early NoticeFault = "early"
	// OutOfOrder is followed, once acknowledged, by a signed notice that the trade is unpaid, or the agreement signed.
	OutOfOrder NoticeFault = "out_of_order"
)

const (
	defaultLandDelay   = 5 * time.Second
	defaultNoticeDelay = time.Minute
	defaultRetryAfter  = 2 * time.Second
	repeatedCopies     = 3
)

// faultAnswer is what the caller gets under a fault.
type faultAnswer int

const (
	answerTruly faultAnswer = iota
	answerNothing
	answerReset
	answerStatus
	answerBadSignature
	answerSystemError
	answerRateLimited
	answerParameterError
	answerInvalidSignature
)

// effect is what a fault does.
type effect struct {
	carriedOut bool
	answer     faultAnswer
	status     int
}

var effects = map[Fault]effect{
	NoFault:           {carriedOut: true},
	LoseRequest:       {answer: answerNothing},
	LoseReply:         {answer: answerNothing, carriedOut: true},
	LandLate:          {answer: answerNothing},
	ResetBefore:       {answer: answerReset},
	ResetAfter:        {answer: answerReset, carriedOut: true},
	Status408Before:   {answer: answerStatus, status: http.StatusRequestTimeout},
	Status408After:    {answer: answerStatus, status: http.StatusRequestTimeout, carriedOut: true},
	Status429Before:   {answer: answerStatus, status: http.StatusTooManyRequests},
	Status429After:    {answer: answerStatus, status: http.StatusTooManyRequests, carriedOut: true},
	Status500Before:   {answer: answerStatus, status: http.StatusInternalServerError},
	Status500After:    {answer: answerStatus, status: http.StatusInternalServerError, carriedOut: true},
	Status502Before:   {answer: answerStatus, status: http.StatusBadGateway},
	Status502After:    {answer: answerStatus, status: http.StatusBadGateway, carriedOut: true},
	Status503Before:   {answer: answerStatus, status: http.StatusServiceUnavailable},
	Status503After:    {answer: answerStatus, status: http.StatusServiceUnavailable, carriedOut: true},
	SystemErrorBefore: {answer: answerSystemError},
	SystemErrorAfter:  {answer: answerSystemError, carriedOut: true},
	RateLimited:       {answer: answerRateLimited},
	BadSignature:      {answer: answerBadSignature, carriedOut: true},
	ParameterError:    {answer: answerParameterError},
	InvalidSignature:  {answer: answerInvalidSignature},
}
