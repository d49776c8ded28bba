package e2e

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/store"
	"payonce/models/usage"
	"payonce/models/verify"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

const (
	paidOrder   = "(SELECT id FROM orders WHERE order_no = 'paid')"
	resentOrder = "(SELECT id FROM orders WHERE order_no = 'resent')"
)

// plantedBreaches are hand edits, made with the triggers off and any constraint in the way dropped.
var plantedBreaches = map[verify.CheckName]string{
	"one_order_per_key": `ALTER TABLE orders DROP CONSTRAINT orders_one_per_number; UPDATE orders SET order_no = 'same'`,
	"one_open_order_per_scene": `DROP INDEX orders_one_open_per_scene;
		UPDATE orders SET customer = 'same', status = 'pending', due_at = now() WHERE settled_by IS NULL`,
	"resends_are_identical":   `UPDATE attempts SET out_trade_no = 'FRESH' WHERE operation = 'charge' AND outcome = 'ok' AND order_id = ` + resentOrder,
	"query_before_resend":     `DELETE FROM attempts WHERE operation = 'query' AND order_id = ` + resentOrder,
	"failed_on_proof":         `UPDATE attempts SET outcome = 'unknown' WHERE outcome = 'refused'`,
	"closed_on_proof":         `UPDATE transitions SET cause = 'expired' WHERE cause = 'closed_unopened'`,
	"every_order_is_followed": `UPDATE orders SET due_at = NULL WHERE order_no = 'watched'`,
	"paid_on_receipt":         `UPDATE receipts SET amount = 1989 WHERE order_id = ` + paidOrder,
	"one_of_a_pair_settles": `UPDATE orders SET status = 'paid', settled_by = (SELECT id FROM receipts WHERE order_id = orders.id)
		WHERE order_no = 'pair-again'`,
	"paid_is_granted": `DELETE FROM ledger_entries WHERE order_id = ` + paidOrder,
	"granted_once": `DROP INDEX ledger_entries_one_grant; INSERT INTO ledger_entries 
		(merchant_id, customer, unit, amount, kind, order_id, reference, actor_name, memo, at)
		SELECT merchant_id, customer, unit, amount, kind, order_id, '', '', '', at FROM ledger_entries WHERE kind = 'grant'`,
	"one_paid_event":    `DELETE FROM events WHERE order_id = ` + paidOrder,
	"money_is_recorded": `DELETE FROM receipts WHERE surplus <> ''`,
	"surplus_is_raised": `DELETE FROM discrepancies`,
	"balances_add_up":   `UPDATE balances SET amount = amount + 0.000001`,
	"trail_is_whole":    `DELETE FROM transitions WHERE to_status = 'unconfirmed'`,

	"second_person":            `ALTER TABLE approvals DROP CONSTRAINT approvals_second_person; UPDATE approvals SET requested_by = decided_by`,
	"refunds_are_approved":     `UPDATE approvals SET amount = amount - 1`,
	"refunds_within_payment":   `UPDATE refunds SET amount = amount + 1 WHERE origin = 'surplus'`,
	"refunds_sent_once":        `DELETE FROM attempts WHERE operation = 'refund_query'`,
	"refunded_on_proof":        `UPDATE refund_transitions SET evidence = ''`,
	"refunds_add_up":           `UPDATE refunds SET status = 'failed' WHERE status = 'succeeded'`,
	"every_refund_is_followed": `UPDATE refunds SET status = 'approved' WHERE origin = 'surplus'`,
	"taken_back_in_proportion": `UPDATE ledger_entries SET amount = amount * 2 WHERE kind = 'refund'`,
	"refund_trail_is_whole":    `DELETE FROM refund_transitions WHERE to_status = 'approved'`,

	"calls_charged_once":       `UPDATE model_calls SET customer = 'another'`,
	"no_call_is_silently_free": `UPDATE model_calls SET status = 'failed', measure = NULL`,

	"held_adds_up":            `UPDATE holds SET status = 'released', ended_at = now()`,
	"owed_adds_up":            `UPDATE balances SET owed = owed + 1 WHERE customer = 'billed'`,
	"lots_fit_the_credit":     `UPDATE balances SET lots = jsonb_set(lots, '{0,left}', '"101"') WHERE customer = 'gifted'`,
	"usage_equals_its_lines":  `UPDATE usage_entries SET amount = amount + 0.000000000001 WHERE event_id = 'prepaid'`,
	"usage_is_at_its_price":   `UPDATE prices SET amount = 3`,
	"usage_is_counted_once":   `DELETE FROM usage_unrated`,
	"usage_days_add_up":       `UPDATE usage_days SET day = day - 1`,
	"bills_equal_their_usage": `UPDATE usage_bill_versions SET amount = amount + 1 WHERE version = 1`,
	"bill_lines_add_up":       `UPDATE usage_bill_versions SET lines = jsonb_set(lines, '{0,quantity}', '1') WHERE version = 1`,
	"bills_are_settled_once":  `UPDATE orders SET purpose_part = 1 WHERE purpose_kind = 'bill'`,
	"bills_are_paid_off_once": `DELETE FROM ledger_entries WHERE kind = 'bill'`,

	"no_charge_without_consent": `UPDATE mandates SET revoked_at = created_at - interval '1 minute'`,
	"one_try_at_a_time":         `DELETE FROM transitions WHERE to_status = 'paid'`,
	"periods_settle_once":       `UPDATE orders SET purpose_part = 1 WHERE purpose_kind = 'subscription'`,
	"renewals_had_notice":       `DELETE FROM history_entries WHERE what = 'subscription.upcoming'`,
	"standing_is_followed":      `UPDATE subscriptions SET due_at = NULL`,
	"top_ups_keep_their_terms":  `UPDATE top_ups SET amount = 1`,
	"purchases_are_mandated":    `UPDATE mandates SET confirm_above = 0`,
	"budgets_add_up":            `UPDATE mandates SET used = 0`,
	"proofs_redeem_once":        `DELETE FROM attempts WHERE operation = 'verify'`,
}

func TestEveryCheckOfVerifyFailsOnAPlantedBreach(t *testing.T) {
	w := newWorld(t)
	w.makeHistory()
	w.Verify()
	undo := errors.New("undo the breach")
	for check, breach := range plantedBreaches {
		require.ErrorIs(t, w.DB.Transact(t.Context(), func(tx *store.Tx) error {
			require.NoError(t, tx.Exec("SET LOCAL session_replication_role = replica; "+breach).Error)
			report, err := verify.Within(tx)
			require.NoError(t, err)
			var made []verify.CheckName
			for _, result := range report {
				made = append(made, result.Check)
				if result.Check == check {
					assert.NotZero(t, result.Breaches, check)
					assert.NotEmpty(t, result.Examples, check)
				}
			}
			assert.ElementsMatch(t, made, slices.Collect(maps.Keys(plantedBreaches)), "each check needs a planted breach")
			return undo
		}), undo)
	}
}

func (w world) makeHistory() {
	w.Subscribe("member")
	w.Advance(30 * apptest.Day)
	w.AutoTopUp("topped")
	w.hold("short", "topped", "5", http.StatusConflict)
	_, agent := w.Mandate("trusting", w.Limits("agent"))
	w.bought(agent, wish("1", "a", 10))
	_, claim := w.PaidChallenge("report")
	w.redeem(claim)

	w.faults("resent", sandbox.Charge, sandbox.LoseRequest)
	w.faults("failed", sandbox.Charge, sandbox.ParameterError)
	w.faults("paid", sandbox.Refund, sandbox.LoseRequest)
	w.approve(w.request(w.Create(deduction("paid")), 500))
	w.Create(deduction("resent"))
	w.Create(qr("failed"))
	w.Act(w.Create(qr("watched")).ID, "close")
	closed, replacement := w.closedAndReplaced("pair")
	w.pay(closed)
	w.pay(replacement)
	w.Advance(15 * time.Second)

	w.Price(usage.InputTokens, "2", 1000)
	w.Give("gift", "gifted", "100")
	w.hold("live", "gifted", "5", http.StatusCreated)
	w.Postpay("billed")
	w.Record(apptest.Use("prepaid", "gifted", 812), apptest.Use("postpaid", "billed", 50_000), measured("unrated", "gifted", usage.Quantities{"images": 1}))
	bill := w.IssueBill("billed")
	w.Correct("postpaid", "c1", 40_000)
	w.payBill(w.usageBill(bill.ID), gateway.MethodAgreement, http.StatusCreated)

	w.Price(usage.OutputTokens, "8", 1000)
	w.AddProvider(sandbox.ModelOptions{}, nil)
	require.Equal(w.T, http.StatusOK, w.Call(http.MethodPost, "/v1/chat/completions", apptest.Prompt("gifted", "hello", false)).Status)
}
