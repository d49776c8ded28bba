package challenge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/webhook"
)

var errUnverified = problem.New(problem.Unavailable, "the gateway did not say whether the proof is good")

func refused(format string, args ...any) error {
	return &problem.Error{Code: problem.ProofRefused, Field: "payment_proof", Message: fmt.Sprintf(format, args...)}
}

// Claim is an agent's proof, and what the merchant is about to hand over for it.
type Claim struct {
	PaymentProof string             `json:"payment_proof" doc:"The agent's Payment-Proof header, as it came."`
	ResourceID   gateway.ResourceID `json:"resource_id" example:"/reports/42" doc:"What the agent is asking for now."`
	Amount       money.Amount       `json:"amount" example:"10" doc:"Its price, in fen. A proof of less is refused."`
	Channel      string             `json:"channel" example:"alipay"`
}

// Redeemed is the answer to a good proof.
type Redeemed struct {
	PaymentValidation string        `json:"payment_validation" doc:"The value of the Payment-Validation header of your answer."`
	Repeat            bool          `json:"repeat" doc:"True if the challenge was redeemed before. Give the same content again, or refuse; do no new work for it."`
	Challenge         ChallengeView `json:"challenge"`
}

// Redeem verifies a proof with the gateway, settles its order once, and has the engine confirm the fulfilment.
// A repeat returns the first result, and makes no call.
func (s *Service) Redeem(ctx context.Context, caller account.Caller, claim Claim) (Redeemed, error) {
	channel, err := s.payments.ChannelNamed(ctx, caller.Merchant, claim.Channel)
	if err := cmp.Or(err, payment.CheckAmount("amount", claim.Amount)); err != nil {
		return Redeemed{}, err
	}
	taker, err := takerOf(channel)
	if err != nil {
		return Redeemed{}, err
	}
	proof, err := taker.ReadProof(claim.PaymentProof)
	if err != nil {
		return Redeemed{}, refused("the proof cannot be read: %v", err)
	}
	r := redemption{Service: s, caller: caller, channel: channel, taker: taker, claim: claim, proof: proof, digest: input.Digest(proof.Content)}
	if result, known, err := r.recall(ctx); known || err != nil {
		return result, err
	}
	result, refusal := r.verify(context.WithoutCancel(ctx))
	if refusal == nil {
		return result, nil
	}
	// A twin of this request may have used the proof up meanwhile.
	if result, known, err := r.recall(ctx); known {
		return result, err
	}
	return Redeemed{}, refusal
}

type redemption struct {
	*Service
	caller  account.Caller
	channel *account.Channel
	taker   gateway.ProofTaker
	claim   Claim
	proof   gateway.Proof
	digest  string
}

func (r redemption) recall(ctx context.Context) (_ Redeemed, known bool, err error) {
	c, err := store.One[Challenge](r.payments.DB.With(ctx).Where("proof_digest = ? AND merchant_id = ?", r.digest, r.caller.Merchant.ID), nil)
	if c == nil {
		return Redeemed{}, false, err
	}
	order, err := r.payments.Order(ctx, c.OrderID)
	if err != nil {
		return Redeemed{}, true, err
	}
	return Redeemed{PaymentValidation: c.Validation, Repeat: true, Challenge: c.View(order)}, true, r.claim.check(c, order)
}

func (claim Claim) check(c *Challenge, order *payment.Order) error {
	switch {
	case c.ResourceID != claim.ResourceID:
		return refused("the proof is for another resource")
	case order.Amount < claim.Amount:
		return refused("the proof is of %d fen, which is less than the price", order.Amount)
	case order.Status == payment.Refunding || order.Status == payment.Refunded:
		return refused("the payment has been refunded, or is being")
	}
	return nil
}

// mayCall keeps a flood of made-up proofs within the channel's rate limit.
func (s *Service) mayCall(channel *account.Channel) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if limiter := s.limiters[channel.ID]; limiter == nil || limiter.Burst() != channel.RateLimit {
		s.limiters[channel.ID] = rate.NewLimiter(rate.Limit(channel.RateLimit), channel.RateLimit)
	}
	return s.limiters[channel.ID].Allow()
}

func (r redemption) verify(ctx context.Context) (Redeemed, error) {
	if !r.mayCall(r.channel) {
		return Redeemed{}, problem.New(problem.TooManyRequests, "proofs are coming faster than the channel's rate limit")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*r.payments.Policy.Lease())
	defer cancel()
	start := time.Now()
	seen := payment.Verification{Result: r.taker.VerifyProof(ctx, r.proof), Proof: r.proof}
	seen.Took = time.Since(start)
	r.payments.Log.Info("proof verified", "channel_id", r.channel.ID, "outcome", seen.Outcome, "code", seen.Code, "took", seen.Took)
	if seen.Outcome == gateway.Refused {
		return Redeemed{}, refused("the gateway does not accept the proof")
	} else if seen.Outcome != gateway.OK {
		return Redeemed{}, errUnverified
	}
	order, err := r.payments.OrderTraded(ctx, seen.Trade.OutTradeNo)
	if errors.Is(err, payment.ErrNoOrder) || (err == nil && (order.ChannelID != r.channel.ID || order.Purpose.Kind != ForResource)) {
		return Redeemed{}, refused("the proof is not for one of this channel's challenges")
	} else if err != nil {
		return Redeemed{}, err
	}

	// The money is recorded whether or not the proof opens this resource, so a refusal must not undo the transaction.
	var (
		result  Redeemed
		refusal error
	)
	_, err = r.payments.Witness(ctx, order, r.caller.Actor, seen, func(order payment.Locked) error {
		c, err := store.One[Challenge](order.Tx.Where("id = ?", order.Order.Purpose.ID), ErrNoChallenge)
		if err != nil {
			return err
		}
		if refusal = cmp.Or(matches(c, order.Order, seen), r.claim.check(c, order.Order)); refusal == nil {
			result, err = r.redeem(order, c, seen.Trade)
		}
		return err
	})
	return result, cmp.Or(err, refusal)
}

func matches(c *Challenge, order *payment.Order, seen payment.Verification) error {
	switch {
	case seen.Resource != c.ResourceID:
		return refused("the proof is for another resource")
	case !order.Settled() || order.TradeNo != seen.Trade.TradeNo:
		return refused("the payment is for the wrong amount, or is a second one; staff will refund it")
	}
	return nil
}

func (r redemption) redeem(order payment.Locked, c *Challenge, trade gateway.Trade) (Redeemed, error) {
	if c.RedeemedAt != nil {
		return Redeemed{PaymentValidation: c.Validation, Repeat: true, Challenge: c.View(order.Order)}, nil
	}
	c.Redemption = Redemption{ProofDigest: &r.digest, Validation: r.taker.Validation(trade, c.ResourceID), RedeemedAt: &order.Now}
	view := c.View(order.Order)
	order.Fulfil()
	order.Afterwards(func() error {
		return webhook.Publish(order.Tx, order.Merchant, webhook.Fact[ChallengeView]{Type: EventRedeemed, Occasion: string(c.ID), At: order.Now, Data: view})
	})
	return Redeemed{PaymentValidation: c.Validation, Challenge: view}, store.Save(order.Tx, "challenges", c.ID, &c.Redemption)
}
