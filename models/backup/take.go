package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"payonce/models/recovery"
	"payonce/models/rekey"
	"payonce/models/store"
	"payonce/models/store/embedded"
)

// ErrNoData is the refusal to back up a database that was never used, which is most likely not the one that was meant.
var ErrNoData = errors.New("this database holds no PayOnce data: check PAYONCE_DATABASE_URL or PAYONCE_DATA_DIR")

// Take writes a backup to a new file that only its owner can read. It only reads the database, which may be in use.
func Take(ctx context.Context, databaseURL, path string, now time.Time) (*Manifest, error) {
	errTaken := fmt.Errorf("%s exists, and a backup never replaces a file: choose another name", path)
	if _, err := os.Lstat(path); err == nil {
		return nil, errTaken
	}
	manifest, serverMajor, err := describe(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	tool, err := embedded.FindTool(ctx, "pg_dump", serverMajor)
	if err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	draft, err := os.CreateTemp(folder.Name(), ".payonce-backup-*.partial")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	if err := run(ctx, tool, databaseURL, nil, "--format=custom", "--file="+draft.Name()); err != nil {
		return nil, err
	}
	if after, _, err := describe(ctx, databaseURL); err != nil || after != manifest {
		return nil, cmp.Or(err, errors.New("the secret key or the schema changed during the backup: take it again"))
	}
	manifest.TakenAt, manifest.DumpMajor = now.UTC().Truncate(time.Second), tool.Major
	if err := cmp.Or(manifest.appendTo(draft), draft.Sync()); err != nil {
		return nil, err
	}
	// Unlike a rename, a link fails if the name has been taken meanwhile.
	if err := os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
		return nil, errTaken
	} else if err != nil {
		return nil, err
	}
	return &manifest, folder.Sync()
}

func describe(ctx context.Context, databaseURL string) (manifest Manifest, serverMajor int, err error) {
	conn, err := store.Connect(ctx, databaseURL)
	if err != nil {
		return manifest, 0, err
	}
	defer conn.Close(ctx)
	if manifest.KeyID, err = rekey.InForce(ctx, conn); err != nil || manifest.KeyID == "" {
		return manifest, 0, cmp.Or(err, ErrNoData)
	}
	if marked, err := store.HasTable(ctx, conn, recovery.MarkTable); marked || err != nil {
		return manifest, 0, cmp.Or(err, errors.New("this database has not been opened since it was restored: run `payonce recovery` first"))
	}
	if manifest.Schema, err = store.SchemaOf(ctx, conn); err != nil {
		return manifest, 0, err
	}
	err = conn.QueryRow(ctx, "SELECT current_setting('server_version_num')::integer / 10000", pgx.QueryExecModeSimpleProtocol).Scan(&serverMajor)
	return manifest, serverMajor, err
}
