package metrics

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"payonce/models/app"
	"payonce/models/desk"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/views/msg"
)

var quantiles = []float64{0.5, 0.95, 0.99}

var latencies = map[gauge.Measure]string{gauge.Calls: "gateway", gauge.ModelTries: "model"}

// english words the help texts, which are the dashboard's own explanations.
var english = msg.WithLanguage(context.Background(), msg.English)

type samples []prometheus.Metric

func (s *samples) add(name, help string, value float64, labels prometheus.Labels) {
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc("payonce_"+name, help, nil, labels), prometheus.GaugeValue, value))
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func read(ctx context.Context, a *app.App) (samples, error) {
	reading, err := a.Gauges.Read(ctx, gauge.Recent)
	if err != nil {
		return nil, err
	}
	health, err := a.Gauges.Health(ctx)
	if err != nil {
		return nil, err
	}
	stops, err := a.Halts.Stops(ctx)
	if err != nil {
		return nil, err
	}
	breakers, err := desk.New(a.DB, a.Config.Clock).Breakers(ctx)
	if err != nil {
		return nil, err
	}
	var s samples
	s.addReading(reading)
	s.addHealth(health)
	s.addHalts(stops, breakers)
	return s, nil
}

func (s *samples) addReading(reading *gauge.Reading) {
	for _, row := range reading.ByOperation() {
		s.addRow(row, reading.At, prometheus.Labels{"channel": string(row.Lane), "operation": string(row.Operation)}, gauge.AttemptList)
	}
	for _, row := range reading.ByChannel() {
		s.addRow(row, reading.At, prometheus.Labels{"channel": string(row.Lane)}, gauge.ChannelLists...)
	}
	for _, row := range reading.ByProvider() {
		s.addRow(row, reading.At, prometheus.Labels{"provider": string(row.Lane)}, gauge.ModelCallList)
	}
	for _, row := range reading.ByMerchant() {
		s.addRow(row, reading.At, prometheus.Labels{}, gauge.WebhookList)
	}
}

func (s *samples) addRow(row gauge.Row, now time.Time, labels prometheus.Labels, lists ...gauge.List) {
	const recently = " Over the last five minutes."
	labels["merchant"] = row.MerchantName
	measures := gauge.Measures(lists...)
	for _, measure := range measures {
		name, help, count := string(measure), msg.T(english, msg.DetailOf(measure)), float64(row.Count(measure))
		if measure.Standing() {
			s.add(name, help, count, labels)
			s.add(name+"_oldest_age_seconds", "Age of the oldest in payonce_"+name+", or 0.", row.Age(measure, now).Seconds(), labels)
		} else {
			s.add("recent_"+name, help+recently, count, labels)
		}
		for _, quantile := range quantiles {
			if within, known := row.Latency(measure, quantile); known && latencies[measure] != "" {
				ranked := maps.Clone(labels)
				ranked["quantile"] = strconv.FormatFloat(quantile, 'g', -1, 64)
				s.add("recent_"+latencies[measure]+"_latency_seconds", "Time within which this share of the calls ended."+recently, within.Seconds(), ranked)
			}
		}
	}
	for _, rate := range gauge.Rates {
		if fraction := row.Rate(rate); fraction.Whole > 0 {
			s.add("recent_"+string(rate)+"_ratio", msg.T(english, msg.DetailOf(rate))+recently, fraction.Ratio(), labels)
		}
	}
}

func (s *samples) addHealth(health gauge.Health) {
	for _, beat := range health.Beats {
		s.add("heartbeat_age_seconds", "Time since this part of this process last did its work.", health.Age(beat).Seconds(),
			prometheus.Labels{"host": beat.Host, "process": beat.ID, "part": string(beat.Part)})
	}
	for _, part := range gauge.Parts {
		s.add("processes_alive", "Processes in which this part is beating.", float64(health.Alive(part)), prometheus.Labels{"part": string(part)})
	}
}

func (s *samples) addHalts(stops []halt.Stop, breakers []desk.BreakerRow) {
	for _, which := range halt.Switches {
		stopped := slices.ContainsFunc(stops, func(stop halt.Stop) bool { return stop.Switch == which })
		s.add("switch_stopped", "1 while this switch is stopped.", truth(stopped), prometheus.Labels{"switch": string(which)})
	}
	for _, breaker := range breakers {
		s.add("breaker_open", "1 while this breaker is open or trying. A closed one has no series.", 1,
			prometheus.Labels{"merchant": breaker.Merchant, "channel": breaker.Channel, "operation": string(breaker.Operation)})
	}
}
