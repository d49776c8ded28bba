package desk

import (
	"context"
	"time"

	"payonce/models/alert"
	"payonce/models/store"
)

// The most alerts that the page shows.
const (
	maxFiringAlerts = 500
	maxRecentAlerts = 50
)

// AlertRow is an alert and its messages.
type AlertRow struct {
	alert.Placed
	Messages []alert.Message
}

// AlertBoard is the alerts that are firing and those that recovered lately, newest first.
type AlertBoard struct {
	Firing, Recent []AlertRow
	Destinations   int
	// EvaluatedAt and VerifiedAt are nil until the first time.
	EvaluatedAt, VerifiedAt *time.Time
}

// Alerts reads the board.
func (d *Desk) Alerts(ctx context.Context) (AlertBoard, error) {
	return read(ctx, d, func(tx *store.Tx) (board AlertBoard, err error) {
		var watch struct {
			Destinations            int
			EvaluatedAt, VerifiedAt *time.Time
		}
		if err := tx.Raw("SELECT evaluated_at, verified_at, (SELECT count(*) FROM alert_destinations) AS destinations FROM alert_watch").Scan(&watch).Error; err != nil {
			return board, err
		}
		board.Destinations, board.EvaluatedAt, board.VerifiedAt = watch.Destinations, watch.EvaluatedAt, watch.VerifiedAt
		if board.Firing, err = alertRows(tx, "resolved_at IS NULL AND fired_at IS NOT NULL ORDER BY fired_at", maxFiringAlerts); err != nil {
			return board, err
		}
		board.Recent, err = alertRows(tx, "resolved_at IS NOT NULL ORDER BY resolved_at", maxRecentAlerts)
		return board, err
	})
}

func alertRows(tx *store.Tx, pick string, limit int) ([]AlertRow, error) {
	var alerts []alert.Placed
	if err := tx.Raw(alert.PlacedSQL+"WHERE "+pick+" DESC, alerts.id DESC LIMIT ?", limit).Scan(&alerts).Error; err != nil || len(alerts) == 0 {
		return nil, err
	}
	rows, ids, places := make([]AlertRow, len(alerts)), make([]alert.ID, len(alerts)), map[alert.ID]int{}
	for i, each := range alerts {
		rows[i].Placed, ids[i], places[each.ID] = each, each.ID, i
	}
	var messages []alert.Message
	err := tx.Where("alert_id IN ?", ids).Order("id").Find(&messages).Error
	for _, message := range messages {
		row := &rows[places[message.AlertID]]
		row.Messages = append(row.Messages, message)
	}
	return rows, err
}
