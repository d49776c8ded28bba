package pages

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"payonce/models/account"
	"payonce/models/approval"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/refund"
	"payonce/models/staff"
	"payonce/views/msg"
	"payonce/views/ui"
)

// followFor is how long after a change a refund's page keeps itself current. Polling any longer would keep an idle login alive.
const followFor = 2 * time.Minute

// RefundSheet is a refund's page: the review before a decision, and the receipt after it.
type RefundSheet struct {
	*desk.RefundFile
	Terms *account.Merchant
	// Effects is empty unless the grants are still to be taken back, or to be decided about.
	Effects []refund.Effect
	Form    RefundDecision
}

// RefundDecision is what the page's forms last sent.
type RefundDecision struct {
	Reason      string
	Grant       refund.GrantChoice
	GrantReason string
	Refusal     *problem.Error
}

// Followed reports whether a refund's page should still ask for news.
func Followed(file *desk.RefundFile) bool {
	return file.Refund.Status.UnderWay() && file.Refund.StuckSince == nil && file.Now.Sub(file.Refund.UpdatedAt) < followFor
}

// Shown is what a refund's page says of it, in short. A poll sends it back, to ask whether there is news.
func Shown(file *desk.RefundFile) string {
	return string(file.Standing()) + "." + string(file.Refund.Status)
}

// verdict heads the page. A withdrawn refund is only said to have moved no money once it has failed.
func (s RefundSheet) verdict() (tone ui.Tone, title, detail msg.ID) {
	r, standing := s.Refund, s.Standing()
	switch {
	case r.Stopped() && r.StuckSince != nil:
		return ui.Warn, "refund.stopped", "refund.stopped_unproved"
	case r.Stopped():
		return ui.Busy, "refund.stopped", "refund.stopped_followed"
	case r.GrantChoice == refund.Undecided:
		return ui.Warn, msg.Of(standing), msg.DetailOf(standing)
	}
	return standingTones.tone(standing), msg.Of(standing), msg.DetailOf(standing)
}

func (s RefundSheet) path(action string) string { return RefundPath(s.Refund.ID) + action }

func (s RefundSheet) say(ctx context.Context, id msg.ID) string {
	r := s.Refund
	args := msg.Args{
		"Amount": r.Amount.Format(r.Currency), "Threshold": s.Terms.RefundThreshold.Format(r.Currency),
		"Refusal": strings.TrimSpace(r.FailureMessage + " " + r.FailureCode), "Max": strconv.Itoa(payment.MaxReasonLength),
	}
	if r.RefundedAt != nil {
		args["Time"] = ui.Stamp(*r.RefundedAt)
	}
	return msg.Fill(ctx, id, args)
}

// complaint is the message beside a field, if it was refused.
func (s RefundSheet) complaint(ctx context.Context, field string) string {
	if s.Form.Refusal == nil || s.Form.Refusal.Code != problem.Invalid || s.Form.Refusal.Field != field {
		return ""
	}
	if field == "grant" {
		return msg.T(ctx, "refund.bad_grant")
	}
	return s.say(ctx, "refund.bad_reason")
}

func (s RefundSheet) refusal(ctx context.Context) string {
	if s.Form.Refusal == nil {
		return ""
	}
	why := s.complaint(ctx, s.Form.Refusal.Field)
	if why == "" {
		why = s.say(ctx, refusalWords(s.Form.Refusal))
	}
	return msg.Fill(ctx, "refund.refused", msg.Args{"Why": why})
}

// refusalWords reads a refusal that has got past the route's permission, so the role can only be short of the threshold.
func refusalWords(refusal error) msg.ID {
	if problem.CodeOf(refusal) == problem.Forbidden {
		return "refund.above_threshold"
	}
	return msg.Of(problem.CodeOf(refusal))
}

// approvalBar says why the visitor may not approve, if they may not.
func (s RefundSheet) approvalBar(ctx context.Context) msg.ID {
	if !ui.Can(ctx, staff.Approve) {
		return "action.not_your_role"
	}
	if err := s.Request.MayApprove(*ui.VisitOf(ctx).Member, s.Terms); err != nil {
		return refusalWords(err)
	}
	return ""
}

// followUps are the actions on a refund that was approved and has not succeeded.
func (s RefundSheet) followUps(ctx context.Context) []recordAction {
	r := s.Refund
	if !r.Status.UnderWay() && r.Status != refund.Failed {
		return nil
	}
	query := recordAction{path: "/query", label: "refund.query", needs: staff.QueryOrder}
	retry := recordAction{path: "/retry", label: "refund.retry", needs: staff.RetryRefund, emphasis: ui.Primary}
	if !r.Queryable() {
		query.blocked = "refund.query_unsent"
	}
	switch {
	case r.Stopped():
		retry.blocked = "refund.retry_stopped"
	case r.Withdrawn:
		retry.blocked = "refund.retry_withdrawn"
	case s.Standing() == desk.RefundQueued:
		retry.blocked = "refund.retry_queued"
	case !r.Retryable():
		retry.blocked = "refund.retry_automatic"
	}
	return forRole(ctx, query, retry)
}

// requestReason is the requester's own words, or a draft's kind of surplus.
func requestReason(ctx context.Context, r *refund.Refund) string {
	if r.Origin == refund.FromSurplus {
		return msg.Name(ctx, payment.DiscrepancyKind(r.Reason))
	}
	return r.Reason
}

// decisionWords is the decider's own words, or what overtook the request.
func decisionWords(ctx context.Context, decision approval.Decision) string {
	if decision.DecidedBy == nil {
		return msg.Name(ctx, approval.Overtaken(decision.DecisionReason))
	}
	return decision.DecisionReason
}

// payerOf is the buyer's account, as much of it as the visitor's role may see.
func payerOf(ctx context.Context, receipt *payment.Receipt) string {
	return maskedPayer(ctx, receipt.Payer)
}

func maskedPayer(ctx context.Context, payer string) string {
	if ui.Can(ctx, staff.SeePayers) {
		return payer
	}
	return gateway.MaskAccount(payer)
}

func receiptPath(receipt *payment.Receipt, action string) string {
	return fmt.Sprintf("%s%s?receipt=%d", OrderPath(receipt.OrderID), action, receipt.ID)
}

func reasonAttributes(required bool) templ.Attributes {
	return templ.Attributes{"required": required, "maxlength": strconv.Itoa(payment.MaxReasonLength), "autocomplete": "off"}
}
