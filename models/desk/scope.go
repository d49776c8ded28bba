package desk

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/store"
)

type merchantsKey struct{}

// LimitedTo returns a context in which every read of a Desk sees only these merchants' records. None means all.
func LimitedTo(ctx context.Context, merchants []account.MerchantID) context.Context {
	return context.WithValue(ctx, merchantsKey{}, merchants)
}

const (
	ofMerchant = "merchant_id IN ({merchants})"
	ofChannel  = "channel_id IN ({channels})"
	ofOrder    = "order_id IN (SELECT id FROM orders)"
)

type tableLimit struct{ table, condition string }

// limits says which rows of each table are a merchant's. A condition may use the limited tables above it.
var limits = []tableLimit{
	{"merchants", "id IN ({merchants})"},
	{"api_keys", ofMerchant},
	{"channels", ofMerchant},
	{"audit_entries", ofMerchant},
	{"orders", ofMerchant},
	{"ledger_entries", ofMerchant},
	{"balances", ofMerchant},
	{"approvals", ofMerchant},
	{"prices", ofMerchant},
	{"usage_entries", ofMerchant},
	{"usage_unrated", ofMerchant},
	{"usage_days", ofMerchant},
	{"holds", ofMerchant},
	{"usage_bills", ofMerchant},
	{"usage_bill_versions", "bill_id IN (SELECT id FROM usage_bills)"},
	{"providers", ofMerchant},
	{"provider_faults", "provider_id IN (SELECT id FROM providers)"},
	{"model_calls", ofMerchant},
	{"model_tries", "call_id IN (SELECT id FROM model_calls)"},
	{"refunds", ofMerchant},
	{"customer_notes", ofMerchant},
	{"invoices", ofMerchant},
	{"reversals_due", ofMerchant},
	{"history_entries", ofMerchant},
	{"agreements", ofMerchant},
	{"plans", ofMerchant},
	{"subscriptions", ofMerchant},
	{"top_ups", ofMerchant},
	{"mandates", ofMerchant},
	{"purchases", ofMerchant},
	{"challenges", ofMerchant},
	// A switch or a worker is everyone's concern. What verify finds may be another merchant's.
	{"alerts", ofMerchant + " OR merchant_id IS NULL AND kind <> 'verify_breach'"},
	{"alert_messages", "alert_id IN (SELECT id FROM alerts)"},
	{"subscription_periods", "subscription_id IN (SELECT id FROM subscriptions)"},
	{"agreement_owners", ofChannel},
	{"breakers", ofChannel},
	{"receipts", ofChannel},
	{"order_repeats", ofChannel},
	{"recovery_tasks", ofChannel},
	{"notifications", ofChannel},
	{"discrepancies", ofChannel},
	{"channel_faults", ofChannel},
	{"bills", ofChannel},
	{"bill_lines", ofChannel},
	{"bill_gaps", ofChannel},
	{"recon_days", ofChannel},
	{"sign_offs", ofChannel},
	{"bill_imports", ofChannel},
	{"bill_chunks", "bill_id IN (SELECT id FROM bills)"},
	{"attempts", ofOrder},
	{"transitions", ofOrder},
	// Naming both halves lets the planner use the feed's two partial indexes.
	{"events", ofMerchant + " AND (position IS NULL OR position IS NOT NULL)"},
	{"webhook_deliveries", "event_id IN (SELECT id FROM events)"},
	{"refund_transitions", "refund_id IN (SELECT id FROM refunds)"},
}

// limit hides other merchants' rows from the rest of the transaction. Each statement is given a WITH
// clause that shadows the tables under their own names, so a read needs no condition and can forget none.
func limit(ctx context.Context, tx *store.Tx) error {
	merchants, _ := ctx.Value(merchantsKey{}).([]account.MerchantID)
	if len(merchants) == 0 {
		return nil
	}
	// The ids are written out, so that the planner knows how large a share of each table they pick.
	var channels string
	err := tx.Raw("SELECT coalesce(string_agg(quote_literal(id), ', '), 'NULL') FROM channels WHERE merchant_id IN ?", merchants).Scan(&channels).Error
	if err == nil {
		// Priced as a disk's, the lookups from a small merchant's orders would lose to reading everyone's rows.
		err = tx.Exec("SET LOCAL random_page_cost = 1.1").Error
	}
	if err != nil {
		return err
	}
	ids := make([]string, len(merchants))
	for i, id := range merchants {
		ids[i] = strconv.FormatInt(int64(id), 10)
	}
	shadows := make([]string, len(limits))
	for i, each := range limits {
		shadows[i] = each.table + " AS NOT MATERIALIZED (SELECT * FROM " + each.table + " WHERE " + each.condition + ")"
	}
	with := strings.NewReplacer("{merchants}", strings.Join(ids, ", "), "{channels}", channels).Replace("WITH " + strings.Join(shadows, ", "))
	tx.Statement.ConnPool = shadowed{ConnPool: tx.Statement.ConnPool, with: with}
	return nil
}

// shadowed puts a WITH clause before each query. One that begins WITH RECURSIVE fails; nest that in a subquery.
type shadowed struct {
	gorm.ConnPool
	with string
}

func (s shadowed) rewrite(query string) string {
	if own, found := strings.CutPrefix(strings.TrimSpace(query), "WITH"); found {
		return s.with + "," + own
	}
	return s.with + " " + query
}

func (s shadowed) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.ConnPool.QueryContext(ctx, s.rewrite(query), args...)
}

func (s shadowed) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return s.ConnPool.QueryRowContext(ctx, s.rewrite(query), args...)
}
