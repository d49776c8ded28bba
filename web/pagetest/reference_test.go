package pagetest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers"
	"payonce/handlers/api"
	"payonce/models/payment"
	"payonce/web/apptest"
)

func TestTheReferenceCoversTheAPI(t *testing.T) {
	w := newWorld(t)
	v := stranger(t, w.URL)
	shown := v.open(api.ReferencePath)

	var document struct {
		Paths, Webhooks map[string]map[string]struct{ OperationID string }
	}
	require.NoError(t, json.Unmarshal([]byte(v.open("/openapi.json").source), &document))
	require.NotEmpty(t, document.Paths)
	for path, operations := range document.Paths {
		for method, operation := range operations {
			assert.Contains(t, shown.text("#"+operation.OperationID), strings.ToUpper(method)+" "+path)
			assert.NotContains(t, shown.text("#"+operation.OperationID+" pre"), "{id}")
		}
	}
	for _, operation := range []string{document.Webhooks["event"]["post"].OperationID, "object-Feed"} {
		assert.Equal(t, []string{
			"OrderEvent", "RefundEvent", "BalanceEvent", "HoldEvent", "BillEvent",
			"AgreementEvent", "SubscriptionEvent", "TopUpEvent", "MandateEvent", "PurchaseEvent", "ChallengeEvent",
		}, shown.texts("#"+operation+" a"), operation)
	}
	assert.Contains(t, shown.texts("pre")[0], "order_no", "a newcomer starts by making an order")
	assert.Contains(t, shown.text("#object-OrderEvent"), "webhook-id")
	assert.Equal(t, []string{"Refund"}, shown.texts("#object-RefundEvent a"))
	assert.Contains(t, shown.text("#create-refund pre"), `"order_id": "ORDER_ID"`)
	assert.Contains(t, shown.text("#object-Refund"), "out_request_no")
	for _, remedy := range handlers.Remedies {
		assert.Contains(t, shown.text("#"+string(remedy.Code)), remedy.Advice)
	}
	shown.Find("a[href^='#']").Each(func(_ int, link *goquery.Selection) {
		assert.Equal(t, 1, shown.Find(link.AttrOr("href", "")).Length(), link.AttrOr("href", ""))
	})
	assert.Zero(t, shown.Find("[src*='//'], link[href*='//']").Length(), "nothing is loaded from another site")

	_, example, _ := strings.Cut(shown.text("#create-order pre"), "-d '")
	answer := w.Call(http.MethodPost, "/v1/orders", []byte(strings.TrimSuffix(example, "'")))
	assert.NotEmpty(t, apptest.Decode[payment.OrderView](t, answer, http.StatusCreated).Grants, "the example works as it stands")
}

func TestTheReferencesUsageExamplesWorkAsTheyStand(t *testing.T) {
	w := newWorld(t)
	shown := stranger(t, w.URL).open(api.ReferencePath)
	for _, step := range [][4]string{
		{"create-price", http.MethodPost, "/v1/prices", `"amount":"2"`},
		{"give-credit", http.MethodPost, "/v1/customers/u_42/gifts", `"gifted":"1000"`},
		{"create-hold", http.MethodPost, "/v1/holds", `"status":"held"`},
		{"set-terms", http.MethodPut, "/v1/customers/u_42/terms", `"billing":"postpaid"`},
		{"record-usage", http.MethodPost, "/v1/usage-events", `"status":"recorded"}`},
		{"correct-usage-event", http.MethodPost, "/v1/usage-events/e1/corrections", `"kind":"correction"`},
	} {
		_, example, _ := strings.Cut(shown.text("#"+step[0]+" pre"), "-d '")
		assert.Contains(t, string(w.Call(step[1], step[2], []byte(strings.TrimSuffix(example, "'"))).Body), step[3], example)
	}
}
