package datadir_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"squadwatch/server/platform/datadir"
)

func TestConcurrentOpenGivesOneIDAndKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new")
	dirs := make([]*datadir.Dir, 8)
	var nodes sync.WaitGroup
	for i := range dirs {
		nodes.Go(func() {
			var err error
			if dirs[i], err = datadir.Open(path); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
	for _, dir := range dirs {
		if dir.ID != dirs[0].ID || len(dir.Key) != 32 || !bytes.Equal(dir.Key, dirs[0].Key) {
			t.Errorf("%+v differs from %+v", dir, dirs[0])
		}
	}
	if key, err := os.Stat(filepath.Join(path, "key")); err != nil || key.Mode().Perm() != 0o600 {
		t.Errorf("the key: %v, %v", key, err)
	}
}
