package sandbox

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"time"
)

// call is a request with its wire form, kept so that it can land late, even after a restart.
type call struct {
	Request     Request
	Query, Body string
}

// serveCall logs a call, and answers it as its fault dictates.
func (s *simulator) serveCall(w http.ResponseWriter, r *http.Request, c call) {
	c, rule := s.admit(c)
	if c.Request.Fault != NoFault {
		s.options.Log.DebugContext(r.Context(), "sandbox fault",
			"out_trade_no", c.Request.OutTradeNo, "method", c.Request.Method, "fault", c.Request.Fault)
	}
	outcome := effects[c.Request.Fault]
	var answer reply
	if outcome.carriedOut {
		answer = s.carryOut(r.Context(), c)
	}
	now := s.dateReply(w) // afresh, since the work may have taken a while
	switch outcome.answer {
	case answerTruly, answerBadSignature:
		writeReply(w, answer, outcome.answer == answerBadSignature)
	case answerSystemError, answerRateLimited, answerParameterError, answerInvalidSignature:
		writeReply(w, s.protocol.refuse(c, outcome.answer), false)
	case answerStatus:
		if outcome.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", retryAfter(rule, now))
		}
		http.Error(w, http.StatusText(outcome.status), outcome.status)
	case answerNothing:
		select {
		case <-r.Context().Done():
		case <-time.After(s.options.Hang):
		}
		drop(w, false)
	case answerReset:
		drop(w, true)
	}
}

// dateReply sets the Date header from the simulator's clock, and returns that time.
func (s *simulator) dateReply(w http.ResponseWriter) time.Time {
	now := s.options.Clock.Now()
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	return now
}

func (s *simulator) admit(c call) (call, Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	past := s.historyOf(c.Request.OutTradeNo)
	past.Subject = cmp.Or(c.Request.Subject, past.Subject)
	c.Request.Subject = past.Subject
	c.Request.At = s.options.Clock.Now()
	fault, rule := s.callFault(c.Request)
	c.Request.Fault = fault
	s.record(c.Request)
	if fault == LandLate {
		s.schedule(task{Due: c.Request.At.Add(cmp.Or(rule.Delay, defaultLandDelay)), Landing: &c})
	}
	return c, rule
}

func (s *simulator) carryOut(ctx context.Context, c call) reply {
	s.callHook(c.Request, Before)
	defer s.callHook(c.Request, After)
	return s.protocol.answer(ctx, c)
}

func (s *simulator) callHook(request Request, stage Stage) {
	s.mu.Lock()
	hook := s.hook
	s.mu.Unlock()
	if hook != nil {
		hook(request, stage)
	}
}

func writeReply(w http.ResponseWriter, answer reply, spoilSignature bool) {
	encoded, err := answer.encode(spoilSignature)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", encoded.contentType)
	_, _ = w.Write(encoded.body) // a caller that has left is one more lost reply
}

func retryAfter(rule Rule, now time.Time) string {
	const roundUp = time.Second - time.Nanosecond
	wait := cmp.Or(rule.RetryAfter, defaultRetryAfter) + roundUp
	if rule.RetryAfterAsDate {
		return now.Add(wait).UTC().Format(http.TimeFormat)
	}
	return strconv.Itoa(int(wait / time.Second))
}

// drop ends the connection without a byte of reply.
func drop(w http.ResponseWriter, reset bool) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // HTTP/2 has no connection to hand over; this resets the stream
	}
	if tcp, ok := conn.(*net.TCPConn); ok && reset {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
