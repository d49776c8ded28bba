//go:build unix

package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	oldestMajor = 14
	// rootDownloads is outside root's home, where the database user could not run a program.
	rootDownloads  = "/var/cache/payonce"
	publicFolder   = 0o755
	orUseYourOwnDB = "or set PAYONCE_DATABASE_URL to a server of your own"
)

var downloadable = map[Major]embeddedpostgres.PostgresVersion{
	AnyMajor: embeddedpostgres.V18,
	"18":     embeddedpostgres.V18,
	"17":     embeddedpostgres.V17,
	"16":     embeddedpostgres.V16,
	"15":     embeddedpostgres.V15,
}

// FindBinaries returns the installed server programs of one major version, or the newest with AnyMajor.
// It looks on the path and in the usual places, and downloads nothing.
func FindBinaries(ctx context.Context, major Major) (Binaries, error) {
	runner, err := defaultAccount()
	if err != nil {
		return "", err
	}
	if found, ok := installed(ctx, runner)[major]; ok {
		return found, nil
	}
	return "", errNotInstalled(major)
}

// installed lists the versions that the account is able to run.
func installed(ctx context.Context, runner account) map[Major]Binaries {
	found, newest := map[Major]Binaries{}, 0
	for _, place := range places() {
		binaries, number := inspect(ctx, runner, place)
		major := Major(strconv.Itoa(number))
		if number < oldestMajor || found[major] != "" {
			continue
		}
		found[major] = binaries
		if number > newest {
			found[AnyMajor], newest = binaries, number
		}
	}
	return found
}

// inspect returns the server that a folder holds or links to, and its major version: zero if there is none.
func inspect(ctx context.Context, runner account, place string) (Binaries, int) {
	initdb, err := filepath.EvalSymlinks(filepath.Join(place, "initdb"))
	if err != nil || !filepath.IsAbs(initdb) {
		return "", 0
	}
	binaries := Binaries(filepath.Dir(initdb))
	output, err := run(runner.command(ctx, binaries.Path("postgres"), "--version"))
	if err != nil {
		return "", 0
	}
	return binaries, majorIn(output)
}

// obtainBinaries prefers an installed server. It goes to the network only when there is none at all.
func obtainBinaries(ctx context.Context, runner account, major Major, log *slog.Logger) (Binaries, error) {
	versions := installed(ctx, runner)
	if found, ok := versions[major]; ok {
		return found, nil
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	version, ok := downloadable[major]
	if !ok {
		return "", errNotInstalled(major)
	}
	provider := embeddedpostgres.DownloadProvider{Offline: len(versions) > 0}
	if !provider.Offline {
		log.InfoContext(ctx, "PostgreSQL is not installed; using a copy that is downloaded once", "version", version)
	}
	fetched, err := download(ctx, provider, version)
	if err != nil {
		return "", fmt.Errorf("%w (no downloaded copy either: %w)", errNotInstalled(major), err)
	}
	return fetched, nil
}

func download(ctx context.Context, provider embeddedpostgres.DownloadProvider, version embeddedpostgres.PostgresVersion) (Binaries, error) {
	root := os.Geteuid() == 0
	if root {
		provider.CacheDir = rootDownloads
	}
	fetched, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	if root {
		// The provider makes these two folders private to whoever downloads.
		err = errors.Join(os.Chmod(rootDownloads, publicFolder), os.Chmod(filepath.Dir(fetched.Dir), publicFolder))
	}
	return Binaries(filepath.Join(fetched.Dir, "bin")), errors.Join(err, fetched.Release())
}

func errNotInstalled(major Major) error {
	if major == AnyMajor {
		return fmt.Errorf("no PostgreSQL server of version %d or later is installed: install the package postgresql "+
			"(apt, apk, brew) or postgresql-server (dnf), %s", oldestMajor, orUseYourOwnDB)
	}
	return fmt.Errorf("PostgreSQL %[1]s is not installed: install the package postgresql-%[1]s (apt), "+
		"postgresql%[1]s-server (dnf) or postgresql@%[1]s (brew), %[2]s", major, orUseYourOwnDB)
}
