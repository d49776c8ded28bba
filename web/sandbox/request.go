package sandbox

import (
	"slices"
	"time"
)

// Operation is what a request asks for, in terms that every gateway shares.
type Operation string

// The operations.
const (
	Charge      Operation = "charge"
	Query       Operation = "query"
	Close       Operation = "close"
	Refund      Operation = "refund"
	RefundQuery Operation = "refund_query"
	// BillQuery names no order, so its requests are kept under the empty number.
	BillQuery Operation = "bill_query"

	// These three are kept under the agreement's external number.
	AgreementQuery Operation = "agreement_query"
	Unsign         Operation = "unsign"
	Reschedule     Operation = "reschedule"
	// Permit is kept under its request number, as an order's.
	Permit Operation = "permit"
	Verify Operation = "verify"
	Fulfil Operation = "fulfil"

	// notifying numbers an order's notifications for the Plan.
	notifying Operation = "notify"
)

// Request is a call from a merchant's server. A buyer's visit to a link is not one.
type Request struct {
	OutTradeNo, Subject string
	Operation           Operation
	Method, BizContent  string
	Fault               Fault
	At                  time.Time
	// Agreement is the external number of the agreement concerned, under which the request is kept too.
	Agreement string `json:",omitempty"`
}

// Stage tells an OnRequest hook which side of the work it is on.
type Stage string

// The stages.
const (
	Before Stage = "before"
	After  Stage = "after"
)

// history is what has been seen of one order number.
type history struct {
	Subject  string
	Requests []Request
	Counts   map[Operation]int
}

// count returns how many times the operation came before, and counts this one.
func (h *history) count(operation Operation) int {
	if h.Counts == nil {
		h.Counts = map[Operation]int{}
	}
	h.Counts[operation]++
	return h.Counts[operation] - 1
}

func (s *simulator) historyOf(outTradeNo string) *history {
	if s.histories[outTradeNo] == nil {
		s.histories[outTradeNo] = &history{}
	}
	return s.histories[outTradeNo]
}

// Tally counts what a simulator has seen and dealt since it started.
type Tally struct{ Calls, CallFaults, NoticeFaults int }

// Tally returns the counts so far.
func (s *simulator) Tally() Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally
}

// record needs the lock.
func (s *simulator) record(request Request) {
	s.tally.Calls++
	if request.Fault != NoFault {
		s.tally.CallFaults++
	}
	if s.options.NoRequestLog {
		return
	}
	past := s.historyOf(request.OutTradeNo)
	past.Requests = append(past.Requests, request)
	if number := request.Agreement; number != "" && number != request.OutTradeNo {
		s.historyOf(number).Requests = append(s.historyOf(number).Requests, request)
	}
}

// Requests returns every request for a number, oldest first, lost and refused ones too.
func (s *simulator) Requests(outTradeNo string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if past := s.histories[outTradeNo]; past != nil {
		return slices.Clone(past.Requests)
	}
	return nil
}

// OnRequest sets the hook called just before and just after a request is carried out, ahead of
// the reply. It may block, and may call the simulator. A request that a fault keeps from being
// carried out does not reach it. Nil removes it.
func (s *simulator) OnRequest(hook func(Request, Stage)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}
