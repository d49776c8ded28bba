package console

import (
	"context"
	"net/http"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/models/payment"
	"payonce/models/webhook"
	"payonce/views/pages"
	"payonce/views/ui"
)

// showList answers with the page of a list that the URL's filter and cursor pick.
func showList[Filter, Result any](
	p *params, filter Filter, load func(context.Context, Filter, desk.Cursor) (Result, error), view func(Result) templ.Component,
) error {
	at := p.cursor()
	if p.err != nil {
		return p.err
	}
	result, err := load(p.c.Request().Context(), filter, at)
	if err != nil {
		return err
	}
	return handlers.Render(p.c, http.StatusOK, view(result))
}

// Orders lists orders.
func (h *Handler) Orders(c echo.Context) error {
	merchants, err := h.Desk.Merchants(c.Request().Context())
	if err != nil {
		return err
	}
	p := &params{c: c}
	filter := desk.OrderFilter{
		Status: oneOf(p, "status", payment.Statuses), Merchant: positive[account.MerchantID](p, "merchant"), Day: p.day("day"),
		Figure: p.figure(gauge.OrderList),
	}
	return serveList(h, p, filter, h.Desk.Orders, pages.OrderSheet, func(page desk.Page[desk.OrderRow]) templ.Component {
		return pages.Orders(page, merchants)
	})
}

// Attempts lists gateway calls.
func (h *Handler) Attempts(c echo.Context) error {
	p := &params{c: c}
	filter := desk.AttemptFilter{
		Operation: oneOf(p, "operation", gateway.Operations), Outcome: oneOf(p, "outcome", gateway.Outcomes),
		Order: identifier[payment.OrderID](p, "order"), Figure: p.figure(gauge.AttemptList),
	}
	now := h.Config.Clock.Now()
	return serveList(h, p, filter, h.Desk.Attempts, pages.AttemptSheet(now), func(page desk.Page[desk.AttemptRow]) templ.Component {
		return pages.Attempts(page, now)
	})
}

// Notifications lists notifications.
func (h *Handler) Notifications(c echo.Context) error {
	p := &params{c: c}
	filter := desk.NotificationFilter{
		Verdict: oneOf(p, "verdict", payment.Verdicts), Order: identifier[payment.OrderID](p, "order"), Figure: p.figure(gauge.NotificationList),
	}
	return serveList(h, p, filter, h.Desk.Notifications, pages.NotificationSheet, pages.Notifications)
}

// Webhooks lists the tries at webhooks.
func (h *Handler) Webhooks(c echo.Context) (err error) {
	p := &params{c: c}
	filter := desk.DeliveryFilter{
		Outcome: oneOf(p, "outcome", webhook.Outcomes), Order: identifier[payment.OrderID](p, "order"), Event: identifier[webhook.EventID](p, "event"),
		Figure: p.figure(gauge.WebhookList),
	}
	var event *webhook.Event
	if filter.Event != "" {
		if event, err = h.Desk.Event(c.Request().Context(), filter.Event); err != nil {
			return err
		}
	}
	return serveList(h, p, filter, h.Desk.Deliveries, pages.DeliverySheet, func(page desk.Page[desk.DeliveryRow]) templ.Component {
		return pages.Webhooks(page, event)
	})
}

// Search opens the one record that the text names, or lists those that it may mean.
func (h *Handler) Search(c echo.Context) error {
	p := &params{c: c}
	at := p.cursor()
	if p.err != nil {
		return p.err
	}
	found, err := h.Desk.Search(c.Request().Context(), c.QueryParam("q"), at)
	if err != nil {
		return err
	}
	if p.exporting() {
		return h.exportFindings(p, found)
	}
	if found.Request != "" {
		page, err := h.requestOrGiftPage(c, found.Request)
		if err != nil {
			return err
		}
		return handlers.Redirect(c, page)
	}
	if page := pageOfOnlyHit(found); page != "" {
		return handlers.Redirect(c, page)
	}
	if found.OnlyOrder() && at == (desk.Cursor{}) {
		only := pages.OrderPath(found.Orders.Rows[0].ID)
		if found.ByDay {
			return h.finish(c, only, ui.Flash{Tone: ui.Warn, Message: "flash.search_by_day"})
		}
		return handlers.Redirect(c, only)
	}
	return handlers.Render(c, http.StatusOK, pages.Search(found))
}

// pageOfOnlyHit is empty if the search found an order, or more than one record.
func pageOfOnlyHit(found desk.Findings) string {
	switch {
	case found.Event != "" && found.Hits() == 0:
		return pages.WebhookEventPath(found.Event)
	case found.Hits() != 1:
	case len(found.Refunds) == 1:
		return pages.RefundPath(found.Refunds[0].ID)
	case len(found.Customers) == 1:
		return pages.CustomerPath(found.Customers[0].Holder)
	case len(found.Usage) == 1:
		return pages.UsageEventPath(found.Usage[0].MerchantID, found.Usage[0].EventID)
	case len(found.Arrangements) == 1:
		return pages.ArrangementPath(found.Arrangements[0].ID)
	case len(found.Holds) == 1:
		return pages.HoldPath(found.Holds[0].MerchantID, found.Holds[0].ID)
	}
	return ""
}

// exportFindings exports one kind of record: the orders, if any were found.
func (h *Handler) exportFindings(p *params, found desk.Findings) error {
	if len(found.Orders.Rows) == 0 {
		switch {
		case len(found.Refunds) > 0:
			return sendExport(h, p, pages.RefundListSheet, desk.These(found.Refunds))
		case len(found.Arrangements) > 0:
			return sendExport(h, p, pages.MixedArrangementSheet, desk.These(found.Arrangements))
		case len(found.Customers) > 0:
			return sendExport(h, p, pages.CustomerSheet, desk.These(found.Customers))
		case len(found.Usage) > 0:
			return sendExport(h, p, pages.UsageSheet, desk.These(found.Usage))
		case len(found.Holds) > 0:
			return sendExport(h, p, pages.HoldSheet, desk.These(found.Holds))
		case len(found.Strays) > 0:
			return sendExport(h, p, pages.NotificationSheet, desk.These(found.Strays))
		}
	}
	return sendExport(h, p, pages.OrderSheet, desk.Every(p.c.Request().Context(), p.c.QueryParam("q"), h.Desk.FoundOrders))
}

// Home lists what needs a person.
func (h *Handler) Home(c echo.Context) (err error) {
	ctx, p := c.Request().Context(), &params{c: c}
	work := pages.Work{Kind: oneOf(p, "kind", desk.TaskKinds), Now: h.Config.Clock.Now()}
	after := desk.TaskMark{Since: p.moment("since"), Key: identifier[string](p, "key")}
	if p.err != nil {
		return p.err
	}
	if p.exporting() {
		return sendExport(h, p, pages.TaskSheet, h.Desk.EveryTask(ctx, work.Kind))
	}
	if work.Queue, err = h.Desk.Queue(ctx, work.Kind, after); err != nil {
		return err
	}
	if len(work.Tasks) == 0 {
		orders, err := h.Desk.Orders(ctx, desk.OrderFilter{}, desk.Cursor{})
		if err != nil {
			return err
		}
		work.NoOrders = len(orders.Rows) == 0
	}
	return handlers.Render(c, http.StatusOK, pages.Home(work))
}
