//go:build unix

package embedded

import (
	"errors"
	"io/fs"
	"os"

	"payonce/models/secret"
)

// A rotation stores the next key, commits, and only then puts that key in place.
// So whenever it is cut off, one of the two files opens the data.

func nextKeyPath(dataDir string) string { return KeyPath(dataDir) + ".next" }

// NextKey returns the key that a rotation is to move to, generating it if need be.
func NextKey(dataDir string) (secret.Key, error) { return keyAt(nextKeyPath(dataDir)) }

// SettleKey ends a rotation by putting the next key in place, if there is one and the database is sealed with it.
func SettleKey(dataDir string, inForce func(secret.Key) (bool, error)) error {
	next, err := ReadKey(nextKeyPath(dataDir))
	if err != nil {
		return unless(err, fs.ErrNotExist)
	}
	if committed, err := inForce(next); !committed {
		return err
	}
	old, err := ReadKey(KeyPath(dataDir))
	if err != nil || old == next {
		return err
	}
	// Another process may be taking the same two steps.
	if err := unless(os.Link(KeyPath(dataDir), RetiredKeyPath(dataDir, old.ID())), fs.ErrExist); err != nil {
		return err
	}
	if err := unless(os.Rename(nextKeyPath(dataDir), KeyPath(dataDir)), fs.ErrNotExist); err != nil {
		return err
	}
	return syncFolder(dataDir)
}

func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
