package ledger

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shopspring/decimal"

	"payonce/models/account"
	"payonce/models/store"
	"payonce/models/webhook"
)

// EventLow is sent each time that a balance falls to its low mark or under. It carries a LowBalance.
const EventLow webhook.EventType = "balance.low"

// LowBalance is a balance as it stood when it fell low.
type LowBalance struct {
	Customer  Customer `json:"customer"`
	Unit      Unit     `json:"unit"`
	Balance   Quantity `json:"balance"`
	Threshold Quantity `json:"threshold"`
}

// Accounts are the balances that one transaction has locked.
type Accounts struct {
	tx        *store.Tx
	now       time.Time
	byKey     map[Key]*Account
	merchants map[account.MerchantID]*account.Merchant
}

// Lock locks balances, making those that are new. Every writer takes them in one order, so none can deadlock.
func Lock(tx *store.Tx, now time.Time, keys ...Key) (*Accounts, error) {
	var batch pgx.Batch
	accounts := QueueLock(tx, &batch, now, keys, true)
	return accounts, tx.Pipeline(&batch)
}

// QueueLock is Lock as part of a batch, so that what follows it there is read under the locks. No key may be given twice.
// Without create it is quicker, and leaves out the balances that do not exist.
func QueueLock(tx *store.Tx, batch *pgx.Batch, now time.Time, keys []Key, create bool) *Accounts {
	accounts := &Accounts{tx: tx, now: now, byKey: make(map[Key]*Account, len(keys))}
	merchants, customers, units := make([]int64, len(keys)), make([]string, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		merchants[i], customers[i], units[i] = int64(key.MerchantID), string(key.Customer), string(key.Unit)
	}
	if create {
		// A conflict locks its row even though the update is not made.
		batch.Queue(`INSERT INTO balances (merchant_id, customer, unit) SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]) ORDER BY 1, 2, 3
		ON CONFLICT (merchant_id, customer, unit) DO UPDATE SET held = 0 WHERE false`, merchants, customers, units)
	}
	// Here and in Save the planner is given no join to order, since a plan made for ten balances may be kept for a million.
	batch.Queue(`SELECT n, amount::text, held::text, owed::text, nullif(lots, '[]'), postpaid, credit_limit::text, unit_price::text,
			coalesce(low_balance, (SELECT low_balance FROM merchants WHERE id = merchant))::text, bill_id, bill_no, bill_until, top_up_under::text
		FROM (SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[]) WITH ORDINALITY AS wanted (merchant, holder, counted, n) ORDER BY 1, 2, 3) AS wanted,
		LATERAL (SELECT * FROM balances WHERE (merchant_id, customer, unit) = (merchant, holder, counted) OFFSET 0 FOR NO KEY UPDATE) AS b`, merchants, customers, units,
	).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var n int
			a := &Account{now: now}
			err := rows.Scan(&n, &a.Amount, &a.Held, &a.Owed, &a.Lots, &a.Postpaid, &a.CreditLimit, &a.UnitPrice,
				&a.lowAt, &a.BillID, &a.BillNo, &a.BillUntil, &a.topUpUnder)
			if err != nil {
				return err
			}
			// Comparing decimals of one scale is several times quicker.
			a.Key, a.Amount, a.lowAt = keys[n-1], Scaled(a.Amount), Scaled(a.lowAt)
			a.expire()
			accounts.byKey[a.Key] = a
		}
		return rows.Err()
	})
	return accounts
}

// Scaled returns a quantity at the ledger's full precision, which it must not pass.
func Scaled(quantity decimal.Decimal) decimal.Decimal { return quantity.Add(scaledZero) }

var scaledZero = decimal.New(0, -QuantityPlaces)

// Of returns a locked account, or nil.
func (s *Accounts) Of(key Key) *Account { return s.byKey[key] }

// Len is how many are locked.
func (s *Accounts) Len() int { return len(s.byKey) }

// Merchant reads a merchant inside the transaction, once.
func (s *Accounts) Merchant(id account.MerchantID) (*account.Merchant, error) {
	if s.merchants == nil {
		s.merchants = map[account.MerchantID]*account.Merchant{}
	}
	if merchant, known := s.merchants[id]; known {
		return merchant, nil
	}
	s.merchants[id] = &account.Merchant{}
	return s.merchants[id], s.tx.Where("id = ?", id).Take(s.merchants[id]).Error
}

// Save writes the accounts, their own entries and their events when the transaction commits.
func (s *Accounts) Save() error {
	var (
		merchants, billNumbers                            []int64
		customers, units, amounts, held, owed, lots, bill []string
		expiries                                          []*time.Time
		billEnds                                          []time.Time
	)
	for _, a := range s.byKey {
		a.expire()
		if err := s.report(a); err != nil {
			return err
		}
		left, expiry := []byte("[]"), (*time.Time)(nil)
		if a.Lots = slices.DeleteFunc(a.Lots, func(lot Lot) bool { return lot.Left.IsZero() }); len(a.Lots) > 0 {
			var err error
			if left, err = json.Marshal(a.Lots); err != nil {
				return err
			}
			expiry = a.Lots[0].ExpiresAt
		}
		merchants, customers, units = append(merchants, int64(a.MerchantID)), append(customers, string(a.Customer)), append(units, string(a.Unit))
		amounts, held, owed = append(amounts, a.Amount.String()), append(held, a.Held.String()), append(owed, a.Owed.String())
		lots, expiries = append(lots, string(left)), append(expiries, expiry)
		bill, billNumbers, billEnds = append(bill, a.BillID), append(billNumbers, int64(a.BillNo)), append(billEnds, a.BillUntil)
	}
	s.tx.LaterSQL(`INSERT INTO balances (merchant_id, customer, unit, amount, held, owed, lots, next_expiry, bill_id, bill_no, bill_until)
		SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[])::numeric, unnest($5::text[])::numeric,
			unnest($6::text[])::numeric, unnest($7::text[])::jsonb, unnest($8::timestamptz[]), unnest($9::text[]), unnest($10::bigint[]), unnest($11::timestamptz[])
		ON CONFLICT (merchant_id, customer, unit) DO UPDATE SET (amount, held, owed, lots, next_expiry, bill_id, bill_no, bill_until) =
			(excluded.amount, excluded.held, excluded.owed, excluded.lots, excluded.next_expiry, excluded.bill_id, excluded.bill_no, excluded.bill_until)`,
		merchants, customers, units, amounts, held, owed, lots, expiries, bill, billNumbers, billEnds)
	return nil
}

func (s *Accounts) report(a *Account) error {
	for i := range a.entries {
		s.tx.Later(&a.entries[i])
	}
	if a.used && a.topUpUnder.Valid && a.Amount.LessThan(a.topUpUnder.Decimal) {
		// Only a wish is noted. The engine decides, under the top-up's own guards.
		s.tx.LaterSQL(`UPDATE top_ups SET wanted_at = $1, due_at = $1
			WHERE merchant_id = $2 AND customer = $3 AND ended_at IS NULL AND status = 'active' AND wanted_at IS NULL`, s.now, a.MerchantID, a.Customer)
	}
	for _, fall := range a.lows {
		merchant, err := s.Merchant(a.MerchantID)
		if err != nil {
			return err
		}
		err = webhook.Publish(s.tx, merchant, webhook.Fact[LowBalance]{
			Type: EventLow, Occasion: string(a.Unit) + "\n" + fall.cause, At: s.now,
			Data: LowBalance{a.Customer, a.Unit, QuantityOf(fall.amount), QuantityOf(a.lowAt)},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
