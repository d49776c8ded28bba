package alipay

import (
	"strings"

	"payonce/models/gateway"
	"payonce/models/input"
)

const redacted = "[redacted]"

// concealers holds, for each sensitive field, what to show of its value.
var concealers = map[string]func(value string) string{
	"sign":              func(string) string { return redacted },
	"buyer_id":          gateway.MaskAccount,
	"buyer_user_id":     gateway.MaskAccount,
	"buyer_open_id":     gateway.MaskAccount,
	"buyer_logon_id":    gateway.MaskAccount,
	"buyer_user_name":   gateway.MaskAccount,
	"buyer_email":       gateway.MaskAccount,
	"alipay_user_id":    gateway.MaskAccount,
	"alipay_open_id":    gateway.MaskAccount,
	"alipay_logon_id":   gateway.MaskAccount,
	"principal_id":      gateway.MaskAccount,
	"principal_open_id": gateway.MaskAccount,
	"external_logon_id": gateway.MaskAccount,
	"open_id":           gateway.MaskAccount,
}

// redact makes a message safe to store. It works on `name=value` and `"name":"value"` in any text,
// since the messages most worth reading are broken ones, and error pages that echo the request.
func redact(text string, limit int) string {
	var out strings.Builder
	for text != "" && out.Len() < limit {
		nameEnd := prefixLen(text, isNameByte)
		gapEnd := nameEnd + prefixLen(text[nameEnd:], isGapByte)
		conceal := concealers[text[:nameEnd]]
		assigns := strings.ContainsAny(text[nameEnd:gapEnd], ":=")

		kept := max(gapEnd, 1)
		out.WriteString(text[:kept])
		text = text[kept:]
		if conceal != nil && assigns {
			valueEnd := prefixLen(text, isValueByte)
			if valueEnd > 0 {
				out.WriteString(conceal(text[:valueEnd]))
			}
			text = text[valueEnd:]
		}
	}
	return input.Storable(out.String(), limit)
}

func prefixLen(text string, matches func(byte) bool) int {
	length := 0
	for length < len(text) && matches(text[length]) {
		length++
	}
	return length
}

func isNameByte(b byte) bool  { return b == '_' || ('a' <= b && b <= 'z') }
func isGapByte(b byte) bool   { return strings.IndexByte("\":= \t", b) >= 0 }
func isValueByte(b byte) bool { return strings.IndexByte("\"&,}<\n", b) < 0 }

// withoutEchoes hides every stretch of text that repeats part of a secret. Whole values would not do:
// an error that echoes its request may have escaped them, or cut them short.
func withoutEchoes(text string, limit int, secrets ...string) string {
	const shortestEcho = 8
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		size := min(len(secret), shortestEcho)
		parts := make(map[string]bool, len(secret))
		for at := 0; at+size <= len(secret); at++ {
			parts[secret[at:at+size]] = true
		}
		for at := 0; at+size <= len(text); at++ {
			if parts[text[at:at+size]] {
				for offset := range size {
					hidden[at+offset] = true
				}
			}
		}
	}
	var out strings.Builder
	for at := range len(text) {
		if !hidden[at] {
			out.WriteByte(text[at])
		} else if at == 0 || !hidden[at-1] {
			out.WriteString(redacted)
		}
	}
	return input.Storable(out.String(), limit)
}
