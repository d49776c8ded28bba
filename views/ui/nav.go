package ui

import (
	"context"
	"strings"

	"payonce/models/desk"
	"payonce/models/staff"
	"payonce/views/msg"
)

type navItem struct {
	path  string
	label msg.ID
	glyph Glyph
	needs staff.Permission
	// counts are the kinds of task that are counted beside the label.
	counts []desk.TaskKind
}

type navGroup struct {
	// heading is empty for the first group.
	heading msg.ID
	items   []navItem
}

// navigation is the sidebar, from top to bottom.
var navigation = []navGroup{
	{"", []navItem{
		{"/", "home.title", Inbox, staff.ViewRecords, desk.TaskKinds},
		{"/approvals", "approvals.title", Check, staff.ViewRecords, []desk.TaskKind{desk.WaitingApproval}},
	}},
	{"layout.group_business", []navItem{
		{"/orders", "orders.title", Receipt, staff.ViewRecords, nil},
		{"/refunds", "refunds.title", Return, staff.ViewRecords, []desk.TaskKind{desk.OpenRefund}},
	}},
	{"standing.group", []navItem{
		{"/subscriptions", msg.Of(desk.Subscriptions), Cycle, staff.ViewRecords, []desk.TaskKind{desk.PeriodInReview}},
		{"/plans", "plans.title", Layers, staff.ViewRecords, nil},
		{"/auto-top-ups", msg.Of(desk.TopUps), Plus, staff.ViewRecords, nil},
		{"/mandates", msg.Of(desk.Mandates), Shield, staff.ViewRecords, nil},
		{"/agreements", msg.Of(desk.Agreements), Pen, staff.ViewRecords, []desk.TaskKind{desk.StuckAgreement}},
		{"/payment-challenges", msg.Of(desk.Challenges), Lock, staff.ViewRecords, []desk.TaskKind{desk.StuckChallenge}},
	}},
	{"layout.group_usage", []navItem{
		{"/usage", "usage.title", Bars, staff.ViewRecords, []desk.TaskKind{desk.UnratedUsage}},
		{"/model-calls", "calls.title", Spark, staff.ViewRecords, []desk.TaskKind{desk.UnknownUsage, desk.FaultyProvider}},
		{"/bills", "usagebills.title", Coin, staff.ViewRecords, nil},
		{"/prices", "prices.title", Tag, staff.ViewRecords, nil},
	}},
	{"layout.group_finance", []navItem{
		{"/reconciliation", "month.title", Calendar, staff.ViewRecords, []desk.TaskKind{desk.MissingBill}},
		{"/discrepancies?state=open", "discrepancies.title", Unequal, staff.ViewRecords, []desk.TaskKind{desk.OpenDiscrepancy}},
		{"/statements", "statements.title", Grid, staff.ViewRecords, nil},
		{"/invoices", "invoices.title", Paper, staff.ViewRecords, nil},
	}},
	{"layout.group_traffic", []navItem{
		{"/attempts", "attempts.title", Exchange, staff.ViewRecords, nil},
		{"/notifications", "notifications.title", Bell, staff.ViewRecords, nil},
		{"/webhooks", "webhooks.title", Send, staff.ViewRecords, []desk.TaskKind{desk.FailingWebhook}},
	}},
	{"layout.group_on_call", []navItem{
		{"/dashboard", "dashboard.title", Bars, staff.ViewRecords, nil},
		{"/alerts", "alerts.title", Alert, staff.ViewRecords, nil},
		{"/health", "health.title", Clock, staff.ViewRecords, nil},
		{"/switches", "switches.title", Sliders, staff.ViewRecords, nil},
	}},
	{"layout.group_manage", []navItem{
		{"/settings/merchants", "merchants.title", Sliders, staff.ManageSettings, nil},
		{"/staff", "roster.title", People, staff.ManageStaff, nil},
		{"/audit", "trail.title", Journal, staff.ViewAudit, nil},
	}},
}

func (item navItem) current(ctx context.Context) bool {
	here := VisitOf(ctx).Here.Path
	path, _, _ := strings.Cut(item.path, "?")
	return here == path || strings.HasPrefix(here, path+"/")
}
