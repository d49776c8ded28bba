package pages

import (
	"context"
	"time"

	"payonce/models/desk"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/subscription"
	"payonce/views/export"
	"payonce/views/msg"
)

func alwaysYuan[Row any](Row) money.Currency { return money.CNY }

func arrangementSheet(title, subject, amount msg.ID, more export.Column[desk.Arrangement]) export.Sheet[desk.Arrangement] {
	type row = desk.Arrangement
	return export.Of(title,
		export.ID("standing.number", func(r row) string { return r.Number }),
		export.Words("order.status", arrangementStatus),
		export.Words(subject, arrangementSubject),
		export.Money(amount, func(r row) money.Amount { return r.Amount }).When(hasAmount),
		export.Currency(alwaysYuan[row]),
		export.ID("order.customer", func(r row) ledger.Customer { return r.Customer }),
		export.Text("order.merchant", func(r row) string { return r.Merchant }),
		more,
		export.Time("order.created", func(r row) time.Time { return r.CreatedAt }),
		export.ID("standing.record_id", func(r row) desk.ArrangementID { return r.ID }),
	)
}

// ArrangementSheet is the export of one kind's list.
func ArrangementSheet(kind desk.ArrangementKind) export.Sheet[desk.Arrangement] {
	look := kindLooks[kind]
	return arrangementSheet(msg.Of(kind), look.subject, look.amount, export.TimeIfAny(look.milestone, func(r desk.Arrangement) *time.Time { return r.Milestone }))
}

// MixedArrangementSheet is the export of those that a search found.
var MixedArrangementSheet = arrangementSheet("standing.group", "order.subject", "order.amount",
	export.Name("standing.kind", func(r desk.Arrangement) desk.ArrangementKind { return r.ID.Kind() }))

// PurchaseSheet is the export of a mandate's purchases.
func PurchaseSheet(of *desk.ArrangementFile) export.Sheet[desk.PurchaseRow] {
	type row = desk.PurchaseRow
	return export.Of("standing.purchases",
		export.ID("standing.purchase_no", func(r row) string { return r.PurchaseNo }),
		export.Words("order.status", func(ctx context.Context, r row) string { _, name := purchaseStatus(ctx, r, of.Now); return name }),
		export.Money("order.amount", func(r row) money.Amount { return r.Amount }),
		export.Currency(alwaysYuan[row]),
		export.Text("standing.agent", func(row) string { return of.Mandate.Agent }),
		export.Text("order.scene", func(r row) payment.Scene { return r.Scene }),
		export.Text("standing.purpose", func(r row) string { return r.Purpose }),
		export.Flag("standing.counts", func(r row) bool { return r.ReservedAt != nil }),
		export.Time("order.created", func(r row) time.Time { return r.CreatedAt }),
		export.ID("order.order_id", func(r row) payment.OrderID { return *r.OrderID }).When(func(r row) bool { return r.OrderID != nil }),
		export.ID("standing.record_id", func(r row) mandate.PurchaseID { return r.ID }),
	)
}

// PlanSheet is the export of plans.
var PlanSheet = export.Of("plans.title",
	export.ID("plans.code", func(r desk.PlanRow) subscription.PlanCode { return r.Code }),
	export.Text("plans.name", func(r desk.PlanRow) string { return r.Name }),
	export.Name("order.status", func(r desk.PlanRow) desk.PlanState { return r.State }),
	export.Text("plans.product", func(r desk.PlanRow) subscription.Product { return r.Product }),
	export.Money("plans.price", func(r desk.PlanRow) money.Amount { return r.Amount }),
	export.Currency(alwaysYuan[desk.PlanRow]),
	export.Words("plans.every", func(ctx context.Context, r desk.PlanRow) string { return intervalText(ctx, r.Every) }),
	export.Count("plans.trial", func(r desk.PlanRow) int { return r.TrialDays }),
	export.Words("order.grants", func(ctx context.Context, r desk.PlanRow) string { return grantsWithExpiry(ctx, r.Grants) }),
	export.Count("plans.subscribers", func(r desk.PlanRow) int64 { return r.Subscribers }),
	export.Text("order.merchant", func(r desk.PlanRow) string { return r.Merchant }),
	export.Time("order.created", func(r desk.PlanRow) time.Time { return r.CreatedAt }),
	export.TimeIfAny("plans.retired_at", func(r desk.PlanRow) *time.Time { return r.RetiredAt }),
)
