package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gauge"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/recon"
	"payonce/views/pages"
	"payonce/views/ui"
)

func discrepancyFilter(p *params) desk.DiscrepancyFilter {
	return desk.DiscrepancyFilter{
		State: oneOf(p, "state", desk.DiscrepancyStates), Kind: oneOf(p, "kind", payment.DiscrepancyKinds),
		Channel: identifier[account.ChannelID](p, "channel"), Day: p.day("day"), Owner: identifier[string](p, "owner"),
		Figure: p.figure(gauge.DiscrepancyList),
	}
}

// Discrepancies lists discrepancies.
func (h *Handler) Discrepancies(c echo.Context) (err error) {
	ctx, p := c.Request().Context(), &params{c: c}
	list := pages.DiscrepancyList{Filter: discrepancyFilter(p), Now: h.Config.Clock.Now()}
	if list.Channels, err = h.Desk.BilledChannels(ctx); err != nil {
		return err
	}
	if list.Owners, err = h.Recon.Owners(ctx, visitingMember(c).Merchants...); err != nil {
		return err
	}
	return serveList(h, p, list.Filter, h.Desk.Discrepancies, pages.DiscrepancySheet, func(page desk.Page[desk.DiscrepancyRow]) templ.Component {
		return pages.Discrepancies(page, list)
	})
}

func discrepancyID(text string) (payment.DiscrepancyID, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, recon.ErrNoDiscrepancy
	}
	return payment.DiscrepancyID(id), nil
}

// OnBatch makes a handler of a step for the discrepancies that the URL or the form names.
func (h *Handler) OnBatch(act func(echo.Context, desk.Batch) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		form, err := c.FormParams()
		if err != nil || len(form["id"]) > recon.MaxQueried {
			return problem.InField("id", "must name at most "+strconv.Itoa(recon.MaxQueried)+" discrepancies")
		}
		ids := make([]payment.DiscrepancyID, len(form["id"]))
		for i, text := range form["id"] {
			if ids[i], err = discrepancyID(text); err != nil {
				return err
			}
		}
		batch, err := h.Desk.ChosenBatch(c.Request().Context(), ids)
		if err != nil {
			return err
		}
		return act(c, batch)
	}
}

// PreviewQuery shows what a query of the chosen discrepancies, or of a filter's open ones, would do.
func (h *Handler) PreviewQuery(c echo.Context) error {
	if c.QueryParam(pages.WholeFilter) == "" {
		return h.OnBatch(h.previewQuery)(c)
	}
	p := &params{c: c}
	filter, at := discrepancyFilter(p), p.cursor()
	if p.err != nil {
		return p.err
	}
	batch, err := h.Desk.FilteredBatch(c.Request().Context(), filter, at)
	if err != nil {
		return err
	}
	return h.previewQuery(c, batch)
}

func (h *Handler) previewQuery(c echo.Context, batch desk.Batch) error {
	channels, err := h.Desk.BilledChannels(c.Request().Context())
	if err != nil {
		return err
	}
	return handlers.Render(c, http.StatusOK, pages.BulkQuery(batch, channels))
}

// QueryBatch asks each channel about its discrepancies, and ends on the receipt.
func (h *Handler) QueryBatch(c echo.Context, batch desk.Batch) error {
	if len(batch.Rows) == 0 {
		return handlers.Render(c, http.StatusUnprocessableEntity, pages.BulkQuery(batch, nil))
	}
	// Under a low rate limit, a batch outlasts the server's limit on one answer.
	if err := http.NewResponseController(c.Response()).SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	var unanswered, untried int
	for id, ids := range batch.ToQuery() {
		channel, err := h.Directory.Channel(c.Request().Context(), id)
		if err != nil {
			return err
		}
		asked, err := h.queryDiscrepancies(c, channel, ids...)
		if err != nil {
			return err
		}
		unanswered, untried = unanswered+asked.Unanswered, untried+asked.Skipped
	}
	flash := ui.Flash{Tone: ui.Good, Message: "bulk.done"}
	switch {
	case untried > 0:
		flash = ui.Flash{Tone: ui.Warn, Message: "bulk.stopped"}
	case unanswered > 0:
		flash = ui.Flash{Tone: ui.Warn, Message: "bulk.unanswered"}
	}
	return h.finish(c, pages.BulkReceiptPath(batch), flash)
}

// queryDiscrepancies also takes off the approval queue any write-off that the query has made needless.
func (h *Handler) queryDiscrepancies(c echo.Context, channel *account.Channel, ids ...payment.DiscrepancyID) (recon.Asked, error) {
	asked, err := h.Recon.Query(c.Request().Context(), visitingMember(c), channel, ids)
	if err != nil {
		return asked, err
	}
	return asked, h.Support.Prune(c.Request().Context())
}

// QueriedBatch is the receipt of a bulk query.
func (h *Handler) QueriedBatch(c echo.Context, batch desk.Batch) error {
	return handlers.Render(c, http.StatusOK, pages.BulkReceipt(batch))
}
