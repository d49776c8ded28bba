// Package input checks the text that callers and operators send, naming the field at fault.
package input

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"payonce/models/problem"
)

// MaxIDLength bounds the names that a merchant gives to its customers, events and models, in characters.
const MaxIDLength = 128

const maxURLLength = 2000

// Expect refuses a field, with a complaint that completes its name, unless all is well.
func Expect(well bool, field, complaint string) error {
	if well {
		return nil
	}
	return problem.InField(field, complaint)
}

// Line checks one line of text of 1 to limit characters.
func Line(field, text string, limit int) error {
	switch {
	case strings.TrimSpace(text) == "":
		return problem.InField(field, "must not be empty")
	case utf8.RuneCountInString(text) > limit:
		return problem.InField(field, fmt.Sprintf("must be at most %d characters", limit))
	// JSON decoding turns bytes of another encoding into U+FFFD, which would make different names equal.
	case strings.ContainsRune(text, utf8.RuneError):
		return problem.InField(field, "must be valid UTF-8")
	case strings.ContainsFunc(text, unicode.IsControl):
		return problem.InField(field, "must not contain line breaks or other control characters")
	}
	return nil
}

// Identifier checks a Line that names something. A stray space would name something else.
func Identifier(field, text string, limit int) error {
	if err := Line(field, text, limit); err != nil {
		return err
	}
	if text != strings.TrimSpace(text) {
		return problem.InField(field, "must not begin or end with a space")
	}
	return nil
}

// WebURL checks an absolute http or https URL.
func WebURL(field, text string) error {
	if err := Identifier(field, text, maxURLLength); err != nil {
		return err
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return problem.InField(field, "must be a URL that starts with http:// or https://")
	}
	return nil
}

// Mended makes outside text valid UTF-8 with no NUL, as a text column needs.
// Bad bytes are replaced, not dropped, so that a damaged number never equals a real one.
func Mended[Text ~string](text Text) Text {
	const replacement = string(utf8.RuneError)
	return Text(strings.ReplaceAll(strings.ToValidUTF8(string(text), replacement), "\x00", replacement))
}

// Storable is Mended, cut to at most limit bytes. It is not for a lookup, where the cut text could name another record.
func Storable(text string, limit int) string {
	text = Mended(text)
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
