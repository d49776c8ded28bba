package embedded

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// usualPlaces are where Debian, RPM, Homebrew, Postgres.app, Alpine and a source build put the server.
var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/libexec/postgresql*",
	"/usr/local/pgsql/bin",
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// places lists the path, then the usual places.
func places() []string {
	all := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range usualPlaces {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		all = append(all, matches...)
	}
	return all
}

// majorIn reads what --version printed. It is zero if that is not PostgreSQL's.
func majorIn(output []byte) (number int) {
	if version := versionLine.FindSubmatch(output); version != nil {
		number, _ = strconv.Atoi(string(version[1])) // the pattern admits only digits
	}
	return number
}

// Tool is one of PostgreSQL's client programs.
type Tool struct {
	Path  string
	Major int
}

// FindTool returns the oldest installed copy of a program that is of this major version or later.
// A newer one may write what the server cannot read.
func FindTool(ctx context.Context, program string, major int) (best Tool, err error) {
	found := "none is installed"
	for _, place := range places() {
		if !filepath.IsAbs(place) {
			continue
		}
		path := filepath.Join(place, program)
		output, _ := exec.CommandContext(ctx, path, "--version").Output() // most places have no such program
		switch tool := (Tool{path, majorIn(output)}); {
		case tool.Major == major:
			return tool, nil
		case tool.Major > major && (best.Path == "" || tool.Major < best.Major):
			best = tool
		case tool.Major > 0:
			found = fmt.Sprintf("%s is of version %d", path, tool.Major)
		}
	}
	if best.Path == "" {
		return best, fmt.Errorf("%[1]s of PostgreSQL %[2]d or later is needed, and %[3]s: install the package "+
			"postgresql-client-%[2]d (apt), postgresql%[2]d (dnf) or postgresql@%[2]d (brew)", program, major, found)
	}
	return best, nil
}
