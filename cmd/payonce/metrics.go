package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"payonce/handlers/metrics"
	"payonce/models/app"
)

type metricsSettings struct {
	MetricsListen string `env:"PAYONCE_METRICS_LISTEN" placeholder:"ADDRESS" help:"Private address on which serve answers GET /metrics, with no login. Unset: no metrics are served."`
}

// serve answers Prometheus, if an address is set, until stop is called.
func (s metricsSettings) serve(a *app.App) (stop func(), err error) {
	if s.MetricsListen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", s.MetricsListen)
	if err != nil {
		return nil, badSetting("metrics-listen", fmt.Errorf("must be a free host and port, such as 127.0.0.1:9464: %w", err))
	}
	a.Config.Log.Info("serving metrics", "listen", listener.Addr().String())
	const patience = 30 * time.Second
	server := &http.Server{Handler: metrics.Handler(a), ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: 4 * patience}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.Config.Log.Error("serve metrics", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}
