package alert

import (
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/store"
)

const (
	rejectionWindow = 10 * time.Minute
	beatOverdue     = 2 * time.Minute
	// silenceHold outlasts the gap in a restart, in which no worker has a heartbeat.
	silenceHold = time.Minute
)

type rule struct {
	kind Kind
	find func(tx *store.Tx, now time.Time) ([]Finding, error)
	// hold is how long a finding must have lasted before it fires.
	hold time.Duration
}

// Each query reads only rows that are in trouble, through a partial index, or a fixed number of each channel's newest.
func (s *Service) rules() []rule {
	p := s.Policy
	return []rule{
		{kind: UnconfirmedOrder, find: s.query(p.Unconfirmed, byChannel(`SELECT channel_id, count(*), (array_agg(id ORDER BY seq))[1], min(created_at)
			FROM orders WHERE status = 'unconfirmed' AND released_by IS NULL AND created_at <= @cutoff GROUP BY 1`))},

		{kind: UndeliveredGrant, find: s.query(p.Undelivered, byChannel(`SELECT channel_id, count(*), (array_agg(id ORDER BY seq))[1], min(attention_since)
			FROM orders WHERE attention <> '' AND attention = 'undelivered' AND attention_since <= @cutoff GROUP BY 1`))},

		// It counts from the last notification and not over a window, so that a quiet night is no recovery.
		{kind: NoNotifications, find: s.query(p.Silence, byChannel(`SELECT c.id, count(*), '', min(paid_at) FROM channels c
			LEFT JOIN LATERAL (SELECT received_at FROM notifications WHERE channel_id = c.id AND verified ORDER BY seq DESC LIMIT 1) AS heard ON true,
			LATERAL (SELECT source, paid_at FROM receipts WHERE channel_id = c.id AND paid_at > coalesce(received_at, '-infinity')
				ORDER BY paid_at DESC LIMIT 1000) AS unheard
			WHERE source = 'query' GROUP BY 1 HAVING count(*) >= 3 AND min(paid_at) <= @cutoff`))},

		{kind: RejectedNotifications, find: s.query(rejectionWindow, byChannel(`SELECT c.id, count(*) FILTER (WHERE rejected),
				mode() WITHIN GROUP (ORDER BY reason) FILTER (WHERE rejected), min(received_at) FILTER (WHERE rejected)
			FROM channels c, LATERAL (SELECT verdict = 'rejected' AS rejected, reason, received_at FROM notifications
				WHERE channel_id = c.id ORDER BY seq DESC LIMIT greatest(200, 2 * @rejections)) AS newest
			WHERE received_at > @cutoff GROUP BY 1 HAVING count(*) FILTER (WHERE rejected) >= greatest(@rejections, count(*) / 10)`))},

		// The first condition is that of the index recon_days_incomplete.
		{kind: OverdueBill, find: s.query(0, byChannel(`SELECT channel_id, count(*), to_char(min(day), 'YYYY-MM-DD'), min(overdue_at) FROM recon_days d
			WHERE (covered_until >= (day + 1)::timestamp AT TIME ZONE 'Asia/Shanghai') IS NOT TRUE AND overdue_at <= @cutoff
			AND NOT EXISTS (SELECT FROM sign_offs s WHERE s.channel_id = d.channel_id AND s.day = d.day) GROUP BY 1`))},

		{kind: OpenBreaker, find: s.query(0, byChannel(`SELECT channel_id, count(*), string_agg(operation, ', ' ORDER BY operation), min(opened_at)
			FROM breakers WHERE state <> 'closed' GROUP BY 1`))},

		{kind: MisconfiguredChannel, find: s.query(0, byChannel(`SELECT channel_id, count(*), string_agg(DISTINCT trim(code || ' ' || message), '; '), min(since)
			FROM channel_faults GROUP BY 1`))},

		{kind: ExpiringCertificate, find: s.expiringCertificates},

		{kind: VerifyBreach, find: s.query(0, ofInstallation(`SELECT '', breaches, breached, verified_at FROM alert_watch WHERE breaches > 0`))},

		{kind: SwitchLeftOn, find: s.query(p.Stopped, ofInstallation(`SELECT switch, 1, reason, since FROM stops WHERE since <= @cutoff`))},

		// Events that are being retried, were given up lately, or wait in the queue. River keeps the database's time.
		{kind: WebhookBacklog, find: s.query(p.Backlog, byMerchant(`SELECT merchant_id, count(*), (array_agg(e.id ORDER BY seq))[1], min(created_at) FROM (
				SELECT event_id FROM webhook_deliveries d
				WHERE (outcome = 'will_retry' AND next_try_at > CAST(@now AS timestamptz) - interval '1 hour'
					OR outcome = 'gave_up' AND at > CAST(@now AS timestamptz) - interval '3 days')
				AND d.id = (SELECT max(id) FROM webhook_deliveries WHERE event_id = d.event_id)
				UNION (SELECT args->>'event_id' FROM river_job WHERE state = 'available' AND kind = 'send_webhook'
					AND scheduled_at <= now() - (CAST(@now AS timestamptz) - CAST(@cutoff AS timestamptz)) LIMIT 10000)
			) AS late, LATERAL (SELECT * FROM events WHERE id = event_id LIMIT 1) AS e WHERE created_at <= @cutoff GROUP BY 1`))},

		{kind: SubscriptionReview, find: s.query(0, byMerchant(`SELECT merchant_id, count(*), (array_agg(subscription_no ORDER BY review_since))[1], min(review_since)
			FROM subscriptions WHERE review_since IS NOT NULL GROUP BY 1`))},

		// A clean stop leaves no heartbeat, so the time is that at which it is first seen.
		{kind: SilentWorkers, hold: silenceHold, find: s.query(beatOverdue, ofInstallation(`SELECT needed, 1, '', CAST(@now AS timestamptz)
			FROM unnest(ARRAY['engine', 'jobs']) AS needed WHERE NOT EXISTS (SELECT FROM heartbeats WHERE part = needed AND beat_at > @cutoff)`))},
	}
}

// byChannel, byMerchant and ofInstallation make findings of a query's subject, count, detail and time.
func byChannel(query string) string {
	return "SELECT found.*, id AS channel_id, merchant_id FROM " + found(query) + " JOIN channels ON id = subject"
}

func byMerchant(query string) string {
	return "SELECT subject::text, subject AS merchant_id, records, detail, since FROM " + found(query)
}

func ofInstallation(query string) string { return "SELECT * FROM " + found(query) }

func found(query string) string { return "(" + query + ") AS found (subject, records, detail, since)" }

// query is a rule's SQL, in which @cutoff is age ago.
func (s *Service) query(age time.Duration, sql string) func(*store.Tx, time.Time) ([]Finding, error) {
	return func(tx *store.Tx, now time.Time) (findings []Finding, err error) {
		// GORM takes a map as names only if the text has one.
		err = tx.Raw(sql+" WHERE CAST(@now AS timestamptz) IS NOT NULL",
			map[string]any{"now": now, "cutoff": now.Add(-age), "rejections": s.Policy.Rejections}).Scan(&findings).Error
		return findings, err
	}
}

func (s *Service) expiringCertificates(tx *store.Tx, now time.Time) (findings []Finding, err error) {
	var channels []account.Channel
	if err := tx.Find(&channels).Error; err != nil {
		return nil, err
	}
	for _, channel := range channels {
		if err := s.Directory.Connect(&channel); err != nil {
			s.Log.Warn("read a channel's certificates", "channel_id", channel.ID, "error", err)
			continue
		}
		setup := channel.Gateway.Setup()
		var days []string
		for _, end := range []*time.Time{setup.Ours.ExpiresAt, setup.Theirs.ExpiresAt} {
			if end != nil && end.Before(now.Add(s.Policy.CertificateNotice)) {
				days = append(days, string(clock.DayOf(*end)))
			}
		}
		if len(days) > 0 {
			findings = append(findings, Finding{
				Subject: string(channel.ID), MerchantID: &channel.MerchantID, ChannelID: &channel.ID, Records: len(days), Detail: strings.Join(days, ", "), Since: now,
			})
		}
	}
	return findings, nil
}
