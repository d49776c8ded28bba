package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"payonce/models/app"
	"payonce/models/backup"
	"payonce/models/secret"
	"payonce/models/store/embedded"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write. It must not exist."`
}

func (c backupCommand) Run(ctx context.Context, s *settings) error {
	return s.withDatabase(ctx, func(url string) error {
		manifest, err := backup.Take(ctx, url, c.File, time.Now())
		if err != nil {
			return err
		}
		key, err := s.storedKey()
		keptIn := s.keyPlace()
		if err != nil || key.ID() != manifest.KeyID {
			keptIn = "neither PAYONCE_SECRET_KEY nor the data folder: find it now"
		}
		document := struct {
			File  string `json:"file"`
			KeyIn string `json:"secret_key_in"`
			*backup.Manifest
		}{c.File, keptIn, manifest}
		return s.print(document, fmt.Sprintf("Backed up to %s, as of %s.\n"+
			"The secret key is NOT in the backup, which cannot be restored without it. Keep a copy of it, apart from the backup.\n"+
			"The key (id %s) is in %s.\n", c.File, businessTime(manifest.TakenAt), manifest.KeyID, keptIn))
	})
}

type restoreCommand struct {
	File string `arg:"" help:"A file that payonce backup wrote."`
}

func (c restoreCommand) Run(ctx context.Context, s *settings) error {
	if err := s.locate(); err != nil {
		return err
	}
	opened, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer opened.Close()
	file, err := backup.Read(opened)
	if err != nil {
		return err
	}
	if err := s.checkKeyOf(file); err != nil {
		return err
	}
	return s.withDatabase(ctx, func(url string) error {
		switch err := file.Restore(ctx, url); {
		case errors.Is(err, backup.ErrNotEmpty) && s.DatabaseURL == "":
			return fmt.Errorf("%w: copy secret.key into a new folder, and name that in PAYONCE_DATA_DIR", err)
		case errors.Is(err, backup.ErrNotEmpty):
			return fmt.Errorf("%w: make a new one with createdb, name it in PAYONCE_DATABASE_URL, and restore before any other command", err)
		case err != nil:
			return err
		}
		return s.withAppAt(ctx, url, func(a *app.App) error {
			return printRecovery(ctx, s, a, fmt.Sprintf("Restored the backup of %s.\nThe secret key is not in a backup: keep the one in %s.\n%s",
				businessTime(file.TakenAt), s.keyPlace(), forgotten))
		})
	})
}

func (s *settings) checkKeyOf(file *backup.File) error {
	key, err := s.storedKey()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("nothing was changed: the secret key is not in a backup. Copy the secret.key of its installation (id %s) to %s, "+
			"or set PAYONCE_SECRET_KEY", file.KeyID, s.keyPlace())
	case err == nil && key.ID() != file.KeyID:
		return fmt.Errorf("nothing was changed: the backup needs the secret key that was in use at %s (id %s), and %s holds another (id %s). "+
			"A rotation keeps an embedded database's earlier key as secret.key.retired-%[2]s", businessTime(file.TakenAt), file.KeyID, s.keyPlace(), key.ID())
	}
	return err
}

// storedKey never generates a key.
func (s *settings) storedKey() (secret.Key, error) {
	if s.SecretKey != "" {
		return secret.ParseKey(s.SecretKey)
	}
	return embedded.ReadKey(embedded.KeyPath(s.DataDir))
}

func (s *settings) keyPlace() string {
	if s.SecretKey != "" {
		return "PAYONCE_SECRET_KEY"
	}
	return embedded.KeyPath(s.DataDir)
}
