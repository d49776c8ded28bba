//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/clock"
	"payonce/models/store/embedded"
	"payonce/models/usage"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// These only number the sockets in a cluster's own folder.
const primaryPort, standbyPort, poolerPort = "5001", "5002", "5003"

// cluster is a primary and its synchronous standby.
type cluster struct {
	t        *testing.T
	dir      string
	binaries embedded.Binaries
	owner    *syscall.Credential
}

func newCluster(t *testing.T) *cluster {
	binaries, err := embedded.FindBinaries(t.Context(), embedded.AnyMajor)
	require.NoError(t, err)
	// t.TempDir is too long for a socket, and closed to other users.
	dir, err := os.MkdirTemp("", "payonce-cluster-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	c := &cluster{t: t, dir: dir, binaries: binaries}
	if os.Geteuid() == 0 {
		owner, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(owner.Uid)
		gid, _ := strconv.Atoi(owner.Gid)
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(t, os.Chown(dir, uid, gid))
	}
	c.run("initdb", "--no-sync", "--username=payonce", "--auth=trust", "--encoding=UTF8", "--locale=C", "primary")
	c.start("primary", primaryPort, "--synchronous_standby_names=walreceiver")
	c.run("pg_basebackup", "--dbname="+c.url(primaryPort), "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata=standby")
	c.start("standby", standbyPort, "")
	return c
}

func (c *cluster) url(port string) string {
	return fmt.Sprintf("postgres:///postgres?user=payonce&host=%s&port=%s", c.dir, port)
}

func (c *cluster) eitherURL() string {
	return fmt.Sprintf("postgres:///postgres?user=payonce&host=%[1]s,%[1]s&port=%s,%s&target_session_attrs=read-write", c.dir, primaryPort, standbyPort)
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.SysProcAttr = c.dir, &syscall.SysProcAttr{Credential: c.owner}
	return command
}

func (c *cluster) run(program string, args ...string) {
	output, err := c.command(c.binaries.Path(program), args...).CombinedOutput()
	require.NoError(c.t, err, "%s", output)
}

func (c *cluster) start(name, port, option string) {
	c.run("pg_ctl", "start", "-D", name, "-l", name+".log", "-o", fmt.Sprintf("--listen_addresses= -k %s -p %s %s", c.dir, port, option))
	c.t.Cleanup(func() { _ = c.command(c.binaries.Path("pg_ctl"), "stop", "-D", name, "-m", "immediate").Run() })
}

// startPooler runs PgBouncer before the primary, with fewer sessions than clients. It returns the way to repoint it.
func (c *cluster) startPooler() (follow func(port string)) {
	configure := func(port string) {
		require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, "pgbouncer.ini"), fmt.Appendf(nil, `[databases]
postgres = host=%[1]s port=%[2]s user=payonce
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = %[3]s
auth_type = any
pool_mode = transaction
default_pool_size = 8
server_round_robin = 1
server_login_retry = 1
`, c.dir, port, poolerPort), 0o644))
	}
	configure(primaryPort)
	pooler := c.command("pgbouncer", "pgbouncer.ini")
	require.NoError(c.t, pooler.Start())
	c.t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })
	eventually(c.t, func() bool { return c.command(c.binaries.Path("pg_isready"), "-d", c.url(poolerPort)).Run() == nil })
	return func(port string) {
		configure(port)
		require.NoError(c.t, pooler.Process.Signal(syscall.SIGHUP))
	}
}

func TestThreeProcessesLoseNothingInARollingRestartAndAFailover(t *testing.T) {
	apptest.OnlyIfLong(t, "pgbouncer, and two minutes")
	for _, way := range []string{"pgbouncer", "direct"} {
		t.Run(way, func(t *testing.T) {
			c := newCluster(t)
			i, follow := external(t, c.eitherURL()), func(string) {}
			if way == "pgbouncer" {
				i, follow = external(t, c.url(poolerPort), "PAYONCE_DATABASE_POOLER=true"), c.startPooler()
			}
			s := siteOf(t, i.with("PAYONCE_GATEWAY_READ_TIMEOUT=1s"), c.eitherURL())
			require.Equal(t, 1, s.count("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"))
			load := newTraffic(s, 3)
			load.merchant.Price(usage.InputTokens, "1", 1)
			s.alipay.SetPlan(sandbox.Plan{Seed: 1, CallFaultRate: 0.2, NoticeFaultRate: 0.3})
			load.begin(16)
			for n := range load.servers {
				load.awaitOrders(150)
				require.NoError(t, load.servers[n].Load().stop())
				assert.NotContains(t, load.servers[n].Load().log.String(), "SQLSTATE")
				load.servers[n].Store(s.start("serve"))
			}
			load.awaitOrders(150)

			c.run("pg_ctl", "stop", "-D", "primary", "-m", "immediate")
			time.Sleep(2 * time.Second)
			c.run("pg_ctl", "promote", "-D", "standby")
			follow(standbyPort)
			promoted := time.Now()
			load.awaitOrders(16)
			t.Logf("orders flowed %s after the promotion", time.Since(promoted))
			load.awaitOrders(300)
			s.alipay.SetPlan(sandbox.Plan{})
			load.judge()

			// Reconciliation uses COPY and temporary tables.
			today := clock.DayOf(time.Now())
			bill, err := s.alipay.Bill(testPID, today)
			require.NoError(t, err)
			t.Log(s.run("reconcile", "--merchant", "acme", "--channel", "alipay", "--date", string(today), "--file", s.file(string(bill))))
			assert.Zero(t, s.count("SELECT count(*) FROM discrepancies"))
		})
	}
}
