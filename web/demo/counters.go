package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/handlers/api"
	"payonce/models/challenge"
	"payonce/models/clock"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/problem"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/views/shop"
	"payonce/web/sandbox"
)

const (
	visitorCookie = "payonce_demo_visitor"
	visitorLife   = 30 * 24 * time.Hour
	// moveWait is how long a press waits for its move. A longer move is watched on the page.
	moveWait = time.Second
)

// counters are the shop's pages on which a visitor stays one customer.
type counters struct {
	*Demo
	mu       sync.Mutex
	visitors map[ledger.Customer]*visitor
}

// visitor is locked for each request, so the two halves of a double click take turns.
type visitor struct {
	sync.Mutex
	memory
	// calls are those of the last press at each counter.
	calls map[shop.Counter][]shop.Call
}

func newCounters(d *Demo) *counters {
	return &counters{Demo: d, visitors: map[ledger.Customer]*visitor{}}
}

func (s *counters) register(e *echo.Echo, page echo.MiddlewareFunc) {
	for _, counter := range shop.Counters {
		e.GET(counter.Path(), s.at(counter, s.show), page)
		e.POST(counter.Path(), s.at(counter, s.runErrand), page)
		e.POST(counter.ClockPath(), s.at(counter, s.leap), page)
		e.POST(counter.AfreshPath(), func(c echo.Context) error {
			newVisitor(c)
			return handlers.Redirect(c, counter.Path())
		}, page)
	}
}

// visitorNamed hashes, since the shop needs no login and must not be able to name any other customer.
func visitorNamed(secret string) ledger.Customer {
	return ledger.Customer("visitor_" + shortDigest(secret))
}

func shortDigest(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", digest[:4])
}

func newVisitor(c echo.Context) *http.Cookie {
	cookie := &http.Cookie{Name: visitorCookie, Value: rand.Text(), Path: shop.Path, MaxAge: int(visitorLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
	c.SetCookie(cookie)
	return cookie
}

// call is one request at a counter.
type call struct {
	errand
	counter shop.Counter
	visitor *visitor
}

func (s *counters) at(counter shop.Counter, handle func(echo.Context, call) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		cookie, err := c.Cookie(visitorCookie)
		if err != nil {
			cookie = newVisitor(c)
		}
		customer := visitorNamed(cookie.Value)
		s.mu.Lock()
		v := cmp.Or(s.visitors[customer], &visitor{calls: map[shop.Counter][]shop.Call{}})
		if c.Request().Method == http.MethodPost {
			s.visitors[customer] = v
		}
		s.mu.Unlock()
		v.Lock()
		defer v.Unlock()
		return handle(c, call{counter: counter, visitor: v, errand: errand{
			Demo: s.Demo, api: s.merchant(), customer: customer, key: shortDigest(c.FormValue("key")),
			returnURL: s.app.Config.PublicURL + counter.Path(), memory: &v.memory,
		}})
	}
}

func (s *counters) runErrand(c echo.Context, at call) error {
	run := errands[shop.Errand(c.FormValue("errand"))]
	if run == nil {
		return problem.New(problem.Invalid, "press one of the shop's buttons")
	}
	// A double click abandons the first request, which must still finish.
	if err := unlessRefused(run(at.errand, context.WithoutCancel(c.Request().Context()))); err != nil {
		return err
	}
	at.visitor.calls[at.counter] = *at.api.calls
	return handlers.Redirect(c, at.counter.Path())
}

func (s *counters) leap(c echo.Context, at call) (err error) {
	to := s.clock.Now()
	switch shop.Leap(c.FormValue("leap")) {
	case shop.AnHour:
		to = to.Add(time.Hour)
	case shop.ADay:
		to = to.AddDate(0, 0, 1)
	case shop.AMonth:
		to = aMonth.After(to, 1)
	case shop.ToRenewal:
		charge, err := at.nextRenewal(c.Request().Context())
		if err != nil {
			return err
		}
		// The minute is for the charge itself.
		to = clock.Latest(to, charge.Add(time.Minute))
	default:
		return problem.New(problem.Invalid, "press one of the clock's buttons")
	}
	select {
	case <-s.mover.ask(to):
	case <-time.After(moveWait):
	}
	return handlers.Redirect(c, at.counter.Path())
}

// nextRenewal is when the customer's subscription is next charged, or else the soonest of the latest hundred. It is zero if none will be.
func (e errand) nextRenewal(ctx context.Context) (soonest time.Time, err error) {
	for _, query := range []string{"?limit=1&customer=" + string(e.customer), "?limit=100"} {
		page, err := get[api.Page[subscription.SubscriptionView]](ctx, e.api, subscriptionsPath+query)
		for _, sub := range page.Items {
			if sub.Next != nil && sub.Next.ChargeAt != nil && (soonest.IsZero() || sub.Next.ChargeAt.Before(soonest)) {
				soonest = *sub.Next.ChargeAt
			}
		}
		if err != nil || !soonest.IsZero() {
			return soonest, err
		}
	}
	return soonest, nil
}

// show gives a poll nothing unless the page has changed.
func (s *counters) show(c echo.Context, at call) (err error) {
	ctx := c.Request().Context()
	// Moving is read first, so that a page which says that the move is over shows all that came of it.
	page := shop.Standing{
		Moving: s.mover.moving.Load(), Counter: at.counter, Customer: at.customer, Key: rand.Text(), Now: s.clock.Now().Truncate(time.Minute),
		Calls: at.visitor.calls[at.counter], Webhooks: s.inbox.heardOf(at.customer), WalletURL: sandboxPath + sandbox.AgreementsPath,
	}
	if page.NextRenewal, err = at.nextRenewal(ctx); err != nil {
		return err
	}
	if err := readers[at.counter](at.errand, ctx, &page); err != nil {
		return err
	}
	if handlers.FromHTMX(c) && c.QueryParam("shown") == page.Revision() {
		return c.NoContent(http.StatusNoContent)
	}
	return handlers.Render(c, http.StatusOK, shop.AtCounter(page))
}

var readers = map[shop.Counter]func(errand, context.Context, *shop.Standing) error{
	shop.Subscribing: errand.readSubscription, shop.ToppingUp: errand.readTopUp, shop.Delegating: errand.readMandate, shop.Challenging: errand.readWalk,
}

func (e errand) readSubscription(ctx context.Context, page *shop.Standing) (err error) {
	if page.Membership, err = get[subscription.Membership](ctx, e.api, "/v1/customers/"+string(e.customer)+"/membership"); err != nil {
		return err
	}
	return withNewest(ctx, e, subscriptionsPath, func(sub *subscription.SubscriptionView) error {
		settled, err := get[api.Periods](ctx, e.api, subscriptionsPath+"/"+string(sub.ID)+"/periods")
		page.Subscription, page.Periods = sub, settled.Periods
		return err
	})
}

func (e errand) readTopUp(ctx context.Context, page *shop.Standing) (err error) {
	if page.TopUp, err = newest[topup.TopUpView](ctx, e.api, topUpsPath, e.customer); err != nil {
		return err
	}
	page.Credits, err = e.credit(ctx, e.customer)
	return err
}

func (e errand) readMandate(ctx context.Context, page *shop.Standing) (err error) {
	if page.Mandate, err = newest[mandate.MandateView](ctx, e.api, mandatesPath, e.customer); err != nil {
		return err
	}
	for _, id := range e.purchases {
		bought, err := get[mandate.PurchaseView](ctx, e.api.as(e.agentToken), purchasesPath+"/"+string(id))
		if err != nil {
			// Staff may have replaced the token. The next purchase gets another.
			e.tokenFor = ""
			return unlessRefused(err)
		}
		page.Purchases = append(page.Purchases, bought)
	}
	return nil
}

func (e errand) readWalk(ctx context.Context, page *shop.Standing) error {
	if page.Walk = e.walk; e.walk.Challenge == nil {
		return nil
	}
	latest, err := get[challenge.ChallengeView](ctx, e.api, challengesPath+"/"+string(e.walk.Challenge.ID))
	page.Walk.Challenge = &latest
	return err
}
