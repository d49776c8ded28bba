package alert

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/riverqueue/river"

	"payonce/models/store"
)

const (
	postTimeout = 8 * time.Second
	sendLease   = 30 * time.Second
	firstRetry  = 15 * time.Second
	maxRetryGap = 15 * time.Minute
	giveUpAfter = 24 * time.Hour
	// perMinute stays under the 20 messages that DingTalk and WeCom allow a robot.
	perMinute = 15
	// turnWait is the wait of a message that is behind another, or over perMinute.
	turnWait = 10 * time.Second
)

// News is what a message says of its alert.
type News string

// The news.
const (
	Firing    News = "firing"
	Recovered News = "recovered"
	// Test is about no alert.
	Test News = "test"
)

// Outcome is where a message stands.
type Outcome string

// The outcomes.
const (
	Waiting   Outcome = "waiting"
	Delivered Outcome = "delivered"
	GaveUp    Outcome = "gave_up"
)

// MessageID identifies a message.
type MessageID int64

// Message is one piece of news for one destination.
type Message struct {
	ID      MessageID
	AlertID ID
	// DestinationID is nil once the destination is removed.
	DestinationID *DestinationID
	Destination   string
	News          News
	Outcome       Outcome
	Tries         int
	// Failure is why the latest try failed.
	Failure          string
	CreatedAt, DueAt time.Time
	TriedAt          *time.Time
}

// TableName implements GORM's naming hook.
func (Message) TableName() string { return "alert_messages" }

type sendJob struct {
	MessageID MessageID `json:"message_id"`
}

func (sendJob) Kind() string { return "send_alert" }

// River's own attempts count only our failures, such as a lost database.
func (sendJob) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: math.MaxInt16} }

func (s *Service) work(ctx context.Context, job *river.Job[sendJob]) error {
	wait, err := s.send(ctx, job.Args.MessageID)
	if err != nil || wait == 0 {
		return err
	}
	return river.JobSnooze(wait)
}

// SendDue tries the messages that have been due for as long as late, which means that no worker is taking them.
func (s *Service) SendDue(ctx context.Context, late time.Duration) error {
	var ids []MessageID
	err := s.DB.With(ctx).Raw(`SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY destination_id ORDER BY id) AS place
		FROM alert_messages WHERE outcome = 'waiting' AND due_at <= ?) AS due WHERE place <= ? ORDER BY place, id`, s.Clock.Now().Add(-late), perMinute).Scan(&ids).Error
	for _, id := range ids {
		_, failure := s.send(ctx, id)
		err = errors.Join(err, failure)
	}
	return err
}

// send makes one try, if it is the message's turn. wait is zero once there is nothing more to do.
func (s *Service) send(ctx context.Context, id MessageID) (wait time.Duration, err error) {
	var message *Message
	var to *Destination
	var about Placed
	err = s.DB.Transact(ctx, func(tx *store.Tx) (err error) {
		to, err = store.One[Destination](tx.Raw(`SELECT * FROM alert_destinations
			WHERE id = (SELECT destination_id FROM alert_messages WHERE id = ?) FOR NO KEY UPDATE`, id), nil)
		if to == nil {
			return err
		}
		if message, wait, err = s.claim(tx, id); message == nil {
			return err
		}
		return tx.Raw(PlacedSQL+"WHERE alerts.id = ?", message.AlertID).Take(&about).Error
	})
	if err != nil || message == nil {
		return wait, err
	}

	// A try that has begun is finished and recorded even in a shutdown, or it would be made again.
	ctx = context.WithoutCancel(ctx)
	name := fmt.Sprintf("alert_%d_%d_%s", about.ID, about.FiredAt.Unix(), message.News)
	outcome, failure := Delivered, s.post(ctx, to, name, Notice{News: message.News, Placed: about})
	now := s.Clock.Now()
	if failure != "" {
		if outcome = GaveUp; now.Sub(message.CreatedAt) < giveUpAfter {
			outcome, wait = Waiting, min(firstRetry<<min(message.Tries-1, 10), maxRetryGap)
		}
		s.Log.Warn("alert not accepted", "alert", about.Kind, "destination", to.Name, "try", message.Tries, "outcome", outcome, "failure", failure)
	}
	return wait, s.DB.With(ctx).Exec("UPDATE alert_messages SET outcome = ?, failure = ?, due_at = ? WHERE id = ? AND outcome = 'waiting'",
		outcome, failure, now.Add(wait), id).Error
}

// claim leases a message under its destination's lock, or says how long it must wait.
// The news of one kind and subject keeps its order, so that the last word is the true one.
func (s *Service) claim(tx *store.Tx, id MessageID) (claimed *Message, wait time.Duration, err error) {
	message, err := store.One[Message](tx.Where("id = ? AND outcome = 'waiting'", id), nil)
	if message == nil {
		return nil, 0, err
	}
	now := s.Clock.Now()
	if message.DueAt.After(now) {
		return nil, message.DueAt.Sub(now), nil
	}
	leased := tx.Exec(`UPDATE alert_messages m SET tries = tries + 1, tried_at = ?, due_at = ? FROM alerts a WHERE m.id = ? AND a.id = m.alert_id
		AND (SELECT count(*) FROM alert_messages WHERE destination_id = m.destination_id AND tried_at > ?) < ?
		AND NOT EXISTS (SELECT FROM alert_messages earlier JOIN alerts its ON its.id = earlier.alert_id WHERE earlier.outcome = 'waiting'
			AND earlier.destination_id = m.destination_id AND earlier.id < m.id AND its.kind = a.kind AND its.subject = a.subject)`,
		now, now.Add(sendLease), id, now.Add(-time.Minute), perMinute)
	if leased.RowsAffected == 0 {
		return nil, turnWait, leased.Error
	}
	message.Tries++
	return message, 0, nil
}
