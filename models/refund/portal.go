package refund

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"payonce/models/approval"
	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/payment"
)

// A gateway reports only a trade's running total of refunds, late and in any order. Our own refunds
// of a trade go one at a time, so a total holds the first few of them; what is left over was
// refunded in the gateway's portal. Where it is unclear how many it holds, the most that fit are
// assumed: a portal refund may be recorded late, but never one that was not made.

// Reported implements payment.Refunds.
func (h hooks) Reported(order payment.Locked, id payment.ReceiptID, trade gateway.Trade) error {
	return h.within(order, func(b *book) error {
		receipt := b.receipt(id)
		total := min(trade.Refunded, receipt.Amount)
		named := first(b.of(receipt), func(r *Refund) bool { return r.OutRequestNo == trade.RefundNo })
		if named != nil && named.Origin != FromPortal && (named.Status == Succeeded || named.Status.MayBecome(Succeeded)) &&
			total >= named.Amount && !b.mayBeCounted(named, total) {
			return b.succeed(named, gateway.RefundReport{Done: true, Total: total})
		}
		room := total
		if trade.RefundNo != "" {
			// The total holds a refund that is not ours, of at least one fen.
			room--
		}
		var forgotten gateway.RefundNo
		if b.forgot(trade.RefundNo) {
			forgotten = trade.RefundNo
		}
		return b.recordPortal(receipt, total-b.oursIn(receipt, total, room, nil), forgotten)
	})
}

// ConfirmPortal asks the gateway about each portal refund that bills show for one receipt, and records
// what it confirms. A file alone records nothing. It returns the outcome of the last call.
func (s *Service) ConfirmPortal(ctx context.Context, order *payment.Order, receipt *payment.Receipt, numbers []gateway.RefundNo, by audit.Actor) (outcome gateway.Outcome, err error) {
	confirmed := map[gateway.RefundNo]money.Amount{}
	var evidence payment.Evidence
	for _, number := range numbers {
		answer, err := s.payments.CallForRefund(ctx, order, by, func(payment.Locked) (*payment.RefundCall, error) {
			return &payment.RefundCall{Operation: gateway.RefundQuery, Request: gateway.RefundRequest{No: number, TradeNo: receipt.TradeNo}}, nil
		})
		if err != nil {
			return "", err
		}
		if outcome = answer.Outcome; answer.Refund.Done {
			confirmed[number], evidence = answer.Refund.Amount, answer.Evidence
		}
	}
	_, err = s.change(ctx, order, by, func(b *book) (*Refund, error) {
		b.Evidence = evidence
		return nil, b.recordConfirmed(b.receipt(receipt.ID), confirmed)
	})
	return outcome, err
}

// forgot reports whether a number is ours, and yet none of the order's refunds has it.
func (b *book) forgot(number gateway.RefundNo) bool {
	return strings.HasPrefix(string(number), b.Merchant.NumberPrefix) &&
		!slices.ContainsFunc(b.refunds, func(r *Refund) bool { return r.OutRequestNo == number })
}

// recordConfirmed gives each forgotten refund a record of its own, under its number.
func (b *book) recordConfirmed(receipt *payment.Receipt, confirmed map[gateway.RefundNo]money.Amount) error {
	var total money.Amount
	var forgotten []gateway.RefundNo
	for _, number := range slices.Sorted(maps.Keys(confirmed)) {
		if b.forgot(number) {
			forgotten = append(forgotten, number)
		} else {
			total += confirmed[number]
		}
	}
	err := b.recordPortal(receipt, total, "")
	for _, number := range forgotten {
		total += confirmed[number]
		err = cmp.Or(err, b.recordPortal(receipt, total, number))
	}
	return err
}

// ours returns the refunds that we sent for a receipt and that did or may have succeeded, in that order.
func (b *book) ours(receipt *payment.Receipt) []*Refund {
	refunds := b.of(receipt)
	ours := slices.DeleteFunc(slices.Clone(refunds), func(r *Refund) bool { return r.Status != Succeeded || r.Origin == FromPortal })
	slices.SortStableFunc(ours, func(a, b *Refund) int { return a.SentAt.Compare(*b.SentAt) })
	if unresolved := first(refunds, (*Refund).mayHaveLeft); unresolved != nil {
		ours = append(ours, unresolved)
	}
	return ours
}

func (b *book) oursUpTo(last *Refund) money.Amount {
	ours := b.ours(b.receipt(last.ReceiptID))
	return sum(ours[:slices.Index(ours, last)+1], func(*Refund) bool { return true })
}

// oursIn returns our share of a total: as many of our refunds as fit in room, but never the one known not to be in it.
func (b *book) oursIn(receipt *payment.Receipt, total, room money.Amount, notIn *Refund) (included money.Amount) {
	for _, refund := range b.ours(receipt) {
		if refund == notIn || included+refund.Amount > room {
			break
		}
		included += refund.Amount
		if refund.Status != Succeeded && total > refund.CoveredTotal {
			refund.CoveredTotal, refund.CoveredAt, refund.Checks, refund.NotFound = total, &b.Now, 0, false
		}
	}
	return included
}

// uncover goes back to a total that was assumed to hold this refund, now that it is known not to.
func (b *book) uncover(refund *Refund) error {
	receipt, total := b.receipt(refund.ReceiptID), refund.CoveredTotal
	refund.CoveredTotal, refund.CoveredAt = 0, nil
	return b.recordPortal(receipt, total-b.oursIn(receipt, total, total, refund), "")
}

// recordPortal notes that at least this much of the receipt was refunded in the portal. No rule can refuse it.
// forgotten, if set, is a number of ours that a restored database no longer holds; it is kept so that it is not asked for again.
func (b *book) recordPortal(receipt *payment.Receipt, atLeast money.Amount, forgotten gateway.RefundNo) error {
	known := sum(b.of(receipt), func(r *Refund) bool { return r.Origin == FromPortal })
	news := min(atLeast-known, receipt.Amount-b.returned(receipt))
	if news <= 0 {
		return nil
	}
	// Someone may have made by hand the very refund that is waiting here.
	if err := b.rejectUnsent(receipt, approval.RefundedAtGateway, CausePortal); err != nil {
		return err
	}
	if err := b.overtakeAcceptance(receipt.ID, approval.RefundedAtGateway); err != nil {
		return err
	}
	refund := b.draw(receipt, FromPortal, No(fmt.Sprintf("%s-%d", receipt.TradeNo, known+news)), news, "")
	refund.RefundedAt, refund.OutRequestNo = &b.Now, cmp.Or(forgotten, refund.OutRequestNo)
	if receipt.Surplus == "" {
		// Even an order with no grants goes before a person: money left without an approval.
		refund.GrantChoice = Undecided
		shown := *receipt
		shown.RefundedAmount = known + news
		b.Raise(payment.RefundNotRecorded, &shown)
	}
	return b.add(refund, Succeeded, CausePortal)
}
