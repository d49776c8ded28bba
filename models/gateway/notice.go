package gateway

import "time"

// MaxNoticeBytes bounds a notification's body. Real ones are under 4 KiB.
const MaxNoticeBytes = 64 << 10

// Notice is a notification from a gateway. Its text is valid UTF-8 with no NUL.
type Notice struct {
	// ID is the same on every delivery of one notification.
	ID string
	// Trade has no State if the notice is about something other than a trade.
	Trade Trade
	// Agreement has a State if the notice is about one.
	Agreement Agreement
	// Unclear means that the notice could be read two ways, so only a query can tell the trade's state.
	Unclear bool
	// SentAt is zero if the gateway gave no time.
	SentAt time.Time
	// Payload is the message, readable, redacted and cut to a few kilobytes.
	Payload string
}

// RejectReason is why a message was not believed.
type RejectReason string

// The reasons that a gateway can tell by itself.
const (
	Malformed    RejectReason = "malformed"
	BadSignature RejectReason = "bad_signature"
	WrongApp     RejectReason = "wrong_app"
	WrongSeller  RejectReason = "wrong_seller"
)

// Rejection is the error for a message that was not believed.
type Rejection struct {
	Reason RejectReason
	Detail string
}

func (r *Rejection) Error() string { return string(r.Reason) + ": " + r.Detail }

// Answer is the HTTP reply to a notification.
type Answer struct {
	Status      int
	ContentType string
	Body        string
}
