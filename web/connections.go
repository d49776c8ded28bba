package web

import (
	"container/list"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

// DefaultMaxConnections is how many HTTP connections one process keeps open.
const DefaultMaxConnections = 1024

// LimitConnections bounds a listener that is given to Serve. At the limit, a newcomer takes the place of the
// connection that has gone longest without sending a whole request. Were it to queue, slow clients could shut everyone out.
func LimitConnections(listener *net.TCPListener, most int) net.Listener {
	return &limitedListener{TCPListener: listener, most: most}
}

type limitedListener struct {
	*net.TCPListener
	most int

	mu   sync.Mutex
	open int
	// waiting holds the connections that owe us a request, or the rest of one. The oldest is first.
	waiting list.List
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		newcomer := &limitedConn{TCPConn: accepted, listener: l}
		leaver := l.admit(newcomer)
		if leaver != nil {
			_ = leaver.Close() // it fails only if the client closed first
		}
		if leaver != newcomer {
			return newcomer, nil
		}
	}
}

// admit returns the connection that must go, if any. That is the newcomer if all others are being answered.
func (l *limitedListener) admit(newcomer *limitedConn) (leaver *limitedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	newcomer.place = l.waiting.PushBack(newcomer)
	if l.open++; l.open <= l.most {
		return nil
	}
	return l.waiting.Front().Value.(*limitedConn)
}

type limitedConn struct {
	*net.TCPConn
	listener *limitedListener
	// The listener's lock guards these.
	place  *list.Element
	closed bool
}

func (c *limitedConn) Close() error {
	c.listener.mu.Lock()
	if !c.closed {
		c.closed = true
		c.listener.open--
		c.listener.waiting.Remove(c.place)
	}
	c.listener.mu.Unlock()
	return c.TCPConn.Close()
}

// setWaiting takes the connection out of the line, or puts it at the end.
func (c *limitedConn) setWaiting(waiting bool) {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.listener.waiting.Remove(c.place)
	if waiting && !c.closed {
		c.place = c.listener.waiting.PushBack(c)
	}
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// keepingPlace protects a connection from the moment that its request has arrived whole until it is answered.
func keepingPlace(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, limited := r.Context().Value(connKey{}).(*limitedConn); limited {
			conn.setWaiting(r.ContentLength != 0)
			defer conn.setWaiting(true)
			// A copy, since the server looks at its own request's body afterwards.
			r = r.WithContext(r.Context())
			r.Body = arrivingBody{r.Body, conn}
		}
		next.ServeHTTP(w, r)
	})
}

type arrivingBody struct {
	io.ReadCloser
	conn *limitedConn
}

func (b arrivingBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if errors.Is(err, io.EOF) {
		b.conn.setWaiting(false)
	}
	return n, err
}
