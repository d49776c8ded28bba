package halt

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/problem"
)

// stoppedRetryAfter is a guess: only a person knows when a switch will be started.
const stoppedRetryAfter = 30 * time.Second

// Gate is what one call that moves money must pass.
type Gate struct {
	ChannelID account.ChannelID
	Operation gateway.Operation
	Switches  []Switch
}

// look returns the gate's refusal, and whether its breaker is trying.
func (s *Service) look(db *gorm.DB, gate Gate) (trying bool, err error) {
	var found []string
	err = db.Raw("SELECT switch FROM stops UNION ALL SELECT state FROM breakers WHERE id = ?", idOf(gate.ChannelID, gate.Operation)).Scan(&found).Error
	for _, which := range gate.Switches {
		if slices.Contains(found, string(which)) {
			return false, &problem.Error{Code: problem.Stopped, RetryAfter: stoppedRetryAfter, Message: fmt.Sprintf("staff have stopped %s for now", which)}
		}
	}
	if slices.Contains(found, string(Open)) {
		return false, s.errOpen()
	}
	return slices.Contains(found, string(Trying)), err
}

func (s *Service) errOpen() error {
	return &problem.Error{Code: problem.GatewayUnavailable, RetryAfter: s.Policy.ProbeEvery, Message: "the channel's gateway is not answering, so nothing is being sent to it"}
}

// Pass refuses a call that is held back. If the breaker is trying, the call becomes its trial until the lease ends.
// Call it last in the transaction that stores the attempt.
func (s *Service) Pass(db *gorm.DB, gate Gate, now time.Time, lease time.Duration) (trial bool, err error) {
	if trying, err := s.look(db, gate); !trying {
		return false, err
	}
	claimed := db.Exec(`UPDATE breakers SET trial_until = ? WHERE id = ? AND state = 'trying' AND (trial_until IS NULL OR trial_until <= ?)`,
		now.Add(lease), idOf(gate.ChannelID, gate.Operation), now)
	if claimed.Error == nil && claimed.RowsAffected == 0 {
		return false, s.errOpen()
	}
	return true, claimed.Error
}

// Troubled reports whether any of a channel's breakers stands.
func Troubled(db *gorm.DB, channel account.ChannelID) (troubled bool, err error) {
	err = db.Raw("SELECT EXISTS (SELECT FROM breakers WHERE channel_id = ?)", channel).Scan(&troubled).Error
	return troubled, err
}

// ClearSQL is a condition that holds while neither these switches nor the channel's breaker hold back a charge. channel is SQL.
func ClearSQL(channel string, switches ...Switch) string {
	names := make([]string, len(switches))
	for i, which := range switches {
		names[i] = "'" + string(which) + "'"
	}
	return "NOT EXISTS (SELECT FROM stops WHERE switch IN (" + strings.Join(names, ", ") + ")) AND NOT EXISTS (SELECT FROM breakers " +
		"WHERE breakers.channel_id = " + channel + " AND operation = 'charge' AND state = 'open')"
}
