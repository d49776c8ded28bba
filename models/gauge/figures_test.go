package gauge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"payonce/models/clock"
)

func TestStepsAreRoundAndEndWithNow(t *testing.T) {
	now := time.Date(2026, time.June, 17, 13, 1, 25, 0, clock.Business)
	for span, want := range map[Span]string{
		Recent: "2026-06-17 12:56:30", Hour: "2026-06-17 12:02:00", Day: "2026-06-16 14:00:00", Week: "2026-06-10 18:00:00",
	} {
		steps := span.steps(now.UTC())
		last := steps[len(steps)-1]
		assert.Equal(t, want, steps[0].Since.Format(time.DateTime), span)
		assert.True(t, !now.Before(last.Since) && now.Before(last.Until), span)
	}
}

func TestLatencyIsTheSlowestOfTheQuantilesBand(t *testing.T) {
	figures := Figures{Calls: {
		{band: 9, count: 45, slowest: 40}, {band: 20, count: 5, slowest: 8000}, {band: 9, count: 50, slowest: 45}, {band: -1, count: 900},
	}}
	for quantile, want := range map[float64]time.Duration{0.5: 45, 0.95: 45, 0.99: 8000} {
		got, _ := figures.Latency(Calls, quantile)
		assert.Equal(t, want, got, quantile)
	}
	_, known := figures.Latency(ModelTries, 0.5)
	assert.False(t, known)
}
