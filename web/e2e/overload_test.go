package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/models/payment"
	"payonce/models/relay"
	"payonce/models/usage"
	"payonce/web"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// serveLimited starts a second server, which keeps only so many connections.
func (w world) serveLimited(most int) (address string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(w.T, err)
	apptest.Background(w.T, func(ctx context.Context) error {
		return web.Serve(ctx, w.App, web.LimitConnections(listener, most), web.New(w.App, web.Options{}))
	})
	return listener.Addr().String()
}

// sendRaw opens a connection and writes what may be only the start of a request.
func (w world) sendRaw(address, text string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(w.T, err)
	w.T.Cleanup(func() { _ = conn.Close() })
	assert.NoError(w.T, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, _ = io.WriteString(conn, text) // the server may have refused it already
	return conn
}

func TestSlowClientsMakeWayAndNeverCutOffAPayment(t *testing.T) {
	w := newWorld(t, quiet)
	const most = 4
	address := w.serveLimited(most)
	notifyURL, err := url.Parse(w.NotifyURL)
	require.NoError(t, err)
	post := "POST " + notifyURL.Path + " HTTP/1.1\r\nHost: test\r\n"
	crowd := func() {
		var slow []net.Conn
		for n := range 4 * most {
			slow = append(slow, w.sendRaw(address, []string{"", post, post + "Content-Length: 9\r\n\r\nhalf", "GET /healthz HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n"}[n%4]))
		}
		for _, conn := range slow[:2*most] {
			// This is sooner than the server's own timeouts would close it.
			assert.NoError(t, conn.SetDeadline(time.Now().Add(8*time.Second)))
			_, err := io.ReadAll(conn)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the oldest are closed")
		}
	}
	crowd()
	w.Alipay.OnRequest(func(sandbox.Request, sandbox.Stage) {
		w.Alipay.OnRequest(nil)
		crowd()
	})
	assert.Equal(t, payment.Paid, apptest.NewMerchant(t, "http://"+address, w.Credentials).Create(deduction("a")).Status)
}

func TestBodiesTakeRoomAsTheyArriveAndGiveItBack(t *testing.T) {
	w := newWorld(t, quiet)
	address := strings.TrimPrefix(w.URL, "http://")
	head := func(path string) string {
		return "POST " + path + " HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nAuthorization: Bearer " + w.APIKey + "\r\n"
	}
	status := func(conn net.Conn) int {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, status(w.sendRaw(address, head(api.ChatPath)+"Content-Length: 999999999\r\n\r\n")))

	// So many bodies of this size, all unfinished, are just more than there is room for.
	for path, load := range map[string]struct{ bodies, size int }{api.ChatPath: {4, relay.RequestRoom/4 + 1<<20}, "/v1/usage-events": {2, 3 << 20}} {
		start := fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", head(path), load.size, strings.Repeat(" ", load.size))
		statuses := make(chan int, load.bodies)
		var held []net.Conn
		for range load.bodies {
			conn := w.sendRaw(address, start)
			held = append(held, conn)
			go func() { statuses <- status(conn) }()
		}
		assert.Equal(t, http.StatusTooManyRequests, <-statuses, path)
		assert.Len(t, w.Record(apptest.Use("small", "a", 1)), 1)
		for _, conn := range held {
			assert.NoError(t, conn.Close())
		}
	}
	batch := fmt.Sprintf(`{"events": [{"id": "large", "customer": "a", "model": "m1", "quantities": {"input_tokens": 1}}]%s}`, strings.Repeat(" ", 3<<20))
	whole := fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head("/v1/usage-events"), len(batch), batch)
	assert.Eventually(t, func() bool { return status(w.sendRaw(address, whole)) == http.StatusOK }, time.Minute, 10*time.Millisecond)
}

func TestACommitThatFindsTheDiskFullIsNotAcknowledged(t *testing.T) {
	w := newWorld(t, quiet)
	w.Price(usage.InputTokens, "1", 1)
	order := w.Create(qr("paid"))
	notice := w.notice(order, paidWith("total_amount", "19.90"))
	w.Exec("CREATE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
	for _, table := range []string{"attempts", "notifications", "usage_entries"} {
		w.Exec("CREATE CONSTRAINT TRIGGER disk_full AFTER INSERT ON " + table + " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION disk_full()")
	}

	event := apptest.Use("e", "user", 10)
	w.Refused(deduction("new"), http.StatusServiceUnavailable)
	assert.Equal(t, http.StatusServiceUnavailable, w.Call(http.MethodPost, "/v1/usage-events", api.UsageEvents{Events: []usage.Event{event}}).Status)
	answer, err := apptest.PostForm(w.NotifyURL, notice)
	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, answer.Status)
	assert.Empty(t, w.Alipay.Book())

	w.Exec("DROP FUNCTION disk_full CASCADE")
	w.Record(event)
	assert.EqualValues(t, "-10", w.Credits("user"))
	assert.Equal(t, judged{true, payment.Applied, ""}, w.notify(w.NotifyURL, notice))
	w.paidOnce(w.Create(deduction("new")))
}
