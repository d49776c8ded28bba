// Package rekey moves a database from one secret key to another.
package rekey

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/secret"
	"payonce/models/store"
)

// ActionRotate is the audited act of replacing the key.
const ActionRotate audit.Action = "secret.rotate"

const watchEvery = 2 * time.Second

// ErrRotated ends a process whose key has been replaced.
var ErrRotated = errors.New("the secret key has been rotated: start this process again, with the new key")

type column struct {
	table, name string
	purpose     secret.Purpose
	// overlaps marks a list of account.Overlaps.
	overlaps bool
}

// columns is everything that is sealed. A test compares it with the schema.
var columns = []column{
	{"merchants", "sealed_webhook_secret", "webhook secret", false},
	{"merchants", "webhook_overlaps", "webhook secret", true},
	{"channels", "sealed_settings", "channel settings", false},
	{"channels", "key_overlaps", "earlier gateway key", true},
	{"providers", "sealed_key", "model provider key", false},
	{"staff_members", "sealed_totp_key", "staff totp key", false},
	{"alert_destinations", "sealed_settings", "alert destination", false},
}

// InForce returns the id of the key that a database is sealed with. It is empty if the database has never been used.
func InForce(ctx context.Context, conn *pgx.Conn) (secret.KeyID, error) {
	if has, err := store.HasTable(ctx, conn, "installation"); !has {
		return "", err
	}
	var check []byte
	err := conn.QueryRow(ctx, "SELECT (SELECT key_check FROM installation)", pgx.QueryExecModeSimpleProtocol).Scan(&check)
	return secret.IDOf(check), err
}

func isRetired(db *gorm.DB, key secret.Key) (retired bool, err error) {
	err = db.Raw("SELECT EXISTS (SELECT FROM retired_keys WHERE id = decode(?, 'hex'))", key.ID()).Scan(&retired).Error
	return retired, err
}

// Watch returns ErrRotated once the key has been replaced, or nil when ctx ends. It outlasts a database that is down.
func Watch(ctx context.Context, db *store.DB, key secret.Key) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchEvery):
		}
		if retired, _ := isRetired(db.With(ctx), key); retired {
			return ErrRotated
		}
	}
}

// Rotation is a change of key.
type Rotation struct {
	Old, New secret.Key
	By       audit.Actor
	At       time.Time
	// BeforeCommit, if set, runs when nothing but the commit can fail any more.
	BeforeCommit func() error
}

// Run reseals everything in one transaction. It ends all logins, and voids staff's recovery codes,
// whose digests are keyed and cannot be made again.
func (r Rotation) Run(ctx context.Context, db *store.DB) error {
	return db.Transact(ctx, func(tx *store.Tx) error {
		swapped := tx.Exec("UPDATE installation SET key_check = ? WHERE key_check = ?", secret.Sealed(r.New.Check()), secret.Sealed(r.Old.Check()))
		if swapped.RowsAffected == 0 {
			return cmp.Or(swapped.Error, errors.New("another command has just rotated the key"))
		}
		if used, err := isRetired(tx.DB, r.New); err != nil || used || r.New == r.Old {
			return cmp.Or(err, errors.New("the new key must be one that this database has never had"))
		}
		for _, sealed := range columns {
			if err := r.reseal(tx, sealed); err != nil {
				return fmt.Errorf("%s.%s: %w", sealed.table, sealed.name, err)
			}
		}
		tx.LaterExec("INSERT INTO retired_keys (id, retired_at) VALUES (decode(?, 'hex'), ?)", r.Old.ID(), r.At)
		tx.LaterExec("DELETE FROM staff_logins")
		tx.LaterExec("DELETE FROM staff_recovery_codes")
		tx.Later(&audit.Entry{At: r.At, Actor: r.By, Action: ActionRotate, Before: string(r.Old.ID()), After: string(r.New.ID())})
		if err := tx.Flush(); err != nil || r.BeforeCommit == nil {
			return err
		}
		return r.BeforeCommit()
	})
}

func (r Rotation) reseal(tx *store.Tx, c column) error {
	// A writer waits here, and is then refused by the column's trigger if it sealed with the old key.
	if err := tx.Exec("LOCK " + c.table + " IN SHARE ROW EXCLUSIVE MODE").Error; err != nil {
		return err
	}
	var rows []struct {
		ID    string
		Value []byte
	}
	if err := tx.Raw(fmt.Sprintf("SELECT id::text, %[2]s AS value FROM %[1]s WHERE %[2]s IS NOT NULL", c.table, c.name)).Scan(&rows).Error; err != nil {
		return err
	}
	convert := r.convert
	if c.overlaps {
		convert = r.convertOverlaps
	}
	for _, row := range rows {
		value, err := convert(c.purpose, row.Value)
		if err != nil {
			return fmt.Errorf("row %s: %w", row.ID, err)
		}
		tx.LaterSQL(fmt.Sprintf("UPDATE %s SET %s = $1 WHERE id = $2", c.table, c.name), value, row.ID)
	}
	return nil
}

func (r Rotation) convert(purpose secret.Purpose, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return []byte{}, nil
	}
	plain, err := r.Old.Open(purpose, sealed)
	return r.New.Seal(purpose, plain), err
}

func (r Rotation) convertOverlaps(purpose secret.Purpose, list []byte) (_ []byte, err error) {
	var overlaps account.Overlaps
	if err := json.Unmarshal(list, &overlaps); err != nil {
		return nil, err
	}
	for i := range overlaps {
		if overlaps[i].Sealed, err = r.convert(purpose, overlaps[i].Sealed); err != nil {
			return nil, err
		}
	}
	return json.Marshal(overlaps)
}
