package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/secret"
	"payonce/models/store"
	"payonce/models/webhook"
)

// settings are shared by every command. Each is a flag and an environment variable.
type settings struct {
	JSON bool `help:"Print the result as one JSON document."`

	DatabaseURL         string `group:"Settings" env:"PAYONCE_DATABASE_URL" placeholder:"URL" help:"PostgreSQL URL. Unset: the embedded server in the data folder."`
	DatabaseConnections int    `group:"Settings" env:"PAYONCE_DATABASE_CONNECTIONS" default:"${connections}" help:"Size of one process's pool. It opens one more, to listen for jobs."`
	DataDir             string `group:"Settings" env:"PAYONCE_DATA_DIR" placeholder:"DIR" help:"Folder of the embedded database and its generated secret."`
	SecretKey           string `group:"Settings" env:"PAYONCE_SECRET_KEY" placeholder:"HEX" help:"64 hex digits that seal stored credentials and cookies. Required with a database URL."`

	Listen         string   `group:"Settings" env:"PAYONCE_LISTEN" default:"127.0.0.1:8080" help:"Address to listen on."`
	PublicURL      string   `group:"Settings" env:"PAYONCE_PUBLIC_URL" placeholder:"URL" help:"Base of notification and buyer links. Unset: from the listen address."`
	TrustedProxies []string `group:"Settings" env:"PAYONCE_TRUSTED_PROXIES" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed."`

	Deployment deploymentSettings `embed:"" group:"Settings"`
	Metrics    metricsSettings    `embed:"" group:"Settings"`

	LogLevel  string `group:"Settings" env:"PAYONCE_LOG_LEVEL" placeholder:"LEVEL" help:"debug, info, warn or error. Unset: info for serve, else warn."`
	LogFormat string `group:"Settings" env:"PAYONCE_LOG_FORMAT" default:"json" help:"json or text. Logs go to standard error."`

	GatewayConnectTimeout time.Duration   `group:"Gateway calls" env:"PAYONCE_GATEWAY_CONNECT_TIMEOUT" default:"${connect}" help:"DNS, TCP and TLS of one call."`
	GatewayReadTimeout    time.Duration   `group:"Gateway calls" env:"PAYONCE_GATEWAY_READ_TIMEOUT" default:"${read}" help:"Wait for the reply of one call."`
	GatewayTotalTimeout   time.Duration   `group:"Gateway calls" env:"PAYONCE_GATEWAY_TOTAL_TIMEOUT" default:"${total}" help:"The whole of one call."`
	MaxResends            int             `group:"Gateway calls" env:"PAYONCE_MAX_RESENDS" default:"${resends}" help:"Resends of one charge."`
	ResendBackoff         time.Duration   `group:"Gateway calls" env:"PAYONCE_RESEND_BACKOFF" default:"${backoff}" help:"Wait before the first resend. It doubles."`
	ResendMaxBackoff      time.Duration   `group:"Gateway calls" env:"PAYONCE_RESEND_MAX_BACKOFF" default:"${maxBackoff}" help:"Longest wait before a resend, unless the gateway asks for more."`
	ResendDeadline        time.Duration   `group:"Gateway calls" env:"PAYONCE_RESEND_DEADLINE" default:"${deadline}" help:"No resend later than this after the first send."`
	QuerySchedule         []time.Duration `group:"Gateway calls" env:"PAYONCE_QUERY_SCHEDULE" default:"${schedule}" help:"When the first queries follow an unknown outcome."`
	MaxQueries            int             `group:"Gateway calls" env:"PAYONCE_MAX_QUERIES" default:"${queries}" help:"Inconclusive queries before an order goes to a person."`
	PendingQueryInterval  time.Duration   `group:"Gateway calls" env:"PAYONCE_PENDING_QUERY_INTERVAL" default:"${pending}" help:"Gap between queries in a payable order's first five minutes."`
	ExpiryMargin          time.Duration   `group:"Gateway calls" env:"PAYONCE_EXPIRY_MARGIN" default:"${margin}" help:"How long after expiry \"no such trade\" becomes final."`
	RepeatWindow          time.Duration   `group:"Gateway calls" env:"PAYONCE_REPEAT_WINDOW" default:"${repeat}" help:"How long a payment blocks a deduction like it."`
	ClockSkew             time.Duration   `group:"Gateway calls" env:"PAYONCE_CLOCK_SKEW" default:"${skew}" help:"How far a notification's time may stray before it only prompts a query."`

	Breakers breakerSettings `embed:"" group:"Gateway calls"`
	Renewals renewalSettings `embed:"" group:"Renewals"`
	Alerts   alertSettings   `embed:"" group:"Alerts"`

	WebhookTimeout     time.Duration `group:"Webhooks" env:"PAYONCE_WEBHOOK_TIMEOUT" default:"${webhookTimeout}" help:"One try of a webhook."`
	WebhookGiveUpAfter time.Duration `group:"Webhooks" env:"PAYONCE_WEBHOOK_GIVE_UP_AFTER" default:"${giveUp}" help:"How long a webhook is retried."`
}

// defaults come from the models, so that each is written once.
func defaults() kong.Vars {
	payments, webhooks := payment.DefaultPolicy(), webhook.DefaultPolicy()
	var schedule []string
	for _, at := range payments.QuerySchedule {
		schedule = append(schedule, at.String())
	}
	return kong.Vars{
		"connections": strconv.Itoa(store.DefaultConnections), "rateLimit": strconv.Itoa(account.DefaultRateLimit),
		"connect": payments.Timeouts.Connect.String(), "read": payments.Timeouts.Read.String(), "total": payments.Timeouts.Total.String(),
		"resends": strconv.Itoa(payments.MaxResends), "backoff": payments.Backoff.String(), "maxBackoff": payments.MaxBackoff.String(),
		"deadline": payments.ResendDeadline.String(), "schedule": strings.Join(schedule, ","), "queries": strconv.Itoa(payments.MaxQueries),
		"pending": payments.PendingInterval.String(), "margin": payments.ExpiryMargin.String(),
		"repeat": payments.RepeatWindow.String(), "skew": payments.ClockSkew.String(),
		"webhookTimeout": webhooks.Timeout.String(), "giveUp": webhooks.GiveUpAfter.String(),
		"overlap": account.DefaultOverlap.String(), "channelOverlap": account.DefaultChannelOverlap.String(),
	}.CloneWith(deploymentDefaults()).CloneWith(providerDefaults()).CloneWith(renewalDefaults()).CloneWith(alertDefaults()).
		CloneWith(breakerDefaults())
}

func (s *settings) paymentPolicy() payment.Policy {
	return payment.Policy{
		Timeouts:   gateway.Timeouts{Connect: s.GatewayConnectTimeout, Read: s.GatewayReadTimeout, Total: s.GatewayTotalTimeout},
		MaxResends: s.MaxResends, Backoff: s.ResendBackoff, MaxBackoff: s.ResendMaxBackoff, ResendDeadline: s.ResendDeadline,
		QuerySchedule: s.QuerySchedule, MaxQueries: s.MaxQueries, PendingInterval: s.PendingQueryInterval,
		ExpiryMargin: s.ExpiryMargin, RepeatWindow: s.RepeatWindow, ClockSkew: s.ClockSkew,
	}
}

func (s *settings) webhookPolicy() webhook.Policy {
	policy := webhook.DefaultPolicy()
	policy.Timeout, policy.GiveUpAfter = s.WebhookTimeout, s.WebhookGiveUpAfter
	return policy
}

// badSetting names a setting both ways that it can be given.
func badSetting(flag string, complaint any) error {
	return fmt.Errorf("PAYONCE_%s (--%s) %v", strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), flag, complaint)
}

func need(holds bool, flag, complaint string) error {
	if holds {
		return nil
	}
	return badSetting(flag, complaint)
}

func (s *settings) check() error {
	for flag, value := range map[string]time.Duration{
		"gateway-connect-timeout": s.GatewayConnectTimeout, "gateway-read-timeout": s.GatewayReadTimeout,
		"gateway-total-timeout": s.GatewayTotalTimeout, "resend-backoff": s.ResendBackoff, "resend-max-backoff": s.ResendMaxBackoff,
		"resend-deadline": s.ResendDeadline, "pending-query-interval": s.PendingQueryInterval, "expiry-margin": s.ExpiryMargin,
		"repeat-window": s.RepeatWindow, "clock-skew": s.ClockSkew,
		"webhook-timeout": s.WebhookTimeout, "webhook-give-up-after": s.WebhookGiveUpAfter,
	} {
		if value <= 0 {
			return badSetting(flag, "must be a duration above zero, such as 2s")
		}
	}
	schedule := append([]time.Duration{0}, s.QuerySchedule...)
	rising := len(schedule) > 1 && slices.IsSorted(schedule) && len(slices.Compact(slices.Clone(schedule))) == len(schedule)
	_, port, listenErr := net.SplitHostPort(s.Listen)
	_, portErr := strconv.ParseUint(port, 10, 16)
	_, proxyErr := s.proxies()
	return cmp.Or(
		need(s.DatabaseConnections >= 2, "database-connections", "must be 2 or more"),
		need(s.DatabaseURL == "" || s.SecretKey != "", "secret-key", "is required with PAYONCE_DATABASE_URL; make one with `openssl rand -hex 32` and keep it"),
		s.checkSecretKey(),
		need(listenErr == nil && portErr == nil, "listen", "must be a host and port, such as 127.0.0.1:8080"),
		need(s.PublicURL == "" || isOrigin(s.PublicURL), "public-url", "must be a scheme and host with no path, such as https://pay.example.com"),
		proxyErr,
		s.Deployment.check(),
		need(s.LogLevel == "" || new(slog.Level).UnmarshalText([]byte(s.LogLevel)) == nil, "log-level", "must be debug, info, warn or error"),
		need(s.LogFormat == "json" || s.LogFormat == "text", "log-format", "must be json or text"),
		need(s.MaxResends >= 0, "max-resends", "must be 0 or more"),
		need(rising, "query-schedule", "must be rising durations, such as 1s,3s,10s,30s"),
		need(s.MaxQueries >= 1, "max-queries", "must be 1 or more"),
		need(s.WebhookTimeout < store.JobTimeout, "webhook-timeout", "must be under "+store.JobTimeout.String()),
		s.Alerts.check(),
		s.Renewals.check(),
		s.Breakers.check(),
	)
}

func (s *settings) checkSecretKey() error {
	if _, err := secret.ParseKey(s.SecretKey); s.SecretKey != "" && err != nil {
		return badSetting("secret-key", err)
	}
	return nil
}

func isOrigin(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Hostname() != "" && slices.Contains([]string{"http", "https"}, parsed.Scheme) &&
		strings.TrimRight(text, "/") == parsed.Scheme+"://"+parsed.Host
}

func (s *settings) proxies() (networks []*net.IPNet, err error) {
	for _, text := range s.TrustedProxies {
		_, network, err := net.ParseCIDR(strings.TrimSpace(text))
		if err != nil {
			return nil, badSetting("trusted-proxies", "must be networks such as 10.0.0.0/8 or 127.0.0.1/32")
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// publicURL is the setting, or else the address that a browser on this machine would use.
func (s *settings) publicURL() string {
	if s.PublicURL != "" {
		return strings.TrimRight(s.PublicURL, "/")
	}
	host, port, _ := net.SplitHostPort(s.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
