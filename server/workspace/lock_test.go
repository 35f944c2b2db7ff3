package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"squadwatch/server/platform/apperror"
	"squadwatch/shared/errorcode"
)

func TestAttachmentQuotaHoldsAcrossNodes(t *testing.T) {
	dataDirectory := t.TempDir()
	session := string(New(dataDirectory).GetAttachmentDirectory("session"))
	if err := os.MkdirAll(session, 0o700); err != nil {
		t.Fatal(err)
	}
	for index := range maxSessionFiles - 1 {
		if err := os.WriteFile(filepath.Join(session, fmt.Sprint(index)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var uploads sync.WaitGroup
	var acceptedCount atomic.Int32
	for index := range 16 {
		uploads.Go(func() {
			// Each Workspaces value shares only the data directory with the others, as a node does.
			if _, err := New(dataDirectory).AddAttachment("session", fmt.Sprint("upload-", index), strings.NewReader("x")); err == nil {
				acceptedCount.Add(1)
			} else if !apperror.HasCode(err, errorcode.LimitExceeded) {
				t.Error(err)
			}
		})
	}
	uploads.Wait()
	if count := acceptedCount.Load(); count != 1 {
		t.Errorf("%d uploads were accepted, expected 1", count)
	}
}
