package web

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"payonce/models/app"
	"payonce/models/gauge"
)

// BeatWhileAnswering asks the server's own listener for /healthz, so that one which has stopped accepting falls silent.
func BeatWhileAnswering(ctx context.Context, a *app.App, listener net.Listener) (stop func()) {
	heart := a.Gauges.StartHeart(ctx, gauge.Web)
	ctx, cancel := context.WithCancel(ctx)
	transport := &http.Transport{DisableKeepAlives: true}
	probe := func() {
		ctx, cancel := context.WithTimeout(ctx, gauge.BeatEvery)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+listener.Addr().String()+"/healthz", nil)
		if err != nil {
			return
		}
		if response, err := transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
			heart.Beat()
		}
	}
	var prober sync.WaitGroup
	prober.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(gauge.BeatEvery):
				probe()
			}
		}
	})
	return func() {
		cancel()
		prober.Wait()
		heart.Stop()
	}
}
