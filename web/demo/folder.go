package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"payonce/models/app"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/money"
	"payonce/models/staff"
)

const (
	// recordFile marks a data folder as a demo's. Like sandboxFile, only its owner can read it.
	recordFile  = "demo.json"
	sandboxFile = "demo-sandbox.json"
	lockFile    = "demo.lock"

	passwordLength = 16
)

// Reasons that a data folder cannot be used.
var (
	ErrNotADemo = errors.New("holds merchants or staff that are not a demo's; sample data is never added to those, so choose an empty folder")
	ErrRunning  = errors.New("is in use by a running demo; stop that one, or choose another folder")
)

// Login is one member of the demo's staff.
type Login struct {
	Role     staff.Role `json:"role"`
	Email    string     `json:"email"`
	Password string     `json:"password"`
}

// record is what the demo must remember and the database does not give back.
type record struct {
	Logins []Login `json:"logins"`
	// APIKey is stored last of the set-up, so a key that works means that all of it is done.
	APIKey string `json:"api_key"`
	// SandboxKey and AppKey are RSA keys in PKCS #1.
	SandboxKey []byte `json:"sandbox_key"`
	AppKey     []byte `json:"app_key"`
	// FirstDay is the day of the first start, which the past leads up to.
	FirstDay clock.Day `json:"first_day"`
	// Misprints are the payments that the sandbox's bill misstates. It leaves out those of no amount.
	Misprints map[gateway.OutTradeNo]money.Amount `json:"misprints"`
	// Seedings counts the starts that had scenarios left to play.
	Seedings int            `json:"seedings"`
	Played   []scenarioName `json:"played"`
	Seeded   bool           `json:"seeded"`
	// Ahead is how far visitors have moved the clock past the real time.
	Ahead time.Duration `json:"ahead"`
}

// folder is the demo's files in the data folder.
type folder struct {
	dir  string
	lock *flock.Flock

	mu     sync.Mutex
	record record
}

func openFolder(ctx context.Context, a *app.App, dir string) (*folder, error) {
	f := &folder{dir: dir}
	if _, err := os.Stat(f.path(recordFile)); err != nil {
		if err := refuseIfUsed(ctx, a); err != nil {
			return nil, err
		}
	}
	// A second demo would point the channels at a sandbox of its own.
	f.lock = flock.New(f.path(lockFile))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrRunning
	}
	err := f.read(recordFile, &f.record)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.update(func(r *record) { r.Logins = newLogins() })
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func refuseIfUsed(ctx context.Context, a *app.App) error {
	merchants, err := a.Directory.Merchants(ctx)
	if err != nil {
		return err
	}
	if len(merchants) > 0 {
		return ErrNotADemo
	}
	_, noStaff, err := a.Staff.SetupToken(ctx)
	if err == nil && !noStaff {
		return ErrNotADemo
	}
	return err
}

func emailOf(role staff.Role) string { return string(role) + "@example.com" }

func newLogins() (logins []Login) {
	for _, role := range staff.Roles {
		logins = append(logins, Login{role, emailOf(role), strings.ToLower(rand.Text()[:passwordLength])})
	}
	return logins
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) read(name string, document any) error {
	content, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, document); err != nil {
		return fmt.Errorf("%s is damaged; delete the folder to start afresh: %w", f.path(name), err)
	}
	return nil
}

// write replaces a file whole, so that a kill leaves the old one or the new.
func (f *folder) write(name string, document any) error {
	content, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return atomic.WriteFile(f.path(name), bytes.NewReader(content))
}

func (f *folder) update(edit func(*record)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.record)
	return f.write(recordFile, f.record)
}
