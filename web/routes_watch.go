package web

import (
	"payonce/handlers/console"
	"payonce/models/staff"
	"payonce/views/watch"
)

func watchRoutes(h *console.Handler) []Route {
	return []Route{
		{get, watch.DashboardPath, staff.ViewRecords, h.Dashboard},
		{get, watch.HealthPath, staff.ViewRecords, h.Health},
	}
}
