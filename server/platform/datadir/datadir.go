// Package datadir manages a server's data directory: its id, encryption key and admin token.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"squadwatch/server/platform/randomid"
)

// A Dir is a data directory. Nodes that share a database share it too.
type Dir struct {
	// Path is absolute.
	Path string
	// ID identifies this directory to the database.
	ID string
	// Key is 32 bytes that encrypt what the database must not hold in the clear.
	// Before VerifyKey, it is nil if the key file is missing or empty.
	Key []byte
}

// GetDefaultPath returns the platform's default data directory.
func GetDefaultPath() (string, error) {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "squadwatch"), nil
	}
	home, err := os.UserHomeDir()
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "squadwatch", "data"), err
	}
	return filepath.Join(home, ".local", "share", "squadwatch"), err
}

// Open creates the directory at path and its missing files. Several nodes may call it concurrently.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the data directory: %w", path, err)
	}
	d := &Dir{Path: path}
	// Only a new directory gets a key here. In an existing one, VerifyKey decides whether a missing key may be replaced.
	if _, err := os.Stat(filepath.Join(path, "id")); errors.Is(err, fs.ErrNotExist) {
		if err := d.createKeyFile(); err != nil {
			return nil, err
		}
	}
	if d.ID, err = d.readOrCreateFile("id", randomid.New(26)); err != nil {
		return nil, err
	}
	if err := d.loadKey(); err != nil {
		return nil, err
	}
	return d, nil
}

// LoadAdminToken returns the stored admin token. If there is none, it stores initialValue.
func (d *Dir) LoadAdminToken(initialValue string) (string, error) {
	return d.readOrCreateFile("admin-token", initialValue)
}

// A Registry records the id of a database's data directory, and returns the one recorded first.
type Registry interface {
	ClaimDataDir(ctx context.Context, id string) (string, error)
}

// Verify returns an error if database has recorded another directory's id.
func (d *Dir) Verify(ctx context.Context, database Registry) error {
	recordedID, err := database.ClaimDataDir(ctx, d.ID)
	if err != nil || recordedID == d.ID {
		return err
	}
	return fmt.Errorf("this database belongs with another data directory than %s: nodes that share a database must share "+
		"its data directory (if that is lost, write %s into %s to go on without its files)", d.Path, recordedID, filepath.Join(d.Path, "id"))
}

// readOrCreateFile returns the content of the file name, which it creates with initialValue if it does not exist.
func (d *Dir) readOrCreateFile(name, initialValue string) (string, error) {
	path := filepath.Join(d.Path, name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createFileAtomically(path, initialValue+"\n"); err == nil || errors.Is(err, fs.ErrExist) {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s as the data directory: %w", d.Path, err)
	}
	value := strings.TrimSpace(string(text))
	if value == "" {
		return "", fmt.Errorf("%s is empty: restore it from a backup, or delete it to have a new one made", path)
	}
	return value, nil
}

// createFileAtomically atomically creates a 0600 file at path. It fails with fs.ErrExist if the file exists.
func createFileAtomically(path, text string) error {
	tempFile, err := os.CreateTemp(filepath.Dir(path), ".tmp-")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.WriteString(text)
	if err := errors.Join(err, tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return os.Link(tempFile.Name(), path)
}
