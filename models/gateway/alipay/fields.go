package alipay

import (
	"errors"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"payonce/models/gateway"
	"payonce/models/input"
)

// fields are the named values of a request, a reply or a notification.
type fields map[string]string

// emptyRule says whether a signature covers fields with no value.
type emptyRule bool

const (
	dropEmpty emptyRule = false
	keepEmpty emptyRule = true
)

var (
	errNotForm       = errors.New("the message is not a URL-encoded form")
	errRepeatedField = errors.New("a field appears more than once")
)

// parseForm percent-decodes once and leaves the bytes in their own charset.
// With an error, it still returns the fields that it could read.
func parseForm(encoded string) (fields, error) {
	values, err := url.ParseQuery(encoded)
	if err != nil {
		err = errNotForm
	}
	form := make(fields, len(values))
	for name, given := range values {
		form[name] = given[0]
		if len(given) > 1 {
			err = errRepeatedField
		}
		// Such a name could stand for several fields of the signed text, and so hide them.
		if strings.ContainsAny(name, "&=") {
			err = errNotForm
		}
	}
	return form, err
}

// signedText is what a signature covers: sorted, joined and not URL-encoded.
func (f fields) signedText(empty emptyRule, without ...string) []byte {
	text := make([]byte, 0, 1<<10)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if (f[name] == "" && empty == dropEmpty) || slices.Contains(without, name) {
			continue
		}
		if len(text) > 0 {
			text = append(text, '&')
		}
		text = append(append(append(text, name...), '='), f[name]...)
	}
	return text
}

// encode writes the fields that have a value as a form or query string.
func (f fields) encode() string {
	values := make(url.Values, len(f))
	for name, value := range f {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values.Encode()
}

// id returns a number or code, safe to store.
func (f fields) id(name string) string { return input.Storable(f[name], gateway.MaxIDBytes) }

// compare reports whether a reply repeats any of its request's ids, and whether it differs in any.
func (f fields) compare(ids fields) (named, contradicted bool) {
	for name, sent := range ids {
		if sent != "" && f[name] != "" {
			named = named || f[name] == sent
			contradicted = contradicted || f[name] != sent
		}
	}
	return named, contradicted
}

// alipayZone is the zone of every time on the wire.
var alipayZone = time.FixedZone("GMT+8", 8*60*60)

func formatTime(t time.Time) string { return t.In(alipayZone).Format(time.DateTime) }

// parseTime returns zero for a time that is missing or unreadable.
func parseTime(text string) time.Time {
	t, err := time.ParseInLocation(time.DateTime, text, alipayZone)
	if err != nil {
		return time.Time{}
	}
	return t.UTC()
}

// charset is the encoding that a message declares, such as "GBK".
type charset string

func charsetOf(header http.Header) charset {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return charset(params["charset"])
}

// decode transcodes to UTF-8. Text in no known charset is left as it is.
func (c charset) decode(raw string) string {
	encoding, err := htmlindex.Get(string(c))
	if err != nil {
		return raw
	}
	// These decoders replace bad bytes; they do not fail.
	text, _ := encoding.NewDecoder().String(raw)
	return text
}
