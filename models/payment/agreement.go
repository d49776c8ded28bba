package payment

import (
	"context"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/store"
)

// Agreements is the agreement model as orders and notifications see it.
type Agreements interface {
	// Check refuses a deduction that its agreement does not allow, and keeps the agreement from ending before the commit.
	// An agreement that was signed elsewhere, and is not on record, is left to the gateway.
	Check(Locked) error
	// Hear applies a verified notice, gives the entry its verdict, and stores it in the same transaction.
	Hear(context.Context, *account.Channel, gateway.Agreement, *Notification) error
}

// UseAgreements completes the service. Call it once, before any other use.
func (s *Service) UseAgreements(agreements Agreements) { s.agreements = agreements }

func (c *change) checkAgreement() error {
	if !c.order.Deduction() {
		return nil
	}
	return c.agreements.Check(c.locked())
}

// ClaimAgreement gives an agreement to the first customer that it is used for, and reports whether that is this one.
func ClaimAgreement(tx *store.Tx, channel account.ChannelID, number gateway.AgreementNo, customer ledger.Customer) (own bool, err error) {
	err = tx.Raw(`INSERT INTO agreement_owners (channel_id, agreement_no, customer) VALUES (?, ?, ?)
		ON CONFLICT (channel_id, agreement_no) DO UPDATE SET customer = agreement_owners.customer
		RETURNING customer = ?`, channel, number, customer, customer).Scan(&own).Error
	return own, err
}
