package embedded

import (
	"context"
	"errors"
	"log/slog"

	"payonce/models/secret"
)

var errUnsupported = errors.New("the embedded database does not run on Windows: set PAYONCE_DATABASE_URL to a PostgreSQL server")

// Server cannot be had on Windows.
type Server struct{}

// Open says to use a database URL.
func Open(context.Context, string, *slog.Logger) (*Server, error) { return nil, errUnsupported }

// OpenDisposable says to use a database URL.
func OpenDisposable(context.Context, *slog.Logger) (*Server, error) { return nil, errUnsupported }

// URL is empty.
func (*Server) URL() string { return "" }

// Close says to use a database URL.
func (*Server) Close() error { return errUnsupported }

// FindBinaries says to use a database URL.
func FindBinaries(context.Context, Major) (Binaries, error) { return "", errUnsupported }

// SecretKey says to use a database URL.
func SecretKey(string) (secret.Key, error) { return secret.Key{}, errUnsupported }

// ReadKey says to use a database URL.
func ReadKey(string) (secret.Key, error) { return secret.Key{}, errUnsupported }

// NextKey says to use a database URL.
func NextKey(string) (secret.Key, error) { return secret.Key{}, errUnsupported }

// SettleKey says to use a database URL.
func SettleKey(string, func(secret.Key) (bool, error)) error { return errUnsupported }
