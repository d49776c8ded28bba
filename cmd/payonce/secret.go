package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"payonce/models/app"
	"payonce/models/rekey"
	"payonce/models/secret"
	"payonce/models/store"
	"payonce/models/store/embedded"
)

const (
	afterRotation = `Restart every PayOnce process: one that has the old key can no longer use or store a credential.
Everyone is logged out. Passwords, authenticator apps and API keys still work; staff must make new recovery codes.
Take a backup now. Earlier backups still need the old key.
`
	maxKeyText = 1024
)

type secretCommand struct {
	Rotate secretRotateCommand `cmd:"" help:"Seal every stored credential with a new secret key."`
}

type secretRotateCommand struct {
	NewKeyStdin bool `help:"Read the new key from standard input. Otherwise one is generated."`
}

type rotated struct {
	KeyID     secret.KeyID `json:"key_id"`
	SecretKey string       `json:"secret_key,omitempty"`
	OldKeyIn  string       `json:"old_key_in,omitempty"`
}

func (c secretRotateCommand) Run(ctx context.Context, s *settings) error {
	inFolder, next := s.SecretKey == "", secret.NewKey()
	if c.NewKeyStdin {
		if inFolder {
			return errors.New("--new-key-stdin replaces a key given in PAYONCE_SECRET_KEY; the data folder's key is generated")
		}
		text, err := io.ReadAll(io.LimitReader(os.Stdin, maxKeyText))
		if err != nil {
			return err
		}
		if next, err = secret.ParseKey(string(text)); err != nil {
			return fmt.Errorf("the new key %w", err)
		}
	}
	return s.withApp(ctx, func(a *app.App) error {
		rotation := rekey.Rotation{Old: a.Config.Key, New: next, By: operator, At: a.Config.Clock.Now()}
		switch {
		case inFolder:
			return rotateInFolder(ctx, s, a, rotation)
		case c.NewKeyStdin:
			if err := rotation.Run(ctx, a.DB); err != nil {
				return err
			}
			return s.print(rotated{KeyID: next.ID()}, "The key is rotated. Put the new one in PAYONCE_SECRET_KEY.\n"+afterRotation)
		}
		// Nobody else has this key, so it must be out before the data depends on it.
		rotation.BeforeCommit = func() error {
			return s.print(rotated{KeyID: next.ID(), SecretKey: next.Hex()},
				fmt.Sprintf("The new key is shown only now. Put it in your settings:\n  PAYONCE_SECRET_KEY=%s\n%s", next.Hex(), afterRotation))
		}
		if err := rotation.Run(ctx, a.DB); err != nil {
			return fmt.Errorf("%w; if a new key was printed, keep both until `payonce verify` has accepted one", err)
		}
		return nil
	})
}

func rotateInFolder(ctx context.Context, s *settings, a *app.App, rotation rekey.Rotation) (err error) {
	if rotation.New, err = embedded.NextKey(s.DataDir); err != nil {
		return err
	}
	if err := rotation.Run(ctx, a.DB); err != nil {
		return err
	}
	if err := s.settleKey(ctx, a.Config.DatabaseURL); err != nil {
		return err
	}
	old := embedded.RetiredKeyPath(s.DataDir, rotation.Old.ID())
	return s.print(rotated{KeyID: rotation.New.ID(), OldKeyIn: old},
		fmt.Sprintf("The new key is in %s: keep a copy of it.\nThe old one is in %s.\n%s", s.keyPlace(), old, afterRotation))
}

// settleKey completes a rotation of the data folder's key, if one has been committed.
func (s *settings) settleKey(ctx context.Context, url string) error {
	return embedded.SettleKey(s.DataDir, func(next secret.Key) (bool, error) {
		conn, err := store.Connect(ctx, url)
		if err != nil {
			return false, err
		}
		defer conn.Close(ctx)
		inForce, err := rekey.InForce(ctx, conn)
		return inForce == next.ID(), err
	})
}
