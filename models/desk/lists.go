package desk

import (
	"context"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/models/payment"
	"payonce/models/store"
	"payonce/models/webhook"
)

// OrderRow is an order in a list.
type OrderRow struct {
	payment.Order
	Merchant string
}

// AttemptRow is a gateway call in a list.
type AttemptRow struct {
	payment.Attempt
	OrderNo payment.OrderNo
}

// NotificationRow is a notification in a list. OrderNo is empty unless it was matched to an order.
type NotificationRow struct {
	payment.Notification
	OrderNo payment.OrderNo
}

// DeliveryRow is one try at a webhook, with its event.
type DeliveryRow struct {
	webhook.Delivery
	MerchantID account.MerchantID
	Type       webhook.EventType
	Body       string
	OrderID    payment.OrderID
	OrderNo    payment.OrderNo
}

func (r OrderRow) position() Position        { return Position(r.Seq) }
func (r AttemptRow) position() Position      { return Position(r.Seq) }
func (r NotificationRow) position() Position { return Position(r.Seq) }
func (r DeliveryRow) position() Position     { return Position(r.ID) }

// orderNumber is a subquery, not a join, so that it cannot draw the planner away from a list's index.
const orderNumber = "coalesce((SELECT order_no FROM orders WHERE orders.id = order_id), '') AS order_no"

func orderRows(tx *store.Tx) *gorm.DB {
	return tx.Table("orders").Select("*, " + merchantName)
}

func notificationRows(tx *store.Tx) *gorm.DB {
	return tx.Table("notifications").Select("*, " + orderNumber)
}

func deliveryRows(tx *store.Tx) *gorm.DB {
	return tx.Table("webhook_deliveries").Joins("JOIN events ON events.id = event_id").
		Select("webhook_deliveries.*, merchant_id, type, body, order_id, " + orderNumber)
}

// OrderFilter narrows the orders. In every filter, a zero field matches all.
type OrderFilter struct {
	Status   payment.Status
	Merchant account.MerchantID
	Day      clock.Day
	Figure   gauge.Pick
}

// Orders lists orders.
func (d *Desk) Orders(ctx context.Context, filter OrderFilter, at Cursor) (Page[OrderRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[OrderRow], error) {
		query := matching(behind(orderRows(tx), "id", filter.Figure), "status = @value", filter.Status)
		query = matching(query, "merchant_id = @value", filter.Merchant)
		query = matching(query, orderDay+" = @value", filter.Day)
		if filter.Status.Open() {
			// Open orders are few, and each is due or needs a person, which have indexes. The sum makes
			// the planner sort them, where it might else walk every order in search of a full page.
			return pageOf[OrderRow](query.Where("(due_at IS NOT NULL OR attention <> '')"), "seq + 0", at)
		}
		return pageOf[OrderRow](query, "seq", at)
	})
}

// AttemptFilter narrows the gateway calls.
type AttemptFilter struct {
	Operation gateway.Operation
	Outcome   gateway.Outcome
	Order     payment.OrderID
	Figure    gauge.Pick
}

// Attempts lists gateway calls.
func (d *Desk) Attempts(ctx context.Context, filter AttemptFilter, at Cursor) (Page[AttemptRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[AttemptRow], error) {
		query := matching(tx.Table("attempts").Select("*, "+orderNumber), "operation = @value", filter.Operation)
		query = matching(behind(query, "id", filter.Figure), "outcome = @value", filter.Outcome)
		return pageOf[AttemptRow](matching(query, "order_id = @value", filter.Order), "seq", at)
	})
}

// NotificationFilter narrows the notifications. Order also matches those that only claim its number.
type NotificationFilter struct {
	Verdict payment.Verdict
	Order   payment.OrderID
	Figure  gauge.Pick
}

// Notifications lists notifications, rejected ones too.
func (d *Desk) Notifications(ctx context.Context, filter NotificationFilter, at Cursor) (Page[NotificationRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[NotificationRow], error) {
		query := matching(behind(notificationRows(tx), "id", filter.Figure), "verdict = @value", filter.Verdict)
		query = matching(query, `(order_id = @value OR order_id IS NULL AND
			out_trade_no = (SELECT out_trade_no FROM orders WHERE id = @value ))`, filter.Order)
		return pageOf[NotificationRow](query, "seq", at)
	})
}

// DeliveryFilter narrows the tries at webhooks.
type DeliveryFilter struct {
	Outcome webhook.Outcome
	Event   webhook.EventID
	Order   payment.OrderID
	Figure  gauge.Pick
}

// Deliveries lists the tries at webhooks.
func (d *Desk) Deliveries(ctx context.Context, filter DeliveryFilter, at Cursor) (Page[DeliveryRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[DeliveryRow], error) {
		query := matching(behind(deliveryRows(tx), "webhook_deliveries.id", filter.Figure), "outcome = @value", filter.Outcome)
		query = matching(query, "event_id = @value", filter.Event)
		return pageOf[DeliveryRow](matching(query, "order_id = @value", filter.Order), "webhook_deliveries.id", at)
	})
}

// orderDay is the expression of the index orders_by_day.
const orderDay = "(created_at AT TIME ZONE 'Asia/Shanghai')::date"
