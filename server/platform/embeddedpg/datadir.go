package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"
)

// A Database is the embedded Postgres of a data directory.
type Database struct {
	*Server
	lock *flock.Flock
}

// StartInDataDir starts the Postgres in dataDir. It fails if another process has started it.
func StartInDataDir(ctx context.Context, dataDir string) (*Database, error) {
	lock := flock.New(filepath.Join(dataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another Squadwatch server is using %s: stop it, or choose another --data-dir", dataDir)
	}
	server, err := Start(ctx, filepath.Join(dataDir, "postgres"))
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Database{server, lock}, nil
}

// Stop shuts the database down and releases the directory's lock.
func (d *Database) Stop() {
	d.Server.Stop()
	_ = d.lock.Close() // The lock ends with the process in any case.
}
