package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"payonce/models/recovery"
	"payonce/models/store"
	"payonce/models/store/embedded"
)

// ErrNotEmpty is the refusal to restore over anything.
var ErrNotEmpty = errors.New("this database is not empty, and a restore never replaces data")

// Restore fills an empty database, in one transaction. Whichever process next opens it begins the recovery.
func (f *File) Restore(ctx context.Context, databaseURL string) error {
	tool, err := embedded.FindTool(ctx, "pg_restore", f.DumpMajor)
	if err != nil {
		return err
	}
	guard, err := store.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer guard.Close(ctx)
	if err := store.LockSchema(ctx, guard); err != nil {
		return err
	}
	conn, err := store.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var used bool
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename <> $1)",
		pgx.QueryExecModeSimpleProtocol, recovery.MarkTable).Scan(&used)
	if err != nil || used {
		return cmp.Or(err, ErrNotEmpty)
	}
	// The mark is committed first and outlives a failure, since a pg_restore that was cut off may yet have committed.
	if err := recovery.Mark(ctx, conn, f.TakenAt); err != nil {
		return err
	}
	err = run(ctx, tool, databaseURL, f.fromStart(), "--single-transaction", "--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces")
	if err != nil {
		return fmt.Errorf("the restore failed, and can be run again: %w", err)
	}
	// A dump holds no statistics, and the first queries would be planned blind.
	_, err = conn.Exec(ctx, "ANALYZE")
	return err
}
