package sandbox

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
)

// Plan deals faults at random. Each is a pure function of the seed, the order number, the
// operation and how many such requests came before, so a run replays in any goroutine order.
// The zero Plan deals none.
type Plan struct {
	Seed uint64
	// CallFaultRate and NoticeFaultRate are shares, from 0 to 1.
	CallFaultRate, NoticeFaultRate float64
	// BySubject deals by an order's subject where it has one, so a seed replays though the numbers differ.
	BySubject bool
}

// Reordering these changes what every seed means.
var (
	plannedFaults = []Fault{
		LoseRequest, LoseReply, LandLate, ResetBefore, ResetAfter,
		Status408Before, Status408After, Status429Before, Status429After,
		Status500Before, Status500After, Status502Before, Status502After, Status503Before, Status503After,
		SystemErrorBefore, SystemErrorAfter, RateLimited, BadSignature,
	}
	plannedNoticeFaults = []NoticeFault{Lost, Repeated, Late, Early, OutOfOrder}
)

// SetPlan replaces the plan from the next request on.
func (s *simulator) SetPlan(plan Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plan = plan
}

func (p Plan) key(outTradeNo, subject string) string {
	if p.BySubject && subject != "" {
		return subject
	}
	return outTradeNo
}

func (p Plan) callFault(outTradeNo string, operation Operation, nth int) Fault {
	return deal(plannedFaults, p.CallFaultRate, p.dice(outTradeNo, operation, nth))
}

func (p Plan) noticeFault(outTradeNo string, nth int) NoticeFault {
	return deal(plannedNoticeFaults, p.NoticeFaultRate, p.dice(outTradeNo, notifying, nth))
}

func (p Plan) dice(outTradeNo string, operation Operation, nth int) *rand.Rand {
	seed := sha256.Sum256(fmt.Appendf(nil, "%d %q %s %d", p.Seed, outTradeNo, operation, nth))
	return rand.New(rand.NewChaCha8(seed))
}

func deal[F Fault | NoticeFault | ModelFault](faults []F, rate float64, dice *rand.Rand) F {
	if dice.Float64() >= rate {
		return ""
	}
	return faults[dice.IntN(len(faults))]
}
