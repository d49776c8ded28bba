package gauge

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/store"
)

// bandEdges are in milliseconds. Counting by band needs no sort, and lets any places and steps be summed.
const bandEdges = `'{1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 7000,
	10000, 15000, 20000, 30000, 50000, 70000, 100000, 150000, 200000, 300000, 500000}'::bigint[]`

// Service reads the figures, and writes what only this process knows: its heartbeats and the repeats that it met.
type Service struct {
	db    *store.DB
	clock clock.Clock
	log   *slog.Logger
	self  Process
	// longReads keeps a room full of people watching an outage from taking the database's connections.
	longReads *semaphore.Weighted

	mu      sync.Mutex
	repeats map[repeat]int64
}

// NewService returns the service.
func NewService(db *store.DB, clk clock.Clock, log *slog.Logger) *Service {
	return &Service{db: db, clock: clk, log: log, self: thisProcess(clk.Now()), longReads: semaphore.NewWeighted(1), repeats: map[repeat]int64{}}
}

// Read returns every merchant's figures, from one snapshot.
func (s *Service) Read(ctx context.Context, span Span) (*Reading, error) {
	var merchants []account.Merchant
	if err := s.db.With(ctx).Select("id", "name").Find(&merchants).Error; err != nil {
		return nil, err
	}
	return s.ReadOf(ctx, span, merchants)
}

// ReadOf is Read for just these merchants.
func (s *Service) ReadOf(ctx context.Context, span Span, merchants []account.Merchant) (*Reading, error) {
	if span == Day || span == Week {
		if err := s.longReads.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.longReads.Release(1)
	}
	s.flushRepeats(ctx)
	now := s.clock.Now()
	reading := &Reading{Figures: Figures{}, At: now, Steps: span.steps(now), names: map[account.MerchantID]string{}}
	ids := make([]int64, len(merchants))
	for i, merchant := range merchants {
		ids[i], reading.names[merchant.ID] = int64(merchant.ID), merchant.Name
	}
	window := reading.Window()
	args := map[string]any{"merchants": store.Array(ids), "since": window.Since, "until": window.Until, "step": shapes[span].step.Seconds()}
	return reading, s.db.Snapshot(ctx, func(tx *store.Tx) error {
		// The planner expects a group for nearly every row, and would sort them all. No parallel worker takes a core from payments.
		err := tx.Exec(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true),
			set_config('enable_sort', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),
			set_config('work_mem', '32MB', true), set_config('statement_timeout', '10s', true)`).Error
		for table, places := range map[string]*[]Place{"channels": &reading.channels, "providers": &reading.providers} {
			if err == nil {
				err = tx.Raw("SELECT merchant_id AS merchant, name AS lane FROM "+table+" WHERE merchant_id = ANY (@merchants)", args).Scan(places).Error
			}
		}
		for source, shared := range bySource() {
			if err == nil {
				err = source.count(tx, shared, args, reading.Figures)
			}
		}
		return err
	})
}

func bySource() map[*source][]definition {
	shared := map[*source][]definition{}
	for _, each := range definitions {
		shared[each.source] = append(shared[each.source], each)
	}
	return shared
}

func (s source) tally(shared []definition) string {
	merchant, lane := s.place()
	step, within := "0", "true"
	if !s.standing {
		step = "floor(date_part('epoch', " + s.at + " - CAST(@since AS timestamptz)) / @step)::int"
		within = s.at + " >= @since AND " + s.at + " < @until"
	}
	counts := make([]string, len(shared))
	for i, each := range shared {
		counts[i] = fmt.Sprintf("coalesce(sum(%s) FILTER (WHERE %s), 0)::bigint", cmp.Or(s.weight, "1"), each.condition)
	}
	took := cmp.Or(s.took, "NULL::bigint")
	return fmt.Sprintf(`SELECT %[1]s, %[2]s, %[3]s, %[4]s, coalesce(width_bucket(%[5]s / 1000000, %[6]s), -1), min(%[7]s), coalesce(max(%[5]s), 0), %[8]s
		FROM %[9]s WHERE %[1]s = ANY (@merchants) AND %[10]s AND %[11]s GROUP BY 1, 2, 3, 4, 5`,
		merchant, lane, s.operationOrNone(), step, took, bandEdges, s.at, strings.Join(counts, ", "), s.from, s.where, within)
}

// count adds the measures that share a source to figures, in one pass over its rows.
func (s source) count(tx *store.Tx, shared []definition, args map[string]any, figures Figures) error {
	rows, err := tx.Raw(s.tally(shared), args).Rows()
	if err != nil {
		return fmt.Errorf("count %s: %w", shared[0].measure, err)
	}
	defer rows.Close()
	return collect(rows, shared, figures)
}

func collect(rows *sql.Rows, shared []definition, figures Figures) error {
	var (
		row     cell
		slowest int64
		counts  = make([]int64, len(shared))
	)
	columns := []any{&row.place.Merchant, &row.place.Lane, &row.place.Operation, &row.step, &row.band, &row.oldest, &slowest}
	for i := range counts {
		columns = append(columns, &counts[i])
	}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		for i, each := range shared {
			if row.count, row.slowest = counts[i], time.Duration(slowest); row.count > 0 {
				figures[each.measure] = append(figures[each.measure], row)
			}
		}
	}
	return rows.Err()
}
