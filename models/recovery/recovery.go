// Package recovery finds out what a restored database has forgotten, and holds back the money that PayOnce
// would move by itself until it has.
package recovery

import (
	"context"
	"time"

	"payonce/models/account"
	"payonce/models/agreement"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/halt"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/refund"
	"payonce/models/store"
)

// The audited acts.
const (
	ActionBegin   audit.Action = "recovery.begin"
	ActionFinish  audit.Action = "recovery.finish"
	ActionAbandon audit.Action = "recovery.abandon"
)

// Switches are those that a recovery stops.
var Switches = []halt.Switch{halt.Renewals, halt.Agents, halt.Refunds}

// actor also tells a recovery's stops from a person's.
var actor = audit.Actor{Kind: audit.Command, Name: "recovery"}

// Recovery is one lost interval.
type Recovery struct {
	ID         int64      `json:"-"`
	LostFrom   time.Time  `json:"lost_from"`
	LostUntil  time.Time  `json:"lost_until"`
	FinishedAt *time.Time `json:"finished_at"`
}

func (r *Recovery) interval() string {
	const layout = time.DateTime + " -07:00"
	return r.LostFrom.In(clock.Business).Format(layout) + " to " + r.LostUntil.In(clock.Business).Format(layout)
}

// Service is every operation on recoveries.
type Service struct {
	payments   *payment.Service
	refunds    *refund.Service
	agreements *agreement.Service
	recon      *recon.Service
}

// NewService returns the service.
func NewService(payments *payment.Service, refunds *refund.Service, agreements *agreement.Service, reconciler *recon.Service) *Service {
	return &Service{payments: payments, refunds: refunds, agreements: agreements, recon: reconciler}
}

// Unfinished reports whether a lost interval is still being recovered.
func (s *Service) Unfinished(ctx context.Context) (unfinished bool, err error) {
	err = s.payments.DB.With(ctx).Raw("SELECT EXISTS (SELECT FROM recoveries WHERE finished_at IS NULL)").Scan(&unfinished).Error
	return unfinished, err
}

// Progress is the latest recovery, and what is left of it.
type Progress struct {
	// Recovery is nil if there has never been one.
	Recovery   *Recovery `json:"recovery"`
	Unfinished bool      `json:"unfinished"`
	Orders     int       `json:"orders"`
	Refunds    int       `json:"refunds"`
	Agreements int       `json:"agreements"`
	Bills      []Bill    `json:"bills"`
	// Discrepancies counts the open ones of the interval's days. They are a person's, and do not hold the recovery up.
	Discrepancies int `json:"discrepancies"`
}

// Bill is one that is awaited.
type Bill struct {
	ChannelID account.ChannelID `json:"channel_id"`
	Merchant  string            `json:"merchant"`
	Channel   string            `json:"channel"`
	Day       clock.Day         `json:"day"`
}

// Progress returns where the latest recovery stands.
func (s *Service) Progress(ctx context.Context) (Progress, error) {
	p := Progress{Bills: []Bill{}}
	err := s.payments.DB.Snapshot(ctx, func(tx *store.Tx) (err error) {
		if p.Recovery, err = store.One[Recovery](tx.Order("id DESC"), nil); p.Recovery == nil {
			return err
		}
		p.Unfinished = p.Recovery.FinishedAt == nil
		err = tx.Raw(`SELECT count(*) FILTER (WHERE kind = 'order'), count(*) FILTER (WHERE kind = 'refund'), count(*) FILTER (WHERE kind = 'agreement'),
			(SELECT count(*) FROM discrepancies WHERE resolved_at IS NULL AND day BETWEEN ? AND ?) FROM recovery_tasks`,
			clock.DayOf(p.Recovery.LostFrom), clock.DayOf(p.Recovery.LostUntil)).Row().Scan(&p.Orders, &p.Refunds, &p.Agreements, &p.Discrepancies)
		if err != nil {
			return err
		}
		return tx.Raw(`SELECT t.channel_id, m.name AS merchant, c.name AS channel, CAST(t.subject AS date) AS day FROM recovery_tasks t
			JOIN channels c ON c.id = t.channel_id JOIN merchants m ON m.id = c.merchant_id WHERE t.kind = 'day' ORDER BY 2, 3, 4`).Scan(&p.Bills).Error
	})
	return p, err
}
