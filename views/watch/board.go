// Package watch is the dashboard and the health page.
package watch

import (
	"context"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/models/ledger"
	"payonce/views/msg"
	"payonce/views/ui"
)

// The pages.
const (
	DashboardPath = "/dashboard"
	HealthPath    = "/health"
)

const (
	median = 0.5
	tail   = 0.95
)

// Board is all that the dashboard shows. Merchant is zero for all of Merchants.
type Board struct {
	*gauge.Reading
	Span      gauge.Span
	Merchant  account.MerchantID
	Merchants []account.Merchant
	Health    gauge.Health
	Stops     []halt.Stop
	Breakers  []desk.BreakerRow
}

func (b Board) merchantOptions() (options []ui.Option) {
	for _, merchant := range b.Merchants {
		options = append(options, ui.Option{Value: strconv.FormatInt(int64(merchant.ID), 10), Label: merchant.Name})
	}
	return options
}

// figure is one number in words, with the link to its records.
type figure struct {
	// id is the measure or rate.
	id string
	// text is empty if there is nothing to work it out from.
	text, note, href string
	tone             ui.Tone
}

// gauger is one sort of figure, which can be worked out for any row.
type gauger struct {
	title, about msg.ID
	of           func(context.Context, Board, gauge.Row) figure
}

func (b Board) whole() gauge.Row {
	return gauge.Row{Place: gauge.Place{Merchant: b.Merchant}, Figures: b.Figures}
}

func (b Board) link(measure gauge.Measure, row gauge.Row) string {
	return ui.FigureLink(gauge.Pick{Measure: measure, Place: row.Place, Window: b.Window()})
}

func count(measure gauge.Measure) gauger {
	return gauger{msg.Of(measure), msg.DetailOf(measure), func(ctx context.Context, b Board, row gauge.Row) figure {
		shown := figure{id: string(measure), text: ui.Whole(row.Count(measure)), href: b.link(measure, row)}
		if measure.Standing() && row.Count(measure) > 0 {
			shown.tone, shown.note = ui.Warn, msg.Fill(ctx, "dashboard.oldest", msg.Args{"Age": age(ctx, row.Age(measure, b.At))})
		}
		return shown
	}}
}

func rate(rate gauge.Rate) gauger {
	return gauger{msg.Of(rate), msg.DetailOf(rate), func(_ context.Context, b Board, row gauge.Row) figure {
		fraction := row.Rate(rate)
		if fraction.Whole == 0 {
			return figure{id: string(rate) + "_ratio"}
		}
		return figure{
			id: string(rate) + "_ratio", text: percent(fraction).StringFixed(1) + "%", href: b.link(rate.Part(), row),
			note: ui.Whole(fraction.Part) + " / " + ui.Whole(fraction.Whole),
		}
	}}
}

// percent rounds nothing to none or to all.
func percent(fraction gauge.Fraction) decimal.Decimal {
	share := 100 * fraction.Ratio()
	if fraction.Part > 0 && fraction.Part < fraction.Whole {
		share = min(max(share, 0.1), 99.9)
	}
	return decimal.NewFromFloat(share).Round(1)
}

func latency(measure gauge.Measure) gauger {
	return gauger{"dashboard.latency", "dashboard.latency_about", func(ctx context.Context, b Board, row gauge.Row) figure {
		shown := figure{id: string(measure) + "_latency"}
		if slow, known := row.Latency(measure, tail); known {
			usual, _ := row.Latency(measure, median)
			shown.text, shown.href = ui.Elapsed(slow), b.link(measure, row)
			shown.note = msg.Fill(ctx, "dashboard.median", msg.Args{"Took": ui.Elapsed(usual)})
		}
		return shown
	}}
}

func age(ctx context.Context, age time.Duration) string {
	in := func(id msg.ID, unit time.Duration) string {
		return msg.Fill(ctx, id, msg.Args{"Count": strconv.Itoa(int(age / unit))})
	}
	switch {
	case age < 2*time.Minute:
		return in("dashboard.seconds", time.Second)
	case age < 2*time.Hour:
		return in("dashboard.minutes", time.Minute)
	case age < 48*time.Hour:
		return in("dashboard.hours", time.Hour)
	}
	return in("dashboard.days", 24*time.Hour)
}

var (
	waiting = []gauger{count(gauge.Unconfirmed), count(gauge.Undelivered), count(gauge.Discrepancies), count(gauge.Webhooks)}
	paying  = []gauger{
		count(gauge.Orders), rate(gauge.SuccessRate), rate(gauge.RepeatRate), count(gauge.ByQuery),
		count(gauge.ByBill), count(gauge.Notices), rate(gauge.DuplicateRate), count(gauge.RejectedNotices),
	}
	paidByChannel = []gauger{
		count(gauge.Orders), rate(gauge.SuccessRate), rate(gauge.RepeatRate), count(gauge.ByQuery), count(gauge.ByBill), rate(gauge.DuplicateRate),
		count(gauge.Unconfirmed), count(gauge.Undelivered), count(gauge.Discrepancies),
	}
	calling   = []gauger{count(gauge.Calls), rate(gauge.TimeoutRate), rate(gauge.UnansweredRate), rate(gauge.RetryRate), latency(gauge.Calls)}
	modelling = []gauger{
		count(gauge.ModelCalls), rate(gauge.ModelFailureRate), rate(gauge.ModelTimeoutRate), rate(gauge.ModelRetryRate),
		latency(gauge.ModelTries), count(gauge.UnknownUsage),
	}
)

// series draws the steps of the span.
type series struct {
	Board
	steps map[int]gauge.Figures
}

func (s series) chart(title msg.ID, unit ledger.Unit, measure gauge.Measure, value func(gauge.Figures) decimal.Decimal) ui.Chart {
	tick := "15:04"
	switch s.Span {
	case gauge.Recent:
		tick = time.TimeOnly
	case gauge.Week:
		tick = "01-02"
	default:
	}
	chart := ui.Chart{Title: title, Unit: unit}
	for i, step := range s.Steps {
		chart.Bars = append(chart.Bars, ui.Bar{
			Label: ui.Stamp(step.Since), Tick: step.Since.Format(tick), Value: value(s.steps[i]),
			Href: ui.FigureLink(gauge.Pick{Measure: measure, Place: s.whole().Place, Window: step}),
		})
	}
	return chart
}

func (s series) counts(measure gauge.Measure) ui.Chart {
	return s.chart(msg.Of(measure), "", measure, func(f gauge.Figures) decimal.Decimal { return decimal.NewFromInt(f.Count(measure)) })
}

func (s series) rates(rate gauge.Rate) ui.Chart {
	return s.chart(msg.Of(rate), "%", rate.Part(), func(f gauge.Figures) decimal.Decimal { return percent(f.Rate(rate)) })
}

func (s series) latencies(measure gauge.Measure) ui.Chart {
	return s.chart("dashboard.latency", "ms", measure, func(f gauge.Figures) decimal.Decimal {
		within, _ := f.Latency(measure, tail)
		return decimal.NewFromInt(within.Milliseconds())
	})
}
