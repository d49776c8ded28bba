package pagetest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/metrics"
	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/models/recon"
	"payonce/models/staff"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// series maps each of PayOnce's own series, as Prometheus's text names it less the prefix, to its value.
type series map[string]float64

func scrape(t testing.TB, handler http.Handler) series {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	require.Contains(t, answer.Body.String(), "\ngo_goroutines ")
	manual, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	found := series{}
	for _, line := range regexp.MustCompile(`(?m)^payonce_((\w+).*) (\S+)$`).FindAllStringSubmatch(answer.Body.String(), -1) {
		found[line[1]], err = strconv.ParseFloat(line[3], 64)
		require.NoError(t, err)
		assert.Equal(t, 1, bytes.Count(manual, []byte("| `payonce_"+line[2]+"` |")), "the manual lists %s once", line[2])
	}
	return found
}

func scrapeNow(w *apptest.World) series { return scrape(w.T, metrics.Handler(w.App)) }

func (s series) expect(t testing.TB, wanted series) {
	t.Helper()
	for name, value := range wanted {
		if assert.Contains(t, s, name) {
			assert.InDelta(t, value, s[name], 1e-9, name)
		}
	}
}

const (
	ofAcme     = `{merchant="acme"}`
	ofChannel  = `{channel="alipay",merchant="acme"}`
	ofCharges  = `{channel="alipay",merchant="acme",operation="charge"}`
	ofQueries  = `{channel="alipay",merchant="acme",operation="query"}`
	ofProvider = `{merchant="acme",provider="ark"}`
)

func quietWorld(t *testing.T, configure func(*app.Config)) *apptest.World {
	t.Parallel()
	return apptest.New(t, apptest.Options{Hang: time.Minute, Configure: func(config *app.Config) {
		config.Log = slog.New(slog.DiscardHandler)
		configure(config)
	}})
}

// troubledMinute makes nine orders, and at least one of everything that the dashboard counts but a model's timeout.
func troubledMinute(w *apptest.World) {
	t := w.T
	billed := qr(w, "billed").unnotified().create()
	qr(w, "queried").unnotified().create().pay().act("query")
	qr(w, "closed").create().act("close")
	qr(w, "refused").failing(sandbox.Charge, sandbox.ParameterError).create()

	w.Alipay.Inject(sandbox.Rule{Subject: "echoed", Notice: sandbox.Repeated})
	echoed := qr(w, "echoed").create().pay()
	for range 3 {
		require.Equal(t, http.StatusOK, w.Call(http.MethodPost, "/v1/orders", echoed.request).Status)
	}
	address, _, err := w.Alipay.Notice(string(echoed.order.OutTradeNo), nil)
	require.NoError(t, err)
	_, err = apptest.PostForm(address, []byte("sign=forged"))
	require.NoError(t, err)
	qr(w, "twice").create().pay().payAgain()

	w.Alipay.Inject(sandbox.Rule{Subject: "resent", Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.Status408Before}})
	qr(w, "resent").create()
	inDoubt(w, "doubted")
	owed := qr(w, "owed")
	owed.ungrantable()
	owed.create().pay().wait(time.Minute)

	billed.pay()
	channel, err := w.Directory.ChannelNamed(t.Context(), w.Account().ID, "alipay")
	require.NoError(t, err)
	today := billDay{World: w, date: clock.DayOf(w.Clock.Now())}
	_, err = w.Recon.Run(t.Context(), recon.Request{
		Channel: channel, Day: today.date, By: apptest.Operator, File: &recon.File{BillFile: bytes.NewReader(today.bill()), Name: "bill.zip"},
	})
	require.NoError(t, err)

	calls := withRelay(w)
	calls.Give("gift", "caller", "1000")
	calls.chat("answered", "caller")
	calls.chat("broken", "caller", sandbox.ModelNoUsage)
	calls.chat("refused", "caller", sandbox.ModelRefusal)
	w.Clock.Advance(2 * time.Second)
}

func TestEachFigureMovesAndLeadsToItsRecords(t *testing.T) {
	w := quietWorld(t, func(*app.Config) {})
	other := w.AddMerchant("other")
	other.Create(apptest.Request("theirs", gateway.MethodQR))
	for name, value := range scrapeNow(w) {
		assert.False(t, value != 0 && name != "database_up" && !strings.Contains(name, `"other"`), "%s is %v before anything happened", name, value)
	}
	troubledMinute(w)

	count := func(query string) float64 { return float64(w.Count("SELECT count(*) FROM " + query)) }
	queries := count("attempts WHERE operation = 'query' AND channel_id IN (SELECT id FROM channels WHERE merchant_id = 1)")
	notices, open := count("notifications WHERE verified"), count("discrepancies WHERE resolved_at IS NULL")
	require.NotZero(t, open)
	scraped := scrapeNow(w)
	scraped.expect(t, series{
		"database_up":                      1,
		"recent_gateway_calls" + ofCharges: 10, "recent_gateway_calls" + ofQueries: queries,
		"recent_gateway_timeouts" + ofCharges: 1, "recent_gateway_timeout_ratio" + ofCharges: 0.1, "recent_gateway_timeouts" + ofQueries: 0,
		"recent_gateway_unanswered" + ofCharges: 2, "recent_gateway_unanswered_ratio" + ofCharges: 0.2,
		"recent_gateway_resends" + ofCharges: 1, "recent_gateway_retry_ratio" + ofCharges: 0.1, "recent_gateway_resends" + ofQueries: 0,
		"recent_orders" + ofChannel: 9, "recent_orders_paid" + ofChannel: 5, "recent_orders_ended_unpaid" + ofChannel: 2,
		"recent_payment_success_ratio" + ofChannel: 5.0 / 7,
		"recent_order_repeats" + ofChannel:         3, "recent_order_repeat_ratio" + ofChannel: 0.25,
		"recent_recovered_by_query" + ofChannel: 1, "recent_recovered_by_bill" + ofChannel: 1,
		"recent_notifications" + ofChannel: notices, "recent_notifications_duplicate" + ofChannel: 2,
		"recent_notification_duplicate_ratio" + ofChannel: 2 / notices, "recent_notifications_rejected" + ofChannel: 1,
		"unconfirmed_orders" + ofChannel: 1, "unconfirmed_orders_oldest_age_seconds" + ofChannel: 62,
		"undelivered_orders" + ofChannel: 1, "undelivered_orders_oldest_age_seconds" + ofChannel: 62,
		"open_discrepancies" + ofChannel: open, "open_discrepancies_oldest_age_seconds" + ofChannel: 62,
		"recent_model_calls" + ofProvider: 3, "recent_model_tries" + ofProvider: 3,
		"recent_model_failures" + ofProvider: 1, "recent_model_failure_ratio" + ofProvider: 1.0 / 3,
		"recent_model_timeouts" + ofProvider: 0, "recent_model_retries" + ofProvider: 0,
		"model_usage_unknown" + ofProvider: 1, "model_usage_unknown_oldest_age_seconds" + ofProvider: 2,
		`recent_orders{channel="alipay",merchant="other"}`: 1,
	})

	viewer := member(w, staff.Viewer)
	board := viewer.open("/dashboard?span=5m&merchant=1")
	for id, shown := range map[string]string{
		"orders": "9", "payment_success_ratio": "71.4%", "order_repeat_ratio": "25.0%", "recovered_by_bill": "1", "unconfirmed_orders": "1", "model_calls": "3",
	} {
		assert.Equal(t, shown, board.text("#"+id+" .headline"), id)
	}
	assert.Equal(t, "Oldest: 62 s", board.text("#unconfirmed_orders small"))
	followed := 0
	board.Find(".tiles a, #payments tbody a").Each(func(_ int, link *goquery.Selection) {
		records, _, _ := strings.Cut(link.AttrOr("title", ""), " / ")
		switch text := link.Text(); {
		case strings.Contains(link.AttrOr("href", ""), string(gauge.Repeats)):
			records = "1"
		case strings.HasSuffix(text, "s"):
			return
		case !strings.HasSuffix(text, "%"):
			records = text
		}
		assert.Equal(t, records, strconv.Itoa(viewer.open(link.AttrOr("href", "")).Find("tbody tr[data-row]").Length()), link.AttrOr("href", ""))
		followed++
	})
	assert.Equal(t, 30, followed)
	assert.Equal(t, "billed", viewer.open(board.attr("#recovered_by_bill a", "href")).text("tbody td:first-child"))
	assert.Equal(t, 9, viewer.open(board.attr("#payments .plot a", "href")).Find("tbody tr[data-row]").Length())
	assert.Equal(t, 10, viewer.open(board.attr("#gateway tbody a", "href")).Find("tbody tr[data-row]").Length())
	assert.Equal(t, http.StatusUnprocessableEntity, viewer.get("/orders?figure=gateway_calls").status)

	outsider := newMember(w, "outsider@example.com", staff.Finance, 2)
	assert.Equal(t, "1", outsider.open("/dashboard").text("#orders .headline"))
	assert.Equal(t, "0", outsider.open("/dashboard?merchant=1").text("#orders .headline"))
	assert.Zero(t, outsider.open(board.attr("#orders a", "href")).Find("tbody tr").Length())

	w.Clock.Advance(10 * time.Minute)
	scrapeNow(w).expect(t, series{"recent_orders" + ofChannel: 0, "recent_gateway_calls" + ofCharges: 0, "unconfirmed_orders" + ofChannel: 1})
	for _, span := range gauge.Spans[1:] {
		assert.Equal(t, "10", viewer.with("Accept-Language", "zh-CN").open("/dashboard?span="+string(span)).text("#orders .headline"), span)
	}
}

func TestTimeoutsMoveLatencyAndOpenABreaker(t *testing.T) {
	const limit = 50 * time.Millisecond
	w := quietWorld(t, func(config *app.Config) { config.Payments.Timeouts.Read, config.Breakers.LeastCalls = limit, 2 })
	w.Alipay.Inject(sandbox.Rule{Faults: []sandbox.Fault{sandbox.LoseRequest}, Forever: true})
	cached := metrics.Handler(w.App)
	assert.NotContains(t, scrape(t, cached), "breaker_open"+ofCharges)
	qr(w, "first").create()
	qr(w, "second").create()
	_, err := w.Halts.Stop(t.Context(), apptest.Operator, halt.Refunds, "<b>a drill</b>")
	require.NoError(t, err)

	provider := w.AddProvider(sandbox.ModelOptions{}, account.ProviderDraft{account.ProviderReadTimeout: "100ms", account.ProviderTries: "2"})
	w.Price("input_tokens", "1", 1000)
	w.Price("output_tokens", "1", 1000)
	w.Give("gift", "caller", "1000")
	provider.Inject("caller", sandbox.ModelTimeout, sandbox.ModelTimeout)
	_, err = w.Chat("key", apptest.Prompt("caller", "hello", false))
	require.NoError(t, err)

	scrape(t, cached).expect(t, series{"recent_gateway_calls" + ofCharges: 0})
	w.Clock.Advance(metrics.CacheFor)
	scraped := scrape(t, cached)
	scraped.expect(t, series{
		"recent_gateway_timeouts" + ofCharges: 2, "recent_gateway_timeout_ratio" + ofCharges: 1, "breaker_open" + ofCharges: 1,
		`switch_stopped{switch="refunds"}`: 1, `switch_stopped{switch="charges"}`: 0,
		"recent_model_timeouts" + ofProvider: 2, "recent_model_timeout_ratio" + ofProvider: 1,
		"recent_model_retries" + ofProvider: 1, "recent_model_retry_ratio" + ofProvider: 0.5,
	})
	assert.GreaterOrEqual(t, scraped[`recent_gateway_latency_seconds{channel="alipay",merchant="acme",operation="charge",quantile="0.5"}`], limit.Seconds())
	assert.GreaterOrEqual(t, scraped[`recent_model_latency_seconds{merchant="acme",provider="ark",quantile="0.95"}`], 0.1)

	viewer := member(w, staff.Viewer)
	board := viewer.open("/dashboard")
	assert.Contains(t, board.text(".notice"), "Reason: <b>a drill</b>")
	assert.Contains(t, board.text(".notice"), "the breaker has been open")
	assert.Equal(t, 1, viewer.open(board.attr("#model_timeout_ratio a", "href")).Find("tbody tr[data-row]").Length())
	assert.Equal(t, http.StatusNotFound, viewer.get("/metrics").status)

	w.Exec("DROP TABLE order_repeats")
	assert.Equal(t, series{"database_up": 0}, scrapeNow(w))
}

func TestTheWebhookBacklogHoldsWhatNoWorkerHasTaken(t *testing.T) {
	w := quietWorld(t, func(*app.Config) {})
	require.NoError(t, w.Directory.SetProfile(t.Context(), apptest.Operator, w.Account(), account.Profile{WebhookURL: w.URL + "/nowhere"}))
	qr(w, "paid").create().pay().wait(7 * time.Second)
	events := w.Count("SELECT count(*) FROM events")
	require.NotZero(t, events)
	scrapeNow(w).expect(t, series{"webhook_backlog" + ofAcme: float64(events), "webhook_backlog_oldest_age_seconds" + ofAcme: 7})

	answer := listen(w, http.StatusInternalServerError)
	awaitDeliveries(w, "try = 1", events)
	viewer := member(w, staff.Viewer)
	assert.Equal(t, events, viewer.open(viewer.open("/dashboard").attr("#webhook_backlog a", "href")).Find("tbody tr[data-row]").Length())
	answer.Store(http.StatusOK)
	require.Eventually(t, func() bool {
		w.Exec("UPDATE river_job SET scheduled_at = now(), state = 'available' WHERE kind = 'send_webhook' AND state IN ('scheduled', 'available')")
		return w.Count("SELECT count(*) FROM river_job WHERE kind = 'send_webhook' AND finalized_at IS NULL") == 0
	}, 20*time.Second, 50*time.Millisecond)
	scrapeNow(w).expect(t, series{"webhook_backlog" + ofAcme: 0, `processes_alive{part="jobs"}`: 1})
}

func TestAPartThatDoesNotBeatFallsSilent(t *testing.T) {
	w := quietWorld(t, func(*app.Config) {})
	viewer := member(w, staff.Viewer)
	heart := w.Gauges.StartHeart(context.Background(), gauge.Engine)
	require.Eventually(t, func() bool { return w.Count("SELECT count(*) FROM heartbeats") == 1 }, 20*time.Second, 10*time.Millisecond)
	scrapeNow(w).expect(t, series{`processes_alive{part="engine"}`: 1, `processes_alive{part="web"}`: 0})
	assert.Equal(t, "Beating", viewer.open("/health").text("tbody .badge"))

	w.Clock.Advance(gauge.SilentAfter)
	health, err := w.Gauges.Health(t.Context())
	require.NoError(t, err)
	scrapeNow(w).expect(t, series{
		`processes_alive{part="engine"}`: 0,
		fmt.Sprintf(`heartbeat_age_seconds{host=%q,part="engine",process=%q}`, health.Beats[0].Host, health.Beats[0].ID): 30,
	})
	page := viewer.open("/health")
	assert.Equal(t, "Silent", page.text("tbody .badge"))
	assert.Contains(t, page.text(".notice"), "No retry engine is beating")

	w.Exec("INSERT INTO heartbeats VALUES ('killed', 'web', 'elsewhere', @then, @then)", map[string]any{"then": w.Clock.Now().Add(-2 * time.Hour)})
	require.NoError(t, w.Gauges.Prune(t.Context()))
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM heartbeats"))
	heart.Stop()
	assert.Zero(t, w.Count("SELECT count(*) FROM heartbeats"))
}
