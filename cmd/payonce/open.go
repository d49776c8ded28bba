package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/secret"
	"payonce/models/store"
	"payonce/models/store/embedded"
	"payonce/views/alerts"
)

var operator = audit.Actor{Kind: audit.Command}

// locate checks the settings, and names the embedded database's folder if it is needed.
func (s *settings) locate() error {
	if err := s.check(); err != nil || s.DatabaseURL != "" {
		return err
	}
	return s.defaultDataDir("payonce")
}

// withDatabase gives work the database's URL, and runs the embedded server meanwhile if need be. It migrates nothing.
func (s *settings) withDatabase(ctx context.Context, work func(url string) error) (err error) {
	if err := s.locate(); err != nil {
		return err
	}
	if s.DatabaseURL != "" {
		if err = work(s.DatabaseURL); errors.Is(err, store.ErrBadURL) {
			return badSetting("database-url", err)
		}
		return err
	}
	server, err := embedded.Open(ctx, s.DataDir, s.logger())
	if err != nil {
		return fmt.Errorf("start the embedded database in %s (PAYONCE_DATA_DIR): %w", s.DataDir, err)
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if err := s.settleKey(ctx, server.URL()); err != nil {
		return err
	}
	return work(server.URL())
}

// withApp opens the database, and brings it up to date, for as long as work runs.
func (s *settings) withApp(ctx context.Context, work func(*app.App) error) error {
	return s.withDatabase(ctx, func(url string) error { return s.withAppAt(ctx, url, work) })
}

func (s *settings) withAppAt(ctx context.Context, url string, work func(*app.App) error) (err error) {
	config := app.Config{
		DatabaseURL: url, Connections: s.DatabaseConnections, PublicURL: s.publicURL(),
		Payments: s.paymentPolicy(), Webhooks: s.webhookPolicy(), Renewals: s.Renewals.policy(), Breakers: s.Breakers.policy(),
		Alerts: s.Alerts.policy(), AlertWording: alerts.Wording,
		Clock: clock.System{}, Jitter: payment.RandomJitter, Log: s.logger(),
		Pooler: s.Deployment.DatabasePooler, Retention: s.Deployment.RetentionDays,
	}
	if s.SecretKey != "" {
		config.Key, err = secret.ParseKey(s.SecretKey)
	} else {
		config.Key, err = embedded.SecretKey(s.DataDir)
	}
	if err != nil {
		return err
	}

	a, err := app.Open(ctx, config)
	switch {
	case errors.Is(err, account.ErrWrongKey):
		return badSetting("secret-key", err)
	case errors.Is(err, store.ErrBadURL), errors.Is(err, store.ErrNewerSchema):
		return err
	case err != nil && s.DatabaseURL != "":
		return badSetting("database-url", fmt.Errorf("names a database that cannot be opened: %w", err))
	case err != nil:
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	return work(a)
}

// defaultDataDir fills in an unset data folder with a per-user one.
func (s *settings) defaultDataDir(name string) error {
	if s.DataDir != "" {
		return nil
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return badSetting("data-dir", fmt.Errorf("must be set: %w", err))
	}
	s.DataDir = filepath.Join(base, name)
	return nil
}

func (s *settings) logger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cmp.Or(s.LogLevel, "warn"))) // check has accepted it
	options := &slog.HandlerOptions{Level: level}
	if s.LogFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

// asFlag words a model's refusal of a field as a refusal of the flag of that name, if its message begins with the field.
func asFlag(err error) error {
	if refusal, ok := errors.AsType[*problem.Error](err); ok && strings.HasPrefix(refusal.Message, refusal.Field+" ") {
		return errors.New("--" + refusal.Message)
	}
	return err
}
