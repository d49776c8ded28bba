// Package embedded runs a private PostgreSQL server in PayOnce's data folder.
//
// Any number of commands may have one folder open, and the server belongs to none of them. The first
// starts a keeper, a second run of its own executable, whose child is postgres. The keeper stops
// postgres when the last command has closed the folder or died, and postgres goes if the keeper is killed.
//
// The data folder holds:
//
//	secret.key             the generated master key
//	secret.key.*           the keys before it, and the next during a rotation
//	postgres/data/         the cluster and its socket
//	postgres/postgres.log  the server's log, beside one older file
//	postgres/*.lock        the locks by which the processes agree
package embedded

import (
	"fmt"
	"path/filepath"

	"payonce/models/secret"
)

// KeyPath is the file of the data folder's master key.
func KeyPath(dataDir string) string { return filepath.Join(dataDir, "secret.key") }

// RetiredKeyPath is where a replaced key is kept, for the backups that were taken under it.
func RetiredKeyPath(dataDir string, id secret.KeyID) string {
	return fmt.Sprintf("%s.retired-%s", KeyPath(dataDir), id)
}

// Major is a major version of PostgreSQL, as a cluster's PG_VERSION file gives it.
type Major string

// AnyMajor asks FindBinaries for the newest version.
const AnyMajor Major = ""

// Binaries is a folder of PostgreSQL's server programs.
type Binaries string

// Path returns the place of one program, such as "pgbench".
func (b Binaries) Path(program string) string { return filepath.Join(string(b), program) }
