package payment

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/money"
)

// NotificationID identifies one delivery of a notification.
type NotificationID string

// Verdict is what was done with a notification.
type Verdict string

// The verdicts. Only Rejected asks the gateway to deliver again.
const (
	Applied   Verdict = "applied"
	Duplicate Verdict = "duplicate"
	// Surplus is a payment that was recorded but settles nothing.
	Surplus Verdict = "surplus"
	Ignored Verdict = "ignored"
	// Queried is a notification that is unclear or has an impossible time, which only prompted a query.
	Queried  Verdict = "queried"
	Rejected Verdict = "rejected"
)

// Verdicts lists every Verdict.
var Verdicts = []Verdict{Applied, Duplicate, Surplus, Ignored, Queried, Rejected}

// Reason explains a Verdict.
type Reason string

// The reasons, beside those that a gateway gives and the kinds of surplus.
const (
	ReasonTooLarge      Reason = "too_large"
	ReasonUnknownOrder  Reason = "unknown_order"
	ReasonOtherChannel  Reason = "other_channel"
	ReasonOtherOrder    Reason = "other_order"
	ReasonWrongAmount   Reason = "wrong_amount"
	ReasonNotATrade     Reason = "not_a_trade"
	ReasonEarlierStatus Reason = "earlier_status"
	ReasonAlreadyKnown  Reason = "already_known"
	ReasonUnclear       Reason = "unclear"
	ReasonFutureTime    Reason = "future_time"
	ReasonBeforeOrder   Reason = "before_order"
	// ReasonUnknownAgreement is an agreement that PayOnce did not make, or made before a restore.
	ReasonUnknownAgreement Reason = "unknown_agreement"
	// ReasonOtherAgreement is our number with another product, scene or gateway number.
	ReasonOtherAgreement Reason = "other_agreement"
)

// Reasons lists every Reason.
var Reasons = []Reason{
	Reason(gateway.Malformed), Reason(gateway.BadSignature), Reason(gateway.WrongApp), Reason(gateway.WrongSeller),
	ReasonTooLarge, ReasonUnknownOrder, ReasonOtherChannel, ReasonOtherOrder, ReasonWrongAmount, ReasonNotATrade,
	ReasonEarlierStatus, ReasonAlreadyKnown, ReasonUnclear, ReasonFutureTime, ReasonBeforeOrder, ReasonUnknownAgreement, ReasonOtherAgreement,
	Reason(AmountMismatch), Reason(DuplicatePayment),
}

// Notification is the log of one delivery. Unless it is Verified, its fields are a stranger's claims.
type Notification struct {
	ID          NotificationID
	Seq         int64 `gorm:"->"`
	ChannelID   account.ChannelID
	OrderID     *OrderID
	AgreementID *string
	NoticeID    string
	OutTradeNo  gateway.OutTradeNo
	TradeNo     gateway.TradeNo
	TradeState  gateway.TradeState
	Amount      money.Amount
	Verified    bool
	Verdict     Verdict
	Reason      Reason
	Detail      string
	Payload     string
	// Sender is the address that it came from.
	Sender     string
	ReceivedAt time.Time
}

// Anyone can post to a notification URL, so the log of unverified posts is bounded for each channel.
const (
	strangerPostsPerSecond = 10
	strangerPostBurst      = 500
	strangerPostsKept      = 10_000
)

type strangerLog struct {
	mu       sync.Mutex
	limiters map[account.ChannelID]*rate.Limiter
}

func newStrangerLog() *strangerLog {
	return &strangerLog{limiters: map[account.ChannelID]*rate.Limiter{}}
}

func (l *strangerLog) hasRoom(channel account.ChannelID, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiters[channel] == nil {
		l.limiters[channel] = rate.NewLimiter(strangerPostsPerSecond, strangerPostBurst)
	}
	return l.limiters[channel].AllowN(now, 1)
}

// Prune deletes all but the newest unverified notifications of each channel, and has the directory pruned.
func (s *Service) Prune(ctx context.Context) error {
	if err := s.Directory.Prune(ctx); err != nil {
		return err
	}
	return s.DB.With(ctx).Exec(`
		DELETE FROM notifications USING channels, LATERAL (
			SELECT seq FROM notifications WHERE channel_id = channels.id AND NOT verified
			ORDER BY seq DESC OFFSET ? LIMIT 1) AS cutoff
		WHERE channel_id = channels.id AND NOT verified AND notifications.seq <= cutoff.seq`, strangerPostsKept).Error
}
