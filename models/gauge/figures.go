package gauge

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"payonce/models/account"
	"payonce/models/gateway"
)

// cell is the rows of one measure that share a place, a step and a band of durations.
type cell struct {
	place Place
	step  int
	// band is negative for rows with no duration.
	band    int
	count   int64
	oldest  time.Time
	slowest time.Duration
}

// Figures is counts that can be split and summed.
type Figures map[Measure][]cell

// Count is the number of a measure's records.
func (f Figures) Count(measure Measure) (count int64) {
	for _, each := range f[measure] {
		count += each.count
	}
	return count
}

// Age is how long the oldest of a standing measure's records has waited, or zero.
func (f Figures) Age(measure Measure, now time.Time) (age time.Duration) {
	for _, each := range f[measure] {
		age = max(age, now.Sub(each.oldest))
	}
	return age
}

// Fraction is a rate's two counts. It has no value if Whole is zero.
type Fraction struct{ Part, Whole int64 }

// Ratio is from 0 to 1.
func (f Fraction) Ratio() float64 { return float64(f.Part) / float64(max(f.Whole, 1)) }

// Rate works out a rate.
func (f Figures) Rate(rate Rate) Fraction {
	fraction := Fraction{Part: f.Count(rate.Part())}
	for _, measure := range fractions[rate].whole {
		fraction.Whole += f.Count(measure)
	}
	return fraction
}

// Latency is a time within which this share of the calls ended: that of the slowest call in the quantile's band.
func (f Figures) Latency(measure Measure, quantile float64) (within time.Duration, known bool) {
	var timed int64
	bands := map[int]cell{}
	for _, each := range f[measure] {
		if each.band >= 0 {
			timed += each.count
			bands[each.band] = cell{count: bands[each.band].count + each.count, slowest: max(bands[each.band].slowest, each.slowest)}
		}
	}
	rank := int64(math.Ceil(quantile * float64(timed)))
	for _, band := range slices.Sorted(maps.Keys(bands)) {
		if rank -= bands[band].count; rank <= 0 {
			return bands[band].slowest, true
		}
	}
	return 0, false
}

func split[Key comparable](f Figures, measures []Measure, key func(cell) Key) map[Key]Figures {
	parts := map[Key]Figures{}
	for _, measure := range measures {
		for _, each := range f[measure] {
			at := key(each)
			if parts[at] == nil {
				parts[at] = Figures{}
			}
			parts[at][measure] = append(parts[at][measure], each)
		}
	}
	return parts
}

// Row is the figures of one place.
type Row struct {
	Place
	MerchantName string
	Figures
}

// Reading is every figure at one moment.
type Reading struct {
	Figures
	At    time.Time
	Steps []Window

	names     map[account.MerchantID]string
	channels  []Place
	providers []Place
}

// Window is the whole of the steps.
func (r *Reading) Window() Window { return Window{r.Steps[0].Since, r.Steps[len(r.Steps)-1].Until} }

// ByStep splits the figures by their index in Steps.
func (r *Reading) ByStep() map[int]Figures {
	return split(r.Figures, slices.DeleteFunc(Measures(), Measure.Standing), func(c cell) int { return c.step })
}

// ByOperation has a row for each channel's charges, and for each other operation that was called.
func (r *Reading) ByOperation() []Row {
	charges := slices.Clone(r.channels)
	for i := range charges {
		charges[i].Operation = gateway.Charge
	}
	return r.rows(charges, AttemptList)
}

// ByChannel has a row of orders, notifications and discrepancies for each channel.
func (r *Reading) ByChannel() []Row { return r.rows(r.channels, ChannelLists...) }

// ByProvider has a row for each model provider.
func (r *Reading) ByProvider() []Row { return r.rows(r.providers, ModelCallList) }

// ByMerchant has a row of webhooks for each merchant.
func (r *Reading) ByMerchant() []Row {
	var merchants []Place
	for id := range r.names {
		merchants = append(merchants, Place{Merchant: id})
	}
	return r.rows(merchants, WebhookList)
}

// rows includes the known places that have no records, so that silence shows as zero.
func (r *Reading) rows(known []Place, lists ...List) (rows []Row) {
	parts := split(r.Figures, Measures(lists...), func(c cell) Place { return c.place })
	for _, place := range known {
		if parts[place] == nil {
			parts[place] = Figures{}
		}
	}
	for place, figures := range parts {
		rows = append(rows, Row{place, r.names[place.Merchant], figures})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.MerchantName, b.MerchantName), cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Operation, b.Operation))
	})
	return rows
}
