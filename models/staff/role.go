package staff

import (
	"slices"
	"strings"

	"payonce/models/problem"
)

// Role decides what a member may do.
type Role string

// The roles.
const (
	Admin   Role = "admin"
	Finance Role = "finance"
	Support Role = "support"
	Viewer  Role = "viewer"
)

// Roles lists every role, the most trusted first.
var Roles = []Role{Admin, Finance, Support, Viewer}

// Permission is one thing that a role may be allowed.
type Permission string

// The permissions.
const (
	ViewRecords   Permission = "view_records"
	QueryOrder    Permission = "query_order"
	CloseOrder    Permission = "close_order"
	DeliverOrder  Permission = "deliver_order"
	ReplayWebhook Permission = "replay_webhook"

	// Request covers all that needs a second person: a refund, accepting a surplus, a release, goodwill credit.
	Request Permission = "request"
	Approve Permission = "approve"
	// ApproveLarge is Approve above the merchant's threshold.
	ApproveLarge Permission = "approve_large"
	RetryRefund  Permission = "retry_refund"
	// DecideGrant is the decision about the grant of an order that was refunded in the gateway's portal.
	DecideGrant Permission = "decide_grant"
	WriteNotes  Permission = "write_notes"
	// SeePayers shows a buyer's account as the gateway gave it, rather than masked.
	SeePayers Permission = "see_payers"
	// Export is downloading any list that the role may view.
	Export Permission = "export"

	// ManageOwnLogin covers a member's own password and TOTP.
	ManageOwnLogin Permission = "manage_own_login"
	// Reconcile covers fetching and uploading bills, and reading the files.
	Reconcile Permission = "reconcile"
	SignDay   Permission = "sign_day"
	// OwnDiscrepancy is taking or handing on a discrepancy; CloseDiscrepancy is accepting one, or asking to write it off.
	OwnDiscrepancy   Permission = "own_discrepancy"
	CloseDiscrepancy Permission = "close_discrepancy"
	// RecordInvoice covers recording a tax invoice or its reversal, and voiding a mistaken record.
	RecordInvoice Permission = "record_invoice"

	ManagePrices Permission = "manage_prices"
	// CorrectUsage covers correcting an event, and deciding a model call whose usage is unknown.
	CorrectUsage Permission = "correct_usage"
	// ManageBilling covers a customer's terms, and issuing and collecting a bill.
	ManageBilling Permission = "manage_billing"

	// StopCharges is ending or pausing what charges a customer by itself: an agreement, a subscription, top-ups or a mandate.
	StopCharges Permission = "stop_charges"
	// ManageRenewals covers what can lead to a charge or a free period: plans, a change of plan, resuming top-ups, and reviewing a period.
	ManageRenewals Permission = "manage_renewals"

	// UseSwitches is stopping and starting a kind of work, for every merchant.
	UseSwitches Permission = "use_switches"

	ViewAudit      Permission = "view_audit"
	ManageStaff    Permission = "manage_staff"
	ManageSettings Permission = "manage_settings"
	CheckChannel   Permission = "check_channel"
)

// holders is the one table of who may do what.
var holders = []struct {
	permission Permission
	roles      []Role
}{
	{ViewRecords, []Role{Admin, Finance, Support, Viewer}},
	{QueryOrder, []Role{Admin, Finance, Support}},
	{CloseOrder, []Role{Admin, Finance, Support}},
	{DeliverOrder, []Role{Admin, Finance, Support}},
	{ReplayWebhook, []Role{Admin, Finance, Support}},

	{Request, []Role{Admin, Finance, Support}},
	{Approve, []Role{Admin, Finance, Support}},
	{ApproveLarge, []Role{Admin, Finance}},
	{RetryRefund, []Role{Admin, Finance, Support}},
	{DecideGrant, []Role{Admin, Finance, Support}},
	{WriteNotes, []Role{Admin, Finance, Support}},
	{SeePayers, []Role{Admin, Finance, Support}},
	{Export, []Role{Admin, Finance, Support}},

	{ManageOwnLogin, []Role{Admin, Finance, Support, Viewer}},
	{Reconcile, []Role{Admin, Finance}},
	{SignDay, []Role{Admin, Finance}},
	{OwnDiscrepancy, []Role{Admin, Finance, Support}},
	{CloseDiscrepancy, []Role{Admin, Finance}},
	{RecordInvoice, []Role{Admin, Finance}},

	{ManagePrices, []Role{Admin, Finance}},
	{CorrectUsage, []Role{Admin, Finance}},
	{ManageBilling, []Role{Admin, Finance}},

	{StopCharges, []Role{Admin, Finance, Support}},
	{ManageRenewals, []Role{Admin, Finance}},

	{UseSwitches, []Role{Admin}},
	{ViewAudit, []Role{Admin, Finance}},
	{ManageStaff, []Role{Admin}},
	{ManageSettings, []Role{Admin}},
	{CheckChannel, []Role{Admin}},
}

// Permissions lists every permission, in the order of the table.
func Permissions() (all []Permission) {
	for _, row := range holders {
		all = append(all, row.permission)
	}
	return all
}

// Can reports whether the role holds the permission. Nobody holds one that is not in the table.
func (r Role) Can(permission Permission) bool {
	for _, row := range holders {
		if row.permission == permission {
			return slices.Contains(row.roles, r)
		}
	}
	return false
}

// ParseRole reads a role's name, in any case.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(text)))
	if err := role.check(); err != nil {
		return "", err
	}
	return role, nil
}

func (r Role) check() error {
	if !slices.Contains(Roles, r) {
		return problem.InField("role", "must be admin, finance, support or viewer")
	}
	return nil
}
