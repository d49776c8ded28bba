package payment

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"gorm.io/gorm"

	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/problem"
	"payonce/models/store"
)

// recordTimeout bounds the write of a call's outcome. If it fails, the lease runs out and a query follows.
const recordTimeout = 10 * time.Second

// call is a gateway call whose attempt is committed.
type call struct {
	orderCase
	request gateway.Request
	attempt *Attempt
}

// Answer is a call's result, with the attempt that records it. It is empty if no call was made.
type Answer struct {
	gateway.Result
	Evidence Evidence
}

// callContext outlives the caller's connection, and ends no later than a lease taken under it.
// So a process that was paused cannot wake and send after another has taken over.
func (s *Service) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), s.Policy.Lease())
}

// draft prepares a call, for the order or for one of its refunds, and its attempt, which the caller must store.
func (c *change) draft(operation gateway.Operation, refund *RefundCall) *call {
	order, timeouts := c.order, c.Policy.Timeouts
	request := gateway.Request{
		Operation: operation, OutTradeNo: order.OutTradeNo, Method: order.Method, Amount: order.Amount,
		Subject: order.Subject, ExpiresAt: order.ExpiresAt, AgreementNo: order.AgreementNo,
		NotifyURL: c.Links.Notify(order.ChannelID), ReturnURL: c.Links.Return(order.StatusToken), QuitURL: c.Links.Status(order.StatusToken),
		Permission: order.Permission,
	}
	if order.Terms != nil {
		request.Terms = *order.Terms
	}
	if operation == gateway.Fulfil {
		request.TradeNo = order.TradeNo
	}
	attempt := &Attempt{
		ID: AttemptID(newID("att_", c.now)), OrderID: order.ID, ChannelID: order.ChannelID, Operation: operation, OutTradeNo: order.OutTradeNo,
		Actor: c.actor, ConnectTimeout: timeouts.Connect, ReadTimeout: timeouts.Read, TotalTimeout: timeouts.Total, StartedAt: c.now,
	}
	if refund != nil {
		request.Refund, attempt.RefundID = refund.Request, refund.ID
	}
	attempt.carry(c.channel.Gateway.Compose(request))
	return &call{c.orderCase, request, attempt}
}

func (a *Attempt) carry(content gateway.Content) {
	digest := sha256.Sum256([]byte(content))
	a.Content, a.Digest = content, hex.EncodeToString(digest[:])
}

// lease makes the call the only one that acts for the order.
func (c *change) lease(next *call) *call {
	order := c.order
	order.LeaseAttempt, order.LeaseUntil = next.attempt.ID, new(c.now.Add(c.Policy.Lease()))
	if next.request.Operation == gateway.Charge || next.request.Operation == gateway.Permit {
		order.Sends, order.ResendAt, order.Checks = order.Sends+1, nil, 0
	}
	return next
}

// begin stores the attempt of a call, and takes the lease if it is free.
func (c *change) begin(operation gateway.Operation, refund *RefundCall) (*call, error) {
	next := c.draft(operation, refund)
	if operation == gateway.Charge || operation == gateway.Refund {
		// A resend carries the stored bytes: composing again could differ after an upgrade or a change of settings.
		var first Attempt
		err := c.tx.Where("order_id = ? AND operation = ? AND refund_id IS NOT DISTINCT FROM ?", c.order.ID, operation, next.attempt.RefundID).
			Order("seq").Take(&first).Error
		if err == nil {
			next.attempt.carry(first.Content)
		} else if !store.Missing(err) {
			return nil, err
		}
	}
	if c.order.LeaseAttempt == "" {
		c.lease(next)
	}
	c.tx.Later(next.attempt)
	return next, nil
}

// beginDueStep takes the order's next step if it is due, on a fresh look at the order.
// It returns the call to place, if the step needs one.
func (c *change) beginDueStep() (*call, error) {
	order := c.order
	if err := c.rescue(); err != nil || order.leased(c.now) {
		return nil, err
	}
	if err := c.dropLateResend(); err != nil {
		return nil, err
	}
	c.Policy.plan(order, c.now)
	if !order.due(c.now) {
		return nil, nil
	}
	switch order.NextStep {
	case StepSend:
		return c.beginSend()
	case StepFulfil:
		return c.begin(gateway.Fulfil, nil)
	case StepQuery:
		return c.begin(gateway.Query, nil)
	case StepClose:
		return c.begin(gateway.Close, nil)
	case StepDrop:
		return nil, c.end(CauseNeverSent)
	case StepDeliver:
		return nil, c.redeliver()
	case StepRefund:
		return c.beginRefund(c.refunds.Due(c.locked()))
	}
	return nil, nil
}

func (c *change) beginSend() (*call, error) {
	allowed, err := c.mayResend()
	if !allowed {
		c.wantClosed()
		return nil, err
	}
	resend := c.order.Sends > 0
	switch trial, err := c.pass(resend); {
	case problem.CodeOf(err) != "":
		c.park()
		return nil, nil
	case err != nil:
		return nil, err
	case trial && resend:
		// A breaker's trial uses up no resend.
		c.order.Sends--
	}
	c.order.SendingSince = clock.Earliest(c.order.SendingSince, c.now)
	return c.begin(c.order.sending(), nil)
}

func (o *Order) due(now time.Time) bool { return o.DueAt != nil && !o.DueAt.After(now) }

// rescue ends a lease that ran out. Its call may or may not have been made.
func (c *change) rescue() error {
	if c.order.LeaseAttempt == "" || c.order.leased(c.now) {
		return nil
	}
	var abandoned Attempt
	if err := c.tx.Where("id = ?", c.order.LeaseAttempt).Take(&abandoned).Error; err != nil {
		return err
	}
	c.Log.Warn("gateway call was interrupted", "order_id", c.order.ID, "attempt_id", abandoned.ID)
	if err := c.record(&abandoned, gateway.Result{Outcome: gateway.Unknown}, 0); err != nil {
		return err
	}
	if c.order.Watched() && c.order.Checks == 0 {
		c.prompt()
	}
	return nil
}

// run is record, call, record. start decides, under the order's lock, which call to make, if any.
func (s *Service) run(ctx context.Context, order *Order, by audit.Actor, start func(*change) (*call, error)) (*Order, Answer, error) {
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	var next *call
	order, err := s.change(ctx, order, by, func(c *change) (err error) {
		next, err = start(c)
		return err
	})
	if err != nil || next == nil {
		return order, Answer{}, err
	}
	return s.place(ctx, next)
}

// place makes a committed call and records its outcome.
func (s *Service) place(ctx context.Context, next *call) (*Order, Answer, error) {
	attempt, start := next.attempt, time.Now()
	result := next.channel.Gateway.Call(ctx, next.request, attempt.Content)
	took := time.Since(start)
	s.logCall(attempt, result, took)
	if next.request.TradeNo != "" && result.Trade.State != gateway.TradePaid {
		result.Trade = gateway.Trade{}
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	order, err := s.change(ctx, next.order, attempt.Actor, func(c *change) error { return c.record(attempt, result, took) })
	return order, Answer{result, Evidence(attempt.ID)}, err
}

func (c *change) record(attempt *Attempt, result gateway.Result, took time.Duration) error {
	c.evidence = Evidence(attempt.ID)
	c.tx.LaterDo(func(draft *gorm.DB) *gorm.DB {
		return draft.Table("attempts").Where("id = ?", attempt.ID).Select("*").Updates(new(c.ending(result, took)))
	})
	c.trackChannelFault(attempt.Operation, result)
	c.Halts.Count(c.tx, halt.Call{ChannelID: c.channel.ID, Operation: attempt.Operation, StartedAt: attempt.StartedAt, Result: result}, c.now)
	return c.conclude(attempt, result)
}

func (c *change) ending(result gateway.Result, took time.Duration) Ending {
	return Ending{
		Outcome: result.Outcome, FinishedAt: &c.now, Duration: took, Phase: result.Phase, HTTPStatus: result.HTTPStatus,
		Code: result.Code, Message: result.Message, TradeState: result.Trade.State, Reply: result.Reply,
	}
}

func (c *change) trackChannelFault(operation gateway.Operation, result gateway.Result) {
	var method gateway.Method
	if operation == gateway.Charge {
		method = c.order.Method
	}
	switch result.Outcome {
	case gateway.Misconfigured:
		c.tx.LaterExec(`INSERT INTO channel_faults (channel_id, operation, method, code, message, order_id, since)
			VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (channel_id, operation, method)
			DO UPDATE SET code = excluded.code, message = excluded.message, order_id = excluded.order_id`,
			c.channel.ID, operation, method, result.Code, result.Message, c.order.ID, c.now)
	case gateway.OK:
		c.tx.LaterExec("DELETE FROM channel_faults WHERE channel_id = ? AND operation = ? AND method = ?", c.channel.ID, operation, method)
	default:
	}
}

func (s *Service) logCall(attempt *Attempt, result gateway.Result, took time.Duration) {
	write := s.Log.Warn
	switch result.Outcome {
	case gateway.OK:
		write = s.Log.Info
	case gateway.Misconfigured:
		write = s.Log.Error
	default:
	}
	write("gateway call", "order_id", attempt.OrderID, "attempt_id", attempt.ID, "operation", attempt.Operation,
		"outcome", result.Outcome, "phase", result.Phase, "code", result.Code, "trade_state", result.Trade.State, "took", took)
}
