package web

import (
	"payonce/handlers/console"
	"payonce/models/alert"
	"payonce/models/staff"
)

func alertRoutes(h *console.Handler) []Route {
	return []Route{{get, alert.Path, staff.ViewRecords, h.AlertBoard}}
}
