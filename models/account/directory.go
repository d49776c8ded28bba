// Package account holds merchants, their API keys, their channels and their model providers.
package account

import (
	"bytes"
	"context"
	"errors"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/secret"
	"payonce/models/store"
)

// ErrWrongKey means that the database's secrets were sealed with another key.
var ErrWrongKey = errors.New("is not the key that this database was set up with")

// Directory finds, adds and changes merchants, API keys and channels. Use it outside transactions.
type Directory struct {
	db        *store.DB
	key       secret.Key
	clock     clock.Clock
	transport *gateway.Transport

	merchants     cache[MerchantID, Merchant]
	apiKeys       cache[keyDigest, APIKey]
	channels      cache[ChannelID, Channel]
	channelsNamed cache[channelName, Channel]
	providers     cache[MerchantID, []Provider]
}

// NewDirectory binds the secret key to the database on first use, and refuses any other key afterwards.
func NewDirectory(ctx context.Context, db *store.DB, key secret.Key, clk clock.Clock, transport *gateway.Transport) (*Directory, error) {
	check := key.Check()
	if err := db.With(ctx).Exec("INSERT INTO installation (key_check) VALUES (?) ON CONFLICT DO NOTHING", secret.Sealed(check)).Error; err != nil {
		return nil, err
	}
	var stored struct{ KeyCheck []byte }
	if err := db.With(ctx).Table("installation").Take(&stored).Error; err != nil {
		return nil, err
	}
	if !bytes.Equal(stored.KeyCheck, check) {
		return nil, ErrWrongKey
	}
	return &Directory{
		db: db, key: key, clock: clk, transport: transport,
		merchants:     newCache[MerchantID, Merchant](),
		apiKeys:       newCache[keyDigest, APIKey](),
		channels:      newCache[ChannelID, Channel](),
		channelsNamed: newCache[channelName, Channel](),
		providers:     newCache[MerchantID, []Provider](),
	}, nil
}
