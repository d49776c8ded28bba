package sandbox

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"payonce/models/clock"
)

const (
	keyBits            = 2048
	defaultSlowPayment = 5 * time.Second
)

var alipayRedeliveryGaps = []time.Duration{
	4 * time.Minute, 10 * time.Minute, 10 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 15 * time.Hour,
}

// Alipay simulates gateway.do and the cashier that a buyer sees. It is safe for concurrent use.
type Alipay struct {
	*simulator
	basePath  string
	routes    *http.ServeMux
	authority func() (authority, error)
	// linkSecret signs the links to bills, which are too short-lived to need saving.
	linkSecret string

	// Guarded by the simulator's lock.
	apps        map[string]enrolledApp
	agreements  map[string]Agreement
	signed      map[string]*agreement
	signedByKey map[agreementKey]*agreement
	appGateways map[string]string
	offers      map[string]offer
	trades      map[string]*trade
	byNumber    map[string][]*trade
	refunding   refundConditions
	billing     billConditions
}

// App is a merchant's application.
type App struct {
	ID, SellerID string
	PublicKey    *rsa.PublicKey
	// GBK makes the app's notifications GBK instead of UTF-8.
	GBK bool
	// NoRefunds is the contract under which a payment is TRADE_FINISHED at once.
	NoRefunds bool
	// RegisteredOn, if set, is the first day whose bill the app can ask for.
	RegisteredOn clock.Day
}

// enrolledApp has serials in certificate mode only.
type enrolledApp struct {
	App
	appSN, rootSN, alipaySN string
}

// NewAlipay returns a simulator with no apps. It panics if BaseURL is not a URL.
func NewAlipay(options Options) *Alipay {
	options.BaseURL = strings.TrimSuffix(options.BaseURL, "/")
	options.SlowPayment = cmp.Or(options.SlowPayment, defaultSlowPayment)
	options.EarlyDays = cmp.Or(options.EarlyDays, earlyDays)
	if options.Key == nil {
		options.Key = must(rsa.GenerateKey(rand.Reader, keyBits))
	}
	if options.RedeliveryGaps == nil {
		options.RedeliveryGaps = alipayRedeliveryGaps
	}
	a := &Alipay{
		basePath:    must(url.Parse(options.BaseURL)).EscapedPath(),
		routes:      http.NewServeMux(),
		authority:   sync.OnceValues(newAuthority),
		apps:        map[string]enrolledApp{},
		appGateways: map[string]string{},
		linkSecret:  rand.Text(),
		billing:     newBillConditions(),
	}
	a.simulator = newSimulator(options, a)
	a.resetTrades()
	a.routes.HandleFunc("GET "+a.basePath+gatewayPath, a.serveGateway)
	a.routes.HandleFunc("POST "+a.basePath+gatewayPath, a.serveGateway)
	a.routes.HandleFunc("GET "+a.basePath+"/{$}", a.serveWallet)
	a.routes.HandleFunc("GET "+a.basePath+cashierPath+"{token}", a.serveCashier)
	a.routes.HandleFunc("POST "+a.basePath+cashierPath+"{token}", a.serveChoice)
	a.routes.HandleFunc("GET "+a.basePath+stylesheetPath, serveStylesheet)
	a.routes.HandleFunc("GET "+a.basePath+billPath, a.serveBill)
	a.routes.HandleFunc("GET "+a.basePath+signingPath, a.serveSigning)
	a.routes.HandleFunc("POST "+a.basePath+signingPath, a.serveSigning)
	a.routes.HandleFunc("GET "+a.basePath+AgreementsPath, a.serveAgreements)
	a.routes.HandleFunc("POST "+a.basePath+AgreementsPath, a.serveUnsigning)
	a.routes.HandleFunc("POST "+a.basePath+AgentPayPath, a.serveAgent)
	return a
}

// ServeHTTP expects requests with the full path of BaseURL.
func (a *Alipay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.dateReply(w)
	a.routes.ServeHTTP(w, r)
}

// GatewayURL is the address to give a client in place of Alipay's.
func (a *Alipay) GatewayURL() string { return a.options.BaseURL + gatewayPath }

// PublicKeyPEM is the key that verifies the simulator's replies and notifications.
func (a *Alipay) PublicKeyPEM() string {
	return pemText("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&a.options.Key.PublicKey)))
}

// AddApp enrols an app in key mode, replacing any with the same ID.
func (a *Alipay) AddApp(app App) { a.enrol(enrolledApp{App: app}) }

func (a *Alipay) enrol(app enrolledApp) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.apps[app.ID] = app
}

func (a *Alipay) app(id string) (enrolledApp, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	app, found := a.apps[id]
	return app, found
}

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// must is for errors that only a mistake in the program can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
