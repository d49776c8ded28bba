package backup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"payonce/models/store"
	"payonce/models/store/embedded"
)

// libpqOptions are the parts of a URL's query that PostgreSQL's programs are given. They would refuse the driver's own.
var libpqOptions = []string{
	"host", "port", "user", "dbname", "options", "connect_timeout", "target_session_attrs", "service", "passfile",
	"sslmode", "sslrootcert", "sslcert", "sslkey", "sslsni", "sslnegotiation", "channel_binding", "krbsrvname",
}

// command prepares a program for a database. The password goes in its environment, since anyone can read a command line.
func command(ctx context.Context, tool embedded.Tool, databaseURL string, args ...string) (*exec.Cmd, error) {
	config, configErr := pgconn.ParseConfig(databaseURL)
	address, err := url.Parse(databaseURL)
	if configErr != nil || err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		return nil, store.ErrBadURL
	}
	if address.User != nil {
		address.User = url.User(address.User.Username())
	}
	options := address.Query()
	maps.DeleteFunc(options, func(name string, _ []string) bool { return !slices.Contains(libpqOptions, name) })
	// libpq does not read a plus as a space.
	address.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")

	prepared := exec.CommandContext(ctx, tool.Path, append(args, "--no-password", "--dbname="+address.String())...)
	prepared.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PAYONCE_") }),
		"PGPASSWORD="+config.Password)
	return prepared, nil
}

func run(ctx context.Context, tool embedded.Tool, databaseURL string, input io.Reader, args ...string) error {
	prepared, err := command(ctx, tool, databaseURL, args...)
	if err != nil {
		return err
	}
	prepared.Stdin = input
	if output, err := prepared.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool.Path, err, bytes.TrimSpace(output))
	}
	return nil
}
