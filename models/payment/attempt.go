package payment

import (
	"time"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/gateway"
)

// AttemptID is the request id of one gateway call.
type AttemptID string

// Attempt is one gateway call. It is committed before the call is made.
type Attempt struct {
	ID        AttemptID
	Seq       int64 `gorm:"->"`
	OrderID   OrderID
	ChannelID account.ChannelID
	// RefundID is set on a refund or a refund query.
	RefundID   *string
	Operation  gateway.Operation
	OutTradeNo gateway.OutTradeNo
	Content    gateway.Content
	// Digest is the SHA-256 of Content, in hex.
	Digest         string
	Actor          audit.Actor `gorm:"embedded;embeddedPrefix:actor_"`
	ConnectTimeout time.Duration
	ReadTimeout    time.Duration
	TotalTimeout   time.Duration
	StartedAt      time.Time

	Ending `gorm:"embedded"`
}

// Ending is how an attempt ended. It is empty while the call is in flight.
type Ending struct {
	Outcome    gateway.Outcome
	FinishedAt *time.Time
	Duration   time.Duration
	// Phase is empty if the process stopped before it could record the outcome.
	Phase      gateway.Phase
	HTTPStatus int
	Code       string
	Message    string
	TradeState gateway.TradeState
	Reply      string
}

// OutcomeAt returns the outcome, or "" while the call is in flight. One that was never
// written is unknown once the lease has run out.
func (a *Attempt) OutcomeAt(now time.Time) gateway.Outcome {
	if a.Outcome == "" && now.Sub(a.StartedAt) >= a.TotalTimeout+leaseSlack {
		return gateway.Unknown
	}
	return a.Outcome
}

// ChannelFault stands from a call that the gateway refused as misconfigured until one like it goes through.
type ChannelFault struct {
	ChannelID account.ChannelID
	Operation gateway.Operation
	// Method is set for charges, since each needs its own contract with the gateway.
	Method  gateway.Method
	Code    string
	Message string
	// OrderID is the latest order that met the fault.
	OrderID OrderID
	Since   time.Time
}
