// Package relay stands between an app and an OpenAI-compatible model provider: hold, call, usage, settlement.
//
//	request.go   the caller's body, and what it may cost
//	admit.go     the key, the holds and the provider's limits
//	complete.go  a call's tries; upstream.go is one of them, and stream.go reads a streamed one
//	settle.go    a call's end: its usage is stored with it, then recorded
//	review.go    a person's word on unknown usage
//
// It knows no payment and no gateway. It keeps no prompt or reply, nor a provider's message, which may quote them.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/ledger"
	"payonce/models/store"
	"payonce/models/usage"
)

const (
	sweepInterval = 5 * time.Second
	// RequestRoom bounds the bodies of the calls under way, which are kept for their retries.
	RequestRoom = 64 << 20
	// longestDial ends a dial that has outlived the try that gave up on it.
	longestDial = time.Minute
)

var errStopping = errors.New("the relay is stopping")

// Deps are what the relay is built on.
type Deps struct {
	DB        *store.DB
	Directory *account.Directory
	Usage     *usage.Service
	Ledger    *ledger.Book
	Clock     clock.Clock
	Log       *slog.Logger
}

// Service relays calls.
type Service struct {
	deps      Deps
	transport *http.Transport
	room      *semaphore.Weighted
	// life ends when the calls under way must be cut short.
	life      context.Context
	interrupt context.CancelCauseFunc
	busy      sync.WaitGroup

	mu    sync.Mutex
	gates map[account.ProviderID]*gate
}

// NewService returns the relay. It has connections of its own, so it can hold up no gateway call.
func NewService(deps Deps) *Service {
	s := &Service{deps: deps, room: semaphore.NewWeighted(RequestRoom), gates: map[account.ProviderID]*gate{}, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: longestDial}).DialContext, TLSHandshakeTimeout: longestDial,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
		// A compressor would hold a stream's chunks back.
		DisableCompression: true,
	}}
	s.life, s.interrupt = context.WithCancelCause(context.Background())
	return s
}

// Register adds the sweep.
func (s *Service) Register(jobs *store.Jobs) { store.Every(jobs, sweepInterval, sweepJob{}, s.Sweep) }

type sweepJob struct{}

func (sweepJob) Kind() string { return "sweep_model_calls" }

// Stop refuses new calls, cuts short those under way, and waits until each is marked.
func (s *Service) Stop() {
	s.mu.Lock()
	s.interrupt(errStopping)
	s.mu.Unlock()
	s.busy.Wait()
	s.transport.CloseIdleConnections()
}
