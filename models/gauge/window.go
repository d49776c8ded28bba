package gauge

import (
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
)

// Span is how far back a reading looks.
type Span string

// The spans. Recent is that of /metrics.
const (
	Recent Span = "5m"
	Hour   Span = "1h"
	Day    Span = "24h"
	Week   Span = "7d"
)

// Spans lists every Span.
var Spans = []Span{Recent, Hour, Day, Week}

const (
	finestStep  = 10 * time.Second
	longestSpan = 7 * 24 * time.Hour
)

var shapes = map[Span]struct{ length, step time.Duration }{
	Recent: {5 * time.Minute, finestStep},
	Hour:   {time.Hour, 2 * time.Minute},
	Day:    {24 * time.Hour, time.Hour},
	Week:   {longestSpan, 6 * time.Hour},
}

// Window is from Since until just before Until.
type Window struct{ Since, Until time.Time }

// steps cuts the span at round times of the business day. The last step holds now.
func (s Span) steps(now time.Time) []Window {
	shape, midnight := shapes[s], clock.DayOf(now).Start()
	start := midnight.Add(now.Sub(midnight).Truncate(shape.step) + shape.step - shape.length)
	steps := make([]Window, shape.length/shape.step)
	for i := range steps {
		steps[i] = Window{start, start.Add(shape.step)}
		start = steps[i].Until
	}
	return steps
}

// Lane is the name of a merchant's channel, or of its model provider.
type Lane string

// Place is whose records are meant. A zero field matches all.
type Place struct {
	Merchant  account.MerchantID
	Lane      Lane
	Operation gateway.Operation
}

// Pick is the records behind one figure. Without a Measure it is no filter.
type Pick struct {
	Measure Measure
	Place
	Window
}

// Records returns a query of the ids that the records have in their list, and its named arguments.
func (p Pick) Records() (query string, args map[string]any) {
	defined := p.Measure.definition()
	s := defined.source
	merchant, lane := s.place()
	conditions := []string{s.where, "(" + defined.condition + ")"}
	add := func(wanted bool, condition string) {
		if wanted {
			conditions = append(conditions, condition)
		}
	}
	add(!s.standing && !p.Since.IsZero(), s.at+" >= @since")
	add(!s.standing && !p.Until.IsZero(), s.at+" < @until")
	add(p.Merchant != 0, merchant+" = @merchant")
	add(p.Lane != "", lane+" = @lane")
	add(p.Operation != "", s.operationOrNone()+" = @operation")
	return "SELECT " + s.record + " FROM " + s.from + " WHERE " + strings.Join(conditions, " AND "),
		map[string]any{"since": p.Since, "until": p.Until, "merchant": p.Merchant, "lane": p.Lane, "operation": p.Operation}
}
