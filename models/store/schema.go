package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"payonce/migrations"
)

// ErrNewerSchema is the refusal of data that a later release has migrated.
var ErrNewerSchema = errors.New("a newer PayOnce wrote this data, and it is left untouched")

// Schema is how far a database has been migrated: its own tables, and River's.
type Schema struct {
	Tables int64 `json:"tables"`
	Jobs   int64 `json:"jobs"`
}

// Connect opens one connection, and migrates nothing.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, ErrBadURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	return pgx.ConnectConfig(ctx, config)
}

// HasTable reports whether a table is on the search path.
func HasTable(ctx context.Context, conn *pgx.Conn, table string) (has bool, err error) {
	err = conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", pgx.QueryExecModeSimpleProtocol, table).Scan(&has)
	return has, err
}

// SchemaOf reads a database's versions, which are zero in an empty one. It writes nothing.
func SchemaOf(ctx context.Context, conn *pgx.Conn) (schema Schema, err error) {
	read := func(table, column string, version *int64) error {
		if has, err := HasTable(ctx, conn, table); !has {
			return err
		}
		return conn.QueryRow(ctx, "SELECT coalesce(max("+column+"), 0) FROM "+table, pgx.QueryExecModeSimpleProtocol).Scan(version)
	}
	err = errors.Join(read("goose_db_version", "version_id", &schema.Tables), read("river_migration", "version", &schema.Jobs))
	return schema, err
}

func newestSchema() (newest Schema, err error) {
	names, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return newest, err
	}
	if newest.Tables, err = goose.NumericComponent(names[len(names)-1]); err != nil {
		return newest, err
	}
	jobs, err := rivermigrate.New(riverdatabasesql.New(nil), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return newest, err
	}
	versions := jobs.AllVersions()
	newest.Jobs = int64(versions[len(versions)-1].Version)
	return newest, nil
}

// Check refuses a schema that this release does not know.
func (s Schema) Check() error {
	known, err := newestSchema()
	if err != nil || (s.Tables <= known.Tables && s.Jobs <= known.Jobs) {
		return err
	}
	return fmt.Errorf("%w: its schema is version %d (jobs %d), and this release knows up to %d (jobs %d). "+
		"Run the newer release, or restore a backup from before the upgrade into an empty database",
		ErrNewerSchema, s.Tables, s.Jobs, known.Tables, known.Jobs)
}

// LockSchema keeps every other process from starting on the database, until the connection is closed.
// The lock is a transaction's, so it ends with the process and suits PgBouncer.
func LockSchema(ctx context.Context, guard *pgx.Conn) error {
	if _, err := guard.Exec(ctx, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return err
	}
	_, err := guard.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", pgx.QueryExecModeSimpleProtocol, migrationLock)
	return err
}

// refuseNewer reads on a connection of its own: a transaction left open on these tables would block their migration.
func (db *DB) refuseNewer(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	schema, err := SchemaOf(ctx, conn)
	if err != nil {
		return err
	}
	return schema.Check()
}
