// Package discovery lets clients find the servers that the same user runs on this machine.
package discovery

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"squadwatch/server/platform/datadir"
	"squadwatch/shared/jsonutil"
)

// A Server is a server that this user runs on this machine.
type Server struct {
	URL     string `json:"url"`
	Token   string `json:"token"`
	DataDir string `json:"dataDir"`
	// DatabaseURL is set if the database is the embedded one.
	DatabaseURL string `json:"databaseUrl,omitempty"`
}

// getRegistryDir does not depend on --data-dir, which clients are not told.
func getRegistryDir() (string, error) {
	dir, err := datadir.GetDefaultPath()
	return filepath.Join(dir, "servers"), err
}

// Register writes a 0600 file that describes server. The file is locked until unregister is called
// or the process ends, so that no client sends the token to a port that another process has reused.
func Register(server Server) (unregister func(), err error) {
	dir, err := getRegistryDir()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(server, jsonutil.Lenient)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, fmt.Sprintf("%020d-%d.json", time.Now().UnixNano(), os.Getpid()))
	lock := flock.New(path, flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _, _ = os.Remove(path), lock.Close() }, nil // Clients ignore a stale file.
}

// ListServers returns the servers that are running, the newest first.
func ListServers() []Server {
	dir, err := getRegistryDir()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir) // No directory means no server.
	var running []Server
	for _, entry := range slices.Backward(entries) {
		path := filepath.Join(dir, entry.Name())
		var server Server
		if content, err := os.ReadFile(path); err != nil || json.Unmarshal(content, &server, jsonutil.Lenient) != nil {
			continue
		}
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if isStale, err := lock.TryRLock(); isStale {
			_, _ = os.Remove(path), lock.Close()
		} else if err == nil {
			running = append(running, server)
		}
	}
	return running
}
