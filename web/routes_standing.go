package web

import (
	"payonce/handlers/console"
	"payonce/models/desk"
	"payonce/models/staff"
	"payonce/views/pages"
)

func standingRoutes(h *console.Handler) []Route {
	routes := []Route{
		{get, "/plans", staff.ViewRecords, h.Plans},
		{get, "/plans/new", staff.ManageRenewals, h.AddPlan},
		{post, "/plans/new", staff.ManageRenewals, h.AddPlan},
		{get, "/plans/:merchant", staff.ViewRecords, h.OnPlan(h.Plan)},
		{get, "/plans/:merchant/retire", staff.ManageRenewals, h.OnPlan(h.ReviewRetirement)},
		{post, "/plans/:merchant/retire", staff.ManageRenewals, h.OnPlan(h.RetirePlan)},
		{post, "/agreements/:agr/query", staff.StopCharges, h.OnArrangement(desk.Agreements, h.QueryAgreement)},
	}
	for _, kind := range desk.ArrangementKinds {
		record := pages.ArrangementsPath(kind) + "/:" + string(kind)
		routes = append(routes,
			Route{get, pages.ArrangementsPath(kind), staff.ViewRecords, h.Arrangements(kind)},
			Route{get, record, staff.ViewRecords, h.OnArrangement(kind, h.Arrangement)},
		)
		for _, act := range pages.InterventionsOn(kind) {
			path, needs, handle := record+"/"+string(act), pages.PermissionFor(act), h.OnArrangement(kind, h.Intervene(act))
			routes = append(routes, Route{get, path, needs, handle}, Route{post, path, needs, handle})
		}
	}
	return routes
}
