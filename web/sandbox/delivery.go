package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	noticeTimeout  = 10 * time.Second
	maxNoticeReply = 1 << 10
)

// delivery is a notification on its way. It is signed when sent, outside the lock.
type delivery struct {
	OutTradeNo, URL string
	Fields          map[string]string
	Failures        int
	// Then is sent once this one is acknowledged.
	Then *delivery `json:",omitempty"`
}

func newNoticeClient() *http.Client {
	return &http.Client{
		Timeout:       noticeTimeout,
		Transport:     &http.Transport{MaxIdleConnsPerHost: parallelTasks, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post queues a notification under its fault; stale builds the one that OutOfOrder sends after
// it. It must be called inside change.
func (s *simulator) post(now time.Time, notice delivery, stale func() delivery) {
	first := task{Due: now, Delivery: &notice}
	fault, rule := s.noticeFault(notice.OutTradeNo)
	if fault != NoNoticeFault {
		s.tally.NoticeFaults++
	}
	switch fault {
	case Lost:
	case NoNoticeFault:
		s.schedule(first)
	case Repeated:
		for range repeatedCopies {
			s.schedule(first)
		}
	case Late:
		first.Due = now.Add(cmp.Or(rule.Delay, defaultNoticeDelay))
		s.schedule(first)
	case Early:
		s.early = append(s.early, s.agenda.start(&first))
	case OutOfOrder:
		notice.Then = new(stale())
		s.schedule(first)
	}
}

// deliver makes one attempt and returns the task that follows from it, if any.
func (s *simulator) deliver(ctx context.Context, notice delivery) *task {
	err := s.send(ctx, notice)
	now := s.options.Clock.Now()
	switch {
	case err == nil && notice.Then != nil:
		return &task{Due: now, Delivery: notice.Then}
	case err == nil:
		return nil
	case ctx.Err() != nil: // our own shutdown does not use up one of the merchant's chances
		return &task{Due: now, Delivery: &notice}
	}
	s.options.Log.DebugContext(ctx, "sandbox notification not acknowledged",
		"out_trade_no", notice.OutTradeNo, "error", err)
	if notice.Failures >= len(s.options.RedeliveryGaps) {
		return nil
	}
	gap := s.options.RedeliveryGaps[notice.Failures]
	notice.Failures++
	return &task{Due: now.Add(gap), Delivery: &notice}
}

func (s *simulator) send(ctx context.Context, notice delivery) error {
	encoded, err := s.protocol.encodeNotice(notice.Fields)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, notice.URL, bytes.NewReader(encoded.body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", encoded.contentType)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxNoticeReply))
	if err != nil {
		return err
	}
	if !s.protocol.acknowledges(response.StatusCode, body) {
		return fmt.Errorf("answered %d %q", response.StatusCode, body)
	}
	return nil
}
