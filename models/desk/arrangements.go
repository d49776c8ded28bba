package desk

import (
	"context"
	"strings"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/store"
)

// ArrangementKind is one sort of record under which orders are made with no buyer watching.
type ArrangementKind string

// The kinds. Each is how its records' ids begin.
const (
	Subscriptions ArrangementKind = "sub"
	TopUps        ArrangementKind = "top"
	Mandates      ArrangementKind = "mnd"
	Agreements    ArrangementKind = "agr"
	Challenges    ArrangementKind = "chl"
)

// ArrangementKinds lists every ArrangementKind.
var ArrangementKinds = []ArrangementKind{Subscriptions, TopUps, Mandates, Agreements, Challenges}

// ArrangementID is the id of a record of any ArrangementKind.
type ArrangementID string

// Kind is not one of ArrangementKinds if the id is another sort of record's.
func (id ArrangementID) Kind() ArrangementKind {
	prefix, _, _ := strings.Cut(string(id), "_")
	return ArrangementKind(prefix)
}

// ArrangementStatus is a value of the status type of the record's kind.
type ArrangementStatus string

// ChallengeStatus is how far a payment challenge has come.
type ChallengeStatus string

// The statuses, as arrangementSources names them.
const (
	ChallengeOpen      ChallengeStatus = "open"
	ChallengePaid      ChallengeStatus = "paid"
	ChallengeRedeemed  ChallengeStatus = "redeemed"
	ChallengeFulfilled ChallengeStatus = "fulfilled"
	ChallengeRefunded  ChallengeStatus = "refunded"
	ChallengeUnpaid    ChallengeStatus = "unpaid"
)

// ChallengeStatuses lists every ChallengeStatus.
var ChallengeStatuses = []ChallengeStatus{ChallengeOpen, ChallengePaid, ChallengeRedeemed, ChallengeFulfilled, ChallengeRefunded, ChallengeUnpaid}

// Arrangement is a subscription, auto top-up, mandate, agreement or payment challenge in a list.
type Arrangement struct {
	ID  ArrangementID
	Seq int64
	ledger.Holder
	Merchant string
	// Number is the merchant's.
	Number string
	Status ArrangementStatus
	// Subject is the plan's name, the top-up's subject, the agent, the agreement's kind, or the resource.
	Subject string
	// Amount is that of each charge, or what a mandate has used. An on-demand agreement has none.
	Amount money.Amount
	// Milestone is the next charge, the latest top-up, the expiry, the signing, or the redemption.
	Milestone *time.Time
	CreatedAt time.Time
	InReview  bool
}

func (a Arrangement) position() Position { return Position(a.Seq) }

const arrangementColumns = "(id, seq, merchant_id, customer, number, status, subject, amount, milestone, created_at, in_review)"

// arrangementSources select each kind's records, in the columns of arrangementColumns. They may use clock.now.
var arrangementSources = map[ArrangementKind]string{
	Subscriptions: `SELECT id, s.seq, s.merchant_id, customer, subscription_no, status, name, amount, next_charge_at, s.created_at, review_since IS NOT NULL
		FROM subscriptions s JOIN plans p ON (p.merchant_id, code) = (s.merchant_id, next_plan)`,
	TopUps: `SELECT id, seq, merchant_id, customer, top_up_no, status, subject, amount, tried_at, created_at, false FROM top_ups`,
	Mandates: `SELECT id, seq, merchant_id, customer, mandate_no, CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN expires_at <= clock.now THEN 'expired'
		WHEN confirmed_at IS NULL THEN 'pending' ELSE 'active' END, agent, used, expires_at, created_at, false FROM mandates`,
	Agreements: `SELECT id, seq, merchant_id, customer, reference, status, rule ->> 'kind', coalesce((rule ->> 'amount')::bigint, 0), signed_at, created_at, false
		FROM agreements`,
	Challenges: `SELECT c.id, c.seq, c.merchant_id, customer, challenge_no, CASE WHEN status = 'refunded' THEN 'refunded'
		WHEN fulfilled_at IS NOT NULL THEN 'fulfilled' WHEN redeemed_at IS NOT NULL THEN 'redeemed' WHEN settled_by IS NOT NULL THEN 'paid'
		WHEN status IN ('failed', 'closed') THEN 'unpaid' ELSE 'open' END, resource_id, amount, redeemed_at, created_at, false
		FROM challenges c JOIN orders o ON o.id = order_id`,
}

func arrangementRows(tx *store.Tx, kind ArrangementKind, now time.Time) *gorm.DB {
	return tx.Table("(SELECT CAST(? AS timestamptz) AS now) AS clock, LATERAL ("+arrangementSources[kind]+") AS arrangements "+arrangementColumns, now).
		Select("arrangements.*, " + merchantName)
}

// ArrangementFilter narrows the records of one Kind, which must be set.
type ArrangementFilter struct {
	Kind     ArrangementKind
	Status   ArrangementStatus
	Merchant account.MerchantID
	Customer ledger.Customer
}

// Arrangements lists the records of one kind.
func (d *Desk) Arrangements(ctx context.Context, filter ArrangementFilter, at Cursor) (Page[Arrangement], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[Arrangement], error) {
		query := matching(arrangementRows(tx, filter.Kind, d.clock.Now()), "status = @value", filter.Status)
		query = matching(query, "merchant_id = @value", filter.Merchant)
		return pageOf[Arrangement](matching(query, "customer = @value", strings.TrimSpace(string(filter.Customer))), "seq", at)
	})
}

// arrangementsNamed reads records of any kinds, at most PageSize of each.
func arrangementsNamed(tx *store.Tx, ids []ArrangementID, now time.Time) (found []Arrangement, err error) {
	byKind := map[ArrangementKind][]ArrangementID{}
	for _, id := range ids {
		byKind[id.Kind()] = append(byKind[id.Kind()], id)
	}
	for _, kind := range ArrangementKinds {
		if len(byKind[kind]) == 0 {
			continue
		}
		var rows []Arrangement
		if err := arrangementRows(tx, kind, now).Where("id IN ?", byKind[kind]).Order("seq + 0 DESC").Limit(PageSize).Find(&rows).Error; err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// arrangementsWhere reads the records whose ids a query selects.
func arrangementsWhere(tx *store.Tx, now time.Time, query string, args map[string]any) ([]Arrangement, error) {
	var ids []ArrangementID
	if err := tx.Raw(query, args).Scan(&ids).Error; err != nil {
		return nil, err
	}
	return arrangementsNamed(tx, ids, now)
}

const arrangementsByTerms = `SELECT id FROM subscriptions WHERE id IN @terms OR subscription_no IN @terms OR token IN @terms
	UNION SELECT id FROM top_ups WHERE id IN @terms OR top_up_no IN @terms OR token IN @terms
	UNION SELECT id FROM mandates WHERE id IN @terms OR mandate_no IN @terms OR token IN @terms
	UNION SELECT mandate_id FROM purchases WHERE id IN @terms OR purchase_no IN @terms
	UNION SELECT id FROM agreements WHERE id IN @terms OR reference IN @terms AND held_by = '' OR out_no IN @terms OR no IN @terms AND no <> '' OR token IN @terms
	UNION SELECT agreement_id FROM notifications WHERE id IN @terms AND agreement_id IS NOT NULL
	UNION SELECT id FROM challenges WHERE id IN @terms OR challenge_no IN @terms LIMIT 1000`

// MaxHeld is how many records of each kind a customer's page shows.
const MaxHeld = 10

const (
	latestHeld           = " WHERE merchant_id = @merchant AND customer = @customer ORDER BY seq DESC LIMIT @limit)"
	arrangementsByHolder = "(SELECT id FROM subscriptions" + latestHeld + " UNION ALL (SELECT id FROM top_ups" + latestHeld +
		" UNION ALL (SELECT id FROM mandates" + latestHeld + " UNION ALL (SELECT id FROM agreements" + latestHeld
)
