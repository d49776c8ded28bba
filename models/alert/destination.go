package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/secret"
	"payonce/models/store"
)

// The audited acts.
const (
	ActionAdd    audit.Action = "alert.add"
	ActionRemove audit.Action = "alert.remove"
	ActionTest   audit.Action = "alert.test"
)

const (
	settingsPurpose secret.Purpose = "alert destination"

	maxNameLength   = 64
	maxSecretLength = 200
	maxReasonLength = 500
)

var errNoDestination = problem.New(problem.NotFound, "there is no alert destination of that name")

// Language is the language of a destination's messages.
type Language string

// The languages.
const (
	Chinese Language = "zh-CN"
	English Language = "en"
)

// DestinationID identifies a destination.
type DestinationID int64

// Destination is a robot or an endpoint that is told of every merchant's alerts.
type Destination struct {
	ID             DestinationID `json:"-"`
	Name           string        `json:"name"`
	Medium         Medium        `json:"kind"`
	Language       Language      `json:"language"`
	Signed         bool          `json:"signed"`
	SealedSettings secret.Sealed `json:"-"`
	CreatedAt      time.Time     `json:"created_at"`
}

// TableName implements GORM's naming hook.
func (Destination) TableName() string { return "alert_destinations" }

// Settings are a destination's secrets. A robot's URL is one: whoever has it can post.
type Settings struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// Plan is a destination to add.
type Plan struct {
	Name     string
	Medium   Medium
	Language Language
	Settings
}

func (p Plan) check() error {
	err := cmp.Or(
		input.Identifier("name", p.Name, maxNameLength),
		input.Expect(slices.Contains(Media, p.Medium), "kind", "must be dingtalk, feishu, wecom or webhook"),
		input.Expect(p.Language == Chinese || p.Language == English, "language", "must be zh-CN or en"),
		input.WebURL("url", p.URL),
	)
	if err != nil || p.Secret == "" {
		return err
	}
	_, unusable := standardwebhooks.NewWebhook(p.Secret)
	return cmp.Or(
		input.Identifier("secret", p.Secret, maxSecretLength),
		input.Expect(p.Medium != WeCom, "secret", "is not used by WeCom, whose key is in the URL"),
		input.Expect(p.Medium != Webhook || unusable == nil, "secret", "must be base64, such as `openssl rand -base64 32` prints"),
	)
}

// Add stores a destination, and sends nothing. The next evaluation tells it of whatever is firing.
func (s *Service) Add(ctx context.Context, change account.Change, plan Plan) (*Destination, error) {
	if err := plan.check(); err != nil {
		return nil, err
	}
	settings, err := json.Marshal(plan.Settings)
	if err != nil {
		return nil, err
	}
	added := &Destination{
		Name: plan.Name, Medium: plan.Medium, Language: plan.Language, Signed: plan.Secret != "",
		SealedSettings: s.Key.Seal(settingsPurpose, settings), CreatedAt: s.Clock.Now(),
	}
	err = s.DB.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.Create(added).Error; err != nil {
			return err
		}
		return s.record(tx, change, ActionAdd, added, string(added.Language))
	})
	if store.Violates(err, "alert_destinations_name_key") {
		return nil, problem.New(problem.Invalid, "there is already an alert destination of that name; remove it first, or choose another")
	}
	return added, err
}

// Destinations lists them by name.
func (s *Service) Destinations(ctx context.Context) (all []Destination, err error) {
	err = s.DB.With(ctx).Order("name").Find(&all).Error
	return all, err
}

// Remove forgets a destination and the messages that wait for it. What it was sent stays on record.
func (s *Service) Remove(ctx context.Context, change account.Change, name string) error {
	return s.DB.Transact(ctx, func(tx *store.Tx) error {
		gone, err := store.One[Destination](tx.Raw("SELECT * FROM alert_destinations WHERE name = ? FOR UPDATE", input.Mended(name)), errNoDestination)
		if err != nil {
			return err
		}
		tx.LaterSQL("DELETE FROM alert_messages WHERE destination_id = $1 AND outcome = 'waiting'", gone.ID)
		tx.LaterSQL("DELETE FROM alert_destinations WHERE id = $1", gone.ID)
		return s.record(tx, change, ActionRemove, gone, string(gone.Language))
	})
}

// SendTest posts one message, and does not try again. failure is empty if it was accepted.
func (s *Service) SendTest(ctx context.Context, by audit.Actor, name string) (failure string, err error) {
	to, err := store.One[Destination](s.DB.With(ctx).Where("name = ?", input.Mended(name)), errNoDestination)
	if err != nil {
		return "", err
	}
	failure = s.post(ctx, to, "test_"+strings.ToLower(rand.Text()), Notice{News: Test})
	return failure, s.DB.Transact(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return s.record(tx, account.Change{By: by}, ActionTest, to, cmp.Or(failure, "accepted"))
	})
}

func (s *Service) record(tx *store.Tx, change account.Change, action audit.Action, to *Destination, detail string) error {
	if change.Reason != "" {
		if err := input.Line("reason", change.Reason, maxReasonLength); err != nil {
			return err
		}
	}
	return audit.Record(tx, audit.Entry{
		At: s.Clock.Now(), Actor: change.By, Action: action, Target: to.Name, Detail: string(to.Medium) + ": " + detail, Reason: change.Reason,
	})
}
