// Package sandbox simulates payment gateways behind real HTTP and real signatures.
//
// A simulator keeps its own book of money taken, so a test can compare that book with ours. It
// follows the gateway's documented behaviour, traps included, and shares no code with the clients
// that call it. Faults come from rules (Inject) or from a seeded Plan.
//
// Files named alipay*.go hold Alipay's protocol. Files named model*.go are a model provider. The others know no gateway.
package sandbox

import (
	"context"
	"crypto/rsa"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"payonce/models/clock"
)

// Options configures a simulator. Only BaseURL is required.
type Options struct {
	// BaseURL is where the handler is reachable, such as http://127.0.0.1:8080/sandbox/alipay.
	BaseURL string
	// Clock decides expiry and when delayed work is due. The default is the system's.
	Clock clock.Clock
	// Plan deals faults to the requests and notifications that no rule claims.
	Plan Plan
	// Key is the gateway's signing key. It is generated if nil.
	Key *rsa.PrivateKey
	// Hang is how long, in real time, a lost request or reply holds its connection unless the
	// caller leaves first. Zero drops the connection at once.
	Hang time.Duration
	// RedeliveryGaps are the waits between deliveries of an unacknowledged notification.
	// Nil means the gateway's own schedule.
	RedeliveryGaps []time.Duration
	// SlowPayment is how long a deduction under AgreementSlow takes. The default is 5 s.
	SlowPayment time.Duration
	// EarlyDays is how long before its due date a period can be deducted. The default is 5.
	EarlyDays int
	// NoRequestLog leaves Requests empty, which spares the memory of a long run.
	NoRequestLog bool
	// Log receives faults and failed deliveries at debug level. The default discards them.
	Log *slog.Logger
}

// protocol is what differs between gateways. Its methods are called without the lock.
type protocol interface {
	// answer carries out a call.
	answer(ctx context.Context, c call) reply
	// refuse answers with the gateway's own error for a fault, and carries nothing out.
	refuse(c call, as faultAnswer) reply
	// review applies whatever the passing of time has done to a trade.
	review(ctx context.Context, tradeNo string)
	encodeNotice(fields map[string]string) (message, error)
	acknowledges(status int, body []byte) bool
}

// message is a signed body, ready for the wire.
type message struct {
	contentType string
	body        []byte
}

// reply is an answer not yet signed, so that a lost reply costs no signature.
type reply interface {
	encode(spoilSignature bool) (message, error)
}

// simulator is the part that every gateway shares.
type simulator struct {
	options  Options
	protocol protocol
	client   *http.Client
	wake     chan struct{}

	// mu also guards the gateway's trades, so that Save sees a payment and its notification
	// together. Nothing is signed or sent under it.
	mu        sync.Mutex
	plan      Plan
	rules     []*activeRule
	hook      func(Request, Stage)
	histories map[string]*history
	tally     Tally
	book      book
	agenda    agenda
	early     []*task
}

func newSimulator(options Options, gateway protocol) *simulator {
	if options.Clock == nil {
		options.Clock = clock.System{}
	}
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &simulator{
		options:   options,
		protocol:  gateway,
		client:    newNoticeClient(),
		wake:      make(chan struct{}, 1),
		plan:      options.Plan,
		histories: map[string]*history{},
		book:      newBook(nil),
		agenda:    newAgenda(),
	}
}

// change runs edit under the lock, then delivers the Early notifications that it caused.
func (s *simulator) change(ctx context.Context, edit func(now time.Time) error) error {
	var early []*task
	err := func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer func() { early, s.early = s.early, nil }()
		return edit(s.options.Clock.Now())
	}()
	for _, delivery := range early {
		s.perform(context.WithoutCancel(ctx), delivery)
	}
	return err
}
