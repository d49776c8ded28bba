package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/web/apptest"
	"payonce/web/drill"
)

// A drill passes no PAYONCE_ variable on, so its servers know their part by their arguments.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		_ = os.Setenv(asCommand, "1")
	}
}

func TestASmallDrillPassesAndTouchesNothingElse(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	i := installation{t, []string{
		"TMPDIR=" + scratch, "PAYONCE_DATA_DIR=" + filepath.Join(scratch, "real"), "PAYONCE_DATABASE_URL=not a URL", "PAYONCE_CLOCK_SKEW=0s",
	}}
	var report drill.Report
	require.NoError(t, json.Unmarshal([]byte(i.run("drill", "--seed", "1", "--orders", "40", "--kills", "1", "--json")), &report))

	assert.True(t, report.OK)
	assert.Zero(t, report.Errors)
	assert.Equal(t, []int{40, 1, 1, 1}, []int{report.Orders, report.Kills, report.DatabaseRestarts, report.Outages})
	assert.Greater(t, report.Faults, 20)
	assert.Zero(t, report.Unpaid)
	assert.Positive(t, report.Refunds)
	assert.Positive(t, report.ModelCalls)
	assert.GreaterOrEqual(t, report.PaymentsByKind[drill.Subscription], 2, "a first payment and a renewal")
	assert.Positive(t, report.Contrast.ChargedTwice)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestADrillRefusesBadFlags(t *testing.T) {
	for want, command := range map[string]drillCommand{
		"--orders": {Orders: 0}, "--faults": {Orders: 1, Faults: 30}, "--kills": {Orders: 1, Kills: -1},
	} {
		assert.ErrorContains(t, command.Run(t.Context(), &settings{}), want)
	}
}

func TestAnInterruptedDrillLeavesNothing(t *testing.T) {
	apptest.OnlyIfLong(t, "several drills")
	t.Parallel()
	scratch := t.TempDir()
	command := installation{t, []string{"TMPDIR=" + scratch}}.command("drill", "--orders", "100000")
	progress, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	var last string
	interrupted := false
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if last = lines.Text(); !interrupted && strings.Contains(last, "of 100000 orders") {
			interrupted = true
			require.NoError(t, command.Process.Signal(os.Interrupt))
		}
	}
	require.Error(t, command.Wait())
	assert.Contains(t, last, "interrupted")
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// withoutGuard builds payonce with one text of one file replaced.
func withoutGuard(t *testing.T, file, guard, replacement string) (executable string) {
	original, err := filepath.Abs(filepath.Join("..", "..", file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), guard), "the guard has moved")
	i := installation{t: t}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: i.file(strings.Replace(string(source), guard, replacement, 1))}})
	require.NoError(t, err)
	executable = filepath.Join(t.TempDir(), "payonce")
	output, err := exec.Command("go", "build", "-ldflags=-w", "-overlay", i.file(string(overlay)), "-o", executable, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return executable
}

func TestTheDrillFailsWhenAGuardIsRemoved(t *testing.T) {
	apptest.OnlyIfLong(t, "several drills")
	for name, c := range map[string]struct {
		file, guard, replacement string
		column                   func(drill.Errors) int
	}{
		"one open order in a scene": {
			"migrations/00004_payments.sql", "CREATE UNIQUE INDEX orders_one_open_per_scene", "CREATE INDEX orders_one_open_per_scene",
			func(e drill.Errors) int { return e.ChargedTwice },
		},
		"one grant for an order": {
			"migrations/00005_ledger.sql", "CREATE UNIQUE INDEX ledger_entries_one_grant", "CREATE INDEX ledger_entries_one_grant",
			func(e drill.Errors) int { return e.WrongGrants },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := exec.Command(withoutGuard(t, c.file, c.guard, c.replacement), "drill", "--seed", "1", "--orders", "300", "--kills", "1", "--json")
			printed, err := command.Output()
			require.Error(t, err)
			assert.Equal(t, 1, command.ProcessState.ExitCode())
			var report drill.Report
			require.NoError(t, json.Unmarshal(printed, &report))
			assert.False(t, report.OK)
			assert.Positive(t, c.column(report.Errors))
			t.Logf("%+v", report.Errors)
		})
	}
}
