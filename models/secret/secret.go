// Package secret seals stored credentials and keeps secrets out of logs.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Key is the installation's master key. Each use takes its own key derived from it.
type Key [32]byte

// Purpose names one use of the master key.
type Purpose string

// Sealed is a secret encrypted for storage.
type Sealed []byte

// NewKey returns a random key.
func NewKey() Key {
	var key Key
	rand.Read(key[:])
	return key
}

// ParseKey reads 64 hex digits.
func ParseKey(text string) (Key, error) {
	raw, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(Key{}) {
		return Key{}, errors.New("must be 64 hex digits, such as `openssl rand -hex 32` prints")
	}
	return Key(raw), nil
}

// Hex writes the key as ParseKey reads it.
func (k Key) Hex() string { return hex.EncodeToString(k[:]) }

// String hides the key from anything that prints it.
func (Key) String() string { return "[secret]" }

// Derive returns 32 bytes that serve one purpose and reveal nothing of the key.
func (k Key) Derive(purpose Purpose) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Check is what a database keeps, to know its key by.
func (k Key) Check() []byte { return k.Derive("key check") }

// KeyID tells keys apart, and reveals nothing of them.
type KeyID string

const idBytes = 8

// IDOf returns the id of the key that has this Check.
func IDOf(check []byte) KeyID { return KeyID(hex.EncodeToString(check[:min(idBytes, len(check))])) }

// ID returns the key's id.
func (k Key) ID() KeyID { return IDOf(k.Check()) }

// Seal encrypts a secret, behind the key's id. Only Open with the same purpose reads it.
func (k Key) Seal(purpose Purpose, plain []byte) Sealed {
	return k.cipher(purpose).Seal(k.Check()[:idBytes], nil, plain, nil)
}

// Open decrypts what Seal returned.
func (k Key) Open(purpose Purpose, sealed Sealed) ([]byte, error) {
	body, ours := bytes.CutPrefix(sealed, k.Check()[:idBytes])
	if !ours {
		return nil, fmt.Errorf("unseal %s: it was sealed with another secret key; after a rotation, restart with the new one", purpose)
	}
	plain, err := k.cipher(purpose).Open(nil, nil, body, nil)
	if err != nil {
		return nil, fmt.Errorf("unseal %s: %w", purpose, err)
	}
	return plain, nil
}

func (k Key) cipher(purpose Purpose) cipher.AEAD {
	// Neither call can fail on a 32-byte key.
	block, _ := aes.NewCipher(k.Derive(purpose))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Value stores the bytes as one value; GORM would spread a named slice into a list.
func (s Sealed) Value() (driver.Value, error) { return []byte(s), nil }
