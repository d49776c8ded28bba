package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"payonce/models/input"
)

// Medium is the protocol of a destination.
type Medium string

// The media.
const (
	DingTalk Medium = "dingtalk"
	Feishu   Medium = "feishu"
	WeCom    Medium = "wecom"
	Webhook  Medium = "webhook"
)

// Media lists every Medium.
var Media = []Medium{DingTalk, Feishu, WeCom, Webhook}

// Path is the console's page of alerts.
const Path = "/alerts"

const (
	maxReplyBytes   = 4096
	maxFailureBytes = 300
	// maxFieldBytes keeps a message within WeCom's 2,048 bytes.
	maxFieldBytes = 240
)

// Notice is what one message says.
type Notice struct {
	News News
	Placed
	// Link is the alert's place in the console.
	Link string
}

// Wording writes a notice as plain text.
type Wording func(Language, Notice) string

// Payload is the body that a plain webhook gets.
type Payload struct {
	ID         string     `json:"id"`
	Status     News       `json:"status"`
	AlertID    ID         `json:"alert_id,omitempty"`
	Kind       Kind       `json:"kind,omitempty"`
	Subject    string     `json:"subject,omitempty"`
	Merchant   string     `json:"merchant,omitempty"`
	Channel    string     `json:"channel,omitempty"`
	Records    int        `json:"records,omitempty"`
	Detail     string     `json:"detail,omitempty"`
	Since      time.Time  `json:"since,omitzero"`
	ResolvedAt *time.Time `json:"resolved_at,omitempty"`
	URL        string     `json:"url"`
	Text       string     `json:"text"`
}

type robotText struct {
	Content string `json:"content,omitempty"`
	Text    string `json:"text,omitempty"`
}

// robotMessage is the same for DingTalk and WeCom.
type robotMessage struct {
	Type string    `json:"msgtype"`
	Text robotText `json:"text"`
}

type feishuMessage struct {
	Timestamp string    `json:"timestamp,omitempty"`
	Sign      string    `json:"sign,omitempty"`
	Type      string    `json:"msg_type"`
	Content   robotText `json:"content"`
}

// inert keeps outside text from mentioning anyone, marking anything up or starting a line: robots read those even in plain text.
func inert(text string) string {
	const toFullWidth = '＠' - '@'
	return input.Storable(strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("@<>[]*~`&", r):
			return r + toFullWidth
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			return ' '
		}
		return r
	}, strings.ReplaceAll(text, "://", "：//")), maxFieldBytes)
}

func (s *Service) payload(id string, language Language, n Notice) Payload {
	if n.Link = s.PublicURL + Path; n.News != Test {
		n.Link += fmt.Sprintf("#alert-%d", n.ID)
	}
	payload := Payload{
		ID: id, Status: n.News, AlertID: n.ID, Kind: n.Kind, Subject: n.Subject, Merchant: n.Merchant, Channel: n.Channel,
		Records: n.Records, Detail: n.Detail, Since: n.Since.UTC(), URL: n.Link,
	}
	if n.News == Recovered {
		payload.ResolvedAt = new(n.ResolvedAt.UTC())
	}
	n.Merchant, n.Channel, n.Detail = inert(n.Merchant), inert(n.Channel), inert(n.Detail)
	payload.Text = s.Wording(language, n)
	return payload
}

// post sends a notice. It returns why it was not accepted, in words that hold none of the destination's secrets, or nothing.
func (s *Service) post(ctx context.Context, to *Destination, id string, notice Notice) (failure string) {
	var settings Settings
	plain, err := s.Key.Open(settingsPurpose, to.SealedSettings)
	if err != nil || json.Unmarshal(plain, &settings) != nil {
		return "its settings cannot be unsealed; remove it and add it again"
	}
	// The receiver compares the time with its own real clock.
	request, err := to.Medium.request(ctx, settings, s.payload(id, to.Language, notice), time.Now())
	if err == nil {
		err = s.exchange(to.Medium, request)
	}
	if err == nil {
		return ""
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	return input.Storable(settings.redact(err.Error()), maxFailureBytes)
}

func (m Medium) request(ctx context.Context, settings Settings, payload Payload, now time.Time) (*http.Request, error) {
	var message any = payload
	seconds := strconv.FormatInt(now.Unix(), 10)
	switch m {
	case DingTalk, WeCom:
		message = robotMessage{Type: "text", Text: robotText{Content: payload.Text}}
	case Feishu:
		signed := feishuMessage{Type: "text", Content: robotText{Text: payload.Text}}
		if settings.Secret != "" {
			// Feishu signs nothing, with the time and the secret as the key.
			signed.Timestamp, signed.Sign = seconds, mac(seconds+"\n"+settings.Secret, "")
		}
		message = signed
	case Webhook:
	}
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("User-Agent", "PayOnce")
	switch {
	case m == DingTalk && settings.Secret != "":
		query, millis := request.URL.Query(), strconv.FormatInt(now.UnixMilli(), 10)
		query.Set("timestamp", millis)
		query.Set("sign", mac(settings.Secret, millis+"\n"+settings.Secret))
		request.URL.RawQuery = query.Encode()
	case m == Webhook && settings.Secret != "":
		signer, err := standardwebhooks.NewWebhook(settings.Secret)
		if err != nil {
			return nil, err
		}
		signature, err := signer.Sign(payload.ID, now, body)
		if err != nil {
			return nil, err
		}
		request.Header.Set(standardwebhooks.HeaderWebhookID, payload.ID)
		request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, seconds)
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	return request, nil
}

func mac(key, message string) string {
	sum := hmac.New(sha256.New, []byte(key))
	sum.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(sum.Sum(nil))
}

// exchange takes only a robot's own code 0 for a yes, since robots refuse inside HTTP 200.
func (s *Service) exchange(medium Medium, request *http.Request) error {
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		ErrCode, Code *int
		ErrMsg, Msg   string
	}
	if medium != Webhook {
		_ = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply) // one that cannot be read has no code
	}
	code := reply.ErrCode
	if medium == Feishu {
		code = reply.Code
	}
	switch {
	case code != nil && *code != 0:
		return fmt.Errorf("code %d: %q", *code, cmp.Or(reply.ErrMsg, reply.Msg))
	case response.StatusCode/100 != 2:
		return fmt.Errorf("HTTP %d", response.StatusCode)
	case medium != Webhook && code == nil:
		return fmt.Errorf("HTTP %d, but not the answer of a %s robot; check the kind and the URL", response.StatusCode, medium)
	}
	return nil
}

// redact hides the secret, and each part of the URL that is long enough to be a token, from an error that quotes them.
func (s Settings) redact(text string) string {
	const shortestToken = 8
	parts := strings.FieldsFunc(s.URL, func(r rune) bool { return strings.ContainsRune("/?&=:@#", r) })
	for _, part := range append(parts, s.Secret) {
		if len(part) >= shortestToken {
			text = strings.ReplaceAll(text, part, "[hidden]")
		}
	}
	return text
}
