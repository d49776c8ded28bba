package desk

import (
	"cmp"
	"context"
	"strings"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/gauge"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/models/relay"
	"payonce/models/store"
	"payonce/models/usage"
)

// ModelCallRow is a model call in a list.
type ModelCallRow struct {
	relay.Call
	Merchant string
	Tries    int
}

func (r ModelCallRow) position() Position { return Position(r.Seq) }

func modelCallRows(tx *store.Tx) *gorm.DB {
	return tx.Table("model_calls").Select(`*, (SELECT name FROM merchants WHERE merchants.id = merchant_id) AS merchant,
		(SELECT count(*) FROM model_tries WHERE call_id = model_calls.id) AS tries`)
}

// ModelCallFilter narrows the model calls. Reference is a call's id, its idempotency key, or a try's request id.
type ModelCallFilter struct {
	Status    relay.Status
	Merchant  account.MerchantID
	Customer  ledger.Customer
	Model     usage.Model
	Reference string
	Figure    gauge.Pick
}

// ModelCalls lists model calls.
func (d *Desk) ModelCalls(ctx context.Context, filter ModelCallFilter, at Cursor) (Page[ModelCallRow], error) {
	return read(ctx, d, func(tx *store.Tx) (Page[ModelCallRow], error) {
		query := matching(behind(modelCallRows(tx), "id", filter.Figure), "status = @value", filter.Status)
		query = matching(query, "merchant_id = @value", filter.Merchant)
		query = matching(query, "customer = @value", strings.TrimSpace(string(filter.Customer)))
		query = matching(query, "model = @value", strings.TrimSpace(string(filter.Model)))
		query = matching(query, `id = ANY (ARRAY (SELECT CAST(@value AS text)
			UNION ALL SELECT call_id FROM model_tries WHERE request_id = @value AND request_id <> ''
			UNION ALL SELECT id FROM model_calls WHERE merchant_id = ANY (ARRAY (SELECT id FROM merchants))
				AND idempotency_key = @value AND idempotency_key <> '' AND status <> 'failed'))`, strings.TrimSpace(filter.Reference))
		return pageOf[ModelCallRow](query, "seq", at)
	})
}

// ModelCallFile is a model call with all that came of it.
type ModelCallFile struct {
	ModelCallRow
	Log []relay.Try
	// Event is empty until the call is charged.
	Event usage.History
	Bills []ModelCallBill
}

// ModelCallBill is a bill that a call's usage went to. It has no order until one settles it.
type ModelCallBill struct {
	ID      usage.BillID
	OrderID payment.OrderID
	OrderNo payment.OrderNo
}

// ModelCall reads one model call.
func (d *Desk) ModelCall(ctx context.Context, id relay.CallID) (*ModelCallFile, error) {
	return read(ctx, d, func(tx *store.Tx) (*ModelCallFile, error) {
		call, err := byID[relay.Call](tx, id, relay.ErrNoCall)
		if err != nil {
			return nil, err
		}
		file := &ModelCallFile{}
		err = cmp.Or(modelCallRows(tx).Where("id = ?", id).Take(&file.ModelCallRow).Error, tx.Where("call_id = ?", id).Order("number").Find(&file.Log).Error)
		if err != nil || call.Status != relay.Charged {
			return file, err
		}
		const ofEvent = "merchant_id = ? AND event_id = ?"
		return file, cmp.Or(
			tx.Where(ofEvent, call.MerchantID, id.Event()).Order("part").Find(&file.Event).Error,
			tx.Raw(`SELECT id, order_id, `+orderNumber+` FROM (SELECT id, seq, coalesce(settled_by, '') AS order_id FROM usage_bills
				WHERE id IN (SELECT bill_id FROM usage_entries WHERE `+ofEvent+`)) AS billed ORDER BY seq`, call.MerchantID, id.Event()).Scan(&file.Bills).Error,
		)
	})
}

// ProviderAlert is a provider's standing fault.
type ProviderAlert struct {
	relay.Fault
	Provider, Merchant string
}

// ProviderAlerts lists the standing faults, oldest first: one merchant's, or with zero everyone's.
func (d *Desk) ProviderAlerts(ctx context.Context, merchant account.MerchantID) ([]ProviderAlert, error) {
	return read(ctx, d, func(tx *store.Tx) (alerts []ProviderAlert, err error) {
		err = tx.Raw(`SELECT f.*, p.name AS provider, m.name AS merchant FROM provider_faults f JOIN providers p ON p.id = provider_id
			JOIN merchants m ON m.id = merchant_id WHERE CAST(? AS bigint) IN (0, m.id) ORDER BY since, provider_id, model LIMIT ?`, merchant, PageSize).Scan(&alerts).Error
		return alerts, err
	})
}
