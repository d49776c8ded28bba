// Package metrics answers Prometheus with the figures of package gauge.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"payonce/models/app"
)

const (
	// CacheFor is how long one reading serves every scrape.
	CacheFor = 5 * time.Second
	// readTimeout is under Prometheus's default of 10 s, so that a lost database is reported rather than timed out on.
	readTimeout = 8 * time.Second
)

// Handler serves GET /metrics and nothing else. It has no login, so it belongs on a private listener.
func Handler(a *app.App) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), &collector{app: a})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(a.Config.Log.Handler(), slog.LevelWarn),
	}))
	return mux
}

type collector struct {
	app *app.App

	mu         sync.Mutex
	latest     samples
	freshUntil time.Time
}

// Describe describes nothing, which the registry allows of a collector whose series come and go.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	for _, metric := range c.current() {
		out <- metric
	}
}

func (c *collector) current() samples {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.app.Config.Clock.Now().Before(c.freshUntil) {
		return c.latest
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	fresh, err := read(ctx, c.app)
	if err != nil {
		c.app.Config.Log.Warn("read the metrics", "error", err)
	}
	fresh.add("database_up", "1 if the figures could be read. At 0 they are left out.", truth(err == nil), nil)
	c.latest, c.freshUntil = fresh, c.app.Config.Clock.Now().Add(CacheFor)
	return c.latest
}
