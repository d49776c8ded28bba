//go:build linux

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestAFullDiskAcknowledgesNothingAndServiceResumesByItself(t *testing.T) {
	apptest.OnlyIfLong(t, "root, to mount a small disk")
	const diskBytes = 128 << 20
	disk, err := os.MkdirTemp("", "payonce-disk-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(disk)) })
	require.NoError(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=128m"))
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })

	s := siteOf(t, installation{t, []string{"PAYONCE_DATA_DIR=" + disk}}, "postgres:///payonce?user=payonce&host="+filepath.Join(disk, "postgres", "data"))
	var calls atomic.Int64
	s.alipay.OnRequest(func(sandbox.Request, sandbox.Stage) { calls.Add(1) })
	load := newTraffic(s, 1)
	load.merchant.Price(usage.InputTokens, "1", 1)
	load.begin(8)
	load.awaitOrders(100)

	// First the tables cannot grow. Then the write-ahead log cannot, which ends PostgreSQL.
	ballast := filepath.Join(disk, "ballast")
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, diskBytes), 0o600), syscall.ENOSPC)
	eventually(t, func() bool { return load.repeats.Load() > 100 })
	eventually(t, func() bool {
		_, _ = s.database.Exec(t.Context(), "SELECT pg_switch_wal(), pg_logical_emit_message(true, '', '')")
		return load.merchant.Call(http.MethodGet, "/readyz", nil).Status == http.StatusServiceUnavailable
	})
	time.Sleep(time.Second)
	done := func() []int64 {
		return []int64{load.orders.Load(), load.events.Load(), load.notices.Load(), calls.Load()}
	}
	before := done()
	time.Sleep(10 * time.Second)
	assert.Equal(t, before, done(), "orders, usage events, notifications and gateway calls")

	require.NoError(t, os.Remove(ballast))
	freed := time.Now()
	load.awaitOrders(8)
	t.Logf("orders flowed %s after room was made", time.Since(freed))
	load.awaitOrders(100)
	load.judge()
	require.NoError(t, load.servers[0].Load().stop())
	assert.Contains(t, load.servers[0].Load().log.String(), "the embedded database stopped; starting it again")
}
