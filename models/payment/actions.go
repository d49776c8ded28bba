package payment

import (
	"context"
	"time"

	"payonce/models/audit"
	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/webhook"
)

// The audited acts of staff.
const (
	ActionQuery   audit.Action = "order.query"
	ActionClose   audit.Action = "order.close"
	ActionDeliver audit.Action = "order.deliver"
)

const (
	// MaxReasonLength bounds the reason that staff give for an act, in characters.
	MaxReasonLength = 500
	// leaseWait is how long a caller waits for another's call before leaving the rest to the engine.
	leaseWait = 3 * time.Second
	leasePoll = 25 * time.Millisecond
	// maxDrivenCalls allows a query, a close and a query.
	maxDrivenCalls = 3
)

// Query asks the gateway about the order now. It returns the order as it then stands, and how the call went.
func (s *Service) Query(ctx context.Context, order *Order, by audit.Actor) (*Order, gateway.Outcome, error) {
	order, answer, err := s.run(ctx, order, by, func(c *change) (*call, error) {
		if err := c.audit(ActionQuery, ""); err != nil {
			return nil, err
		}
		if err := c.rescue(); err != nil {
			return nil, err
		}
		return c.begin(gateway.Query, nil)
	})
	return order, answer.Outcome, err
}

// QueryTrade asks about one trade under the order's number, such as a second one that a bill shows.
// It takes no lease, and believes only a payment: the rest would be about some other trade than the order's.
func (s *Service) QueryTrade(ctx context.Context, order *Order, trade gateway.TradeNo, by audit.Actor) (*Order, Answer, error) {
	return s.run(ctx, order, by, func(c *change) (*call, error) {
		next := c.draft(gateway.Query, nil)
		next.request.TradeNo = trade
		next.attempt.carry(c.channel.Gateway.Compose(next.request))
		c.tx.Later(next.attempt)
		return next, nil
	})
}

// Close stops resends, queries, and closes the trade if it is unpaid. It returns the order as it
// then stands: paid if the buyer was quicker, or still open if there is no proof yet. The engine
// then goes on trying. An order that is not open is left as it is.
func (s *Service) Close(ctx context.Context, order *Order, by audit.Actor, reason string) (*Order, error) {
	if reason != "" {
		if err := input.Line("reason", reason, MaxReasonLength); err != nil {
			return nil, err
		}
	}
	order, err := s.change(ctx, order, by, func(c *change) error {
		if c.order.Status.Open() {
			c.wantClosed()
		}
		return c.audit(ActionClose, reason)
	})
	if err != nil {
		return nil, err
	}
	return s.drive(ctx, order, by, func(o *Order) bool { return o.Status.Open() })
}

// Withdraw has the engine close the order, if it is open, and does not wait.
func (s *Service) Withdraw(ctx context.Context, id OrderID, by audit.Actor) error {
	order, err := s.Order(ctx, id)
	if err != nil {
		return err
	}
	_, err = s.change(ctx, order, by, func(c *change) error {
		if c.order.Status.Open() && !c.order.CloseWanted {
			c.wantClosed()
		}
		return nil
	})
	return err
}

func (c *change) wantClosed() {
	c.order.CloseWanted = true
	c.prompt()
}

// Retry sends again, under the same number and content, an order that the gateway never accepted.
func (s *Service) Retry(ctx context.Context, order *Order, by audit.Actor) (*Order, error) {
	// A refused deduction is first checked for a trade left waiting.
	order, err := s.drive(ctx, order, by, func(o *Order) bool { return o.Status == Failed && o.PromptedAt != nil })
	if err != nil {
		return nil, err
	}
	order, err = s.change(ctx, order, by, (*change).reopen)
	if err != nil {
		return nil, err
	}
	return s.drive(ctx, order, by, func(o *Order) bool { return o.Sends == 0 })
}

func (c *change) reopen() error {
	order := c.order
	if order.SupersededBy != nil {
		return &problem.Error{
			Code: problem.RecentlyPaid, OrderID: string(*order.SupersededBy),
			Message: "this customer has since paid another order for the same scene and amount",
		}
	}
	if order.SingleTry {
		return &problem.Error{Code: problem.NotRetryable, OrderID: string(order.ID), Message: "PayOnce made this order itself, and each further try is an order of its own"}
	}
	if !order.Retryable(c.now) {
		return &problem.Error{
			Code: problem.NotRetryable, OrderID: string(order.ID),
			Message: "only an unexpired order that the gateway never accepted can be retried; this one is " + string(order.Status),
		}
	}
	if open, err := c.openInScene(); err != nil {
		return err
	} else if open != nil {
		return InProgress(open)
	}
	if err := c.checkAgreement(); err != nil {
		return err
	}
	if err := c.admit(); err != nil {
		return err
	}
	order.FailureCode, order.FailureMessage, order.CloseWanted, order.PromptedAt = "", "", false, nil
	order.Sends, order.SendingSince, order.ResendAt = 0, c.now, &c.now
	return c.move(Processing, CauseRetried)
}

// drive takes the order's due steps now, as the engine would, while unfinished says so.
func (s *Service) drive(ctx context.Context, order *Order, by audit.Actor, unfinished func(*Order) bool) (_ *Order, err error) {
	giveUp := time.Now().Add(min(leaseWait, s.Policy.Timeouts.Total))
	for calls := 0; calls < maxDrivenCalls && unfinished(order); {
		switch now := s.Clock.Now(); {
		case order.leased(now) && time.Now().Before(giveUp):
			time.Sleep(leasePoll)
			order, err = s.Order(ctx, order.ID)
		case order.leased(now):
			return order, nil
		default:
			var answer Answer
			order, answer, err = s.run(ctx, order, by, (*change).beginDueStep)
			calls++
			if err == nil && answer.Outcome != gateway.OK && answer.Outcome != gateway.NumberInUse && !order.leased(s.Clock.Now()) {
				return order, nil
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return order, nil
}

// Deliver posts whatever a paid order's customer is still owed. If nothing was owed, it tells
// the merchant again, under the same event id. It never charges, and never grants twice.
func (s *Service) Deliver(ctx context.Context, order *Order, by audit.Actor) (*Order, error) {
	var tellAgain webhook.EventID
	order, err := s.change(ctx, order, by, func(c *change) error {
		if !c.order.Settled() {
			return problem.New(problem.NotDeliverable, "only a paid order can be delivered")
		}
		if c.order.DeliveredAt != nil && c.order.Status == Paid && c.merchant.WebhookURL != "" {
			tellAgain = webhook.IDOf(c.merchant, string(c.order.ID), EventPaid, "")
		}
		if err := c.audit(ActionDeliver, ""); err != nil {
			return err
		}
		return c.redeliver()
	})
	if err != nil || tellAgain == "" {
		return order, err
	}
	return order, s.Outbox.Replay(ctx, tellAgain, by)
}

// Looking notes that the buyer has the order's page open, and has a quiet order queried sooner.
func (s *Service) Looking(ctx context.Context, order *Order) error {
	quiet := func(o *Order, now time.Time) bool {
		return o.Watched() && !o.inDoubt() && !o.leased(now) && now.Sub(o.CheckedAt) >= lookInterval
	}
	return s.promptIf(ctx, order, quiet)
}

// Returned handles a buyer's browser coming back from the gateway. Its signed query
// string does not say that the order is paid, so it only prompts a query.
func (s *Service) Returned(ctx context.Context, order *Order, rawQuery string) error {
	known, err := s.caseOf(ctx, order)
	if err != nil {
		return err
	}
	number, rejection := known.channel.Gateway.ReadReturn(rawQuery)
	genuine := rejection == nil && number == order.OutTradeNo
	return s.promptIf(ctx, order, func(o *Order, _ time.Time) bool { return genuine && !o.Settled() && o.PromptedAt == nil })
}

func (s *Service) promptIf(ctx context.Context, order *Order, wanted func(*Order, time.Time) bool) error {
	if !wanted(order, s.Clock.Now()) {
		return nil
	}
	_, err := s.change(ctx, order, TheEngine, func(c *change) error {
		if wanted(c.order, c.now) {
			c.prompt()
		}
		return nil
	})
	return err
}
