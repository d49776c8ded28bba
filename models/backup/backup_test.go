package backup

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/recovery"
	"payonce/models/secret"
	"payonce/models/store"
	"payonce/models/store/embedded"
	"payonce/models/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func completed(t testing.TB, archive []byte, manifest Manifest) []byte {
	file := bytes.NewBuffer(bytes.Clone(archive))
	require.NoError(t, manifest.appendTo(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(archive), file}))
	return file.Bytes()
}

func readBytes(content []byte) (*File, error) {
	return read(bytes.NewReader(content), int64(len(content)))
}

func TestABackupIsPrivateReplacesNothingAndIsRestoredWholeOrNotAtAll(t *testing.T) {
	ctx, source, target, key := t.Context(), storetest.URL(t), storetest.EmptyURL(t), secret.NewKey()
	path := filepath.Join(t.TempDir(), "backup")
	_, err := Take(ctx, source, path, time.Now())
	require.ErrorIs(t, err, ErrNoData)
	conn, err := store.Connect(ctx, source)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "INSERT INTO installation (key_check) VALUES ($1)", key.Check())
	require.NoError(t, err)

	manifest, err := Take(ctx, source, path, time.Now())
	require.NoError(t, err)
	assert.Equal(t, key.ID(), manifest.KeyID)
	_, err = Take(ctx, source, path, time.Now())
	require.ErrorContains(t, err, "never replaces")
	written, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, written, 1)
	info, err := written[0].Info()
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())

	content, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := readBytes(content)
	require.NoError(t, err)
	require.ErrorIs(t, file.Restore(ctx, source), ErrNotEmpty)

	failsLate, err := readBytes(completed(t, content[:len(content)-manifestBytes-100], *manifest))
	require.NoError(t, err)
	require.ErrorContains(t, failsLate.Restore(ctx, target), "can be run again")
	require.NoError(t, file.Restore(ctx, target))
	restored, err := store.Connect(ctx, target)
	require.NoError(t, err)
	defer restored.Close(ctx)
	var marked time.Time
	require.NoError(t, restored.QueryRow(ctx, "SELECT taken_at FROM "+recovery.MarkTable+", installation").Scan(&marked))
	assert.True(t, marked.Equal(manifest.TakenAt))
}

func TestAFileThatCannotBeTrustedIsRefusedByName(t *testing.T) {
	whole := completed(t, []byte(archiveMark+" rows"), Manifest{DumpMajor: 15})
	for words, content := range map[string][]byte{
		"is not a backup": []byte("order,amount\n"),
		"is cut short":    whole[:len(whole)-1],
		"is damaged":      bytes.Replace(whole, []byte("rows"), []byte("rats"), 1),
		"checksum":        bytes.Replace(whole, []byte(":15,"), []byte(":14,"), 1),
		"a newer PayOnce": completed(t, []byte(archiveMark), Manifest{Schema: store.Schema{Tables: 9999}}),
	} {
		path := filepath.Join(t.TempDir(), "backup")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		opened, err := os.Open(path)
		require.NoError(t, err)
		_, err = Read(opened)
		assert.ErrorContains(t, err, words)
		require.NoError(t, opened.Close())
	}
}

func FuzzOnlyAnUnchangedArchiveIsRead(f *testing.F) {
	const archive = archiveMark + " rows"
	f.Add(completed(f, []byte(archive), Manifest{DumpMajor: 15}))
	f.Add([]byte(archiveMark))
	f.Fuzz(func(t *testing.T, content []byte) {
		if file, err := readBytes(content); err == nil {
			assert.Equal(t, []any{archive, 15}, []any{string(content[:file.archive.Size()]), file.DumpMajor})
		}
	})
}

func TestNoPasswordIsOnACommandLine(t *testing.T) {
	t.Setenv("PAYONCE_SECRET_KEY", "the key")
	for _, url := range []string{
		"postgres://u:hush%2F1@db.example/pay?sslmode=require&default_query_exec_mode=exec",
		"postgres://u@db.example/pay?password=hush%2F1&sslmode=require",
	} {
		prepared, err := command(t.Context(), embedded.Tool{Path: "/pg_dump"}, url)
		require.NoError(t, err)
		assert.Equal(t, []string{"/pg_dump", "--no-password", "--dbname=postgres://u@db.example/pay?sslmode=require"}, prepared.Args)
		assert.Contains(t, prepared.Env, "PGPASSWORD=hush/1")
		assert.NotContains(t, strings.Join(prepared.Env, " "), "the key")
	}
	_, err := command(t.Context(), embedded.Tool{}, "host=db.example password=hush")
	assert.ErrorIs(t, err, store.ErrBadURL)
}

func TestAToolThatIsAbsentOrTooOldIsNamedWithItsPackage(t *testing.T) {
	_, err := embedded.FindTool(t.Context(), "pg_dump", 999)
	assert.Regexp(t, `pg_dump is of version \d+: install the package postgresql-client-999`, err)
	_, err = embedded.FindTool(t.Context(), "pg_absent", 15)
	assert.ErrorContains(t, err, "none is installed")
}

func TestADatabaseOfANewerSchemaIsRefusedUntouched(t *testing.T) {
	// In each, the other half is behind, and would be migrated if nothing were refused first.
	for _, statements := range []string{
		"INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true); DELETE FROM river_migration WHERE version > 5",
		"INSERT INTO river_migration (line, version) VALUES ('main', 9999); DROP TABLE goose_db_version",
	} {
		ctx, url := t.Context(), storetest.URL(t)
		conn, err := store.Connect(ctx, url)
		require.NoError(t, err)
		_, err = conn.Exec(ctx, statements)
		require.NoError(t, err)
		before, err := store.SchemaOf(ctx, conn)
		require.NoError(t, err)

		_, err = store.Open(ctx, url, 2)
		require.ErrorIs(t, err, store.ErrNewerSchema)
		assert.ErrorContains(t, err, "Run the newer release")
		after, err := store.SchemaOf(ctx, conn)
		require.NoError(t, err)
		assert.Equal(t, before, after)
		require.NoError(t, conn.Close(ctx))
	}
}
