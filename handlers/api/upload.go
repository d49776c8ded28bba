package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"

	"payonce/models/problem"
)

// upload is a body that takes room as it arrives, so that a client holds no more of it than it has sent.
type upload struct {
	room *semaphore.Weighted
	// free is how much needs no room, so that small requests go on while large ones are refused.
	free int64

	body          io.Reader
	arrived, held int64
}

var errNoRoom = problem.New(problem.TooManyRequests, "too many large bodies are arriving")

// readAll returns a body of up to limit bytes. The caller must call release, after an error too.
func (u *upload) readAll(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return problem.New(problem.TooLarge, fmt.Sprintf("the body must be at most %d MB", limit>>20))
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	u.body = http.MaxBytesReader(w, r.Body, limit)
	body, err := io.ReadAll(u)
	if err == nil {
		return body, nil
	}
	// Otherwise the server would wait for more of the body before it answers.
	w.Header().Set("Connection", "close")
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, tooLarge()
	} else if !errors.Is(err, errNoRoom) {
		return nil, problem.New(problem.TooSlow, "the body did not arrive whole")
	}
	return nil, err
}

func (u *upload) Read(into []byte) (int, error) {
	n, err := u.body.Read(into)
	u.arrived += int64(n)
	if more := u.arrived - u.free - u.held; more > 0 {
		if !u.room.TryAcquire(more) {
			return n, errNoRoom
		}
		u.held += more
	}
	return n, err
}

func (u *upload) release() { u.room.Release(u.held) }
