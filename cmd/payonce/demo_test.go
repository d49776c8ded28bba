package main

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/refund"
	"payonce/views/msg"
	"payonce/views/shop"
	"payonce/web/apptest"
	"payonce/web/demo"
)

const (
	byDeduction = shop.Way(gateway.MethodAgreement)
	byCode      = shop.Way(gateway.MethodQR)
)

// newcomer uses a running demo through a browser with no JavaScript.
type newcomer struct {
	demo.Welcome
	t        *testing.T
	process  *process
	client   *http.Client
	language msg.Language
}

func demoFolder(t *testing.T) installation {
	return installation{t, []string{"PAYONCE_DATA_DIR=" + t.TempDir()}}
}

func startDemo(t *testing.T, at installation) *newcomer {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	n := &newcomer{t: t, process: at.start("demo"), client: &http.Client{Jar: jar}, language: msg.English}
	require.NoError(t, json.Unmarshal(n.process.printed, &n.Welcome))
	return n
}

// visit gets a page, or posts a form to it.
func (n *newcomer) visit(path string, form url.Values) *goquery.Document {
	n.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, n.URL+path, strings.NewReader(form.Encode()))
	require.NoError(n.t, err)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept-Language": {string(n.language)}}
	response, err := n.client.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	page, err := goquery.NewDocumentFromReader(response.Body)
	require.NoError(n.t, err)
	require.Equal(n.t, http.StatusOK, response.StatusCode, page.Text())
	require.NotContains(n.t, page.Text(), msg.MissingMark)
	page.Url = response.Request.URL
	return page
}

func (n *newcomer) logIn(login demo.Login) {
	n.t.Helper()
	require.Equal(n.t, "/", n.visit("/login", url.Values{"email": {login.Email}, "password": {login.Password}}).Url.Path)
}

// form is the shop's form as it comes.
func (n *newcomer) form() url.Values {
	form := url.Values{}
	for _, input := range n.visit(shop.Path, nil).Find("#buy input[type=hidden], #buy input[checked]").EachIter() {
		form.Set(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	return form
}

func (n *newcomer) buy(fault shop.Fault, way shop.Way) *goquery.Document {
	form := n.form()
	form.Set("fault", string(fault))
	form.Set("way", string(way))
	return n.visit(shop.Path, form)
}

func (n *newcomer) press(page *goquery.Document, action shop.Action) *goquery.Document {
	n.t.Helper()
	path, offered := page.Find("#" + string(action)).Closest("form").Attr("action")
	require.True(n.t, offered, "there is no button %s", action)
	return n.visit(path, url.Values{})
}

// await reloads a page until an element of it holds the text.
func (n *newcomer) await(path, selector, text string) (page *goquery.Document) {
	n.t.Helper()
	defer func() {
		if n.t.Failed() && page != nil {
			n.t.Logf("waited for %q in %s, which holds: %s", text, path, page.Find(selector).Text())
		}
	}()
	eventually(n.t, func() bool {
		if page = n.visit(path, nil); strings.Contains(page.Find(selector).Text(), text) {
			return true
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
	return page
}

func (n *newcomer) awaitOneChargeAndGrant(purchase *goquery.Document) *goquery.Document {
	n.t.Helper()
	page := n.await(purchase.Url.Path, "#standing", "1 charge, 1 grant")
	for figure, want := range map[string]string{"#charges": "1", "#grants": "1", "#webhooks": "1", "#status": "Paid"} {
		assert.Equal(n.t, want, page.Find(figure).Text(), "%s of %s", figure, purchase.Url)
	}
	return page
}

func (n *newcomer) awaitSeeding() { n.awaitRecord(`"seeded":true`) }

func TestTheDemoChargesOnceThroughEveryFault(t *testing.T) {
	t.Parallel()
	folder := demoFolder(t)
	// Under the race detector, a call that is meant to be answered can outlast the demo's short timeout.
	n := startDemo(t, folder.with("PAYONCE_DATABASE_URL=a real database", "PAYONCE_GATEWAY_READ_TIMEOUT=7s"))

	form := n.form()
	first := n.visit(shop.Path, form)
	assert.NotContains(t, first.Find("#story").Text(), "No reply", "Buy answers while the call hangs")
	assert.Equal(t, first.Url, n.visit(shop.Path, form).Url, "a double click is one order")
	number := strings.TrimPrefix(first.Url.Path, shop.OrderPath(""))
	assert.Contains(t, n.press(first, shop.Renumber).Find("#answer").Text(), "(order_in_progress): this customer's order "+number)

	signs := map[shop.Fault]string{
		shop.LoseReply: "No reply after", shop.LoseRequest: "no such trade", shop.LandLate: "arrives at last",
		shop.Throttle: "slow down", shop.ServerError: "HTTP 502", shop.BadSignature: "cannot trust",
		shop.LoseNotice: "it is paid", shop.RepeatedNotice: "changes nothing", shop.NoFault: "Takes 19.90 CNY",
	}
	purchases := map[shop.Fault][]*goquery.Document{}
	for _, fault := range shop.Faults {
		n.language = msg.Chinese
		deduction := n.buy(fault, byDeduction)
		n.language = msg.English
		purchases[fault] = []*goquery.Document{deduction, n.buy(fault, byCode)}
	}
	for _, fault := range shop.Faults {
		n.press(n.await(purchases[fault][1].Url.Path, "#standing", "Your turn"), shop.Pay)
	}
	for _, fault := range shop.Faults {
		require.NotEmpty(t, signs[fault])
		for _, purchase := range purchases[fault] {
			n.await(purchase.Url.Path, "#story", signs[fault])
			n.awaitOneChargeAndGrant(purchase)
		}
	}

	first = n.awaitOneChargeAndGrant(first)
	assert.Contains(t, n.press(first, shop.Renumber).Find("#answer").Text(), "(recently_paid): this customer had just paid order "+number)
	assert.Contains(t, n.press(first, shop.SendAgain).Find("#answer").Text(), "returned the first one, "+number)
	assert.NotContains(t, n.awaitOneChargeAndGrant(first).Find("#story").Text(), "Sends the request again")
	assert.Equal(t, http.StatusOK, get(t, first.Find("#buyer-page").AttrOr("href", "")).Status)

	require.Len(t, n.Logins, 4)
	for _, login := range n.Logins {
		n.logIn(login)
	}
	assert.Contains(t, n.visit(first.Find("#console-page").AttrOr("href", ""), nil).Text(), number)
	n.checkSamples()
	n.checkGuards()
	n.checkUsage()
	n.checkCounters()
	n.checkPast(folder)
	folder.run("webhook", "rotate", "--merchant", "demo-ai", "--overlap", "0s")
	// Another process's change takes up to a second to show.
	eventually(t, func() bool {
		_, _, err := folder.try("", "webhook", "test", "--merchant", "demo-ai")
		return err == nil
	})
	assert.Contains(t, folder.refused("demo", "--json"), "in use by a running demo")

	n.buy(shop.LoseReply, byDeduction)
	require.NoError(t, n.process.stop())
	said := strings.Split(strings.TrimSpace(n.process.log.String()), "\n")
	require.Len(t, said, 1, "nothing is logged")
	assert.Contains(t, said[0], "PAYONCE_DATABASE_URL (--database-url) is ignored")
	folder.run("verify")
}

func (n *newcomer) checkSamples() {
	n.awaitSeeding()
	for status, sample := range map[payment.Status]string{
		payment.Processing: "throttled-for-an-hour", payment.Pending: "notification-forged", payment.Unconfirmed: "out-of-resends",
		payment.Paid: "A10036", payment.Failed: "no-funds", payment.Closed: "paid-twice", payment.Refunded: "refunded-in-portal",
	} {
		assert.Contains(n.t, n.visit("/orders?status="+string(status), nil).Find("tbody").Text(), sample)
	}
	home := n.await("/", "main", "webhook-failing").Find("main").Text()
	for _, sample := range []string{"out-of-resends", "paid-after-close", "paid-twice", "wrong-amount", "half-refunded-in-portal", "channel-misconfigured", "refund-no-funds"} {
		assert.Contains(n.t, home, sample)
	}
	for status, samples := range map[refund.Status][]string{
		refund.Requested: {"refund-requested", "refund-above-threshold", "paid-twice"}, refund.Rejected: {"refund-rejected"},
		refund.Approved: {"refund-unconfirmed"}, refund.Unconfirmed: {"refund-unconfirmed"}, refund.Failed: {"refund-no-funds"},
		refund.Succeeded: {"refund-partial", "refund-whole", "refunded-in-portal", "refund-reply-lost"},
	} {
		for _, sample := range samples {
			n.await("/refunds?status="+string(status), "tbody", sample)
		}
	}
	n.await("/webhooks?outcome=delivered", "tbody", string(refund.EventSucceeded))
	assert.Contains(n.t, n.visit("/attempts?outcome=unknown", nil).Find("tbody").Text(), "reply-lost")
	assert.Equal(n.t, 2, n.visit("/notifications?verdict=rejected", nil).Find("tbody tr").Length(), "the forged one, and the unknown order's")
}

func (n *newcomer) checkGuards() {
	unsigned, err := apptest.Send(http.MethodPost, n.ShopURL+"/webhooks", http.Header{}, []byte(`{"type": "order.paid"}`))
	require.NoError(n.t, err)
	assert.Equal(n.t, http.StatusUnauthorized, unsigned.Status)
	unknownFault, err := apptest.PostForm(n.ShopURL, []byte("token=a&fault=flood&way=qr"))
	require.NoError(n.t, err)
	assert.Equal(n.t, http.StatusUnprocessableEntity, unknownFault.Status)
	assert.Equal(n.t, http.StatusNotFound, get(n.t, n.URL+shop.OrderPath("reply-lost")).Status, "the shop shows only its own orders")
}

func TestTheDemoSurvivesAKillWhileSeedingAndANewPort(t *testing.T) {
	apptest.OnlyIfLong(t, "several starts of the demo")
	t.Parallel()
	folder := demoFolder(t)
	before := startDemo(t, folder)
	unpaid := before.await(before.buy(shop.NoFault, byCode).Url.Path, "#standing", "Your turn")
	paid := before.buy(shop.NoFault, byDeduction)
	before.await(paid.Url.Path, "#status", "Paid")
	before.process.kill()
	taken, err := net.Listen("tcp", before.Listen)
	require.NoError(t, err)
	defer taken.Close()

	n := startDemo(t, folder)
	assert.Equal(t, before.Logins, n.Logins)
	assert.Equal(t, before.APIKey, n.APIKey)
	assert.Equal(t, "1", n.visit(paid.Url.Path, nil).Find("#charges").Text(), "the sandbox has kept its book")
	assert.Contains(t, n.awaitOneChargeAndGrant(n.press(unpaid, shop.Pay)).Find("#story").Text(), "Gets the gateway's notification")
	merchant := apptest.NewMerchant(t, n.URL, account.Credentials{APIKey: n.APIKey})
	assert.Equal(t, payment.Paid, merchant.Create(apptest.Request("by key", gateway.MethodAgreement)).Status)
	n.awaitSeeding()
	n.logIn(n.Logins[0])
	assert.Contains(t, n.visit("/", nil).Text(), "out-of-resends-2")
	shown, cookies := n.checkClock(), n.client.Jar
	newest := n.visit("/orders", nil).Find("tbody a").First().Text()
	folder.run("key", "revoke", "1", "--merchant", "demo-ai")
	require.NoError(t, n.process.stop())
	assert.Empty(t, n.process.log.String())

	n = startDemo(t, folder)
	assert.NotEqual(t, before.APIKey, n.APIKey, "a revoked key is replaced")
	assert.Equal(t, before.BillFile, n.BillFile)
	n.logIn(n.Logins[0])
	assert.Equal(t, newest, n.visit("/orders", nil).Find("tbody a").First().Text(), "it is seeded once")
	n.client.Jar = cookies
	n.checkClockAfterRestart(shown)
	folder.run("verify")
	for _, name := range []string{"demo.json", "demo-sandbox.json"} {
		kept, err := os.Stat(filepath.Join(n.DataDir, name))
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, kept.Mode())
	}
	t.Run("the curl line works as pasted", func(t *testing.T) {
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip("curl is not installed")
		}
		answer, err := exec.Command("sh", "-c", n.Curl).Output()
		require.NoError(t, err)
		assert.Contains(t, string(answer), `"status":"paid"`)
	})
	require.NoError(t, n.process.stop())
}

func TestTheDemoRefusesAFolderThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	withMerchant, withStaff := demoFolder(t), demoFolder(t)
	withMerchant.run("merchant", "add", "acme")
	_, stderr, err := withStaff.try("a long password", "staff", "add", "admin@example.com", "--role", "admin", "--password-stdin")
	require.NoError(t, err, stderr)
	for _, folder := range []installation{withMerchant, withStaff} {
		assert.Regexp(t, "PAYONCE_DATA_DIR .* not a demo's", folder.refused("demo", "--json"))
	}
}

func TestTheDemoLeavesATakenPortUnlessItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	address := taken.Addr().String()
	assert.Contains(t, demoFolder(t).with("PAYONCE_LISTEN="+address).refused("demo"), "PAYONCE_LISTEN")

	var cli commands
	parsed, err := kong.Must(&cli, defaults()).Parse([]string{"demo", "--listen", address})
	require.NoError(t, err)
	assert.True(t, chosen(parsed, "listen"))
	assert.False(t, chosen(parsed, "gateway-read-timeout"))
	free, err := cli.Settings.listenAnywhere()
	require.NoError(t, err)
	defer free.Close()
	assert.Equal(t, free.Addr().String(), cli.Settings.Listen)
}
