package payment

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"payonce/models/account"
	"payonce/models/gauge"
	"payonce/models/store"
)

const (
	pollInterval = 100 * time.Millisecond
	// A channel may spend this much of its rate limit at once.
	burstWindow = 2 * pollInterval
	// claimFor keeps other processes off a claimed order until its step has taken the lease.
	claimFor = 5 * time.Second
	// maxInFlight bounds one channel's background calls in one process, so a gateway that hangs holds up only itself.
	maxInFlight = 500
)

// Engine takes each order's next step when it falls due. Any number of processes may run one.
type Engine struct {
	*Service
	steps sync.WaitGroup

	mu       sync.Mutex
	inFlight map[account.ChannelID]int
	// nextStart is when each channel's next step may begin. It is nil unless Run is at work.
	nextStart map[account.ChannelID]time.Time
}

// NewEngine returns the service's retry engine.
func NewEngine(service *Service) *Engine {
	return &Engine{Service: service, inFlight: map[account.ChannelID]int{}}
}

// Run works until ctx ends, then lets the calls in flight finish.
func (e *Engine) Run(ctx context.Context) {
	heart := e.Gauges.StartHeart(ctx, gauge.Engine)
	defer heart.Stop()
	defer e.steps.Wait()
	e.mu.Lock()
	e.nextStart = map[account.ChannelID]time.Time{}
	e.mu.Unlock()
	for {
		wait := pollInterval
		if _, err := e.dispatch(ctx); err == nil {
			heart.Beat()
		} else if ctx.Err() == nil {
			e.Log.Error("claim due orders", "error", err)
			wait = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// RunDue takes the steps that are due and within the rate limit, waits for them, and returns how many it took.
func (e *Engine) RunDue(ctx context.Context) (int, error) {
	defer e.steps.Wait()
	return e.dispatch(ctx)
}

type pacedChannel struct {
	ID        account.ChannelID
	RateLimit int
}

// NextDue returns when the next step of any record is due, or latest if that is sooner.
func (e *Engine) NextDue(ctx context.Context, latest time.Time) (time.Time, error) {
	query := "SELECT least(?, (SELECT min(due_at) FROM orders)"
	for _, agenda := range e.agendas {
		query += ", (SELECT min(due_at) FROM " + agenda.Table + " AS record WHERE " + agenda.clear("record.channel_id") + ")"
	}
	var due struct{ At time.Time }
	err := e.DB.With(ctx).Raw(query+") AS at", latest).Scan(&due).Error
	return due.At, err
}

// task is one claimed step.
type task struct {
	calls int
	run   func(context.Context)
}

func (e *Engine) dispatch(ctx context.Context) (started int, err error) {
	due := "(SELECT FROM orders WHERE channel_id = channels.id AND urgent IN (true, false) AND due_at <= @now LIMIT 1)"
	for _, agenda := range e.agendas {
		due += " UNION ALL (SELECT FROM " + agenda.Table + " WHERE channel_id = channels.id AND due_at <= @now AND " + agenda.clear("channels.id") + " ORDER BY due_at LIMIT 1)"
	}
	var channels []pacedChannel
	err = e.DB.With(ctx).Raw("SELECT id, rate_limit FROM channels, LATERAL (SELECT FROM ("+due+") AS each LIMIT 1) AS due",
		sql.Named("now", e.Clock.Now())).Scan(&channels).Error
	for _, channel := range channels {
		tasks, claimErr := e.claim(ctx, channel, maxInFlight-e.track(channel.ID, 0))
		err = errors.Join(err, claimErr)
		started += len(tasks)
		e.track(channel.ID, len(tasks))
		for _, step := range tasks {
			wait := e.turn(channel, step)
			e.steps.Go(func() {
				defer e.track(channel.ID, -1)
				time.Sleep(wait)
				step.run(ctx)
			})
		}
	}
	return started, err
}

// turn spaces steps evenly. Begun together, they would reach the gateway in a burst and keep a buyer waiting for the CPU.
func (e *Engine) turn(channel pacedChannel, step task) (wait time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.nextStart == nil {
		return 0
	}
	now := time.Now()
	wait = min(max(e.nextStart[channel.ID].Sub(now), 0), claimFor/2)
	e.nextStart[channel.ID] = now.Add(wait + time.Duration(step.calls)*time.Second/time.Duration(channel.RateLimit))
	return wait
}

func (e *Engine) track(channel account.ChannelID, delta int) (inFlight int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inFlight[channel] += delta
	return e.inFlight[channel]
}

// claim takes as many of a channel's due steps as its rate limit and room allow:
// unknown outcomes first, then other orders, then the agendas in their order.
func (e *Engine) claim(ctx context.Context, channel pacedChannel, room int) ([]task, error) {
	claimed := &claim{Engine: e, channel: channel.ID}
	cost := time.Second / time.Duration(channel.RateLimit)
	err := e.DB.Transact(ctx, func(tx *store.Tx) error {
		now := e.Clock.Now()
		var pace struct{ SpentUntil time.Time }
		// A channel that another process is claiming for is passed over, never waited for.
		paced := tx.Raw(`INSERT INTO channel_paces SELECT ?, ? WHERE pg_try_advisory_xact_lock(?, hashtext(?)) ON CONFLICT (channel_id)
			DO UPDATE SET spent_until = least(greatest(channel_paces.spent_until, excluded.spent_until), ?) RETURNING spent_until`,
			channel.ID, now.Add(-max(burstWindow, cost)), store.ClaimLock, channel.ID, now.Add(time.Second)).Scan(&pace)
		if paced.RowsAffected == 0 {
			return paced.Error
		}
		claimed.tx, claimed.now, claimed.allowed = tx, now, min(int(now.Sub(pace.SpentUntil)/cost), room)
		if err := claimed.all(); err != nil {
			return err
		}
		tx.LaterExec("UPDATE channel_paces SET spent_until = ? WHERE channel_id = ?", pace.SpentUntil.Add(time.Duration(claimed.calls)*cost), channel.ID)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return claimed.tasks, nil
}

// claim is the steps that one transaction takes for one channel.
type claim struct {
	*Engine
	tx             *store.Tx
	channel        account.ChannelID
	now            time.Time
	allowed, calls int
	tasks          []task
}

func (c *claim) all() error {
	if err := c.attend(true); err != nil {
		return err
	}
	for _, urgent := range []bool{true, false} {
		if err := c.orders(urgent); err != nil {
			return err
		}
	}
	// A machine that cannot keep up with the rate limit must not queue buyers, and the recording of outcomes, behind renewals.
	if c.DB.Busy() {
		return nil
	}
	return c.attend(false)
}

func (c *claim) attend(beforeOrders bool) (err error) {
	for _, agenda := range c.agendas {
		if err == nil && agenda.BeforeOrders == beforeOrders {
			err = c.records(agenda)
		}
	}
	return err
}

func (c *claim) orders(urgent bool) error {
	if c.calls >= c.allowed {
		return nil
	}
	var orders []*Order
	err := c.tx.Raw(`UPDATE orders SET due_at = ? WHERE id = ANY (ARRAY (
		SELECT id FROM orders WHERE channel_id = ? AND urgent = ? AND due_at <= ?
		ORDER BY due_at LIMIT ? FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id, merchant_id, customer, scene, channel_id`,
		c.now.Add(claimFor), c.channel, urgent, c.now, c.allowed-c.calls).Scan(&orders).Error
	c.calls += len(orders)
	for _, order := range orders {
		c.tasks = append(c.tasks, task{1, func(ctx context.Context) {
			if _, _, err := c.run(ctx, order, TheEngine, (*change).beginDueStep); err != nil {
				c.Log.Error("follow up an order", "order_id", order.ID, "error", err)
			}
		}})
	}
	return err
}
