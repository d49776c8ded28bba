// Package history is the trail of the records that outlive one order: agreements, subscriptions, top-ups and mandates.
package history

import (
	"cmp"
	"crypto/rand"
	"time"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/payment"
	"payonce/models/store"
	"payonce/models/webhook"
)

// Entry is one thing that happened to a record.
type Entry struct {
	ID         int64 `gorm:"->"`
	MerchantID account.MerchantID
	RecordID   string
	What       webhook.EventType
	// Detail is a code, such as why it ended. Reason is the actor's own words.
	Detail string
	Reason string
	// Evidence is the id of the order, notification or purchase behind it.
	Evidence string
	Actor    audit.Actor `gorm:"embedded;embeddedPrefix:actor_"`
	At       time.Time

	// Once names something that can happen only once to the record, so that its event keeps its id after a restore.
	Once string `gorm:"-"`
}

// TableName implements GORM's naming hook.
func (Entry) TableName() string { return "history_entries" }

// Act is who is changing records, and in which transaction.
type Act struct {
	Tx       *store.Tx
	Merchant *account.Merchant
	Actor    audit.Actor
	Reason   string
	Evidence string
	Now      time.Time
}

// Under is the act of changing an order, whose lock is held.
func Under(order payment.Locked) Act {
	return Act{Tx: order.Tx, Merchant: order.Merchant, Actor: order.Actor, Evidence: string(order.Order.ID), Now: order.Now}
}

// Note appends to a record's trail, and to the audit log if the actor is staff.
func (a Act) Note(entry Entry) error {
	entry.MerchantID, entry.Actor, entry.Reason, entry.At = a.Merchant.ID, a.Actor, a.Reason, a.Now
	entry.Evidence = cmp.Or(entry.Evidence, a.Evidence)
	a.Tx.Later(&entry)
	if a.Actor.Kind != audit.Staff {
		return nil
	}
	return audit.Record(a.Tx, audit.Entry{
		At: a.Now, Actor: a.Actor, Action: audit.Action(entry.What), MerchantID: new(int64(entry.MerchantID)),
		Target: entry.RecordID, Detail: entry.Detail, Reason: a.Reason,
	})
}

// Tell is Note, with an event to the merchant.
func Tell[Data any](act Act, entry Entry, data Data) error {
	if err := act.Note(entry); err != nil {
		return err
	}
	return webhook.Publish(act.Tx, act.Merchant, webhook.Fact[Data]{
		Type: entry.What, Occasion: entry.RecordID + "/" + cmp.Or(entry.Once, rand.Text()), At: act.Now, Data: data,
	})
}
