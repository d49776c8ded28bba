package drill

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/handlers/api"
	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/halt"
	"payonce/models/payment"
	"payonce/models/secret"
	"payonce/models/staff"
	"payonce/models/store/embedded"
	"payonce/models/subscription"
	"payonce/models/usage"
	"payonce/models/webhook"
	"payonce/web/sandbox"
)

const (
	channelName = "alipay"
	keyBits     = 2048
	// earlyDays is so wide that the sandbox would take a renewal too many, and not hide it by a refusal.
	earlyDays = 100
)

var (
	operator = audit.Actor{Kind: audit.Command}
	timeouts = gateway.Timeouts{Connect: time.Second, Read: 2 * time.Second, Total: 2500 * time.Millisecond}
	silent   = slog.New(slog.DiscardHandler)
)

// stage is all that a drill sets up, on loopback ports and in a temporary folder.
type stage struct {
	abort context.CancelCauseFunc
	// app is for set-up, staff's acts and the evidence. It runs no workers.
	app      *app.App
	servers  *servers
	http     *http.Client
	gateway  *sandbox.Alipay
	provider *sandbox.ModelProvider

	appKey, gatewayKey *rsa.PrivateKey
	// quiet takes no webhooks, and announced does.
	quiet, announced merchant
	approver         staff.Member
	inbox            inbox

	undo []func() error
}

type merchant struct {
	apiKey, sellerID string
	channel          *account.Channel
}

// strike takes down whatever was built, last first.
func (s *stage) strike() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (s *stage) build(ctx context.Context, o Options) error {
	var database *embedded.Server
	var slow errgroup.Group
	slow.Go(func() (err error) {
		if database, err = embedded.OpenDisposable(ctx, silent); err == nil {
			s.undo = append(s.undo, database.Close)
		}
		return err
	})
	for _, key := range []**rsa.PrivateKey{&s.appKey, &s.gatewayKey} {
		slow.Go(func() (err error) {
			*key, err = rsa.GenerateKey(rand.Reader, keyBits)
			return err
		})
	}
	if err := slow.Wait(); err != nil {
		return err
	}

	s.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * mostBuyers, IdleConnTimeout: 10 * time.Second}}
	s.servers = &servers{executable: o.Executable, log: o.ServerLog, abort: s.abort}
	publicURL, err := s.host(func(string) http.Handler { return s.balancer() })
	if err != nil {
		return err
	}
	key := secret.NewKey()
	s.servers.env = environment("PAYONCE_DATABASE_URL="+database.URL(), "PAYONCE_SECRET_KEY="+key.Hex(), "PAYONCE_PUBLIC_URL="+publicURL)
	s.app, err = app.Open(ctx, app.Config{
		DatabaseURL: database.URL(), Connections: 4, Key: key, PublicURL: publicURL,
		Payments: payment.DefaultPolicy(), Webhooks: webhook.DefaultPolicy(), Renewals: subscription.DefaultPolicy(), Breakers: halt.DefaultPolicy(),
		Clock: clock.System{}, Jitter: payment.RandomJitter, Log: silent,
	})
	if err != nil {
		return err
	}
	s.undo = append(s.undo, s.app.Close)
	if s.gateway, err = s.openGateway(ctx, o.plan()); err != nil {
		return err
	}
	if !o.full() {
		// Each doubt about a refund takes ten seconds to clear.
		s.gateway.Inject(sandbox.Rule{Operation: sandbox.Refund, Faults: []sandbox.Fault{sandbox.NoFault}, Forever: true})
	}
	if err := s.install(ctx, o); err != nil {
		return err
	}
	for which := range serverCount {
		s.undo = append(s.undo, func() error { s.servers.kill(which); return nil })
		slow.Go(func() error { return s.servers.start(ctx, which) })
	}
	return slow.Wait()
}

func (o Options) plan() sandbox.Plan {
	return sandbox.Plan{Seed: o.Seed, CallFaultRate: o.FaultRate, NoticeFaultRate: o.FaultRate, BySubject: true}
}

// host serves a handler on a port of its own, and returns its URL.
func (s *stage) host(handler func(url string) http.Handler) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := "http://" + listener.Addr().String()
	server := &http.Server{Handler: handler(address), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends at Close
	s.undo = append(s.undo, server.Close)
	return address, nil
}

// balancer is the public address, which passes notifications to the servers.
func (s *stage) balancer() http.Handler {
	return &httputil.ReverseProxy{
		Transport: s.http.Transport, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			address, _ := s.servers.next() // with none, the request fails as it should
			r.SetURL(&url.URL{Scheme: "http", Host: address})
		},
	}
}

func (s *stage) openGateway(ctx context.Context, plan sandbox.Plan) (simulated *sandbox.Alipay, err error) {
	_, err = s.host(func(address string) http.Handler {
		simulated = sandbox.NewAlipay(sandbox.Options{
			BaseURL: address, Key: s.gatewayKey, Plan: plan, Hang: 2 * timeouts.Total, EarlyDays: earlyDays, NoRequestLog: true,
			RedeliveryGaps: []time.Duration{time.Second, 4 * time.Second, 16 * time.Second},
		})
		return simulated
	})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { simulated.Run(ctx) })
	s.undo = append(s.undo, func() error { stop(); running.Wait(); return nil })
	return simulated, nil
}

// enrol gives the sandbox an app, and returns the settings that reach it.
func (s *stage) enrol(simulated *sandbox.Alipay, number account.MerchantID) *alipay.Settings {
	settings := &alipay.Settings{
		AppID: fmt.Sprintf("2021%012d", number), SellerID: fmt.Sprintf("2088%012d", number), GatewayURL: simulated.GatewayURL(),
		PrivateKey: base64.StdEncoding.EncodeToString(x509.MarshalPKCS1PrivateKey(s.appKey)), AlipayPublicKey: simulated.PublicKeyPEM(),
	}
	simulated.AddApp(sandbox.App{ID: settings.AppID, SellerID: settings.SellerID, PublicKey: &s.appKey.PublicKey})
	return settings
}

func (s *stage) install(ctx context.Context, o Options) error {
	providerKey := rand.Text()
	s.provider = sandbox.NewModelProvider(sandbox.ModelOptions{APIKey: providerKey, Plan: o.plan()})
	providerURL, err := s.host(func(string) http.Handler { return s.provider })
	if err != nil {
		return err
	}
	provider := account.ProviderDraft{
		account.ProviderBaseURL: providerURL, account.ProviderAPIKey: providerKey,
		account.ProviderConnectTimeout: "1s", account.ProviderReadTimeout: "1s", account.ProviderTotalTimeout: "5s",
	}
	webhookURL, err := s.host(func(string) http.Handler { return &s.inbox })
	if err != nil {
		return err
	}
	if s.quiet, err = s.addMerchant(ctx, "quiet", account.Profile{}, provider); err != nil {
		return err
	}
	if s.announced, err = s.addMerchant(ctx, "announced", account.Profile{WebhookURL: webhookURL}, provider); err != nil {
		return err
	}
	s.approver, err = s.app.Staff.Add(ctx, operator, "finance@example.com", rand.Text(), staff.Finance)
	return err
}

func (s *stage) addMerchant(ctx context.Context, name string, profile account.Profile, provider account.ProviderDraft) (merchant, error) {
	directory := s.app.Directory
	credentials, err := directory.AddMerchant(ctx, operator, name, profile)
	if err != nil {
		return merchant{}, err
	}
	stored, err := directory.MerchantNamed(ctx, name)
	if err != nil {
		return merchant{}, err
	}
	if _, err := directory.AddProvider(ctx, account.Change{By: operator}, stored, "model", provider); err != nil {
		return merchant{}, err
	}
	settings := s.enrol(s.gateway, stored.ID)
	channel, err := directory.AddChannel(ctx, operator, stored, channelName, account.MaxRateLimit, account.GatewaySettings{Alipay: settings})
	return merchant{apiKey: credentials.APIKey, sellerID: settings.SellerID, channel: channel}, err
}

// setPrices makes every token cost one unit.
func (d *drill) setPrices(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, m := range []merchant{d.quiet, d.announced} {
		for _, meter := range []usage.Meter{usage.InputTokens, usage.OutputTokens} {
			price := usage.PriceRequest{Model: model, Meter: meter, Unit: tokenUnit, Amount: "1", Per: new(int64(1))}
			if _, err := post[api.Price](ctx, client{drill: d, token: m.apiKey}, "/v1/prices", price); err != nil {
				return err
			}
		}
	}
	return nil
}

// inbox is the merchant's webhook endpoint. It keeps the distinct ids of each order's order.paid.
type inbox struct {
	mu   sync.Mutex
	paid map[payment.OrderID][]string
}

func (b *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Type webhook.EventType
		Data struct{ ID payment.OrderID }
	}
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if id := r.Header.Get("webhook-id"); event.Type == payment.EventPaid && !slices.Contains(b.paid[event.Data.ID], id) {
		b.paid[event.Data.ID] = append(b.paid[event.Data.ID], id)
	}
}

func (b *inbox) heard(order payment.OrderID) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.paid[order])
}
