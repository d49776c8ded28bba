package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"payonce/handlers"
	"payonce/views/alerts"
)

// AlertBoard shows the firing and recent alerts, and the runbook.
func (h *Handler) AlertBoard(c echo.Context) error {
	board, err := h.Desk.Alerts(c.Request().Context())
	if err != nil {
		return err
	}
	return handlers.Render(c, http.StatusOK, alerts.Page(board, h.Config.Clock.Now()))
}
