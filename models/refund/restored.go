package refund

import (
	"time"

	"payonce/models/money"
)

// A restored database may know a refund of its own only as part of a total, and so as made in the portal.
// When the merchant repeats the request, the gateway pays nothing more, but says that the refund is done.

// CodeAlreadyRefunded is the failure code of such a repeat. The money has gone back, once.
const CodeAlreadyRefunded = "already_refunded"

// portalBefore returns the portal refunds that were on record when this one was asked for: their sum, and when the last was heard of.
func (b *book) portalBefore(refund *Refund) (total money.Amount, heardAt time.Time) {
	for _, earlier := range b.of(b.receipt(refund.ReceiptID)) {
		if earlier == refund {
			break
		}
		if earlier.Origin == FromPortal {
			total, heardAt = total+earlier.Amount, earlier.CreatedAt
		}
	}
	return total, heardAt
}

// countedBefore reports whether a refund was made before it was asked for here, and fits in what was then put down to the portal.
func (b *book) countedBefore(refund *Refund, madeAt time.Time) bool {
	portal, heardAt := b.portalBefore(refund)
	// The gateway's times are in whole seconds.
	return refund.Status != Succeeded && portal >= refund.Amount && !madeAt.IsZero() &&
		!madeAt.After(heardAt) && madeAt.Before(refund.CreatedAt.Truncate(time.Second))
}

// mayBeCounted is countedBefore for a notification, which gives a total: that of a new refund would hold the portal's too.
func (b *book) mayBeCounted(refund *Refund, total money.Amount) bool {
	portal, _ := b.portalBefore(refund)
	return refund.FailureCode == CodeAlreadyRefunded || (refund.Status != Succeeded && portal >= refund.Amount && total < portal+refund.Amount)
}

// endRepeat leaves the money with the portal's record. As the refund then counts as never sent, reconciliation
// compares its row with the portal's total, and makes that up if it did not hold the refund after all.
func (b *book) endRepeat(refund *Refund) error {
	refund.Withdrawn, refund.SentAt, refund.NoFunds = true, nil, false
	refund.FailureCode = CodeAlreadyRefunded
	refund.FailureMessage = "the gateway made this refund before the database was restored, and it is on record as made there; do not ask again"
	if err := b.move(refund, Failed, CausePortal); err != nil {
		return err
	}
	return b.uncover(refund)
}
