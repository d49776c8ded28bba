package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Key names one balance.
type Key struct {
	Holder `gorm:"embedded"`
	Unit   Unit
}

// Balance is a holder's total in one unit.
type Balance struct {
	Key `gorm:"embedded"`
	// Amount is before holds. It is the credit less what is owed.
	Amount decimal.Decimal
	Held   decimal.Decimal
	// Owed is postpaid usage that no bill has settled yet.
	Owed decimal.Decimal
	// Lots are the parts of the credit that are gifted or expire, in the order of spending. The rest is bought, and is spent last.
	Lots  []Lot `gorm:"serializer:json"`
	Terms `gorm:"embedded"`
}

// Lot is credit that is gifted or expires.
type Lot struct {
	// Source is the order or gift that it came from. The gifts that never expire are one lot, with none.
	Source    string          `json:"source,omitempty"`
	Gifted    bool            `json:"gifted,omitempty"`
	Left      decimal.Decimal `json:"left"`
	ExpiresAt *time.Time      `json:"expires_at,omitempty"`
}

// Credit is what the customer has in hand. Prepaid usage beyond it, or a refund, takes it below zero.
func (b *Balance) Credit() decimal.Decimal { return b.Amount.Add(b.Owed) }

// Gifted is the part of the credit that was not paid for.
func (b *Balance) Gifted() (total decimal.Decimal) {
	for _, lot := range b.Lots {
		if lot.Gifted {
			total = total.Add(lot.Left)
		}
	}
	return total
}

// Available is how much a new hold may take. limited is false for a postpaid customer with no credit limit.
func (b *Balance) Available() (available decimal.Decimal, limited bool) {
	available = b.Amount.Sub(b.Held)
	if !b.Postpaid {
		return available, true
	}
	return available.Add(b.CreditLimit.Decimal), b.CreditLimit.Valid
}

// Funding is how usage was paid for. What is neither gifted nor owed came out of bought credit.
type Funding struct {
	Gifted decimal.Decimal
	Owed   decimal.Decimal
}

// RunningBill is the bill that a balance's postpaid usage goes to, until BillUntil.
type RunningBill struct {
	BillID    string
	BillNo    int
	BillUntil time.Time
}

// Account is a balance under its lock. Its methods change it in memory, and Accounts.Save writes it.
type Account struct {
	Balance
	RunningBill

	now     time.Time
	lowAt   decimal.Decimal
	entries []Entry
	lows    []low
	// topUpUnder is the threshold of an auto top-up. used means that this transaction had usage or a hold.
	topUpUnder decimal.NullDecimal
	used       bool
}

// low is one crossing of the low mark.
type low struct {
	cause  string
	amount decimal.Decimal
}

// move changes the amount. cause is unique to the change, and names the event if the balance falls low.
func (a *Account) move(by decimal.Decimal, cause string) {
	before := a.Amount
	a.Amount = before.Add(by)
	if by.Sign() < 0 && a.Amount.Cmp(a.lowAt) <= 0 && before.Cmp(a.lowAt) > 0 {
		a.lows = append(a.lows, low{cause, a.Amount})
	}
}

// Spend charges usage in full. What the credit does not cover is owed if the customer is postpaid.
// The caller stores the entry.
func (a *Account) Spend(cost decimal.Decimal, cause string) (paid Funding) {
	covered := cost
	if a.Postpaid {
		covered = clamp(a.Credit(), cost)
		paid.Owed = cost.Sub(covered)
		a.Owed = a.Owed.Add(paid.Owed)
	}
	paid.Gifted = a.drawLots(covered)
	a.move(cost.Neg(), cause)
	return paid
}

// MarkUsed notes that the customer is using the balance, which alone may call for a top-up.
func (a *Account) MarkUsed() { a.used = true }

// GiveBack undoes part of a charge, in the reverse of the order of spending. What comes back does not expire.
func (a *Account) GiveBack(amount, charged decimal.Decimal, paid Funding) (undone Funding) {
	owed := clamp(paid.Owed, amount)
	gifted := clamp(amount.Sub(charged.Sub(paid.Gifted)), paid.Gifted)
	a.Owed, a.Amount = a.Owed.Sub(owed), a.Amount.Add(amount)
	a.addLot(Lot{Gifted: true, Left: gifted})
	return Funding{Gifted: gifted.Neg(), Owed: owed.Neg()}
}

// Hold sets credit aside, if it is there and not held.
func (a *Account) Hold(amount decimal.Decimal) bool {
	a.expire()
	a.MarkUsed()
	if available, limited := a.Available(); limited && available.LessThan(amount) {
		return false
	}
	a.Held = a.Held.Add(amount)
	return true
}

// Release ends a hold.
func (a *Account) Release(amount decimal.Decimal) { a.Held = a.Held.Sub(amount) }

// CarryOver makes credit of a bill that came out below zero.
func (a *Account) CarryOver(due decimal.Decimal) { a.Owed = a.Owed.Sub(due) }

// clamp returns value, kept between zero and most.
func clamp(value, most decimal.Decimal) decimal.Decimal {
	if value.Sign() <= 0 {
		return decimal.Decimal{}
	}
	return decimal.Min(value, most)
}

// drawLots takes up to amount from the lots, and returns how much of that was gifted.
func (a *Account) drawLots(amount decimal.Decimal) (gifted decimal.Decimal) {
	for i := 0; i < len(a.Lots) && amount.Sign() > 0; i++ {
		lot := &a.Lots[i]
		taken := clamp(lot.Left, amount)
		lot.Left, amount = lot.Left.Sub(taken), amount.Sub(taken)
		if lot.Gifted {
			gifted = gifted.Add(taken)
		}
	}
	return gifted
}

// addLot marks credit that is already in the amount.
func (a *Account) addLot(lot Lot) {
	last := len(a.Lots) - 1
	if lot.ExpiresAt == nil && last >= 0 && a.Lots[last].ExpiresAt == nil {
		a.Lots[last].Left = a.Lots[last].Left.Add(lot.Left)
	} else {
		a.Lots = append(a.Lots, lot)
		slices.SortStableFunc(a.Lots, spendingOrder)
	}
	a.fitLots()
}

// spendingOrder puts what expires soonest first, and gifted credit before bought.
func spendingOrder(a, b Lot) int {
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	rank := map[bool]int{true: 0, false: 1}
	return cmp.Or(cmp.Or(a.ExpiresAt, &never).Compare(*cmp.Or(b.ExpiresAt, &never)), rank[a.Gifted]-rank[b.Gifted])
}

// fitLots has the lots pay off a debt in bought credit, so that they never add up to more than the credit.
func (a *Account) fitLots() {
	excess := a.Credit().Neg()
	for _, lot := range a.Lots {
		excess = excess.Add(lot.Left)
	}
	a.drawLots(excess)
}

// expire writes off the lots whose time has passed. What a hold needs lasts until that hold ends.
func (a *Account) expire() {
	for i := range a.Lots {
		lot := &a.Lots[i]
		if lot.ExpiresAt == nil || lot.ExpiresAt.After(a.now) {
			return
		}
		lapsed := clamp(a.Credit().Sub(a.Held), lot.Left)
		if lapsed.IsZero() {
			continue
		}
		origin := Origin{Kind: KindExpiry, Reference: lot.Source + "/" + lot.Left.String(), At: a.now}
		if !lot.Gifted {
			origin.OrderID = new(lot.Source)
		}
		lot.Left = lot.Left.Sub(lapsed)
		a.enter(origin, lapsed.Neg())
	}
}

// enter appends an entry that the account makes by itself.
func (a *Account) enter(origin Origin, amount decimal.Decimal) {
	a.entries = append(a.entries, Entry{Holder: a.Holder, Unit: a.Unit, Amount: amount, Origin: origin})
	a.move(amount, origin.Reference)
}

// takeBack removes a refunded share of an order's grant: from that grant's own lot, then from what
// of it has expired, which is not lost twice, then from bought credit.
func (a *Account) takeBack(origin Origin, amount, expired decimal.Decimal) {
	rest := amount
	if at := slices.IndexFunc(a.Lots, func(lot Lot) bool { return lot.Source == *origin.OrderID }); at >= 0 {
		taken := clamp(a.Lots[at].Left, rest)
		a.Lots[at].Left, rest = a.Lots[at].Left.Sub(taken), rest.Sub(taken)
	}
	restored := clamp(expired, rest)
	if restored.Sign() > 0 {
		undoing := Origin{Kind: KindExpiry, OrderID: origin.OrderID, Reference: origin.Reference + "/expired", At: origin.At}
		a.entries = append(a.entries, Entry{Holder: a.Holder, Unit: a.Unit, Amount: restored, Origin: undoing})
	}
	a.move(restored.Sub(amount), origin.Reference)
	a.fitLots()
}
