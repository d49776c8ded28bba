// Package alert tells people of trouble once, and once more when it is over.
// Rules find trouble (rules.go), an evaluation turns it into rows (evaluate.go), and each row's messages are sent (send.go).
package alert

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/riverqueue/river"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/secret"
	"payonce/models/store"
)

// Kind is one sort of trouble.
type Kind string

// The kinds.
const (
	UnconfirmedOrder      Kind = "unconfirmed_order"
	UndeliveredGrant      Kind = "undelivered_grant"
	NoNotifications       Kind = "no_notifications"
	RejectedNotifications Kind = "rejected_notifications"
	OverdueBill           Kind = "overdue_bill"
	OpenBreaker           Kind = "open_breaker"
	MisconfiguredChannel  Kind = "misconfigured_channel"
	ExpiringCertificate   Kind = "expiring_certificate"
	VerifyBreach          Kind = "verify_breach"
	SwitchLeftOn          Kind = "switch_left_on"
	WebhookBacklog        Kind = "webhook_backlog"
	SubscriptionReview    Kind = "subscription_review"
	SilentWorkers         Kind = "silent_workers"
)

// Kinds lists every Kind.
var Kinds = []Kind{
	UnconfirmedOrder, UndeliveredGrant, NoNotifications, RejectedNotifications, OverdueBill, OpenBreaker, MisconfiguredChannel,
	ExpiringCertificate, VerifyBreach, SwitchLeftOn, WebhookBacklog, SubscriptionReview, SilentWorkers,
}

// ID identifies one alert, from when it is first seen until it recovers.
type ID int64

// Finding is trouble that a rule sees now.
type Finding struct {
	// Subject tells apart the findings of one kind: a channel, a merchant, a switch or a part.
	Subject string
	// MerchantID is nil if it is about the whole installation.
	MerchantID *account.MerchantID
	ChannelID  *account.ChannelID
	Records    int
	// Detail is an example or a code. It may hold anyone's text.
	Detail string
	Since  time.Time
}

// Alert is one spell of trouble.
type Alert struct {
	ID      ID
	Kind    Kind
	Finding `gorm:"embedded"`
	// FiredAt is nil while it has not lasted long enough to be told.
	FiredAt    *time.Time
	ClearSince *time.Time
	ResolvedAt *time.Time
}

// Placed is an alert with the names of its merchant and channel, which may be empty.
type Placed struct {
	Alert             `gorm:"embedded"`
	Merchant, Channel string
}

// PlacedSQL selects Placed rows. A condition may follow.
const PlacedSQL = `SELECT alerts.*, coalesce(merchants.name, '') AS merchant, coalesce(channels.name, '') AS channel
	FROM alerts LEFT JOIN merchants ON merchants.id = alerts.merchant_id LEFT JOIN channels ON channels.id = alerts.channel_id `

// Policy holds the thresholds.
type Policy struct {
	// Each of these is how long its trouble lasts before it is an alert.
	Unconfirmed, Undelivered, Silence, Stopped, Backlog time.Duration
	// Rejections is how many rejected notifications in ten minutes are a rise.
	Rejections        int
	CertificateNotice time.Duration
	// ClearFor is how long trouble must stay away before its alert recovers.
	ClearFor time.Duration
	// VerifyEvery is zero if verify is never to run by itself.
	VerifyEvery time.Duration
}

// DefaultPolicy returns the thresholds that PayOnce runs with unless told otherwise.
func DefaultPolicy() Policy {
	return Policy{
		Unconfirmed: 10 * time.Minute, Undelivered: 5 * time.Minute, Silence: 15 * time.Minute, Stopped: 30 * time.Minute, Backlog: 15 * time.Minute,
		Rejections: 10, CertificateNotice: 30 * 24 * time.Hour, ClearFor: 5 * time.Minute, VerifyEvery: 24 * time.Hour,
	}
}

// Deps is what a Service needs.
type Deps struct {
	DB        *store.DB
	Directory *account.Directory
	Key       secret.Key
	Clock     clock.Clock
	Policy    Policy
	Wording   Wording
	PublicURL string
	Log       *slog.Logger
}

// Service is every operation on alerts and their destinations.
type Service struct {
	Deps
	client *http.Client
}

// NewService returns the service.
func NewService(deps Deps) *Service {
	return &Service{Deps: deps, client: &http.Client{
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Register adds the worker that sends messages, and the recurring verify.
func (s *Service) Register(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(s.work))
	store.Every(jobs, verifyPoll, verifyJob{}, s.VerifyIfDue)
}
