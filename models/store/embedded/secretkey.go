//go:build unix

package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"payonce/models/secret"
)

// SecretKey returns the data folder's master key, generating it on first use.
// Its file is readable only by the user who runs PayOnce, and only a rotation replaces it.
func SecretKey(dataDir string) (secret.Key, error) { return keyAt(KeyPath(dataDir)) }

func keyAt(path string) (secret.Key, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := generateKey(path); err != nil {
			return secret.Key{}, fmt.Errorf("generate %s: %w", path, err)
		}
	}
	return ReadKey(path)
}

// ReadKey reads a key's file, and generates nothing.
func ReadKey(path string) (secret.Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return secret.Key{}, err
	}
	key, err := secret.ParseKey(string(text))
	if err != nil {
		return secret.Key{}, fmt.Errorf("%s is damaged; put your copy of it back: it %w", path, err)
	}
	return key, nil
}

// generateKey links a complete file into place, so of several that race one wins and none sees half a key.
func generateKey(path string) error {
	dataDir := filepath.Dir(path)
	if err := os.MkdirAll(dataDir, privateFolder); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dataDir, ".secret-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = fmt.Fprintln(draft, secret.NewKey().Hex())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(dataDir)
}
