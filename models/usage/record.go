package usage

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/problem"
)

// Outcome is what became of one event of a request.
type Outcome string

// The outcomes.
const (
	Recorded  Outcome = "recorded"
	Duplicate Outcome = "duplicate"
	Conflict  Outcome = "conflict"
	Invalid   Outcome = "invalid"
)

// Result is the answer for one event.
type Result struct {
	ID      EventID `json:"id"`
	Status  Outcome `json:"status" enum:"recorded,duplicate,conflict,invalid" doc:"The first two mean that it is counted, once. The others change nothing."`
	Unrated bool    `json:"unrated,omitempty" doc:"Some of a newly recorded event has no price. That part is charged once a price covers it."`
	Field   string  `json:"field,omitempty"`
	Detail  string  `json:"detail,omitempty" doc:"Why it is invalid or a conflict."`
}

// Refused is the result of an event that is not recorded.
func Refused(id EventID, err error) Result {
	refusal, known := errors.AsType[*problem.Error](err)
	if !known {
		return Result{ID: id, Status: Invalid, Detail: "the database would not store this event; the server's log says why"}
	}
	result := Result{ID: id, Status: Invalid, Field: refusal.Field, Detail: refusal.Message}
	if refusal.Code == problem.IdempotencyConflict {
		result.Status = Conflict
	}
	return result
}

// recording is one valid event on its way to a commit.
type recording struct {
	entry  Entry
	counts []Count
	hold   HoldID
	// holdsBalance is set once the hold turns out to be on a balance that the event does not charge.
	holdsBalance *ledger.Key
	ratedBy      *priceList
	rating       Rating
	result       *Result
}

// Record counts each event once, and returns a result for each. When it returns they are durable, and in the balances.
// After an error any of them may have been recorded; sending them again is safe.
func (s *Service) Record(merchant account.MerchantID, events []Event) ([]Result, error) {
	now, prices := s.payments.Clock.Now(), s.prices.Load()
	results, recordings := make([]Result, len(events)), make([]recording, len(events))
	var operations byLane
	// An id that comes twice keeps to one lane, so that its first use is the one recorded.
	lanes := make(map[EventID]int, len(events))
	for i := range events {
		event := &events[i]
		quantities, err := event.Split()
		if err := cmp.Or(event.validate(now), err); err != nil {
			results[i] = Refused(event.ID, err)
			continue
		}
		counts := quantities.Counts()
		recordings[i] = recording{counts: counts, hold: event.HoldID, result: &results[i], entry: Entry{
			Holder: ledger.Holder{MerchantID: merchant, Customer: event.Customer}, EventID: event.ID, Kind: KindEvent, Model: event.Model,
			At: cmp.Or(event.Time, &now).Truncate(time.Microsecond), Digest: event.digest(counts), Quantities: quantities, Details: event.details(),
		}}
		// Rating here spares the writer.
		recordings[i].rate(prices)
		lane, repeated := lanes[event.ID]
		if len(events) <= maxQuick {
			// A few events are not worth two commits.
			lane = laneOf(events[0].Customer)
		} else if !repeated {
			lane = laneOf(event.Customer)
			lanes[event.ID] = lane
		}
		operations[lane] = append(operations[lane], &recordings[i])
	}
	return results, s.submit(operations)
}

func (r *recording) rate(prices *priceList) {
	if r.ratedBy != prices {
		r.ratedBy, r.rating = prices, prices.rate(r.entry.MerchantID, r.entry.Model, r.entry.At, r.counts, r.entry.Quantities.InputLength())
	}
}

func (r *recording) name() named[EventID] { return named[EventID]{r.entry.MerchantID, r.entry.EventID} }

func (r *recording) prepare(n *needs) {
	r.rate(n.prices)
	n.charges(r.entry.Holder, r.rating)
	n.events = append(n.events, r.name())
	if r.hold != "" {
		n.holds = append(n.holds, named[HoldID]{r.entry.MerchantID, r.hold})
	}
	if r.holdsBalance != nil {
		n.balances[*r.holdsBalance] = struct{}{}
	}
}

func (r *recording) apply(c *commit) error {
	id := r.entry.EventID
	if stored, seen := c.digests[r.name()]; seen {
		if *r.result = (Result{ID: id, Status: Duplicate}); !bytes.Equal(stored, r.entry.Digest) {
			r.refuse(problem.Conflict("id", "event"))
		}
		return nil
	}
	// Usage is a fact: it counts even if its hold has ended, or never came.
	switch hold := c.holds[named[HoldID]{r.entry.MerchantID, r.hold}]; {
	case hold == nil:
	case hold.Customer != r.entry.Customer:
		r.refuse(problem.InField("hold_id", "is another customer's hold"))
		return nil
	case hold.Status != Held:
	case c.accounts.Of(hold.Key) == nil:
		r.holdsBalance = &hold.Key
		return errStale
	default:
		hold.EventID = id
		c.end(hold, Settled)
	}
	c.digests[r.name()] = r.entry.Digest
	*r.result = Result{ID: id, Status: Recorded, Unrated: len(r.rating.Unrated) > 0}
	return c.enter(r.entry, r.rating, func(entry *Entry) error {
		c.accounts.Of(entry.Key()).MarkUsed()
		return c.spend(entry)
	})
}

func (r *recording) refuse(err error) { *r.result = Refused(r.entry.EventID, err) }
