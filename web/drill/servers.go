package drill

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	serverCount = 2
	logTailSize = 4 << 10
	// startingFor is how long a server may still be starting its workers, which it cannot do without the database.
	startingFor = 10 * time.Second
)

// tuning shortens PayOnce's waits. It turns no guard off.
var tuning = []string{
	"PAYONCE_LISTEN=127.0.0.1:0", "PAYONCE_LOG_LEVEL=warn",
	"PAYONCE_GATEWAY_CONNECT_TIMEOUT=" + timeouts.Connect.String(),
	"PAYONCE_GATEWAY_READ_TIMEOUT=" + timeouts.Read.String(),
	"PAYONCE_GATEWAY_TOTAL_TIMEOUT=" + timeouts.Total.String(),
	// An order that PayOnce makes itself would wait a quarter of an hour to expire if its resends ran out.
	"PAYONCE_MAX_RESENDS=20", "PAYONCE_RESEND_BACKOFF=100ms", "PAYONCE_RESEND_MAX_BACKOFF=1s",
	"PAYONCE_QUERY_SCHEDULE=250ms,500ms,1s,2s,3s,4s,5s,6s,7s,8s,9s,10s,11s,12s,13s,14s", "PAYONCE_MAX_QUERIES=100",
	"PAYONCE_PENDING_QUERY_INTERVAL=3s", "PAYONCE_EXPIRY_MARGIN=2s",
	"PAYONCE_BREAKER_WINDOW=5s", "PAYONCE_BREAKER_PROBE_EVERY=500ms",
	// A monthly plan's first renewal falls due a second after it starts, at any hour. The second is a month away.
	"PAYONCE_DEDUCTION_FROM=0s", "PAYONCE_DEDUCTION_UNTIL=24h", "PAYONCE_DEDUCTION_WINDOW_DAYS=40", "PAYONCE_DEDUCTION_LEAST_DAYS=41",
	"PAYONCE_RENEWAL_LEAD=960h", "PAYONCE_RENEWAL_NOTICE=1s", "PAYONCE_RENEWAL_LEAST_NOTICE=1s",
}

// servers are the serve processes.
type servers struct {
	executable string
	env        []string
	log        io.Writer
	// abort ends the drill when a server dies by itself.
	abort context.CancelCauseFunc

	running [serverCount]atomic.Pointer[server]
	turn    atomic.Uint64
}

type server struct {
	Listen          string `json:"listen"`
	process         *os.Process
	began           time.Time
	killed, excused atomic.Bool
	ended           chan struct{}
}

// environment leaves out the caller's own settings, which may name a real database.
func environment(settings ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PAYONCE_") })
	return slices.Concat(inherited, tuning, settings)
}

func (s *servers) start(ctx context.Context, which int) error {
	var last tail
	command := exec.Command(s.executable, "serve", "--json")
	command.Env, command.Stderr, command.SysProcAttr = s.env, io.MultiWriter(&last, s.log), dieWithParent()
	stdout, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	started := &server{process: command.Process, began: time.Now(), ended: make(chan struct{})}
	go func() {
		defer close(started.ended)
		if err := command.Wait(); !started.killed.Load() && !started.excused.Swap(false) {
			s.abort(fmt.Errorf("a server ended by itself (%w); its log ends with:\n%s", err, last))
		}
	}()
	defer context.AfterFunc(ctx, started.kill)()
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err != nil {
		<-started.ended
		return fmt.Errorf("a server did not start: %s", last)
	}
	if err := json.Unmarshal(line, started); err != nil {
		started.kill()
		return err
	}
	s.running[which].Store(started)
	return nil
}

func (s *server) kill() {
	s.killed.Store(true)
	_ = s.process.Kill() // it may have ended
	<-s.ended
}

func (s *servers) kill(which int) {
	if doomed := s.running[which].Swap(nil); doomed != nil {
		doomed.kill()
	}
}

// excuseStarting lets the servers that are still starting exit, until revive starts those that did, as a service manager would.
func (s *servers) excuseStarting() (revive func(context.Context) error) {
	starting := map[int]*server{}
	for which := range serverCount {
		if young := s.running[which].Load(); time.Since(young.began) < startingFor {
			young.excused.Store(true)
			starting[which] = young
		}
	}
	return func(ctx context.Context) error {
		for which, young := range starting {
			if exited := !young.excused.Swap(false); exited {
				if err := s.start(ctx, which); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// next returns the address of each live server in turn.
func (s *servers) next() (address string, found bool) {
	first := s.turn.Add(1)
	for n := range uint64(serverCount) {
		if live := s.running[(first+n)%serverCount].Load(); live != nil {
			return live.Listen, true
		}
	}
	return "", false
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-logTailSize):]
	return len(text), nil
}
