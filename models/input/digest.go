package input

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Digest is the SHA-256 of a value's JSON, in hex. It tells a repeated request from a changed one, and stands in for a secret.
func Digest[Value any](value Value) string {
	// Requests are structs of strings and numbers, which always marshal.
	encoded, _ := json.Marshal(value)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}
