package payment

import (
	"context"
	"time"

	"payonce/models/audit"
	"payonce/models/gateway"
)

// lateFulfilDays is how many daily tries follow the quick ones, before a fulfilment stays unconfirmed.
const lateFulfilDays = 7

// Verification is the gateway's word that an agent's proof is of a payment.
type Verification struct {
	gateway.Result
	Proof gateway.Proof
	Took  time.Duration
}

// OrderTraded returns the order that a gateway knows by this number.
func (s *Service) OrderTraded(ctx context.Context, number gateway.OutTradeNo) (*Order, error) {
	return s.find(ctx, "out_trade_no", string(number))
}

// Witness records a verification and its payment, then runs work in the same transaction. The call only reads,
// and names its order only in its answer, so it is the one call whose attempt is stored afterwards.
func (s *Service) Witness(ctx context.Context, order *Order, by audit.Actor, seen Verification, work func(Locked) error) (*Order, error) {
	return s.change(ctx, order, by, func(c *change) error {
		attempt := c.draft(gateway.Verify, nil).attempt
		attempt.carry(seen.Proof.Content)
		attempt.Content, attempt.StartedAt, attempt.Ending = "", c.now.Add(-seen.Took), c.ending(seen.Result, seen.Took)
		c.tx.Later(attempt)
		c.evidence = Evidence(attempt.ID)
		if _, err := c.observe(seen.Trade, FromProof); err != nil {
			return err
		}
		return work(c.locked())
	})
}

// Fulfil has the engine tell the gateway that the order's resource was handed over.
func (l Locked) Fulfil() { l.Order.FulfilAt = &l.Now }

func (c *change) concludeFulfil(attempt *Attempt, result gateway.Result) {
	order := c.order
	if !c.endLease(attempt) {
		return
	}
	order.Fulfils++
	switch {
	case result.Outcome == gateway.OK:
		order.FulfilAt, order.FulfilledAt = nil, &c.now
	case order.Fulfils < c.Policy.MaxQueries:
		order.FulfilAt = new(c.now.Add(c.Policy.QueryGap(order.Fulfils - 1)))
	case order.Fulfils < c.Policy.MaxQueries+lateFulfilDays:
		order.FulfilAt = new(c.now.AddDate(0, 0, 1))
	default:
		order.FulfilAt = nil
	}
}
