package drill

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"payonce/models/problem"
)

var errNoServer = errors.New("no server is up")

// client does as the docs say: it repeats the same request on no answer, a 429 or a 5xx.
type client struct {
	*drill
	token string
	// key is the relay's Idempotency-Key.
	key         string
	doubleClick bool
}

// refusal is a final answer other than success.
type refusal struct {
	request string
	answer
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d %s", r.request, r.status, r.body)
}

// refusedAs reports whether err is a refusal with one of these codes.
func refusedAs(err error, codes ...problem.Code) bool {
	refused, ok := errors.AsType[*refusal](err)
	// The relay's errors have OpenAI's shape.
	var body struct {
		Code  problem.Code
		Error struct{ Code problem.Code }
	}
	return ok && json.Unmarshal(refused.body, &body) == nil && (slices.Contains(codes, body.Code) || slices.Contains(codes, body.Error.Code))
}

type answer struct {
	status int
	body   []byte
}

func get[View any](ctx context.Context, c client, path string) (View, error) {
	return call[View](ctx, c, http.MethodGet, path, nil)
}

func post[View, Body any](ctx context.Context, c client, path string, body Body) (view View, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return view, err
	}
	if c.doubleClick {
		c.doubleClicks.Add(1)
		var second sync.WaitGroup
		defer second.Wait()
		// What the second click did shows in the books.
		second.Go(func() { _, _ = call[View](ctx, c, http.MethodPost, path, encoded) })
	}
	return call[View](ctx, c, http.MethodPost, path, encoded)
}

func call[View any](ctx context.Context, c client, method, path string, body []byte) (view View, err error) {
	var last answer
	var lost error
	err = until(ctx, func() (bool, error) {
		last, lost = c.send(ctx, method, path, body)
		final := lost == nil && last.status < http.StatusInternalServerError && last.status != http.StatusTooManyRequests
		if !final {
			c.repeats.Add(1)
		}
		return final, nil
	})
	refused := &refusal{method + " " + path, last}
	switch {
	case err != nil:
		return view, errors.Join(err, lost, refused)
	case last.status >= http.StatusBadRequest:
		return view, refused
	}
	err = json.Unmarshal(last.body, &view)
	return view, err
}

func (c client) send(ctx context.Context, method, path string, body []byte) (answer, error) {
	address, found := c.servers.next()
	if !found {
		return answer{}, errNoServer
	}
	header := http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	if c.key != "" {
		header.Set("Idempotency-Key", c.key)
	}
	return c.exchange(ctx, method, "http://"+address+path, header, body)
}

func (s *stage) exchange(ctx context.Context, method, url string, header http.Header, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = header
	response, err := s.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, received}, err
}

// persist repeats an act of staff, as a person would, while the database is away.
func persist(ctx context.Context, act func() error) error {
	var last error
	timedOut := until(ctx, func() (bool, error) {
		last = act()
		return last == nil || problem.CodeOf(last) != "", nil
	})
	return errors.Join(timedOut, last)
}
