package store

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"payonce/migrations"
)

// migrationLock is the advisory lock under which processes that start together take turns.
const migrationLock = 0x7061796f6e6365

func (db *DB) migrate(ctx context.Context) (err error) {
	guard, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Close(ctx)) }()
	if err := LockSchema(ctx, guard); err != nil {
		return err
	}
	if err := db.refuseNewer(ctx); err != nil {
		return err
	}

	schema, err := goose.NewProvider(goose.DialectPostgres, db.pool, migrations.Files)
	if err != nil {
		return err
	}
	if _, err := schema.Up(ctx); err != nil {
		return err
	}
	jobs, err := rivermigrate.New(riverdatabasesql.New(db.pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = jobs.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
