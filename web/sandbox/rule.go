package sandbox

import (
	"fmt"
	"slices"
	"time"
)

// Rule scripts faults. The oldest rule that matches and has a fault left wins; then the Plan.
type Rule struct {
	// Subject and OutTradeNo choose the orders; empty matches all. A number's subject is
	// remembered from its charge, even a lost one, or from the opening of its link.
	Subject, OutTradeNo string
	// Operation chooses the requests; empty matches all.
	Operation Operation
	// Faults are used up one per matching request.
	Faults []Fault
	// Forever repeats the last of Faults until the rule is removed.
	Forever bool
	// Notice strikes every notification of the matching orders until the rule is removed.
	Notice NoticeFault
	// Delay is the wait of LandLate (default 5 s) and of a Late notification (default 1 min).
	Delay time.Duration
	// RetryAfter is what a 429 asks for (default 2 s), rounded up to whole seconds.
	RetryAfter time.Duration
	// RetryAfterAsDate sends Retry-After as a date on the clock rather than as seconds.
	RetryAfterAsDate bool
}

type activeRule struct {
	Rule
	used int
}

// Inject adds a rule and returns the function that removes it. It panics on a fault that is not
// one of this package's constants, since a test that injects nothing would pass for no reason.
func (s *simulator) Inject(rule Rule) (remove func()) {
	for _, fault := range rule.Faults {
		if _, known := effects[fault]; !known {
			panic(fmt.Sprintf("sandbox: unknown fault %q", fault))
		}
	}
	if rule.Notice != NoNoticeFault && !slices.Contains(plannedNoticeFaults, rule.Notice) {
		panic(fmt.Sprintf("sandbox: unknown notification fault %q", rule.Notice))
	}
	rule.Faults = slices.Clone(rule.Faults)
	active := &activeRule{Rule: rule}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, active)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rules = slices.DeleteFunc(s.rules, func(other *activeRule) bool { return other == active })
	}
}

func (r Rule) covers(outTradeNo, subject string) bool {
	return (r.OutTradeNo == "" || r.OutTradeNo == outTradeNo) && (r.Subject == "" || r.Subject == subject)
}

func (r *activeRule) take(request Request) (fault Fault, taken bool) {
	covered := r.covers(request.OutTradeNo, request.Subject) || r.covers(request.Agreement, request.Subject)
	matches := covered && (r.Operation == "" || r.Operation == request.Operation)
	if !matches || r.used == len(r.Faults) {
		return NoFault, false
	}
	fault = r.Faults[r.used]
	if !r.Forever || r.used < len(r.Faults)-1 {
		r.used++
	}
	return fault, true
}

// callFault also returns the rule behind the fault, which is zero for a planned one.
func (s *simulator) callFault(request Request) (Fault, Rule) {
	nth := s.historyOf(request.OutTradeNo).count(request.Operation)
	for _, rule := range s.rules {
		if fault, taken := rule.take(request); taken {
			return fault, rule.Rule
		}
	}
	return s.plan.callFault(s.plan.key(request.OutTradeNo, request.Subject), request.Operation, nth), Rule{}
}

func (s *simulator) noticeFault(outTradeNo string) (NoticeFault, Rule) {
	past := s.historyOf(outTradeNo)
	nth := past.count(notifying)
	for _, rule := range s.rules {
		if rule.Notice != NoNoticeFault && rule.covers(outTradeNo, past.Subject) {
			return rule.Notice, rule.Rule
		}
	}
	return s.plan.noticeFault(s.plan.key(outTradeNo, past.Subject), nth), Rule{}
}
