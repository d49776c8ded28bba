// Package audit records who did what, in the transaction that did it.
package audit

import (
	"time"

	"payonce/models/store"
)

// ActorKind is the sort of party behind a change.
type ActorKind string

// The actor kinds.
const (
	Staff   ActorKind = "staff"
	APIKey  ActorKind = "api_key"
	Command ActorKind = "command"
	Engine  ActorKind = "engine"
	Gateway ActorKind = "gateway"
	// Buyer is whoever has a buyer's page. Agent is whoever has a mandate's token.
	Buyer ActorKind = "buyer"
	Agent ActorKind = "agent"
)

// Actor is who or what caused a change. Name is a staff member's email or an API key's hint.
type Actor struct {
	Kind ActorKind
	Name string
	// Person is the staff member who answers for the act: the member, or whoever made the API key.
	// It is zero if nobody does.
	Person StaffID `gorm:"-"`
}

// StaffID identifies a staff member.
type StaffID int64

// Action names an audited act, such as "order.close". The package that performs it declares it.
type Action string

// Entry is one line of the append-only audit log.
type Entry struct {
	ID     int64
	At     time.Time
	Actor  Actor `gorm:"embedded;embeddedPrefix:actor_"`
	Action Action
	// MerchantID is whose record was acted on. It is nil for an act on the whole installation.
	MerchantID *int64
	// Target is what was acted on: an order's id, a staff member's email, a merchant's name.
	Target string
	Detail string
	// Before and After are the changed values as a person reads them. They never hold a secret.
	Before string
	After  string
	// Reason is the actor's own words.
	Reason string
}

// TableName implements GORM's naming hook.
func (Entry) TableName() string { return "audit_entries" }

// Record appends an entry.
func Record(tx *store.Tx, entry Entry) error { return tx.Create(&entry).Error }

// PerMerchant is SQL that appends one entry for each merchant among some rows, with their number as its detail.
// $2 to $5 are the time, the actor's kind and name, and the action.
func PerMerchant(rows string) string {
	return `INSERT INTO audit_entries (at, actor_kind, actor_name, action, merchant_id, target, detail, before, after, reason)
		SELECT $2::timestamptz, $3::text, $4::text, $5::text, merchant_id, '', count(*), '', '', '' FROM ` + rows + " GROUP BY merchant_id"
}
