package workspace

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

const (
	// lockFileCount is fixed, so that lock files never have to be deleted, which would race with locking them.
	lockFileCount     = 64
	lockTimeout       = 30 * time.Second
	lockRetryInterval = 5 * time.Millisecond
)

// lockAttachments serializes changes to the attachments in directory among all processes that share the data directory.
func (w *Workspaces) lockAttachments(directory Directory) (unlock func(), err error) {
	lockDirectory := filepath.Join(w.dataDir, "locks")
	if err := os.MkdirAll(lockDirectory, 0o700); err != nil {
		return nil, err
	}
	// Nodes may mount the data directory at different paths, so only the session ID is hashed.
	index := crc32.ChecksumIEEE([]byte(filepath.Base(string(directory)))) % lockFileCount
	// NFS grants an exclusive lock only on a file that is open for writing.
	lock := flock.New(filepath.Join(lockDirectory, fmt.Sprint("attachments-", index)), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	_, err = lock.TryLockContext(ctx, lockRetryInterval)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, apperror.New(errorcode.Unavailable, "timed out after %s waiting for the lock on the session's attachments; try again", lockTimeout)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil // Closing the descriptor releases the lock even if it reports an error.
}
