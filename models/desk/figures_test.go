package desk

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/gauge"
)

// BenchmarkDashboard reads a million orders, made over 30 days.
func BenchmarkDashboard(b *testing.B) {
	const month = 30 * 24 * time.Hour
	d := bulkDesk(b, 1_000_000, month/1_000_000)
	require.NoError(b, d.db.With(b.Context()).Exec("VACUUM ANALYZE").Error)
	gauges := gauge.NewService(d.db, clock.NewManual(clock.Day("2026-01-01").Start().Add(month)), slog.Default())
	for _, span := range gauge.Spans {
		var reading *gauge.Reading
		b.Run(string(span), func(b *testing.B) {
			for b.Loop() {
				var err error
				reading, err = gauges.Read(b.Context(), span)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(reading.Count(gauge.Orders)), "orders")
		})
		b.Run(string(span)+" links", func(b *testing.B) {
			for b.Loop() {
				for _, measure := range gauge.Measures(gauge.OrderList) {
					_, err := d.Orders(b.Context(), OrderFilter{Figure: gauge.Pick{Measure: measure, Window: reading.Window()}}, Cursor{})
					require.NoError(b, err)
				}
				for _, measure := range gauge.Measures(gauge.AttemptList) {
					_, err := d.Attempts(b.Context(), AttemptFilter{Figure: gauge.Pick{Measure: measure, Window: reading.Window()}}, Cursor{})
					require.NoError(b, err)
				}
			}
		})
	}
}
