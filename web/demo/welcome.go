package demo

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/payment"
	"payonce/views/shop"
)

// Welcome is all that a newcomer needs to start.
type Welcome struct {
	URL     string  `json:"url"`
	Listen  string  `json:"listen"`
	ShopURL string  `json:"shop_url"`
	DataDir string  `json:"data_dir"`
	Logins  []Login `json:"logins"`
	APIKey  string  `json:"api_key"`
	// Curl is a shell command that makes an order.
	Curl string `json:"curl"`
	// BillFile is the bill of BillDay, which the sandbox never offers for download.
	BillFile string    `json:"bill_file"`
	BillDay  clock.Day `json:"bill_day"`
}

// Welcome describes the demo that listens at an address. Call it before Serve.
func (d *Demo) Welcome(listen string) (Welcome, error) {
	url, kept := d.app.Config.PublicURL, d.folder.record
	// A new customer at each start, whom the guards against a repeat have nothing on.
	tag := strings.ToLower(rand.Text()[:6])
	request := product{"pro_monthly", "Pro plan", 1990, "credits", "1000"}.
		order(payment.OrderNo("curl-"+tag), ledger.Customer("u_"+tag), gateway.MethodAgreement)
	body, err := json.Marshal(request)
	return Welcome{
		URL: url, Listen: listen, ShopURL: url + shop.Path, DataDir: d.folder.dir, Logins: kept.Logins, APIKey: kept.APIKey,
		BillFile: d.billFile(), BillDay: d.day(uploadDay),
		Curl: fmt.Sprintf("curl '%s/v1/orders' -H 'Authorization: Bearer %s' -H 'Content-Type: application/json' -d '%s'", url, kept.APIKey, body),
	}, err
}

// String lays the welcome out for a terminal.
func (w Welcome) String() string {
	var logins strings.Builder
	for _, login := range w.Logins {
		fmt.Fprintf(&logins, "    %-21s%s\n", login.Email, login.Password)
	}
	return fmt.Sprintf(`
The PayOnce demo is running. Its gateway is simulated: no real money moves.

  Shop      %s
    Start here: lose the gateway's reply, buy, and see one charge and one grant.

  Chat      %s
    Spend credit through the model relay.

  Renewals  %s
    Subscribe, then move the clock. Auto top-up, an agent and HTTP 402 are beside it.

  Console   %s/login
%s
  Bill      %s
    Upload it for %s at %s/reconciliation, as finance.

  API key   %s
    Make an order. Run it twice, and the same order comes back:

%s

Data is kept in %s; delete that folder to start afresh. Ctrl-C stops the demo.
`, w.ShopURL, w.URL+shop.ChatPath, w.URL+shop.Subscribing.Path(), w.URL, &logins, w.BillFile, w.BillDay, w.URL, w.APIKey, w.Curl, w.DataDir)
}
