package rekey

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/secret"
	"payonce/models/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestEverySealedColumnIsKnownAndRefusesARetiredKey(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t).With(t.Context())
	var known, sealed, inSchema, guarded []string
	for _, c := range columns {
		if known = append(known, c.table+"."+c.name); !c.overlaps {
			sealed = append(sealed, c.table+"."+c.name)
		}
	}
	require.NoError(t, db.Raw(`SELECT table_name || '.' || column_name FROM information_schema.columns
		WHERE table_schema = current_schema() AND column_name ~ 'sealed|overlap'`).Scan(&inSchema).Error)
	assert.ElementsMatch(t, inSchema, known)
	require.NoError(t, db.Raw(`SELECT tgrelid::regclass || '.' || replace(tgname, '_by_current_key', '') FROM pg_trigger
		WHERE tgfoid = 'refuse_retired_key'::regproc`).Scan(&guarded).Error)
	assert.ElementsMatch(t, sealed, guarded)
}

func TestARotationThatFailsAtItsLastStepChangesNothing(t *testing.T) {
	t.Parallel()
	db, old := storetest.Open(t), secret.NewKey()
	_, err := account.NewDirectory(t.Context(), db, old, clock.System{}, nil)
	require.NoError(t, err)
	errClosed := errors.New("standard output is closed")
	rotation := Rotation{Old: old, New: secret.NewKey(), By: audit.Actor{Kind: audit.Command}, BeforeCommit: func() error { return errClosed }}
	require.ErrorIs(t, rotation.Run(t.Context(), db), errClosed)

	rotation.BeforeCommit = nil
	require.NoError(t, rotation.Run(t.Context(), db))
	require.ErrorContains(t, rotation.Run(t.Context(), db), "just rotated")
	rotation.Old, rotation.New = rotation.New, old
	require.ErrorContains(t, rotation.Run(t.Context(), db), "never had")
}
