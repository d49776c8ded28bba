// Package backup takes and restores backups with pg_dump and pg_restore.
//
// A backup is an archive in pg_dump's custom format, which pg_restore can read as it is, followed by a Manifest.
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"payonce/models/secret"
	"payonce/models/store"
)

const (
	manifestMark  = "\nPayOnce backup\n"
	manifestBytes = 512
	archiveMark   = "PGDMP"
)

var (
	errForeign = errors.New("is not a backup made by `payonce backup`; if it is compressed or encrypted, unpack it first")
	errCut     = errors.New("is cut short: copy it again. If pg_dump itself made it, restore it with pg_restore, " +
		"and run `payonce recovery begin --since TIME` before serving")
	errDamaged = errors.New("is damaged, as its checksum does not match: copy it again, or use another backup")
)

// Manifest is what must be known of a backup before it is restored.
type Manifest struct {
	// TakenAt is just before the dump began: the backup holds all that was committed by then.
	TakenAt time.Time    `json:"taken_at"`
	KeyID   secret.KeyID `json:"key_id"`
	Schema  store.Schema `json:"schema"`
	// DumpMajor is the version of pg_dump. No older pg_restore is sure to read the archive.
	DumpMajor int `json:"pg_dump"`
	// Checksum covers the archive and the rest of the manifest.
	Checksum string `json:"checksum"`
}

func (m Manifest) checksumWith(archive io.Reader) (string, error) {
	sum := sha256.New()
	if _, err := io.Copy(sum, archive); err != nil {
		return "", err
	}
	m.Checksum = ""
	err := json.NewEncoder(sum).Encode(m)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// appendTo completes an archive, which is open at its start.
func (m *Manifest) appendTo(archive io.ReadWriter) (err error) {
	if m.Checksum, err = m.checksumWith(archive); err != nil {
		return err
	}
	text, err := json.Marshal(m)
	if err == nil {
		_, err = fmt.Fprintf(archive, "%-*s", manifestBytes, manifestMark+string(text))
	}
	return err
}

// File is a backup that is whole.
type File struct {
	Manifest
	archive *io.SectionReader
}

// Read checks a backup from end to end. It refuses one that this release cannot serve.
func Read(opened *os.File) (*File, error) {
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s must be a file, not a folder or a pipe", opened.Name())
	}
	file, err := read(opened, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s %w", opened.Name(), err)
	}
	return file, file.Schema.Check()
}

func read(content io.ReaderAt, size int64) (*File, error) {
	head, tail := make([]byte, len(archiveMark)), make([]byte, manifestBytes)
	if _, err := content.ReadAt(head, 0); err != nil || string(head) != archiveMark {
		return nil, errForeign
	}
	_, err := content.ReadAt(tail, size-manifestBytes)
	text, marked := bytes.CutPrefix(tail, []byte(manifestMark))
	if err != nil || !marked {
		return nil, errCut
	}
	file := &File{archive: io.NewSectionReader(content, 0, size-manifestBytes)}
	if json.Unmarshal(text, &file.Manifest) != nil {
		return nil, errDamaged
	}
	sum, err := file.checksumWith(file.fromStart())
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if sum != file.Checksum {
		return nil, errDamaged
	}
	return file, nil
}

func (f *File) fromStart() io.Reader { return io.NewSectionReader(f.archive, 0, f.archive.Size()) }
