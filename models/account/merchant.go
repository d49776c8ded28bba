package account

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	"payonce/models/audit"
	"payonce/models/input"
	"payonce/models/problem"
	"payonce/models/secret"
	"payonce/models/store"
)

// MaxNameLength bounds the name of a merchant, a key or a channel, in characters.
const MaxNameLength = 64

// The audited acts on merchants.
const (
	ActionAddMerchant    audit.Action = "merchant.add"
	ActionChangeMerchant audit.Action = "merchant.change"
)

// MerchantID identifies a merchant.
type MerchantID int64

// Merchant is one seller. Its orders, customers and balances are its own.
type Merchant struct {
	ID       MerchantID
	Name     string
	Identity []byte
	// NumberPrefix begins each of its gateway numbers, which tells them from other apps' in a shared bill.
	NumberPrefix        string
	Profile             `gorm:"embedded"`
	Limits              `gorm:"embedded"`
	SealedWebhookSecret secret.Sealed
	WebhookOverlaps     Overlaps `gorm:"serializer:json"`
	CreatedAt           time.Time
}

// Credentials are shown once, when the merchant is added.
type Credentials struct {
	Name          string `json:"name"`
	APIKey        string `json:"api_key"`
	WebhookSecret string `json:"webhook_secret"`
}

// Derive returns 52 capital letters and digits that depend only on the merchant's identity and the parts.
// Derived numbers come out the same after a database restore, and cannot be guessed.
func (m *Merchant) Derive(parts ...string) string {
	mac := hmac.New(sha256.New, m.Identity)
	for _, part := range parts {
		mac.Write(fmt.Appendf(nil, "%d:%s", len(part), part))
	}
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil))
}

// DeriveName is Derive for an id or a token: its first characters, in lower case.
func (m *Merchant) DeriveName(length int, parts ...string) string {
	return strings.ToLower(m.Derive(parts...)[:length])
}

// AddMerchant stores a merchant with its first API key, which has every scope.
func (d *Directory) AddMerchant(ctx context.Context, by audit.Actor, name string, profile Profile) (Credentials, error) {
	return d.Enrol(ctx, Change{By: by}, name, profile)
}

// Enrol is AddMerchant with a reason and a form.
func (d *Directory) Enrol(ctx context.Context, change Change, name string, profile Profile) (Credentials, error) {
	if err := cmp.Or(input.Identifier("name", name, MaxNameLength), profile.validate()); err != nil {
		return Credentials{}, err
	}
	identity := secret.NewKey()
	sealed, webhookSecret := d.newWebhookSecret()
	credentials := Credentials{Name: name, WebhookSecret: webhookSecret}
	err := d.transact(ctx, change, func(e edit) error {
		e.merchant = &Merchant{
			Name: name, Identity: identity[:], Profile: profile, Limits: DefaultLimits(), SealedWebhookSecret: sealed, CreatedAt: e.entry.At,
			// A letter comes first so that no spreadsheet reads the number as a quantity.
			NumberPrefix: "P" + rand.Text()[:7],
		}
		if err := e.Create(e.merchant).Error; err != nil {
			return err
		}
		if err := e.record(ActionAddMerchant, compare(Terms{Limits: DefaultLimits()}, e.merchant.Terms())); err != nil {
			return err
		}
		issued, err := e.addKey(defaultKeyLabel, AllScopes)
		credentials.APIKey = issued.Text
		return err
	})
	if store.Violates(err, "merchants_name_key") {
		return Credentials{}, &problem.Error{Code: problem.AlreadyExists, Field: "name", Message: fmt.Sprintf("a merchant named %q already exists", name)}
	}
	return credentials, err
}

// Merchant returns a merchant by id.
func (d *Directory) Merchant(ctx context.Context, id MerchantID) (*Merchant, error) {
	return d.merchants.get(id, func() (*Merchant, error) {
		var merchant Merchant
		return &merchant, d.db.With(ctx).Where("id = ?", id).Take(&merchant).Error
	})
}

// MerchantNamed returns a merchant by name.
func (d *Directory) MerchantNamed(ctx context.Context, name string) (*Merchant, error) {
	var merchant Merchant
	err := d.db.With(ctx).Where("name = ?", input.Mended(name)).Take(&merchant).Error
	if store.Missing(err) {
		return nil, problem.New(problem.NotFound, fmt.Sprintf("there is no merchant named %q", name))
	}
	return &merchant, err
}

// Merchants lists every merchant by name.
func (d *Directory) Merchants(ctx context.Context) ([]Merchant, error) {
	var merchants []Merchant
	err := d.db.With(ctx).Order("name").Find(&merchants).Error
	return merchants, err
}
