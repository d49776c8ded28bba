//go:build unix

package embedded

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/secret"
)

func TestARotationThatWasCutOffLeavesTheKeyThatOpensTheData(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	old, err := SecretKey(dataDir)
	require.NoError(t, err)
	next, err := NextKey(dataDir)
	require.NoError(t, err)
	// Cut off before the commit, after it, and not at all.
	for _, inForce := range []secret.Key{old, next, next} {
		require.NoError(t, SettleKey(dataDir, func(key secret.Key) (bool, error) { return key == inForce, nil }))
		key, err := SecretKey(dataDir)
		require.NoError(t, err)
		assert.Equal(t, inForce, key)
	}
	retired, err := ReadKey(RetiredKeyPath(dataDir, old.ID()))
	require.NoError(t, err)
	assert.Equal(t, old, retired)
}
