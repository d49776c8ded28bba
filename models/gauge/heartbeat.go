package gauge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm/clause"
)

const (
	// BeatEvery is how often a part's latest beat is written.
	BeatEvery = 5 * time.Second
	// SilentAfter is the age at which a part counts as stuck or dead.
	SilentAfter = 30 * time.Second
	// goneAfter is how long a process that did not stop cleanly stays on show.
	goneAfter    = time.Hour
	writeTimeout = 2 * time.Second
)

// Part is one of a process's loops.
type Part string

// The parts.
const (
	Web    Part = "web"
	Engine Part = "engine"
	Jobs   Part = "jobs"
)

// Parts lists every Part.
var Parts = []Part{Web, Engine, Jobs}

// Process is one run of the program.
type Process struct {
	// ID is its process id with a random suffix, since containers all have the same one.
	ID        string `gorm:"column:process"`
	Host      string
	StartedAt time.Time
}

func thisProcess(now time.Time) Process {
	host, _ := os.Hostname() // it is only shown
	return Process{ID: fmt.Sprintf("%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:6])), Host: host, StartedAt: now}
}

// Heartbeat is when one part of one process last did its work.
type Heartbeat struct {
	Process `gorm:"embedded"`
	Part    Part
	BeatAt  time.Time
}

// Health is every heartbeat at one moment, the newest process first.
type Health struct {
	At    time.Time
	Beats []Heartbeat
}

// Age is the time since a beat.
func (h Health) Age(beat Heartbeat) time.Duration { return max(h.At.Sub(beat.BeatAt), 0) }

// Silent reports whether a beat is overdue.
func (h Health) Silent(beat Heartbeat) bool { return h.Age(beat) >= SilentAfter }

// Alive counts the processes in which a part is beating.
func (h Health) Alive(part Part) (alive int) {
	for _, beat := range h.Beats {
		if beat.Part == part && !h.Silent(beat) {
			alive++
		}
	}
	return alive
}

// Health reads the heartbeats.
func (s *Service) Health(ctx context.Context) (Health, error) {
	health := Health{At: s.clock.Now()}
	err := s.db.With(ctx).Order("started_at DESC, process, part").Find(&health.Beats).Error
	return health, err
}

// Heart is one part's beat. The part's own loop calls Beat, which never waits for the database.
type Heart struct {
	service *Service
	part    Part
	last    atomic.Pointer[time.Time]
	stop    context.CancelFunc
	writer  sync.WaitGroup
}

// StartHeart shows a part on the health page until Stop.
func (s *Service) StartHeart(ctx context.Context, part Part) *Heart {
	heart := &Heart{service: s, part: part}
	heart.Beat()
	ctx, heart.stop = context.WithCancel(context.WithoutCancel(ctx))
	heart.writer.Go(func() {
		for {
			heart.write(ctx, heart.save)
			select {
			case <-ctx.Done():
				heart.write(ctx, heart.remove)
				return
			case <-time.After(BeatEvery):
			}
		}
	})
	return heart
}

// Beat notes that the part has just done its work.
func (h *Heart) Beat() { h.last.Store(new(h.service.clock.Now())) }

// Stop takes the part off the health page.
func (h *Heart) Stop() {
	h.stop()
	h.writer.Wait()
}

// write is not cut short by Stop: a save that was, could land after the row's removal.
func (h *Heart) write(ctx context.Context, change func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if err := change(ctx); err != nil {
		h.service.log.Warn("write a heartbeat", "part", h.part, "error", err)
	}
	h.service.flushRepeats(ctx)
}

func (h *Heart) save(ctx context.Context) error {
	return h.service.db.With(ctx).Clauses(clause.OnConflict{
		Columns: []clause.Column{{Name: "process"}, {Name: "part"}}, DoUpdates: clause.AssignmentColumns([]string{"beat_at"}),
	}).Create(&Heartbeat{Process: h.service.self, Part: h.part, BeatAt: *h.last.Load()}).Error
}

func (h *Heart) remove(ctx context.Context) error {
	return h.service.db.With(ctx).Exec("DELETE FROM heartbeats WHERE process = ? AND part = ?", h.service.self.ID, h.part).Error
}

// Prune deletes the heartbeats of processes that are long gone, and the repeats that no span reaches.
func (s *Service) Prune(ctx context.Context) error {
	db, now := s.db.With(ctx), s.clock.Now()
	return errors.Join(
		db.Exec("DELETE FROM heartbeats WHERE process IN (SELECT process FROM heartbeats GROUP BY 1 HAVING max(beat_at) < ?)", now.Add(-goneAfter)).Error,
		db.Exec("DELETE FROM order_repeats WHERE at < ?", now.Add(-longestSpan)).Error,
	)
}
