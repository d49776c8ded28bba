package pagetest

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/views/pages"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func (d settingsDesk) channelPath() string {
	channel, err := d.Directory.ListedChannel(d.T.Context(), d.Account(), "alipay")
	require.NoError(d.T, err)
	return pages.ChannelPath(channel)
}

// alipayForm is what an admin types for a second channel on the merchant's app, and then changes.
func (d settingsDesk) alipayForm(changes ...string) []string {
	return append([]string{
		"name", "second", "app-id", d.AppID, "seller-id", d.SellerID, "gateway-url", d.Alipay.GatewayURL(),
		"private-key", apptest.AppKeyText(), "alipay-public-key", d.Alipay.PublicKeyPEM(),
	}, changes...)
}

func TestAChannelAddedInTheConsoleTakesPayments(t *testing.T) {
	d := atSettings(newWorld(t))
	path := d.home + "/channels/new"
	for field, typed := range map[string]string{
		"name": "alipay", "app-id": "20 21", "seller-id": "", "gateway-url": "gateway", "rate-limit": "fast", "qr-product": "X", "deduction-product": "X", "sign-scene": "X",
		"private-key": apptest.AppKeyText()[:900], "alipay-public-key": apptest.AppKeyText(),
	} {
		got := d.refusedAt(field, path, d.alipayForm(field, typed)...)
		assert.NotContains(t, got.source, apptest.AppKeyText()[200:216])
		assert.Empty(t, got.text("textarea"))
		assert.Contains(t, got.text("#refusal"), "paste them again")
	}

	certificates, err := d.Alipay.AddCertifiedApp(sandbox.App{ID: d.AppID, SellerID: d.SellerID, PublicKey: &apptest.AppKey().PublicKey})
	require.NoError(t, err)
	certified := d.alipayForm("alipay-public-key", "", "app-cert", certificates.App, "alipay-cert", certificates.Alipay, "root-cert", certificates.Root)
	for _, field := range []string{"app-cert", "alipay-cert", "root-cert"} {
		d.refusedAt(field, path, append(certified, field, "AAAA")...)
	}
	added := d.save(path, certified...)
	assert.Contains(t, added.text("#setup"), d.URL+"/notify/ch_")
	assert.Contains(t, d.logged(account.ActionAddChannel).After, d.AppID)
	checked := d.admin.post(added.attr("form[action$=check]", "action"), nil)
	assert.Equal(t, 3, checked.Find("[data-code=accepted], [data-code=app_cert_valid], [data-code=url_reaches_us]").Length())

	request := apptest.Request("a", gateway.MethodAgreement)
	request.Channel = "second"
	assert.Equal(t, payment.Paid, d.Create(request).Status)
}

func TestAChannelsRateLimitIsChanged(t *testing.T) {
	d := atSettings(newWorld(t))
	path := d.channelPath() + "/rate-limit"
	d.refusedAt("rate-limit", path, "rate-limit", "0")
	assert.Contains(t, d.save(path, "rate-limit", " ５０ ").text("#setup"), "50 a second")
	entry := d.logged(account.ActionChangeChannel)
	assert.Equal(t, []string{"rate-limit 200", "rate-limit 50"}, []string{entry.Before, entry.After})
}

func TestRequestsAreSignedWithTheNewAppKeyAtOnce(t *testing.T) {
	d := atSettings(newWorld(t))
	path := d.channelPath() + "/rotate"
	assert.Contains(t, d.submit(path).text("#refusal"), "at least one key")
	d.refusedAt("private-key", path, "private-key", apptest.SparePublicKeyText())

	d.Alipay.AddApp(sandbox.App{ID: d.AppID, SellerID: d.SellerID, PublicKey: &apptest.SpareKey().PublicKey})
	assert.Contains(t, d.admin.post(d.channelPath()+"/check", nil).text("[data-code=our_key_refused]"), "Upload the matching public key")
	assert.Zero(t, d.save(path, "private-key", apptest.SpareKeyText()).Find("#overlap").Length(), "Alipay's key is the same")
	assert.Equal(t, payment.Paid, d.Create(apptest.Request("a", gateway.MethodAgreement)).Status)
	entry := d.logged(account.ActionRotateChannelKeys)
	assert.NotEqual(t, entry.Before, entry.After)
}

func TestAlipaysPreviousKeyIsBelievedUntilTheOverlapEnds(t *testing.T) {
	for name, end := range map[string]func(settingsDesk){
		"by itself": func(d settingsDesk) { d.Clock.Advance(time.Second) },
		"early": func(d settingsDesk) {
			d.Clock.Advance(time.Second - account.DefaultChannelOverlap)
			d.save(d.admin.open(d.channelPath()).attr("#overlap a", "href"))
			d.logged(account.ActionEndChannelOverlap)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := atSettings(newWorld(t))
			order := d.Create(apptest.Request("a", gateway.MethodQR))
			d.save(d.channelPath()+"/rotate", "alipay-public-key", apptest.SparePublicKeyText())
			require.NoError(t, d.Alipay.Pay(order.PayURL))
			url, body, err := d.Alipay.Notice(string(order.OutTradeNo), nil)
			require.NoError(t, err)
			deliver := func() string {
				answer, err := apptest.PostForm(url, body)
				require.NoError(t, err)
				return string(answer.Body)
			}

			d.Clock.Advance(account.DefaultChannelOverlap - time.Second)
			assert.Equal(t, "success", deliver())
			assert.Equal(t, payment.Paid, d.Get(order.ID).Status)
			end(d)
			assert.Equal(t, "fail", deliver())
		})
	}
}

func TestNoSecretIsLeftInALogAPageOrTheDatabase(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	d := atSettings(apptest.New(t, apptest.Options{Configure: func(config *app.Config) {
		config.Log = slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}}))
	d.listen(http.StatusInternalServerError)
	channel := d.channelPath()
	secrets := []string{
		d.APIKey, d.WebhookSecret[6:22], d.Config.Key.Hex(), apptest.AppKeyText()[600:616], apptest.SpareKeyText()[600:616],
		d.submit(d.home+"/keys/new", "label", "spare").text("#api-key code"),
		d.submit(d.home + "/keys/1/rotate").text("#api-key code"),
		d.submit(d.home + "/webhook/rotate").text("#webhook-secret code")[6:22],
	}
	seen := d.submit(d.home+"/channels/new", d.alipayForm("alipay-public-key", apptest.SpareKeyText())...).source
	seen += d.save(channel+"/rotate", "private-key", apptest.SpareKeyText(), "alipay-public-key", apptest.SparePublicKeyText()).source
	order := d.Create(apptest.Request("a", gateway.MethodQR))
	require.Equal(t, payment.Failed, order.Status)
	seen += d.admin.post(channel+"/check", nil).source + d.admin.post(d.home+"/webhook/test", nil).source
	d.save(d.home + "/keys/1/revoke")
	seen += string(d.Call(http.MethodGet, "/v1/events", nil).Body)

	for _, language := range []string{"en", "zh-CN"} {
		for _, path := range []string{
			pages.MerchantsPath, pages.MerchantsPath + "/new", d.home, d.home + "/edit", d.home + "/keys/new", d.home + "/keys/2/rotate",
			d.home + "/keys/2/revoke", d.home + "/webhook", d.home + "/webhook/rotate", d.home + "/webhook/end-overlap", d.home + "/channels/new",
			channel, channel + "/rotate", channel + "/end-overlap", channel + "/rate-limit", pathOf(order), "/attempts",
		} {
			seen += d.admin.with("Accept-Language", language).open(path).source
		}
	}
	var stored string
	require.NoError(t, d.DB.With(t.Context()).Raw("SELECT schema_to_xml('public', false, false, '')::text").Scan(&stored).Error)
	require.Contains(t, stored, account.ActionRotateChannelKeys)
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.NotEmpty(t, logged)
	for _, secret := range secrets {
		for place, text := range map[string]string{"a page": seen, "the database": stored, "the log": string(logged)} {
			assert.False(t, strings.Contains(text, secret), "%s holds %s", place, secret)
		}
	}
}
