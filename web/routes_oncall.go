package web

import (
	"payonce/handlers/console"
	"payonce/models/staff"
	"payonce/views/oncall"
)

func onCallRoutes(h *console.Handler) []Route {
	return []Route{
		{get, oncall.SwitchesPath, staff.ViewRecords, h.Switches},
		{post, oncall.SwitchesPath, staff.UseSwitches, h.Flip},
		{get, oncall.Query.Path, staff.QueryOrder, h.QueryOrders},
		{post, oncall.Query.Path, staff.QueryOrder, h.QueryOrders},
		{get, oncall.Replay.Path, staff.ReplayWebhook, h.ReplayEvents},
		{post, oncall.Replay.Path, staff.ReplayWebhook, h.ReplayEvents},
	}
}
