// Package checkuptest tests the channel check against the sandbox.
package checkuptest

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/checkup"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/payment"
	"payonce/models/secret"
	"payonce/models/store/storetest"
	"payonce/views/msg"
	"payonce/views/pages"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var admin = audit.Actor{Kind: audit.Staff, Name: "admin@example.com"}

type world struct{ *apptest.World }

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{apptest.New(t, apptest.Options{})}
}

func (w world) checkWith(checker checkup.Checker, by audit.Actor) checkup.Report {
	w.T.Helper()
	channel, err := w.Directory.ListedChannel(w.T.Context(), w.Account(), "alipay")
	require.NoError(w.T, err)
	report, err := checker.Check(w.T.Context(), by, w.Account(), *channel)
	require.NoError(w.T, err)
	return report
}

func (w world) check() checkup.Report { return w.checkWith(*w.Checker, admin) }

// set stores the working settings with one change.
func (w world) set(change func(*alipay.Settings)) {
	settings := w.ChannelSettings(w.Merchant)
	change(settings.Alipay)
	_, err := w.Directory.ReplaceChannel(w.T.Context(), admin, w.Account(), "alipay", account.DefaultRateLimit, settings)
	require.NoError(w.T, err)
}

func codes(report checkup.Report, subject checkup.Subject) (found []checkup.Code) {
	for _, finding := range report {
		if finding.Subject == subject {
			found = append(found, finding.Code)
		}
	}
	return found
}

func answering(t *testing.T, status int) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(status) }))
	t.Cleanup(server.Close)
	return server
}

func stopped(t *testing.T) string {
	server := answering(t, http.StatusOK)
	server.Close()
	return server.URL
}

func TestAWorkingChannelPassesAndLeavesOnlyAnAuditEntry(t *testing.T) {
	w := newWorld(t)
	report := w.check()
	assert.Equal(t, []checkup.Code{checkup.QueryAccepted}, codes(report, checkup.Query))
	assert.Equal(t, []checkup.Code{checkup.URLReachesUs}, codes(report, checkup.PublicURL))
	assert.Len(t, report, len(checkup.Subjects))
	assert.NotEqual(t, checkup.Fail, report.Level())
	assert.Zero(t, w.Count("SELECT (SELECT count(*) FROM notifications) + (SELECT count(*) FROM attempts)"))
	assert.Equal(t, 1, w.Count("SELECT count(*) FROM audit_entries WHERE action = ? AND actor_name = ?", checkup.ActionCheck, admin.Name))
}

func TestTheQueryTellsTheFaultsApart(t *testing.T) {
	w := newWorld(t)
	for want, change := range map[checkup.Code]func(*alipay.Settings){
		checkup.QueryUnreachable:  func(s *alipay.Settings) { s.GatewayURL = stopped(t) },
		checkup.QueryInconclusive: func(s *alipay.Settings) { s.GatewayURL = answering(t, http.StatusNotFound).URL },
		checkup.QueryUnknownApp:   func(s *alipay.Settings) { s.AppID = "2021999" },
		checkup.QueryKeyRefused:   func(s *alipay.Settings) { s.PrivateKey = apptest.SpareKeyText() },
		checkup.QueryUnverified:   func(s *alipay.Settings) { s.AlipayPublicKey = apptest.SparePublicKeyText() },
	} {
		w.set(change)
		report := w.check()
		assert.Equal(t, []checkup.Code{want}, codes(report, checkup.Query))
		assert.Equal(t, checkup.Fail, report.Level(), want)
	}
}

func TestAnOverlapDoesNotHideAWrongNewKey(t *testing.T) {
	w := newWorld(t)
	fresh := account.GatewaySettings{Alipay: &alipay.Settings{AlipayPublicKey: apptest.SparePublicKeyText()}}
	require.NoError(t, w.Directory.RotateChannelKeys(t.Context(), account.Change{By: admin}, w.Account(), "alipay", fresh, time.Hour))
	assert.Contains(t, w.check(), checkup.Finding{Subject: checkup.Query, Level: checkup.Warning, Code: checkup.QueryEarlierKey, At: w.Clock.Now().Add(time.Hour)})
	w.Clock.Advance(time.Hour)
	assert.Equal(t, []checkup.Code{checkup.QueryUnverified}, codes(w.check(), checkup.Query))
}

func TestKeysThatDoNotLoadAreAFindingAndCanBeReplaced(t *testing.T) {
	w := newWorld(t)
	w.Exec("UPDATE channels SET sealed_settings = 'damaged'")
	report := w.check()
	assert.Equal(t, []checkup.Code{checkup.KeysUnusable}, codes(report, checkup.Keys))
	assert.Equal(t, []checkup.Code{checkup.QueryNotMade}, codes(report, checkup.Query))
	w.set(func(*alipay.Settings) {})
	assert.Equal(t, []checkup.Code{checkup.QueryAccepted}, codes(w.check(), checkup.Query))
}

func TestCertificatesAreWarnedOfBeforeTheyExpire(t *testing.T) {
	w := newWorld(t)
	certificates, err := w.Alipay.AddCertifiedApp(sandbox.App{ID: w.AppID, SellerID: w.SellerID, PublicKey: &apptest.AppKey().PublicKey})
	require.NoError(t, err)
	assert.Equal(t, []checkup.Code{checkup.QueryKeyRefused}, codes(w.check(), checkup.Query), "the app has left key mode")

	fresh := account.GatewaySettings{Alipay: &alipay.Settings{AppCert: certificates.App, AlipayCert: certificates.Alipay, RootCert: certificates.Root}}
	require.NoError(t, w.Directory.RotateChannelKeys(t.Context(), account.Change{By: admin}, w.Account(), "alipay", fresh, time.Hour))
	report := w.check()
	assert.Equal(t, []checkup.Code{checkup.QueryAccepted}, codes(report, checkup.Query))
	require.Equal(t, []checkup.Code{checkup.KeysLoad, checkup.OurCertValid, checkup.TheirCertValid}, codes(report, checkup.Keys))

	w.Clock.Advance(report[1].At.Sub(w.Clock.Now()) - time.Hour)
	assert.Equal(t, []checkup.Code{checkup.KeysLoad, checkup.OurCertExpiring, checkup.TheirCertExpiring}, codes(w.check(), checkup.Keys))
	w.Clock.Advance(time.Hour)
	assert.Equal(t, []checkup.Code{checkup.KeysLoad, checkup.OurCertExpired, checkup.TheirCertExpired}, codes(w.check(), checkup.Keys))
}

func TestTheClockIsComparedWithTheGateways(t *testing.T) {
	w := newWorld(t)
	theirs := w.Clock.Now()
	dated := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Date", theirs.Format(http.TimeFormat))
	}))
	defer dated.Close()
	w.set(func(s *alipay.Settings) { s.GatewayURL = dated.URL })
	for ahead, want := range map[time.Duration]checkup.Finding{
		2 * time.Second:  {Level: checkup.Pass, Code: checkup.ClockRight},
		-9 * time.Second: {Level: checkup.Warning, Code: checkup.ClockDrifting, Evidence: "-9 s"},
		time.Minute:      {Level: checkup.Fail, Code: checkup.ClockWrong, Evidence: "+60 s"},
	} {
		checker := *w.Checker
		checker.Clock, want.Subject = clock.NewManual(theirs.Add(ahead)), checkup.Clock
		assert.Contains(t, w.checkWith(checker, admin), want)
	}
}

func TestThePublicURLMustReachThisInstallation(t *testing.T) {
	w := newWorld(t)
	selfSigned := httptest.NewTLSServer(http.NotFoundHandler())
	defer selfSigned.Close()
	for _, c := range []struct {
		url  string
		by   audit.Actor
		want checkup.Code
	}{
		{stopped(t), apptest.Operator, checkup.URLNoServer},
		{answering(t, http.StatusBadGateway).URL, apptest.Operator, checkup.URLNoServer},
		{stopped(t), admin, checkup.URLUnreachable},
		{answering(t, http.StatusOK).URL, apptest.Operator, checkup.URLElsewhere},
		{selfSigned.URL, apptest.Operator, checkup.URLBadCertificate},
	} {
		checker := *w.Checker
		checker.Links = payment.Links(c.url)
		assert.Equal(t, []checkup.Code{c.want}, codes(w.checkWith(checker, c.by), checkup.PublicURL))
	}
	another := *w.Checker
	another.Key = secret.NewKey()
	assert.Equal(t, []checkup.Code{checkup.URLElsewhere}, codes(w.checkWith(another, admin), checkup.PublicURL))
}

func TestRejectedNotificationsAreCountedByReason(t *testing.T) {
	w := newWorld(t)
	post := func(url, body string) {
		answer, err := apptest.PostForm(url, []byte(body))
		require.NoError(t, err)
		require.Equal(t, "fail", string(answer.Body))
	}
	post(w.NotifyURL, "app_id=1&sign=old")
	w.Clock.Advance(checkup.Recent)
	post(w.NotifyURL, "junk")
	post(w.NotifyURL, "app_id=1&sign=a")
	post(w.AddMerchant("other").NotifyURL, "junk")
	w.Clock.Advance(time.Second)
	post(w.NotifyURL, "app_id=1&sign=b")

	report := w.check()
	require.Equal(t, []checkup.Code{checkup.RejectedSignature, checkup.RejectedUnreadable}, codes(report, checkup.Notifications))
	forged := report[len(report)-2]
	assert.Equal(t, 2, forged.Count)
	assert.EqualValues(t, gateway.BadSignature, forged.Reason)
	assert.WithinDuration(t, w.Clock.Now(), forged.At, 0)
}

func TestEveryFindingIsWordedAndSaysWhatToDo(t *testing.T) {
	for _, language := range msg.Languages {
		ctx := msg.WithLanguage(t.Context(), language)
		for subject, levels := range checkup.Codes {
			for code, level := range levels {
				finding := checkup.Finding{Level: level, Code: code}
				if subject == checkup.Notifications && level != checkup.Pass {
					finding.Reason = payment.ReasonUnknownOrder
				}
				message, advice := pages.WordFinding(ctx, finding)
				assert.NotContains(t, message+advice+msg.Name(ctx, subject)+msg.Name(ctx, level)+msg.T(ctx, msg.DetailOf(level)), msg.MissingMark)
				assert.Equal(t, level == checkup.Pass, advice == "", code)
			}
		}
	}
}
