package e2e

import (
	"testing"
	"time"

	"payonce/models/mandate"
	"payonce/web/apptest"
)

func TestSmoke(t *testing.T) {
	w := newWorld(t)
	sub := w.Subscribe("s")
	w.Advance(100 * apptest.Day)
	t.Logf("%s %s", w.Call("GET", "/v1/subscriptions?customer=s", nil).Body, w.Credits("s"))
	t.Logf("%s", w.Call("GET", "/v1/customers/s/membership", nil).Body)
	t.Logf("%s", w.Call("POST", "/v1/subscriptions/"+string(sub.ID)+"/cancel", map[string]string{"when": "period_end"}).Body)
	w.Advance(40 * apptest.Day)
	w.AutoTopUp("u")
	t.Logf("%s", w.Call("POST", "/v1/holds", map[string]string{"id": "h", "customer": "u", "unit": "credits", "amount": "5"}).Body)
	w.Advance(time.Minute)
	t.Log(w.Credits("u"))
	_, agent := w.Mandate("m", w.Limits("bot"))
	t.Logf("%s", agent.Call("POST", "/v1/agent/purchases", mandate.Wish{PurchaseNo: "1", Scene: "a", Amount: 5, Purpose: "x"}).Body)
	t.Logf("%s", agent.Call("POST", "/v1/agent/purchases", mandate.Wish{PurchaseNo: "2", Scene: "a", Amount: 995, Purpose: "x"}).Body)
	c, claim := w.PaidChallenge("c")
	t.Logf("%s", w.Call("POST", "/v1/payment-challenges/redeem", claim).Body)
	w.Advance(time.Minute)
	t.Logf("%.300s", w.Call("POST", "/v1/payment-challenges/redeem", claim).Body)
	t.Log(w.Alipay.Fulfilments(string(w.Get(c.OrderID).OutTradeNo)))
	for _, l := range column[string](w, "SELECT concat_ws(' ', at, what, detail) FROM history_entries ORDER BY id") { t.Log(l) }
}
