//go:build unix

package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

const (
	privateFolder = 0o700
	privateFile   = 0o600

	superuser    = "payonce"
	databaseName = "payonce"
	// port only numbers the socket: there is no TCP listener.
	port       = "5432"
	socketName = ".s.PGSQL." + port
)

// folder is the database's part of the data folder. It is private to the user who runs PayOnce, which
// keeps everyone else from the socket and so lets the server trust whoever connects.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) cluster() string { return f.path("data") }

// prepare makes the cluster ready to start, creating it if need be, and returns the programs that suit it.
func (f folder) prepare(ctx context.Context, held lock, kind lifetime, log *slog.Logger) (Binaries, error) {
	if _, err := os.Lstat(f.cluster()); errors.Is(err, fs.ErrNotExist) {
		return f.create(ctx, held, kind, log)
	}
	version, err := os.ReadFile(filepath.Join(f.cluster(), "PG_VERSION"))
	if err != nil {
		return "", fmt.Errorf("%s is left as it is, since it does not read as a PostgreSQL cluster: %w", f.cluster(), err)
	}
	runner, err := accountFor(f.cluster())
	if err != nil {
		return "", err
	}
	binaries, err := obtainBinaries(ctx, runner, Major(strings.TrimSpace(string(version))), log)
	if err != nil {
		return "", fmt.Errorf("%s is left as it is; it needs the version that wrote it: %w. To move to another version, "+
			"run `payonce backup` with that one, then `payonce restore` into a new folder", f.cluster(), err)
	}
	return binaries, f.removeStalePIDFiles()
}

// create builds the cluster under another name, so that an interrupted attempt is never taken for data.
func (f folder) create(ctx context.Context, held lock, kind lifetime, log *slog.Logger) (Binaries, error) {
	runner, err := defaultAccount()
	if err != nil {
		return "", err
	}
	binaries, err := obtainBinaries(ctx, runner, AnyMajor, log)
	if err != nil {
		return "", err
	}
	log.InfoContext(ctx, "creating the embedded database", "folder", f.cluster())
	draft, err := f.openDraft(runner)
	if err != nil {
		return "", err
	}
	defer draft.Close()

	initdb := runner.clusterCommand(ctx, draft, held, binaries.Path("initdb"), "--username="+superuser,
		"--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject", "--data-checksums")
	if kind == disposable {
		initdb.Args = append(initdb.Args, "--no-sync")
	}
	if _, err := run(initdb); err != nil {
		return "", err
	}
	single := runner.clusterCommand(ctx, draft, held, binaries.Path("postgres"), "--single", "--exit_on_error=on")
	single.Args = append(append(single.Args, kind.settings()...), "postgres")
	single.Stdin = strings.NewReader("CREATE DATABASE " + databaseName + "\n")
	if _, err := run(single); err != nil {
		return "", err
	}
	if err := os.Rename(draft.Name(), f.cluster()); err != nil {
		return "", err
	}
	return binaries, errors.Join(syncFolder(string(f)), syncFolder(filepath.Dir(string(f))))
}

func (f folder) openDraft(runner account) (*os.File, error) {
	draft := f.path("data.new")
	if err := os.RemoveAll(draft); err != nil {
		return nil, err
	}
	if err := os.Mkdir(draft, privateFolder); err != nil {
		return nil, err
	}
	if err := runner.own(draft); err != nil {
		return nil, err
	}
	return os.Open(draft)
}

// removeStalePIDFiles forgets a killed server of ours, which the server lock proves to be gone.
// PostgreSQL would refuse to start if its process number lived on, reused or as a zombie.
// The files of a server that someone started by hand name the cluster otherwise, and stay.
func (f folder) removeStalePIDFiles() error {
	for _, name := range []string{"postmaster.pid", socketName + ".lock"} {
		path := filepath.Join(f.cluster(), name)
		content, err := os.ReadFile(path)
		if err == nil && (len(content) == 0 || strings.Contains(string(content), "\n"+inheritedCluster+"\n")) {
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func syncFolder(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}
