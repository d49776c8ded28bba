package apptest

import (
	"os"
	"testing"
)

// Long reports whether the tests that take minutes, or need further programs, were asked for.
func Long() bool { return os.Getenv("PAYONCE_LONG_TESTS") == "1" }

// OnlyIfLong skips such a test aloud.
func OnlyIfLong(t testing.TB, needs string) {
	t.Helper()
	if !Long() {
		t.Skip("set PAYONCE_LONG_TESTS=1 to run this; it needs " + needs)
	}
}
