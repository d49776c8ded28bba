package payment

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/store"
	"payonce/models/webhook"
)

// ErrNoOrder is the refusal for an order that does not exist, or is another merchant's.
var ErrNoOrder = problem.New(problem.NotFound, "there is no such order")

// TheEngine is PayOnce acting by itself.
var TheEngine = audit.Actor{Kind: audit.Engine}

var theGateway = audit.Actor{Kind: audit.Gateway}

// Deps is what the Service is built from.
type Deps struct {
	DB        *store.DB
	Directory *account.Directory
	Outbox    *webhook.Outbox
	Halts     *halt.Service
	Gauges    *gauge.Service
	Clock     clock.Clock
	Jitter    Jitter
	Policy    Policy
	Links     Links
	Log       *slog.Logger
}

// Service is every operation on orders. The API, the console, notifications and the engine all call it.
type Service struct {
	Deps
	refunds    Refunds
	agreements Agreements
	agendas    []Agenda
	owners     map[PurposeKind]Owner
	strangers  *strangerLog
}

// NewService returns the service. Orders are followed up once its Engine runs.
func NewService(deps Deps) *Service {
	s := &Service{Deps: deps, owners: map[PurposeKind]Owner{}, strangers: newStrangerLog()}
	s.Halts.Started = wakeAfterStop
	s.Attend(Agenda{Table: "breakers", Calls: 1, BeforeOrders: true, ClaimFor: s.Halts.Policy.ProbeEvery, Step: s.mend})
	return s
}

// Links builds the public URLs from their base, which has no trailing slash.
type Links string

// PageKind is the sort of record that a buyer's page shows.
type PageKind string

// Status is the buyer's page.
func (l Links) Status(token StatusToken) string { return string(l) + "/pay/" + string(token) }

// Page is the buyer's page of a record other than an order.
func (l Links) Page(kind PageKind, token StatusToken) string {
	return string(l) + "/pay/" + string(kind) + "/" + string(token)
}

// Return is where the gateway sends the buyer's browser after paying.
func (l Links) Return(token StatusToken) string { return l.Status(token) + "/return" }

// Notify is where a channel's gateway posts notifications.
func (l Links) Notify(channel account.ChannelID) string {
	return string(l) + "/notify/" + string(channel)
}

// Order returns any merchant's order, for staff.
func (s *Service) Order(ctx context.Context, id OrderID) (*Order, error) {
	return s.find(ctx, "id", string(id))
}

// OrderOf returns one of a merchant's own orders.
func (s *Service) OrderOf(ctx context.Context, merchant account.MerchantID, id OrderID) (*Order, error) {
	order, err := s.Order(ctx, id)
	if err == nil && order.MerchantID != merchant {
		return nil, ErrNoOrder
	}
	return order, err
}

// OrderNumbered returns a merchant's order by the merchant's own number.
func (s *Service) OrderNumbered(ctx context.Context, merchant *account.Merchant, number OrderNo) (*Order, error) {
	return s.Order(ctx, orderID(merchant, number))
}

// OrderAt returns the order that a buyer's page shows.
func (s *Service) OrderAt(ctx context.Context, token StatusToken) (*Order, error) {
	return s.find(ctx, "status_token", string(token))
}

func (s *Service) find(ctx context.Context, column, value string) (*Order, error) {
	if value != input.Mended(value) {
		return nil, ErrNoOrder
	}
	var order Order
	err := s.DB.With(ctx).Raw("SELECT * FROM orders WHERE "+column+" = ?", value).Take(&order).Error
	if store.Missing(err) {
		return nil, ErrNoOrder
	}
	return &order, err
}

// newID returns a random id that sorts by time, which keeps its index compact.
func newID(prefix string, now time.Time) string {
	return prefix + strconv.FormatInt(now.UnixMilli(), 36) + strings.ToLower(rand.Text()[:16])
}
