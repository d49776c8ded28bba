package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"payonce/models/account"
	"payonce/models/alert"
	"payonce/models/problem"
	"payonce/web/apptest"
)

type received struct {
	query  url.Values
	header http.Header
	body   []byte
}

// alertReceiver is a robot or an endpoint.
type alertReceiver struct {
	*httptest.Server
	mu     sync.Mutex
	status int
	reply  string
	posts  []received
}

func newReceiver(t testing.TB, reply string) *alertReceiver {
	r := &alertReceiver{status: http.StatusOK, reply: reply}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.posts = append(r.posts, received{request.URL.Query(), request.Header, body})
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(r.status)
		_, _ = io.WriteString(w, r.reply)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *alertReceiver) answer(status int, reply string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.reply = status, reply
}

func (r *alertReceiver) take() (posts []received) {
	r.mu.Lock()
	defer r.mu.Unlock()
	posts, r.posts = r.posts, nil
	return posts
}

// watched is a world whose workers beat, with one webhook for its alerts.
type watched struct {
	world
	onCall *alertReceiver
}

const robotToken = "token-that-is-secret"

func newWatched(t *testing.T) watched {
	w := watched{world: newWorld(t, quiet)}
	w.onCall = w.destination("on-call", alert.Webhook, alert.English, "", "")
	w.beat()
	return w
}

func (w watched) beat() {
	w.Exec("DELETE FROM heartbeats")
	w.Exec("INSERT INTO heartbeats (process, part, host, started_at, beat_at) SELECT 'p', unnest(ARRAY['engine', 'jobs']), '', now(), '2200-01-01'")
}

func (w watched) destination(name string, medium alert.Medium, language alert.Language, secret, reply string) *alertReceiver {
	r := newReceiver(w.T, reply)
	_, err := w.Alerts.Add(w.T.Context(), account.Change{By: apptest.Operator}, alert.Plan{
		Name: name, Medium: medium, Language: language, Settings: alert.Settings{URL: r.URL + "/send?access_token=" + robotToken, Secret: secret},
	})
	require.NoError(w.T, err)
	return r
}

// hears has two services, which share only the database, evaluate and send at once, and requires exactly this news.
func (w watched) hears(want ...string) (payloads []alert.Payload) {
	w.T.Helper()
	var processes errgroup.Group
	for _, service := range []*alert.Service{w.Alerts, alert.NewService(w.Alerts.Deps)} {
		processes.Go(func() error {
			if err := service.Evaluate(w.T.Context()); err != nil {
				return err
			}
			return service.SendDue(w.T.Context(), 0)
		})
	}
	require.NoError(w.T, processes.Wait())
	var got []string
	for _, post := range w.onCall.take() {
		var payload alert.Payload
		require.NoError(w.T, json.Unmarshal(post.body, &payload))
		require.NotContains(w.T, payload.Text, "⟦")
		payloads, got = append(payloads, payload), append(got, fmt.Sprint(payload.Status, " ", payload.Kind))
	}
	require.Equal(w.T, want, got)
	return payloads
}

func (w watched) fires(kind alert.Kind) alert.Payload {
	w.T.Helper()
	fired := w.hears("firing " + string(kind))
	w.hears()
	return fired[0]
}

func (w watched) recovers(kind alert.Kind) {
	w.T.Helper()
	w.hears()
	w.Clock.Advance(5 * time.Minute)
	assert.Contains(w.T, w.hears("recovered " + string(kind))[0].Text, "[PayOnce recovered]")
	w.hears()
}

func TestAnAlertDoesNotFlapAndItsMessagesAreRetriedInOrder(t *testing.T) {
	w := newWatched(t)
	trouble := func() {
		w.Exec("INSERT INTO stops VALUES ('refunds', 'why', 'command', '', ?)", w.Clock.Now().Add(-time.Hour))
	}
	trouble()
	w.onCall.answer(http.StatusBadGateway, "")
	first := w.fires(alert.SwitchLeftOn)
	w.onCall.answer(http.StatusOK, "")
	w.Clock.Advance(15 * time.Second)
	assert.Equal(t, first.ID, w.fires(alert.SwitchLeftOn).ID)
	for range 3 {
		w.Exec("DELETE FROM stops")
		w.hears()
		w.Clock.Advance(4 * time.Minute)
		w.hears()
		trouble()
		w.hears()
	}

	w.Exec("ALTER TABLE stops RENAME TO unreadable")
	for range 2 {
		require.ErrorContains(t, w.Alerts.Evaluate(t.Context()), "rule switch_left_on")
		w.Clock.Advance(time.Hour)
	}
	w.Exec("ALTER TABLE unreadable RENAME TO stops")
	w.hears() // A rule that fails is no recovery.

	w.Exec("DELETE FROM stops")
	w.onCall.answer(http.StatusBadGateway, "")
	w.recovers(alert.SwitchLeftOn)
	trouble()
	w.hears() // It waits for the recovery, or that would be the last word.
	w.Clock.Advance(24 * time.Hour)
	require.NoError(t, w.Alerts.SendDue(t.Context(), 0))
	assert.Equal(t, []alert.Outcome{alert.Delivered, alert.GaveUp, alert.GaveUp}, column[alert.Outcome](w.world, "SELECT outcome FROM alert_messages ORDER BY id"))
	w.onCall.take()

	w.Exec("INSERT INTO stops SELECT n, 'why', 'command', '', '2020-01-01' FROM generate_series(1, 20) AS n")
	w.onCall.answer(http.StatusOK, "")
	for _, sent := range []int{15, 5} {
		w.Clock.Advance(time.Minute)
		require.NoError(t, w.Alerts.Evaluate(t.Context()))
		for range 2 {
			require.NoError(t, w.Alerts.SendDue(t.Context(), 0))
		}
		assert.Len(t, w.onCall.take(), sent, "a robot takes only so many a minute")
	}
}

func TestEachAlertRobotIsSignedForAndBelievedOnlyOnItsOwnYes(t *testing.T) {
	w := newWatched(t)
	const secret, errcodeOK = "U0VDcmV0U0VDcmV0", `{"errcode":0,"errmsg":"ok"}`
	w.stop(`<at user_id="all">x</at> <@all> @13800000000 [pay](https://evil.example)` + "\u2028" + strings.Repeat("长", 400))
	w.Clock.Advance(time.Hour)
	w.fires(alert.SwitchLeftOn)

	dingTalk := w.destination("ding", alert.DingTalk, alert.Chinese, secret, errcodeOK)
	feishu := w.destination("feishu", alert.Feishu, alert.Chinese, secret, `{"code":0,"msg":"success","data":{}}`)
	weCom := w.destination("wecom", alert.WeCom, alert.Chinese, "", errcodeOK)
	hook := w.destination("hook", alert.Webhook, alert.Chinese, "whsec_"+secret, "")
	w.hears()
	assert.Equal(t, 5, w.Count("SELECT count(*) FROM alert_messages WHERE outcome = 'delivered'"), "a new destination hears of what is firing")

	signature := func(key, message string) string {
		sum := hmac.New(sha256.New, []byte(key))
		sum.Write([]byte(message))
		return base64.StdEncoding.EncodeToString(sum.Sum(nil))
	}
	isNow := func(stamp string, perSecond int64) {
		units, err := strconv.ParseInt(stamp, 10, 64)
		require.NoError(t, err)
		assert.InDelta(t, time.Now().Unix(), units/perSecond, 600)
	}
	var sent struct {
		MsgType         string `json:"msgtype"`
		FeishuType      string `json:"msg_type"`
		Timestamp, Sign string
		Text            struct{ Content string }
		Content         struct{ Text string }
	}
	post := dingTalk.take()[0]
	require.NoError(t, json.Unmarshal(post.body, &sent))
	isNow(post.query.Get("timestamp"), 1000)
	assert.Equal(t, signature(secret, post.query.Get("timestamp")+"\n"+secret), post.query.Get("sign"))
	assert.Equal(t, robotToken, post.query.Get("access_token"))
	assert.JSONEq(t, string(post.body), string(weCom.take()[0].body))
	require.NoError(t, json.Unmarshal(feishu.take()[0].body, &sent))
	isNow(sent.Timestamp, 1)
	assert.Equal(t, signature(sent.Timestamp+"\n"+secret, ""), sent.Sign)
	assert.Equal(t, []string{"text", "text", sent.Text.Content}, []string{sent.MsgType, sent.FeishuType, sent.Content.Text})
	assert.Contains(t, sent.Text.Content, "【PayOnce 告警】紧急开关仍未恢复")
	assert.NotRegexp(t, "[<>@\\[\u2028]|://evil", sent.Text.Content)
	assert.Less(t, len(sent.Text.Content), 2048)
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	post = hook.take()[0]
	require.NoError(t, verifier.Verify(post.body, post.header))

	try := func(name string) string {
		failure, err := w.Alerts.SendTest(t.Context(), apptest.Operator, name)
		require.NoError(t, err)
		return failure
	}
	assert.Empty(t, try("ding"))
	dingTalk.answer(http.StatusOK, `{"errcode":310000,"errmsg":"sign not match"}`)
	assert.Equal(t, `code 310000: "sign not match"`, try("ding"))
	feishu.answer(http.StatusOK, `{"code":19021,"msg":"sign match fail"}`)
	assert.Equal(t, `code 19021: "sign match fail"`, try("feishu"))
	feishu.answer(http.StatusOK, errcodeOK)
	assert.Contains(t, try("feishu"), "not the answer of a feishu robot")
	weCom.answer(http.StatusOK, `{"errcode":93000,"errmsg":"invalid key `+robotToken+`"}`)
	assert.Equal(t, `code 93000: "invalid key [hidden]"`, try("wecom"))
	hook.answer(http.StatusFound, "")
	assert.Equal(t, "HTTP 302", try("hook"))
	hook.Close()
	assert.Contains(t, try("hook"), "refused")
	for _, table := range []string{"audit_entries", "alert_destinations", "alert_messages", "river_job"} {
		assert.Zero(t, w.Count("SELECT count(*) FROM "+table+" t WHERE t::text ~ ?", robotToken+"|"+secret), table)
	}

	change := account.Change{By: apptest.Operator}
	require.NoError(t, w.Alerts.Remove(t.Context(), change, "hook"))
	assert.Equal(t, problem.NotFound, problem.CodeOf(w.Alerts.Remove(t.Context(), change, "hook")))
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM alert_messages WHERE destination = 'hook'"))
	assert.Equal(t, 5+7+1, w.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'alert.%'"))
	for complaint, plan := range map[string]alert.Plan{
		"already":           {Name: "ding", Medium: alert.DingTalk, Settings: alert.Settings{URL: hook.URL}},
		"must be a URL":     {Name: "new", Medium: alert.DingTalk, Settings: alert.Settings{URL: robotToken}},
		"not used by WeCom": {Name: "new", Medium: alert.WeCom, Settings: alert.Settings{URL: hook.URL, Secret: secret}},
		"base64":            {Name: "new", Medium: alert.Webhook, Settings: alert.Settings{URL: hook.URL, Secret: "not so!"}},
	} {
		plan.Language = alert.English
		_, err := w.Alerts.Add(t.Context(), change, plan)
		require.ErrorContains(t, err, complaint)
	}
}
